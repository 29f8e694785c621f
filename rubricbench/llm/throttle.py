"""Slows all of a client's callers down together when the provider says 429, and speeds them up again."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rubricbench.core.errors import Stopped

POLL_SECONDS = 0.1


class Throttle:
    """A window of requests in flight that halves on a refusal and grows with each answer, as TCP's does."""

    def __init__(self) -> None:
        self.answers = 0
        self._window = math.inf
        self._in_flight = 0
        self._paused_until = 0.0
        self._halved_at = 0.0
        self._changed = threading.Condition()

    @contextmanager
    def turn(self, cancelled: Callable[[], bool]) -> Iterator[float]:
        """Waits for room, and gives the time at which the request may start."""
        with self._changed:
            while not cancelled() and (self._in_flight + 1 > self._window or time.monotonic() < self._paused_until):
                self._changed.wait(POLL_SECONDS)
            if cancelled():
                raise Stopped
            self._in_flight += 1
        try:
            yield time.monotonic()
        finally:
            with self._changed:
                self._in_flight -= 1
                self._changed.notify(2)

    def answered(self) -> None:
        with self._changed:
            self.answers += 1
            self._window += 0.25

    def refused(self, started_at: float, pause_seconds: float) -> None:
        with self._changed:
            now = time.monotonic()
            self._paused_until = max(self._paused_until, now + pause_seconds)
            if started_at >= self._halved_at:  # the requests of one burst are one signal
                self._window = max(1.0, min(self._window, self._in_flight) / 2)
                self._halved_at = now
