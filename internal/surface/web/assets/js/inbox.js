// Enter opens the item that has the focus. On a control inside it, the key stays that control's.

import { on, one } from "./kit/dom.js";

on("keydown", ".entry", (entry, /** @type {KeyboardEvent} */ { key, target }) => {
  if (key === "Enter" && target === entry) one("h3 a", entry).click();
});
