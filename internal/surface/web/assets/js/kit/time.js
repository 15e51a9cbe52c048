// Times in words, in the person's own zone.

import { all } from "./dom.js";

/**
 * @param {Date} time
 * @param {number} seconds since then
 */
function ago(time, seconds) {
  const span = Math.abs(seconds);
  if (span < 60) return "just now";
  if (span >= 7 * 86400) return time.toLocaleDateString(undefined, { month: "short", day: "numeric", year: span > 300 * 86400 ? "numeric" : undefined });
  const words = span < 3600 ? `${Math.floor(span / 60)}m` : span < 86400 ? `${Math.floor(span / 3600)}h` : `${Math.floor(span / 86400)}d`;
  return seconds < 0 ? `in ${words}` : `${words} ago`;
}

/** @param {number} seconds */
function elapsed(seconds) {
  if (seconds < 60) return `${Math.max(seconds, 0)}s`;
  return seconds < 3600 ? `${Math.floor(seconds / 60)}m ${seconds % 60}s` : `${Math.floor(seconds / 3600)}h ${Math.floor(seconds / 60) % 60}m`;
}

const inFull = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

/**
 * @param {ParentNode} root
 * @param {string} [which]
 */
export function wordTimes(root, which = "time[datetime]") {
  for (const element of all(which, root)) {
    const time = new Date(element.getAttribute("datetime") ?? "");
    const seconds = Math.floor((Date.now() - time.getTime()) / 1000);
    const isNear = element.hasAttribute("data-due") && Math.abs(seconds) < 60;
    const words = element.hasAttribute("data-elapsed") ? elapsed(seconds) : isNear ? "within a minute" : ago(time, seconds);
    if (element.textContent !== words) element.textContent = words;
    element.title ||= inFull.format(time);
  }
}

wordTimes(document);
setInterval(() => wordTimes(document, "time[data-elapsed]"), 1000);
setInterval(() => wordTimes(document), 30000);
