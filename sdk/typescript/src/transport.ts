import { refusal, UnreachableError } from "./errors.js";
import type { Event } from "./generated/types.js";
import { Retries } from "./retry.js";
import { FrameReader } from "./sse.js";

/** A file to send. It is held whole, so that it can be sent again. */
export type Content = string | Blob | ArrayBuffer | Uint8Array<ArrayBuffer>;

export interface Options {
  /** Stops the request, its retries or the stream. Work on the server goes on. */
  signal?: AbortSignal;
}

export interface Request {
  method: string;
  path: string;
  /** The route takes a `request_id`, and never does the same one twice. */
  once?: boolean;
  params?: object;
  content?: Content;
}

/** Three missed heartbeats, in milliseconds. */
const longestSilence = 45_000;

/** Carries requests to one server. */
export class Transport {
  readonly #url: string;
  readonly #token: string;
  readonly #retryFor: number;

  constructor(url: string, token: string, retryFor: number) {
    if (!/^https?:\/\/[^/@?#\s]+(\/[^?#\s]*)?$/i.test(url)) throw new TypeError("the server's URL must be like http://127.0.0.1:7878");
    if (!/^[!-~]+$/.test(token)) throw new TypeError("a token is needed, as `token` or in REEVE_TOKEN. Make one with: reeve token create");
    this.#url = url.replace(/\/+$/, "");
    this.#token = token;
    this.#retryFor = retryFor;
  }

  async json<T>(request: Request, options?: Options): Promise<T> {
    return JSON.parse(await this.#retry(request, options, (answer) => this.#reach(answer.text()))) as T;
  }

  file(request: Request, options?: Options): Promise<Response> {
    return this.#retry(request, options, (answer) => Promise.resolve(answer));
  }

  async *items<T>(request: Request, options?: Options): AsyncGenerator<T> {
    // A filtered page can be empty and not be the last.
    for (let params = request.params; ; ) {
      const page = await this.json<{ items: T[]; next?: string }>({ ...request, params }, options);
      yield* page.items;
      if (!page.next) return;
      params = { ...params, cursor: page.next };
    }
  }

  async *events(request: Request, options?: Options): AsyncGenerator<Event> {
    const retries = new Retries(true, this.#retryFor, options?.signal);
    const place: { last?: string } = {};
    for (;;) {
      try {
        for await (const event of this.#connection(request, place, options)) {
          retries.reset();
          if (event) yield event;
          options?.signal?.throwIfAborted();
        }
        throw new UnreachableError(this.#url, "the stream has ended");
      } catch (error) {
        await retries.after(error);
      }
    }
  }

  /** Follows one connection, and keeps its place. It yields nothing for a heartbeat. */
  async *#connection(request: Request, place: { last?: string }, options?: Options): AsyncGenerator<Event | undefined> {
    const headers: Record<string, string> = { Accept: "text/event-stream" };
    if (place.last !== undefined) {
      headers["Last-Event-ID"] = place.last;
      request = { ...request, params: { ...request.params, after: undefined, tail: undefined } };
    }
    const hangUp = new AbortController();
    const stop = () => hangUp.abort();
    // Only time spent waiting for the server counts as silence, and not the consumer's own.
    const soon = <T>(answer: Promise<T>) => {
      const timer = setTimeout(() => hangUp.abort(new Error("the stream is silent")), longestSilence);
      return answer.finally(() => clearTimeout(timer));
    };
    options?.signal?.throwIfAborted();
    options?.signal?.addEventListener("abort", stop);
    try {
      const answer = await soon(this.#send(request, headers, hangUp.signal));
      place.last ??= answer.headers.get("Reeve-After") ?? undefined;
      const body = answer.body?.getReader();
      const frames = new FrameReader();
      for (let chunk; body && !(chunk = await soon(this.#reach(body.read()))).done; ) {
        for (const { id, data } of frames.push(chunk.value)) {
          place.last = id ?? place.last;
          yield data === undefined ? undefined : (JSON.parse(data) as Event);
        }
      }
    } finally {
      options?.signal?.removeEventListener("abort", stop);
      stop();
    }
  }

  async #retry<T>(request: Request, options: Options | undefined, read: (answer: Response) => Promise<T>): Promise<T> {
    if (request.once) {
      const { request_id } = request.params as { request_id?: string };
      request = { ...request, params: { ...request.params, request_id: request_id || crypto.randomUUID() } };
    }
    const retries = new Retries(request.method === "GET" || request.once === true, this.#retryFor, options?.signal);
    for (;;) {
      try {
        return await read(await this.#send(request, {}, options?.signal));
      } catch (error) {
        await retries.after(error);
      }
    }
  }

  async #send(request: Request, headers: Record<string, string>, signal?: AbortSignal): Promise<Response> {
    const { target, body, type } = encode(request);
    headers = { ...headers, Authorization: `Bearer ${this.#token}`, ...(type && { "Content-Type": type }) };
    // A redirect would take the request to a place that nobody chose.
    const answer = await this.#reach(fetch(this.#url + target, { method: request.method, headers, body, signal, redirect: "manual" }));
    if (!answer.ok) throw await refusal(answer);
    return answer;
  }

  #reach<T>(step: Promise<T>): Promise<T> {
    return step.catch((cause: unknown) => {
      throw new UnreachableError(this.#url, cause);
    });
  }
}

/** Puts each field where the server wants it: in the path, the query or the body. */
function encode({ method, path, params, content }: Request): { target: string; body?: Content; type?: string } {
  const fields = new Map<string, unknown>(Object.entries(params ?? {}).filter(([, value]) => value !== undefined));
  const target = path.replace(/\{(\w+)\}/g, (_, name: string) => {
    const value = word(fields.get(name) ?? "");
    // These would name another route.
    if (["", ".", ".."].includes(value)) throw new TypeError(`${name} can't be "${value}"`);
    fields.delete(name);
    return encodeURIComponent(value);
  });
  if (content === undefined && method !== "GET" && method !== "DELETE") {
    return { target, body: JSON.stringify(Object.fromEntries(fields)), type: "application/json" };
  }
  const query = new URLSearchParams();
  for (const [name, value] of fields) {
    for (const item of [value].flat()) if (item !== null) query.append(name, word(item));
  }
  return { target: query.size ? `${target}?${query.toString()}` : target, body: content, type: content === undefined ? undefined : "application/octet-stream" };
}

function word(value: unknown): string {
  return typeof value === "string" ? value : JSON.stringify(value);
}
