// Carrying a card to another column, by whatever means. The board stands still meanwhile.

import { changed } from "../kit/act.js";
import { all, one } from "../kit/dom.js";
import { announce, toast } from "../kit/notice.js";
import { hold } from "../kit/region.js";
import { call } from "../kit/request.js";

/** @typedef {{id: string, step: string, state: string, reason?: string}} Task */

export const columns = () => all(".column");

/** @param {Element} card */
export const columnOf = (card) => /** @type {HTMLElement} */ (card.closest(".column"));

/** Reports whether the person may move cards. */
export const mayMove = () => Boolean(document.getElementById("columns")?.dataset.move);

/**
 * Says why a task that was told to move is not in that step, or returns "" if it is.
 * @param {Task} task
 * @param {string} step
 */
export function shortOf({ id, step: now, state, reason }, step) {
  if (now === step) return "";
  if (state === "running") return `${id} moves to ${step} once its agent's turn has ended.`;
  return reason ? `${id} is in ${now}: ${reason}.` : `${id} is in ${now}, as its workflow has it.`;
}

export class Carry {
  /** @param {HTMLElement} card */
  constructor(card) {
    this.card = card;
    this.id = card.dataset.task ?? "";
    this.from = this.over = columnOf(card);
    this.release = hold();
    card.toggleAttribute("data-own-carried", true);
    this.hover(this.from);
  }

  /** @param {HTMLElement} column */
  hover(column) {
    this.over.removeAttribute("data-own-target");
    this.over = column;
    column.toggleAttribute("data-own-target", true);
  }

  #end() {
    this.card.removeAttribute("data-own-carried");
    this.over.removeAttribute("data-own-target");
  }

  cancel() {
    this.#end();
    this.release();
    announce(`${this.id} stays in ${this.from.dataset.step}.`);
  }

  /** Shows the card in its new column at once, and puts it back if the server refuses. */
  async drop() {
    if (this.over === this.from) return this.cancel();
    const { card, id } = this;
    const { step = "" } = this.over.dataset;
    const [pile, below] = [card.parentElement, card.nextSibling];
    this.#end();
    one("ul", this.over).prepend(card);
    card.focus();
    try {
      const detour = shortOf(await call(one("#columns").dataset.move ?? "", { id, step }), step);
      if (detour) toast(detour);
      else announce(`${id} is in ${step}.`);
    } catch (error) {
      pile?.insertBefore(card, below?.parentNode === pile ? below : null);
      card.focus();
      toast(`Not moved: ${/** @type {Error} */ (error).message}`, "bad");
    }
    this.release();
    await changed();
  }
}
