// The board by keyboard: arrows go from card to card, and Space picks one up and drops it.

import { all, one } from "../kit/dom.js";
import { announce } from "../kit/notice.js";
import { Carry, columnOf, columns, mayMove } from "./move.js";

/** @type {Record<string, number | undefined>} */
const SIDEWAYS = { ArrowLeft: -1, h: -1, ArrowRight: 1, l: 1 };
/** @type {Record<string, number | undefined>} */
const DOWNWARDS = { ArrowUp: -1, ArrowDown: 1 };

/** @type {Carry | undefined} */
let carry;

/** Ends the carry, and returns it. */
function letGo() {
  const held = carry;
  carry = undefined;
  return held;
}

/**
 * @param {Carry} held
 * @param {string} key
 */
function steer(held, key) {
  const steps = columns();
  const at = steps.indexOf(held.over) + (SIDEWAYS[key] ?? NaN);
  if (key === " " || key === "Enter") letGo()?.drop();
  else if (key === "Escape") letGo()?.cancel();
  else if (steps[at]) {
    held.hover(steps[at]);
    steps[at].scrollIntoView({ block: "nearest", inline: "nearest" });
    announce(`${steps[at].dataset.step}, column ${at + 1} of ${steps.length}.`);
  }
}

/**
 * Finds the card that is as far down the next column that has any.
 * @param {HTMLElement} card
 * @param {number} by
 */
function beside(card, by) {
  const piles = columns().map((column) => all(".tile", column)).filter((pile) => pile.length > 0);
  const at = piles.findIndex((pile) => pile.includes(card));
  const next = piles[at + by];
  return next?.[Math.min(piles[at].indexOf(card), next.length - 1)];
}

/**
 * Acts on a key that was pressed in a card or a row, and reports whether it means anything there.
 * @param {HTMLElement} item
 * @param {HTMLElement} target
 * @param {string} key
 */
function press(item, target, key) {
  const [sideways, downwards, isCard] = [SIDEWAYS[key], DOWNWARDS[key], item.matches(".tile")];
  if (downwards) /** @type {HTMLElement | null} */ (downwards > 0 ? item.nextElementSibling : item.previousElementSibling)?.focus();
  else if (sideways && isCard) beside(item, sideways)?.focus();
  else if (key === "Enter" && target === item) one(".title", item).click();
  else if (key === " " && isCard && mayMove() && !target.matches("button, input")) {
    carry = new Carry(item);
    announce(`Picked up ${carry.id} in ${columnOf(item).dataset.step}. Left and right choose a column, Space drops it, and Escape puts it back.`);
  } else return false;
  return true;
}

document.addEventListener("keydown", (event) => {
  const { key, target, ctrlKey, metaKey, altKey } = event;
  if (ctrlKey || metaKey || altKey || key === "Tab" || !(target instanceof HTMLElement)) return;
  const item = /** @type {HTMLElement | null} */ (target.closest("[data-task]"));
  if (carry && !(key === " " && event.repeat)) steer(carry, key);
  else if (!carry && !(item && press(item, target, key))) return;
  event.preventDefault();
});
for (const type of ["focusout", "pointerdown"]) document.addEventListener(type, () => letGo()?.cancel());
