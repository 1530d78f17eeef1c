// Tables as CSV files that a spreadsheet opens safely.

import { element } from "./dom.js";

// As `as_spreadsheet_text` in text.py: an apostrophe keeps text from being run as a formula.
const FORMULA = /^(?![+-]?\p{Nd}*\.?\p{Nd}+$)[=+\-@\t\r]/u;
const BYTE_ORDER_MARK = "\ufeff";
const KEPT_MS = 60_000;

function cellOf(value) {
  if (typeof value === "number") return Number.isNaN(value) ? "" : +value.toPrecision(4);
  const text = FORMULA.test(value) ? `'${value}` : value;
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

export function downloadTable(name, header, rows) {
  const lines = [header, ...rows].map((row) => `${row.map(cellOf).join(",")}\r\n`);
  const href = URL.createObjectURL(
    new Blob([BYTE_ORDER_MARK, lines.join("")], { type: "text/csv" }),
  );
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), KEPT_MS);
}
