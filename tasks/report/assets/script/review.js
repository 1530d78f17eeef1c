// The lists to go through: a tab for each, a page at a time, by mouse or keyboard.

import { pressKeyed } from "./actions.js";
import { corrections, following } from "./corrections.js";
import { alerts, lists, skipped } from "./data.js";
import { button, byId, element, isShortcut, note, refill, span } from "./dom.js";
import { alertRow, caseRow, correctionRow, mapButton, skippedRow } from "./rows.js";
import { saveCorrections } from "./saving.js";
import { downloadCases } from "./tables.js";
import { counted, grouped } from "./text.js";
import { numbersIn, view } from "./view.js";

const PAGE_ROWS = 10;

function findingsTab(list) {
  const { kind, title, count, cases, about, unjudged } = list;
  const groups = cases[0]?.points.length > 1 ? ` in ${counted(cases.length, "group")}` : "";
  const tools = () => [
    note(count ? `${counted(count, "sample")}${groups}. ${about}` : !unjudged && "None found."),
    unjudged && note(`Not judged: ${unjudged}`),
    count && mapButton("Show on the map", { finding: kind }),
    count && button("Download", () => downloadCases(list)),
  ];
  return {
    kind,
    title,
    count: () => count || (unjudged ? "not judged" : 0),
    items: () => cases,
    row: (found, position) => caseRow(found, `${kind} ${position + 1}`, kind),
    tools,
  };
}

function plainTab(kind, title, items, row, tools = () => []) {
  const told = () => (items().length ? tools() : [note("None.")]);
  return { kind, title, items, row, count: () => items().length, tools: told };
}

const TABS = [
  ...lists.map(findingsTab),
  plainTab("alerts", "Alerts", () => alerts, alertRow),
  plainTab("skipped", "Skipped files", () => skipped, skippedRow),
  plainTab("corrections", "Corrections", () => corrections.ids, correctionRow, () => [
    note(byId("how-to-apply").textContent),
    button("Save", saveCorrections),
  ]),
];
const rowList = byId("rows");
let shown;

function turnTo(page) {
  view.change({ list: shown.tab.kind, page: page > 1 ? page : null }, { minor: true });
}

function pager({ page, nPages }) {
  const goToPage = (to) => {
    turnTo(to);
    byId("findings").scrollIntoView({ block: "start" });
  };
  const step = (text, to) =>
    button(text, () => goToPage(to), { disabled: to < 1 || to > nPages, "data-key": text });
  const field = element("input", {
    type: "number",
    min: 1,
    max: nPages,
    value: page,
    "data-key": "page",
  });
  field.onchange = () => goToPage(field.valueAsNumber);
  const where = element("label", {}, "Page ", field, ` of ${grouped(nPages)}`);
  return nPages > 1 ? [step("Previous", page - 1), where, step("Next", page + 1)] : [];
}

export function showList() {
  const firstFilled = TABS.find((tab) => tab.items().length) ?? TABS[0];
  const tab = TABS.find(({ kind }) => kind === view.get("list")) ?? firstFilled;
  const items = tab.items();
  const nPages = Math.max(Math.ceil(items.length / PAGE_ROWS), 1);
  const page = Math.min(Math.max(Math.floor(numbersIn("page")[0] ?? 1), 1), nPages);
  shown = { tab, page, nPages };
  const first = (page - 1) * PAGE_ROWS;
  const rows = items.slice(first, first + PAGE_ROWS).map((item, i) =>
    element(
      "li",
      { className: "case", tabIndex: 0, "data-key": i },
      span("rank", grouped(first + i + 1)),
      ...tab.row(item, first + i),
    )
  );
  for (const each of byId("tabs").children) {
    each.setAttribute("aria-pressed", each.value === tab.kind);
  }
  refill(byId("list-tools"), ...tab.tools());
  refill(rowList, ...rows);
  refill(byId("pager"), ...pager(shown));
}

/** To the row `step` away from this one, which may be on another page. */
function leaveRow(row, step) {
  let next = step > 0 ? row.nextElementSibling : row.previousElementSibling;
  const page = shown.page + step;
  if (!next && page >= 1 && page <= shown.nPages) {
    turnTo(page);
    next = step > 0 ? rowList.firstElementChild : rowList.lastElementChild;
  }
  next?.focus({ preventScroll: true });
  next?.scrollIntoView({ block: "nearest" });
}

function tabButton({ kind, title, count }, onclick) {
  const figure = following(
    span("count"),
    (node) => (node.textContent = count().toLocaleString("en")),
  );
  return element("button", { className: "tab", value: kind, onclick }, span("name", title), figure);
}

export function startReview() {
  const open = (kind) => view.change({ list: kind, page: null }, { minor: true });
  const jumpTo = (kind) => {
    view.change({ list: kind, page: null });
    byId("findings").scrollIntoView({ block: "start" });
    rowList.firstElementChild?.focus({ preventScroll: true });
  };
  byId("tabs").append(...TABS.map((tab) => tabButton(tab, () => open(tab.kind))));
  const filled = TABS.filter((tab) => tab.items().length);
  byId("summary").append(...filled.map((tab) => tabButton(tab, () => jumpTo(tab.kind))));

  // A decision by key moves on to the next row. One by mouse leaves the page where it is.
  let isKeyed = false;
  rowList.addEventListener("pointerdown", () => (isKeyed = false));
  rowList.addEventListener(
    "decided",
    ({ target }) => isKeyed && leaveRow(target.closest(".case"), 1),
  );
  byId("findings").onkeydown = (event) => {
    if (!isShortcut(event)) return;
    const row = event.target.closest(".case");
    if (!row && event.key === "j") rowList.firstElementChild?.focus();
    if (!row) return;
    isKeyed = true;
    const step = { j: 1, ArrowDown: 1, k: -1, ArrowUp: -1 }[event.key];
    if (!step) return pressKeyed(event, row);
    event.preventDefault();
    leaveRow(row, step);
  };
  corrections.addEventListener("change", () => shown.tab.kind === "corrections" && showList());
}
