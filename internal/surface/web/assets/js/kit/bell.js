// The count in the tab's title, and the browser's notifications.

import { all, fromServer, on, one, whenShown } from "./dom.js";
import { keep, recall } from "./draft.js";
import { toast } from "./notice.js";
import { refresh } from "./region.js";

const counts = new BroadcastChannel("reeve count");
const worker = navigator.serviceWorker?.register(fromServer.createScriptURL("/worker.js")).catch(() => null);
const canNotify = () => "Notification" in window && Notification.permission === "granted" && !recall("muted");

let title = document.title;
let count = "";

function retitle() {
  const { count: now = "0" } = one("#bell").dataset;
  document.title = now === "0" ? title : `(${now}) ${title}`;
  if (count && now !== count) counts.postMessage(now);
  if (now !== count) navigator.setAppBadge?.(Number(now)).catch(() => {});
  count = now;
}

/** The items that this tab has seen. It starts with those that were there when the page was opened. */
const seen = new Set(notices().map(({ id }) => id));

/** @returns {{id: string, title: string, body: string}[]} */
function notices() {
  return JSON.parse(one("#bell").dataset.notices ?? "[]");
}

async function notify() {
  const unseen = notices().filter(({ id }) => !seen.has(id));
  for (const { id } of unseen) seen.add(id);
  if (document.hasFocus() || !canNotify()) return;
  // The tag makes one notification of those that several tabs show.
  for (const { id, title, body } of unseen) (await worker)?.showNotification(title, { body, tag: id });
}

function labelSwitch() {
  for (const button of all("[data-notify]")) {
    button.textContent = canNotify() ? "Turn off notifications" : "Turn on notifications";
  }
}

on("click", "[data-notify]", async () => {
  const wasOn = canNotify();
  keep("muted", wasOn ? "yes" : "");
  if (!wasOn && "Notification" in window) await Notification.requestPermission();
  labelSwitch();
  if (wasOn || canNotify()) toast(wasOn ? "Notifications are off." : "Notifications are on, while a tab of Reeve is open.");
  else toast("This browser won't show notifications. Allow them in its settings for this site, which needs HTTPS or localhost.", "bad");
});

document.addEventListener("patched", (event) => {
  const { target, detail } = /** @type {CustomEvent<DocumentFragment>} */ (event);
  if (target === one("#main")) title = detail.querySelector("title")?.textContent ?? title;
});
counts.addEventListener("message", ({ data }) => data === count || refresh(one("#bell")));
whenShown(() => {
  retitle();
  labelSwitch();
  notify();
});
