// Files that are picked, dropped or pasted are stored at once, so that a draft need keep only their names.

import { all, make, on, one } from "../kit/dom.js";
import { call } from "../kit/request.js";
import { amend, draftOf } from "./outbox.js";

/** @type {File[]} */
let waiting = [];
let uploads = Promise.resolve(true);

/** Waits for the files that are on their way, and reports whether the last of them arrived. */
export const uploaded = () => (waiting.length ? uploads : Promise.resolve(true));

/** @param {HTMLElement} form */
export function showFiles(form) {
  const chips = draftOf(form).files.map(({ name, blob, image }, at) => {
    const remove = make("button", { type: "button", class: "quiet square", "aria-label": `Remove ${name}`, "data-detach": String(at) }, "×");
    const preview = image ? [make("img", { src: `/v1/blobs/${encodeURIComponent(blob)}`, alt: "" })] : [];
    return make("span", { class: "chat-file" }, ...preview, make("span", { class: "clip" }, name), remove);
  });
  const coming = waiting.map(({ name }) => make("span", { class: "chat-file muted" }, make("span", { class: "clip" }, `Uploading ${name}…`)));
  one("#chat-attached", form).replaceChildren(...chips, ...coming);
}

/**
 * @param {HTMLElement} form
 * @param {File} file
 */
async function upload(form, file) {
  const { route = "", most, largest } = one("#chat-picker", form).dataset;
  if (draftOf(form).files.length >= Number(most)) throw new Error(`A message takes at most ${most} files.`);
  if (file.size > Number(largest)) throw new Error(`It is larger than ${Number(largest) >> 20} MiB. Put it in the workspace, and name it with @.`);
  // A folder is dropped as a file that can't be read, and sending that looks like a lost connection.
  if (!(await file.slice(0, 1).arrayBuffer().catch(() => null))) throw new Error("It is a folder, or can't be read. Attach only files.");
  const { hash } = await call(route, {}, file);
  amend(form, { files: [...draftOf(form).files, { name: file.name, blob: hash, image: /^image\/(png|jpeg|gif|webp)$/.test(file.type) }] });
}

/** @param {Iterable<File>} files */
function attach(files) {
  const form = one("#composer");
  one(".problem", form).replaceChildren();
  if (!waiting.length) uploads = Promise.resolve(true);
  for (const file of files) {
    waiting.push(file);
    uploads = uploads.then(async (soFar) => {
      try {
        await upload(form, file);
        return soFar;
      } catch (error) {
        one(".problem", form).textContent = `${file.name} is not attached. ${/** @type {Error} */ (error).message}`;
        return false;
      } finally {
        waiting = waiting.filter((other) => other !== file);
        showFiles(form);
      }
    });
  }
  showFiles(form);
}

on("click", "#chat-attach", () => one("#chat-picker").click());
on("change", "#chat-picker", (element) => {
  const picker = /** @type {HTMLInputElement} */ (element);
  attach([...(picker.files ?? [])]);
  picker.value = "";
});
on("paste", "#chat-text", (_, /** @type {ClipboardEvent} */ event) => {
  // A spreadsheet copies a picture of its cells along with their text.
  const { files = [], types = [] } = event.clipboardData ?? {};
  if (!files.length || (types.includes("text/plain") && types.includes("text/html"))) return;
  event.preventDefault();
  attach(files);
});
for (const type of ["dragover", "drop"]) {
  on(type, "#main", (_, /** @type {DragEvent} */ event) => {
    if (!event.dataTransfer?.types.includes("Files") || !all("#composer").length) return;
    event.preventDefault();
    if (type === "drop") attach(event.dataTransfer.files);
  });
}
on("click", "[data-detach]", ({ dataset }) => {
  const form = one("#composer");
  amend(form, { files: draftOf(form).files.toSpliced(Number(dataset.detach), 1) });
  showFiles(form);
  one("#chat-text").focus();
});
