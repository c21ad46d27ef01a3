"""Advances islands in helper processes, for a search that calls Python, whose threads would take turns.

This process takes an epoch's islands from the first, and the helpers take them from the last. So if the
helpers fail, this one just goes on, and every effect of the user's code happens once and in order.

They are then dismissed for good. That happens if the code cannot be pickled, is not known to be pure (see
`purity` and `helper`), gives other results there than here, or is no quicker with them. A helper takes about
a second to start, so after the first there is one more for each second's work.
"""

import copy
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from typing import NamedTuple

from stlisp.background import child_environment, in_background, python_running
from stlisp.search.kernels.clock import clock
from stlisp.search.parallel.executor import SECONDS_BETWEEN_POLLS, Executor, Plan, cores, pieces_for
from stlisp.search.parallel.packing import HelpersPacker
from stlisp.search.strategy import TIMING, Arrays, SharedContext, Stop

SECONDS_FOR_THE_FIRST_HELPER, SECONDS_FOR_A_HELPER = 0.2, 1.0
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


def _until_empty(take: Callable[[], tuple[int, Arrays]]) -> Iterator[tuple[int, Arrays]]:
    with suppress(IndexError):
        while True:
            yield take()


class _Epoch:
    """Holds the islands that nobody has taken yet, and the helpers' replies for those that they took."""

    def __init__(self, islands: Sequence[Arrays], allowance: int) -> None:
        self.waiting, self._allowance = deque(enumerate(islands)), allowance
        self.packed, self.replies = b"", dict[int, _Reply]()
        self.calls: list[Future[None]] = []

    def share(self, helpers: list[_Helper], packed: bytes) -> None:
        self.packed = packed
        self.calls = [in_background(partial(self._serve, each)) for each in helpers]

    def _serve(self, helper: _Helper) -> None:
        for number, island in _until_empty(self.waiting.pop):
            self.replies[number] = helper.advance(self.packed, island, self._allowance)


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
        began, worked, epoch = clock(), self._seconds, _Epoch(islands, allowance)
        with self._trying():
            if helpers := self._ready():
                epoch.share(
                    helpers, self._packer.pack(context)
                )  # anew, since a callback may change variables
        spent = [
            self._advance_here(context, each, allowance) for _, each in _until_empty(epoch.waiting.popleft)
        ]
        replies = self._replies(context, epoch) if epoch.calls else {}
        for number, island in enumerate(islands[len(spent) :], len(spent)):
            if reply := replies.get(number):
                island.update(reply.island)
                self._seconds += reply.seconds
            spent.append(reply.spent if reply else self._advance_here(context, island, allowance))
        if replies:
            self._gain = min(0.0, self._gain + self._seconds - worked - (clock() - began))
        if self._gain < -SECONDS_AT_STAKE:
            self._dismiss()
        return spent

    def close(self) -> None:
        self._dismiss()
        self._local.close()

    def _dismiss(self) -> None:
        self._is_dismissed, self._trial = True, None
        while self._helpers:
            self._helpers.pop().end()

    @contextmanager
    def _trying(self) -> Iterator[None]:
        try:
            yield
        except Exception:  # pickling runs the user's code, and a helper that has ended breaks its pipes
            self._dismiss()

    def _advance_here(self, context: SharedContext, island: Arrays, allowance: int) -> int:
        """Also starts a helper that is due. The first such island is the trial of them all."""
        is_due = self._seconds >= SECONDS_FOR_THE_FIRST_HELPER + SECONDS_FOR_A_HELPER * len(self._helpers)
        is_due &= not self._is_dismissed and len(self._helpers) < self._count - 1
        began, before = clock(), copy.deepcopy(island) if is_due and not self._trial else {}
        [spent] = self._local.advance(context, [island], allowance)
        self._seconds += clock() - began
        if is_due and not self._stop:
            with self._trying():
                self._trial = self._trial or _Trial(
                    self._packer.pack(context), before, allowance, _contents(island)
                )
                self._helpers.append(_Helper(self._trial))
        return spent

    def _ready(self) -> list[_Helper]:
        """Returns the helpers that have passed their trial."""
        tried = [helper for helper in self._helpers if helper.has_passed.done()]
        if not all(helper.has_passed.result() for helper in tried):
            raise ValueError("a helper gives other results")
        return tried

    def _replies(self, context: SharedContext, epoch: _Epoch) -> dict[int, _Reply]:
        """Waits for the helpers. Gives nothing after a stop, or if any of their work may be wrong."""
        with self._trying():
            if self._packer.pack(context) != epoch.packed:
                raise ValueError("the islands that were done here changed a variable")
            while wait(epoch.calls, SECONDS_BETWEEN_POLLS).not_done:
                if self._stop:
                    raise InterruptedError
            for call in epoch.calls:
                call.result()
            return epoch.replies
        return {}
