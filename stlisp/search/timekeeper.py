"""Runs a search on a thread of its own, while the caller's thread keeps the clock and listens for Ctrl-C.

Only the main thread hears Ctrl-C, and kernels do not return to Python to listen. An ending has two stages:
the search stops, and a little later so does the scoring and simplifying of what it found.
"""

import math
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

from stlisp.background import in_background
from stlisp.search.run import clock
from stlisp.search.strategy import Stop

T = TypeVar("T")

SECONDS_BETWEEN_UPDATES = 0.1
CLOSING_SHARE = 0.03  # of the time: the search stops this much early, and what follows may end this much late
CLOSING_AFTER_INTERRUPT = 0.08


class Timekeeper:
    def __init__(self, search: Stop, closing: Stop, began: float, seconds: float | None) -> None:
        self._search, self._closing = search, closing
        self._began, self._seconds = began, seconds or math.inf
        self.timed_out = self.interrupted = False

    @property
    def elapsed(self) -> float:
        return clock() - self._began

    def supervise(self, work: Callable[[], T], update: Callable[[], None]) -> T:
        self._search.clear()
        self._closing.clear()
        outcome = in_background(work)
        try:
            self._keep_time(outcome, update)
        except KeyboardInterrupt:
            self.timed_out, self.interrupted = False, True
            self._wind_up(outcome)
        finally:
            self._search.request()
            self._closing.request()
        self._closing.clear()
        return outcome.result()

    def _keep_time(self, outcome: Future[T], update: Callable[[], None]) -> None:
        self._wait(outcome, self._seconds * (1 - CLOSING_SHARE), update)
        self.timed_out = not outcome.done()
        self._search.request()
        self._wait(outcome, self._seconds * (1 + CLOSING_SHARE), update)
        self._closing.request()
        self._wait(outcome, math.inf, update)

    def _wait(self, outcome: Future[T], until: float, update: Callable[[], None]) -> None:
        while (left := until - self.elapsed) > 0 and wait(
            [outcome], min(left, SECONDS_BETWEEN_UPDATES)
        ).not_done:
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
