// Dragging a card with a mouse, a pen or a finger.

import { on, one } from "../kit/dom.js";
import { Carry, columns, mayMove } from "./move.js";

/** A mouse drags once it has moved SLACK pixels. A finger must first rest for PRESS milliseconds, or it scrolls. */
const SLACK = 6;
const PRESS = 300;
/** Within EDGE pixels of the board's side it scrolls, by up to SPEED pixels a frame. */
const EDGE = 48;
const SPEED = 14;

class Drag {
  /** @type {Carry | undefined} */
  carry;
  /** @type {HTMLElement | undefined} */
  ghost;
  listening = new AbortController();

  /**
   * @param {HTMLElement} card
   * @param {PointerEvent} down
   */
  constructor(card, down) {
    this.card = card;
    this.down = this.at = down;
    this.timer = down.pointerType === "touch" ? setTimeout(() => this.lift(), PRESS) : undefined;
    const options = { signal: this.listening.signal };
    const own = (/** @type {(event: PointerEvent) => void} */ handle) => (/** @type {PointerEvent} */ event) => {
      if (event.pointerId === down.pointerId) handle(event);
    };
    addEventListener("pointermove", own((event) => this.move(event)), options);
    addEventListener("pointerup", own(() => this.end()?.drop()), options);
    addEventListener("pointercancel", own(() => this.end()?.cancel()), options);
    addEventListener("blur", () => this.end()?.cancel(), options);
    addEventListener("keydown", ({ key }) => key === "Escape" && this.end()?.cancel(), options);
    addEventListener("contextmenu", (event) => down.pointerType === "touch" && event.preventDefault(), options);
  }

  /** @param {PointerEvent} event */
  move(event) {
    this.at = event;
    if (this.carry) this.follow();
    else if (Math.hypot(event.clientX - this.down.clientX, event.clientY - this.down.clientY) < SLACK) return;
    else if (event.pointerType === "touch") this.end();
    else this.lift();
  }

  lift() {
    // A patch may have moved the task to another column since it was pressed.
    if (!this.card.isConnected) return void this.end();
    const { left, top, width } = this.card.getBoundingClientRect();
    const ghost = (this.ghost = /** @type {HTMLElement} */ (this.card.cloneNode(true)));
    for (const name of ["id", "data-task", "data-item"]) ghost.removeAttribute(name);
    ghost.classList.add("ghost");
    ghost.inert = true;
    Object.assign(ghost.style, { left: `${left}px`, top: `${top}px`, width: `${width}px` });
    document.body.append(ghost);
    this.carry = new Carry(this.card);
    this.scroll();
  }

  /** Keeps the ghost under the pointer, and the column there as the target. Off the board, that is the card's own. */
  follow() {
    const { clientX: x, clientY: y } = this.at;
    this.ghost?.style.setProperty("translate", `${x - this.down.clientX}px ${y - this.down.clientY}px`);
    const under = columns().find((column) => {
      const { left, right, top, bottom } = column.getBoundingClientRect();
      return x >= left - SLACK && x <= right + SLACK && y >= top && y <= bottom;
    });
    this.carry?.hover(under ?? this.carry.from);
  }

  scroll() {
    if (this.listening.signal.aborted) return;
    const board = one("#columns");
    const { left, right } = board.getBoundingClientRect();
    const push = Math.max(0, this.at.clientX - right + EDGE) - Math.max(0, left + EDGE - this.at.clientX);
    board.scrollLeft += SPEED * Math.max(-1, Math.min(1, push / EDGE));
    this.follow();
    requestAnimationFrame(() => this.scroll());
  }

  /** Stops listening, and returns the carry if the card was lifted. */
  end() {
    clearTimeout(this.timer);
    this.listening.abort();
    this.ghost?.remove();
    drag = undefined;
    lifted = Boolean(this.carry);
    return this.carry;
  }
}

/** @type {Drag | undefined} */
let drag;
/** Whether the latest press lifted a card, so that its click opens nothing. */
let lifted = false;

for (const type of ["pointerdown", "keydown"]) addEventListener(type, () => (lifted = false), true);
on("pointerdown", ".tile", (card, /** @type {PointerEvent} */ event) => {
  const onControl = event.target instanceof Element && event.target.closest("button, label");
  if (!drag && event.button === 0 && !onControl && mayMove()) drag = new Drag(card, event);
});
on("click", ".tile", (card, event) => {
  if (lifted) event.preventDefault();
  else if (event.target instanceof Element && !event.target.closest("a, button, label")) one(".title", card).click();
});
// A browser settles at a touch's start whether a script may keep it from scrolling, so this listens all the time.
one("#main").addEventListener("touchmove", (event) => drag?.carry && event.preventDefault(), { passive: false });
