// The selection as a grid of tiles. Only the rows in sight exist, however many there are.

import { chooseButton, excludeButton } from "./actions.js";
import { ResizeObserver } from "./browser.js";
import { namesIn } from "./colourings.js";
import { columns, points } from "./data.js";
import { button, byId, isShortcut, refill } from "./dom.js";
import { goTo, map } from "./map.js";
import { pictures } from "./pictures.js";
import { chosenPoint, matchesOf, selection } from "./selection.js";
import { downloadPoints } from "./tables.js";
import { counted, grouped } from "./text.js";
import { tile } from "./tiles.js";
import { view } from "./view.js";

const [TILE_WIDTH, WORDS_HEIGHT, LINE_HEIGHT, SPARE_ROWS] = [88, 36, 32, 2];

function headingOf({ members, filters }) {
  if (!filters.length) return `All ${counted(points.n, "sample")}`;
  if (members.length) return `${grouped(members.length)} selected`;
  const text = view.get("find");
  if (text !== null && !matchesOf(text).length) return `No id, label or path contains “${text}”`;
  return "No sample passes the filters on the map";
}

/** The view's `sort` is a column's name, with a minus for the highest first. Gaps come last. */
function sortedByView(members) {
  const [, minus, name] = view.get("sort")?.match(/^(-?)(.*)/) ?? [];
  if (!columns.some((each) => each.name === name)) return undefined;
  let values = points[name];
  if (Array.isArray(values)) {
    const rank = new Map(namesIn(name).map((each, i) => [each, i]));
    values = Float64Array.from(values, (each) => rank.get(each) ?? NaN);
  }
  const [sign, isGap] = [minus ? -1 : 1, (point) => Number.isNaN(values[point])];
  const known = members.filter((point) => !isGap(point));
  return [...known.sort((a, b) => sign * (values[a] - values[b])), ...members.filter(isGap)];
}

class Gallery {
  scroller = byId("gallery");
  sheet = byId("sheet");
  members = [];
  /** The tiles that exist, by position. The one at `cursor` stays, since it may have the focus. */
  tiles = new Map();
  cursor = 0;

  constructor() {
    this.scroller.onscroll = () => this.layOut();
    this.scroller.onkeydown = (event) => this.#step(event);
    new ResizeObserver(() => this.layOut()).observe(this.scroller);
  }

  followSelection() {
    const { members, filters } = selection;
    // Unfiltered, a mixed draw says more about the collection than its first folder does.
    const all = filters.length ? members : Array.from(map.order);
    const isPictured = (point) => pictures?.has(point) ?? true;
    const isRanked = ["finding", "find", "case"].includes(filters[0]?.name);
    this.members = sortedByView(all) ??
      (isRanked ? all : [...all.filter(isPictured), ...all.filter((i) => !isPictured(i))]);
    byId("selected").textContent = headingOf(selection);
    const isSearch = view.get("find") !== null;
    byId("found").textContent = isSearch ? `${grouped(members.length)} found` : "";
    const canCorrect = filters.length && members.length;
    refill(
      byId("bulk"),
      members.length && button("Download", () => downloadPoints(members), { id: "download" }),
      canCorrect && chooseButton(members, "Label all…", null),
      canCorrect && excludeButton(members, "Exclude all", null),
    );
    refill(this.sheet);
    this.tiles.clear();
    this.scroller.scrollTop = this.cursor = 0;
    this.layOut();
  }

  layOut() {
    const { clientWidth } = this.sheet;
    this.columns = pictures ? Math.max(Math.floor(clientWidth / TILE_WIDTH), 1) : 1;
    const width = clientWidth / this.columns;
    const height = pictures ? Math.round(width) + WORDS_HEIGHT : LINE_HEIGHT;
    this.sheet.style.height = `${Math.ceil(this.members.length / this.columns) * height}px`;
    const { scrollTop, clientHeight } = this.scroller;
    this.rowsInSight = Math.ceil(clientHeight / height);
    const first = Math.max(Math.floor(scrollTop / height) - SPARE_ROWS, 0) * this.columns;
    const count = (this.rowsInSight + 2 * SPARE_ROWS) * this.columns;
    const wanted = new Set([...Array.from({ length: count }, (_, i) => first + i), this.cursor]);
    for (const [at, node] of this.tiles) {
      if (wanted.has(at)) continue;
      node.remove();
      this.tiles.delete(at);
    }
    const chosen = chosenPoint();
    for (const at of wanted) {
      if (at >= this.members.length) continue;
      const node = this.tiles.get(at) ?? this.#add(at);
      const [left, top] = [(at % this.columns) * width, Math.floor(at / this.columns) * height];
      node.style.cssText = `left:${left}px; top:${top}px; width:${width}px; height:${height}px`;
      node.tabIndex = at === this.cursor ? 0 : -1;
      node.setAttribute("aria-current", this.members[at] === chosen);
    }
  }

  #add(at) {
    const node = tile(this.members[at], (point) => {
      this.cursor = at;
      goTo(point);
    });
    this.tiles.set(at, node);
    this.sheet.append(node);
    return node;
  }

  #moveCursor(at) {
    this.cursor = Math.min(Math.max(at, 0), this.members.length - 1);
    this.layOut();
    const { offsetTop, offsetHeight } = this.tiles.get(this.cursor);
    const { scrollTop, clientHeight } = this.scroller;
    const least = offsetTop + offsetHeight - clientHeight;
    this.scroller.scrollTop = Math.min(Math.max(scrollTop, least), offsetTop);
  }

  /** Visit the member after the chosen one, or else the first. */
  visitNext() {
    if (!this.members.length) return;
    this.#moveCursor((this.members.indexOf(chosenPoint()) + 1) % this.members.length);
    goTo(this.members[this.cursor]);
  }

  /** The side panel follows the arrows, so that its keys correct the tile that has the focus. */
  #step(event) {
    const [row, page] = [this.columns, this.columns * (this.rowsInSight - 1)];
    const steps = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -row, ArrowDown: row };
    const step =
      { ...steps, PageUp: -page, PageDown: page, Home: -Infinity, End: Infinity }[event.key];
    if (!step || !isShortcut(event) || !this.members.length) return;
    event.preventDefault();
    this.#moveCursor(this.cursor + step);
    this.tiles.get(this.cursor).focus({ preventScroll: true });
    view.change({ sample: points.id[this.members[this.cursor]] }, { minor: true });
  }
}

export const gallery = new Gallery();
