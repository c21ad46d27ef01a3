"""Runs a search on a thread of its own, while the caller's thread keeps the clock and listens for Ctrl-C.

Only the main thread hears Ctrl-C, and kernels do not return to Python to listen. An ending has two stages:
the search stops, and a little later so does the scoring and simplifying of what it found.
"""

import math
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

from stlisp.background import in_background
from stlisp.search.kernels.clock import clock
from stlisp.search.strategy import Stop

T = TypeVar("T")

SECONDS_BETWEEN_UPDATES = 0.1
GRACE = 0.03  # the share of the time by which the closing may end late, and the search stops early at least
LONGEST_CLOSING = 0.4  # the share by which it stops early at most
CLOSING_AFTER_INTERRUPT = 0.08


class Timekeeper:
    """Stops a search on time. `closing_time` says how long the second stage would take if it began now."""

    def __init__(
        self,
        search: Stop,
        closing: Stop,
        elapsed: Callable[[], float],
        seconds: float | None,
        closing_time: Callable[[], float] = lambda: 0.0,
    ) -> None:
        self._closing_time = closing_time
        self._search, self._closing = search, closing
        self._elapsed, self._seconds = elapsed, seconds or math.inf
        self.interrupted = False

    def supervise(self, work: Callable[[], T], update: Callable[[], None]) -> T:
        """Does the work on another thread, and then sets both stops.

        If it raises, the work may be under way.
        """
        self._search.clear()
        self._closing.clear()
        try:
            outcome = in_background(work)
            try:
                self._keep_time(outcome, update)
            except KeyboardInterrupt:
                self.interrupted = True
                self._wind_up(outcome)
        finally:
            self._search.request()
            self._closing.request()
        return outcome.result()

    def _keep_time(self, outcome: Future[T], update: Callable[[], None]) -> None:
        self._wait(outcome, self._search_end, update)
        self._search.request()
        self._wait(outcome, lambda: self._seconds * (1 + GRACE), update)
        self._closing.request()
        self._wait(outcome, lambda: math.inf, update)

    def _search_end(self) -> float:
        return self._seconds * (1 - min(max(GRACE, self._closing_time() / self._seconds), LONGEST_CLOSING))

    def _wait(self, outcome: Future[T], until: Callable[[], float], update: Callable[[], None]) -> None:
        while (left := until() - self._elapsed()) > 0:
            if wait([outcome], min(left, SECONDS_BETWEEN_UPDATES)).done:
                return
            update()

    def _wind_up(self, outcome: Future[T]) -> None:
        """Gives up on work that is compiling kernels, which nothing can cut short."""
        self._search.request()
        wait([outcome], CLOSING_AFTER_INTERRUPT)
        self._closing.request()
        before = clock()
        while wait([outcome], CLOSING_AFTER_INTERRUPT).not_done:
            if clock() - before < CLOSING_AFTER_INTERRUPT / 2:
                raise KeyboardInterrupt
            before = clock()
