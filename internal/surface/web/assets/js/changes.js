// Reviewing a diff: comments on lines, viewed marks, and moving by keyboard.

import { all, on, one, whenShown } from "./kit/dom.js";
import { forgetDrafts, keep, prefer, recall, restoreDrafts } from "./kit/draft.js";

const task = () => /** @type {HTMLElement | null} */ (document.querySelector(".changes"))?.dataset.task;

/** @type {WeakMap<Element, HTMLElement>} */
const commenting = new WeakMap();

/** @type {Set<Element | null>} */
const unsent = new Set();
/** @type {Element | null} */
let focused = null;

// A comment whose file has left the diff goes to the top, and is not lost.
document.addEventListener("patching", () => (focused = document.activeElement));
whenShown(() => {
  for (const form of unsent) {
    if (!form || form.isConnected) continue;
    document.querySelector(".diff-bar")?.after(form);
    if (form.contains(focused)) one("textarea", form).focus();
  }
});

/**
 * Opens the form for a line, or for a whole file. It is tied to the trees that the person reads,
 * so that it stays on its line even if the agent changes the file meanwhile.
 * @param {HTMLElement} button
 */
function comment(button) {
  let form = commenting.get(button);
  if (!form?.isConnected) {
    const { line, side = "" } = button.dataset;
    const file = /** @type {HTMLElement} */ (button.closest("[data-file]"));
    const { from, to } = /** @type {HTMLElement} */ (button.closest("[data-to]")).dataset;
    form = /** @type {HTMLElement} */ (one("form", /** @type {HTMLTemplateElement} */ (one("#comment-form")).content).cloneNode(true));
    // With the line after the name, a name that itself ends in a colon and digits is read right.
    form.dataset.input = JSON.stringify({ ...JSON.parse(form.dataset.input ?? ""), file: `${file.dataset.file}:${line}`, side, from, to });
    one("textarea", form).dataset.draft = `comment ${task()} ${file.dataset.file} ${side} ${line}`;
    if (line === "0") /** @type {HTMLDetailsElement} */ (one("details", file)).open = true;
    (button.closest(".diff > *") ?? one("summary", file)).after(form);
    form.addEventListener("closed", () => button.focus({ preventScroll: true }));
    commenting.set(button, form);
    unsent.add(form);
    restoreDrafts();
  }
  one("textarea", form).focus();
}

/** @param {Element | null} form */
function close(form) {
  form?.dispatchEvent(new Event("closed"));
  form?.remove();
  unsent.delete(form);
}

on("click", "[data-line]", comment);
on("acted", ".changes form[data-guest]", close);
on("click", "[data-drop]", (button) => {
  forgetDrafts(/** @type {Element} */ (button.closest("form")));
  close(button.closest("form"));
});

/**
 * The content that each file had when it was marked as viewed. A mark lapses when the file changes.
 * @returns {Map<string | undefined, string | undefined>}
 */
const marks = () => new Map(JSON.parse(recall(`viewed ${task()}`) || "[]"));

function showMarks() {
  const files = all(".diff-file[data-item]");
  const viewed = marks();
  for (const file of files) {
    const is = viewed.get(file.dataset.file) === file.dataset.content;
    if (is !== file.hasAttribute("data-own-viewed")) /** @type {HTMLDetailsElement} */ (one("details", file)).open = !is;
    /** @type {HTMLInputElement} */ (one("[data-viewed]", file)).checked = is;
    for (const element of [file, ...all(`.diff-tree [href="#${file.id}"]`)]) element.toggleAttribute("data-own-viewed", is);
  }
  const count = files.filter((file) => file.hasAttribute("data-own-viewed")).length;
  document.querySelector("#viewed-count")?.replaceChildren(count ? `${count} viewed` : "");
}

on("change", "[data-viewed]", (box) => {
  const file = /** @type {HTMLElement} */ (box.closest("[data-file]"));
  const viewed = marks();
  if (/** @type {HTMLInputElement} */ (box).checked) viewed.set(file.dataset.file, file.dataset.content);
  else viewed.delete(file.dataset.file);
  keep(`viewed ${task()}`, JSON.stringify([...viewed]));
  showMarks();
  file.scrollIntoView({ block: "nearest" });
});
whenShown(showMarks);

on("click", ".diff-tree a", (link) => {
  /** @type {HTMLDetailsElement} */ (one(`${link.getAttribute("href")} details`)).open = true;
});
on("click", "[data-layouts] a", (link) => prefer("diff", new URL(/** @type {HTMLAnchorElement} */ (link).href).searchParams.get("layout") ?? ""));

/**
 * Moves the focus to the nearest of some lines that lies before or after it.
 * @param {HTMLElement[]} lines
 * @param {boolean} forwards
 */
function moveAmong(lines, forwards) {
  const from = document.activeElement?.closest(".changes *");
  const beyond = forwards ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
  const ahead = lines.filter((line) => (!from || from.compareDocumentPosition(line) & beyond) && line.checkVisibility());
  const next = ahead.at(forwards ? 0 : -1);
  next?.focus({ preventScroll: true });
  next?.scrollIntoView({ block: "center" });
}

/** @param {Element | null} row */
const isChange = (row) => !!row?.matches(".added, .deleted, :has(> .added, > .deleted)");

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (!(target instanceof HTMLElement) || event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog:modal")) return;
  if (key === "Escape" && target.matches("form[data-guest] *")) {
    close(target.closest("form"));
  } else if ((key === "ArrowDown" || key === "ArrowUp") && target.matches(".diff .at")) {
    moveAmong(all(".diff button.at"), key === "ArrowDown");
  } else if ((key === "n" || key === "p") && !target.matches("textarea, select, input:not([type=checkbox])")) {
    const starts = all(".diff > *").filter((row) => isChange(row) && !isChange(row.previousElementSibling));
    moveAmong(starts.map((row) => one(".at", row)), key === "n");
  } else {
    return;
  }
  event.preventDefault();
});
