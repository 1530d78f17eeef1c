// The colours that the script draws with, for the system's light or dark mode.

import { document, getComputedStyle } from "./browser.js";
import { packed } from "./data.js";

const darkMode = globalThis.matchMedia("(prefers-color-scheme: dark)");
// The view is in the address and the decisions are in the browser's storage, so nothing is lost.
darkMode.onchange = () => location.reload();

const rootStyle = getComputedStyle(document.documentElement);
/** One of the style sheet's own colours, such as "ink". */
export const themed = (name) => rootStyle.getPropertyValue(`--${name}`).trim();

export const palette = { ...packed.palette, ...(darkMode.matches ? packed.palette.dark : {}) };
