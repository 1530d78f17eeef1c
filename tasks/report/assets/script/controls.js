// The menus, the search field and the buttons around the map. Each only changes the view.

import { pressKeyed } from "./actions.js";
import { document, Option } from "./browser.js";
import { COLOURINGS } from "./colourings.js";
import { byId, isShortcut } from "./dom.js";
import { gallery } from "./gallery.js";
import { chooseTool, zoomBy } from "./gestures.js";
import { map, revealMap } from "./map.js";
import { FILTERS, selectOnly } from "./selection.js";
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
    view.change({ find }, { minor: find !== null && view.get("find") !== null });
  };
  field.onkeydown = ({ key }) => {
    if (key === "Enter") gallery.visitNext();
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
  } else if (event.key === "Escape") view.clear(view.get("sample") === null ? FILTERS : ["sample"]);
}

export function startControls() {
  byId("colour").append(...COLOURINGS.map((name) => new Option(name)));
  for (const menu of document.querySelectorAll("#colour, #pictures")) bindMenu(menu);
  for (const menu of document.querySelectorAll("#across, #up")) bindMenu(menu, { at: null });
  bindSearch(byId("search"));
  for (const each of byId("tools").children) each.onclick = () => chooseTool(each.value);
  byId("zoom-in").onclick = () => zoomBy(2);
  byId("zoom-out").onclick = () => zoomBy(1 / 2);
  byId("reset").onclick = () => {
    map.settle();
    view.clear();
    chooseTool("pan");
  };
  for (const pair of document.querySelectorAll("[data-predicted]")) {
    pair.onclick = () => {
      selectOnly({ ...pair.dataset });
      revealMap();
      byId("gallery").querySelector(".tile")?.focus({ preventScroll: true });
    };
  }
  document.addEventListener("keydown", keyOnPage);
  byId("explorer").onkeydown = (event) =>
    pressKeyed(event, event.target.closest("#bulk") ?? byId("sample"));
}
