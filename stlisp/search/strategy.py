"""Defines what a search algorithm provides, and how its parallel work is described.

A strategy is started with a `Run`. The driver calls `step` until it returns False or the budget ends. A step
does local work and gives it to `Run.count`, advances islands by one epoch through `Run.advance`, or calls
another strategy's `step`. It hands what it finds to `Run.propose`, and reads what others found in
`Run.archive`. It should last some tens of milliseconds, and runs off the main thread.

One seed gives one result because every strategy keeps two rules:

- Its course depends on the seed and on counted work, never on the clock, the budget or the workers.
- Work that an allowance or the stop word cuts short is a prefix of the uncut work, so a search that the
  clock ended after N evaluations is the search with `:evaluations N`.

A step that goes on too long after the stop is torn: `propose` or `Harness.refuse_if_stopped` raises.
That strategy is never stepped again, but it is saved, and a new one loads what it gave.
"""

import threading
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias
from weakref import WeakSet

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from stlisp.machine.runtime import Runtime

Arrays: TypeAlias = dict[str, NDArray[Any]]

TIMING = "seconds"  # names an array in which an island may note how long it took; no result depends on it

# Advances an island in place by at most so many evaluations, and returns how many it finished.
Advance: TypeAlias = Callable[[Arrays, int], int]


class Stop:
    """Carries a request to stop work at once, which any thread may make."""

    def __init__(self) -> None:
        self.word = np.zeros(1, np.int64)  # for kernels to poll
        self._machines: WeakSet[Runtime] = WeakSet()
        self._lock = threading.Lock()

    def __bool__(self) -> bool:
        return bool(self.word[0])

    def guard(self, runtime: "Runtime") -> None:
        """Makes the machine's own stop word follow this one, so that a request cuts a candidate short."""
        with self._lock:
            self._machines.add(runtime)
            runtime.state.stop = int(self.word[0])

    def request(self) -> None:
        self._set(1)

    def clear(self) -> None:
        self._set(0)

    def _set(self, value: int) -> None:
        with self._lock:
            self.word[0] = value
            for runtime in self._machines:
                runtime.state.stop = value


class SharedContext(Protocol):
    """Holds what islands share, such as a machine's image and tables. It pickles, and is sent once."""

    def __hash__(self) -> int:
        """Hashes by identity."""

    def open(self, stop: Stop) -> Advance:
        """Returns a private worker. What it does to an island must not depend on those that it saw before."""


class Steppable(Protocol):
    @property
    def stage(self) -> str:
        """Names what it is doing now, for the display, which asks from another thread."""

    def step(self) -> bool:
        """Does the next piece of work. Returns False if that was the last: it has a fit, or no more ideas."""


class Strategy(Steppable, Protocol):
    def save(self) -> Arrays:
        """Returns the state between two steps. A strategy made of others keeps theirs `nested`."""

    def load(self, state: Arrays) -> None:
        """Goes on from what `save` gave for the same problem."""


class Stateless:
    """Gives `save` and `load` to a strategy that has nothing to remember."""

    def save(self) -> Arrays:
        return {}

    def load(self, state: Arrays) -> None:
        pass


def nested(parts: Mapping[str, Arrays]) -> Arrays:
    """Joins the arrays of several parts into one state, from which `part_of` takes each again."""
    return {f"{part}.{name}": array for part, arrays in parts.items() for name, array in arrays.items()}


def part_of(state: Arrays, part: str) -> Arrays:
    return {name.removeprefix(f"{part}."): state[name] for name in state if name.startswith(f"{part}.")}
