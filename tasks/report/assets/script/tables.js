// The tables that can be taken away: of samples, and of findings.

import { points } from "./data.js";
import { downloadTable } from "./download.js";

// Named as in the table that `anlle findings` writes.
const COLUMNS = [
  "id",
  "path",
  "label",
  "part",
  "suggested",
  "confidence",
  "mislabel_score",
  "outlier_score",
  "novelty",
];
const cellsOf = (point) => COLUMNS.map((name) => points[name][point]);

export const downloadPoints = (members) =>
  downloadTable("selection.csv", COLUMNS, members.map(cellsOf));

export function downloadCases({ kind, cases }) {
  const rows = cases.flatMap(({ points: members, flagged, reason }, i) =>
    (flagged ?? members).map((point) => [...cellsOf(point), String(i + 1), reason])
  );
  downloadTable(`${kind}.csv`, [...COLUMNS, "case", "reason"], rows);
}
