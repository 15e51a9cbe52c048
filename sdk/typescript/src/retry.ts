import { ReeveError, UnreachableError } from "./errors.js";

const firstWait = 0.1;
const longestWait = 5;

/** Paces the tries of one request, or those of a stream between two signs of life. */
export class Retries {
  #tries = 0;
  #deadline = 0;

  /** With `safe`, a repeat does no harm even if the first try was carried out. */
  constructor(
    private readonly safe: boolean,
    private readonly seconds: number,
    private readonly signal?: AbortSignal,
  ) {}

  reset(): void {
    this.#tries = 0;
  }

  /** Waits until the next try is due, or throws the error if there is to be none. */
  async after(error: unknown): Promise<void> {
    this.signal?.throwIfAborted();
    const now = performance.now() / 1000;
    if (this.#tries === 0) this.#deadline = now + this.seconds;
    const backoff = Math.min(firstWait * 2 ** this.#tries++, longestWait) * (1 - Math.random() / 2);
    const wait = Math.max(backoff, (error instanceof ReeveError && error.retryAfter) || 0);
    if (!this.#allows(error) || now + wait > this.#deadline) throw error;
    await sleep(wait, this.signal);
    this.signal?.throwIfAborted();
  }

  #allows(error: unknown): boolean {
    if (error instanceof UnreachableError) return this.safe || error.unsent;
    // A request that gets 429 was turned away before anything was done.
    return error instanceof ReeveError && (error.status === 429 || (this.safe && [502, 503, 504].includes(error.status)));
  }
}

function sleep(seconds: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const wake = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", wake);
      resolve();
    };
    const timer = setTimeout(wake, seconds * 1000);
    signal?.addEventListener("abort", wake);
  });
}
