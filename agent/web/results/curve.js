// A height over time that can be drawn at any zoom for the same work, however many corners it has.

/**
 * How many of the first `count` positions pass `test`, which passes for all before some point.
 * @param {number} count
 * @param {(position: number) => boolean} test
 */
export function partitionPoint(count, test) {
  let [low, high] = [0, count];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (test(middle)) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Straight between its corners, and zero outside them. */
export class Curve {
  #times;
  /** The heights fill its second half, and each node before them is the greater of its two children. */
  #tree;
  /** Under the curve, up to each corner. */
  #areas;

  /** @param {[Millis, number][]} corners in order */
  constructor(corners) {
    const count = corners.length;
    this.#times = new Float64Array(count);
    this.#tree = new Float64Array(2 * count);
    this.#areas = new Float64Array(count);
    corners.forEach(([time, height], at) => {
      this.#times[at] = time;
      this.#tree[count + at] = height;
      if (at > 0) this.#areas[at] = this.#areaUpTo(at, time, height);
    });
    for (let node = count - 1; node > 0; node--) {
      this.#tree[node] = Math.max(this.#tree[2 * node], this.#tree[2 * node + 1]);
    }
  }

  /** @param {(Span & {height?: number})[]} spans in order */
  static ofSpans(spans) {
    /** @type {[Millis, number][]} */
    const corners = [];
    let reached = -Infinity;
    for (const { start, end, height = 1 } of spans) {
      const from = Math.max(start, reached);
      reached = Math.max(from, end);
      corners.push([from, 0], [from, height], [reached, height], [reached, 0]);
    }
    return new Curve(corners);
  }

  /** @param {Millis} time */
  heightAt(time) {
    return this.#height(this.#cornersUpTo(time), time);
  }

  /**
   * The greatest and the mean height in each of some equal columns, so that nothing is too short to show.
   * @param {Span} span
   * @param {number} columns
   */
  sample({ start, end }, columns) {
    const [peaks, means] = [new Float32Array(columns), new Float32Array(columns)];
    const width = (end - start) / columns;
    let passed = this.#cornersUpTo(start);
    let height = this.#height(passed, start);
    let area = this.#areaUpTo(passed, start, height);
    for (let column = 0; column < columns; column++) {
      const time = start + (column + 1) * width;
      const nextPassed = this.#times[passed] <= time ? this.#cornersUpTo(time) : passed;
      const nextHeight = this.#height(nextPassed, time);
      const nextArea = this.#areaUpTo(nextPassed, time, nextHeight);
      peaks[column] = Math.max(height, nextHeight, this.#greatest(passed, nextPassed));
      means[column] = (nextArea - area) / width;
      passed = nextPassed;
      height = nextHeight;
      area = nextArea;
    }
    return { peaks, means };
  }

  /** @param {Millis} time */
  #cornersUpTo(time) {
    return partitionPoint(this.#times.length, (at) => this.#times[at] <= time);
  }

  /**
   * @param {number} passed corners before `time`
   * @param {Millis} time
   */
  #height(passed, time) {
    const count = this.#times.length;
    if (passed === 0 || passed === count) return 0;
    const share = (time - this.#times[passed - 1]) / (this.#times[passed] - this.#times[passed - 1]);
    const before = this.#tree[count + passed - 1];
    return before + share * (this.#tree[count + passed] - before);
  }

  /**
   * @param {number} passed corners before `time`
   * @param {Millis} time
   * @param {number} height there
   */
  #areaUpTo(passed, time, height) {
    const count = this.#times.length;
    if (passed === 0) return 0;
    const length = passed === count ? 0 : time - this.#times[passed - 1];
    return this.#areas[passed - 1] + (length * (this.#tree[count + passed - 1] + height)) / 2;
  }

  /**
   * @param {number} first
   * @param {number} end
   */
  #greatest(first, end) {
    let greatest = 0;
    const count = this.#times.length;
    for (let low = first + count, high = end + count; low < high; low >>= 1, high >>= 1) {
      if (low & 1) greatest = Math.max(greatest, this.#tree[low++]);
      if (high & 1) greatest = Math.max(greatest, this.#tree[--high]);
    }
    return greatest;
  }
}
