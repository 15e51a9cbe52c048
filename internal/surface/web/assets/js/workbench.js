// The Run tab: earlier commands by the arrow keys, output that keeps coming, and the way to a preview.

import { all, on, one } from "./kit/dom.js";
import { refresh } from "./kit/region.js";

/** A command that another process runs sends this page no signals, so it is looked at this often, in milliseconds. */
const LOOK_EVERY = 2000;

/** How far back the arrow keys have gone, and what was typed before that. */
let back = 0;
let typed = "";

on("keydown", "#exec-command", (element, /** @type {KeyboardEvent} */ event) => {
  const input = /** @type {HTMLInputElement} */ (element);
  const step = { ArrowUp: 1, ArrowDown: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  if (back === 0) typed = input.value;
  const scripts = [typed, ...new Set(all("[data-script]").flatMap(({ dataset }) => dataset.script || []))];
  back = Math.min(Math.max(back + step, 0), scripts.length - 1);
  input.value = scripts[back];
});
on("input", "#exec-command", () => (back = 0));

// With no number in its address, the page shows the latest command.
on("acted", "#exec, #again, #dev-server form", () => {
  back = 0;
  history.replaceState(null, "", location.pathname);
});

on("acted", "#preview", (_, /** @type {CustomEvent<{url: string}>} */ { detail }) => window.open(detail.url, "_blank", "noopener,noreferrer"));

setInterval(() => {
  if (!document.hidden && document.querySelector("[data-running]")) refresh(one("#main"));
}, LOOK_EVERY);
