// Plotly draws, pans and zooms the points. A canvas on top holds thumbnails and the selection,
// and so picking is done here too: a thumbnail is to answer for all the points that it covers.

const THUMBNAIL_SIDE = 40;
const PICKING_REACH = 16;
// Thumbnails appear from this magnification on, or once so few points are in view.
const THUMBNAIL_ZOOM = 3;
const FEW_POINTS = 150;
const INK = "#1b2330";

class PointMap {
  plot = byId("map");
  overlay = byId("overlay");
  pictures = "zoomed";
  selected = null;
  tiles = [];

  constructor(points, thumbnails) {
    Object.assign(this, { points, thumbnails });
    // Sources are often sorted by label, and the last label would bury the others.
    const scrambled = (point) => Math.imul(point, 0x9e3779b1);
    this.order = Array.from(points.id.keys()).sort((a, b) => scrambled(a) - scrambled(b));
    this.type = element("canvas").getContext("webgl") ? "scattergl" : "scatter";
  }

  async start(colouring) {
    this.colouring = colouring;
    await this.showAxes(0, 1);
    this.plot.on("plotly_relayouting", (moved) => this.annotate(moved));
    this.plot.on("plotly_afterplot", () => this.annotate());
    this.plot.on("plotly_relayout", () => this.annotate());
  }

  showAxes(across, up) {
    [this.x, this.y] = [across, up].map(this.points.axis);
    this.home = [this.x, this.y].map(bulkOf);
    return this.draw(this.home);
  }

  async draw([xRange, yRange] = this.view) {
    const { colours, shade, layer } = this.colouring;
    const order = this.order.toSorted((a, b) => layer(a) - layer(b));
    const marker = {
      color: Float32Array.from(order, shade),
      colorscale: colours.map((colour, i) => [i / (colours.length - 1), colour]),
      cmin: 0,
      cmax: colours.length - 1,
      size: Math.min(Math.max(17 - 3.2 * Math.log10(order.length), 3), 11),
      opacity: 0.85,
    };
    const [x, y] = [this.x, this.y].map((axis) => Float32Array.from(order, (i) => axis[i]));
    const layout = {
      margin: { l: 0, r: 0, t: 0, b: 0 },
      xaxis: { visible: false, range: [...xRange] },
      yaxis: { visible: false, range: [...yRange], scaleanchor: "x" },
      dragmode: "pan",
      hovermode: false,
    };
    const config = { displayModeBar: false, scrollZoom: true, doubleClick: false, responsive: true };
    const trace = { type: this.type, mode: "markers", x, y, marker };
    await Plotly.react(this.plot, [trace], layout, config);
    this.annotate();
  }

  look([xRange, yRange]) {
    return Plotly.relayout(this.plot, { "xaxis.range": [...xRange], "yaxis.range": [...yRange] });
  }

  /** Zooming in heads for the points, since the middle of a map is often empty. */
  zoom(factor) {
    const targets = this.inView.includes(this.selected) ? [this.selected] : this.inView;
    const median = (axis) => Float32Array.from(targets, (i) => axis[i]).sort()[targets.length >> 1];
    const ranges = this.view.map(([a, b], i) => {
      const centre = factor > 1 && targets.length ? median(i ? this.y : this.x) : (a + b) / 2;
      return around(centre, (b - a) / 2 / factor);
    });
    return this.look(ranges);
  }

  /** Centre a point, near enough to tell its neighbours apart. */
  visit(point) {
    const distanceTo = ({ point: other }) =>
      Math.hypot(this.x[other] - this.x[point], this.y[other] - this.y[point]);
    const distances = this.points.neighborsOf(point).map(distanceTo);
    const whole = Math.max(...this.home.map(([a, b]) => b - a));
    const reach = Math.max(1.2 * Math.max(0, ...distances), whole / 50);
    return this.look([around(this.x[point], reach), around(this.y[point], reach)]);
  }

  select(point) {
    this.selected = point;
    this.annotate();
  }

  /** The point at these pixels of the frame, or null. */
  pick(left, top) {
    const [width, height] = this.thumbnails?.size(THUMBNAIL_SIDE) ?? [];
    const covers = (point) =>
      Math.abs(this.left(point) - left) <= width / 2 && Math.abs(this.top(point) - top) <= height / 2;
    const tile = this.tiles.findLast(covers);
    if (tile !== undefined) return tile;
    let [nearest, least] = [null, PICKING_REACH ** 2];
    for (const point of this.inView) {
      const squared = (this.left(point) - left) ** 2 + (this.top(point) - top) ** 2;
      if (squared < least) [nearest, least] = [point, squared];
    }
    return nearest;
  }

