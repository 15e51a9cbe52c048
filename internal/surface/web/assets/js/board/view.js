// Changing what the board shows without leaving the page: the filter, and how deep each column is.

import { all, on, one, whenShown } from "../kit/dom.js";
import { prefer } from "../kit/draft.js";
import { refresh } from "../kit/region.js";

/** @param {string} address */
function show(address) {
  history.replaceState(null, "", address);
  refresh(one("#main"));
}

/** @param {HTMLElement} form */
function filter(form) {
  const given = [...new FormData(/** @type {HTMLFormElement} */ (form))].map(([name, value]) => [name, String(value).trim()]);
  const query = new URLSearchParams(given.filter(([, value]) => value)).toString();
  show(location.pathname + (query && `?${query}`));
}

on("input", "#filters", filter);
on("submit", "#filters", (form, event) => {
  event.preventDefault();
  filter(form);
});

/** @param {Element} link the one at a column's end, which leads to the board with that column deeper */
const deepen = (link) => show(link.getAttribute("href") ?? "");

const nearEnd = new IntersectionObserver(
  (entries) => {
    // Each link knows the other columns as they were, so one goes at a time.
    const reached = entries.find(({ isIntersecting }) => isIntersecting);
    if (reached) deepen(reached.target);
  },
  /** @type {IntersectionObserverInit} */ ({ scrollMargin: "120px 0px" }),
);
whenShown(() => {
  nearEnd.disconnect();
  for (const link of all("[data-more]")) nearEnd.observe(link);
});
on("click", "[data-more]", (link, event) => {
  event.preventDefault();
  deepen(link);
});

on("change", "select[data-usual]", (select) => prefer("workspace", /** @type {HTMLSelectElement} */ (select).value));
