// The dialog that asks for a label.

import { namesIn } from "./colourings.js";
import { corrections } from "./corrections.js";
import { button, byId, note } from "./dom.js";
import { folded, grouped } from "./text.js";

const MOST_CHOICES = 60;

/** Calls `onChosen` with a known label or a new one, unless the dialog is dismissed. */
export function askForLabel(title, onChosen) {
  const [dialog, field, choices] = ["chooser", "chooser-text", "choices"].map(byId);
  const given = corrections.ids.map((id) => corrections.of(id).label).filter(Boolean);
  const known = [...new Set([...namesIn("label"), ...given])];
  const choice = (label, text = label) =>
    button(text, () => {
      dialog.close();
      onChosen(label);
    });
  field.oninput = () => {
    const typed = field.value.trim();
    // A table of corrections takes `Bird` for `bird`, so that is never offered as a new label.
    const isIt = (label) => folded(label) === folded(typed);
    const closeness = (label) =>
      (label === typed) + isIt(label) + folded(label).startsWith(folded(typed));
    const found = known.filter((label) => folded(label).includes(folded(typed)));
    found.sort((a, b) => closeness(b) - closeness(a));
    choices.replaceChildren(...[
      ...found.slice(0, MOST_CHOICES).map((label) => choice(label)),
      typed && !known.some(isIt) && choice(typed, `New label “${typed}”`),
      found.length > MOST_CHOICES &&
      note(`${grouped(found.length - MOST_CHOICES)} more: type to find them.`),
    ].filter(Boolean));
    choices.firstChild?.classList.toggle("main", Boolean(typed));
  };
  field.onkeydown = (event) => {
    if (event.key !== "Enter" || event.isComposing || !field.value.trim()) return;
    event.preventDefault();
    choices.firstChild.click();
  };
  byId("chooser-title").textContent = title;
  byId("chooser-cancel").onclick = () => dialog.close();
  field.value = "";
  field.oninput();
  dialog.showModal();
}
