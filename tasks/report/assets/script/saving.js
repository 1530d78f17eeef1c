// The bar that counts the corrections, undoes them and saves them.

import { document } from "./browser.js";
import { corrections, following } from "./corrections.js";
import { packed } from "./data.js";
import { byId, isShortcut, isTyping } from "./dom.js";
import { downloadTable } from "./download.js";
import { counted } from "./text.js";

export function saveCorrections() {
  const rows = corrections.rows.map(([id, label, exclude]) => [id, label, exclude ? "true" : ""]);
  downloadTable(packed.correctionsFile, ["id", "label", "exclude"], rows);
  corrections.markSaved();
}

function refreshBar(bar) {
  const { pending, isPending, undos, isSaved, areKept } = corrections;
  const count = [...pending.keys()].filter(isPending).length;
  const unsaved = areKept ? "not saved yet" : "not saved yet, and this browser cannot keep them";
  bar.hidden = !count && !undos.length;
  byId("pending").textContent = `${counted(count, "correction")}, ${isSaved ? "saved" : unsaved}`;
  byId("undo").disabled = !undos.length;
  byId("how-to-apply").hidden = !isSaved;
}

export function startSaving() {
  following(byId("saving"), refreshBar);
  byId("undo").onclick = () => corrections.undo();
  byId("understood").onclick = () => (byId("how-to-apply").hidden = true);
  byId("save").onclick = saveCorrections;
  document.addEventListener("keydown", (event) => {
    const isUndo = (event.ctrlKey || event.metaKey) && event.key === "z" && !isTyping(event);
    if (isUndo || (isShortcut(event) && event.key === "u")) corrections.undo();
    else if (isShortcut(event) && event.key === "s" && !byId("saving").hidden) saveCorrections();
    else return;
    event.preventDefault();
  });
  globalThis.addEventListener("beforeunload", (event) => {
    const { areKept, isSaved, pending } = corrections;
    if (!areKept && !isSaved && pending.size) event.preventDefault();
  });
}
