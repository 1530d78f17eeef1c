// The globals that the linter does not know. With these named here, it can report any other.

export const {
  IntersectionObserver,
  Option,
  ResizeObserver,
  cancelAnimationFrame,
  document,
  getComputedStyle,
  history,
  requestAnimationFrame,
} = globalThis;
