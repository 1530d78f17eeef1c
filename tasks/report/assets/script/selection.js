// The selection: the points that pass every filter of the view.

import { alerts, columns, lists, points } from "./data.js";
import { insideOf } from "./polygon.js";
import { folded } from "./text.js";
import { numbersIn, view } from "./view.js";

/** The columns that can be filtered by value: what each is called, and what an empty value is. */
export const CATEGORIES = Object.fromEntries(
  columns.filter((each) => each.whenEmpty).map((each) => [each.name, [each.title, each.whenEmpty]]),
);
export const FILTERS = [
  ...Object.keys(CATEGORIES),
  ...["find", "area", "range", "finding", "case", "alert"],
];

const everyPoint = Array.from({ length: points.n }, (_, point) => point);
let searchable;

const ownTexts = columns.filter((each) => each.isOwn && each.whenEmpty).map(({ name }) => name);

/** Those whose id, label or own texts contain the text, or else whose path does. */
export function matchesOf(text) {
  const textsOf = (point) => ["id", "label", ...ownTexts].map((name) => points[name][point]);
  searchable ??= everyPoint.map((point) => folded(textsOf(point).join("\n")));
  // The page writes a row's number as #7.
  const row = /^#\d+$/.test(text) ? points.withId(text.slice(1)) : undefined;
  if (row !== undefined) return [row];
  const [wanted, exact] = [folded(text), points.withId(text)];
  const found = everyPoint.filter((point) => point !== exact && searchable[point].includes(wanted));
  if (exact !== undefined) return [exact, ...found];
  if (found.length || !wanted.includes("/")) return found;
  return everyPoint.filter((point) => folded(points.path[point]).includes(wanted));
}

/** A range is a column's name and its two ends, either of which may be left out. */
function inRange(range) {
  const [name, low, high] = range.split(",");
  const [least, most] = [Number(low || -Infinity), Number(high || Infinity)];
  return everyPoint.filter((point) =>
    points[name]?.[point] >= least && points[name][point] <= most
  );
}

function inArea() {
  const [across, up, ...corners] = numbersIn("area");
  const [x, y, isInside] = [points.axis(across), points.axis(up), insideOf(corners)];
  return everyPoint.filter((point) => isInside(x[point], y[point]));
}

const casesOf = (kind) => lists.find((list) => list.kind === kind)?.cases ?? [];

/** A group is named by its list and its place in it, such as "duplicates 3". */
function membersOfGroup(name) {
  const [kind, place] = name.split(" ");
  return casesOf(kind)[place - 1]?.points ?? [];
}

/** Each filter that is set, with its members. Those with an order of their own come first. */
function activeFilters() {
  const byValue = (name) => () => {
    const wanted = new Set(view.all(name));
    return everyPoint.filter((point) => wanted.has(points[name][point]));
  };
  const filters = {
    finding: (kind) => casesOf(kind).flatMap((each) => each.flagged ?? each.points),
    case: membersOfGroup,
    alert: (number) => alerts[number - 1]?.points ?? [],
    find: matchesOf,
    area: inArea,
    range: inRange,
  };
  return [
    ...Object.entries(filters),
    ...Object.keys(CATEGORIES).map((name) => [name, byValue(name)]),
  ]
    .filter(([name]) => view.get(name) !== null)
    .map(([name, membersOf]) => ({ name, members: membersOf(view.get(name)) }));
}

function common(filters) {
  const passed = new Uint8Array(points.n);
  for (const { members } of filters) for (const point of members) passed[point]++;
  return (filters[0]?.members ?? everyPoint).filter((point) => passed[point] === filters.length);
}

class Selection {
  update() {
    this.filters = activeFilters();
    this.members = common(this.filters);
    this.has = new Uint8Array(points.n);
    for (const point of this.members) this.has[point] = 1;
  }

  /** What would be selected without one filter. */
  without(name) {
    return common(this.filters.filter((each) => each.name !== name));
  }
}

export const selection = new Selection();

/** Select by one filter alone, and show the whole map. */
export function selectOnly(values) {
  const cleared = Object.fromEntries([...FILTERS, "at", "sample"].map((name) => [name, null]));
  view.change({ ...cleared, ...values });
}

/** The one sample that the side panel shows, if any. */
export const chosenPoint = () =>
  view.get("sample") === null ? undefined : points.withId(view.get("sample"));
