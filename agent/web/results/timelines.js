// The timelines of all videos, under one legend.

import { button, el, setChildren } from "./dom.js";
import { placeKey } from "./findings.js";
import { Timeline } from "./timeline.js";
import { Viewport } from "./viewport.js";

/** @import { Findings } from "./findings.js" */

const FIRST_LANES = 3;
const MORE_LANES = 30;
const LEGEND = { hit: "Hit", belief: "Belief", fetched: "Fetched frame", change: "Change", unseen: "Unseen" };
const VERDICT_LEGEND = { yes: "Yes", no: "No" };
const RANKING_LEGEND = { belief: "Shot's score", fetched: "Fetched frame" };

export class Timelines {
  /** @type {Map<string, Timeline>} */
  #timelines = new Map();
  #clock = new Viewport();
  #list = el("div");
  #legend = el("ul", { className: "legend" });
  #count = FIRST_LANES;
  #more = button("", () => this.#showMore(), { className: "more" });
  /** @type {Findings | null} */
  #findings = null;

  /**
   * @param {Pictures} pictures
   * @param {((spot: Spot) => void) | undefined} onOpen
   */
  constructor(pictures, onOpen) {
    this.pictures = pictures;
    this.onOpen = onOpen;
    const hint = el("span", { className: "hint" }, "Drag to pan. Pinch or Ctrl+scroll to zoom.");
    const footer = el("footer", {}, this.#legend, hint);
    this.element = el("section", { className: "timelines panel" }, this.#list, this.#more, footer);
    this.element.ariaLabel = "Timelines";
  }

  /** @param {Findings} findings */
  show(findings) {
    this.#findings = findings;
    const { lanes, is_ranking: isRanking } = findings.exhibit;
    // Where not all fit, those with the best hits are shown.
    const byPromise = new Set([...findings.hits.map((spot) => spot.lane), ...lanes]);
    const chosen = new Set([...byPromise].slice(0, this.#count));
    const hasManySources = lanes.some((lane) => lane.source !== lanes[0].source);
    const clocked = lanes.filter((lane) => lane.has_clock).map((lane) => lane.extent);

    const earlier = this.#timelines;
    this.#timelines = new Map();
    for (const lane of lanes.filter((lane) => chosen.has(lane))) {
      const key = placeKey(lane);
      const timeline =
        earlier.get(key) ??
        new Timeline(lane.has_clock ? this.#clock : new Viewport(), this.pictures, this.onOpen);
      earlier.delete(key);
      this.#timelines.set(key, timeline);
      timeline.viewport.setBounds(lane.has_clock ? clocked.reduce(covering) : lane.extent);
      timeline.show(lane, findings, hasManySources ? `${lane.source}: ${lane.name}` : lane.name);
    }
    for (const timeline of earlier.values()) timeline.dispose();
    setChildren(
      this.#list,
      [...this.#timelines.values()].map((timeline) => timeline.element),
    );

    if (clocked.length === 0) this.#clock = new Viewport();
    this.element.hidden = lanes.length === 0;
    this.#more.hidden = chosen.size === lanes.length;
    this.#more.textContent = `Show more videos (${(lanes.length - chosen.size).toLocaleString()})`;
    const isTaught = lanes.some((lane) => lane.frames.some((frame) => frame.verdict !== null));
    const keys = Object.entries({
      ...(isRanking ? RANKING_LEGEND : LEGEND),
      ...(isTaught && VERDICT_LEGEND),
    });
    this.#legend.replaceChildren(...keys.map(([className, label]) => el("li", { className }, label)));
  }

  /**
   * Zooms in on a card.
   * @param {Spot} spot
   */
  reveal({ lane, card, at }) {
    while (this.#findings && !this.#timelines.has(placeKey(lane)) && !this.#more.hidden) this.#showMore();
    const { start, end } = card?.during ?? { start: at, end: at };
    const margin = Math.max(2 * (end - start), 5000);
    const timeline = this.#timelines.get(placeKey(lane));
    timeline?.viewport.show({ start: start - margin, end: end + margin });
    timeline?.element.scrollIntoView({ block: "center" });
  }

  #showMore() {
    this.#count += MORE_LANES;
    if (this.#findings) this.show(this.#findings);
  }
}

/**
 * @param {Span} one
 * @param {Span} other
 */
function covering(one, other) {
  return { start: Math.min(one.start, other.start), end: Math.max(one.end, other.end) };
}
