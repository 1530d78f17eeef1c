// The map: what it draws for the view, and which point lies under a pixel.

import { cancelAnimationFrame, requestAnimationFrame } from "./browser.js";
import { Camera } from "./camera.js";
import { chosenColouring } from "./colourings.js";
import { packed, points } from "./data.js";
import { byId } from "./dom.js";
import { Dots } from "./dots.js";
import { Overlay } from "./overlay.js";
import { pictures } from "./pictures.js";
import { chosenPoint, selection } from "./selection.js";
import { grouped } from "./text.js";
import { palette, themed } from "./theme.js";
import { asNumbers, numbersIn, view } from "./view.js";

const DIMMED = { colour: themed("dimmed"), shape: palette.shapes[0] };
const [PICTURE_ZOOM, FEW_POINTS] = [3, 150];
const RADII = [1.1, 5];
const MOST_DENSITY = 2;
const REST_MS = 150;
// Moves that follow one another this closely are one step for Back.
const ONE_MOVE_MS = 1000;

/** So that no label is drawn over all the others; the same each time. */
function shuffled(n) {
  const order = Int32Array.from({ length: n }, (_, i) => i);
  for (let i = n - 1, seed = 1; i > 0; i--) {
    seed = (seed * 48271) % 2147483647;
    const j = seed % (i + 1);
    [order[i], order[j]] = [order[j], order[i]];
  }
  return order;
}

const radiusFor = (count) => Math.min(Math.max(22 / count ** 0.27, RADII[0]), RADII[1]);

class PointMap {
  frame = byId("frame");
  camera = new Camera();
  dots = new Dots(byId("dots"));
  overlay = new Overlay(byId("overlay"), this.camera);
  order = shuffled(points.n);
  /** The area that is being drawn. */
  sketch = null;
  #request = null;
  #resting = null;
  #settled = {};

  resize() {
    const { clientWidth: width, clientHeight: height } = this.frame;
    if (!width || !height) return;
    const density = Math.min(globalThis.devicePixelRatio, MOST_DENSITY);
    Object.assign(this.camera, { width, height });
    for (const { canvas } of [this.dots, this.overlay]) {
      Object.assign(canvas, { width: width * density, height: height * density });
    }
    if (!this.camera.at) return;
    this.camera.look(this.camera.at);
    this.draw();
  }

  followAxes() {
    const valid = (name) =>
      numbersIn(name).find((i) => Number.isInteger(i) && i >= 0 && i < points.nAxes);
    this.axes = [valid("across") ?? 0, valid("up") ?? 1];
    byId("on-axes").hidden = packed.hasMap && `${this.axes}` === "0,1";
    this.camera.setAxes(...this.axes.map(points.axis), this.axes.every((axis) => axis < 2));
  }

  followPlace() {
    this.#stopResting();
    const at = numbersIn("at");
    this.camera.look(at.length === 3 ? at : this.camera.home);
    this.redraw();
  }

  followColours() {
    this.colouring = chosenColouring();
    const layers = [];
    for (const point of this.order) {
      if (selection.has[point]) (layers[this.colouring.layer[point]] ??= []).push(point);
    }
    this.selected = Int32Array.from(layers.flat());
    this.dimmed = this.order.filter((point) => !selection.has[point]);
    this.redraw();
  }

  /** Pan and zoom as `Camera.move` does. The address follows once the map is at rest. */
  move(from, to, factor) {
    this.camera.move(from, to, factor);
    this.#stopResting();
    this.#resting = setTimeout(() => this.settle(), REST_MS);
    this.redraw();
  }

  settle() {
    if (this.#resting === null) return;
    this.#stopResting();
    const { address, time } = this.#settled;
    const minor = address === location.hash && performance.now() - time < ONE_MOVE_MS;
    view.change({ at: asNumbers(this.camera.at) }, { minor });
    this.#settled = { address: location.hash, time: performance.now() };
    this.redraw();
  }

  #stopResting() {
    clearTimeout(this.#resting);
    this.#resting = null;
  }

  get middle() {
    return [this.camera.width / 2, this.camera.height / 2];
  }

  /** Choose a point, and look at it closely. */
  visit(point, options) {
    view.change({ sample: points.id[point], at: asNumbers(this.camera.around(point)) }, options);
  }

  /** The selected point within `reach` of a pixel, if any. */
  pick(left, top, reach) {
    let [best, least] = [this.overlay.pictureAt(left, top), reach ** 2];
    if (best !== undefined) return best;
    const { x, y, across, up } = this.camera;
    const [atX, atY] = this.camera.toPlane(left, top);
    for (const point of this.selected) {
      const gap = ((x[point] - atX) * across) ** 2 + ((y[point] - atY) * up) ** 2;
      if (gap <= least) [best, least] = [point, gap];
    }
    return best;
  }

  redraw = () => {
    this.#request ??= requestAnimationFrame(() => this.draw());
  };

  draw() {
    cancelAnimationFrame(this.#request);
    this.#request = null;
    const { camera, colouring: { shade, marks } } = this;
    // In a hidden frame, the map has no size yet.
    if (!camera.width) return;
    const [[left, top], [right, bottom]] = [
      camera.toPlane(0, 0),
      camera.toPlane(camera.width, camera.height),
    ];
    const { x, y } = camera;
    const isInView = (i) => x[i] >= left && x[i] <= right && y[i] >= bottom && y[i] <= top;
    const [selected, dimmed] = [this.selected.filter(isInView), this.dimmed.filter(isInView)];
    this.dots.draw(camera, [
      { order: dimmed, marks: [DIMMED], radius: radiusFor(selected.length + dimmed.length) },
      { order: selected, shade, marks, radius: radiusFor(selected.length + dimmed.length / 20) },
    ]);
    this.#annotate(selected);
    byId("in-view").textContent = `${grouped(selected.length)} of ${grouped(points.n)} in view`;
  }

  #annotate(inView) {
    const { overlay, colouring: { shade, marks } } = this;
    const [chosen, wish] = [chosenPoint(), view.get("pictures")];
    overlay.clear();
    if (chosen !== undefined) overlay.drawLines(chosen);
    const isClose = this.camera.zoom >= PICTURE_ZOOM || inView.length <= FEW_POINTS;
    if (pictures && wish !== "never" && (isClose || wish === "always")) {
      const candidates = [...(chosen === undefined ? [] : [chosen]), ...inView.reverse()];
      // Files are fetched only at rest, or a pan would ask for thousands.
      const whenLoaded = this.#resting === null ? this.redraw : null;
      overlay.drawPictures(candidates, (point) => marks[shade[point]].colour, whenLoaded);
    }
    if (chosen !== undefined) overlay.drawRing(chosen);
    const [across, up, ...area] = numbersIn("area");
    if (this.sketch) overlay.drawArea(this.sketch);
    else if (across === this.axes[0] && up === this.axes[1]) overlay.drawArea(area);
  }
}

export const map = new PointMap();

export const revealMap = () => byId("explorer").scrollIntoView({ block: "start" });

/** From anywhere on the page: look at a point, with the map and the sample on the screen. */
export function goTo(point) {
  map.visit(point);
  const { top, bottom } = map.frame.getBoundingClientRect();
  if (top < 0 || bottom > globalThis.innerHeight) map.frame.scrollIntoView({ block: "start" });
}
