// Where each direction leads from a frame, as in MediaMill's browsers: along the ranking, time or likeness.

import { placeKey } from "../results/findings.js";

/** @import { Findings } from "../results/findings.js" */

/** @typedef {"better" | "worse" | "earlier" | "later" | "similar" | "back"} Way */

/** @param {Spot} spot */
const instantKey = ({ lane, at }) => `${at} ${placeKey(lane)}`;

export class Threads {
  /** @type {Spot[]} the ranking as far as it has been browsed, which stays as it is when a verdict reorders the rest */
  #walked = [];
  #rank = -1;
  /** @type {Spot[]} from where the walk along likeness began */
  #likeness = [];
  #step = 0;

  /**
   * @param {Findings} findings
   * @param {Spot} spot
   */
  constructor(findings, spot) {
    this.findings = findings;
    this.#walked = findings.ranked.slice(
      0,
      findings.ranks.get(findings.spot(spot.lane, spot.at)?.card ?? null) ?? 0,
    );
    this.#rank = this.#walked.length - 1;
    this.jump(spot);
  }

  get here() {
    return this.#renewed(this.#likeness[this.#step]);
  }

  /** The picture whose likenesses are still to be asked for. */
  get origin() {
    return this.#likeness.length === 1 ? this.here?.frame?.picture : undefined;
  }

  /** @param {PictureId[]} pictures like the origin, the most alike first */
  setSimilar(pictures) {
    this.#likeness.push(...pictures.flatMap((picture) => this.findings.showing(picture) ?? []));
  }

  /**
   * @param {Way} way
   * @returns {Spot | null}
   */
  toward(way) {
    const { here } = this;
    if (!here) return null;
    if (way === "earlier" || way === "later") return this.findings.beside(here, way === "later" ? 1 : -1);
    if (way === "similar" || way === "back")
      return this.#renewed(this.#likeness[this.#step + (way === "back" ? -1 : 1)]);
    if (way === "better") return this.#renewed(this.#walked[this.#rank - (this.#isOnRanking() ? 1 : 0)]);
    if (this.#rank + 1 < this.#walked.length) return this.#renewed(this.#walked[this.#rank + 1]);
    // A hit's best frame can change with a verdict, and can lie outside it, across a gap.
    const cards = new Set(this.#walked.map((spot) => this.#renewed(spot)?.card));
    const instants = new Set(this.#walked.map(instantKey));
    return (
      this.findings.ranked.find((spot) => !cards.has(spot.card) && !instants.has(instantKey(spot))) ?? null
    );
  }

  /** @param {Way} way */
  go(way) {
    const next = this.toward(way);
    if (!next) return;
    if (way === "similar" || way === "back") {
      this.#step += way === "back" ? -1 : 1;
      return;
    }
    if (way === "better" && this.#isOnRanking()) this.#rank--;
    if (way === "worse") this.#walked[++this.#rank] = next;
    this.jump(next);
  }

  /** @param {Spot} spot */
  jump(spot) {
    [this.#likeness, this.#step] = [[spot], 0];
  }

  /** After a step aside, "better" first leads back to where the ranking was left. */
  #isOnRanking() {
    const [here, left] = [this.here, this.#renewed(this.#walked[this.#rank])];
    return here?.lane === left?.lane && here?.at === left?.at;
  }

  /** @param {Spot | undefined} spot of any earlier findings */
  #renewed(spot) {
    return spot ? this.findings.spot(spot.lane, spot.at) : null;
  }
}
