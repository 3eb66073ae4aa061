// The one box: a phrase, or else a picture or a concept.

import { button, byId, el } from "../results/dom.js";
import { setup } from "./state.js";

const LARGEST_PICTURE = 20_000_000;

const phrase = byId("phrase", HTMLInputElement);
const chip = byId("subject", HTMLElement);
const fileInput = byId("file", HTMLInputElement);
const conceptPicker = byId("concept-picker", HTMLDetailsElement);
/** @type {File | string | null} a picture, or a concept's name */
let chosen = null;

/** @returns {Promise<Subject>} */
export async function subject() {
  if (chosen === null) return { phrase: phrase.value };
  if (typeof chosen === "string") return { concept: chosen };
  if (chosen.size > LARGEST_PICTURE) throw new Error(`${chosen.name} is larger than 20 MB.`);
  return { picture: { name: chosen.name, base64: await base64(chosen) } };
}

/** @param {File | string | null} choice */
function choose(choice) {
  show(choice);
  conceptPicker.open = false;
  byId(choice === null ? "phrase" : "search", HTMLElement).focus();
}

/** @param {File | string | null} choice */
function show(choice) {
  chosen = choice;
  phrase.hidden = phrase.disabled = choice !== null;
  chip.hidden = choice === null;
  if (choice === null) return;
  const remove = button("×", () => choose(null), { ariaLabel: "Remove it", className: "plain" });
  if (typeof choice === "string") {
    chip.replaceChildren(el("span", {}, `Concept: ${choice}`), remove);
    return;
  }
  const thumbnail = el("img", { src: URL.createObjectURL(choice), alt: "" });
  thumbnail.onload = thumbnail.onerror = () => URL.revokeObjectURL(thumbnail.src);
  chip.replaceChildren(thumbnail, el("span", {}, `Like ${choice.name}`), remove);
}

/** @param {File} file */
function base64(file) {
  return /** @type {Promise<string>} */ (
    new Promise((resolve, reject) => {
      const reader = new FileReader();
      reader.onload = () => resolve(String(reader.result).replace(/^[^,]*,?/, ""));
      reader.onerror = () => reject(new Error(`${file.name} cannot be read.`));
      reader.readAsDataURL(file);
    })
  );
}

/**
 * @param {Event} event
 * @param {DataTransfer | null} transfer
 */
function takeFile(event, transfer) {
  document.body.classList.remove("dropping");
  if (!transfer?.files.length) return;
  event.preventDefault();
  choose(transfer.files[0]);
}

byId("choose-file", HTMLButtonElement).onclick = () => fileInput.click();
fileInput.onchange = () => {
  if (fileInput.files?.length) choose(fileInput.files[0]);
  fileInput.value = "";
};
addEventListener("drop", (event) => takeFile(event, event.dataTransfer));
addEventListener("paste", (event) => takeFile(event, event.clipboardData));
addEventListener("dragleave", () => document.body.classList.remove("dropping"));
addEventListener("dragover", (event) => {
  if (!event.dataTransfer?.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.add("dropping");
});

setup.watch(({ concepts }) => {
  // A draft goes when it is saved.
  if (typeof chosen === "string" && !concepts.includes(chosen)) show(null);
  conceptPicker.hidden = concepts.length === 0;
  byId("concepts", HTMLElement).replaceChildren(...concepts.map((name) => button(name, () => choose(name))));
});
