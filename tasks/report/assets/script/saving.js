// The bar that counts the corrections, undoes them and saves them.

import { document } from "./browser.js";
import { corrections, following, NO_CORRECTION } from "./corrections.js";
import { points } from "./data.js";
import { byId, isShortcut, isTyping } from "./dom.js";
import { downloadTable } from "./download.js";
import { counted } from "./text.js";
import { correctionInWords } from "./tiles.js";

const HEADER = ["id", "label", "exclude", "dismiss", "reason", "decided_at", "hash", "file_hash"];
const inIso = (time) => new Date(time).toISOString();

/**
 * A pending correction as rows for `anlle correct`. They say only what was decided here, so that a
 * report which knows nothing of other decisions on the image does not undo them.
 */
function rowsOf([id, { label, exclude, dismiss, time, hash, withdraws }]) {
  const known = withdraws ? NO_CORRECTION : corrections.appliedTo(id);
  const row = {
    label: label === known.label ? "" : label,
    exclude: exclude === known.exclude ? "" : `${exclude}`,
    dismiss: dismiss.filter((kind) => !known.dismiss.includes(kind)).join(","),
  };
  // A row that says nothing withdraws all that went before it.
  const rows = [withdraws && { decided_at: inIso(time - 1) }];
  if (Object.values(row).some(Boolean)) rows.push({ ...row, decided_at: inIso(time) });
  return rows.filter(Boolean).map((each) => ({ ...each, id, hash }));
}

export function saveCorrections() {
  const { applied, pending } = corrections;
  const earlier = [...applied.values()]
    .filter((each) => each.decided_at || !pending.has(each.id))
    .map((each) => ({ ...each, exclude: each.exclude ? "true" : "", dismiss: `${each.dismiss}` }));
  const savedAt = inIso(Date.now());
  const rows = [...earlier, ...[...pending].flatMap(rowsOf)];
  downloadTable(
    "corrections.csv",
    [...HEADER, "saved_at"],
    rows.map((row) => [...HEADER.map((name) => row[name] ?? ""), savedAt]),
  );
  corrections.markSaved();
}

function undo() {
  const step = corrections.undos.at(-1);
  if (!step) return;
  const [[id]] = step;
  const what = step.length > 1
    ? `the decision on ${counted(step.length, "sample")}`
    : `${id}, ${correctionInWords(id, points.label[points.withId(id)]) || "withdrawn"}`;
  corrections.undo();
  byId("undone").textContent = `Undone: ${what}`;
  byId("saving").hidden = false;
}

function refreshBar(bar) {
  byId("undone").textContent = "";
  const { pending: { size: count }, undos, isSaved, areKept } = corrections;
  const unsaved = areKept ? "not saved yet" : "not saved yet, and this browser cannot keep them";
  bar.hidden = !count && !undos.length;
  byId("pending").textContent = `${counted(count, "correction")}, ${isSaved ? "saved" : unsaved}`;
  byId("undo").disabled = !undos.length;
  byId("how-to-apply").hidden = !isSaved;
}

export function startSaving() {
  following(byId("saving"), refreshBar);
  byId("undo").onclick = undo;
  byId("understood").onclick = () => (byId("how-to-apply").hidden = true);
  byId("save").onclick = saveCorrections;
  document.addEventListener("keydown", (event) => {
    const isUndo = (event.ctrlKey || event.metaKey) && event.key === "z" && !isTyping(event);
    if (isUndo || (isShortcut(event) && event.key === "u")) undo();
    else if (isShortcut(event) && event.key === "s" && !byId("saving").hidden) saveCorrections();
    else return;
    event.preventDefault();
  });
  globalThis.addEventListener("beforeunload", (event) => {
    const { areKept, isSaved, pending } = corrections;
    if (!areKept && !isSaved && pending.size) event.preventDefault();
  });
}
