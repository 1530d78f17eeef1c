// The buttons that correct. Each has a key, and tells its surroundings that it "decided".

import { askForLabel } from "./chooser.js";
import { corrections, following } from "./corrections.js";
import { lists, points } from "./data.js";
import { button, div, element, isShortcut, span } from "./dom.js";
import { counted } from "./text.js";

// The neighbours of an outlier or of a bad picture say nothing of its class.
const strays = new Set(
  lists.filter(({ kind }) => kind === "outliers" || kind === "quality")
    .flatMap(({ cases }) => cases.flatMap((each) => each.points)),
);

const correctionOf = (point) => corrections.of(points.id[point]);
const correct = (members, change) =>
  corrections.make(members.map((point) => [points.id[point], change(point)]));
const decided = (node) => node.dispatchEvent(new Event("decided", { bubbles: true }));

function keyed(key, text, onclick) {
  const made = button(span("name", text), onclick, key && { "aria-keyshortcuts": key });
  if (key) made.append(element("kbd", { "aria-hidden": true }, key));
  return made;
}

/** Pressed while `isOn`. Pressing it again takes the decision back. */
function toggle(key, text, isOn, turn) {
  const made = keyed(key, text, () => {
    turn(!isOn());
    if (isOn()) decided(made);
  });
  return following(made, () => made.setAttribute("aria-pressed", isOn()));
}

function labelButton(key, text, point, label) {
  const isOn = () => correctionOf(point).label === label;
  // Back to what the run read, not to nothing: that would drop an earlier round's label unseen.
  const before = corrections.appliedTo(points.id[point]).label;
  const turn = (on) => correct([point], () => ({ label: on ? label : before }));
  return toggle(key, text, isOn, turn);
}

export function chooseButton(members, text, key = "l") {
  const whom = members.length === 1 ? points.id[members[0]] : counted(members.length, "sample");
  const made = keyed(key, text, () =>
    askForLabel(`Label for ${whom}`, (label) => {
      correct(members, () => ({ label }));
      decided(made);
    }));
  return made;
}

export function excludeButton(members, text, key = "x") {
  const isOn = () => members.every((point) => correctionOf(point).exclude);
  return toggle(key, text, isOn, (exclude) => correct(members, () => ({ exclude })));
}

export function keepButton(key, kept, group) {
  const isOn = () => group.every((point) => correctionOf(point).exclude === (point !== kept));
  const turn = (on) => correct(group, (point) => ({ exclude: on && point !== kept }));
  return toggle(key, "Keep only this", isOn, turn);
}

/** For a fault of this kind. "Label is right" already says as much of a label. */
export function dismissButton(members, kind) {
  if (kind === "mislabels" || !lists.find((each) => each.kind === kind)?.isFault) return false;
  const isOn = () => members.every((point) => correctionOf(point).dismiss.includes(kind));
  const turn = (on) =>
    correct(members, (point) => {
      const others = correctionOf(point).dismiss.filter((each) => each !== kind);
      return { dismiss: on ? [...others, kind].sort() : others };
    });
  return toggle("d", members.length > 1 ? "These are fine" : "It is fine", isOn, turn);
}

/** `kinds` are those of the findings that can be dismissed here. */
export function actionsFor(point, kinds = []) {
  const [label, suggested] = [points.label[point], points.suggested?.[point]];
  const isOffered = suggested && suggested !== label && !strays.has(point);
  return div(
    "actions",
    isOffered && labelButton("a", `Accept ${suggested}`, point, suggested),
    label && labelButton("r", "Label is right", point, label),
    chooseButton([point], label ? "Other label…" : "Label…"),
    excludeButton([point], "Exclude"),
    ...kinds.map((kind) => dismissButton([point], kind)),
  );
}

/** Presses the button within `scope` that has the event's key. */
export function pressKeyed(event, scope) {
  if (!isShortcut(event) || event.repeat || event.defaultPrevented) return;
  const buttons = [...scope.querySelectorAll("[aria-keyshortcuts]")];
  const found = buttons.find((each) =>
    each.getAttribute("aria-keyshortcuts") === event.key.toLowerCase()
  );
  if (!found) return;
  event.preventDefault();
  // A key that is pressed once too often, as on a list's last row, must take nothing back.
  if (found.getAttribute("aria-pressed") === "true") decided(found);
  else found.click();
}
