// Yes and no, from wherever they are given.

import { act, findings } from "./state.js";

/** @type {Set<PictureId>} browsed past since the last verdict */
const passed = new Set();
/** @type {{picture: PictureId, before: boolean | null}[]} */
const given = [];
let inquiry = 0;

/** @param {Spot} spot */
export function pass(spot) {
  // One goes through a ranking to pick from it, but through a search's hits to check them, and passes the good ones.
  const isAccepted = !findings.value?.exhibit.is_ranking && findings.value?.isHit(spot);
  if (spot.frame && !isAccepted) passed.add(spot.frame.picture);
}

/**
 * @param {Frame} frame
 * @param {boolean | null} verdict null takes one back
 */
export function judge({ picture, verdict: before }, verdict) {
  given.push({ picture, before });
  const details = { inquiry, picture, verdict, passed: [...passed] };
  passed.clear();
  return send(details);
}

export function canUndo() {
  return given.length > 0;
}

export async function undo() {
  const last = given.pop();
  if (last) await send({ inquiry, picture: last.picture, verdict: last.before, passed: [] });
}

/**
 * In the order given, however fast that is.
 * @param {Orders["judge"][0]} details
 */
function send(details) {
  return navigator.locks.request("verdicts", () => act("judge", details));
}

findings.watch(({ exhibit }) => {
  if (exhibit.inquiry === inquiry) return;
  inquiry = exhibit.inquiry;
  passed.clear();
  given.length = 0;
});
