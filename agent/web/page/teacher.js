// Asks about the frames that the scorer would learn most from, and saves what it has learnt.

import { button, byId, el } from "../results/dom.js";
import { picture } from "../results/picture.js";
import { counted, when } from "../results/words.js";
import { pictures } from "./agent.js";
import { browse } from "./browser.js";
import { act, attempts, findings } from "./state.js";
import { canUndo, judge, undo } from "./verdicts.js";

const nameField = byId("concept-name", HTMLInputElement);
const saved = byId("saved", HTMLElement);
const attempt = attempts("teacher-failure");
/** @type {Set<PictureId>} */
const skipped = new Set();
/** @type {Spot | null} */
let asked = null;

function ask() {
  if (!findings.value) return;
  const { asking, lanes, closing, draft } = findings.value.exhibit;
  if (asking.every((id) => skipped.has(id))) skipped.clear();
  const spots = asking.filter((id) => !skipped.has(id)).map((id) => findings.value?.showing(id));
  asked = spots.find(Boolean) ?? null;
  byId("asking", HTMLElement).hidden = !asked;
  const otherwise = closing ? "No more questions" : "Questions follow the search";
  byId("teacher-heading", HTMLElement).textContent = asked ? "Is this what you mean?" : otherwise;
  if (asked) {
    const caption = el("span", { className: "hint" }, `${when(asked.lane, asked.at)} · ${asked.lane.name}`);
    byId("asked", HTMLElement).replaceChildren(picture(asked.frame, pictures), caption);
  }

  const count = lanes.flatMap((lane) => lane.frames).filter((frame) => frame.verdict !== null).length;
  const taught = count
    ? `It has learnt from ${counted(count, "answer")}.`
    : "Each answer retrains it at once, for free.";
  byId("taught", HTMLElement).textContent = taught;
  byId("draft", HTMLElement).textContent =
    draft && `Until you name it, it is kept as the concept “${draft}”.`;
  byId("teach-undo", HTMLElement).hidden = !canUndo();
  byId("save", HTMLElement).hidden = count === 0 || !closing;
  // The last question's name is no name for this one.
  if (count === 0) nameField.value = "";
}

/** @param {boolean} verdict */
function answer(verdict) {
  const frame = asked?.frame;
  if (frame) attempt(() => judge(frame, verdict));
}

/**
 * @param {string} name
 * @param {boolean} replace
 */
async function save(name, replace) {
  if (await act("save", { name, replace })) {
    const quoted = `'${name.replaceAll("'", "'\\''")}'`;
    saved.replaceChildren("Saved. On the command line: ", el("code", {}, `--concept ${quoted}`));
  } else {
    // Another button than the one just pressed, so that pressing twice replaces nothing.
    const again = button("Replace it", () => attempt(() => save(name, true)), { className: "link" });
    saved.replaceChildren(`There is already a concept “${name}”. `, again);
  }
}

byId("teach-yes", HTMLButtonElement).onclick = () => answer(true);
byId("teach-no", HTMLButtonElement).onclick = () => answer(false);
byId("teach-undo", HTMLButtonElement).onclick = () => attempt(undo);
byId("asked", HTMLButtonElement).onclick = () => asked && browse(asked);
byId("teach-skip", HTMLButtonElement).onclick = () => {
  if (asked?.frame) skipped.add(asked.frame.picture);
  ask();
};
nameField.oninput = () => saved.replaceChildren();
byId("save", HTMLFormElement).onsubmit = (event) => {
  event.preventDefault();
  attempt(() => save(nameField.value.trim(), false));
};
addEventListener("keydown", (event) => {
  const isElsewhere =
    document.querySelector("dialog[open], input:focus, select:focus") ||
    !byId("asking", HTMLElement).offsetParent;
  if (isElsewhere || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  if (/^[yn]$/i.test(event.key)) answer(event.key.toLowerCase() === "y");
});
findings.watch(() => {
  saved.replaceChildren();
  ask();
});
