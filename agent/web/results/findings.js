// An exhibit, indexed by rank, time and picture.

import { partitionPoint } from "./curve.js";

/** @param {Place} place */
export function placeKey({ source, id }) {
  return `${id} ${source}`;
}

export class Findings {
  /** @type {Map<string, {lane: Lane, cards: Card[]}>} with its cards in order of time */
  #lanes = new Map();
  /** @type {Map<PictureId, [Lane, Frame]>} */
  #pictures = new Map();

  /** @param {Exhibit} exhibit */
  constructor(exhibit) {
    this.exhibit = exhibit;
    for (const lane of exhibit.lanes) {
      lane.hits.sort(byStart);
      this.#lanes.set(placeKey(lane), { lane, cards: lane.hits.concat(lane.near_misses).sort(byStart) });
      for (const frame of lane.frames) this.#pictures.set(frame.picture, [lane, frame]);
    }
    this.hits = ranked(exhibit.lanes, (lane) => lane.hits);
    this.nearMisses = ranked(exhibit.lanes, (lane) => lane.near_misses);
    this.ranked = this.hits.concat(this.nearMisses);
    /** @type {Map<Card | null, number>} from 1 */
    this.ranks = new Map(this.ranked.map((spot, at) => [spot.card, at + 1]));
  }

  /**
   * At the nearest held frame within `reach`, or else at that very instant. Null if the video is not shown.
   * @param {Place} place
   * @param {Millis} time
   * @returns {Spot | null}
   */
  spot(place, time, reach = 0) {
    const found = this.#lanes.get(placeKey(place));
    if (!found) return null;
    const { lane, cards } = found;
    const next = partitionPoint(lane.frames.length, (at) => lane.frames[at].at < time);
    const distance = (/** @type {Frame} */ frame) => Math.abs(frame.at - time);
    const near = lane.frames
      .slice(Math.max(next - 1, 0), next + 1)
      .filter((frame) => distance(frame) <= reach);
    const frame = near.sort((one, other) => distance(one) - distance(other)).at(0) ?? null;
    const at = frame?.at ?? Math.round(time);
    const card = cards[partitionPoint(cards.length, (position) => cards[position].during.start <= at) - 1];
    return { lane, at, frame, card: card && at < card.during.end ? card : null };
  }

  /** @param {PictureId} picture */
  showing(picture) {
    const found = this.#pictures.get(picture);
    return found ? this.spot(found[0], found[1].at) : null;
  }

  /**
   * The next held frame in time.
   * @param {Spot} spot
   * @param {1 | -1} way
   */
  beside({ lane, at }, way) {
    const { frames } = lane;
    const before = partitionPoint(frames.length, (position) => frames[position].at < at + way / 2);
    const frame = frames[way > 0 ? before : before - 1];
    return frame ? this.spot(lane, frame.at) : null;
  }

  /** @param {Spot} spot */
  isHit({ card }) {
    return (this.ranks.get(card) ?? Infinity) <= this.hits.length;
  }
}

/**
 * @param {Card} one
 * @param {Card} other
 */
function byStart(one, other) {
  return one.during.start - other.during.start;
}

/**
 * @param {Lane[]} lanes
 * @param {(lane: Lane) => Card[]} cardsOf
 * @returns {(Spot & {card: Card})[]}
 */
function ranked(lanes, cardsOf) {
  const spots = lanes.flatMap((lane) =>
    cardsOf(lane).map((card) => {
      const frame = card.frame === null ? null : lane.frames[card.frame];
      return { lane, card, frame, at: frame?.at ?? Math.floor((card.during.start + card.during.end) / 2) };
    }),
  );
  const score = (/** @type {Spot} */ spot) => spot.frame?.score ?? -Number.MAX_VALUE;
  return spots.sort((one, other) => other.card.confidence - one.card.confidence || score(other) - score(one));
}
