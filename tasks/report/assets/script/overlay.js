// What lies over the dots: pictures, the chosen sample's neighbours, and the drawn area.

import { points } from "./data.js";
import { drawPicture, pictures } from "./pictures.js";
import { cornersOf } from "./polygon.js";
import { themed } from "./theme.js";

const [INK, ACCENT] = ["ink", "accent"].map(themed);
const PICTURE_SIDE = 44;
const SPACING = PICTURE_SIDE + 8;
const MOST_LINES = 12;

export class Overlay {
  pictured = [];

  constructor(canvas, camera) {
    Object.assign(this, { canvas, camera, context: canvas.getContext("2d") });
  }

  clear() {
    this.context.reset();
    const density = this.canvas.width / this.camera.width;
    this.context.scale(density, density);
    this.pictured = [];
  }

  /** As many of the `candidates` as do not overlap, the first ones first. */
  drawPictures(candidates, colourOf, whenLoaded) {
    const { context, camera } = this;
    const columns = Math.ceil(camera.width / SPACING) + 2;
    const taken = new Map();
    const around = [-1, 0, 1].flatMap((row) => [-1, 0, 1].map((column) => row * columns + column));
    context.lineWidth = 2;
    for (const point of candidates) {
      const x = camera.left + camera.x[point] * camera.across;
      const y = camera.top - camera.y[point] * camera.up;
      const cell = Math.floor(y / SPACING) * columns + Math.floor(x / SPACING);
      if (taken.has(cell) || !pictures.has(point)) continue;
      const isClose = (other) =>
        other && Math.abs(other[0] - x) < SPACING && Math.abs(other[1] - y) < SPACING;
      if (around.some((step) => isClose(taken.get(cell + step)))) continue;
      taken.set(cell, [x, y]);
      const source = pictures.source(point, whenLoaded);
      if (!source) continue;
      context.strokeStyle = colourOf(point);
      drawPicture(context, source, x, y, PICTURE_SIDE);
      this.pictured.push(point);
    }
  }

  pictureAt(left, top) {
    return this.pictured.find((point) => {
      const [x, y] = this.camera.pixelsOf(point);
      return Math.max(Math.abs(x - left), Math.abs(y - top)) <= PICTURE_SIDE / 2;
    });
  }

  /** Lines are as thick as their weights, and dashed for negative ones. */
  drawLines(point) {
    const { context, camera } = this;
    const neighbors = points.neighborsOf(point).slice(0, MOST_LINES);
    const strongest = Math.abs(neighbors[0]?.weight) || 1;
    context.strokeStyle = `${INK}90`;
    for (const { point: other, weight } of neighbors) {
      context.lineWidth = 0.6 + (2.4 * Math.abs(weight)) / strongest;
      context.setLineDash(weight < 0 ? [5, 4] : []);
      context.beginPath();
      context.moveTo(...camera.pixelsOf(point));
      context.lineTo(...camera.pixelsOf(other));
      context.stroke();
    }
    context.setLineDash([]);
  }

  drawRing(point) {
    const { context, camera } = this;
    const radius = this.pictured.includes(point) ? 0.76 * PICTURE_SIDE : 9;
    context.beginPath();
    context.arc(...camera.pixelsOf(point), radius, 0, 2 * Math.PI);
    for (const [strokeStyle, lineWidth] of [[themed("card"), 6], [INK, 2.5]]) {
      Object.assign(context, { strokeStyle, lineWidth }).stroke();
    }
  }

  drawArea(polygon) {
    const { context, camera } = this;
    context.beginPath();
    for (const corner of cornersOf(polygon)) context.lineTo(...camera.toPixels(...corner));
    context.closePath();
    Object.assign(context, { strokeStyle: ACCENT, lineWidth: 1.5 }).stroke();
  }
}
