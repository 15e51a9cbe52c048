// Buttons and forms that call operations. See ui.Act and ui.Form.
//
//   data-confirm  a question that is put first
//   data-done     a toast that is shown afterwards
//   data-then     a path to go to, where {name} stands for a field of the output
//   data-stay     a form keeps what was typed
//   data-edits    a form sends only the controls that were changed
//   data-empty    a control is sent even if it is empty
//   data-split    a control's text is a list, parted by this and not by lines
//
// The element gets the event "acting", whose detail is the input and may be changed, and then
// "acted", whose detail is the output, or "refused", whose detail says why. Each can be cancelled,
// to leave out what would follow.

import { on } from "./dom.js";
import { forgetDrafts } from "./draft.js";
import { confirm, toast } from "./notice.js";
import { refreshAll } from "./region.js";
import { call } from "./request.js";

/** @typedef {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement | HTMLButtonElement} Control */

/** Tells this browser's other tabs of changes, since not all of those are events. */
export const tabs = new BroadcastChannel("reeve");

/** @type {WeakMap<HTMLElement, {input: string, key: string}>} */
const attempts = new WeakMap();

/**
 * Reads a form's controls into an operation's input.
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} submitter
 * @param {Record<string, string>} kinds
 * @returns {Record<string, any>}
 */
function read(form, submitter, kinds) {
  /** @type {Record<string, any>} */
  const input = {};
  for (const control of /** @type {Control[]} */ ([...form.elements])) {
    const [name, index] = control.name.split(".");
    const { value, type, dataset } = control;
    const unticked = control instanceof HTMLInputElement && ["checkbox", "radio"].includes(type) && !control.checked;
    if (!name || control.matches(":disabled") || type === "file" || (control instanceof HTMLButtonElement && control !== submitter)) continue;
    if ("edits" in form.dataset && !wasChanged(control)) continue;
    if (kinds[name] === "bool" && type === "checkbox") input[name] = !unticked;
    else if (unticked || (!value?.trim() && !("empty" in dataset))) continue;
    else if (index) (input[name] ??= [])[Number(index)] = value;
    else if (kinds[name] === "list") (input[name] ??= []).push(...value.split(dataset.split ?? "\n").map((item) => item.trim()).filter(Boolean));
    else if (kinds[name] === "number") input[name] = Number(value);
    else if (kinds[name] === "bool" || kinds[name] === "json") input[name] = JSON.parse(value);
    else input[name] = value;
  }
  return input;
}

/** @param {Control} control */
function wasChanged(control) {
  if (control instanceof HTMLSelectElement) return !control.selectedOptions[0]?.defaultSelected;
  if (control instanceof HTMLInputElement && control.checked !== control.defaultChecked) return true;
  return control instanceof HTMLButtonElement || control.type === "hidden" || ("defaultValue" in control && control.value !== control.defaultValue);
}

/**
 * Returns the key that keeps a second try, after an answer was lost, from doing the work twice.
 * @param {HTMLElement} element
 * @param {string} input
 */
function keyFor(element, input) {
  if (attempts.get(element)?.input !== input) attempts.set(element, { input, key: crypto.getRandomValues(new Uint32Array(4)).join("-") });
  return attempts.get(element)?.key;
}

/**
 * @param {HTMLElement} element
 * @param {string} type
 * @param {unknown} detail
 */
const goesOn = (element, type, detail) => element.dispatchEvent(new CustomEvent(type, { detail, bubbles: true, cancelable: true }));

/**
 * @param {HTMLElement} element
 * @param {HTMLElement | null} submitter
 */
async function act(element, submitter) {
  const { op = "", input: given = "{}", kinds: described = "{}", confirm: question } = element.dataset;
  if (element.hasAttribute("aria-busy") || (question && !(await confirm(question, (submitter ?? element).innerText)))) return;
  const problem = element.closest("form")?.querySelector(".problem");
  problem?.replaceChildren();
  element.setAttribute("aria-busy", "true");
  try {
    /** @type {Record<string, string>} */
    const kinds = JSON.parse(described);
    const input = { ...JSON.parse(given), ...(element instanceof HTMLFormElement && read(element, submitter, kinds)) };
    if (!goesOn(element, "acting", input)) return;
    if (kinds.request_id) input.request_id = keyFor(element, JSON.stringify(input));
    const bodyField = Object.keys(kinds).find((name) => kinds[name] === "body") ?? "";
    const { [bodyField]: raw = "", ...rest } = input;
    const output = await call(op, rest, bodyField ? raw : undefined);
    attempts.delete(element);
    if (goesOn(element, "acted", output)) await finish(element, output);
  } catch (error) {
    const { message } = /** @type {Error} */ (error);
    if (goesOn(element, "refused", message)) {
      if (problem?.isConnected) problem.textContent = message;
      else toast(message, "bad");
    }
    refreshAll();
  } finally {
    element.removeAttribute("aria-busy");
  }
}

/**
 * @param {HTMLElement} element
 * @param {Record<string, unknown>} output
 */
async function finish(element, output) {
  const { then, done, stay } = element.dataset;
  if (element instanceof HTMLFormElement) {
    forgetDrafts(element);
    if (stay === undefined) element.reset();
  }
  if (then) {
    location.assign(then.replace(/\{(\w+)\}/g, (_, name) => encodeURIComponent(String(output[name]))));
    return;
  }
  element.closest("dialog")?.close();
  if (done) toast(done);
  await changed();
}

/** Brings every tab up to date, after a script has called an operation. */
export function changed() {
  tabs.postMessage("changed");
  return refreshAll();
}

on("click", "button[data-op]", (button) => act(button, null));
on("submit", "form[data-op]", (form, /** @type {SubmitEvent} */ event) => {
  event.preventDefault();
  act(form, event.submitter);
});
