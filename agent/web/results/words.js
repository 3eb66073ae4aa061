// Times, sizes and shares, as they are written.

/** @param {Intl.DateTimeFormatOptions} options */
const format = (options) => new Intl.DateTimeFormat(undefined, { hourCycle: "h23", ...options }).format;

export const day = format({ day: "numeric", month: "short" });
export const minuteOfDay = format({ hour: "2-digit", minute: "2-digit" });
export const secondOfDay = format({ hour: "2-digit", minute: "2-digit", second: "2-digit" });
export const fullDate = format({ dateStyle: "long", timeStyle: "long" });

/**
 * `1:02.5`, or `3:01:02.5`.
 * @param {Millis} millis
 */
export function stopwatch(millis) {
  const tenths = Math.round(millis / 100);
  const [hours, minutes] = [Math.floor(tenths / 36_000), Math.floor(tenths / 600) % 60];
  const seconds = ((tenths % 600) / 10).toFixed(1).padStart(4, "0");
  return hours ? `${hours}:${String(minutes).padStart(2, "0")}:${seconds}` : `${minutes}:${seconds}`;
}

/**
 * @param {{has_clock: boolean}} video
 * @param {Millis} at
 */
export function when(video, at) {
  return video.has_clock ? `${day(at)}, ${secondOfDay(at)}` : stopwatch(at);
}

/** @param {Millis} millis */
export function duration(millis) {
  const seconds = millis / 1000;
  if (seconds < 120) return `${rounded(seconds)} s`;
  if (seconds < 7200) return `${rounded(seconds / 60)} min`;
  return seconds < 172_800 ? `${rounded(seconds / 3600)} h` : `${rounded(seconds / 86_400)} days`;
}

/** @param {number} bytes */
export function size(bytes) {
  const power = [999.5, 999.5e3, 999.5e6].filter((edge) => bytes >= edge).length;
  return `${rounded(bytes / 1000 ** power)} ${["B", "kB", "MB", "GB"][power]}`;
}

/**
 * Rounded down, so that nothing is called surer than it is.
 * @param {number} probability
 */
export function percent(probability) {
  return `${Math.floor(probability * 100 + 1e-9)}%`;
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} amount */
function rounded(amount) {
  return Number(amount.toFixed(amount < 100 ? 1 : 0));
}
