"""What a request can fail with."""

import contextlib
import json
import time
from email.utils import parsedate_to_datetime
from http.client import HTTPException
from urllib.error import HTTPError, URLError

from .generated.types import Problem

_MAX_PROBLEM = 1 << 20


class ReeveError(Exception):
    """The server has answered with an RFC 9457 problem.

    Attributes:
        problem: The whole of it.
        status: The HTTP status.
        code: The kind of error, such as `not_found`.
        retry_after: The seconds that the server has asked to wait, if it has.
    """

    def __init__(self, problem: Problem, retry_after: float | None = None) -> None:
        """Words the error as the problem's detail and hint."""
        super().__init__("\n".join(filter(None, [problem["detail"], problem.get("hint")])))
        self.problem, self.status, self.code = problem, problem["status"], problem["code"]
        self.retry_after = retry_after


class UnreachableError(ConnectionError):
    """No whole answer came. Unless `unsent` is set, the request may have been carried out."""

    def __init__(self, url: str, cause: object) -> None:
        """Names the server, and what went wrong."""
        inner = cause.reason if isinstance(cause, URLError) else cause
        super().__init__(f"no answer from {url}: {inner}")
        self.unsent = isinstance(inner, ConnectionRefusedError)


def refusal(answer: HTTPError) -> ReeveError:
    """Makes an error of a refusal. A proxy's own page becomes a problem too."""
    problem = Problem(
        type="about:blank",
        title=answer.reason,
        status=answer.code,
        code="unknown",
        detail=f"the answer is {answer.code} {answer.reason}",
    )
    with answer, contextlib.suppress(OSError, HTTPException, ValueError, TypeError):
        if answer.headers.get_content_type() == "application/problem+json":
            problem.update(json.loads(answer.read(_MAX_PROBLEM)))
    return ReeveError(problem, _seconds(answer.headers.get("Retry-After", "")))


def _seconds(retry_after: str) -> float | None:
    if retry_after.isdecimal():
        return float(retry_after)
    try:
        return max(parsedate_to_datetime(retry_after).timestamp() - time.time(), 0)
    except ValueError:
        return None
