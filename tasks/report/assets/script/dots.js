// Draws the points straight into pixels. That is many times faster than a canvas's own shapes,
// and needs no graphics card.

import { insideOf } from "./polygon.js";
import { themed } from "./theme.js";

const SUBPIXELS = 4;
const OPAQUE = 0xff000000;

/** As a pixel of `ImageData` on a little-endian machine. */
const pixelOf = (hex) => parseInt(hex.slice(5, 7) + hex.slice(3, 5) + hex.slice(1, 3), 16);

/** The pixels that a shape covers, as pairs: an offset from its middle, and a cover up to 256. */
function stampOf(shape, radius, reach, width) {
  const [isInside, pairs] = [insideOf(shape), []];
  const within = (pixel, step) => (pixel + (step + 0.5) / SUBPIXELS - 0.5) / radius;
  for (let down = -reach; down <= reach; down++) {
    for (let right = -reach; right <= reach; right++) {
      let hits = 0;
      for (let i = 0; i < SUBPIXELS ** 2; i++) {
        hits += isInside(within(right, i % SUBPIXELS), -within(down, Math.floor(i / SUBPIXELS)));
      }
      if (hits) pairs.push(down * width + right, (256 * hits) / SUBPIXELS ** 2);
    }
  }
  return Int32Array.from(pairs);
}

function stamp(pixels, middle, pairs, colour) {
  const [ends, green] = [colour & 0xff00ff, colour & 0xff00];
  for (let i = 0; i < pairs.length; i += 2) {
    const at = middle + pairs[i];
    const cover = pairs[i + 1];
    const under = pixels[at];
    // Red and blue are blended in one multiplication.
    pixels[at] = OPAQUE |
      (((Math.imul(ends, cover) + Math.imul(under & 0xff00ff, 256 - cover)) >>> 8) & 0xff00ff) |
      (((green * cover + (under & 0xff00) * (256 - cover)) >>> 8) & 0xff00);
  }
}

export class Dots {
  constructor(canvas) {
    this.canvas = canvas;
    this.context = canvas.getContext("2d", { alpha: false });
  }

  /** Each of `layers` has `order`, `shade`, `marks`, and a `radius` in the page's pixels. */
  draw(camera, layers) {
    const { width, height } = this.canvas;
    if (this.image?.width !== width || this.image.height !== height) {
      this.image = this.context.createImageData(width, height);
    }
    const pixels = new Int32Array(this.image.data.buffer).fill(OPAQUE | pixelOf(themed("card")));
    for (const layer of layers) this.#drawLayer(pixels, camera, layer);
    this.context.putImageData(this.image, 0, 0);
  }

  #drawLayer(pixels, camera, { order, shade, marks, radius }) {
    const { width, height } = this.canvas;
    const density = width / camera.width;
    const reach = Math.ceil(1.4 * radius * density);
    const shapes = [...new Set(marks.map((mark) => mark.shape))];
    const stampsOfShapes = shapes.map((shape) => stampOf(shape, radius * density, reach, width));
    const stamps = marks.map((mark) => stampsOfShapes[shapes.indexOf(mark.shape)]);
    const colours = marks.map((mark) => pixelOf(mark.colour));
    const { x, y, left, top, across, up } = camera;
    for (let i = 0; i < order.length; i++) {
      const point = order[i];
      const column = (left + x[point] * across) * density;
      const row = (top - y[point] * up) * density;
      if (column < reach || column >= width - reach || row < reach || row >= height - reach) {
        continue;
      }
      const own = shade ? shade[point] : 0;
      stamp(pixels, (row | 0) * width + (column | 0), stamps[own], colours[own]);
    }
  }
}
