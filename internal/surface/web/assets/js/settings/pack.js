// Shows what a pack will run before it is installed. An element with data-pack calls an
// operation with no yes, and the dialog then makes the same call for just what it shows.

import { changed } from "../kit/act.js";
import { make, on, one } from "../kit/dom.js";
import { toast } from "../kit/notice.js";

/** @typedef {{name: string, value: string, under?: boolean}} Term */

/** @type {WeakMap<HTMLElement, object>} */
const inputs = new WeakMap();

on("acting", "[data-pack]", (element, /** @type {CustomEvent} */ { detail }) => inputs.set(element, detail));

on("acted", "[data-pack]", (element, /** @type {CustomEvent} */ event) => {
  const { status, name, version = "", description = "", terms, notes = [], changes = [], consent } = event.detail;
  event.preventDefault();
  element.closest("dialog")?.close();
  if (status !== "needs_yes") {
    toast(status === "unchanged" ? "It is up to date." : "Updated.");
    changed();
    return;
  }
  const dialog = /** @type {HTMLDialogElement} */ (one("#offer"));
  Object.assign(one("form", dialog).dataset, { op: element.dataset.op, input: JSON.stringify({ ...inputs.get(element), consent }) });
  const row = (/** @type {Term} */ term) => [make("dt", { class: term.under ? "settings-under" : "" }, term.name), make("dd", { class: "mono said" }, term.value)];
  one("[data-offer]", dialog).replaceChildren(
    make("p", { class: "said", tabindex: "-1", autofocus: "" }, make("strong", {}, `${name} ${version}`), ` ${description}`),
    ...changes.map((/** @type {string} */ change) => make("p", { class: "notice warn said" }, `Changed: ${change}`)),
    make("dl", { class: "card facts" }, ...terms.flatMap(row)),
    ...notes.map((/** @type {string} */ note) => make("p", { class: "notice said" }, note)),
  );
  dialog.showModal();
});
