// The corrections: those that this run read, and on top of them those made here since.
// A correction is [label, exclude], where an empty label leaves the label as it is.

import { document } from "./browser.js";
import { earlier, packed } from "./data.js";

export const NO_CORRECTION = ["", false];
const MOST_UNDOS = 100;
// By collection, not by run, so that the next night's report finds what is still pending.
const STORAGE_KEY = `anlle corrections ${packed.collection}`;

const isSame = (a, b) => a[0] === b[0] && a[1] === b[1];

class Corrections extends EventTarget {
  applied = new Map(earlier.map(({ id, label, exclude }) => [id, [label, exclude]]));
  /** By id: the label, whether to exclude, and the run in whose report that was decided. */
  pending = new Map();
  undos = [];
  isSaved = false;
  /** False once the browser has refused to keep them. */
  areKept = true;

  constructor() {
    super();
    this.#load();
    globalThis.addEventListener("storage", ({ key }) => {
      if (key !== STORAGE_KEY) return;
      this.#load();
      this.dispatchEvent(new Event("change"));
    });
  }

  of = (id) => (this.pending.get(id) ?? this.appliedTo(id)).slice(0, 2);
  appliedTo = (id) => this.applied.get(id) ?? NO_CORRECTION;
  isPending = (id) => !isSame(this.of(id), this.appliedTo(id));

  /** The ids with a correction, or one that is withdrawn: the latest first. */
  get ids() {
    return [...new Set([...[...this.pending.keys()].reverse(), ...this.applied.keys()])];
  }

  /** The rows of the table that `source.corrections` reads. */
  get rows() {
    const rows = this.ids.sort().map((id) => [id, ...this.of(id)]);
    return rows.filter(([, label, exclude]) => label || exclude);
  }

  /** `changes` are pairs of an id and its correction. They are undone together. */
  make(changes) {
    const real = changes.filter(([id, correction]) => !isSame(this.of(id), correction));
    if (!real.length) return;
    this.undos = [...this.undos, real.map(([id]) => [id, this.of(id)])].slice(-MOST_UNDOS);
    this.#set(real);
  }

  undo() {
    if (this.undos.length) this.#set(this.undos.pop());
  }

  markSaved() {
    this.isSaved = true;
    this.#keep();
  }

  #set(changes) {
    for (const [id, correction] of changes) {
      this.pending.delete(id);
      if (!isSame(correction, this.appliedTo(id))) {
        this.pending.set(id, [...correction, packed.run]);
      }
    }
    this.isSaved = false;
    this.#keep();
  }

  #load() {
    try {
      const kept = JSON.parse(localStorage.getItem(STORAGE_KEY)) ?? { pending: [] };
      // Only a later run can have applied a correction: an old report must not drop one.
      const isDone = ([id, each]) => each[2] < packed.run && isSame(each, this.appliedTo(id));
      this.pending = new Map(kept.pending.filter((each) => !isDone(each)));
      this.undos = kept.run === packed.run ? kept.undos : [];
      this.isSaved = Boolean(kept.isSaved);
      // Or it would come back as pending once it is taken out of the file.
      if (this.pending.size < kept.pending.length) this.#keep();
    } catch {
      this.areKept = false;
    }
  }

  #keep() {
    const kept = { run: packed.run, pending: [...this.pending], isSaved: this.isSaved };
    const fits = (undos) => {
      try {
        localStorage.setItem(STORAGE_KEY, JSON.stringify({ ...kept, undos }));
        return true;
      } catch {
        return false;
      }
    };
    this.areKept = fits(this.undos) || fits([]);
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
