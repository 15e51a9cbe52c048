// The small behaviours of the shared parts: menus, dialogs, copying, filters and the theme.

import { all, on, one } from "./dom.js";
import { prefer } from "./draft.js";
import { toast } from "./notice.js";

/** The room, in pixels, that a menu leaves to the window's edge. */
const MARGIN = 8;

on("beforetoggle", ".menu", (menu, /** @type {ToggleEvent} */ event) => {
  if (event.newState !== "open") return;
  const { top, bottom, left, right } = one(`[popovertarget="${CSS.escape(menu.id)}"]`).getBoundingClientRect();
  const { clientWidth: width, clientHeight: height } = document.documentElement;
  const [below, leftwards] = [top < height * 0.6, left > width / 2];
  Object.assign(menu.style, {
    top: below ? `${bottom + 4}px` : "", bottom: below ? "" : `${height - top + 4}px`,
    left: leftwards ? "" : `${left}px`, right: leftwards ? `${width - right}px` : "",
    maxHeight: `${(below ? height - bottom : top) - 2 * MARGIN}px`,
  });
});
on("click", ".menu :is(a, button)", (item) => /** @type {HTMLElement | null} */ (item.closest(":popover-open"))?.hidePopover());

on("click", "[data-open]", ({ dataset }) => /** @type {HTMLDialogElement} */ (one(`#${CSS.escape(dataset.open ?? "")}`)).showModal());
on("click", "[data-close]", (button) => button.closest("dialog")?.close());

on("click", "[data-copy]", async ({ dataset: { copy = "" } }) => {
  try {
    await navigator.clipboard.writeText(copy);
    toast("Copied.");
  } catch {
    toast("This browser won't let the page copy. Select the text instead.", "bad");
  }
});

on("change", "form[data-auto] :is(select, [type=checkbox], [type=radio], [type=date])", (control) => control.closest("form")?.requestSubmit());

on("click", "[data-set-theme]", ({ dataset: { setTheme = "" } }) => {
  prefer("theme", setTheme);
  document.documentElement.dataset.theme = setTheme;
});

for (const current of all(".tabs [aria-current], .switch [aria-current]")) {
  const bar = /** @type {HTMLElement} */ (current.parentElement);
  bar.scrollLeft = current.offsetLeft - bar.offsetLeft - (bar.clientWidth - current.offsetWidth) / 2;
}
