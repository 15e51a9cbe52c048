// The keyboard. An element with data-key is clicked, or focused, by that key or pair of keys.
// Inside a [data-item] it counts only while that item has the focus; j and k move between items.

import { all, make, on, one } from "./dom.js";

/** The time, in milliseconds, within which the second key of a pair must come. */
const PAIR = 1200;

/** A person whose text box was patched away is taken to be typing on, until they pause for this long. */
const PAUSE = 2000;
const TEXT_BOX = "textarea, select, input:not([type=checkbox], [type=radio])";

let last = { key: "", at: 0 };
/** @type {Element | null} */
let box = null;
let typingUntil = 0;

document.addEventListener("patching", () => (box = document.activeElement?.closest(TEXT_BOX) ?? null));
document.addEventListener("patched", () => {
  if (box && !box.checkVisibility()) typingUntil = Infinity;
});
addEventListener("pointerdown", () => (typingUntil = 0));

/**
 * Lists the elements that a shortcut or the palette may use at this moment.
 * @param {string} selector
 */
export function usable(selector) {
  const item = document.activeElement?.closest("[data-item]");
  const inReach = (/** @type {HTMLElement} */ element) => [null, item].includes(element.closest("[data-item]"));
  const shown = (/** @type {HTMLElement} */ element) => (element.closest("[popover]")?.parentElement ?? element).checkVisibility();
  return all(selector).filter((element) => inReach(element) && shown(element) && !element.matches(":disabled"));
}

/** @param {HTMLElement} element */
export function use(element) {
  if (element.matches(TEXT_BOX)) element.focus();
  else element.click();
}

/** @param {HTMLElement} element */
export const nameOf = (element) => element.dataset.command || element.ariaLabel || (element.closest("label") ?? element).textContent?.trim() || "";

/** @param {1 | -1} by */
function step(by) {
  const items = all("[data-item]").filter((item) => item.checkVisibility());
  const at = items.findIndex((item) => item === document.activeElement?.closest("[data-item]"));
  const next = at < 0 ? items.find((item) => item.getBoundingClientRect().bottom > 100) : items[at + by];
  next?.focus({ preventScroll: true });
  next?.scrollIntoView({ block: next.offsetHeight > innerHeight / 2 ? "start" : "nearest", inline: "nearest" });
}

// On the window, so that a page's own handlers come first.
addEventListener("keydown", (event) => {
  const { key, target, ctrlKey, metaKey, altKey } = event;
  if (event.defaultPrevented || event.isComposing || !(target instanceof HTMLElement)) return;
  if (key === "Enter" && (ctrlKey || metaKey) && target instanceof HTMLTextAreaElement) target.form?.requestSubmit();
  typingUntil = event.timeStamp < typingUntil && key !== "Escape" && key !== "Tab" ? event.timeStamp + PAUSE : 0;
  const typing = typingUntil || target.matches(TEXT_BOX);
  if (ctrlKey || metaKey || altKey || typing || document.querySelector("dialog:modal")) return;
  const keyed = usable("[data-key]");
  // The second key of a pair never counts alone, or a slip would answer an ask.
  const pressed = event.timeStamp - last.at < PAIR && last.key ? `${last.key} ${key}` : key;
  last = { key: keyed.some(({ dataset }) => dataset.key?.startsWith(`${pressed} `)) ? key : "", at: event.timeStamp };
  const element = keyed.findLast(({ dataset }) => dataset.key === pressed);
  if (element && !event.repeat) use(element);
  else if (pressed === "j" || pressed === "k") step(pressed === "j" ? 1 : -1);
  else return;
  event.preventDefault();
});

on("click", "#show-keys", () => {
  const keys = new Map([["Ctrl K", "Search, or run a command"], ["j k", "Next and previous item"], ["Ctrl Enter", "Send what is typed"]]);
  for (const element of all("[data-key], [data-key-help]")) {
    const key = element.dataset.key ?? element.dataset.keyHelp;
    if (key && !keys.has(key)) keys.set(key, nameOf(element));
  }
  one("#keys dl").replaceChildren(...[...keys].flatMap(([key, name]) => [make("dt", {}, name), make("dd", {}, make("kbd", {}, key))]));
  /** @type {HTMLDialogElement} */ (one("#keys")).showModal();
});
