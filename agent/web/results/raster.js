// Paints columns straight into pixels. A canvas's own calls would cost more the more marks there are.

export class Raster {
  #pixels;

  /**
   * @param {number} width
   * @param {number} height
   */
  constructor(width, height) {
    this.image = new ImageData(width, height);
    this.#pixels = new Uint32Array(this.image.data.buffer);
  }

  clear() {
    this.#pixels.fill(0);
  }

  /**
   * Lengths are in pixels.
   * @param {Float32Array} heights one for each column, from 0 to 1
   * @param {string} colour as `#rrggbb`
   * @param {{top: number, full: number, thickness?: number, hatching?: number}} shape `hatching` is the stripes' period
   */
  columns(heights, colour, { top, full, thickness = 1, hatching = 1 }) {
    const { width } = this.image;
    const channels = [1, 3, 5].map((at) => Number.parseInt(colour.slice(at, at + 2), 16));
    const [pixel] = new Uint32Array(Uint8Array.of(...channels, 255).buffer);
    const stripe = Math.ceil(hatching / 6);
    for (let column = 0; column < width; column++) {
      const end = Math.min(column + thickness, width);
      for (let y = top + full - Math.round(Math.min(heights[column], 1) * full); y < top + full; y++) {
        for (let x = column; x < end; x++)
          if ((x + y) % hatching < stripe) this.#pixels[y * width + x] = pixel;
      }
    }
  }
}
