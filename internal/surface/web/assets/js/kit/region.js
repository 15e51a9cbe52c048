// Fetching again the parts of a page that are outdated. See ui.Region.

import { all, make, parse, whenShown } from "./dom.js";
import { morph } from "./morph.js";
import { reasonOf } from "./request.js";
import { wordTimes } from "./time.js";

/** A region rests between fetches for this many milliseconds, or twice as long as the last one took. */
const REST = 120;

/** @type {WeakMap<HTMLElement, {again: boolean, done: Promise<void>}>} */
const fetching = new WeakMap();
/** @type {Promise<unknown>} */
let held = Promise.resolve();

/**
 * Keeps the page as it is, during a drag for one, until the returned function is called.
 * @returns {() => void}
 */
export function hold() {
  let release = () => {};
  held = Promise.all([held, new Promise((resolve) => (release = () => resolve(null)))]);
  return release;
}

/**
 * Fetches a region, after any fetch of it that is under way.
 * @param {HTMLElement} region
 * @returns {Promise<void>}
 */
export function refresh(region) {
  const running = fetching.get(region);
  if (running) {
    running.again = true;
    return running.done;
  }
  const state = { again: true, done: Promise.resolve() };
  fetching.set(region, state);
  state.done = (async () => {
    try {
      while (state.again && region.isConnected) {
        await held;
        const began = performance.now();
        state.again = false;
        await load(region);
        if (state.again) await new Promise((resume) => setTimeout(resume, Math.max(REST, 2 * (performance.now() - began))));
      }
    } finally {
      fetching.delete(region);
    }
  })();
  return state.done;
}

/** @param {HTMLElement} region */
async function load(region) {
  const source = () => region.dataset.src || location.pathname + location.search;
  const [from, heldBefore] = [source(), held];
  let answer, body;
  try {
    answer = await fetch(from, { headers: { "Reeve-Refetch": "1" } });
    body = await answer.text();
  } catch {
    return; // The stream notices a lost connection, and everything is fetched once it heals.
  }
  // An answer from before a hold would undo what the person did during it.
  if (held !== heldBefore || answer.status === 429) return void refresh(region);
  if (from !== source()) return;
  region.querySelector(":scope > .unfetched")?.remove();
  if (!answer.ok) {
    if (answer.status !== 503) region.prepend(make("p", { class: "notice bad unfetched" }, reasonOf(answer, body)));
    return;
  }
  const page = parse(body);
  const fresh = page.getElementById(region.id);
  if (fresh) {
    wordTimes(fresh);
    region.setAttribute("data-own-loaded", "");
    region.dispatchEvent(new CustomEvent("patching", { bubbles: true }));
    morph(region, fresh);
    region.dispatchEvent(new CustomEvent("patched", { bubbles: true, detail: page }));
  }
}

/** Lists the regions that show something which may change. A tab that nobody sees keeps only its count fresh. */
function regions() {
  // One that is being loaded may have been read before the change.
  const shown = all("[data-src]:not([data-fixed])").filter((region) => region.matches(":not([data-lazy]), [data-own-loaded]") || fetching.has(region));
  return document.hidden ? shown.filter((region) => region.id === "bell") : shown;
}

/** Fetches every region. */
export async function refreshAll() {
  await Promise.all(regions().map(refresh));
}

/**
 * Fetches the regions that watch for an event.
 * @param {{session: string, type: string}} event
 */
export function outdate({ session, type }) {
  for (const region of regions()) {
    const { on = "", of } = region.dataset;
    const watched = on.split(" ").some((name) => type === name || type.startsWith(`${name}.`));
    if (watched && (!of || of.split(" ").includes(session))) refresh(region);
  }
}

const nearView = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) {
      if (isIntersecting && !target.hasAttribute("data-own-loaded")) refresh(/** @type {HTMLElement} */ (target));
    }
  },
  /** @type {IntersectionObserverInit} */ ({ rootMargin: "600px", scrollMargin: "600px" }),
);

whenShown(() => {
  nearView.disconnect();
  for (const region of all("[data-lazy]:not([data-own-loaded])")) nearView.observe(region);
  for (const region of all("[data-own-outdated]")) {
    region.removeAttribute("data-own-outdated");
    refresh(region);
  }
});
