"""Tools that run in the caller's own program."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from .errors import ReeveError
from .generated.routes import Calls
from .generated.types import CallerTool, Event


@dataclass(frozen=True, kw_only=True)
class Tool:
    """A tool that runs in this program.

    Attributes:
        name: Up to 48 lower-case letters, digits and _.
        description: What the model is told of it.
        run: Gets the input, which the server has checked. What it returns goes to the model:
            a string as it is, and anything else as JSON. So does what it raises.
        schema: A JSON Schema of type object.
        read_only: It changes nothing, so it may be called in plan mode.
        timeout: How long a call waits for its result, such as "30s".
    """

    name: str
    description: str
    run: Callable[[Any], object]
    schema: dict[str, Any] = field(default_factory=dict)
    read_only: bool = False
    timeout: str = ""


def declare(tools: Sequence[Tool]) -> list[CallerTool]:
    """Returns tools as the `caller_tools` of any route that takes them."""
    return [
        CallerTool(
            name=t.name,
            description=t.description,
            schema=t.schema,
            read_only=t.read_only,
            timeout=t.timeout,
        )
        for t in tools
    ]


def answer(api: Calls, tools: Sequence[Tool], event: Event) -> None:
    """Runs the tool that a `caller.called` event names, if it is here, and posts the result."""
    tool = next((t for t in tools if t.name == event["data"]["tool"]), None)
    if tool is None:
        return
    # The event may be an old one, whose call must not run again.
    call = api.session_call(id=event["session"], seq=event["seq"])
    if call["open"]:
        _post(api, event, *_attempt(tool, call["arguments"]))


def _attempt(tool: Tool, arguments: object) -> tuple[str, bool]:
    try:
        value = tool.run(arguments)
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False), False
    except Exception as error:  # noqa: BLE001 - the model is told of any failure
        return f"{type(error).__name__}: {error}", True


def _post(api: Calls, event: Event, text: str, is_error: bool) -> None:
    try:
        api.session_result(id=event["session"], seq=event["seq"], text=text, is_error=is_error)
    except ReeveError as error:
        if error.status == 413 and text != (why := f"The tool ran, but {error.problem['detail']}."):
            _post(api, event, why, True)
        # With 409 the turn has stopped waiting, and has told the model so.
        elif error.status != 409:
            raise
