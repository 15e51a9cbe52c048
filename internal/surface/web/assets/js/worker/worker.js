// The service worker. It opens the app from a notification, and stands in for a page while the
// server can't be reached. It keeps nothing of the home's.

const worker = /** @type {ServiceWorkerGlobalScope} */ (/** @type {unknown} */ (self));

async function keepOfflinePage() {
  const [cache, page] = await Promise.all([caches.open("offline"), fetch("/offline")]);
  const needed = (await page.clone().text()).match(/\/assets\/\w+\/(app\.css|js\/offline\.js|icons\/reeve\.svg)/g) ?? [];
  await Promise.all([cache.put("/offline", page), cache.addAll([...new Set(needed)])]);
}

/** @param {Request} request */
async function answer(request) {
  try {
    return await fetch(request);
  } catch {
    return (await caches.match(request.mode === "navigate" ? "/offline" : request, { ignoreVary: true })) ?? Response.error();
  }
}

worker.addEventListener("install", (event) => event.waitUntil(keepOfflinePage().then(() => worker.skipWaiting())));

worker.addEventListener("fetch", (event) => {
  const { request } = event;
  const { pathname } = new URL(request.url);
  const isPage = request.mode === "navigate" && !/^\/(v1\/|signin)/.test(pathname);
  if (isPage || pathname.startsWith("/assets/")) event.respondWith(answer(request));
});

worker.addEventListener("notificationclick", (event) => {
  event.notification.close();
  const show = async () => {
    const inbox = (await worker.clients.matchAll({ type: "window" })).find(({ url }) => new URL(url).pathname === "/");
    await (inbox?.focus() ?? worker.clients.openWindow("/"));
  };
  event.waitUntil(show());
});
