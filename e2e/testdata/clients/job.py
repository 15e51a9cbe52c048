"""A user's program, run by clients_test.go against the installed wheel. job.ts does the same."""

import sys
import time
from collections.abc import Callable, Iterable
from itertools import islice
from typing import TypeVar

from reeve_sdk import Reeve, ReeveError, Tool, UnreachableError, declare, types

E = TypeVar("E", bound=Exception)

folder = sys.argv[1]
reeve = Reeve()
calls: list[str] = []


def same(what: str, got: object, want: object) -> None:
    """Fails unless the two are equal."""
    assert got == want, f"{what}: {got}, want {want}"


def fails(kind: type[E], call: Callable[[], object]) -> E:
    """Returns the error that a call must raise."""
    try:
        call()
    except kind as error:
        return error
    raise AssertionError("it has not failed")


def hashes(events: Iterable[types.Event]) -> list[str]:
    """Names the ledger's events among these."""
    return [e["hash"] for e in events if e["seq"]]


def owner(arguments: dict[str, str]) -> dict[str, str]:
    """Is the caller's tool."""
    calls.append(arguments["ticket"])
    if arguments["ticket"] != "T-1":
        raise LookupError("no such ticket")
    return {"owner": "Ada Löv"}


schema = {"type": "object", "required": ["ticket"], "properties": {"ticket": {"type": "string"}}}
tools = [Tool(name="owner", description="Says who owns a ticket.", schema=schema, run=owner)]
verify = ["grep -q 'Ada Löv' OWNER", "grep -q 'no such ticket' OWNER"]

# A backlog becomes verified branches.
workspace = reeve.api.workspace_add(path=folder)["id"]
backlog = reeve.api.task_import(
    "- [ ] Name the owner\n- [ ] Name the owner again\n",
    workspace=workspace,
    verify=verify,
    caller_tools=declare(tools),
)
for item in backlog["items"]:
    followed = reeve.follow_task(item["id"], tools=tools)
    seen, task = hashes(followed), followed.result()
    same("the task", task["state"], "verified")
    same("its checks", [c["passed"] for c in task["result"]["checks"]], [True, True])
    ledger = list(reeve.each.event_list(task=task["id"], limit=7))
    same("its events", seen, hashes(ledger)[: len(seen)])
    same("whose they are", {e["session"] for e in ledger}, {task["id"], *task["sessions"]})
    print(task["branch"])
again = reeve.follow_task("t1", tools=tools).result()
same("a task that is followed again", (again["state"], len(calls)), ("verified", 4))

# A run whose first answer is lost, and whose server is killed.
run = reeve.run(
    prompt="Name the owner, across a restart", dir=folder, worktree=True, verify=verify, tools=tools
)
events = [*islice(run, 2), *run]
result = run.result()
same("the run", (result["outcome"], result["answer"]), ("verified", "It is written."))
same("its checks and calls", (len(result["checks"]), len(calls)), (2, 6))
same(
    "its events",
    hashes(events),
    hashes(reeve.each.session_events(id=run.id, limit=5))[: events[-1]["seq"]],
)
same("the restart", any(e["type"] == "session.recovered" for e in events), True)
same("the sessions", [s["id"] for s in reeve.each.session_list(no_tasks=True, limit=1)], [run.id])
with reeve.api.session_export(id=run.id) as export:
    same("its export", b"It is written." in export.read(), True)
print(result["branch"])

# A task that waits for a person, and goes on.
asking = reeve.run_task(
    title="Ask first", workspace=workspace, verify=verify, mode="ask", tools=tools
).result()
same("a task that asks", (asking["state"], len(asking["asks"])), ("waiting", 1))
fails(UnreachableError, lambda: reeve.api.ask_answer(id=asking["asks"][0]["id"], decision="allow"))
same("once it is answered", reeve.follow_task(asking["id"]).result()["state"], "verified")
same("the tasks", sorted(t["id"] for t in reeve.each.task_list(limit=1)), ["t1", "t2", "t3"])

# Work that is cancelled in mid-turn, from within its own loop.
prompt = "Name the owner until cancelled"
stopped = reeve.run(prompt=prompt, dir=folder, tools=tools)
dropped = reeve.run_task(title=prompt, workspace=workspace, verify=verify, tools=tools)
for work in (stopped, dropped):
    finished = 0
    for event in work:
        if event["type"] == "tool.finished" and (finished := finished + 1) == 2:
            work.cancel()
same("a cancelled run", stopped.result()["outcome"], "aborted")
same("its session", reeve.api.session_show(id=stopped.id)["status"], "idle")
same("a cancelled task", dropped.result()["state"], "cancelled")

# Errors.
fails(UnreachableError, lambda: reeve.api.task_archive(id="t1"))
asked = time.monotonic()
reeve.api.whoami()
same("Retry-After is kept", time.monotonic() - asked >= 1, True)
same("a long Retry-After", fails(ReeveError, reeve.api.usage).retry_after, 3600)
same("a redirect", fails(ReeveError, reeve.api.usage_budgets).status, 302)
missing = fails(ReeveError, lambda: reeve.api.task_show(id="t9/9"))
same("a task that is not there", missing.code, "not_found")
stranger = fails(ReeveError, lambda: next(Reeve(token="wrong").stream.event_list()))
same("a wrong token", stranger.status, 401)
fails(ValueError, lambda: reeve.api.task_show(id=".."))
# The types know each field, or mypy would report this comment as unused.
problem = fails(ReeveError, lambda: reeve.api.workspace_add(pth=folder)).problem  # type: ignore[call-arg]
same("a wrong field", (problem["field"], problem["hint"]), ("pth", 'Did you mean "path"?'))
