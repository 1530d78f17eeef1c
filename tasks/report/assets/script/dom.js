// Making elements, and keeping the keyboard's place while they are replaced.

import { document } from "./browser.js";

export const byId = (id) => document.getElementById(id);

/** Strings among `children` become text, never markup. Names with a dash are attributes. */
export function element(tag, properties = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name.includes("-")) made.setAttribute(name, value);
    else made[name] = value;
  }
  made.append(...children.filter(Boolean));
  return made;
}

export const span = (className, ...children) => element("span", { className }, ...children);
export const div = (className, ...children) => element("div", { className }, ...children);
export const note = (...children) => element("p", { className: "note" }, ...children);
export const button = (text, onclick, more) =>
  element("button", { className: "action", onclick, ...more }, text);

/** Replace the children. The focus goes to the new one with the same `data-key`, if any. */
export function refill(container, ...children) {
  const focused = container.contains(document.activeElement) && document.activeElement;
  container.replaceChildren(...children.filter(Boolean));
  if (!focused) return;
  const keyed = [...container.querySelectorAll("[data-key]:not(:disabled)")];
  const heir = keyed.find((each) => each.dataset.key === focused.dataset.key);
  (heir ?? container).focus({ preventScroll: true });
}

/** Many buttons as one stop for Tab, so that it does not take a hundred presses to pass them. */
export function oneTabStop(container) {
  const buttons = [...container.querySelectorAll("button")];
  const stopAt = (stop) => buttons.forEach((each) => (each.tabIndex = each === stop ? 0 : -1));
  stopAt(buttons.find((each) => each.getAttribute("aria-pressed") === "true") ?? buttons[0]);
  container.addEventListener("focusin", ({ target }) => buttons.includes(target) && stopAt(target));
  container.onkeydown = (event) => {
    const step = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 }[event.key];
    if (!step || event.altKey || !buttons.includes(event.target)) return;
    event.preventDefault();
    buttons[buttons.indexOf(event.target) + step]?.focus();
  };
  return container;
}

export const isTyping = ({ target }) => target.matches("input, select, textarea, dialog *");

/** Whether a key is the page's to act on, and not a field's or the browser's. */
export const isShortcut = (event) =>
  !(event.ctrlKey || event.metaKey || event.altKey || isTyping(event));
