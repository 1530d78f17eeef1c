// Which part of the plane the map shows: from coordinates to pixels and back.

const MARGIN = 0.92;
const ZOOMS = [0.25, 5000];
// The first view leaves out points so far off that the rest would fill under a third of it.
const [TAIL, MOST_STRETCH] = [0.01, 3];
// A visit shows about this many points, and is never wider than half of the first view.
const [VISIT_POINTS, LEAST_VISIT_ZOOM] = [40, 2];

function extentOf(values) {
  const sorted = values.toSorted();
  const cut = Math.floor(TAIL * sorted.length);
  const [inner, outer] = [cut, 0].map((k) => [sorted[k], sorted.at(-1 - k)]);
  const length = ([low, high]) => high - low;
  const isStretched = length(inner) > 0 && length(outer) > MOST_STRETCH * length(inner);
  const [low, high] = isStretched ? inner : outer;
  return { middle: (low + high) / 2, length: high - low || 1 };
}

export class Camera {
  /** With `isSquare`, a unit is as long across as it is up. */
  setAxes(x, y, isSquare) {
    Object.assign(this, { x, y, isSquare, extents: [extentOf(x), extentOf(y)] });
  }

  get home() {
    return [...this.extents.map((each) => each.middle), 1];
  }

  /** `at` is the middle's coordinates, and the zoom. */
  look([x, y, zoom]) {
    this.at = [x, y, this.zoom = Math.min(Math.max(zoom, ZOOMS[0]), ZOOMS[1])];
    const fits = [this.width, this.height].map((room, i) =>
      (MARGIN * room) / this.extents[i].length
    );
    const [across, up] = fits.map((fit) => this.zoom * (this.isSquare ? Math.min(...fits) : fit));
    Object.assign(this, { across, up });
    this.left = this.width / 2 - x * across;
    this.top = this.height / 2 + y * up;
  }

  toPixels = (x, y) => [this.left + x * this.across, this.top - y * this.up];
  toPlane = (left, top) => [(left - this.left) / this.across, (this.top - top) / this.up];
  pixelsOf = (point) => this.toPixels(this.x[point], this.y[point]);

  /** Zoom by `factor`, so that what lay at the pixel `from` comes to lie at `to`. */
  move(from, to, factor = 1) {
    const held = this.toPlane(...from);
    this.look([...held, this.zoom * factor]);
    this.look([...this.toPlane(this.width - to[0], this.height - to[1]), this.zoom]);
  }

  /** Where to look to see a point among those around it. */
  around(point) {
    const { x, y, across, up } = this;
    const gaps = x.map((_, i) => Math.hypot((x[i] - x[point]) * across, (y[i] - y[point]) * up));
    const apart = gaps.filter((gap) => gap > 0).sort();
    const reach = apart[Math.min(VISIT_POINTS, apart.length - 1)] ?? Infinity;
    const zoom = (this.zoom * Math.min(this.width, this.height)) / (2 * reach);
    return [x[point], y[point], Math.max(zoom, LEAST_VISIT_ZOOM)];
  }
}
