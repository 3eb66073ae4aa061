// Draws one video's timeline. The work depends on the canvas's width, and not on the video's length.

import { ticks } from "./axis.js";
import { Curve } from "./curve.js";
import { Raster } from "./raster.js";

/** The top and the height of each row, in CSS pixels. */
const ROWS = {
  hits: [0, 4],
  belief: [7, 40],
  frames: [50, 7],
  verdicts: [0, 57],
  change: [60, 5],
  times: [70, 12],
};
const PLOT_HEIGHT = 83;
const TICK_SPACING = 110;

export class Plot {
  #raster = new Raster(1, 1);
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
    if (this.#raster.image.width !== width || this.#raster.image.height !== height)
      this.#raster = new Raster(width, height);
    const style = getComputedStyle(canvas);
    const colour = (/** @type {string} */ name) => style.getPropertyValue(`--${name}`);
    const sample = (/** @type {Curve} */ curve) => curve.sample(span, width);
    const present = (/** @type {Curve} */ curve) => sample(curve).peaks.map(Math.sign);
    /** @type {(row: number[], name: string, heights: Float32Array, thickness?: number) => void} */
    const paint = (row, name, heights, thickness = 0) => {
      const [top, full, least, period] = [...row, thickness, 6].map((length) => Math.round(length * scale));
      const shape = { top, full, thickness: Math.max(least, 1), hatching: name === "unseen" ? period : 1 };
      this.#raster.columns(heights, colour(name), shape);
    };

    this.#raster.clear();
    paint(ROWS.belief, "recorded", sample(this.recorded).means.map(Math.round));

    const { peaks, means } = sample(this.belief);
    paint(ROWS.belief, "belief-peak", peaks);
    paint(ROWS.belief, "unseen", present(this.unseen));
    paint(ROWS.belief, "belief", means);
    paint(ROWS.hits, "hit", present(this.hits), 2);
    paint(ROWS.change, "change", present(this.change), 1);
    paint(ROWS.frames, "fetched", present(this.frames.fetched), 1);
    paint(ROWS.verdicts, "yes", present(this.frames.yes), 2);
    paint(ROWS.verdicts, "no", present(this.frames.no), 2);
    pen.putImageData(this.#raster.image, 0, 0);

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
