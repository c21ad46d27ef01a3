"""Advances islands in helper processes, for a search that calls Python, whose threads would take turns.

Helpers only ever save work. An epoch that they cannot do is done here, and they are then dismissed for good.
That happens if the user's code cannot be pickled, is not known to be pure (see `purity` and `helper`), gives
other results there than here, or is no quicker there. A helper takes about a second to start, so there is one
for each second's work.
"""

import copy
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import cached_property, partial
from typing import NamedTuple

from stlisp.background import child_environment, in_background, python_running
from stlisp.search.kernels.clock import clock
from stlisp.search.parallel.executor import SECONDS_BETWEEN_POLLS, Executor, Plan, cores, pieces_for
from stlisp.search.parallel.packing import HelpersPacker
from stlisp.search.strategy import TIMING, Arrays, SharedContext, Stop

SECONDS_FOR_A_HELPER = 1.0
SECONDS_IN_A_PIECE = 0.01  # at least
SECONDS_AT_STAKE = 0.5  # that helpers may lose in a row before they are dismissed


class _Reply(NamedTuple):
    spent: int
    island: Arrays
    seconds: float


class _Trial(NamedTuple):
    """Holds an epoch that was done here, which a new helper must repeat."""

    packed: bytes
    island: Arrays
    allowance: int
    outcome: dict[str, bytes]


def _contents(island: Arrays) -> dict[str, bytes]:
    return {name: array.tobytes() for name, array in island.items() if name != TIMING}


class _Helper:
    """It runs no script of the user's, so none needs a main guard. Ctrl-C does not reach it."""

    def __init__(self, trial: _Trial) -> None:
        self._process = subprocess.Popen(
            python_running(f"{__package__}.helper", "-B", "-W", "ignore"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=child_environment(),
            start_new_session=True,
        )
        self._packed = b""
        self.has_passed: Future[bool] = in_background(
            lambda: _contents(self.advance(*trial[:-1]).island) == trial.outcome
        )

    def advance(self, packed: bytes, island: Arrays, allowance: int) -> _Reply:
        requests, replies = self._process.stdin, self._process.stdout
        assert requests and replies
        pickle.dump((None if packed == self._packed else packed, island, allowance), requests)
        requests.flush()
        self._packed = packed
        return _Reply(*pickle.load(replies))

    def end(self) -> None:
        with suppress(OSError), self._process:  # a request may be half written
            self._process.kill()


class Processes:
    """`local` does the work that helpers do not."""

    def __init__(self, workers: int | None, stop: Stop, local: Executor) -> None:
        self._workers, self._stop, self._local = workers, stop, local
        self._helpers: list[_Helper] = []
        self._trial: _Trial | None = None
        self._is_dismissed = bool(getattr(sys, "frozen", False))  # `sys.executable` is then no Python
        self._seconds = self._gain = 0.0  # of work that could be shared, and that helpers have lately saved

    @cached_property
    def _count(self) -> int:
        return self._workers or cores()

    @cached_property
    def _packer(self) -> HelpersPacker:
        return HelpersPacker(is_wary=self._workers is None)

    def plan(self, seconds: float) -> Plan:
        if self._is_dismissed or seconds < 2 * SECONDS_IN_A_PIECE:
            return self._local.plan(seconds)
        return Plan(self, pieces_for(seconds, self._count, SECONDS_IN_A_PIECE))

    def advance(self, context: SharedContext, islands: Sequence[Arrays], allowance: int) -> list[int]:
        if len(islands) == 1 or self._is_dismissed or self._count == 1:
            return self._local.advance(context, islands, allowance)
        try:
            replies = self._share(context, islands, allowance)
        except Exception:  # pickling runs the user's code, and a helper that has ended breaks its pipes
            self._dismiss()
            replies = {}
        if not (replies or self._stop):
            return self._advance_here(context, islands, allowance)
        for number, reply in replies.items():
            islands[number].update(reply.island)
        return [replies[number].spent if number in replies else 0 for number in range(len(islands))]

    def close(self) -> None:
        self._dismiss()
        self._local.close()

    def _dismiss(self) -> None:
        self._is_dismissed, self._trial = True, None
        while self._helpers:
            self._helpers.pop().end()

    def _advance_here(self, context: SharedContext, islands: Sequence[Arrays], allowance: int) -> list[int]:
        is_trial = not (self._trial or self._is_dismissed) and self._seconds >= SECONDS_FOR_A_HELPER
        began, before = clock(), copy.deepcopy(islands[0]) if is_trial else {}
        spent = self._local.advance(context, islands, allowance)
        self._seconds += clock() - began
        if is_trial:
            try:
                self._trial = _Trial(self._packer.pack(context), before, allowance, _contents(islands[0]))
            except Exception:
                self._dismiss()
        return spent

    def _ready(self) -> list[_Helper]:
        """Starts the helpers that are due, and returns those that have passed their trial."""
        while self._trial and len(self._helpers) < min(self._count, self._seconds // SECONDS_FOR_A_HELPER):
            self._helpers.append(_Helper(self._trial))
        tried = [helper for helper in self._helpers if helper.has_passed.done()]
        if not all(helper.has_passed.result() for helper in tried):
            raise ValueError("a helper gives other results")
        return tried

    def _share(self, context: SharedContext, islands: Sequence[Arrays], allowance: int) -> dict[int, _Reply]:
        """Gives a reply for each island, or only some after a stop, or none if too few helpers are ready."""
        if len(helpers := self._ready()) < 2:
            return {}
        began, packed = clock(), self._packer.pack(context)  # anew, since a callback may change variables
        waiting, replies = deque(enumerate(islands)), dict[int, _Reply]()

        def serve(helper: _Helper) -> None:
            with suppress(IndexError):
                while True:
                    number, island = waiting.popleft()
                    replies[number] = helper.advance(packed, island, allowance)

        calls = [in_background(partial(serve, helper)) for helper in helpers]
        while wait(calls, SECONDS_BETWEEN_POLLS).not_done:
            if self._stop:
                self._dismiss()
                return replies.copy()
        for call in calls:
            call.result()
        work = sum(reply.seconds for reply in replies.values())
        self._seconds, self._gain = self._seconds + work, min(0.0, self._gain + work - (clock() - began))
        if self._gain < -SECONDS_AT_STAKE:
            self._dismiss()
        return replies
