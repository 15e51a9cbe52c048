// What is written and attached, kept in the browser until the server has said that it has it.

import { keep, recall } from "../kit/draft.js";

/** @typedef {{name: string, blob: string, image: boolean}} Attached */
/** @typedef {{what: string, key: string, delivery: string}} Attempt */
/** @typedef {{text: string, files: Attached[], attempt?: Attempt}} Draft */

/**
 * @param {HTMLElement} form
 * @returns {Draft}
 */
function load(form) {
  try {
    return { text: "", files: [], ...JSON.parse(recall(`composer ${form.dataset.name}`)) };
  } catch {
    return { text: "", files: [] }; // There is none.
  }
}

/** @type {WeakMap<HTMLElement, Draft>} */
const drafts = new WeakMap();

/**
 * @param {HTMLElement} form
 * @returns {Draft}
 */
export function draftOf(form) {
  const draft = drafts.get(form) ?? load(form);
  drafts.set(form, draft);
  return draft;
}

/**
 * @param {HTMLElement} form
 * @param {Partial<Draft>} change
 */
export function amend(form, change) {
  const draft = Object.assign(draftOf(form), change);
  keep(`composer ${form.dataset.name}`, draft.text || draft.files.length ? JSON.stringify(draft) : "");
}

/**
 * Returns the key and the delivery that a message goes by. They are those of its first try, even
 * after a reload, so the server knows a message that it has, though its answer was lost.
 * @param {HTMLElement} form
 * @param {unknown} message
 * @param {string} delivery
 * @returns {Attempt}
 */
export function attempt(form, message, delivery) {
  const [what, last] = [JSON.stringify(message), draftOf(form).attempt];
  const next = last?.what === what ? last : { what, delivery, key: crypto.getRandomValues(new Uint32Array(4)).join("-") };
  amend(form, { attempt: next });
  return next;
}
