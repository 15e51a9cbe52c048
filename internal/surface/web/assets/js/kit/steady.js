// A click that allows, approves or lands counts only on a button that has been where it is, and has
// meant what it means, for long enough to be seen. Pages are patched live, so the next ask may slide
// under a pointer that was aimed at another.

import { all } from "./dom.js";

/** In milliseconds. */
const SETTLING = 500;
const WEIGHTY = ':is([data-op$="/answer"], [data-op$="/approve"], [data-op$="/land"])';
const BUTTONS = `button${WEIGHTY}, ${WEIGHTY} button`;

/** @param {HTMLElement} button */
const standingOf = (button) => ({ top: button.getBoundingClientRect().top, input: button.closest(WEIGHTY)?.getAttribute("data-input") });

/** @type {Map<HTMLElement, ReturnType<typeof standingOf>>} */
let before = new Map();
/** @type {WeakMap<HTMLElement, number>} */
const timers = new WeakMap();

document.addEventListener("patching", () => (before = new Map(all(BUTTONS).map((button) => [button, standingOf(button)]))));

// On the window, so that a page's own scripts have scrolled by then.
addEventListener("patched", () => {
  for (const button of all(BUTTONS)) {
    const [was, is] = [before.get(button), standingOf(button)];
    if (was && was.input === is.input && Math.abs(was.top - is.top) < button.offsetHeight / 2 + 1) continue;
    button.setAttribute("data-own-settling", "");
    clearTimeout(timers.get(button));
    timers.set(button, setTimeout(() => button.removeAttribute("data-own-settling"), SETTLING));
  }
});

addEventListener(
  "click",
  (event) => {
    // The keyboard's clicks have no count.
    const button = event.detail > 0 && event.target instanceof Element && event.target.closest(BUTTONS);
    if (!button || (event.detail === 1 && !button.hasAttribute("data-own-settling"))) return;
    event.preventDefault();
    event.stopPropagation();
  },
  true,
);
