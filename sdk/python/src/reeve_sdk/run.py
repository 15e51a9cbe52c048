"""Following work on the server to its end."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from typing import Generic, TypeVar, cast

from .generated.routes import Calls, Streams
from .generated.types import Event, RunEnded, Started, TaskDetail
from .tools import Tool, answer

_Result = TypeVar("_Result")

_AT_REST = ("waiting", "verified", "done", "landed", "unverified", "failed", "cancelled")


class Run(ABC, Generic[_Result]):
    """Work on the server. Iterate it for its events; a second loop goes on after the first.

    Its tools run one at a time, while it is iterated or its result awaited.

    Attributes:
        id: That of the session or the task.
    """

    def __init__(
        self, api: Calls, stream: Streams, id: str, after: int, tools: Sequence[Tool]
    ) -> None:
        """Opens nothing until it is iterated."""
        self.id = id
        self._api, self._stream, self._after, self._tools = api, stream, after, tools
        self._result: _Result | None = None

    def __iter__(self) -> Iterator[Event]:
        """Yields each event once, and the pieces of answers as they are written."""
        while self._result is None:
            with closing(self._open()) as events:
                for event in events:
                    # A passing signal has no place in the ledger.
                    if event["seq"]:
                        if event["type"] == "caller.called":
                            answer(self._api, self._tools, event)
                        self._result = self._result_at(event)
                        self._after = self._cursor_of(event)
                    after = self._after
                    yield event
                    # Another loop may have read on meanwhile.
                    if self._result is not None or self._after != after:
                        break

    def result(self) -> _Result:
        """Waits for the end. Work that has failed has a result too: look at it."""
        for _ in self:
            pass
        return cast("_Result", self._result)

    @abstractmethod
    def cancel(self) -> None:
        """Asks the server to stop the work. The result then says so."""

    @abstractmethod
    def _open(self) -> Generator[Event, None, None]: ...

    @abstractmethod
    def _cursor_of(self, event: Event) -> int: ...

    @abstractmethod
    def _result_at(self, event: Event) -> _Result | None: ...


class SessionRun(Run[RunEnded]):
    """One run of a session."""

    def __init__(
        self, api: Calls, stream: Streams, started: Started, tools: Sequence[Tool]
    ) -> None:
        """A repeat is followed from the session's start, past any earlier runs."""
        super().__init__(api, stream, started["session"], started["after"], tools)
        self._begun, self._number = not started.get("repeated"), started["run"]

    def cancel(self) -> None:
        """Stops the turn."""
        self._api.session_cancel(id=self.id)

    def _open(self) -> Generator[Event, None, None]:
        return self._stream.session_events(id=self.id, after=self._after)

    def _cursor_of(self, event: Event) -> int:
        return event["seq"]

    def _result_at(self, event: Event) -> RunEnded | None:
        self._begun |= event["type"] == "run.started" and event["data"]["run"] >= self._number
        if not self._begun or event["type"] != "run.ended":
            return None
        ended: RunEnded = event["data"]
        # After a restart or a wait for a quota, the server goes on by itself.
        return None if ended["outcome"] == "interrupted" or "resume_at" in ended else ended


class TaskRun(Run[TaskDetail]):
    """A task and its sessions, until it has ended or waits for a person."""

    def cancel(self) -> None:
        """Cancels the task."""
        self._api.task_cancel(id=self.id)

    def _open(self) -> Generator[Event, None, None]:
        return self._stream.event_list(task=self.id, after=self._after)

    def _cursor_of(self, event: Event) -> int:
        return event["position"]

    def _result_at(self, event: Event) -> TaskDetail | None:
        data = event["data"]
        if event["type"] != "task.changed" or data.get("due") or data["state"] not in _AT_REST:
            return None
        # The task is read first: if no change has followed by now, it is as this event left it.
        task = self._api.task_show(id=self.id)
        later = self._api.task_events(
            id=self.id, after=event["seq"], type=["task.changed"], limit=1
        )
        return None if later["items"] else task
