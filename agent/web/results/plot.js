// Draws one video's timeline. The work depends on the canvas's width, and not on the video's length.

import { ticks } from "./axis.js";
import { Curve } from "./curve.js";

/** The top and the height of each row, in CSS pixels. */
const ROWS = { hits: [0, 4], belief: [7, 40], frames: [50, 7], change: [60, 5], times: [70, 12] };
const PLOT_HEIGHT = 83;
const TICK_SPACING = 90;

export class Plot {
  /**
   * @param {Lane} lane
   * @param {boolean} isRanking
   */
  constructor(lane, isRanking) {
    const instants = (/** @type {boolean | null} */ verdict) =>
      Curve.ofSpans(
        lane.frames.filter((frame) => frame.verdict === verdict).map(({ at }) => ({ start: at, end: at })),
      );
    const hits = lane.hits.map((hit) => ({ ...hit.during, height: hit.confidence }));
    this.lane = lane;
    this.belief = isRanking ? Curve.ofSpans(hits) : new Curve(lane.belief);
    this.hits = Curve.ofSpans(isRanking ? [] : hits);
    this.change = Curve.ofSpans(lane.change);
    this.unseen = Curve.ofSpans(lane.unseen);
    const { start, end } = lane.extent;
    const gaps = lane.unrecorded.filter((gap) => gap.start >= start && gap.end <= end);
    const edges = [{ start, end: start }, ...gaps, { start: end, end }];
    this.recorded = Curve.ofSpans(
      edges.slice(1).map((gap, at) => ({ start: edges[at].end, end: gap.start })),
    );
    this.frames = { fetched: instants(null), yes: instants(true), no: instants(false) };
  }

  /**
   * @param {HTMLCanvasElement} canvas
   * @param {Span} span
   */
  draw(canvas, span) {
    const scale = devicePixelRatio;
    const [width, height] = [Math.round(canvas.clientWidth * scale), Math.round(PLOT_HEIGHT * scale)];
    const pen = canvas.getContext("2d");
    if (!pen || width === 0) return;
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    const style = getComputedStyle(canvas);
    const colour = (/** @type {string} */ name) => style.getPropertyValue(`--${name}`);
    const sample = (/** @type {Curve} */ curve) => curve.sample(span, width);
    const present = (/** @type {Curve} */ curve) => sample(curve).peaks.map(Math.sign);
    /** @type {(row: number[], fill: string | CanvasPattern, heights: Float32Array, least?: number) => void} */
    const paint = (row, fill, heights, least = 0) => {
      const [top, full] = row.map((length) => Math.round(length * scale));
      pen.fillStyle = fill;
      fillColumns(pen, heights, top, full, Math.round(least * scale));
    };

    pen.clearRect(0, 0, width, height);
    paint(ROWS.belief, colour("recorded"), sample(this.recorded).means.map(Math.round));
    paint(ROWS.belief, hatching(pen, colour("unseen"), scale), present(this.unseen));
    const { peaks, means } = sample(this.belief);
    paint(ROWS.belief, colour("belief-peak"), peaks);
    paint(ROWS.belief, colour("belief"), means);
    paint(ROWS.hits, colour("hit"), present(this.hits), 2);
    paint(ROWS.change, colour("change"), present(this.change), 1);
    for (const [name, curve] of Object.entries(this.frames)) {
      const isVerdict = name !== "fetched";
      paint(
        isVerdict ? [0, ROWS.change[0] - 3] : ROWS.frames,
        colour(name),
        present(curve),
        isVerdict ? 2 : 1,
      );
    }

    Object.assign(pen, { font: `${11 * scale}px ${style.fontFamily}`, fillStyle: colour("quiet") });
    const [top, full] = ROWS.times.map((length) => length * scale);
    for (const [at, label] of ticks(span, this.lane.has_clock, canvas.clientWidth / TICK_SPACING)) {
      const x = Math.round(((at - span.start) / (span.end - span.start)) * width);
      pen.fillRect(x, top - 2 * scale, 1, full + scale);
      const left = x + 4 * scale;
      if (left + pen.measureText(label).width <= width) pen.fillText(label, left, top + full - 2 * scale);
    }
  }
}

/**
 * Neighbours of equal height are one rectangle.
 * @param {CanvasRenderingContext2D} pen
 * @param {Float32Array} heights from 0 to 1
 * @param {number} top
 * @param {number} full
 * @param {number} leastWidth
 */
function fillColumns(pen, heights, top, full, leastWidth) {
  const pixels = (/** @type {number} */ column) => Math.round(Math.min(heights[column], 1) * full);
  for (let start = 0, end = 1; start < heights.length; start = end++) {
    const height = pixels(start);
    while (end < heights.length && pixels(end) === height) end++;
    if (height > 0) pen.fillRect(start, top + full - height, Math.max(end - start, leastWidth), height);
  }
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {string} colour
 * @param {number} scale
 */
function hatching(pen, colour, scale) {
  const side = Math.round(6 * scale);
  const tile = new OffscreenCanvas(side, side);
  const tilePen = /** @type {OffscreenCanvasRenderingContext2D} */ (tile.getContext("2d"));
  tilePen.fillStyle = colour;
  for (let at = 0; at < side; at++) tilePen.fillRect(at, side - 1 - at, Math.ceil(scale), 1);
  return pen.createPattern(tile, "repeat") ?? colour;
}
