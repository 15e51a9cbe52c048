// Finding and making elements.

/** @typedef {{createHTML(html: string): string, createScriptURL(url: string): string}} Policy */

/** @type {Policy} */
const asIs = { createHTML: (html) => html, createScriptURL: (url) => url };
const trusted = /** @type {{trustedTypes?: {createPolicy(name: string, rules: Policy): Policy}}} */ (/** @type {unknown} */ (window));

/** The only way for a string to become markup. It is for the server's own answers alone. */
export const fromServer = trusted.trustedTypes?.createPolicy("reeve", asIs) ?? asIs;

/**
 * Parses HTML that the server rendered.
 * @param {string} html
 * @returns {DocumentFragment}
 */
export function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = fromServer.createHTML(html);
  return template.content;
}

/**
 * @param {string} selector
 * @param {ParentNode} [root]
 * @returns {HTMLElement[]}
 */
export function all(selector, root = document) {
  return /** @type {HTMLElement[]} */ ([...root.querySelectorAll(selector)]);
}

/**
 * Returns an element that must be there.
 * @param {string} selector
 * @param {ParentNode} [root]
 * @returns {HTMLElement}
 */
export function one(selector, root = document) {
  const found = root.querySelector(selector);
  if (!found) throw new Error(`the page has no ${selector}`);
  return /** @type {HTMLElement} */ (found);
}

/**
 * Makes an element. Strings among its children are text.
 * @param {string} tag
 * @param {Record<string, string>} attributes
 * @param {...(Node | string)} children
 * @returns {HTMLElement}
 */
export function make(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/**
 * Handles an event on every element that matches, now or later.
 * @template {Event} [E=Event]
 * @param {string} type
 * @param {string} selector
 * @param {(element: HTMLElement, event: E) => unknown} handle
 */
export function on(type, selector, handle) {
  const listener = (/** @type {Event} */ event) => {
    const element = event.target instanceof Element && event.target.closest(selector);
    if (element) handle(/** @type {HTMLElement} */ (element), /** @type {E} */ (event));
  };
  // Those that open and close things don't bubble.
  document.addEventListener(type, listener, type.endsWith("toggle") || type === "close");
}

/**
 * Runs now, and whenever the page has been patched.
 * @param {() => void} run
 */
export function whenShown(run) {
  document.addEventListener("patched", run);
  run();
}
