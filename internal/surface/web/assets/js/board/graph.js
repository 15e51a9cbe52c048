// The lines of the task that is pointed at, or has the focus, stand out from the rest.

import { all, on } from "../kit/dom.js";

for (const type of ["pointerover", "focusin"]) {
  on(type, ".graph", (graph, { target }) => {
    const id = target instanceof Element && target.closest("[data-node]")?.getAttribute("data-node");
    for (const link of all("[data-ends]", graph)) link.toggleAttribute("data-own-traced", link.matches(`[data-ends~="${id}"]`));
  });
}
