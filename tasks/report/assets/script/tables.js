// The tables that can be taken away: of samples, and of findings.

import { columns, points } from "./data.js";
import { downloadTable } from "./download.js";

// Named as in the table that `anlle findings` writes.
const COLUMNS = columns.filter((each) => each.isDownloaded).map((each) => each.name);
const cellsOf = (point) => COLUMNS.map((name) => points[name][point]);

export const downloadPoints = (members) =>
  downloadTable("selection.csv", COLUMNS, members.map(cellsOf));

export function downloadCases({ kind, cases }) {
  const rows = cases.flatMap(({ points: members, flagged, reason }, i) =>
    (flagged ?? members).map((point) => [...cellsOf(point), String(i + 1), reason])
  );
  downloadTable(`${kind}.csv`, [...COLUMNS, "case", "reason"], rows);
}
