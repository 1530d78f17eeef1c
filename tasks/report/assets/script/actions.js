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
const excluding = (point, exclude) => [correctionOf(point)[0], exclude];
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
  const isOn = () => correctionOf(point)[0] === label && !correctionOf(point)[1];
  // Back to what the run read, not to nothing: that would drop an earlier round's label unseen.
  const before = corrections.appliedTo(points.id[point]);
  return toggle(key, text, isOn, (on) => correct([point], () => (on ? [label, false] : before)));
}

export function chooseButton(members, text) {
  const whom = members.length === 1 ? points.id[members[0]] : counted(members.length, "sample");
  const made = keyed("l", text, () =>
    askForLabel(`Label for ${whom}`, (label) => {
      correct(members, () => [label, false]);
      decided(made);
    }));
  return made;
}

export function excludeButton(members, text) {
  const isOn = () => members.every((point) => correctionOf(point)[1]);
  return toggle("x", text, isOn, (on) => correct(members, (point) => excluding(point, on)));
}

export function keepButton(key, kept, group) {
  const isOn = () => group.every((point) => correctionOf(point)[1] === (point !== kept));
  const turn = (on) => correct(group, (point) => excluding(point, on && point !== kept));
  return toggle(key, "Keep only this", isOn, turn);
}

export function actionsFor(point) {
  const [label, suggested] = [points.label[point], points.suggested?.[point]];
  const isOffered = suggested && suggested !== label && !strays.has(point);
  return div(
    "actions",
    isOffered && labelButton("a", `Accept ${suggested}`, point, suggested),
    label && labelButton("r", "Label is right", point, label),
    chooseButton([point], label ? "Other label…" : "Label…"),
    excludeButton([point], "Exclude"),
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
  found.click();
}
