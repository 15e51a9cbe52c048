// Checks a workflow at each pause in typing, and shows its mistakes or its steps.

import { make, on, one, whenShown } from "../kit/dom.js";
import { forgetDrafts } from "../kit/draft.js";
import { call } from "../kit/request.js";
import { report } from "./editor.js";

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

// A new one's name is known only from its text.
on("acted", "[data-workflow=new]", (form, /** @type {CustomEvent} */ event) => {
  event.preventDefault();
  forgetDrafts(form);
  location.assign(`/settings/workflows/${encodeURIComponent(event.detail.items[0].name)}`);
});

whenShown(check);
