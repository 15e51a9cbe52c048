// Completing @file anywhere in a message, and /command at its start.

import { all, make, on, one } from "../kit/dom.js";
import { announce } from "../kit/notice.js";
import { call } from "../kit/request.js";

/** @typedef {{name: string, description: string, source: string}} Command */
/** @typedef {{words: string, about: string}} Option */

const field = () => /** @type {HTMLTextAreaElement} */ (one("#chat-text"));
let asked = 0;
/**
 * Fetched once while the list is open, so that a key never picks from what fitted before it.
 * @type {Promise<Command[]> | undefined}
 */
let commands;

/** Returns the word that is being completed, with its sign, or "". */
function word() {
  const before = field().value.slice(0, field().selectionStart);
  return /^\/[^\s/]*$/.exec(before)?.[0] ?? /(?<!\S)@\S*$/.exec(before.slice(-200))?.[0] ?? "";
}

/**
 * @param {HTMLElement} form
 * @returns {Promise<Command[]>}
 */
export async function commandsOf({ dataset }) {
  return dataset.commands ? (await call(`GET ${dataset.commands}`)).items : [];
}

/**
 * @param {string} typed
 * @returns {Promise<Option[]>}
 */
async function optionsFor(typed) {
  const [form, match] = [one("#composer"), typed.slice(1)];
  if (typed.startsWith("/")) {
    const fitting = (await (commands ??= commandsOf(form))).filter(({ name }) => name.toLowerCase().startsWith(match.toLowerCase()));
    return fitting.map(({ name, description }) => ({ words: `/${name}`, about: description }));
  }
  /** @type {{relative: string}[]} */
  const files = typed && form.dataset.files ? (await call(`GET ${form.dataset.files}`, { match })).items : [];
  return files.map(({ relative }) => ({ words: /\s/.test(relative) ? `@${JSON.stringify(relative)}` : `@${relative}`, about: "" }));
}

/** @param {Option[]} options */
function show(options) {
  const list = one("#chat-options");
  list.replaceChildren(...options.map(({ words, about }, at) =>
    make("div", { id: `chat-option-${at}`, role: "option", class: "row", "data-words": words }, make("code", { class: "clip" }, words), make("small", { class: "clip grow" }, about))));
  list.hidden = !options.length;
  one("#chat-combo").ariaExpanded = String(!list.hidden);
  select(0);
  if (options.length) announce(`${options.length} to choose from`);
}

/** @param {number} at */
function select(at) {
  const options = all("#chat-options > *");
  const chosen = options.at(at % options.length);
  for (const option of options) option.ariaSelected = String(option === chosen);
  chosen?.scrollIntoView({ block: "nearest" });
  if (chosen) field().setAttribute("aria-activedescendant", chosen.id);
  else field().removeAttribute("aria-activedescendant");
}

/** Closes the list, and keeps an answer that is on its way from opening it. */
export function dismiss() {
  asked++;
  commands = undefined;
  show([]);
}

/** @param {HTMLElement} option */
function accept(option) {
  const [text, typed] = [field(), word()];
  text.setRangeText(`${option.dataset.words} `, text.selectionStart - typed.length, text.selectionStart, "end");
  text.focus();
  text.dispatchEvent(new Event("input", { bubbles: true }));
}

/**
 * Takes a key that is meant for the list, and reports whether it was.
 * @param {KeyboardEvent} event
 */
export function steersList({ key, shiftKey }) {
  const options = all("#chat-options > *");
  const at = options.findIndex((option) => option.ariaSelected === "true");
  if (at < 0 || shiftKey || !word()) return false;
  if (key === "ArrowDown" || key === "ArrowUp") select(at + (key === "ArrowDown" ? 1 : -1));
  else if (key === "Escape") dismiss();
  else if (key === "Tab" || (key === "Enter" && !options.some(({ dataset }) => dataset.words === word() && options[at].id === "chat-option-0"))) accept(options[at]);
  else return false;
  return true;
}

on("input", "#chat-text", async () => {
  if (!word()) return dismiss();
  const mine = ++asked;
  const options = await optionsFor(word()).catch(() => []); // The message can be written without them.
  if (mine === asked) show(options);
});
// The text keeps the focus.
on("mousedown", "#chat-options", (_, event) => event.preventDefault());
on("click", "#chat-options > *", accept);
on("click", "#chat-text", dismiss);
on("focusout", "#chat-text", dismiss);
