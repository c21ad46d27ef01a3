"""Runs a schedule: phases, one after another, over stages that are set up when they are first needed.

The saved state is the phase's number and the stages' own states. So the combinators here keep none.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np

from stlisp.search.saved_state import counts_in, require
from stlisp.search.strategy import Arrays, Steppable, Strategy, nested, part_of

S = TypeVar("S", bound=Strategy)
Predicate: TypeAlias = Callable[[], bool]

TICKS_PER_TURN = 1_500_000


class Deferred(Generic[S]):
    """Stands for a strategy that is set up on first use, since that may import and compile much."""

    def __init__(self, name: str, start: Callable[[], S]) -> None:
        self.name, self._start = name, start
        self.is_over = False

    @cached_property
    def strategy(self) -> S:
        return self._start()

    @property
    def has_begun(self) -> bool:
        return "strategy" in vars(self)

    @property
    def stage(self) -> str:
        return self.strategy.stage if self.has_begun else self.name

    def step(self) -> bool:
        self.is_over = not self.strategy.step()
        return not self.is_over

    def save(self) -> Arrays:
        return {**self.strategy.save(), "is-over": np.array([self.is_over], np.int64)}

    def load(self, state: Arrays) -> None:
        self.is_over = any(counts_in(state, 1, "is-over"))
        self.strategy.load({name: array for name, array in state.items() if name != "is-over"})


class InTurns:
    """Follows each step of the leader by steps of the follower, for as long as `while_` holds.

    The follower gets about as much time as the leader, whose `effort` is in ticks.
    """

    def __init__(
        self, leader: Steppable, effort: Callable[[], int], follower: Steppable, while_: Predicate
    ) -> None:
        self._leader, self._effort, self._follower, self._while = leader, effort, follower, while_
        self._current = leader

    @property
    def stage(self) -> str:
        return self._current.stage

    def step(self) -> bool:
        self._current = self._leader
        goes_on = self._leader.step()
        for _ in range(1 + self._effort() // TICKS_PER_TURN):
            if self._while():
                self._current = self._follower
                self._follower.step()
        return goes_on


class Interrupted:
    """Steps the main stage, except that another takes the step whenever it is due."""

    def __init__(self, main: Steppable, by: Steppable, when: Predicate) -> None:
        self._main, self._other, self._is_due = main, by, when
        self._current = main

    @property
    def stage(self) -> str:
        return self._current.stage

    def step(self) -> bool:
        self._current = self._other if self._is_due() else self._main
        return self._current.step()


class Phase(NamedTuple):
    """Steps a stage while a condition holds. If the stage ends and `suffices` holds, so does the search."""

    stage: Steppable
    while_: Predicate = lambda: True
    suffices: Predicate = lambda: False


class Schedule(NamedTuple):
    phases: Sequence[Phase]
    afterwards: Steppable  # what `:more` runs once the phases are over


class Portfolio:
    """Follows a schedule, as a strategy. `stages` are all those whose states it saves."""

    def __init__(self, schedule: Schedule, stages: Sequence[Deferred[Any]]) -> None:
        (self._phases, self._afterwards), self._stages = schedule, stages
        self._number = 0  # of the phase
        self._current: Steppable | None = None

    @property
    def stage(self) -> str:
        return self._current.stage if self._current else "auto"

    def step(self) -> bool:
        end = len(self._phases)
        if self._number == end:
            self._current = self._afterwards
            return self._afterwards.step()
        self._number = next((at for at in range(self._number, end) if self._phases[at].while_()), end)
        if self._number < end:
            phase = self._phases[self._number]
            self._current = phase.stage
            if not phase.stage.step():
                self._number = end if phase.suffices() else self._number + 1
        return self._number < end

    def save(self) -> Arrays:
        stages = {each.name: each.save() for each in self._stages if each.has_begun}
        return {"phase": np.array([self._number], np.int64), **nested(stages)}

    def load(self, state: Arrays) -> None:
        [self._number] = counts_in(state, 1, "phase")
        require(self._number <= len(self._phases))
        for each in self._stages:
            if own := part_of(state, each.name):
                each.load(own)
