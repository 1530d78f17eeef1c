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
  "one part": (kept) => new Set(kept.map((point) => points.part[point]).filter(Boolean)).size < 2,
};

export function isDecided({ kind, settledBy }, found) {
  const kept = found.points.filter(isKept);
  return SETTLED[settledBy](kept) || kept.every((each) => decisionOn(each).dismiss.includes(kind));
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
  return openCases(list).filter(isSound).flatMap((each) => each.remedy).map(([point, label]) => [
    points.id[point],
    label === null ? { exclude: true } : { label },
  ]);
}
