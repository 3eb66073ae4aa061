// Where a timeline's times are written, and how.

import { day, minuteOfDay, secondOfDay, stopwatch } from "./words.js";

const [SECOND, MINUTE, HOUR, DAY] = [1000, 60_000, 3_600_000, 86_400_000];
const TICK_STEPS = [
  ...[0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30].map((count) => count * SECOND),
  ...[1, 2, 5, 10, 15, 30].map((count) => count * MINUTE),
  ...[1, 2, 3, 6, 12].map((count) => count * HOUR),
  ...[1, 2, 7, 14, 28, 91].map((count) => count * DAY),
];

/**
 * Up to about `most` round times, by the viewer's clock if the footage has one.
 * @param {Span} span
 * @param {boolean} hasClock
 * @param {number} most
 * @returns {Generator<[Millis, string]>}
 */
export function* ticks({ start, end }, hasClock, most) {
  const least = Math.max((end - start) / most, hasClock ? SECOND : 0);
  const step = TICK_STEPS.find((length) => length >= least) ?? Math.ceil(least / DAY) * DAY;
  const offset = (/** @type {Millis} */ at) => (hasClock ? new Date(at).getTimezoneOffset() * MINUTE : 0);
  for (let local = Math.ceil((start - offset(start)) / step) * step; ; local += step) {
    // Days start at midnight on both sides of a clock change.
    const at = local + offset(step > HOUR ? local + offset(start) : start);
    if (at > end) return;
    if (!hasClock) yield [at, stopwatch(at).slice(0, step < SECOND ? undefined : -2)];
    else if ((at - offset(at)) % DAY === 0) yield [at, day(at)];
    else {
      const date = at - start < step ? `${day(at)}, ` : "";
      yield [at, date + (step < MINUTE ? secondOfDay(at) : minuteOfDay(at))];
    }
  }
}
