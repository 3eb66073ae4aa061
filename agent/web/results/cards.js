// A grid of best frames, for hits, near misses and ranked shots alike.

import { button, el, setChildren } from "./dom.js";
import { placeKey } from "./findings.js";
import { picture } from "./picture.js";
import { duration, percent, when } from "./words.js";

/**
 * @typedef {object} CardActions
 * @property {Pictures} pictures
 * @property {(spot: Spot) => void} onOpen
 * @property {(spot: Spot) => void} [onClip]
 */

export class Grid {
  /** @type {Map<string, HTMLElement>} by all that each shows, so that an unchanged card is left alone */
  #cards = new Map();
  #heading = el("h2");
  #list = el("ol", { className: "grid" });
  #empty = el("p", { className: "none" });
  #more = button("", () => this.#showMore(), { className: "more" });
  /** @type {(Spot & {card: Card})[]} */
  #spots = [];
  #isRanking = false;
  #count;

  /**
   * @param {string} className
   * @param {number} atOnce
   * @param {CardActions} actions
   */
  constructor(className, atOnce, actions) {
    this.actions = actions;
    this.atOnce = this.#count = atOnce;
    this.header = el("header", {}, this.#heading);
    this.element = el("section", { className }, this.header, this.#list, this.#empty, this.#more);
  }

  get visible() {
    return this.#spots.slice(0, this.#count);
  }

  /**
   * @param {(Spot & {card: Card})[]} spots
   * @param {{title: string, ifEmpty: string, isRanking: boolean}} wording
   */
  show(spots, { title, ifEmpty, isRanking }) {
    [this.#spots, this.#isRanking] = [spots, isRanking];
    if (spots.length === 0) this.#count = this.atOnce;
    this.#heading.replaceChildren(title, el("span", { className: "count" }, spots.length.toLocaleString()));
    this.#empty.textContent = ifEmpty;
    this.#empty.hidden = spots.length > 0;
    this.element.hidden = spots.length === 0 && !ifEmpty;
    this.#fill();
  }

  #showMore() {
    this.#count += 2 * this.atOnce;
    this.#fill();
    this.element.dispatchEvent(new Event("grown"));
  }

  #fill() {
    const earlier = this.#cards;
    this.#cards = new Map();
    this.visible.forEach((spot, at) => {
      const { lane, card, frame } = spot;
      const badge = this.#isRanking ? `#${at + 1}` : percent(card.confidence);
      const look = frame && [frame.picture, frame.sharp, frame.verdict];
      const key = JSON.stringify([placeKey(lane), card.during, card.said, badge, look]);
      this.#cards.set(key, earlier.get(key) ?? cardElement(spot, badge, this.actions));
    });
    setChildren(this.#list, [...this.#cards.values()]);
    const rest = this.#spots.length - this.#count;
    this.#more.hidden = rest <= 0;
    this.#more.textContent = `Show more (${rest.toLocaleString()})`;
  }
}

/**
 * @param {Spot & {card: Card}} spot
 * @param {string} badge
 * @param {CardActions} actions
 */
function cardElement(spot, badge, { pictures, onOpen, onClip }) {
  const { lane, card, frame } = spot;
  const time = when(lane, card.during.start);
  const open = button("", () => onOpen(spot), {
    className: "open",
    ariaLabel: `${lane.name} at ${time}, ${badge}`,
  });
  open.append(picture(frame, pictures), el("span", { className: "badge" }, badge));
  const length = card.during.end - card.during.start;
  const facts = el(
    "div",
    { className: "facts" },
    el(
      "div",
      {},
      el("time", {}, time),
      length >= 200 && el("span", { className: "quiet" }, ` · ${duration(length)}`),
    ),
    el("div", { className: "name quiet", title: `${lane.source}: ${lane.name}` }, lane.name),
  );
  const clip =
    onClip && button("Clip", () => onClip(spot), { className: "clip", ariaLabel: `Clip of ${time}` });
  return el(
    "li",
    { className: "card" },
    open,
    facts,
    clip,
    card.said && el("q", { title: card.said }, card.said),
  );
}
