"""The phases that the default search is made of, and the archive that its stages share."""

import math

import numpy as np
import pytest

from stlisp.search.archive import Archive
from stlisp.search.driver import strategies
from stlisp.search.portfolio.phases import (
    TICKS_PER_TURN,
    Deferred,
    Interrupted,
    InTurns,
    Phase,
    Portfolio,
    Schedule,
)
from stlisp.search.progress import Candidate
from stlisp.syntax.datum import Literal
from stlisp.types.options import STRATEGIES


class Countdown:
    """Writes its name in the log at each step, and is over after so many."""

    def __init__(self, stage, steps, log):
        self.stage, self.left, self.log = stage, steps, log

    def step(self):
        self.log.append(self.stage)
        self.left -= 1
        return self.left > 0

    def save(self):
        return {"left": np.array([self.left])}

    def load(self, state):
        [self.left] = state["left"]


def portfolio(log, suffices=False):
    stages = a, b, c, unused = [Deferred(name, lambda name=name: Countdown(name, 3, log)) for name in "abcd"]
    phases = [
        Phase(a, while_=lambda: len(log) < 2),
        Phase(unused, while_=lambda: False),
        Phase(InTurns(b, lambda: TICKS_PER_TURN, c, lambda: not c.is_over), suffices=lambda: suffices),
        Phase(a),
    ]
    return Portfolio(Schedule(phases, afterwards=c), stages)


def finish(strategy):
    while strategy.step():
        pass


@pytest.mark.parametrize(("suffices", "order"), [(False, "aabccbcba"), (True, "aabccbcb")])
def test_phases_run_in_order_and_set_up_only_the_stages_that_they_step(suffices, order):
    search = portfolio(log := [], suffices)
    finish(search)
    assert "".join(log) == order
    assert {name.partition(".")[0] for name in search.save()} == {"phase", "a", "b", "c"}
    search.step()
    assert log[-1] == search.stage == "c"


@pytest.mark.parametrize("steps", range(6))
def test_a_saved_portfolio_goes_on_where_it_was(steps):
    first, second = portfolio(log := []), portfolio(log)
    for _ in range(steps):
        first.step()
    second.load(first.save())
    finish(second)
    assert "".join(log) == "aabccbcba"


@pytest.mark.parametrize("phase", [-1, 5])
def test_a_phase_that_the_schedule_lacks_is_refused(phase):
    with pytest.raises(ValueError, match="does not fit"):
        portfolio([]).load({"phase": np.array([phase])})


def test_a_stage_that_is_due_takes_the_step():
    log = []
    finish(Interrupted(Countdown("a", 3, log), by=Countdown("b", 9, log), when=lambda: len(log) % 2))
    assert "".join(log) == "ababa"


def test_every_name_that_the_option_allows_starts_a_strategy():
    assert set(strategies.STRATEGIES) == set(STRATEGIES)


def candidate(size, loss):
    return Candidate(Literal(0), "test", size, 1, 0, 0, 0.0, loss, loss, None)


def test_the_archive_keeps_the_best_and_the_front():
    archive = Archive(goal_loss=1.0)
    small, large, _, _ = found = [candidate(*each) for each in [(2, 5.0), (7, 0.5), (9, 0.5), (1, math.inf)]]
    assert list(map(archive.add, found)) == [True, True, False, False]
    assert (archive.best, archive.front()) == (large, [small, large])
    assert list(filter(archive.meets_requirements, archive.front())) == [large]
    archive.discard(small)
    assert archive.front() == [large]


def test_a_remark_replaces_the_last_on_its_topic_and_is_told_once():
    archive = Archive(None)
    for topic, text in ("a", "old"), ("b", "withdrawn"), ("a", "new"), ("b", None):
        archive.remark(topic, text)
    assert (archive.take_remarks(), archive.take_remarks()) == (["new"], [])
