"""Carries requests to one server."""

import json
import re
import urllib.request
import uuid
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from http.client import HTTPException, HTTPResponse
from typing import Any, BinaryIO, TypeVar, cast
from urllib.error import HTTPError
from urllib.parse import quote, urlencode

from .errors import ReeveError, UnreachableError, refusal
from .generated.types import Event
from .retry import Retries
from .sse import frames

_T = TypeVar("_T")

# In seconds: for an answer to begin or go on, and three missed heartbeats.
_LONGEST_WAIT = 300
_LONGEST_SILENCE = 45


@dataclass(frozen=True)
class Request:
    """A route and its input. With `once` it takes a `request_id`, and never does one twice."""

    method: str
    path: str
    params: Mapping[str, object]
    once: bool = False
    content: bytes | str | None = None

    def given(self, **params: object) -> "Request":
        """Returns a copy in which these fields are set, or for None left out."""
        return replace(self, params={**self.params, **params})


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    # A redirect would take the request, and its token, to a place that nobody chose.
    def redirect_request(self, *_: object, **__: object) -> None:
        return None


class Transport:
    """Sends requests, and tries again where that is safe. Threads can share it."""

    def __init__(self, url: str, token: str, retry_for: float) -> None:
        """Checks the URL and the token."""
        if not re.fullmatch(r"(?i)https?://[^/@?#\s]+(/[^?#\s]*)?", url):
            raise ValueError("the server's URL must be like http://127.0.0.1:7878")
        if not re.fullmatch(r"[!-~]+", token):
            raise ValueError(
                "a token is needed, as `token` or in REEVE_TOKEN. Make one with: reeve token create"
            )
        self._url, self._token, self._retry_for = url.rstrip("/"), token, retry_for
        self._opener = urllib.request.build_opener(_NoRedirects)

    def json(self, request: Request) -> Any:
        """Returns the answer, decoded."""

        def read(answer: HTTPResponse) -> bytes:
            with answer:
                return answer.read()

        return json.loads(self._retry(request, read))

    def file(self, request: Request) -> BinaryIO:
        """Returns the answer, open."""
        return self._retry(request, lambda answer: cast("BinaryIO", answer))

    def items(self, request: Request) -> Iterator[Any]:
        """Yields the items of every page. A filtered page can be empty and not be the last."""
        while True:
            page = self.json(request)
            yield from page["items"]
            if not page.get("next"):
                return
            request = request.given(cursor=page["next"])

    def events(self, request: Request) -> Generator[Event, None, None]:
        """Yields a stream's events, and resumes it wherever it breaks."""
        retries = Retries(safe=True, seconds=self._retry_for)
        last: str | None = None
        while True:
            headers = {"Accept": "text/event-stream"}
            if last is not None:
                headers["Last-Event-ID"], request = last, request.given(after=None, tail=None)
            try:
                with self._reach(), self._send(request, headers, _LONGEST_SILENCE) as answer:
                    last = last or answer.headers.get("Reeve-After")
                    for frame_id, data in frames(answer):
                        retries.reset()
                        last = frame_id or last
                        if data:
                            yield json.loads(data)
                raise UnreachableError(self._url, "the stream has ended")
            except (ReeveError, UnreachableError) as error:
                retries.after(error)

    def _retry(self, request: Request, read: Callable[[HTTPResponse], _T]) -> _T:
        if request.once and not request.params.get("request_id"):
            request = request.given(request_id=str(uuid.uuid4()))
        retries = Retries(safe=request.method == "GET" or request.once, seconds=self._retry_for)
        while True:
            try:
                with self._reach():
                    return read(self._send(request, {}, _LONGEST_WAIT))
            except (ReeveError, UnreachableError) as error:
                retries.after(error)

    def _send(self, request: Request, headers: dict[str, str], timeout: float) -> HTTPResponse:
        target, body, media_type = _encode(request)
        sent = urllib.request.Request(self._url + target, body, headers, method=request.method)
        sent.add_header("Authorization", f"Bearer {self._token}")
        if media_type:
            sent.add_header("Content-Type", media_type)
        return cast("HTTPResponse", self._opener.open(sent, timeout=timeout))

    @contextmanager
    def _reach(self) -> Iterator[None]:
        try:
            yield
        except HTTPError as answer:
            raise refusal(answer) from None
        except (OSError, HTTPException) as cause:
            raise UnreachableError(self._url, cause) from cause


def _encode(request: Request) -> tuple[str, bytes | None, str | None]:
    """Puts each field where the server wants it: in the path, the query or the body."""
    fields, content = dict(request.params), request.content

    def segment(match: re.Match[str]) -> str:
        value = _word(fields.pop(match[1], ""))
        # These would name another route.
        if value in ("", ".", ".."):
            raise ValueError(f'{match[1]} can\'t be "{value}"')
        return quote(value, safe="")

    target = re.sub(r"\{(\w+)\}", segment, request.path)
    if content is None and request.method not in ("GET", "DELETE"):
        return target, json.dumps(fields, allow_nan=False).encode(), "application/json"
    query = [
        (name, _word(item))
        for name, value in fields.items()
        for item in (value if isinstance(value, list | tuple) else [value])
        if item is not None
    ]
    target += f"?{urlencode(query)}" if query else ""
    if content is None:
        return target, None, None
    return (
        target,
        content.encode() if isinstance(content, str) else content,
        "application/octet-stream",
    )


def _word(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)
