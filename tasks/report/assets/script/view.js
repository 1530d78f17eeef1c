// What is being looked at. It lives in the address, so that Back works and a link can be shared.

import { history } from "./browser.js";

class View {
  #shown = new URLSearchParams();
  #watchers = [];

  get = (name) => this.#shown.get(name);
  all = (name) => this.#shown.getAll(name);

  /** `react` is called at the start, and whenever one of `names` has changed. */
  watch(names, react) {
    this.#watchers.push({ names, react });
  }

  start() {
    globalThis.addEventListener("popstate", () => this.#follow());
    this.#follow();
  }

  /** A value is one text or several, or null for none. Back undoes it, unless it is `minor`. */
  change(values, { minor = false } = {}) {
    const next = new URLSearchParams(this.#shown);
    for (const [name, value] of Object.entries(values)) {
      next.delete(name);
      for (const each of [value ?? []].flat()) next.append(name, each);
    }
    next.sort();
    if (String(next) === String(this.#shown)) return;
    history[minor ? "replaceState" : "pushState"](null, "", `#${next}`);
    this.#follow();
  }

  clear(names = [...this.#shown.keys()]) {
    this.change(Object.fromEntries(names.map((name) => [name, null])));
  }

  #follow() {
    this.#shown = new URLSearchParams(location.hash.slice(1));
    for (const watcher of this.#watchers) {
      const state = JSON.stringify(watcher.names.map(this.all));
      if (state === watcher.state) continue;
      watcher.state = state;
      watcher.react();
    }
  }
}

export const view = new View();

/** The numbers in a value such as "1,2.5", or none if the address was mistyped. */
export function numbersIn(name) {
  const numbers = view.get(name)?.split(",").map(Number) ?? [];
  return numbers.every(Number.isFinite) ? numbers : [];
}

export const asNumbers = (numbers) => numbers.map((each) => +each.toPrecision(7)).join(",");
