// Which sample a key decides on, and keeping one gesture from deciding twice.

import { actionsFor, pressKeyed } from "./actions.js";
import { document } from "./browser.js";

function isOnScreen(node) {
  const { top, bottom } = node.getBoundingClientRect();
  return bottom > 0 && top < globalThis.innerHeight;
}

/** A key acts on the tile that has the focus, or else on the row or the sample that `scope` is. */
export function pressOnFocused(event, scope) {
  // Scrolling and Back leave the focus where it was, and nobody means what they cannot see.
  if (!isOnScreen(event.target)) return;
  const tile = event.target.closest(".tile");
  const isOwnTile = tile?.closest(".suspect");
  if (tile && !isOwnTile && !/^\d$/.test(event.key)) pressKeyed(event, actionsFor(tile.point));
  else if (scope) pressKeyed(event, scope);
}

/** After a first click, something else may lie under the pointer. Only steppers may repeat. */
export function ignoreSecondClicks() {
  document.addEventListener("click", (event) => {
    const pressed = event.target.closest("button");
    if (event.detail > 1 && pressed && !pressed.closest("#zoom, #pager, #undo")) {
      event.stopPropagation();
    }
  }, { capture: true });
}
