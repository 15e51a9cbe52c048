// The settings' pages: their editors, and the answers that are shown but never rendered by the server.
//
//   data-result  the id of the element that shows a form's answer
//   data-reveal  the field of that answer which is a secret, to be shown once
//   data-unannounced  marks what changes with no event, as nodes and other tenants' queues do

import "./settings/editor.js";
import "./settings/pack.js";
import "./settings/workflow.js";
import { make, on, one } from "./kit/dom.js";
import { refresh } from "./kit/region.js";

/** In milliseconds. */
const LOOK_EVERY = 2000;

setInterval(() => {
  if (!document.hidden && document.querySelector("[data-unannounced]")) refresh(one("#main"));
}, LOOK_EVERY);

/** @param {HTMLElement} form */
const resultOf = (form) => one(`#${CSS.escape(form.dataset.result ?? "")}`);

on("acted", "form[data-reveal]", (form, /** @type {CustomEvent} */ { detail }) => {
  const [result, secret] = [resultOf(form), detail[form.dataset.reveal ?? ""]];
  one("code", result).textContent = secret ?? "The first answer was lost, and its token with it. Revoke it, and make another.";
  one("[data-copy]", result).dataset.copy = secret ?? "";
  result.hidden = false;
  result.scrollIntoView({ block: "nearest" });
});

on("acting", "form[data-result]:not([data-reveal])", (form) => resultOf(form).replaceChildren());
on("acted", "form[data-result]:not([data-reveal])", (form, /** @type {CustomEvent} */ { detail: { ok, name, model = name, error, advice = "" } }) => {
  resultOf(form).append(make("p", { class: `notice said ${ok ? "good" : "bad"}` }, ok ? `${model} answered.` : `${model} failed: ${error}\n${advice}`.trim()));
});
