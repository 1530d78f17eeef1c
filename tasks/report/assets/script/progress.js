// How much of each list is decided, and what it would take to settle the rest.

import { corrections } from "./corrections.js";
import { lists, points } from "./data.js";

const decisionOn = (point) => corrections.of(points.id[point]);
const isKept = (point) => !decisionOn(point).exclude;

// Besides a dismissal, what settles a case, given those of its members that stay. A check's
// `settled_by` names one of these.
const SETTLED = {
  "exclusion": (kept) => !kept.length,
  "label": (kept) => kept.every((point) => decisionOn(point).label),
  "one kept": (kept) => kept.length < 2,
  // A leak of one input alone means that two parts list it.
  "one part": (kept, members) =>
    members.length === 1
      ? !kept.length
      : new Set(kept.map((point) => points.part[point]).filter(Boolean)).size < 2,
};

export function isDecided({ kind, settledBy }, found) {
  const kept = found.points.filter(isKept);
  const isDismissed = kept.every((each) => decisionOn(each).dismiss.includes(kind));
  return isDismissed || SETTLED[settledBy](kept, found.points);
}

export const faults = lists.filter((list) => list.isFault);
const lastOpen = new Map();

/** The cases of a list of faults that still need a decision. */
export function openCases(list) {
  const { revision } = corrections;
  if (lastOpen.get(list)?.revision !== revision) {
    lastOpen.set(list, { revision, open: list.cases.filter((each) => !isDecided(list, each)) });
  }
  return lastOpen.get(list).open;
}

/** The changes that accept the open cases, but for those in which what was to stay is excluded. */
export function remedies(list) {
  const isSound = ({ points: members, remedy }) => {
    const remedied = new Set(remedy.map(([point]) => point));
    return members.every((point) => remedied.has(point) || isKept(point));
  };
  const dismissal = (point) => ({
    dismiss: [...new Set([...decisionOn(point).dismiss, list.kind])].sort(),
  });
  return openCases(list).filter(isSound).flatMap((each) => each.remedy).map(([point, label]) => [
    points.id[point],
    label === null ? { exclude: true } : label ? { label } : dismissal(point),
  ]);
}
