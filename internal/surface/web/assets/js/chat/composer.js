// Writing and sending a message, to a task, to a session, or as the first of a new one.

import { changed } from "../kit/act.js";
import { all, on, one, whenShown } from "../kit/dom.js";
import { prefer } from "../kit/draft.js";
import { toast } from "../kit/notice.js";
import { refresh, refreshAll } from "../kit/region.js";
import { call } from "../kit/request.js";
import { showFiles, uploaded } from "./attach.js";
import { commandsOf, dismiss, steersList } from "./complete.js";
import { amend, attempt, draftOf } from "./outbox.js";

const field = () => /** @type {HTMLTextAreaElement} */ (one("#chat-text"));

/**
 * Carries out one of the composer's own commands, and reports whether the text was one.
 * @param {HTMLElement} form
 * @param {string} text
 */
async function obey(form, text) {
  const [, name, value] = /^\/(\S+)\s*(.*)$/s.exec(text.trim()) ?? [];
  if (!name || !(await commandsOf(form)).some((command) => command.name === name && command.source === "composer")) return false;
  if (["agent", "model", "mode"].includes(name)) {
    await choose(name, value);
    return true;
  }
  // /plan has no control to wait for.
  const control = name === "plan" ? undefined : await controlOf(name);
  if (control?.dataset.takes) await carryOut(control, value);
  else if (value) throw new Error(`/${name} takes nothing after it. Send it alone, and then the rest.`);
  else if (name === "plan") await choose("mode", "plan");
  else if (control) control.click();
  else throw new Error(`There is nothing to ${name}.`);
  return true;
}

/**
 * Finds a command's control. The page may be behind a turn that has just begun, so it is
 * brought up to date before there is said to be none.
 * @param {string} name
 * @returns {Promise<HTMLElement | undefined>}
 */
async function controlOf(name) {
  const find = () => all(`[data-slash="${CSS.escape(name)}"]`)[0];
  if (find()) return find();
  const over = new AbortController();
  await new Promise((resolve) => {
    // A busy agent can keep the page fetching for as long as it works.
    document.addEventListener("patched", () => find() && resolve(null), { signal: over.signal });
    refreshAll().then(resolve, resolve);
  });
  over.abort();
  return find();
}

/**
 * Calls the operation of a command that takes words, and shows what came of it.
 * @param {HTMLElement} control
 * @param {string} words
 */
async function carryOut(control, words) {
  const { op = "", input = "", takes = "" } = control.dataset;
  const { report, answer } = await call(op, { ...JSON.parse(input), [takes]: words });
  if (report) {
    toast(report);
  } else {
    one("#side-answer p").textContent = answer;
    /** @type {HTMLDialogElement} */ (one("#side-answer")).showModal();
  }
}

/**
 * Sets the agent, the model or the mode, or with no value opens their form.
 * @param {string} name
 * @param {string} value
 */
async function choose(name, value) {
  await refresh(one("#choices"));
  const { op = "", input = "" } = one("#choice-form").dataset;
  if (value) {
    await call(op, { ...JSON.parse(input), [name]: value });
    toast(`The ${name} is ${value} from the next run on.`);
  } else {
    one("#chat-choose").click();
    one(`#choice-form [name=${name}]`).focus();
  }
}

/**
 * Sends a message, and returns the id of the session that it began, if it began one.
 * @param {HTMLFormElement} form
 * @param {string} text
 * @param {import("./outbox.js").Attached[]} files
 */
async function post(form, text, files) {
  const { send = "", create, to, session } = form.dataset;
  const filled = [...new FormData(form)].filter(([name, value]) => name !== "text" && value);
  const { delivery: chosen = "", ...options } = Object.fromEntries(filled);
  const message = { text, session: session || undefined, attachments: files.map(({ name, blob }) => ({ name, blob })) };
  const { key, delivery } = attempt(form, [message, options], String(chosen));
  const made = create && (await call(create, { ...options, request_id: key })).id;
  await call(send, { ...message, id: made || to, delivery, request_id: key });
  return made;
}

/** @param {HTMLFormElement} form */
async function submit(form) {
  const text = field().value;
  if (!(await uploaded())) return;
  const { files } = draftOf(form);
  if (!text.trim() && !files.length) return;
  one(".problem", form).replaceChildren();
  const obeyed = await obey(form, text);
  const made = !obeyed && (await post(form, text, files));
  // What was typed or attached meanwhile is the next message's.
  if (field().value.startsWith(text)) field().value = field().value.slice(text.length);
  amend(form, { text: field().value, files: draftOf(form).files.filter((file) => obeyed || !files.includes(file)), attempt: undefined });
  showFiles(form);
  if (made) return location.assign(`/sessions/${encodeURIComponent(made)}`);
  for (const select of /** @type {HTMLSelectElement[]} */ (all("#delivery"))) select.selectedIndex = 0;
  form.dispatchEvent(new Event("sent", { bubbles: true }));
  changed();
}

on("submit", "#composer", async (form, event) => {
  event.preventDefault();
  if (form.hasAttribute("aria-busy")) return;
  form.setAttribute("aria-busy", "true");
  dismiss();
  try {
    await submit(/** @type {HTMLFormElement} */ (form));
  } catch (error) {
    const { message, cause } = /** @type {Error} */ (error);
    const lost = !(Number(cause) < 500) && draftOf(form).attempt;
    one(".problem", form).textContent = lost ? "The server did not confirm the message. Send it again: it won't arrive twice." : message;
  } finally {
    form.removeAttribute("aria-busy");
  }
});

on("keydown", "#chat-text", (_, /** @type {KeyboardEvent} */ event) => {
  // Safari ends a composition before its last key, which it marks with this code.
  if (event.isComposing || event.keyCode === 229) return;
  if (steersList(event)) return event.preventDefault();
  if (event.key === "Escape") one("#main").focus();
  if (event.key !== "Enter" || event.shiftKey || matchMedia("(pointer: coarse)").matches) return;
  event.preventDefault();
  field().form?.requestSubmit();
});

on("input", "#chat-text", () => amend(one("#composer"), { text: field().value }));

on("change", "#composer [name=workspace]", (select) => {
  const { value } = /** @type {HTMLSelectElement} */ (select);
  history.replaceState(null, "", `?${new URLSearchParams({ workspace: value })}`);
  prefer("workspace", value);
  refresh(one("#main"));
});

// With nothing changed there is nothing to save.
on("acting", "#choice-form", (form, /** @type {CustomEvent} */ event) => {
  if (Object.keys(event.detail).length > 1) return;
  event.preventDefault();
  form.closest("dialog")?.close();
});

// A turn may take a message while it is edited, and its form then goes. The edit must not.
/** @type {HTMLTextAreaElement[]} */
let edited = [];
document.addEventListener("patching", () => {
  edited = /** @type {HTMLTextAreaElement[]} */ (all("[open] [data-queued] textarea")).filter(({ value, defaultValue }) => value !== defaultValue);
});

whenShown(() => {
  for (const form of all("#composer:not([data-own-restored])")) {
    form.setAttribute("data-own-restored", "");
    field().value ||= draftOf(form).text;
    showFiles(form);
    if (form.dataset.create) field().focus();
  }
  for (const { value } of edited.splice(0).filter(({ isConnected }) => !isConnected && all("#composer").length)) {
    field().value = [field().value, value].filter(Boolean).join("\n\n");
    amend(one("#composer"), { text: field().value });
    toast("That message no longer waits. Your edit is in the composer.");
  }
});
