// The corrections: those that this run read, and on top of them those made here since.
// A correction is { label, exclude, dismiss }. An empty label leaves the label as it is, and
// `dismiss` lists the kinds of finding that are fine.

import { document } from "./browser.js";
import { earlier, packed, points } from "./data.js";

export const NO_CORRECTION = { label: "", exclude: false, dismiss: [] };
const MOST_UNDOS = 100;
// By collection, not by run, so that the next night's report finds what is still pending.
const STORAGE_KEY = `anlle corrections ${packed.collection}`;

const isSame = (a, b) =>
  a.label === b.label && a.exclude === b.exclude && `${a.dismiss}` === `${b.dismiss}`;
export const isEmpty = (correction) => isSame(correction, NO_CORRECTION);
const timeOf = (applied) => Date.parse(applied.decided_at) || 0;

/** Reports of anlle 0.1 left [label, exclude, run] in the browser. */
function fromStorage(kept) {
  if (!Array.isArray(kept)) return kept;
  const [label, exclude, run] = kept;
  return { label, exclude, dismiss: [], run, time: Date.now() };
}

class Corrections extends EventTarget {
  applied = new Map(earlier.map((each) => [each.id, { ...NO_CORRECTION, ...each }]));
  /**
   * By id: a correction, with the image's `hash`, its `time`, and the `run` of the report in which
   * it was made. `withdraws` says that it took something back, and `wasSaved` that a download has
   * it or an earlier form of it.
   */
  pending = new Map();
  undos = [];
  isSaved = false;
  /** False once the browser has refused to keep them. */
  areKept = true;
  /** Rises with every change, so that what is derived from the corrections can be kept. */
  revision = 0;

  constructor() {
    super();
    this.#load();
    globalThis.addEventListener("storage", ({ key }) => {
      if (key !== STORAGE_KEY) return;
      this.#load();
      this.#announce();
    });
  }

  of = (id) => this.pending.get(id) ?? this.appliedTo(id);
  appliedTo = (id) => this.applied.get(id) ?? NO_CORRECTION;
  hashOf = (id) => this.applied.get(id)?.hash ?? points.hash[points.withId(id)];

  /** The ids with a correction, or one that is withdrawn: the latest first. */
  get ids() {
    const applied = [...this.applied.values()].filter((each) => !isEmpty(each));
    return [...new Set([...[...this.pending.keys()].reverse(), ...applied.map(({ id }) => id)])];
  }

  /** `changes` are pairs of an id and what changes in its correction. They are undone together. */
  make(changes) {
    // Another tab may have decided something a moment ago, of which this one has not yet heard.
    if (this.areKept) this.#load();
    const real = changes.map(([id, change]) => [id, { ...this.of(id), ...change }])
      .filter(([id, correction]) => !isSame(this.of(id), correction));
    if (!real.length) return;
    this.undos = [...this.undos, real.map(([id]) => [id, this.of(id)])].slice(-MOST_UNDOS);
    this.#set(real);
  }

  undo() {
    const step = this.undos.pop();
    if (!step) return;
    this.#set(step);
    this.dispatchEvent(new CustomEvent("undone", { detail: step[0][0] }));
  }

  markSaved() {
    for (const each of this.pending.values()) each.wasSaved = true;
    this.isSaved = true;
    this.#keep();
  }

  #set(changes) {
    for (const [id, { label, exclude, dismiss }] of changes) {
      const [before, applied] = [this.of(id), this.appliedTo(id)];
      const takesBack = (other) =>
        (other.label && !label) || other.dismiss.some((kind) => !dismiss.includes(kind));
      const correction = {
        ...{ label, exclude, dismiss },
        hash: this.hashOf(id) ?? before.hash,
        // It must come after what it replaces, even if this computer's clock is behind.
        time: Math.max(Date.now(), timeOf(applied) + 2, (before.time ?? 0) + 2),
        run: packed.run,
        withdraws: Boolean(takesBack(applied) || before.wasSaved),
        wasSaved: before.wasSaved,
      };
      this.pending.delete(id);
      // What was saved may have been merged already, so to undo it is a decision too.
      if (!isSame(correction, applied) || before.wasSaved) this.pending.set(id, correction);
    }
    this.isSaved = false;
    this.#keep();
  }

  #load() {
    try {
      const kept = JSON.parse(localStorage.getItem(STORAGE_KEY)) ?? { pending: [] };
      // Only a later run can have applied a correction: an old report must not drop one.
      const isDone = ([id, each]) =>
        each.run < packed.run &&
        (timeOf(this.appliedTo(id)) >= each.time - 1 ||
          (!each.wasSaved && isSame(each, this.appliedTo(id))));
      const all = this.#followed(kept.pending.map(([id, each]) => [id, fromStorage(each)]));
      this.pending = new Map(all.filter((each) => !isDone(each)));
      if (kept.run === packed.run) this.undos = kept.undoSteps ?? [];
      this.isSaved = Boolean(kept.isSaved);
      // Or it would come back as pending once it is taken out of the file.
      if (this.pending.size < kept.pending.length) this.#keep();
    } catch {
      this.areKept = false;
    }
  }

  /** Each correction under the id that its image has in this report. */
  #followed(pending) {
    const isInPlace = ([id, { hash }]) => !hash || this.hashOf(id) === hash;
    if (pending.every(isInPlace)) return pending;
    const taken = new Set(pending.filter(isInPlace).map(([id]) => id));
    const free = Map.groupBy(
      [...new Set([...this.applied.keys(), ...points.id])].filter((id) => !taken.has(id)),
      this.hashOf,
    );
    return pending.map(([id, each]) => {
      if (isInPlace([id, each])) return [id, each];
      const alike = free.get(each.hash) ?? [];
      // Which of several identical files it was, only the store can tell.
      const away = this.hashOf(id) ? `${id} (as it was)` : id;
      return [alike.length === 1 ? alike.pop() : away, each];
    });
  }

  #keep() {
    const kept = { run: packed.run, pending: [...this.pending], isSaved: this.isSaved };
    const fits = (undoSteps) => {
      try {
        localStorage.setItem(STORAGE_KEY, JSON.stringify({ ...kept, undoSteps }));
        return true;
      } catch {
        return false;
      }
    };
    this.areKept = fits(this.undos) || fits([]);
    this.#announce();
  }

  #announce() {
    this.revision++;
    this.dispatchEvent(new Event("change"));
  }
}

export const corrections = new Corrections();

/** Calls `refresh` with the element now, and after each change while it is on the page. */
export function following(node, refresh) {
  node.classList.add("following");
  (node.refresh = () => refresh(node))();
  return node;
}

corrections.addEventListener("change", () => {
  for (const node of document.querySelectorAll(".following")) node.refresh();
});
