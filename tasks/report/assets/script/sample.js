// The side panel: one sample, what the run says of it, and its neighbours.

import { actionsFor } from "./actions.js";
import { document } from "./browser.js";
import { lists, points } from "./data.js";
import { button, byId, div, element, note, refill } from "./dom.js";
import { goTo } from "./map.js";
import { chosenPoint } from "./selection.js";
import { counted, rounded } from "./text.js";
import { describe, tile } from "./tiles.js";
import { view } from "./view.js";

function factsOf(point) {
  const score = (column) => !Number.isNaN(points[column][point]) && rounded(points[column][point]);
  const facts = Object.entries({
    suggested: points.suggested[point],
    confidence: points.suggested[point] && points.confidence[point].toFixed(2),
    predicted: points.predicted[point],
    "wrong-label score": score("mislabel_score"),
    "outlier score": score("outlier_score"),
    novelty: score("novelty"),
    "reconstruction error": score("error"),
    part: points.part[point],
    role: points.role[point].replace("_", " "),
    arrived: points.arrival[point],
    file: points.path[point],
  }).filter(([, value]) => value);
  const terms = facts.flatMap((
    [name, value],
  ) => [element("dt", {}, name), element("dd", {}, value)]);
  return element("dl", { className: "facts" }, ...terms);
}

function findingsOf(point) {
  return lists.map(({ title, cases }) => {
    const found = cases.find((each) => (each.flagged ?? each.points).includes(point));
    return found &&
      element("p", { className: "flag" }, element("b", {}, `${title}. `), found.reason);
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
  const some = neighbors.length < points.count[point] ? `${neighbors.length} of ` : "";
  refill(
    panel,
    button("×", () => view.clear(["sample"]), { id: "close", "aria-label": "Close the sample" }),
    div("subject", ...describe(point)),
    actionsFor(point),
    ...findingsOf(point),
    element("h3", {}, `${some}${counted(points.count[point], "neighbour")}, by weight`),
    div("tiles", ...neighbors.map((each) => tile(each.point, goTo, each.weight.toFixed(3)))),
    factsOf(point),
  );
}
