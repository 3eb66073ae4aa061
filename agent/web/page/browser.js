// Browsing by keyboard: one frame in the middle, and around it a preview of what lies each way.

import { button, byId, el } from "../results/dom.js";
import { picture } from "../results/picture.js";
import { duration, percent, when } from "../results/words.js";
import { order, pictures } from "./agent.js";
import { offerClip } from "./clip.js";
import { setPriced } from "./prices.js";
import { act, attempts, explainFailure, findings, setup, status } from "./state.js";
import { Threads } from "./threads.js";
import { judge, pass } from "./verdicts.js";

/** @import { Way } from "./threads.js" */

/** @type {[Way, string, string, string][]} each with its label, its key and that key's cap */
const WAYS = [
  ["better", "Higher rank", "arrowup", "↑"],
  ["worse", "Next in rank", "arrowdown", "↓"],
  ["earlier", "Earlier", "arrowleft", "←"],
  ["later", "Later", "arrowright", "→"],
  ["back", "Back", "a", "A"],
  ["similar", "Similar", "s", "S"],
];

const dialog = byId("browser", HTMLDialogElement);
const stage = byId("stage", HTMLElement);
const attempt = attempts("browser-failure");
/** @type {Threads | null} */
let threads = null;
/** @type {Map<string, HTMLButtonElement>} a key does only what a button that is shown does, price and all */
const keys = new Map();

/** @param {Spot} spot */
export function browse(spot) {
  if (!findings.value) return;
  threads = new Threads(findings.value, spot);
  byId("browser-failure", HTMLElement).textContent = "";
  dialog.showModal();
  arrive();
}

async function arrive() {
  show();
  const [asking, origin] = [threads, threads?.origin];
  if (origin === undefined) return;
  const similar = await order("similar", { picture: origin }).catch(() => null);
  if (!similar || asking?.origin !== origin) return;
  asking.setSimilar(similar);
  show();
}

function show() {
  const here = threads?.here;
  if (!threads || !here) return dialog.close();
  const { lane, at, frame, card } = here;
  const { ranks, hits, exhibit } = threads.findings;
  const rank = `${exhibit.is_ranking ? "Shot" : "Hit"} ${ranks.get(card)} of ${hits.length.toLocaleString()}`;
  const facts = [
    lane.name,
    threads.findings.isHit(here) ? rank : card && "Near miss",
    typeof frame?.probability === "number" && `${percent(Math.min(frame.probability, 0.99))} likely`,
  ];
  const subtitle = el("span", { className: "quiet" }, facts.filter(Boolean).join(" · "));
  byId("browser-title", HTMLElement).replaceChildren(el("h2", {}, when(lane, at)), subtitle);
  byId("said", HTMLElement).textContent = card?.said ?? "";
  stage.replaceChildren(picture(frame, pictures));

  keys.clear();
  for (const old of dialog.querySelectorAll(".way")) old.remove();
  byId("cross", HTMLElement).append(...WAYS.map((way) => preview(here, way)));
  byId("browser-actions", HTMLElement).replaceChildren(...verdictButtons(here), ...purchaseButtons(here));
  if (!dialog.contains(document.activeElement) && !document.querySelector("#clip[open]")) stage.focus();
}

/**
 * @param {Spot} here
 * @param {[Way, string, string, string]} way
 */
function preview(here, [way, label, key, cap]) {
  const there = threads?.toward(way);
  const go = () => {
    // The next frame in time is most likely the same thing, so stepping there is no sign of disinterest.
    if (way === "worse" || way === "similar") pass(here);
    threads?.go(way);
    arrive();
  };
  const isInTime = there && (way === "earlier" || way === "later");
  const words = isInTime ? `${duration(Math.abs(there.at - here.at))} ${way}` : label;
  const control = button("", go, { className: `way ${way}`, disabled: !there });
  control.append(there ? picture(there.frame, pictures) : el("span", { className: "picture" }));
  control.append(el("span", {}, el("kbd", {}, cap), ` ${words}`));
  keys.set(key, control);
  return control;
}

/**
 * @param {HTMLButtonElement} control
 * @param {string} key
 */
function keyed(control, key) {
  control.append(el("kbd", {}, key.toUpperCase()));
  keys.set(key, control);
  return control;
}

/** @param {Spot} here */
function verdictButtons({ frame }) {
  return [true, false].map((verdict) => {
    const isGiven = frame?.verdict === verdict;
    const give = () =>
      frame && explainFailure("browser-failure", () => judge(frame, isGiven ? null : verdict));
    const [label, className] = verdict ? ["Yes", "yes"] : ["No", "no"];
    return keyed(
      button(label, give, { className, disabled: !frame, ariaPressed: String(isGiven) }),
      className[0],
    );
  });
}

/** @param {Spot} here */
function purchaseButtons(here) {
  const { lane, at, frame } = here;
  if (!setup.value) return [];
  const { prices } = setup.value;
  /** @type {(label: string, price: Price, isPossible: boolean, buy: () => Promise<unknown>) => HTMLButtonElement} */
  const purchase = (label, price, isPossible, buy) => {
    const control = button("", () => attempt(buy), { disabled: !isPossible || status.value?.is_going });
    setPriced(control, label, price);
    return control;
  };
  /** @type {(label: string, step: number, isPossible: boolean) => HTMLButtonElement} */
  const frameAt = (label, step, isPossible) =>
    purchase(label, prices.frame, isPossible, async () => {
      const bought = await act("frame", { video: { source: lane.source, id: lane.id }, at, step });
      const spot = findings.value?.spot(lane, bought);
      // The user may have gone on meanwhile, and be about to judge what is there.
      if (spot && threads?.here?.at === at) threads.jump(spot);
      arrive();
    });
  const sharper = frame
    ? purchase("Sharper", prices.sharp, !frame.sharp, () => act("sharpen", { pictures: [frame.picture] }))
    : frameAt("Fetch it", 0, true);
  return [
    keyed(frameAt("1 s earlier", -1, at > lane.extent.start), "j"),
    keyed(frameAt("1 s later", 1, at + 1000 < lane.extent.end), "l"),
    keyed(sharper, "f"),
    keyed(
      button("Clip…", () => offerClip(here)),
      "c",
    ),
  ];
}

dialog.addEventListener("keydown", (event) => {
  const control = keys.get(event.key.toLowerCase());
  if (!control || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  // A key that is held down only moves.
  if (!event.repeat || control.classList.contains("way")) control.click();
});
byId("clip", HTMLDialogElement).addEventListener("close", () => dialog.open && stage.focus());

// After the findings that go with it, and so whenever they or the search's state have changed.
let shown = "";
status.watch(({ version, is_going: isGoing }) => {
  if (shown === `${version} ${isGoing}` || !findings.value) return;
  shown = `${version} ${isGoing}`;
  if (!threads || !dialog.open) return;
  threads.findings = findings.value;
  arrive();
});
