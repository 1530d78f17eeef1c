// The lists to go through: a tab for each, a page at a time, by mouse or keyboard.

import { document } from "./browser.js";
import { corrections, following } from "./corrections.js";
import { alerts, lists, packed, points, skipped, warnings } from "./data.js";
import { button, byId, element, isShortcut, note, refill, span } from "./dom.js";
import { pressOnFocused } from "./keys.js";
import { faults, isDecided, openCases, remedies } from "./progress.js";
import { alertRow, caseRow, correctionRow, mapButton, skippedRow, warningRow } from "./rows.js";
import { saveCorrections } from "./saving.js";
import { downloadCases } from "./tables.js";
import { counted, grouped } from "./text.js";
import { numbersIn, view } from "./view.js";

const PAGE_ROWS = 10;

const code = (text) => element("code", {}, text);
const isHiding = () => view.get("hide") !== null;

function doneNote() {
  const isAll = faults.every((list) => !openCases(list).length);
  return element(
    "p",
    { className: "done" },
    isAll ? "Every list is done. " : "This list is done. ",
    "Save, and run ",
    code(packed.correct),
    ". Then ",
    code(packed.clean),
    " writes the clean data set.",
  );
}

/** The tools for deciding a list of faults. */
function decidingTools(list) {
  if (!list.isFault || !list.count) return [];
  const [changes, nOpen] = [remedies(list), openCases(list).length];
  const hide = () =>
    view.change({ hide: isHiding() ? null : "decided", page: null }, { minor: true });
  const allChange = (what) => changes.every(([, change]) => what in change);
  const verb = allChange("label") ? "relabel" : allChange("exclude") ? "exclude" : "settle";
  const accept = `Accept all that remain: ${verb} ${grouped(changes.length)}`;
  return [
    !nOpen && doneNote(),
    nOpen && !changes.length && note("What remains is too uncertain to accept at once."),
    changes.length && button(accept, () => corrections.make(changes), { id: "accept-all" }),
    button("Hide decided", hide, { "aria-pressed": isHiding(), "data-key": "hide" }),
  ];
}

const inGroups = ({ cases }) =>
  cases[0]?.points.length > 1 ? ` in ${counted(cases.length, "group")}` : "";

function progressOf(list) {
  const nDecided = list.isFault ? list.cases.length - openCases(list).length : 0;
  if (nDecided && nDecided === list.cases.length) return "done";
  return nDecided
    ? `${grouped(nDecided)} of ${grouped(list.cases.length)} decided`
    : inGroups(list);
}

function toDo() {
  const total = (count) => faults.reduce((sum, list) => sum + count(list), 0);
  const [nCases, nOpen] = [
    total((list) => list.cases.length),
    total((list) => openCases(list).length),
  ];
  if (!nCases) return faults.length ? "Nothing needs a decision." : "";
  return `${counted(nCases, "finding")} to decide, ${grouped(nCases - nOpen)} done:`;
}

function findingsTab(list) {
  const { kind, title, count, cases, about, unjudged } = list;
  const samples = counted(count, "sample") + inGroups(list);
  const tools = () => [
    note(count ? `${samples}. ${about}` : !unjudged && "None found."),
    unjudged && note(`Not judged: ${unjudged}`),
    ...decidingTools(list),
    count && mapButton("Show", { finding: kind }),
    count && button("Download", () => downloadCases(list)),
  ];
  return {
    kind,
    title,
    count: () => count || (unjudged ? "not judged" : 0),
    items: () => (list.isFault && isHiding() ? openCases(list) : cases),
    row: (found) => caseRow(found, `${kind} ${cases.indexOf(found) + 1}`, kind),
    isDone: (found) => list.isFault && isDecided(list, found),
    progress: () => progressOf(list),
    isFault: list.isFault,
    isShownFirst: list.isFault && count > 0,
    tools,
  };
}

