// Trades a pasted token for the cookie. The token itself is kept nowhere.

import { on, one } from "./kit/dom.js";
import { reasonOf } from "./kit/request.js";

on("click", "[data-copy]", ({ dataset }) => navigator.clipboard?.writeText(dataset.copy ?? ""));
on("submit", "#signin", async (form, event) => {
  event.preventDefault();
  try {
    const token = /** @type {HTMLInputElement} */ (one("input", form)).value.trim();
    const answer = await fetch("/v1/signin", { method: "POST", headers: { Authorization: `Bearer ${token}` } });
    if (!answer.ok) throw new Error(reasonOf(answer, await answer.text()));
    await fetch(`/signin${new URL((await answer.json()).url).search}`, { redirect: "manual" });
    if (location.pathname === "/signin") location.replace("/");
    else location.reload();
  } catch (error) {
    one(".problem", form).textContent = /** @type {Error} */ (error).message;
  }
});
