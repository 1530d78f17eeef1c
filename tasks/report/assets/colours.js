// A colouring gives each point a `shade`, which is a place in its `colours`, and has a `legend`.
// Points of a higher `layer` are drawn on top.

const MUTED = "#d5d9e0";
const PALETTE = (
  "#2f6fd0 #f08a1c #2a9d55 #d93a3f #8d5fd3 #8c5a44 #e673b8 #17b3c4 #b3b520 #3d4757 " +
  "#8fb8f2 #f7c173 #8fd694 #f59a94 #c5aef0 #c9a227 #9c1f63 #0b6e6e #5c7a12 #23308f"
).split(" ");
const RAMP = "#f2d450 #b5d443 #6cc65f #35b07a #21968a #297a8e #355e8d #433e85 #440f5f".split(" ");
const MOST_CHIPS = 60;

/** The colourings that these points allow, by name. `redraw` is called when one changes. */
function colouringsOf(points, redraw) {
  const offered = new Map();
  const offer = (name, values) => offered.set(name, () => byCategory(values(), redraw));
  const verdict = (label, i) =>
    label && points.predicted[i] && (label === points.predicted[i] ? "right" : "wrong");
  if (points.label.some(Boolean)) offer("label", () => points.label);
  if (points.label.some(verdict)) {
    const colours = ["#8fb8f2", "#d93a3f"];
    const names = ["right", "wrong"];
    const options = { names, colours, blank: "not scored", layered: true };
    offered.set("mistakes", () => byCategory(points.label.map(verdict), redraw, options));
  }
  offered.set("reconstruction error", () => byAmount(points.error));
  offered.set("neighbour count", () => byAmount(points.count));
  offered.set("arrival run", () => {
    const names = [...new Set(points.arrival)].sort().reverse();
    // The newest arrivals stand out in red, and older ones fade.
    const older = (i) => RAMP[Math.round(6 - (5 * (i - 1)) / Math.max(names.length - 2, 1))];
    const colours = names.map((_, i) => (i ? older(i) : PALETTE[names.length > 1 ? 3 : 0]));
    return byCategory(points.arrival, redraw, { names, colours });
  });
  offer("role", () => points.role.map((role) => role.replace("_", " ")));
  return offered;
}

function byCategory(values, redraw, options = {}) {
  const counts = new Map();
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  const natural = new Intl.Collator("en", { numeric: true }).compare;
  const names = options.names ?? [...counts.keys()].filter(Boolean).sort(natural);
  const colours = [MUTED, ...(options.colours ?? PALETTE)];
  const shades = new Map(names.map((name, i) => [name, 1 + (i % (colours.length - 1))]));
  let singled = null;

  const chip = (name) => {
    const swatch = element("i");
    swatch.style.background = colours[shades.get(name) ?? 0];
    const count = element("small", {}, grouped(counts.get(name) ?? 0));
    const text = element("span", {}, name || (options.blank ?? "no label"));
    const button = element("button", { className: "chip", disabled: !name }, swatch, text, count);
    button.onclick = () => {
      singled = singled === name ? null : name;
      for (const each of chips) each.ariaPressed = each === button && singled !== null;
      redraw();
    };
    return button;
  };
  const chips = [...names.slice(0, MOST_CHIPS), ...(counts.has("") ? [""] : [])].map(chip);
  const notes = [
    names.length > MOST_CHIPS && `${grouped(names.length - MOST_CHIPS)} more.`,
    names.length >= colours.length && "Colours repeat: click a label to see it alone.",
  ].filter(Boolean);
  const shade = (point) =>
    singled === null || values[point] === singled ? (shades.get(values[point]) ?? 0) : 0;
  return {
    colours,
    shade,
    layer: options.layered ? shade : (point) => Math.sign(shade(point)),
    legend: [...chips, ...notes.map((note) => element("span", { className: "note" }, note))],
  };
}

function byAmount(values) {
  // The ends are percentiles, so that one extreme value does not use up the scale.
  const sorted = values.toSorted();
  const [low, high] = [0.02, 0.98].map((share) => sorted[Math.round(share * (sorted.length - 1))]);
  const shade = (point) => {
    const share = high > low ? (values[point] - low) / (high - low) : 0.5;
    return Math.round(Math.min(Math.max(share, 0), 1) * (RAMP.length - 1));
  };
  const bar = element("i", { className: "ramp" });
  bar.style.background = `linear-gradient(to right, ${RAMP})`;
  const from = element("span", {}, `${low > sorted[0] ? "≤ " : ""}${rounded(low)}`);
  const to = element("span", {}, `${high < sorted.at(-1) ? "≥ " : ""}${rounded(high)}`);
  return { colours: RAMP, shade, layer: shade, legend: [from, bar, to] };
}
