// Names each filter that is set, on a button that takes it off.

import { columns, lists } from "./data.js";
import { button, byId, element, refill, span } from "./dom.js";
import { CATEGORIES, FILTERS, selection } from "./selection.js";
import { view } from "./view.js";

function wordsFor(name) {
  const value = view.get(name);
  if (name === "find") return `contains “${value}”`;
  if (name === "area") return "drawn area";
  if (name === "range") {
    const [column, low, high] = value.split(",");
    const title = columns.find((each) => each.name === column)?.title ?? column;
    return `${title}${low ? ` from ${low}` : ""}${high ? ` up to ${high}` : ""}`;
  }
  if (name === "case") return value;
  if (name === "finding") return lists.find((list) => list.kind === value)?.title ?? value;
  if (!CATEGORIES[name]) return `${name} ${value}`;
  const [title, empty] = CATEGORIES[name];
  return `${title}: ${view.all(name).map((each) => each || empty).join(", ")}`;
}

export function showFilters() {
  const pill = ({ name }) =>
    element(
      "button",
      { className: "pill", title: "Take this filter off", onclick: () => view.clear([name]) },
      span("name", wordsFor(name)),
      "×",
    );
  const pills = selection.filters.map(pill);
  refill(byId("filters"), ...pills, pills.length && button("Show all", () => view.clear(FILTERS)));
}
