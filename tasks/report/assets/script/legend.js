// The key to the colours. Its chips isolate values, and the labels are there in every colouring.

import { Option } from "./browser.js";
import { chosenColouring, N_MARKS, namesIn } from "./colourings.js";
import { points } from "./data.js";
import { byId, div, element, oneTabStop, refill, span } from "./dom.js";
import { cornersOf } from "./polygon.js";
import { CATEGORIES, selection } from "./selection.js";
import { grouped, rounded } from "./text.js";
import { view } from "./view.js";

const [MOST_CHIPS, MOST_IN_MENU] = [60, 500];
const allLabels = namesIn("label");

function swatch({ colour, shape }) {
  const made = element("i");
  const corners = cornersOf(shape).map(([x, y]) => `${50 + 36 * x}% ${50 - 36 * y}%`);
  Object.assign(made.style, { background: colour, clipPath: `polygon(${corners})` });
  return made;
}

function isolate(column, name, isAdding) {
  const before = view.all(column);
  const others = before.filter((each) => each !== name);
  if (isAdding) view.change({ [column]: before.includes(name) ? others : [...others, name] });
  else view.change({ [column]: before.includes(name) && !others.length ? null : name });
}

function chips(column, names, marks) {
  const counts = new Map();
  for (const point of selection.without(column)) {
    const value = points[column][point];
    counts.set(value, (counts.get(value) ?? 0) + 1);
  }
  const chip = (name, mark) =>
    element(
      "button",
      {
        className: "chip",
        title: "Click to see only these, and again to see all. Shift adds.",
        "data-key": `${column}:${name}`,
        "aria-pressed": view.all(column).includes(name),
        onclick: (event) => isolate(column, name, event.shiftKey),
      },
      mark && swatch(mark),
      span("name", name || CATEGORIES[column][1]),
      element("small", {}, grouped(counts.get(name) ?? 0)),
    );
  return oneTabStop(div(
    "chips",
    span("note", marks ? `Coloured by ${CATEGORIES[column][0]}:` : "Only label"),
    ...names.slice(0, MOST_CHIPS).map((name, i) => chip(name, marks?.[i + 1])),
    counts.has("") && chip("", marks?.[0]),
    names.length > MOST_CHIPS && menuOfRest(column, names.slice(MOST_CHIPS)),
    marks && names.length > N_MARKS && span("note", `Marks repeat after ${N_MARKS}.`),
  ));
}

function menuOfRest(column, names) {
  const onchange = ({ target }) => view.change({ [column]: target.value || null });
  const menu = element("select", {
    onchange,
    "data-key": column,
    "aria-label": `More of ${column}`,
  });
  menu.append(new Option(`${grouped(names.length)} more…`, ""));
  for (const name of names.slice(0, MOST_IN_MENU)) {
    menu.append(new Option(name, name, false, name === view.get(column)));
  }
  if (names.length > MOST_IN_MENU) menu.append(new Option("Find the rest by searching", ""));
  return menu;
}

/** Two fields that keep only the values between them. */
function rangeFields(column) {
  const [name, ...ends] = view.get("range")?.split(",") ?? [];
  const fields = ["from", "up to"].map((words, i) =>
    element("input", {
      type: "number",
      step: "any",
      placeholder: words,
      value: name === column ? ends[i] ?? "" : "",
      "aria-label": `Only values ${words}`,
      "data-key": words,
      onchange: () => {
        const values = fields.map((each) => each.value);
        view.change({ range: values.some(Boolean) ? `${[column, ...values]}` : null });
      },
    })
  );
  return fields;
}

function colourBar({ column, scale: { low, high, least, most, colours }, shade, marks }) {
  const bar = element("i", { className: "ramp" });
  bar.style.background = `linear-gradient(to right, ${colours})`;
  return div(
    "chips",
    span("", `${low > least ? "≤ " : ""}${rounded(low)}`),
    bar,
    span("", `${high < most ? "≥ " : ""}${rounded(high)}`),
    shade.includes(0) && span("chip", swatch(marks[0]), "no value"),
    ...rangeFields(column),
  );
}

export function showLegend() {
  const colouring = chosenColouring();
  const { column, names, marks } = colouring;
  refill(
    byId("legend"),
    colouring.scale ? colourBar(colouring) : chips(column, names, marks),
    column !== "label" && allLabels.length && chips("label", allLabels),
  );
}
