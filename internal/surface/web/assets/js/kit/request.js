// Calling an operation by its route.

/**
 * A task's id keeps its letter case.
 * @param {string} words
 * @returns {string}
 */
const sentence = (words) => words.replace(/^[a-z](?=[a-z]*[:,]? )/, (first) => first.toUpperCase()) + (/[.?!]$/.test(words) ? "" : ".");

/**
 * Words why the server refused, and what to do about it.
 * @param {Response} answer
 * @param {string} body
 * @returns {string}
 */
export function reasonOf(answer, body) {
  try {
    const { detail, hint = "" } = JSON.parse(body);
    return `${sentence(detail)} ${hint}`.trim();
  } catch {
    return `The server answered ${answer.status}.`;
  }
}

/**
 * Calls an operation, and returns its output. It throws an Error whose message is for the person, and whose cause is the status.
 * @param {string} route such as "POST /v1/tasks/{id}/land"
 * @param {Record<string, unknown>} [input]
 * @param {BodyInit} [raw] the body, for an operation that takes a file
 * @returns {Promise<any>}
 */
export async function call(route, input = {}, raw) {
  const [method, pattern] = route.split(" ");
  const rest = { ...input };
  const path = pattern.replace(/\{(\w+)\}/g, (_, name) => {
    const value = String(rest[name] ?? "");
    if (/^\.{0,2}$/.test(value)) throw new Error(`Give a ${name}.`);
    delete rest[name];
    return encodeURIComponent(value);
  });
  const url = new URL(path, location.origin);
  /** @type {RequestInit} */
  let request = { method, body: JSON.stringify(rest), headers: { "Content-Type": "application/json" } };
  if (raw !== undefined || method === "GET" || method === "DELETE") {
    request = { method, body: raw, headers: raw === undefined ? {} : { "Content-Type": "application/octet-stream" } };
    for (const [name, values] of Object.entries(rest)) {
      for (const value of [values].flat()) url.searchParams.append(name, String(value));
    }
  }
  // So that it outlives the page, if the person goes on at once. Browsers allow 64 KiB for all such calls together.
  request.keepalive = raw === undefined && String(request.body).length < 2000;
  let answer, body;
  try {
    answer = await fetch(url, request);
    body = await answer.text();
  } catch {
    throw new Error("The server did not answer, so this may not have happened. Try again once it is back.");
  }
  if (!answer.ok) throw new Error(reasonOf(answer, body), { cause: answer.status });
  return answer.headers.get("Content-Type") === "application/json" ? JSON.parse(body) : body;
}
