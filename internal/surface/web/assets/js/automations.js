// The automations' pages: the form's choices and its next times, mistakes by line, and what a run would do.

import { all, make, on, one, whenShown } from "./kit/dom.js";
import { toast } from "./kit/notice.js";
import { refresh } from "./kit/region.js";
import { report } from "./settings/editor.js";

/** @typedef {{summary: string, skipped?: string, action?: string, text?: string}} Rehearsal */

const NOTHING = "There is nothing new to fire for.";

/** @param {string} selector */
const valueOf = (selector) => /** @type {HTMLInputElement} */ (one(selector)).value.trim();

/** Shows only the fields that count, and the next times of what is typed. */
function show() {
  for (const set of all("[data-choice]")) set.toggleAttribute("disabled", !set.dataset.values?.split(" ").includes(valueOf(`#${set.dataset.choice}`)));
  const times = document.getElementById("times");
  if (!times) return;
  const asked = new URLSearchParams({ cron: valueOf("[name=cron]"), tz: valueOf("[name=tz]") }).toString();
  if (times.dataset.ownAsked === asked) return;
  Object.assign(times.dataset, { ownAsked: asked, src: `/automations/new/times?${asked}` });
  refresh(times);
}

for (const zone of all("[name=tz]")) /** @type {HTMLInputElement} */ (zone).value ||= Intl.DateTimeFormat().resolvedOptions().timeZone;
on("input", "#new-automation", (form) => {
  one(".problem", form).replaceChildren();
  show();
});
whenShown(show);

// The lines are those of a definition that the form does not show.
on("refused", "#new-automation", (form, /** @type {CustomEvent} */ event) => {
  event.preventDefault();
  one(".problem", form).textContent = event.detail.replace(/^.*?\.yaml:\d+: /gm, "");
});

on("refused", "form[data-editor]", (_, /** @type {CustomEvent} */ event) => {
  event.preventDefault();
  report("bad", event.detail.split("\n"));
});
on("click", "[data-rebase]", () => one("#verdict").replaceChildren());

/** @param {Rehearsal} rehearsal */
function draw({ summary, skipped, action, text = "" }) {
  const verdict = make("p", { class: `notice said ${skipped ? "warn" : "good"}` }, skipped ? `It would be skipped, as ${skipped}.` : `It would ${action}`, make("br", {}), make("small", {}, `The occasion: ${summary}`));
  return text.trim() ? [verdict, make("pre", { class: "output", tabindex: "0" }, text.trim())] : [verdict];
}

on("acting", "#trial", () => one("#rehearsals").replaceChildren());
on("acted", "#trial, [data-fires]", (_, /** @type {CustomEvent} */ { detail: { firings, rehearsals } }) => {
  if (rehearsals) one("#rehearsals").append(...rehearsals.flatMap(draw));
  else if (firings.length !== 1) toast(firings.length ? `It fired ${firings.length} times.` : NOTHING);
  else if (["failed", "skipped"].includes(firings[0].state)) toast(`It ${firings[0].state === "failed" ? "failed" : "was skipped"}: ${firings[0].reason}`, "bad");
  else toast(firings[0].task ? `It made ${firings[0].task}.` : `It fired, and is ${firings[0].state}.`);
});
