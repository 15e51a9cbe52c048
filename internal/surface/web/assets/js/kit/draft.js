// Text in a control with data-draft outlives a reload, under that name, until its form has been sent.

import { all, on, whenShown } from "./dom.js";

/**
 * The text of the settings may hold a key, and so lasts only as long as its tab.
 * @param {string} name
 */
const storeFor = (name) => (/^(draft|base) settings\b/.test(name) ? sessionStorage : localStorage);

/**
 * Returns what this browser has kept under a name.
 * @param {string} name
 * @returns {string}
 */
export function recall(name) {
  try {
    return storeFor(name).getItem(name) ?? "";
  } catch {
    return ""; // The browser's storage is turned off.
  }
}

/**
 * Keeps text in this browser, or forgets the name if there is none.
 * @param {string} name
 * @param {string} text
 */
export function keep(name, text) {
  try {
    if (text) storeFor(name).setItem(name, text);
    else storeFor(name).removeItem(name);
  } catch {
    // The storage is full or turned off, and the text is still on the page.
  }
}

/**
 * Keeps a choice that the server needs to render pages. See Request.Preference.
 * @param {string} name
 * @param {string} value
 */
export function prefer(name, value) {
  document.cookie = `reeve-${name}=${value}; path=/; max-age=31536000; samesite=lax`;
}

/** @param {ParentNode} form */
export function forgetDrafts(form) {
  for (const control of all("[data-draft]", form)) keep(`draft ${control.dataset.draft}`, "");
}

/** Fills the controls that are new on the page. */
export function restoreDrafts() {
  for (const control of /** @type {HTMLInputElement[]} */ (all("[data-draft]:not([data-own-restored])"))) {
    control.setAttribute("data-own-restored", "");
    const draft = recall(`draft ${control.dataset.draft}`);
    if (draft) control.value = draft;
  }
}

on("input", "[data-draft]", (control) => keep(`draft ${control.dataset.draft}`, /** @type {HTMLInputElement} */ (control).value));
on("acted", '[data-op="DELETE /v1/signin"]', () => [localStorage, sessionStorage].forEach((store) => store.clear()));
whenShown(restoreDrafts);
