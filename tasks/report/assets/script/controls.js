// The menus, the search field and the buttons around the map. Each only changes the view.

import { document, Option } from "./browser.js";
import { COLOURINGS, filled } from "./colourings.js";
import { byId, isShortcut } from "./dom.js";
import { gallery } from "./gallery.js";
import { chooseTool, zoomBy } from "./gestures.js";
import { pressOnFocused } from "./keys.js";
import { map, revealMap } from "./map.js";
import { FILTERS, selection, selectOnly } from "./selection.js";
import { view } from "./view.js";

/** The menu's id is its name in the view. Choosing from it also clears those in `cleared`. */
function bindMenu(menu, cleared = {}) {
  const initial = ([...menu.options].find((each) => each.defaultSelected) ?? menu.options[0]).value;
  menu.onchange = () =>
    view.change({ [menu.id]: menu.value === initial ? null : menu.value, ...cleared });
  view.watch([menu.id], () => {
    menu.value = view.get(menu.id) ?? initial;
    if (menu.selectedIndex < 0) menu.value = initial;
  });
}

function bindSearch(field) {
  // One search is one step for Back, not one for each letter.
  field.oninput = () => {
    const find = field.value.trim() || null;
    // What is found may lie anywhere, so the whole map is shown. A single match is opened.
    const elsewhere = find === null ? {} : { at: null, sample: null };
    view.change({ find, ...elsewhere }, { minor: find !== null && view.get("find") !== null });
    const [only, other] = selection.members;
    if (find !== null && only !== undefined && other === undefined) {
      map.visit(only, { minor: true });
    }
  };
  field.title = "Enter opens the next match, and the down arrow goes to it";
  field.onkeydown = (event) => {
    if (event.key === "Enter") gallery.visitNext();
    if (event.key !== "ArrowDown") return;
    event.preventDefault();
    byId("sample").focus();
  };
  view.watch(["find"], () => {
    if (field.value.trim() !== (view.get("find") ?? "")) field.value = view.get("find") ?? "";
  });
}

function keyOnPage(event) {
  if (!isShortcut(event)) return;
  if (event.key === "/") {
    event.preventDefault();
    byId("search").select();
    byId("search").focus();
  } else if (event.key === "n") byId("sample").querySelector('.tile[tabindex="0"]')?.focus();
  else if (event.key === "Escape") view.clear(view.get("sample") === null ? FILTERS : ["sample"]);
}

export function startControls() {
  byId("colour").append(...COLOURINGS.map((name) => new Option(name)));
  const sortable = filled.filter((each) => each.colouring || each.name === "id");
  byId("sort").append(
    new Option("mixed", ""),
    ...sortable.flatMap(({ name, title }) => [
      new Option(`${title}, rising`, name),
      new Option(`${title}, falling`, `-${name}`),
    ]),
  );
  for (const menu of document.querySelectorAll("#colour, #pictures, #sort")) bindMenu(menu);
  for (const menu of document.querySelectorAll("#across, #up")) {
    bindMenu(menu, { at: null });
    menu.addEventListener("change", revealMap);
  }
  byId("rates-by")?.addEventListener("change", ({ target }) => {
    const tables = document.querySelectorAll("#rates .scroll");
    tables.forEach((each, i) => (each.hidden = i !== target.selectedIndex));
  });
  bindSearch(byId("search"));
  for (const each of byId("tools").children) each.onclick = () => chooseTool(each.value);
  byId("zoom-in").onclick = () => zoomBy(2);
  byId("zoom-out").onclick = () => zoomBy(1 / 2);
  byId("reset").onclick = () => {
    map.settle();
    view.clear();
    chooseTool("pan");
  };
  for (const each of document.querySelectorAll("[data-verdict], [data-column]")) {
    each.onclick = () => {
      const { column } = each.dataset;
      selectOnly(column ? { [column]: each.value } : { ...each.dataset });
      revealMap();
      byId("gallery").querySelector(".tile")?.focus({ preventScroll: true });
    };
  }
  document.addEventListener("keydown", keyOnPage);
  byId("explorer").onkeydown = (event) =>
    pressOnFocused(event, event.target.closest("#sample, #overlay") && byId("sample"));
}