function plainTab(kind, title, items, row, tools = () => []) {
  const told = () => (items().length ? tools() : [note("None.")]);
  return {
    kind,
    title,
    items,
    row,
    count: () => items().length,
    tools: told,
    isShownFirst: kind !== "corrections" && items().length > 0,
  };
}

const TABS = [
  ...lists.map(findingsTab),
  plainTab("alerts", "Alerts", () => alerts, alertRow),
  plainTab("warnings", "Warnings", () => warnings, warningRow),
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
  const firstFilled = TABS.find((tab) => tab.count() > 0) ?? TABS[0];
  const tab = TABS.find(({ kind }) => kind === view.get("list")) ?? firstFilled;
  const items = tab.items();
  const nPages = Math.max(Math.ceil(items.length / PAGE_ROWS), 1);
  const page = Math.min(Math.max(Math.floor(numbersIn("page")[0] ?? 1), 1), nPages);
  shown = { tab, page, nPages };
  const first = (page - 1) * PAGE_ROWS;
  const rows = items.slice(first, first + PAGE_ROWS).map((item, i) =>
    following(
      element(
        "li",
        { className: "case", tabIndex: 0, "data-key": i },
        span("rank", grouped(first + i + 1)),
        ...tab.row(item, first + i),
      ),
      (row) => row.classList.toggle("decided", Boolean(tab.isDone?.(item))),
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

/** Or the next key would decide the row after the one that was undone. */
function returnToRowOf(point) {
  const at = shown.tab.items().findIndex((item) => item.points?.includes(point));
  if (at < 0 || !rowList.contains(document.activeElement)) return;
  turnTo(Math.floor(at / PAGE_ROWS) + 1);
  rowList.children[at % PAGE_ROWS].focus();
}

function tabButton({ kind, title, count, progress }, onclick) {
  const done = following(span("progress"), (node) => (node.textContent = progress?.() ?? ""));
  const figure = following(
    span("count"),
    (node) => (node.textContent = count().toLocaleString("en")),
  );
  return element(
    "button",
    { className: "tab", value: kind, onclick },
    span("name", title),
    figure,
    done,
  );
}

export function startReview() {
  const open = (kind) => view.change({ list: kind, page: null }, { minor: true });
  const jumpTo = (kind) => {
    view.change({ list: kind, page: null });
    byId("findings").scrollIntoView({ block: "start" });
    rowList.firstElementChild?.focus({ preventScroll: true });
  };
  byId("tabs").append(...TABS.map((tab) => tabButton(tab, () => open(tab.kind))));
  following(byId("to-do"), (node) => (node.textContent = toDo()));
  const leading = TABS.filter((tab) => tab.isShownFirst || (tab.kind === "new" && tab.count() > 0));
  byId("summary").append(...leading.map((tab) => tabButton(tab, () => jumpTo(tab.kind))));

  // A decision by key moves on to the next row. One by mouse leaves the page where it is.
  let isKeyed = false;
  rowList.addEventListener("pointerdown", () => (isKeyed = false));
  rowList.addEventListener("decided", ({ target }) => {
    const row = target.closest(".case");
    if (isKeyed && (!shown.tab.isFault || row.matches(".decided"))) leaveRow(row, 1);
  });
  corrections.addEventListener("undone", ({ detail: id }) => returnToRowOf(points.withId(id)));
  byId("findings").onkeydown = (event) => {
    if (!isShortcut(event)) return;
    const row = event.target.closest(".case");
    if (!row && event.key === "j") rowList.firstElementChild?.focus();
    if (!row) return;
    isKeyed = true;
    const step = { j: 1, ArrowDown: 1, k: -1, ArrowUp: -1 }[event.key];
    if (!step) return pressOnFocused(event, row);
    event.preventDefault();
    leaveRow(row, step);
  };
  corrections.addEventListener("change", () => {
    if (shown.tab.kind === "corrections" || isHiding()) showList();
    else refill(byId("list-tools"), ...shown.tab.tools());
  });
}
