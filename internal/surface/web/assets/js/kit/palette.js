// The command palette: the page's elements that have data-command, and what the server finds.

import { all, make, on, one, parse } from "./dom.js";
import { nameOf, usable, use } from "./keys.js";

const dialog = /** @type {HTMLDialogElement} */ (one("#palette"));
const box = /** @type {HTMLInputElement} */ (one("input", dialog));
const list = one("#palette-list");

/** @type {HTMLElement[]} */
let commands = [];
let search = new AbortController();

function open() {
  if (document.querySelector("dialog:modal")) return;
  const offered = usable("[data-command]");
  commands = [...offered.filter((element) => element.closest("main")), ...offered.filter((element) => !element.closest("main"))];
  box.value = "";
  dialog.showModal();
  find();
}

/** @param {HTMLElement} command */
function optionFor(command) {
  const { key } = command.dataset;
  const option = make("div", {}, make("span", { class: "grow clip" }, nameOf(command)), key ? make("kbd", {}, key) : "");
  option.addEventListener("click", () => {
    dialog.close();
    use(command);
  });
  return option;
}

async function find() {
  search.abort();
  search = new AbortController();
  const words = box.value.toLowerCase().split(/\s+/).filter(Boolean);
  list.replaceChildren(...commands.filter((command) => words.every((word) => nameOf(command).toLowerCase().includes(word))).map(optionFor));
  select(0);
  if (words.length === 0) return;
  try {
    const answer = await fetch(`/palette?${new URLSearchParams({ q: box.value })}`, { signal: search.signal });
    if (answer.ok) list.append(parse(await answer.text()));
  } catch {
    return; // Later words have overtaken these, or the connection is lost.
  }
  if (list.childElementCount === 0) list.append(make("div", { class: "muted", "aria-disabled": "true" }, "Nothing matches."));
  select(Math.max(selected(), 0));
}

const selected = () => all(":scope > *", list).findIndex((option) => option.ariaSelected === "true");

/** @param {number} index */
function select(index) {
  const options = all(":scope > *", list);
  const chosen = options.at(index % options.length);
  options.forEach((option, i) => Object.assign(option, { id: `option-${i}`, role: "option", tabIndex: -1, ariaSelected: String(option === chosen) }));
  box.setAttribute("aria-activedescendant", chosen?.id ?? "");
  chosen?.scrollIntoView({ block: "nearest" });
}

on("click", "#search", open);
box.addEventListener("input", find);
box.addEventListener("keydown", (event) => {
  if (event.key === "ArrowDown" || event.key === "ArrowUp") select(selected() + (event.key === "ArrowDown" ? 1 : -1));
  else if (event.key === "Enter" && !event.isComposing) all(":scope > *", list)[selected()]?.click();
  else return;
  event.preventDefault();
});
addEventListener("keydown", (event) => {
  if (event.key !== "k" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  if (dialog.open) dialog.close();
  else open();
});
if (navigator.userAgent.includes("Mac")) one("#search kbd").textContent = "⌘ K";
