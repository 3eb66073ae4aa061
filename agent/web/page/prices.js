// Every control that spends gets its price from here.

import { el } from "../results/dom.js";
import { size } from "../results/words.js";

/**
 * @param {HTMLElement} control
 * @param {string} label
 * @param {Price} price
 * @param {number} count of things at that price
 */
export function setPriced(control, label, { usual, most }, count = 1) {
  control.title = `About ${size(count * usual)}, and never more than ${size(count * most)}`;
  control.replaceChildren(label, el("span", { className: "price" }, `~${size(count * usual)}`));
}

/**
 * A budget as it was typed. The agent says what is wrong with it.
 * @param {string} budget
 */
export function budgetPrice(budget) {
  return budget.trim() ? `≤ ${budget.trim()}` : "no budget";
}

// One purchase can put the next under the pointer or the focus. Neither a double click nor a held key agrees to it.
/** @type {(event: Event, isRepeat: boolean) => void} */
const refuseRepeat = (event, isRepeat) => {
  if (!isRepeat) return;
  event.preventDefault();
  event.stopPropagation();
};
const isPriced = (/** @type {Event} */ { target }) =>
  target instanceof Element && target.closest("button:has(.price)") !== null;
addEventListener("click", (event) => refuseRepeat(event, event.detail > 1 && isPriced(event)), true);
addEventListener("keydown", (event) => refuseRepeat(event, event.repeat && event.key === "Enter"), true);
