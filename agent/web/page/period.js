// The picker for time: by the clock for cameras, and by the stopwatch for other videos.

import { button, byId } from "../results/dom.js";
import { day, minuteOfDay } from "../results/words.js";
import { setup } from "./state.js";

const HOURS = { "Last hour": 1, "Last day": 24, "Last week": 168 };

const byClock = byId("by-clock", HTMLInputElement);
const byStopwatch = byId("by-stopwatch", HTMLInputElement);
const ends = [byId("from", HTMLInputElement), byId("to", HTMLInputElement)];
const recent = Object.entries(HOURS).map(([label, hours]) => button(label, () => chooseLast(hours)));

/** A clock time is sent in UTC, since the agent may be in another time zone than the browser. */
export function period() {
  const [from, to] = ends.map(({ value }) =>
    value && byClock.checked ? new Date(value).toISOString() : value,
  );
  return { from, to };
}

/** @param {number | null} hours */
function chooseLast(hours) {
  const start = new Date(Date.now() - (hours ?? 0) * 3_600_000);
  const local = new Date(start.getTime() - start.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
  [ends[0].value, ends[1].value] = [hours === null ? "" : local, ""];
  showChoice();
}

function showChoice() {
  const clock = (/** @type {Date} */ time) => `${day(time)}, ${minuteOfDay(time)}`;
  const [from, to] = ends.map(({ value }) =>
    value && byClock.checked ? clock(new Date(value)) : value.trim(),
  );
  const words = from && to ? `${from} to ${to}` : (from && `from ${from}`) || (to && `until ${to}`);
  byId("time-chosen", HTMLElement).textContent = words || "any";
}

function changeKind() {
  for (const end of ends) end.type = byClock.checked ? "datetime-local" : "text";
  for (const shortcut of recent) shortcut.hidden = !byClock.checked;
  chooseLast(null);
}

byId("periods", HTMLElement).append(
  ...recent,
  button("Any", () => chooseLast(null)),
);
byClock.onchange = byStopwatch.onchange = changeKind;
for (const end of ends) end.oninput = showChoice;

setup.watch(({ cameras }) => {
  if (cameras.length === 0 || ends.some((end) => end.value)) return;
  (cameras.some((camera) => camera.has_clock) ? byClock : byStopwatch).checked = true;
  changeKind();
});
