// The selection: the points that pass every filter of the view.

import { alerts, columns, lists, points } from "./data.js";
import { insideOf } from "./polygon.js";
import { folded } from "./text.js";
import { numbersIn, view } from "./view.js";

/** The columns that can be filtered by value: what each is called, and what an empty value is. */
export const CATEGORIES = Object.fromEntries([
  ...columns.filter((each) => each.whenEmpty).map((
    each,
  ) => [each.name, [each.title, each.whenEmpty]]),
  ...(points.verdict ? [["verdict", ["prediction", "not scored"]]] : []),
]);
export const FILTERS = [...Object.keys(CATEGORIES), "find", "area", "finding", "group", "alert"];

const everyPoint = Array.from({ length: points.n }, (_, point) => point);
let searchable;

/** Those whose id or label contains the text, and an id that equals it first. */
export function matchesOf(text) {
  searchable ??= points.id.map((id, point) => folded(`${id}\n${points.label[point]}`));
  const [wanted, exact] = [folded(text), points.withId(text)];
  const found = everyPoint.filter((point) => point !== exact && searchable[point].includes(wanted));
  return exact === undefined ? found : [exact, ...found];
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
    group: membersOfGroup,
    alert: (number) => alerts[number - 1]?.points ?? [],
    find: matchesOf,
    area: inArea,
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
