"""The client."""

import os
from collections.abc import Sequence
from typing import Unpack

from .generated.routes import Calls, Lists, Streams
from .generated.types import RunEnded, SessionStartParams, TaskAddParams, TaskDetail
from .run import Run, SessionRun, TaskRun
from .tools import Tool, declare
from .transport import Transport


class Reeve:
    """A client of one Reeve server.

    Attributes:
        api: One method for each route.
        each: Each list's items, from all its pages.
        stream: Events as they come, each once, across dropped connections and restarts.
    """

    def __init__(
        self, *, url: str | None = None, token: str | None = None, retry_for: float = 60
    ) -> None:
        """Connects to nothing yet.

        Args:
            url: By default REEVE_SERVER, or else http://127.0.0.1:7878.
            token: By default REEVE_TOKEN.
            retry_for: For how many seconds a request or a stream is tried again.
        """
        if url is None:
            url = os.environ.get("REEVE_SERVER") or "http://127.0.0.1:7878"
        if token is None:
            token = os.environ.get("REEVE_TOKEN", "")
        transport = Transport(url.strip(), token.strip(), retry_for)
        self.api, self.each, self.stream = Calls(transport), Lists(transport), Streams(transport)

    def run(
        self, *, tools: Sequence[Tool] = (), **params: Unpack[SessionStartParams]
    ) -> Run[RunEnded]:
        """Starts a piece of work in a session. Its asks are refused, unless `on_ask` is set."""
        params.setdefault("watcher", "program")
        if tools:
            params["caller_tools"] = declare(tools)
        return SessionRun(self.api, self.stream, self.api.session_start(**params), tools)

    def run_task(
        self, *, tools: Sequence[Tool] = (), **params: Unpack[TaskAddParams]
    ) -> Run[TaskDetail]:
        """Puts a task on the board, and follows it."""
        if tools:
            params["caller_tools"] = declare(tools)
        return self.follow_task(self.api.task_add(**params)["id"], tools=tools)

    def follow_task(self, id: str, *, tools: Sequence[Tool] = ()) -> Run[TaskDetail]:
        """Follows a task from its first event."""
        first = self.api.task_events(id=id, limit=1)["items"][0]
        return TaskRun(self.api, self.stream, first["session"], first["position"] - 1, tools)
