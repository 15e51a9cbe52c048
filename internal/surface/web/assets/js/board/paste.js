// Adding many tasks from pasted text. The import is first tried dry, and shown.

import { on, make, one } from "../kit/dom.js";
import { toast } from "../kit/notice.js";

/** @typedef {{items: {title: string, new: boolean, parent?: string, after: string[] | null}[], skipped: number, commands: {role: string, command: string}[] | null, notes: string[] | null, dry_run?: boolean}} Imported */

/** The preview lists at most this many tasks. */
const MOST = 100;

/** The input that the preview is of. Only that very input is imported. */
let previewed = "";
let sent = "";

/**
 * Makes a checklist of plain lines and bullets. What is a backlog file already is left as it is.
 * @param {string} text
 */
function asBacklog(text) {
  const isFile = [/^\s*(?:[-*+]|\d+[.)]) \[.\]/m, /^\s*(?:\{|\[\s*\{)/, /^(?:tasks:\s*$|\s*- title:)/m, /^(?=.*[,;\t])(?:.*[,;\t])?"?(?:title|summary)"?(?:[,;\t]|\r?\n)/i];
  if (isFile.some((sign) => sign.test(text))) return text;
  const lines = text.split("\n").filter((line) => line.trim() && !/^#+ /.test(line));
  const margin = lines.reduce((least, line) => Math.min(least, line.search(/\S/)), Infinity);
  return lines.map((line) => line.slice(margin).replace(/^(\s*)(?:(?:[-*+•]|\d+[.)])\s+)?/, "$1- [ ] ")).join("\n");
}

/** @param {number} count */
const tasks = (count) => `${count} ${count === 1 ? "task" : "tasks"}`;

/**
 * @param {string} action the words of the form's button
 * @param {...Node} parts
 */
function show(action, ...parts) {
  one("#preview").replaceChildren(...parts);
  one("#paste-form .primary").textContent = action;
}

function forget() {
  previewed = "";
  show("Preview");
}

/** @param {Imported} imported */
function preview({ items, skipped, commands, notes }) {
  const fresh = items.filter((task) => task.new).length;
  const rows = items.slice(0, MOST).map((task) => {
    const remarks = [!task.new && "on the board already", task.parent && "subtask", task.after?.length && `waits on ${task.after.length}`];
    return make("li", {}, task.title, " ", make("small", {}, remarks.filter(Boolean).join(", ")));
  });
  const asides = [items.length > MOST && `And ${items.length - MOST} more.`, skipped > 0 && `Skipped as ended: ${skipped}.`, ...(notes ?? [])];
  previewed = fresh > 0 ? sent : "";
  show(
    fresh > 0 ? `Add ${tasks(fresh)}` : "Preview",
    make("strong", {}, fresh > 0 ? `${tasks(fresh)} will be added` : "Nothing would be added"),
    make("ol", { tabindex: "0" }, ...rows),
    ...(commands ?? []).map(({ role, command }) => make("p", { class: "small said" }, `Runs as ${role}: `, make("code", {}, command))),
    ...asides.filter(Boolean).map((words) => make("small", {}, String(words))),
  );
}

on("paste", "#quick-add input", (_, /** @type {ClipboardEvent} */ event) => {
  const text = event.clipboardData?.getData("text/plain") ?? "";
  if (!text.trim().includes("\n")) return;
  event.preventDefault();
  /** @type {HTMLTextAreaElement} */ (one("#paste textarea")).value = text;
  /** @type {HTMLDialogElement} */ (one("#paste")).showModal();
  forget();
  /** @type {HTMLFormElement} */ (one("#paste-form")).requestSubmit();
});

on("input", "#paste-form :is(textarea, input:not([type=checkbox]), select)", forget);

on("acting", "#paste-form", (_, /** @type {CustomEvent} */ { detail: input }) => {
  input.content = asBacklog(input.content ?? "");
  sent = JSON.stringify({ ...input, no_start: undefined });
  input.dry_run = sent !== previewed;
});

on("acted", "#paste-form", (_, /** @type {CustomEvent<Imported>} */ event) => {
  if (event.detail.dry_run) {
    event.preventDefault();
    preview(event.detail);
  } else {
    forget();
    toast(`Added ${tasks(event.detail.items.filter((task) => task.new).length)}.`);
  }
});

on("acted", "#quick-add", (form, /** @type {CustomEvent} */ { detail }) => {
  toast(`Added ${detail.id}.`);
  one("input", form).focus();
});
