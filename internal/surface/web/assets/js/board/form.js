// The form for a new task: its choices follow the workspace, and its files are stored as they are chosen.

import { on, one } from "../kit/dom.js";
import { prefer } from "../kit/draft.js";
import { refresh } from "../kit/region.js";
import { call } from "../kit/request.js";

/** @type {{name: string, blob: string}[]} */
let attachments = [];

on("change", "#new-task [name=workspace]", (select) => {
  const { value } = /** @type {HTMLSelectElement} */ (select);
  const address = new URL(location.href);
  address.searchParams.set("workspace", value);
  history.replaceState(null, "", address);
  prefer("workspace", value);
  refresh(one("#main"));
});

on("change", "[data-upload]", async (element) => {
  const picker = /** @type {HTMLInputElement} */ (element);
  attachments = [];
  one("#new-task .problem").replaceChildren();
  picker.setCustomValidity("The files are still being uploaded.");
  try {
    for (const file of picker.files ?? []) attachments.push({ name: file.name, blob: (await call(picker.dataset.upload ?? "", {}, file)).hash });
  } catch (error) {
    [attachments, picker.value] = [[], ""];
    one("#new-task .problem").textContent = /** @type {Error} */ (error).message;
  }
  picker.setCustomValidity("");
});

on("acting", "#new-task", (_, /** @type {CustomEvent} */ { detail }) => Object.assign(detail, { attachments }));
