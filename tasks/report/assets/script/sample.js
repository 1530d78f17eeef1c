// The side panel: one sample, what the run says of it, and its neighbours.

import { actionsFor, dismissButton } from "./actions.js";
import { document } from "./browser.js";
import { columns, lists, points } from "./data.js";
import { button, byId, div, element, note, oneTabStop, refill } from "./dom.js";
import { goTo } from "./map.js";
import { chosenPoint } from "./selection.js";
import { counted, rounded } from "./text.js";
import { describe, tile } from "./tiles.js";
import { view } from "./view.js";

// The panel's head has the id and the label. The user's own columns and the findings lead, and the
// long path comes last.
const isFact = ({ name }) => !["id", "label", "hash", "verdict"].includes(name);
const FACTS = [
  ...columns.filter((each) => each.isOwn),
  ...columns.filter(({ needs }) => needs === "findings"),
  ...columns.filter(({ needs }) => needs && needs !== "findings"),
  ...columns.filter(({ needs, isOwn }) => !needs && !isOwn).reverse(),
].filter(isFact);

const inWords = (value) =>
  typeof value === "string" ? value : !Number.isNaN(value) && rounded(value);

function factsOf(point) {
  const facts = FACTS.map(({ name, title }) => [title, inWords(points[name][point])])
    .filter(([, value]) => value);
  const terms = facts.flatMap((
    [name, value],
  ) => [element("dt", {}, name), element("dd", {}, value)]);
  return element("dl", { className: "facts" }, ...terms);
}

function findingsOf(point) {
  return lists.map(({ kind, title, cases }) => {
    const found = cases.find((each) => (each.flagged ?? each.points).includes(point));
    return found &&
      div(
        "flag",
        element("b", {}, `${title}. `),
        `${found.reason} `,
        dismissButton(found.points, kind),
      );
  });
}

/** What had the focus in a list when the panel took it. */
let opener;

/** From a list. The focus comes along, or a key would correct the row and not the sample shown. */
export function openSample(point) {
  opener = document.activeElement;
  goTo(point);
  byId("sample").focus({ preventScroll: true });
}

export function showSample() {
  const [panel, point] = [byId("sample"), chosenPoint()];
  panel.scrollTop = 0;
  if (point === undefined) {
    if (panel.contains(document.activeElement)) opener?.focus();
    opener = undefined;
    const lost = view.get("sample") !== null &&
      note(`This page has no sample “${view.get("sample")}”.`);
    return refill(panel, lost, byId("help").content.cloneNode(true));
  }
  const neighbors = points.neighborsOf(point);
  const count = points.neighbors?.[point] ?? neighbors.length;
  const some = neighbors.length < count ? `${neighbors.length} of ` : "";
  refill(
    panel,
    button("×", () => view.clear(["sample"]), { id: "close", "aria-label": "Close the sample" }),
    div("subject", ...describe(point)),
    actionsFor(point),
    ...findingsOf(point),
    factsOf(point),
    element("h3", {}, `${some}${counted(count, "neighbour")}, by weight`),
    oneTabStop(
      div("tiles", ...neighbors.map((each) => tile(each.point, goTo, each.weight.toFixed(3)))),
    ),
  );
}
