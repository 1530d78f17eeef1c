// Wires the controls to the map and the panel.

const CLICK_SLACK = 6;
const N_EXAMPLES = 12;

const packed = JSON.parse(byId("data").textContent);
const points = await unpack(packed);
const thumbnails = packed.thumbnails && (await Thumbnails.load(packed.thumbnails));
const map = new PointMap(points, thumbnails);
const panel = new Panel(points, thumbnails, visit);
const colourings = colouringsOf(points, () => map.draw());
const examples = map.order.filter((point) => thumbnails?.has(point) ?? true).slice(0, N_EXAMPLES);
const [frame, tip, search] = ["frame", "tip", "search"].map(byId);

function select(point) {
  map.select(point);
  if (point === null) panel.suggest(examples);
  else panel.show(point);
}

function visit(point) {
  select(point);
  map.visit(point);
  frame.scrollIntoView({ block: "nearest" });
}

function chosenColouring() {
  const colouring = colourings.get(byId("colour").value)();
  byId("legend").replaceChildren(...colouring.legend);
  return colouring;
}

function pixelsOf(event) {
  const { left, top } = frame.getBoundingClientRect();
  return [event.clientX - left, event.clientY - top];
}

function hover(event) {
  const [left, top] = pixelsOf(event);
  const point = event.buttons ? null : map.pick(left, top);
  tip.hidden = point === null;
  frame.classList.toggle("pointing", point !== null);
  if (point === null) return;
  const predicted = points.predicted[point];
  const remark = predicted && predicted !== points.label[point] && `predicted ${predicted}`;
  tip.replaceChildren(...panel.describe(point, remark));
  const beside = (at, size, room) => Math.max(at + 16 + size > room ? at - 16 - size : at + 16, 0);
  tip.style.left = `${beside(left, tip.offsetWidth, frame.clientWidth)}px`;
  tip.style.top = `${beside(top, tip.offsetHeight, frame.clientHeight)}px`;
}

/** Plotly covers the page while a button is down, so the release is awaited on the window. */
function press(down) {
  const release = (up) => {
    const moved = Math.hypot(up.clientX - down.clientX, up.clientY - down.clientY);
    if (moved < CLICK_SLACK) select(map.pick(...pixelsOf(up)));
  };
  tip.hidden = true;
  if (down.button === 0) addEventListener("pointerup", release, { once: true });
}

document.body.classList.toggle("pictured", Boolean(thumbnails));
for (const slot of document.querySelectorAll("[data-point]")) {
  slot.replaceWith(panel.tile(Number(slot.dataset.point)));
}
panel.suggest(examples);
byId("colour").append(...[...colourings.keys()].map((name) => new Option(name)));
await map.start(chosenColouring());

map.plot.onpointermove = hover;
map.plot.onpointerdown = press;
map.plot.onpointerleave = () => (tip.hidden = true);
map.plot.on("plotly_relayouting", () => (tip.hidden = true));
byId("zoom-in").onclick = () => map.zoom(2);
byId("zoom-out").onclick = () => map.zoom(1 / 2);
byId("reset").onclick = () => {
  select(null);
  map.look(map.home);
};
byId("colour").onchange = () => {
  map.colouring = chosenColouring();
  map.draw();
};
byId("x").onchange = byId("y").onchange = () =>
  map.showAxes(byId("x").selectedIndex, byId("y").selectedIndex);
byId("pictures")?.addEventListener("change", ({ target }) => {
  map.pictures = target.value;
  map.annotate();
});
search.oninput = () => (search.value.trim() ? panel.search(search.value.trim()) : select(null));
search.onkeydown = ({ key }) => {
  if (key !== "Enter" || !search.value.trim()) return;
  const [best] = panel.search(search.value.trim());
  if (best !== undefined) visit(best);
};

await drawCharts();
document.body.classList.add("ready");
