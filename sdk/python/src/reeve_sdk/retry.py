"""When a request is tried again."""

import random
import time

from .errors import ReeveError, UnreachableError

_FIRST_WAIT = 0.1
_LONGEST_WAIT = 5.0


class Retries:
    """Paces the tries of one request, or those of a stream between two signs of life."""

    def __init__(self, *, safe: bool, seconds: float) -> None:
        """With `safe`, a repeat does no harm even if the first try was carried out."""
        self._safe, self._seconds = safe, seconds
        self.reset()

    def reset(self) -> None:
        """Forgets the tries so far."""
        self._backoff = _FIRST_WAIT
        self._deadline: float | None = None

    def after(self, error: ReeveError | UnreachableError) -> None:
        """Waits until the next try is due, or raises the error if there is to be none."""
        now = time.monotonic()
        if self._deadline is None:
            self._deadline = now + self._seconds
        asked = error.retry_after if isinstance(error, ReeveError) else None
        wait = max(self._backoff * random.uniform(0.5, 1), asked or 0)
        if not self._allows(error) or now + wait > self._deadline:
            raise error
        self._backoff = min(self._backoff * 2, _LONGEST_WAIT)
        time.sleep(wait)

    def _allows(self, error: ReeveError | UnreachableError) -> bool:
        if isinstance(error, UnreachableError):
            return self._safe or error.unsent
        # A request that gets 429 was turned away before anything was done.
        return error.status == 429 or (self._safe and error.status in (502, 503, 504))
