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
  #sort = button("By time", () => this.#resort(), { className: "sort", ariaPressed: "false" });
  /** @type {(Spot & {card: Card})[]} the best first */
  #spots = [];
  /** @type {number[]} their positions, as they are shown */
  #order = [];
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
    this.header = el("header", {}, this.#heading, this.#sort);
    this.element = el("section", { className }, this.header, this.#list, this.#empty, this.#more);
  }

  get visible() {
    return this.#order.slice(0, this.#count).map((rank) => this.#spots[rank]);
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

  #resort() {
    this.#sort.ariaPressed = String(this.#sort.ariaPressed !== "true");
    this.#fill();
  }

  #showMore() {
    this.#count += 2 * this.atOnce;
    this.#fill();
  }

  #fill() {
    const earlier = this.#cards;
    this.#cards = new Map();
    this.#order = [...this.#spots.keys()];
    if (this.#sort.ariaPressed === "true")
      this.#order.sort((one, other) => byTime(this.#spots[one], this.#spots[other]));
    this.#sort.hidden = this.#spots.length < 2;
    this.visible.forEach((spot, at) => {
      const { lane, card, frame } = spot;
      const badge = this.#isRanking ? `#${this.#order[at] + 1}` : percent(card.confidence);
      const look = frame && [frame.picture, frame.sharp, frame.verdict];
      const key = JSON.stringify([placeKey(lane), card.during, card.said, badge, look]);
      this.#cards.set(key, earlier.get(key) ?? cardElement(spot, badge, this.actions));
    });
    setChildren(this.#list, [...this.#cards.values()]);
    const rest = this.#spots.length - this.#count;
    this.#more.hidden = rest <= 0;
    this.#more.textContent = `Show more (${rest.toLocaleString()})`;
    this.element.dispatchEvent(new Event("filled"));
  }
}

/**
 * Cameras' hits are interleaved, and other videos follow one another.
 * @param {Spot & {card: Card}} one
 * @param {Spot & {card: Card}} other
 */
function byTime(one, other) {
  const video = (/** @type {Spot} */ { lane }) => (lane.has_clock ? "" : lane.name + lane.source);
  return video(one).localeCompare(video(other)) || one.card.during.start - other.card.during.start;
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
    el("div", {}, el("time", {}, time)),
    el(
      "div",
      { className: "name quiet", title: `${lane.source}: ${lane.name}` },
      length >= 200 && `${duration(length)} · `,
      lane.name,
    ),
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
