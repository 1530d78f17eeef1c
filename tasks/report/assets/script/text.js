// Numbers and names as the page writes and compares them.

export const grouped = (count) => count.toLocaleString("en");
export const counted = (count, noun) => `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;
export const rounded = (value) =>
  Number.isInteger(value) || (value >= 100 && value < 1e6)
    ? grouped(Math.round(value))
    : value.toPrecision(3);

/** Puts s2 before s10. */
export const naturally = new Intl.Collator("en", { numeric: true }).compare;
export const folded = (text) => text.normalize().toLowerCase();
