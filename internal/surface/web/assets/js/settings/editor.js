// A form with data-editor remembers the revision that its edit began at, for as long as its drafts last.
// It sends that one, however the page is patched or reloaded, so the server refuses an edit that was overtaken.

import { all, make, on, one, whenShown } from "../kit/dom.js";
import { forgetDrafts, keep, recall } from "../kit/draft.js";

/** @param {HTMLElement} form */
const nameOf = (form) => `base ${form.dataset.editor}`;

/**
 * Returns the revision that the edit began at, or "" if nothing has been edited.
 * @param {HTMLElement} form
 */
const baseOf = (form) => form.dataset.ownBase ?? recall(nameOf(form));

/**
 * @param {HTMLElement} form
 * @param {string} base
 */
function setBase(form, base) {
  form.dataset.ownBase = base;
  form.dataset.ownState = base === "" ? "saved" : base === form.dataset.revision ? "unsaved" : "overtaken";
}

/**
 * @param {HTMLElement} form
 * @param {string} base
 */
function keepBase(form, base) {
  keep(nameOf(form), base);
  setBase(form, base);
}

/**
 * Numbers the lines of a source, which makes it as high as they are.
 * @param {HTMLElement} source
 */
function number(source) {
  const [lines, text] = /** @type {[HTMLElement, HTMLTextAreaElement]} */ ([...source.children]);
  const count = text.value.split("\n").length;
  if (count !== lines.childElementCount) lines.replaceChildren(...Array.from({ length: count }, (_, i) => make("div", {}, String(i + 1))));
}

/**
 * Shows messages, with a way to the line that each names.
 * @param {"warn" | "bad"} tone
 * @param {string[]} messages
 */
export function report(tone, messages) {
  const numbers = all(".settings-lines > *");
  for (const number of numbers) number.className = "";
  const notes = messages.map((message) => {
    const [, line, words] = /^[\w .-]+:(\d+): (.*)/.exec(message) ?? [];
    if (!line) return make("p", { class: `notice ${tone}` }, message);
    numbers[Number(line) - 1]?.classList.add(tone);
    return make("p", { class: `notice ${tone}` }, make("button", { type: "button", class: "settings-line", "data-line": line }, `Line ${line}`), " ", words);
  });
  one("#verdict").replaceChildren(...(notes.length ? notes : [make("p", { class: "notice good" }, "No mistakes.")]));
}

function show() {
  for (const form of all("form[data-editor]")) setBase(form, baseOf(form));
  all(".settings-source").forEach(number);
}

on("input", "form[data-editor]", (form) => {
  keepBase(form, baseOf(form) || (form.dataset.revision ?? ""));
  show();
});
on("acting", "form[data-editor]", (form, /** @type {CustomEvent} */ { detail }) => {
  const revision = Number(baseOf(form) || form.dataset.revision);
  if (revision) detail.revision = revision;
});
on("acted", "form[data-editor]", (form) => keepBase(form, ""));

on("click", "[data-rebase]", (button) => {
  const form = /** @type {HTMLFormElement} */ (button.closest("form"));
  keepBase(form, form.dataset.revision ?? "");
  form.querySelector(".problem")?.replaceChildren();
});
on("click", "[data-discard]", (button) => {
  const form = /** @type {HTMLFormElement} */ (button.closest("form"));
  forgetDrafts(form);
  keepBase(form, "");
  location.reload();
});

on("click", "[data-line]", ({ dataset }) => {
  const [text, line] = [/** @type {HTMLTextAreaElement} */ (one(".settings-source textarea")), Number(dataset.line)];
  const lines = text.value.split("\n").slice(0, line);
  const end = lines.join("\n").length;
  text.focus({ preventScroll: true });
  text.setSelectionRange(end - lines[lines.length - 1].length, end);
  all(".settings-lines > *")[line - 1]?.scrollIntoView({ block: "nearest" });
});

whenShown(show);