  /** Redraw the overlay. During a gesture, `moved` has ranges that the layout has not yet. */
  annotate(moved = {}) {
    this.view = ["xaxis", "yaxis"].map((axis) =>
      this.plot.layout[axis].range.map((end, i) => moved[`${axis}.range[${i}]`] ?? end),
    );
    const [[x0, x1], [y0, y1]] = this.view;
    const { x, y } = this;
    const { clientWidth: width, clientHeight: height } = this.plot;
    this.left = (point) => ((x[point] - x0) / (x1 - x0)) * width;
    this.top = (point) => ((y1 - y[point]) / (y1 - y0)) * height;
    this.inView = this.order.filter((i) => x[i] >= x0 && x[i] <= x1 && y[i] >= y0 && y[i] <= y1);
    const some = this.inView.length < this.points.n ? `${grouped(this.inView.length)} of ` : "";
    byId("in-view").textContent = `${some}${grouped(this.points.n)} points in view`;

    this.overlay.width = width * devicePixelRatio;
    this.overlay.height = height * devicePixelRatio;
    const context = this.overlay.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    this.tiles = [];
    if (this.wantsThumbnails) for (const point of this.spaced()) this.drawTile(context, point);
    if (this.selected !== null) this.drawSelection(context, width, height);
  }

  get wantsThumbnails() {
    if (!this.thumbnails || this.pictures !== "zoomed") return this.pictures === "always";
    const zooms = this.view.map(([a, b], i) => (this.home[i][1] - this.home[i][0]) / (b - a));
    return Math.max(...zooms) >= THUMBNAIL_ZOOM || this.inView.length <= FEW_POINTS;
  }

  /** Points in view whose thumbnails do not overlap. */
  spaced() {
    const [width, height] = this.thumbnails.size(THUMBNAIL_SIDE).map((side) => side + 8);
    const taken = new Map();
    const cell = (left, top) => Math.floor(left / width) * 4096 + Math.floor(top / height);
    const nearby = [-4097, -4096, -4095, -1, 1, 4095, 4096, 4097];
    for (const point of this.inView) {
      const [left, top] = [this.left(point), this.top(point)];
      const own = cell(left, top);
      if (taken.has(own) || !this.thumbnails.has(point)) continue;
      const overlaps = (other) =>
        other !== undefined &&
        Math.abs(this.left(other) - left) < width &&
        Math.abs(this.top(other) - top) < height;
      if (!nearby.some((step) => overlaps(taken.get(own + step)))) taken.set(own, point);
    }
    return taken.values();
  }

  drawTile(context, point, frame = this.colourOf(point)) {
    const [width, height] = this.thumbnails.size(THUMBNAIL_SIDE);
    const [left, top] = [this.left(point) - width / 2, this.top(point) - height / 2].map(Math.round);
    context.fillStyle = frame;
    context.fillRect(left - 2, top - 2, width + 4, height + 4);
    this.thumbnails.draw(context, point, left, top, width, height);
    this.tiles.push(point);
  }

  drawSelection(context, width, height) {
    const neighbors = this.points.neighborsOf(this.selected);
    const strongest = Math.max(...neighbors.map(({ weight }) => Math.abs(weight)));
    const at = (point) => [this.left(point), this.top(point)];
    context.fillStyle = "#ffffff60";
    context.fillRect(0, 0, width, height);
    context.strokeStyle = INK;
    for (const { point, weight } of neighbors) {
      context.lineWidth = 0.5 + (2 * Math.abs(weight)) / strongest;
      context.setLineDash(weight < 0 ? [4, 4] : []);
      context.stroke(new Path2D(`M ${at(this.selected)} L ${at(point)}`));
    }
    context.setLineDash([]);
    for (const point of [...neighbors.map((each) => each.point).reverse(), this.selected]) {
      const isSelected = point === this.selected;
      if (this.wantsThumbnails && this.thumbnails.has(point)) {
        this.drawTile(context, point, isSelected ? INK : undefined);
        continue;
      }
      context.beginPath();
      context.arc(...at(point), isSelected ? 8 : 5, 0, 2 * Math.PI);
      context.fillStyle = this.colourOf(point);
      context.lineWidth = isSelected ? 3 : 1;
      context.fill();
      context.stroke();
    }
  }

  colourOf(point) {
    return this.colouring.colours[this.colouring.shade(point)];
  }
}

const around = (centre, reach) => [centre - reach, centre + reach];

/** The range of an axis, without outliers so far off that they would shrink the rest to a dot. */
function bulkOf(axis) {
  const sorted = axis.toSorted();
  const [low, high] = [0.02, 0.98].map((share) => sorted[Math.round(share * (axis.length - 1))]);
  const first = sorted.find((value) => value >= low - 2 * (high - low));
  const last = sorted.findLast((value) => value <= high + 2 * (high - low));
  return around((first + last) / 2, 0.56 * (last - first) || 1e-3);
}
