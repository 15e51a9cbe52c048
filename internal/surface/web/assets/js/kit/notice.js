// Telling the person something, and asking them.

import { make, one } from "./dom.js";

/**
 * Shows words for a moment, or longer if they are bad news.
 * @param {string} words
 * @param {"" | "bad"} [tone]
 */
export function toast(words, tone = "") {
  const note = make("p", { class: tone }, words);
  note.addEventListener("click", () => note.remove());
  one("#toasts").append(note);
  setTimeout(() => note.remove(), tone ? 15000 : 4000);
}

/**
 * Says words to a screen reader.
 * @param {string} words
 */
export function announce(words) {
  one("#announcer").textContent = words;
}

/**
 * @param {string} question
 * @param {string} yes the words of the button that goes on
 * @returns {Promise<boolean>}
 */
export function confirm(question, yes) {
  const dialog = /** @type {HTMLDialogElement} */ (one("#confirm"));
  one("p", dialog).textContent = question;
  one("[value=yes]", dialog).textContent = yes.trim() || "Yes";
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true }));
}
