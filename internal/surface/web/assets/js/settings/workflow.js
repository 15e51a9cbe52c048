// Checks a workflow at each pause in typing, and shows its mistakes or its steps.

import { all, make, on, one, whenShown } from "../kit/dom.js";
import { forgetDrafts } from "../kit/draft.js";
import { call } from "../kit/request.js";

/** @typedef {{kind: string, arg?: string}} Action */
/** @typedef {{name: string} & Record<string, any>} Step */

/** How long a pause is, in milliseconds. */
const PAUSE = 250;

let timer = 0;
/** The text that was last sent to be checked. @type {string | null} */
let checked = null;

const editor = () => /** @type {HTMLTextAreaElement | null} */ (document.querySelector("[data-workflow] textarea"));

async function check() {
  const text = editor()?.value;
  if (text === undefined || text === checked) return;
  checked = text;
  try {
    const { workflows, warnings } = await call("POST /v1/workflows/validate", { file: "workflow" }, text);
    if (text !== checked) return;
    const { name } = one("[data-workflow]").dataset;
    if (name && workflows.some((/** @type {Step} */ w) => w.name !== name)) report("bad", ["A workflow keeps its name. For another name, copy it."]);
    else report("warn", warnings ?? []);
    one("#preview").replaceChildren(...workflows.flatMap((/** @type {{steps: Step[]}} */ w) => w.steps.map(draw)));
    one("#preview").hidden = false;
  } catch (error) {
    if (text !== checked) return;
    report("bad", /** @type {Error} */ (error).message.split("\n"));
    one("#preview").hidden = true;
  }
}

/**
 * Shows messages, with a way to the line that each names.
 * @param {"warn" | "bad"} tone
 * @param {string[]} messages
 */
function report(tone, messages) {
  const numbers = all(".settings-lines > *");
  for (const number of numbers) number.className = "";
  const notes = messages.map((message) => {
    const [, line, words] = /^workflow:(\d+): (.*)/i.exec(message) ?? [];
    if (!line) return make("p", { class: `notice ${tone}` }, message);
    numbers[Number(line) - 1]?.classList.add(tone);
    return make("p", { class: `notice ${tone}` }, make("button", { type: "button", class: "settings-line", "data-line": line }, `Line ${line}`), " ", words);
  });
  one("#verdict").replaceChildren(...(notes.length ? notes : [make("p", { class: "notice good" }, "No mistakes.")]));
}

/** @param {Step} step */
function draw({ name, ...keys }) {
  const facts = Object.entries(keys).map(([key, value]) => {
    const items = [value].flat().map((/** @type {Action | string} */ item) => (typeof item === "object" ? [item.kind, item.arg].filter(Boolean).join(": ") : item));
    return make("div", { class: key === "prompt" ? "clip" : "said" }, make("span", { class: "muted" }, `${key.replaceAll("_", " ")} `), items.join(", "));
  });
  return make("li", { class: "card small" }, make("strong", { class: "said" }, name), ...facts);
}

on("input", "[data-workflow]", () => {
  clearTimeout(timer);
  timer = setTimeout(check, PAUSE);
});

on("click", "[data-line]", ({ dataset }) => {
  const [text, line] = [/** @type {HTMLTextAreaElement} */ (editor()), Number(dataset.line)];
  const lines = text.value.split("\n").slice(0, line);
  const end = lines.join("\n").length;
  text.focus({ preventScroll: true });
  text.setSelectionRange(end - lines[lines.length - 1].length, end);
  all(".settings-lines > *")[line - 1]?.scrollIntoView({ block: "nearest" });
});

// A new one's name is known only from its text.
on("acted", "[data-workflow=new]", (form, /** @type {CustomEvent} */ event) => {
  event.preventDefault();
  forgetDrafts(form);
  location.assign(`/settings/workflows/${encodeURIComponent(event.detail.items[0].name)}`);
});

whenShown(check);
