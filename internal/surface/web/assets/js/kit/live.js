// The stream that tells the page what has changed. Each of its events is also dispatched on the
// document as "live", for a page's own scripts.
//
// A browser opens only six connections to a server. So a tab that is out of sight gives its stream
// up, but for one, which keeps watch for all of them.

import { tabs } from "./act.js";
import { make, one, whenShown } from "./dom.js";
import { outdate, refreshAll } from "./region.js";

/** @typedef {{session: string, seq: number, type: string, position: number, data: any}} LiveEvent */

/** In milliseconds: a stream is silent for at most 15 seconds, and tries come at most this far apart. */
const SILENCE = 35000;
const LONGEST_WAIT = 4000;

const main = one("#main");
const root = document.documentElement;
let watching = !navigator.locks;
let following = { url: "", stop: new AbortController() };
let isFirst = true;

/** Opens, changes or closes the stream, as the page now needs. */
function settle() {
  const signals = (main.dataset.signals ?? "").split(" ").filter((stream) => stream && !document.hidden);
  const url = document.hidden && !watching ? "" : `/live?${new URLSearchParams(signals.map((stream) => ["signals", stream]))}`;
  if (url === following.url) return;
  following.stop.abort();
  following = { url, stop: new AbortController() };
  if (url) follow(url, following.stop.signal);
}

/**
 * @param {string} url
 * @param {AbortSignal} stopped
 */
async function follow(url, stopped) {
  for (let wait = 250; ; wait = Math.min(2 * wait, LONGEST_WAIT)) {
    const status = await listen(url, stopped).catch(() => 0);
    if (stopped.aborted) return;
    if (root.dataset.connection === "live") wait = 250;
    isFirst = false;
    if (status === 401) show("lost", "You are signed out. ", make("a", { href: location.href.split("#")[0], class: "button" }, "Sign in"));
    else show("lost", "Connection lost. Reconnecting…");
    if (status === 401) return;
    await new Promise((resume) => setTimeout(resume, wait));
  }
}

/**
 * Reads one stream to its end, and returns its status. EventSource can't see heartbeats, and so
 * would take a dead connection for a quiet one.
 * @param {string} url
 * @param {AbortSignal} stopped
 */
async function listen(url, stopped) {
  const silent = new AbortController();
  const startTimer = () => setTimeout(() => silent.abort(), SILENCE);
  let timer = startTimer();
  try {
    const answer = await fetch(url, { signal: AbortSignal.any([stopped, silent.signal]) });
    const reader = answer.ok && answer.body?.pipeThrough(new TextDecoderStream()).getReader();
    for (let rest = ""; reader; ) {
      const { done, value } = await reader.read();
      if (done) break;
      clearTimeout(timer);
      timer = startTimer();
      const lines = (rest + value).split("\n");
      rest = lines.pop() ?? "";
      for (const line of lines) if (line.startsWith("data: ")) take(JSON.parse(line.slice(6)));
    }
    return answer.status;
  } finally {
    clearTimeout(timer);
  }
}

/** @param {LiveEvent} event */
function take(event) {
  if (event.type !== "hello") {
    outdate(event);
  } else if (event.data !== root.dataset.version) {
    location.reload(); // The server is of another version now.
  } else {
    show("live");
    // A signal that came between the page and the stream has left no trace in the position.
    if (!isFirst || main.dataset.signals || String(event.position) !== main.dataset.at) refreshAll();
    isFirst = false;
  }
  document.dispatchEvent(new CustomEvent("live", { detail: event }));
}

/**
 * @param {"live" | "lost"} state
 * @param {...(Node | string)} words
 */
function show(state, ...words) {
  if (root.dataset.connection !== state || words.length > 1) one("#connection").replaceChildren(...words);
  root.dataset.connection = state;
}

/** Connects, and stays connected. */
export function goLive() {
  whenShown(settle);
  tabs.addEventListener("message", refreshAll);
  document.addEventListener("visibilitychange", () => {
    settle();
    if (!document.hidden) refreshAll();
  });
  // Locks exist only on HTTPS and loopback. Elsewhere every tab keeps its stream.
  navigator.locks?.request("watch", () => {
    watching = true;
    settle();
    return new Promise(() => {});
  });
}
