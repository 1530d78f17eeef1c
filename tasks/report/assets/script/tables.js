// The tables that can be taken away: of samples, and of findings.

import { corrections } from "./corrections.js";
import { columns, points } from "./data.js";
import { downloadTable } from "./download.js";

const DOWNLOADED = columns.filter((each) => each.isDownloaded);
// Named as in the table that `anlle findings` writes.
const COLUMNS = [
  ...DOWNLOADED.map((each) => each.isOwn ? each.title : each.name),
  "exclude",
  "dismiss",
];

/** With the corrections made so far. The user's own numbers keep all their digits. */
function cellsOf(point) {
  const { label, exclude, dismiss } = corrections.of(points.id[point]);
  const cells = DOWNLOADED.map(({ name, isOwn }) => {
    const value = (name === "label" && label) || points[name][point];
    return isOwn && !Number.isNaN(value) ? `${value}` : value;
  });
  return [...cells, exclude ? "true" : "", `${dismiss}`];
}

export const downloadPoints = (members) =>
  downloadTable("selection.csv", COLUMNS, members.map(cellsOf));

export function downloadCases({ kind, cases }) {
  const rows = cases.flatMap(({ points: members, flagged, reason }, i) =>
    (flagged ?? members).map((point) => [...cellsOf(point), String(i + 1), reason])
  );
  downloadTable(`${kind}.csv`, [...COLUMNS, "case", "reason"], rows);
}
