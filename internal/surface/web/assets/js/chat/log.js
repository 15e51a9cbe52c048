// The log keeps to its end while the person is there, and otherwise keeps what they read in its place.

import { all, on, one } from "../kit/dom.js";
import { morph } from "../kit/morph.js";
import { refresh } from "../kit/region.js";

/** In pixels: how near the end counts as being there, and how near has the next part fetched. */
const AT_END = 24;
const NEAR_END = 600;

const scroller = one("#chat-scroll");
const wanted = Number(new URLSearchParams(location.search).get("at"));
let stuck = !wanted;
let lastTop = 0;
/** @type {{element: HTMLElement, top: number} | undefined} */
let anchor;

const left = () => scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight;
const unfinished = () => all(".chat-entries[data-more]")[0];

/** @param {boolean} now */
function stick(now) {
  stuck = now;
  one(".chat").toggleAttribute("data-own-away", !stuck);
}

function settle() {
  if (stuck) scroller.scrollTop = scroller.scrollHeight;
  lastTop = scroller.scrollTop;
  const log = unfinished();
  if (log && left() < NEAR_END) refresh(log);
}

/**
 * Shows the answer under way as it came with a part of the log, so that it is never there twice.
 * @param {DocumentFragment} page
 */
function takeAnswer(page) {
  const [shown, fresh] = [one(".chat-answer"), page.querySelector(".chat-answer > *")];
  if (fresh && fresh.id === shown.firstElementChild?.id) morph(shown.firstElementChild, fresh);
  else shown.replaceChildren(...(fresh ? [fresh] : []));
}

scroller.addEventListener("scroll", () => {
  // What grows under a log that is stuck moves it away from the end too, but never upwards.
  if (left() <= AT_END && !unfinished()) stick(true);
  else if (scroller.scrollTop < lastTop) stick(false);
  lastTop = scroller.scrollTop;
  if (!stuck) settle();
});

// What the person unfolds stays where they clicked.
on("click", "#chat-scroll summary", () => {
  stuck = false;
  requestAnimationFrame(() => stick(left() <= AT_END && !unfinished()));
});

document.addEventListener("patching", () => {
  if (scroller.scrollTop < lastTop && left() > AT_END) stick(false); // Its scroll event has yet to come.
  const edge = scroller.getBoundingClientRect().top;
  const element = stuck ? undefined : all(".chat-entry").find((entry) => entry.getBoundingClientRect().bottom > edge);
  anchor = element && { element, top: element.getBoundingClientRect().top - edge };
});

document.addEventListener("patched", (event) => {
  const { target, detail } = /** @type {CustomEvent<DocumentFragment>} */ (event);
  if (target instanceof Element && target.matches(".chat-entries")) takeAnswer(detail);
  const moved = anchor?.element.isConnected ? anchor.element.getBoundingClientRect().top - scroller.getBoundingClientRect().top - anchor.top : 0;
  if (moved) scroller.scrollTop += moved;
  settle();
});

function toEnd() {
  if (unfinished() && wanted) {
    const address = new URL(location.href);
    address.searchParams.delete("at");
    location.assign(address);
  } else {
    stick(true);
    settle();
  }
}

on("click", "#chat-latest", toEnd);
on("sent", "#composer", toEnd);

scroller.setAttribute("data-own-ready", "");
const found = wanted ? all(".chat-entry").findLast(({ id }) => Number(id.slice(1)) <= wanted) : undefined;
found?.setAttribute("data-own-found", "");
found?.scrollIntoView({ block: found.offsetHeight > scroller.clientHeight ? "start" : "center" });
stick(!found);
settle();
const sizes = new ResizeObserver(settle);
for (const element of [scroller, one("#chat-column")]) sizes.observe(element);
