import type { Calls, Streams } from "./generated/routes.js";
import type { Event, RunEnded, Started, TaskDetail } from "./generated/types.js";
import { answer, type Tools } from "./tools.js";
import type { Options } from "./transport.js";

export interface RunOptions extends Options {
  /** They run one at a time, while the run is iterated or its result awaited. */
  tools?: Tools;
}

/** Work on the server. Iterate it for its events; a second loop goes on where the first left off. */
export abstract class Run<Result> implements AsyncIterable<Event> {
  #result?: Result;
  #followed = false;

  constructor(
    protected readonly client: { api: Calls; stream: Streams },
    /** The id of the session or the task. */
    readonly id: string,
    protected after: number,
    protected readonly options: RunOptions,
  ) {}

  /** Asks the server to stop the work. The result then says so. */
  abstract cancel(): Promise<void>;
  protected abstract open(): AsyncGenerator<Event>;
  protected abstract cursorOf(event: Event): number;
  protected abstract resultAt(event: Event): Promise<Result | undefined> | Result | undefined;

  async *[Symbol.asyncIterator](): AsyncGenerator<Event> {
    if (this.#result) return;
    if (this.#followed) throw new TypeError("this run is being followed already: let that loop end first");
    this.#followed = true;
    try {
      for await (const event of this.open()) {
        // A passing signal has no place in the ledger.
        if (event.seq) {
          if (event.type === "caller.called") await answer(this.client.api, this.options.tools ?? [], event, this.options);
          this.#result = await this.resultAt(event);
          this.after = this.cursorOf(event);
        }
        yield event;
        if (this.#result) return;
      }
    } finally {
      this.#followed = false;
    }
  }

  /** Waits for the end. Work that has failed has a result too: look at it. */
  async result(): Promise<Result> {
    for await (const event of this) void event;
    return this.#result as Result;
  }
}

/** One run of a session. */
export class SessionRun extends Run<RunEnded> {
  #begun: boolean;
  readonly #number: number;

  constructor(client: { api: Calls; stream: Streams }, started: Started, options: RunOptions) {
    super(client, started.session, started.after, options);
    // A repeat is followed from the session's start, past any earlier runs.
    this.#begun = !started.repeated;
    this.#number = started.run;
  }

  async cancel(): Promise<void> {
    await this.client.api.sessionCancel({ id: this.id });
  }

  protected open(): AsyncGenerator<Event> {
    return this.client.stream.sessionEvents({ id: this.id, after: this.after }, this.options);
  }

  protected cursorOf(event: Event): number {
    return event.seq;
  }

  protected resultAt(event: Event): RunEnded | undefined {
    this.#begun ||= event.type === "run.started" && (event.data as { run: number }).run >= this.#number;
    if (!this.#begun || event.type !== "run.ended") return undefined;
    const ended = event.data as RunEnded;
    // After a restart or a wait for a quota, the server goes on by itself.
    return ended.outcome === "interrupted" || ended.resume_at ? undefined : ended;
  }
}

const atRest = ["waiting", "verified", "done", "landed", "unverified", "failed", "cancelled"];

/** A task and its sessions, until it has ended or waits for a person. */
export class TaskRun extends Run<TaskDetail> {
  async cancel(): Promise<void> {
    await this.client.api.taskCancel({ id: this.id });
  }

  protected open(): AsyncGenerator<Event> {
    return this.client.stream.eventList({ task: this.id, after: this.after }, this.options);
  }

  protected cursorOf(event: Event): number {
    return event.position;
  }

  protected async resultAt(event: Event): Promise<TaskDetail | undefined> {
    if (event.type !== "task.changed") return undefined;
    const { state, due } = event.data as { state: string; due?: boolean };
    if (due || !atRest.includes(state)) return undefined;
    // The task is read first: if no change has followed by now, it is as this event left it.
    const task = await this.client.api.taskShow({ id: this.id }, this.options);
    const later = await this.client.api.taskEvents({ id: this.id, after: event.seq, type: ["task.changed"], limit: 1 }, this.options);
    return later.items.length ? undefined : task;
  }
}
