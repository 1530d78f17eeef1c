// A colouring gives each point a `shade`: a place in its `marks`, each a colour and a shape.
// Points of a higher `layer` are drawn on top.

import { columns, points, slots } from "./data.js";
import { naturally } from "./text.js";
import { palette } from "./theme.js";
import { view } from "./view.js";

const { colours: COLOURS, shapes: SHAPES, blank, ramp: RAMP } = palette;
const BLANK = { colour: blank, shape: SHAPES[0] };
const dot = (colour) => ({ colour, shape: SHAPES[0] });
const labelSlots = new Map(slots);

export const N_MARKS = COLOURS.length * SHAPES.length;

const markOfSlot = (slot) => ({
  colour: COLOURS[slot % COLOURS.length],
  shape: SHAPES[Math.floor(slot / COLOURS.length) % SHAPES.length],
});

export const namesIn = (column) => [...new Set(points[column])].filter(Boolean).sort(naturally);

function byCategory(column, markOf, { layered = false } = {}) {
  const [values, names] = [points[column], namesIn(column)];
  const shades = new Map(names.map((name, i) => [name, i + 1]));
  const shade = Int32Array.from(values, (value) => shades.get(value) ?? 0);
  const marks = [BLANK, ...names.map(markOf)];
  return { column, names, marks, shade, layer: layered ? shade : shade.map(Math.sign) };
}

const byLabel = (column) =>
  byCategory(column, (name, i) => markOfSlot(labelSlots.get(name) ?? labelSlots.size + i));
const inTurn = (column) => byCategory(column, (_, i) => markOfSlot(i));

function byVerdict(column) {
  const markOf = (
    name,
  ) => (name === "right" ? dot("#8fb8f2") : { colour: "#d5372c", shape: SHAPES[1] });
  return byCategory(column, markOf, { layered: true });
}

/** The newest arrivals are darkest, and older ones fade. */
function byArrival(column) {
  const fading = (i, n) => RAMP[Math.round((i * (RAMP.length - 4)) / Math.max(n - 2, 1))];
  const markOf = (_, i, { length }) => dot(i === length - 1 ? RAMP.at(-1) : fading(i, length));
  return byCategory(column, markOf, { layered: true });
}

/** The dark end is the one that deserves a look. `cut` keeps extremes from using up the scale. */
function byAmount(column, { cut = 0.02, lowIsDark = false } = {}) {
  const values = points[column];
  const sorted = values.filter(Number.isFinite).sort();
  const [low, high] = [cut, 1 - cut].map((share) =>
    sorted[Math.round(share * (sorted.length - 1))]
  );
  const shade = Int32Array.from(values, (value) => {
    if (Number.isNaN(value)) return 0;
    const share = high > low ? Math.min(Math.max((value - low) / (high - low), 0), 1) : 0.5;
    return 1 + Math.round((lowIsDark ? 1 - share : share) * (RAMP.length - 1));
  });
  const scale = { low, high, least: sorted[0], most: sorted.at(-1) };
  scale.colours = lowIsDark ? RAMP.toReversed() : RAMP;
  return { column, scale, marks: [BLANK, ...RAMP.map(dot)], shade, layer: shade };
}

/** A finding is rare, so the scale of its score must reach the few highest. */
const byScore = (column) => byAmount(column, { cut: 0.001 });
const byLowest = (column) => byAmount(column, { cut: 0, lowIsDark: true });
const isValue = (value) => value !== "" && (typeof value === "string" || Number.isFinite(value));

// In the menu's order. A column's declaration names one of these.
const WAYS = {
  label: byLabel,
  verdict: byVerdict,
  score: byScore,
  lowest: byLowest,
  amount: byAmount,
  category: inTurn,
  arrival: byArrival,
};
const ourTitles = new Set(columns.filter((each) => !each.isOwn).map((each) => each.title));
/** The columns that have any value, under titles that tell the user's from ours. */
export const filled = columns.filter(({ name }) => points[name].some(isValue)).map((each) =>
  each.isOwn && ourTitles.has(each.title) ? { ...each, title: `${each.title} (yours)` } : each
);
const offers = Object.entries(WAYS).flatMap(([way, make]) =>
  filled.filter((each) => each.colouring === way).map((each) => [each.title, [each.name, make]])
);
const OFFERED = new Map(offers.length ? offers : [["label", ["label", byLabel]]]);

export const COLOURINGS = [...OFFERED.keys()];
const made = new Map();

export function chosenColouring() {
  const name = OFFERED.has(view.get("colour")) ? view.get("colour") : COLOURINGS[0];
  const [column, make] = OFFERED.get(name);
  if (!made.has(name)) made.set(name, make(column));
  return made.get(name);
}
