// Saves the result as a report, or in one of the command line's formats.

import { button, byId, el } from "../results/dom.js";
import { order } from "./agent.js";
import { attempts, findings } from "./state.js";

/** @type {[string, string | null][]} */
const FORMATS = [
  ["Report", null],
  ["CSV", "csv"],
  ["WebVTT", "vtt"],
  ["JSON", "json"],
];

const attempt = attempts("export-failure");

/** @param {string | null} format */
async function save(format) {
  const href = URL.createObjectURL(new Blob([await order("export", { format })]));
  const stem = findings.value?.exhibit.question.replace(/[^\p{L}\p{N}]+/gu, "-").slice(0, 60);
  el("a", { href, download: `framesift-${stem}.${format ?? "html"}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

findings.watch(({ exhibit }) => {
  const offered = FORMATS.filter(([, format]) => format !== "vtt" || !exhibit.is_ranking);
  const buttons = offered.map(([label, format]) => button(label, () => attempt(() => save(format))));
  byId("formats", HTMLElement).replaceChildren(...buttons);
});
