import type { Problem } from "./generated/types.js";

/** The server has answered with an RFC 9457 problem. */
export class ReeveError extends Error {
  override readonly name = "ReeveError";
  readonly status: number;
  /** The kind of error, such as `not_found`. */
  readonly code: string;

  constructor(
    readonly problem: Problem,
    /** The seconds that the server has asked to wait, if it has. */
    readonly retryAfter?: number,
  ) {
    super([problem.detail, problem.hint].filter(Boolean).join("\n"));
    this.status = problem.status;
    this.code = problem.code;
  }
}

/** No whole answer came. Unless `unsent` is set, the request may have been carried out. */
export class UnreachableError extends Error {
  override readonly name = "UnreachableError";
  readonly unsent: boolean;

  constructor(url: string, cause: unknown) {
    const inner = cause instanceof Error && cause.cause instanceof Error ? cause.cause : cause;
    super(`no answer from ${url}: ${String(inner)}`, { cause });
    this.unsent = inner instanceof Error && "code" in inner && inner.code === "ECONNREFUSED";
  }
}

/** Makes an error of a refusal. A proxy's own page becomes a problem too. */
export async function refusal(answer: Response): Promise<ReeveError> {
  const { status, statusText: title, headers } = answer;
  const problem: Problem = { type: "about:blank", title, status, code: "unknown", detail: `the answer is ${status} ${title}` };
  if (headers.get("Content-Type")?.startsWith("application/problem+json")) {
    Object.assign(problem, await answer.json().catch(() => ({})));
  } else {
    await answer.body?.cancel().catch(() => undefined);
  }
  return new ReeveError(problem, seconds(headers.get("Retry-After") ?? ""));
}

function seconds(retryAfter: string): number | undefined {
  const wait = /^\d+$/.test(retryAfter) ? Number(retryAfter) : (Date.parse(retryAfter) - Date.now()) / 1000;
  return Number.isNaN(wait) ? undefined : Math.max(wait, 0);
}
