// The mouse, fingers and keys on the map.

import { points } from "./data.js";
import { byId, isShortcut } from "./dom.js";
import { map } from "./map.js";
import { describe } from "./tiles.js";
import { asNumbers, view } from "./view.js";

// In pixels: how far a click may slip, how near a point it must be, and a lasso's shortest side.
const [CLICK_SLACK, MOUSE_REACH, FINGER_REACH, LASSO_STEP] = [6, 12, 24, 5];
const DOUBLE_CLICK_MS = 250;
const KEY_STEP = 60;

const surface = byId("overlay");
const pointers = new Map();
let tool = "pan";
let gesture = null;
let lastClick = null;

const gapBetween = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
const between = (a, b) => [(a[0] + b[0]) / 2, (a[1] + b[1]) / 2];

function pixelUnder(event) {
  const { left, top } = surface.getBoundingClientRect();
  return [event.clientX - left, event.clientY - top];
}

export function chooseTool(name) {
  tool = surface.dataset.tool = name;
  for (const each of byId("tools").children) each.setAttribute("aria-pressed", each.value === name);
}

export const zoomBy = (factor, pixel = map.middle) => map.move(pixel, pixel, factor);

function showTip(pixel) {
  const [tip, point] = [byId("tip"), pixel && map.pick(...pixel, MOUSE_REACH)];
  tip.hidden = point === undefined;
  surface.classList.toggle("pointing", !tip.hidden);
  if (tip.hidden) return;
  if (tip.point !== point) tip.replaceChildren(...describe(tip.point = point));
  const beside = (at, size, room) => Math.max(at + 16 + size > room ? at - 16 - size : at + 16, 0);
  tip.style.left = `${beside(pixel[0], tip.offsetWidth, surface.clientWidth)}px`;
  tip.style.top = `${beside(pixel[1], tip.offsetHeight, surface.clientHeight)}px`;
}

function press(event) {
  if (event.button !== 0) return;
  const start = pixelUnder(event);
  pointers.set(event.pointerId, start);
  surface.setPointerCapture(event.pointerId);
  showTip();
  map.sketch = null;
  gesture = pointers.size > 1
    ? { kind: "pan", hasMoved: true }
    : { kind: event.shiftKey && tool === "pan" ? "lasso" : tool, start, path: [start] };
}

function sketchTo(pixel) {
  const { kind, start, path } = gesture;
  if (gapBetween(path.at(-1), pixel) >= LASSO_STEP) path.push(pixel);
  const corners = kind === "box"
    ? [start, [pixel[0], start[1]], pixel, [start[0], pixel[1]]]
    : path;
  map.sketch = corners.flatMap((corner) => map.camera.toPlane(...corner));
  map.redraw();
}

function drag(event) {
  const [from, to] = [pointers.get(event.pointerId), pixelUnder(event)];
  if (!from) return showTip(event.pointerType === "touch" ? undefined : to);
  gesture.hasMoved ||= gapBetween(gesture.start, to) > CLICK_SLACK;
  if (!gesture.hasMoved) return;
  pointers.set(event.pointerId, to);
  const [, other] = [...pointers].find(([id]) => id !== event.pointerId) ?? [];
  if (other) {
    const factor = (gapBetween(to, other) || 1) / (gapBetween(from, other) || 1);
    map.move(between(from, other), between(to, other), factor);
  } else if (gesture.kind === "pan") map.move(from, to);
  else sketchTo(to);
}

function release(event) {
  if (!pointers.delete(event.pointerId) || pointers.size) return;
  const { sketch } = map;
  map.sketch = null;
  map.settle();
  map.redraw();
  if (event.type === "pointerup" && sketch?.length >= 6) {
    view.change({ area: asNumbers([...map.axes, ...sketch]) });
  }
}

/** A click waits to see whether it is half of a double click, which must choose nothing. */
function click(event) {
  if (gesture?.hasMoved) return;
  const pixel = pixelUnder(event);
  const isSecond = lastClick && gapBetween(lastClick.pixel, pixel) < FINGER_REACH;
  clearTimeout(lastClick?.timer);
  lastClick = null;
  if (isSecond || event.detail === 2) return zoomBy(event.shiftKey ? 1 / 2 : 2, pixel);
  const point = map.pick(...pixel, event.pointerType === "touch" ? FINGER_REACH : MOUSE_REACH);
  const choose = () => {
    lastClick = null;
    view.change({ sample: points.id[point] });
    const isBelow = byId("sample").getBoundingClientRect().top > globalThis.innerHeight - 200;
    if (point !== undefined && isBelow) map.frame.scrollIntoView({ block: "start" });
  };
  lastClick = { pixel, timer: setTimeout(choose, DOUBLE_CLICK_MS) };
}

function wheel(event) {
  event.preventDefault();
  showTip();
  // A touchpad's pinch arrives as small steps with Ctrl held.
  const pixels = event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 4 : 1);
  zoomBy(2 ** (-Math.min(Math.max(pixels, -200), 200) / 250), pixelUnder(event));
}

function keyOnMap(event) {
  const step =
    { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] }[event.key];
  const factor = { "+": 2, "=": 2, "-": 1 / 2 }[event.key];
  if (!isShortcut(event) || !(step || factor)) return;
  event.preventDefault();
  map.move(map.middle, map.middle.map((at, i) => at + KEY_STEP * (step?.[i] ?? 0)), factor);
}

export function listenToMap() {
  Object.assign(surface, {
    onpointerdown: press,
    onpointermove: drag,
    onpointerup: release,
    onpointercancel: release,
    onpointerleave: () => showTip(),
    onclick: click,
    onkeydown: keyOnMap,
  });
  surface.addEventListener("wheel", wheel, { passive: false });
  chooseTool(tool);
}
