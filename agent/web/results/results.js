// All that the page and a report have in common: timelines, cards, the cost, and what may have been missed.

import { Grid } from "./cards.js";
import { el } from "./dom.js";
import { Timelines } from "./timelines.js";

/** @import { Findings } from "./findings.js" */

export class Results {
  summary = el("section", { className: "summary panel", ariaLabel: "Summary" });

  /**
   * Without `onOpen`, a card zooms its timeline in.
   * @param {Pictures} pictures
   * @param {{onOpen?: (spot: Spot) => void, onClip?: (spot: Spot) => void}} listeners
   */
  constructor(pictures, { onOpen, onClip } = {}) {
    this.timelines = new Timelines(pictures, onOpen);
    const actions = { pictures, onClip, onOpen: onOpen ?? this.timelines.reveal.bind(this.timelines) };
    this.hits = new Grid("hits", 24, actions);
    this.nearMisses = new Grid("near-misses", 12, actions);
    const parts = [this.timelines, this.hits, this.nearMisses].map((part) => part.element);
    this.element = el("div", { className: "results" }, ...parts);
  }

  /** @param {Findings} findings */
  show(findings) {
    const { is_ranking: isRanking, closing, lanes } = findings.exhibit;
    const none = closing ? "Nothing was found in the frames seen." : "Nothing so far.";
    this.element.classList.toggle("ranking", isRanking);
    this.timelines.show(findings);
    const title = isRanking ? "Best shots" : "Hits";
    this.hits.show(findings.hits, { title, ifEmpty: lanes.length ? none : "", isRanking });
    this.nearMisses.show(findings.nearMisses, { title: "Near misses", ifEmpty: "", isRanking });
    this.summary.hidden = !closing;
    this.summary.replaceChildren(...(closing ? summaryParts(closing) : []));
  }
}

/** @param {Closing} closing */
function summaryParts({ found, doubt, cost, unreached, skipped }) {
  /** @type {(title: string, className: string, lines: string[]) => HTMLElement[]} */
  const part = (title, className, lines) =>
    lines.length
      ? [el("div", { className }, el("h3", {}, title), ...lines.map((line) => el("p", {}, line)))]
      : [];
  const lost = unreached.map(({ source, reason }) => `${source}: ${reason}`);
  const unusable = skipped.map(({ name, reason }) => `${name}: ${reason}`);
  return [
    ...part("Not searched to the end", "warning", lost),
    ...part("Found", "", [found]),
    ...part("May have been missed", "", [doubt]),
    ...part("Cost", "", [cost]),
    ...part("Files that could not be read", "warning", unusable),
  ];
}
