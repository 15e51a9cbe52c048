// Loads the page that was asked for, once the server answers.

setInterval(async () => {
  const answer = await fetch("/healthz").catch(() => null);
  if (answer?.ok && location.pathname !== "/offline") location.reload();
}, 2000);

export {};
