// One video's timeline, with its name, its zoom buttons and what lies under the pointer.

import { button, el } from "./dom.js";
import { steer } from "./gestures.js";
import { picture } from "./picture.js";
import { Plot } from "./plot.js";
import { counted, day, duration, percent, when } from "./words.js";

/** @import { Findings } from "./findings.js" */
/** @import { Viewport } from "./viewport.js" */

/** A frame this many pixels from the pointer is the one that is meant. */
const POINTER_REACH = 6;

export class Timeline {
  #name = el("strong");
  #facts = el("span", { className: "quiet" });
  #canvas = el("canvas", { tabIndex: 0, role: "img" });
  #tip = el("div", { className: "tip", hidden: true });
  #life = new AbortController();
  #resizing = new ResizeObserver(() => this.#draw());
  #isDue = false;
  /** @type {{plot: Plot, findings: Findings} | null} */
  #shown = null;

  /**
   * @param {Viewport} viewport
   * @param {Pictures} pictures
   * @param {((spot: Spot) => void) | undefined} onOpen
   */
  constructor(viewport, pictures, onOpen) {
    this.viewport = viewport;
    this.pictures = pictures;
    const zoom = el(
      "span",
      { className: "zoom" },
      button("−", () => viewport.zoom(0.5), { ariaLabel: "Zoom out" }),
      button("+", () => viewport.zoom(2), { ariaLabel: "Zoom in" }),
      button("All", () => viewport.show(viewport.bounds), { ariaLabel: "Show all of it" }),
    );
    const header = el("header", {}, this.#name, this.#facts, zoom);
    this.element = el("div", { className: "timeline" }, header, this.#canvas, this.#tip);

    const onClick = (/** @type {number} */ share) => {
      const spot = this.#spotAt(share);
      if (spot) onOpen?.(spot);
    };
    steer(this.#canvas, viewport, { onHover: (share) => this.#hover(share), onClick });
    for (const source of [viewport, matchMedia("(prefers-color-scheme: dark)")]) {
      source.addEventListener("change", () => this.#drawSoon(), { signal: this.#life.signal });
    }
    this.#resizing.observe(this.#canvas);
  }

  /**
   * @param {Lane} lane
   * @param {Findings} findings
   * @param {string} name
   */
  show(lane, findings, name) {
    const { is_ranking: isRanking } = findings.exhibit;
    this.#shown = { plot: new Plot(lane, isRanking), findings };
    this.#name.textContent = this.#name.title = name;
    this.#facts.textContent = [
      counted(lane.hits.length, isRanking ? "shot" : "hit"),
      `${counted(lane.frames.length, "frame")} seen`,
      duration(lane.extent.end - lane.extent.start) +
        (lane.has_clock ? ` from ${day(lane.extent.start)}` : ""),
    ].join(" · ");
    this.#canvas.ariaLabel = `Timeline of ${name}. Arrow keys pan it, and plus and minus zoom.`;
    this.#drawSoon();
  }

  dispose() {
    this.#life.abort();
    this.#resizing.disconnect();
  }

  #drawSoon() {
    if (!this.#isDue) requestAnimationFrame(() => this.#draw());
    this.#isDue = true;
  }

  #draw() {
    this.#isDue = false;
    this.#shown?.plot.draw(this.#canvas, this.viewport);
  }

  /** @param {number} share */
  #spotAt(share) {
    if (!this.#shown) return null;
    const { plot, findings } = this.#shown;
    const reach = (POINTER_REACH * this.viewport.length) / this.#canvas.clientWidth;
    const spot = findings.spot(plot.lane, this.viewport.timeAt(share), reach);
    return spot && (spot.frame || plot.recorded.heightAt(spot.at)) ? spot : null;
  }

  /** @param {number | null} share */
  #hover(share) {
    const spot = share === null ? null : this.#spotAt(share);
    this.#tip.hidden = !spot;
    if (!spot || !this.#shown) return;
    const { plot, findings } = this.#shown;
    const facts = [
      when(spot.lane, spot.at),
      !findings.exhibit.is_ranking && percent(Math.min(plot.belief.heightAt(spot.at), 0.99)),
      plot.unseen.heightAt(spot.at) > 0 && "unseen",
    ];
    this.#tip.style.setProperty("--at", `${100 * Number(share)}%`);
    this.#tip.replaceChildren(
      spot.frame ? picture(spot.frame, this.pictures) : "",
      facts.filter(Boolean).join(" · "),
    );
  }
}
