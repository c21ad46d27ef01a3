"""Deals out effort between the search from nothing and the searches from the best programs so far.

Each is an iterative deepening on bits, as in Levin's universal search. A program that is right on many rows
becomes a new root (Orseau, Hutter and Lelis 2024): its holes are filled, or one of its parts is replaced, as
in a large neighbourhood search. So the bits that the rows have already borne out need not be guessed again.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from stlisp.search.enumerate.meter import HaltedError, Meter
from stlisp.search.enumerate.queries import FIRST_OPEN, RIGHT, WRONG
from stlisp.search.grammar.primitive_set import PrimitiveSet
from stlisp.search.grammar.prior.softmax import BIT
from stlisp.search.kernels.arrays import Records
from stlisp.search.run import Run
from stlisp.search.topdown import descent, trials
from stlisp.search.topdown.choices import make_room, new_chooser
from stlisp.search.topdown.descent import Errand
from stlisp.search.topdown.evidence import Evidence
from stlisp.search.topdown.features import signature_features
from stlisp.search.topdown.grammar import Grammar
from stlisp.search.topdown.layout import CHOICE, NODE_ROOM, OPEN, new_tree
from stlisp.search.topdown.model import fitted
from stlisp.search.topdown.trials import VACANT, Bench, Pool
from stlisp.search.topdown.unparse import body_of
from stlisp.syntax.datum import Datum

MOST_ROWS, FIRST_ROWS = 96, 24  # the first are taken whatever their size, since counterexamples go there
LEAST_STEPS, STEPS_PER_ITEM, MOST_ITEMS = 16, 4, 60  # that a program has for a row, until one is right
JITTER = 0.4  # added at random to the logarithm of a row's size, when the rows are put in order
POOL, FITS = 64, 6
ROOT_SHARE = 0.35  # of the effort; the rest goes to the pool, in inverse proportion to rank
RANK_OFFSET = 2
TICKS_PER_VISIT = 3000
LEAST_RIVALRY, THOROUGH_RIVALRY = 2_000_000, 40_000_000  # in ticks, for cheaper fits once there is one

# These are in bits.
FIRST_BUDGET, FIRST_ROOT_BUDGET, BUDGET_STEP, MOST_BUDGET = 6, 12, 1.5, 100
LEAST_WORTH, MOST_WORTH, LEAST_PENALTY = 3, 7, 1  # of a row
SLACK = 4  # by which a program may be worse than its root and be kept, or a fit be dearer and be a rival

Places = NDArray[np.intp]


class Search:
    """Holds what lasts from one attempt at a problem to the next."""

    def __init__(self, run: Run, primitives: PrimitiveSet, instance: int) -> None:
        self.run, self.grammar = run, Grammar(run.harness, primitives, instance)
        self.meter, self.tree = Meter(run, self.grammar.runtime), new_tree()
        self.levels = np.zeros(NODE_ROOM, descent.LEVEL)
        self.signature = signature_features(
            [each.type for each in self.grammar.arguments], run.problem.form.result
        )

    def fits(self, evidence: Evidence, effort: int) -> Iterator[Datum]:
        """Yields bodies that fit the rows, the likeliest first."""
        attempt = _Attempt(self, evidence)
        with suppress(HaltedError):
            attempt.search(effort)
        yield from attempt.fits()
        self.meter.spend(0)


class _Attempt:
    def __init__(self, search: Search, evidence: Evidence) -> None:
        self._search, extents = search, evidence.extents
        later = FIRST_ROWS + np.argsort(extents[FIRST_ROWS:], kind="stable")[: MOST_ROWS - FIRST_ROWS]
        chosen = np.r_[np.arange(min(FIRST_ROWS, len(extents))), later]
        chosen = chosen[np.argsort(extents[chosen], kind="stable")]
        self._extents, rows = extents[chosen], _weighed(evidence)[chosen]
        rows["steps"] = LEAST_STEPS + STEPS_PER_ITEM * np.minimum(self._extents, MOST_ITEMS)
        self._finds, self._tally = np.zeros(FITS + POOL, trials.FIND), np.zeros(1, trials.TALLY)
        self._finds["score"], verdicts = VACANT, np.zeros((FITS + POOL, len(rows)), np.int8)
        programs = np.zeros((FITS + POOL, NODE_ROOM), CHOICE)
        self._pool = Pool(self._finds, programs, verdicts, FITS, verdicts[0].copy())
        self._bench = Bench(search.run.harness.scoring, rows, search.grammar.code, self._pool, self._tally)
        self._chooser = new_chooser(search.grammar.tables, fitted().network, search.signature)
        self._chance = np.random.default_rng(search.run.random_state(len(rows)))
        self._root_budget: float = FIRST_ROOT_BUDGET
        self._ticks = self._root_ticks = 0

    @property
    def _least_bits(self) -> int:
        return int(self._finds["score"][:FITS].min())

    def search(self, effort: int) -> None:
        """Where the examples are all that there is, a fit waits until no cheaper one is likely."""
        while self._ticks < effort and self._least_bits == VACANT and self._root_budget < MOST_BUDGET:
            self._step(effort)
        if self._least_bits == VACANT:
            return
        least = self._ticks + LEAST_RIVALRY
        most = (
            max(least, self._ticks * 3 // 2, THOROUGH_RIVALRY)
            if self._search.run.problem.rests_on_examples
            else least
        )
        while self._ticks < (limit := most if self._root_budget * BIT < self._least_bits else least):
            self._step(limit)

    def fits(self) -> Iterator[Datum]:
        search, scores, whole = self._search, self._finds["score"][:FITS], np.zeros(NODE_ROOM, CHOICE)
        for place in np.argsort(scores, kind="stable").tolist():
            if scores[place] < min(self._least_bits + SLACK * BIT, VACANT):
                program = self._pool.programs[place, : self._finds["size"][place]]
                if size := descent.finish(search.grammar.tables, search.tree, self._chooser, program, whole):
                    yield body_of(search.grammar, whole[:size])

    def _step(self, limit: int) -> None:
        scores, before = self._finds["score"][FITS:], self._ticks
        ranked = FITS + np.argsort(scores, kind="stable")[: np.count_nonzero(scores < VACANT)]
        if len(ranked) and self._root_ticks > ROOT_SHARE * before:
            spent = (self._finds["ticks"][ranked] + TICKS_PER_VISIT) * (RANK_OFFSET + np.arange(len(ranked)))
            self._go_on_from(int(ranked[spent.argmin()]), limit)
            return
        nothing, every = np.array([(OPEN, 0, 0, 0)], CHOICE), np.arange(len(self._extents))
        self._visit(nothing, False, self._small_first(every), self._root_budget, 0, limit)
        self._root_budget += BUDGET_STEP
        self._root_ticks += self._ticks - before

    def _go_on_from(self, place: int, limit: int) -> None:
        """A replacement must first mend a wrong row. With open rows as well, it takes turns with filling."""
        find, verdicts, before = self._finds[place].copy(), self._pool.verdicts[place], self._ticks
        right, wrong, unknown = (np.flatnonzero(verdicts == each) for each in (RIGHT, WRONG, FIRST_OPEN))
        replaces = not len(unknown) or bool(len(wrong) and find["visits"] % 2)
        first = self._small_first(wrong if replaces else unknown)
        order = np.r_[first[:1], right, first[1:], unknown] if replaces else first
        program = self._pool.programs[place, : find["size"]].copy()
        budget = FIRST_BUDGET + BUDGET_STEP * find["visits"]
        self._visit(program, replaces, order, budget, int(find["score"]), limit)
        if self._finds["score"][place] == find["score"]:
            self._finds["visits"][place] += 1
            self._finds["ticks"][place] += self._ticks - before

    def _small_first(self, rows: Places) -> Places:
        keys = np.log(1.0 + self._extents[rows]) + JITTER * self._chance.random(len(rows))
        return rows[np.argsort(keys, kind="stable")]

    def _visit(
        self, program: Records, replaces: bool, order: Places, budget: float, score: int, limit: int
    ) -> None:
        search, self._tally[0] = self._search, 0
        worst = min(int(self._finds["score"][FITS:].max()), score + SLACK * BIT)
        limits = (
            int(min(budget, MOST_BUDGET) * BIT),
            worst,
            limit - self._ticks,
            min(search.run.allowance, VACANT),
        )
        errand = Errand(program, replaces, order.astype(np.int32), *limits)
        make_room(self._chooser)
        parts = search.grammar.tables, search.tree, self._chooser, self._bench, errand, search.levels
        descent.search_from(search.grammar.runtime.address, *parts)
        [(ticks, runs)] = self._tally[["ticks", "runs"]].tolist()
        self._ticks += ticks + TICKS_PER_VISIT
        search.meter.spend(ticks, runs)


def _weighed(evidence: Evidence) -> Records:
    """Says what a row tells if it is right or wrong. To guess a common result gains little on average."""
    rows, counts = np.zeros(len(evidence.numbers), trials.ROW), Counter(evidence.results)
    rows["number"], worth = evidence.numbers, np.clip(evidence.surprises, LEAST_WORTH, MOST_WORTH)
    shares = np.array([counts[each] for each in evidence.results]) / len(rows)
    rows["worth"], rows["penalty"] = BIT * worth, BIT * np.maximum(worth * shares, LEAST_PENALTY)
    return rows
