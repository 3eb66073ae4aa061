// Yes and no, from wherever they are given.

import { act, findings } from "./state.js";

/** @type {Set<PictureId>} browsed past since the last verdict */
const passed = new Set();
/** @type {{picture: PictureId, before: boolean | null}[]} */
const given = [];

/** @param {Frame | null} frame */
export function pass(frame) {
  if (frame?.verdict === null) passed.add(frame.picture);
}

/**
 * @param {Frame} frame
 * @param {boolean | null} verdict null takes one back
 */
export async function judge({ picture, verdict: before }, verdict) {
  passed.delete(picture);
  await act("judge", { picture, verdict, passed: [...passed] });
  passed.clear();
  given.push({ picture, before });
}

export function canUndo() {
  return given.length > 0;
}

export async function undo() {
  const last = given.pop();
  if (last) await act("judge", { picture: last.picture, verdict: last.before, passed: [] });
}

let inquiry = 0;
findings.watch(({ exhibit }) => {
  if (exhibit.inquiry === inquiry) return;
  inquiry = exhibit.inquiry;
  passed.clear();
  given.length = 0;
});
