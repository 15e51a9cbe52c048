// Selecting tasks, and doing one thing to them all.

import { changed } from "../kit/act.js";
import { all, make, on, one, whenShown } from "../kit/dom.js";
import { confirm, toast } from "../kit/notice.js";
import { hold } from "../kit/region.js";
import { call } from "../kit/request.js";
import { shortOf } from "./move.js";

/** A call that passes the server's rate is tried this often, each time after a longer wait. */
const TRIES = 6;
const WAIT = 500;

/** @type {Set<string>} */
const selected = new Set();
/** The task that was last ticked, from which Shift selects a range. */
let anchor = "";
let working = false;

/** @param {HTMLElement} box */
const idOf = (box) => box.closest("[data-task]")?.getAttribute("data-task") ?? "";
/** @param {ParentNode} [root] */
const boxes = (root) => /** @type {HTMLInputElement[]} */ (all("[data-select]", root));
/** @param {HTMLElement} tickAll */
const boxesUnder = (tickAll) => boxes(tickAll.closest(".column, table") ?? undefined);
/**
 * A task that moves while the columns are read has a card in two for a moment, and only one names its work.
 * @param {string} id
 */
const treeOf = (id) => all(`[data-task="${id}"]`).findLast((card) => card.dataset.tree)?.dataset.tree;
/** @param {number} count */
const tasks = (count) => `${count} ${count === 1 ? "task" : "tasks"}`;

/** Shows the selection. A task that has left the page leaves that too, so nothing is done to one that is not shown. */
function show() {
  const bar = document.getElementById("bulk");
  if (!bar || working) return;
  const shown = new Set(boxes().map(idOf));
  for (const id of selected) if (!shown.has(id)) selected.delete(id);
  for (const box of boxes()) box.checked = selected.has(idOf(box));
  for (const tickAll of /** @type {HTMLInputElement[]} */ (all("[data-select-all]"))) {
    tickAll.checked = boxesUnder(tickAll).every((box) => box.checked);
    tickAll.indeterminate = !tickAll.checked && boxesUnder(tickAll).some((box) => box.checked);
  }
  // Such a task lands at its forge.
  const onlyTracking = selected.size > 0 && [...selected].every((id) => one(`#task-${id}`).hasAttribute("data-tracks"));
  for (const land of all('[data-each$="/land"]', bar)) land.hidden = onlyTracking;
  bar.toggleAttribute("data-own-shown", selected.size > 0);
  one("#selected").textContent = `${tasks(selected.size)} selected`;
}

/**
 * @param {HTMLElement[]} some
 * @param {boolean} ticked
 */
function select(some, ticked) {
  for (const id of some.map(idOf)) {
    if (ticked) selected.add(id);
    else selected.delete(id);
  }
  one("#refusals").replaceChildren();
  show();
}

/**
 * @param {string} route
 * @param {Record<string, unknown>} input
 */
async function callPatiently(route, input) {
  for (let tried = 1; ; tried++) {
    try {
      return await call(route, input);
    } catch (error) {
      if (/** @type {Error} */ (error).cause !== 429 || tried === TRIES) throw error;
      await new Promise((resume) => setTimeout(resume, tried * WAIT));
    }
  }
}

/**
 * Calls a button's operation for each task in turn, the oldest first. Those that are refused stay selected.
 * @param {HTMLButtonElement} button
 */
async function forEach({ dataset: { each = "", did, warning, seen }, textContent, name, value }) {
  const input = name ? { [name]: value } : {};
  const ids = [...selected].sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
  // The board goes on changing behind the question, and the answer is for the work that it showed.
  const trees = new Map(ids.map((id) => [id, seen === undefined ? undefined : treeOf(id)]));
  if (working || (warning && !(await confirm(warning, `${textContent} ${tasks(ids.length)}`)))) return;
  const [release, refusals, detours] = [hold(), one("#refusals"), /** @type {string[]} */ ([])];
  working = true;
  refusals.replaceChildren();
  one("#bulk").setAttribute("aria-busy", "true");
  for (const [done, id] of ids.entries()) {
    one("#selected").textContent = `${done} of ${tasks(ids.length)}…`;
    try {
      const task = await callPatiently(each, { ...input, id, tree: trees.get(id) });
      if (input.step && !["next", "previous"].includes(input.step)) detours.push(shortOf(task, input.step));
      selected.delete(id);
    } catch (error) {
      const { message } = /** @type {Error} */ (error);
      refusals.append(make("p", {}, message.startsWith(`${id} `) ? message : `${id}: ${message}`));
    }
  }
  const succeeded = ids.length - refusals.childElementCount;
  toast([`${did}: ${succeeded} of ${tasks(ids.length)}.`, ...detours.filter(Boolean).slice(0, 3)].join("\n"));
  working = false;
  one("#bulk").removeAttribute("aria-busy");
  release();
  show();
  await changed();
}

on("click", "[data-select]", (box, /** @type {MouseEvent} */ event) => {
  const ids = boxes().map(idOf);
  const [here, there] = [ids.indexOf(idOf(box)), event.shiftKey ? ids.indexOf(anchor) : -1];
  anchor = idOf(box);
  select(there < 0 ? [box] : boxes().slice(Math.min(here, there), Math.max(here, there) + 1), /** @type {HTMLInputElement} */ (box).checked);
});
on("click", "[data-select-all]", (box) => select(boxesUnder(box), /** @type {HTMLInputElement} */ (box).checked));
on("click", "#unselect", () => select(boxes(), false));
on("click", "[data-each]", (button) => forEach(/** @type {HTMLButtonElement} */ (button)));
whenShown(show);
