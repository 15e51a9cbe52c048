// A user's program, run by clients_test.go against the installed package. job.py does the same.
import { declare, Reeve, ReeveError, type Tool, type types, UnreachableError } from "reeve-sdk";

const dir = (globalThis as unknown as { process: { argv: string[] } }).process.argv[2];
const reeve = new Reeve();

function same(what: string, got: unknown, want: unknown): void {
  if (JSON.stringify(got) !== JSON.stringify(want)) throw new Error(`${what}: ${JSON.stringify(got)}, want ${JSON.stringify(want)}`);
}

async function all<T>(items: AsyncIterable<T>): Promise<T[]> {
  const list = [];
  for await (const item of items) list.push(item);
  return list;
}

async function fails<E>(kind: new (...args: never[]) => E, call: Promise<unknown>): Promise<E> {
  const error = await call.then(() => new Error("it has not failed"), (error: unknown) => error);
  if (error instanceof kind) return error;
  throw error;
}

const hashes = (events: types.Event[]) => events.filter((e) => e.seq).map((e) => e.hash);

let calls = 0;
const owner: Tool<{ ticket: string }> = {
  name: "owner",
  description: "Says who owns a ticket.",
  schema: { type: "object", required: ["ticket"], properties: { ticket: { type: "string" } } },
  run({ ticket }) {
    calls++;
    if (ticket !== "T-1") throw new Error("no such ticket");
    return { owner: "Ada Löv" };
  },
};
const tools = [owner];
const verify = ["grep -q 'Ada Löv' OWNER", "grep -q 'no such ticket' OWNER"];

// A backlog becomes verified branches.
const workspace = (await reeve.api.workspaceAdd({ path: dir })).id;
const backlog = await reeve.api.taskImport("- [ ] Name the owner\n- [ ] Name the owner again\n", { workspace, verify, caller_tools: declare(tools) });
for (const { id } of backlog.items) {
  const run = await reeve.followTask(id, { tools });
  const events = await all(run);
  const task = await run.result();
  same("the task", [task.state, task.result?.checks.map((c) => c.passed)], ["verified", [true, true]]);
  const ledger = await all(reeve.each.eventList({ task: id, limit: 7 }));
  same("its events", hashes(events), hashes(ledger).slice(0, hashes(events).length));
  same("whose they are", [...new Set(ledger.map((e) => e.session))].sort(), [id, ...task.sessions].sort());
  console.log(task.branch);
}
same("a task that is followed again", (await (await reeve.followTask("t1", { tools })).result()).state, "verified");
same("the tool's calls", calls, 4);

// A run whose first answer is lost, and whose server is killed.
const run = await reeve.run({ prompt: "Name the owner, across a restart", dir, worktree: true, verify }, { tools });
const events = [];
for await (const event of run) {
  if (events.push(event) === 2) break;
}
events.push(...(await all(run)));
const result = await run.result();
same("the run", [result.outcome, result.answer, result.checks.length, calls], ["verified", "It is written.", 2, 6]);
same("its events", hashes(events), hashes(await all(reeve.each.sessionEvents({ id: run.id, limit: 5 }))).slice(0, events.at(-1)?.seq));
same("the restart", events.some((e) => e.type === "session.recovered"), true);
same("the sessions", (await all(reeve.each.sessionList({ no_tasks: true, limit: 1 }))).map((s) => s.id), [run.id]);
same("its export", (await (await reeve.api.sessionExport({ id: run.id })).text()).includes("It is written."), true);
console.log(result.branch);

// A task that waits for a person, and goes on.
const asking = await (await reeve.runTask({ title: "Ask first", workspace, verify, mode: "ask" }, { tools })).result();
same("a task that asks", [asking.state, asking.asks.length], ["waiting", 1]);
await fails(UnreachableError, reeve.api.askAnswer({ id: asking.asks[0].id, decision: "allow" }));
same("once it is answered", (await (await reeve.followTask(asking.id, { tools })).result()).state, "verified");
same("the tasks", (await all(reeve.each.taskList({ limit: 1 }))).map((t) => t.id).sort(), ["t1", "t2", "t3"]);

// Work that is cancelled in mid-turn, from within its own loop.
const prompt = "Name the owner until cancelled";
const stopped = await reeve.run({ prompt, dir }, { tools });
const dropped = await reeve.runTask({ title: prompt, workspace, verify }, { tools });
for (const work of [stopped, dropped]) {
  let finished = 0;
  for await (const event of work) {
    if (event.type === "tool.finished" && ++finished === 2) await work.cancel();
  }
}
same("a cancelled run", (await stopped.result()).outcome, "aborted");
same("its session", (await reeve.api.sessionShow({ id: stopped.id })).status, "idle");
same("a cancelled task", (await dropped.result()).state, "cancelled");

// Errors.
await fails(UnreachableError, reeve.api.taskArchive({ id: "t1" }));
const asked = performance.now();
await reeve.api.whoami();
same("Retry-After is kept", performance.now() - asked > 950, true);
same("a long Retry-After", (await fails(ReeveError, reeve.api.usage())).retryAfter, 3600);
same("a redirect", (await fails(ReeveError, reeve.api.usageBudgets())).status, 302);
same("a task that is not there", (await fails(ReeveError, reeve.api.taskShow({ id: "t9/9" }))).code, "not_found");
same("a wrong token", (await fails(ReeveError, all(new Reeve({ token: "wrong" }).stream.eventList()))).status, 401);
await fails(TypeError, reeve.api.taskShow({ id: ".." }));
// @ts-expect-error The types know each field.
const { problem } = await fails(ReeveError, reeve.api.workspaceAdd({ pth: dir }));
same("a wrong field", [problem.field, problem.hint], ["pth", 'Did you mean "path"?']);
const stop = new AbortController();
const endless = all(reeve.stream.eventList({ tail: 0 }, { signal: stop.signal }));
stop.abort(new RangeError("enough"));
await fails(RangeError, endless);
