import { Calls, Lists, Streams } from "./generated/routes.js";
import type { RunEnded, SessionStartParams, TaskAddParams, TaskDetail } from "./generated/types.js";
import { type Run, type RunOptions, SessionRun, TaskRun } from "./run.js";
import { declare } from "./tools.js";
import { Transport } from "./transport.js";

export { ReeveError, UnreachableError } from "./errors.js";
export type * as types from "./generated/types.js";
export type { Run, RunOptions } from "./run.js";
export { declare, type Tool, type Tools } from "./tools.js";
export type { Content, Options } from "./transport.js";

export interface Settings {
  /** By default REEVE_SERVER, or else http://127.0.0.1:7878. */
  url?: string;
  /** By default REEVE_TOKEN. */
  token?: string;
  /** For how many seconds a request or a stream is tried again. By default 60. */
  retryFor?: number;
}

/** A client of one Reeve server. */
export class Reeve {
  /** One method for each route. */
  readonly api: Calls;
  /** Each list's items, from all its pages. */
  readonly each: Lists;
  /** Events as they come, each once, across dropped connections and restarts. */
  readonly stream: Streams;

  constructor({ url, token, retryFor = 60 }: Settings = {}) {
    const env = (globalThis as { process?: { env: Record<string, string | undefined> } }).process?.env ?? {};
    url ??= env.REEVE_SERVER || "http://127.0.0.1:7878";
    const transport = new Transport(url.trim(), (token ?? env.REEVE_TOKEN ?? "").trim(), retryFor);
    this.api = new Calls(transport);
    this.each = new Lists(transport);
    this.stream = new Streams(transport);
  }

  /** Starts a piece of work in a session. Its asks are refused, unless `on_ask` is set. */
  async run(params: SessionStartParams, options: RunOptions = {}): Promise<Run<RunEnded>> {
    const started = await this.api.sessionStart({ watcher: "program", ...withTools(params, options) }, options);
    return new SessionRun(this, started, options);
  }

  /** Puts a task on the board, and follows it. */
  async runTask(params: TaskAddParams, options: RunOptions = {}): Promise<Run<TaskDetail>> {
    const task = await this.api.taskAdd(withTools(params, options), options);
    return this.followTask(task.id, options);
  }

  /** Follows a task from its first event. */
  async followTask(id: string, options: RunOptions = {}): Promise<Run<TaskDetail>> {
    const [first] = (await this.api.taskEvents({ id, limit: 1 }, options)).items;
    return new TaskRun(this, first?.session ?? id, (first?.position ?? 1) - 1, options);
  }
}

function withTools<Params>(params: Params, { tools }: RunOptions): Params {
  return tools?.length ? { ...params, caller_tools: declare(tools) } : params;
}
