// The stretch of time that a timeline shows. Cameras with a clock share one, and so move together.

const SHORTEST_VIEW = 1000;

export class Viewport extends EventTarget {
  /** @type {Span} */
  bounds = { start: 0, end: 0 };
  start = 0;
  end = 0;

  get length() {
    return this.end - this.start;
  }

  get isWhole() {
    return this.length >= this.bounds.end - this.bounds.start - 1;
  }

  /** @param {Span} bounds */
  setBounds(bounds) {
    const wanted = this.isWhole ? bounds : this;
    this.bounds = bounds;
    this.show(wanted);
  }

  /** @param {Span} span as far as it lies within the bounds */
  show({ start, end }) {
    const length = Math.min(Math.max(end - start, SHORTEST_VIEW), this.bounds.end - this.bounds.start);
    this.start = Math.min(Math.max(start, this.bounds.start), this.bounds.end - length);
    this.end = this.start + length;
    this.dispatchEvent(new Event("change"));
  }

  /** @param {number} share of the width */
  timeAt(share) {
    return this.start + share * this.length;
  }

  /** @param {number} share of the width */
  pan(share) {
    this.show({ start: this.timeAt(share), end: this.timeAt(1 + share) });
  }

  /**
   * @param {number} factor above 1 to zoom in
   * @param {number} around the share of the width that stays in place
   */
  zoom(factor, around = 0.5) {
    const length = Math.max(this.length / factor, SHORTEST_VIEW);
    const start = this.timeAt(around) - around * length;
    this.show({ start, end: start + length });
  }
}
