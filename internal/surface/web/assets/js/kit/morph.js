// Patching an element to be like another, so that focus, selection, scrolling and typed text stay.
//
// The server has no say over: what is inside [data-keep]; a [data-guest], which a script has put
// there; whether a fold or a dialog is open; aria-busy, style, and attributes named data-own-*.

/** @param {string} name */
const isOwn = (name) => name === "open" || name === "aria-busy" || name === "style" || name.startsWith("data-own-");

/** @param {Node} node */
const keyOf = (node) => (node instanceof Element ? `${node.nodeName}#${node.getAttribute("id") ?? ""}` : node.nodeName);

/** @param {Node} node */
const isGuest = (node) => node instanceof Element && node.hasAttribute("data-guest");

/**
 * Patches a region with what the server has for it.
 * @param {Element} old
 * @param {Element} fresh
 */
export function morph(old, fresh) {
  const focused = document.activeElement;
  copyAttributes(old, fresh);
  if (old.hasAttribute("data-merge")) merge(old, fresh);
  else patchChildren(old, fresh);
  if (focused instanceof HTMLElement && focused !== document.activeElement) {
    const same = focused.isConnected ? focused : document.getElementById(focused.id);
    same?.focus({ preventScroll: true });
  }
}

/**
 * @param {Node} old
 * @param {Node} fresh
 */
function patch(old, fresh) {
  if (!(old instanceof Element && fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
  } else if (!fresh.matches("[data-keep], [data-merge]")) {
    const moved = old.getAttribute("data-src") !== fresh.getAttribute("data-src");
    const loadsItself = fresh.matches("[data-lazy]:not([data-own-loaded])") && old.hasAttribute("data-own-loaded");
    if (moved && loadsItself) old.setAttribute("data-own-outdated", "");
    if (fresh.hasAttribute("data-own-loaded")) old.setAttribute("data-own-loaded", "");
    copyAttributes(old, fresh);
    if (!loadsItself) patchChildren(old, fresh);
  }
}

/**
 * @param {Element} old
 * @param {Element} fresh
 */
function copyAttributes(old, fresh) {
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && !isOwn(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value && !isOwn(name)) old.setAttribute(name, value);
  }
}

/**
 * Pairs children by their ids, and those that have none in their order.
 * @param {Element} old
 * @param {Element} fresh
 */
function patchChildren(old, fresh) {
  const spare = Map.groupBy([...old.childNodes].filter((child) => !isGuest(child)).reverse(), keyOf);
  const wanted = [...fresh.childNodes].map((child) => {
    const twin = spare.get(keyOf(child))?.pop();
    if (twin) patch(twin, child);
    return twin ?? child;
  });
  for (const child of [...spare.values()].flat()) child.remove();
  let next = old.firstChild;
  for (const child of wanted) {
    while (next && isGuest(next)) next = next.nextSibling;
    if (child === next) next = next.nextSibling;
    else old.insertBefore(child, next);
  }
}

/**
 * @param {Element} old
 * @param {Element} fresh
 */
function merge(old, fresh) {
  for (const child of [...fresh.children]) {
    const twin = document.getElementById(child.id);
    if (twin) patch(twin, child);
    else old.append(child);
  }
}
