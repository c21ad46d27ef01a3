"""Takes a program that is right on some rows, and finds neighbours that are right on more.

A step puts another entry in one place, or gives a hole one more case, as an exception in Compton and Jansen's
ripple-down rules (1990). A branch that mends some rows when it stands alone is the first to be given a test.
So tests and branches are mostly sought one after the other, as with the angelic conditions of Shi, Steinhardt
and Liang's FrAngel (2019).
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stlisp.search.deduce.schemes.programs import (
    TICKS_PER_PROGRAM,
    Choices,
    Costs,
    Programs,
    cheapest_tuples,
)
from stlisp.search.deduce.schemes.scheme import STEP
from stlisp.search.enumerate.bank import Flags
from stlisp.search.enumerate.layout import Numbers
from stlisp.search.enumerate.queries import FIRST_OPEN, RIGHT
from stlisp.types.blocks import Block
from stlisp.types.terms import BOOL, Type, substitute

SUCCESSORS = 3
RETRY_GROWTH, RETRY_PRICE = 3, 6  # of the effort, and in the score, for one more step from the same program
ROWS_JUDGED, ROWS_TO_MEND, PROGRAMS_JUDGED = 96, 3, 400
CASE_COST = 2  # and as much again for each pattern
MENDING_BONUS = 4  # off the key of a branch, for each row that it mends when it stands alone
BANKS_SHARE = 1 / 8  # of a step's effort, for a bank of tests or of branches


@dataclass(order=True, frozen=True)
class State:
    score: float  # its cost, less the worth of the rows that it gets right
    cost: int = field(compare=False)
    program: Numbers = field(compare=False)
    is_right: Flags = field(compare=False)  # on the rows that are judged
    repairer: "Repairer" = field(compare=False)
    tries: int = field(default=0, compare=False)  # the steps from it so far, each of more effort

    @property
    def for_later(self) -> "State":
        return replace(self, score=self.score + RETRY_PRICE, tries=self.tries + 1)


class Move(NamedTuple):
    """Changes the filling of a hole in one of many ways, each of which adds some cost."""

    options: Numbers
    costs: Costs
    build: Callable[[Numbers], Numbers]  # makes the fillings for some options


class Repairer:
    def __init__(self, table: Programs, choices: list[Choices], effort: int) -> None:
        self.table, self._choices, self._effort = table, choices, effort  # of one step
        self._rows = table.rows.smallest[:ROWS_JUDGED]
        self._worth = table.rows.worth[self._rows]
        self._operands: dict[tuple[int, Block], list[Choices]] = {}
        self._offered: dict[tuple[object, ...], Choices] = {}

    def states(self, programs: Numbers, costs: Costs) -> list[State]:
        """Keeps the best of the programs that are right on the same rows, and lists the best first."""
        is_right = self.table.run(programs, self._rows, self._effort, len(self._rows)) == RIGHT
        scores, best = costs - is_right @ self._worth, dict[bytes, State]()
        for each in np.lexsort((scores, ~is_right.all(axis=1)))[:PROGRAMS_JUDGED].tolist():
            state = State(scores[each], int(costs[each]), programs[each].copy(), is_right[each], self)
            best.setdefault(is_right[each].tobytes(), state)
        return list(best.values())

    def successors(self, state: State, bound: int) -> list[State]:
        holes = range(len(state.program))
        wrong = {hole: rows for hole in holes if len(rows := self._wrong_through(state, hole))}
        effort, score = self._effort * RETRY_GROWTH**state.tries, state.score - RETRY_PRICE * state.tries
        found = [
            each for hole in wrong for each in self._mended(state, hole, wrong[hole], effort // len(wrong))
        ]
        is_better = (x for x in found if x.cost < bound and (x.score < score or x.is_right.all()))
        return sorted(is_better, key=lambda each: (not each.is_right.all(), each.score))[:SUCCESSORS]

    def _wrong_through(self, state: State, hole: int) -> NDArray[np.intp]:
        """Gives the smallest rows that are wrong, and on which the hole is reached."""
        program, rows = state.program.copy(), self._rows[~state.is_right]
        program[hole] = self.table.open[hole]
        if not len(rows):
            return rows
        [verdicts] = self.table.run(program[None], rows, self._effort, len(rows))
        return rows.compress(verdicts == FIRST_OPEN + hole)[:ROWS_TO_MEND]

    def _mended(self, state: State, hole: int, rows: NDArray[np.intp], effort: int) -> Iterator[State]:
        """Runs a quarter of its programs for replacements, a quarter for branches, and half for cases."""
        table, most = self.table, effort // (TICKS_PER_PROGRAM * len(rows))
        places = list(self._places(hole, int(state.program[hole]), lambda nodes: nodes))
        for node, choices, around in places:
            nodes = choices.nodes[: most // 4 // len(places)]
            move = Move(nodes, table.costs(nodes) - table.costs(np.array([node])), around)
            yield from self._tried(state, hole, rows, move, effort)
        cases = [
            each for each in table.scheme.cases if all(len(x.nodes) for x in self._operands_of(hole, each))
        ]
        promising: Choices | None = None
        for case in cases:
            *tests, branches = self._operands_of(hole, case)
            if not case.bound[-2]:  # the branch has no variables of its own, so it can stand alone
                if promising is None:
                    nodes = branches.nodes[: most // 4]
                    alone = self._mends(
                        state, hole, rows, Move(nodes, table.costs(nodes), lambda x: x), effort
                    )
                    promising = Choices.ordered(nodes, branches.keys[: len(nodes)] - MENDING_BONUS * alone)
                branches = promising
            move = self._exceptions(
                case, [*tests, branches], int(state.program[hole]), most // 2 // len(cases)
            )
            yield from self._tried(state, hole, rows, move, effort)

    def _exceptions(self, case: Block, operands: list[Choices], otherwise: int, most: int) -> Move:
        lines, _ = cheapest_tuples(operands[::-1], most)
        patterns = (len(operands) - 1) * bool(case.bound[-2])
        costs = CASE_COST * (1 + patterns) + self.table.costs(lines).sum(axis=1)
        lines = np.c_[lines[:, ::-1], np.full(len(lines), otherwise, np.int32)]
        return Move(lines, costs, partial(self.table.cases, case))

    def _places(
        self, hole: int, node: int, around: Callable[[Numbers], Numbers]
    ) -> Iterator[tuple[int, Choices, Callable[[Numbers], Numbers]]]:
        """Gives each entry in a filling, what may take its place, and what makes the new fillings."""
        if not (case := self.table.case_of(node)):
            yield node, self._choices[hole], around
            return
        operands = self.table.children[node, : len(case.holes)].copy()

        def at(place: int, nodes: Numbers) -> Numbers:
            lines = np.tile(operands, (len(nodes), 1))
            lines[:, place] = nodes
            return around(self.table.cases(case, lines))

        for place, choices in enumerate(self._operands_of(hole, case)):
            yield int(operands[place]), choices, partial(at, place)
        yield from self._places(hole, int(operands[-1]), partial(at, len(operands) - 1))

    def _programs(self, state: State, hole: int, move: Move, options: NDArray[np.intp]) -> Numbers:
        programs = np.tile(state.program, (len(options), 1))
        programs[:, hole] = move.build(move.options[options])
        return programs

    def _mends(self, state: State, hole: int, rows: NDArray[np.intp], move: Move, effort: int) -> Costs:
        """Counts for each option the rows that it mends."""
        size, programs = self.table.size, self._programs(state, hole, move, np.arange(len(move.costs)))
        mended: Costs = (self.table.run(programs, rows, effort, len(rows)) == RIGHT).sum(axis=1)
        self.table.size = size
        return mended

    def _tried(self, state: State, hole: int, rows: NDArray[np.intp], move: Move, effort: int) -> list[State]:
        """Keeps the options that mend a row and spoil at most one, and judges the best on all rows."""
        mended = self._mends(state, hole, rows, move, effort)
        options = np.flatnonzero(mended)
        options = options[np.argsort((move.costs - MENDING_BONUS * mended)[options], kind="stable")]
        size, right = self.table.size, self._rows[state.is_right]
        if len(right) and len(options) > PROGRAMS_JUDGED:
            verdicts = self.table.run(self._programs(state, hole, move, options), right, effort // 2, 1)
            options = np.r_[options[(verdicts != RIGHT).sum(axis=1) <= 1], options[: PROGRAMS_JUDGED // 4]]
            self.table.size = size
        options = options[:PROGRAMS_JUDGED]
        found = self.states(self._programs(state, hole, move, options), state.cost + move.costs[options])
        return found[:SUCCESSORS]

    def _operands_of(self, hole: int, case: Block) -> list[Choices]:
        """Gives the choices for a case's tests, or the values that it looks inside, and for its branch."""
        if (hole, case) not in self._operands:
            *tests, _, _ = (substitute(each.type, {}) for each in case.holes)
            type_ = substitute(self.table.scheme.block.holes[hole].type, {})
            found = [self._offer(hole, case, each, is_branch=False) for each in tests]
            self._operands[hole, case] = [*found, self._offer(hole, case, type_, is_branch=True)]
        return self._operands[hole, case]

    def _offer(self, hole: int, case: Block, type_: Type, is_branch: bool) -> Choices:
        table, added = self.table, case.bound[-2] * is_branch
        if (key := (hole, added, type_, is_branch)) not in self._offered:
            effort = int(self._effort * BANKS_SHARE) if type_ == BOOL or is_branch else 0
            role = table.scheme.roles.get(table.scheme.block.holes[hole].symbol, STEP)
            bound = *table.scheme.block.bound[hole], *added
            offer, nodes = table.offered(bound, role.hidden, type_, effort // (4 if added else 1))
            entries = offer.entries
            if added:
                nodes = nodes[offer.reads(frozenset(each.name for each in added))[entries]]
            elif not is_branch:
                is_leaf = offer.bank.store.entries["arity"][entries] == 0
                nodes = nodes[(offer.bank.store.entries["reads"][entries] != 0) & (is_leaf | (type_ == BOOL))]
            self._offered[key] = Choices.ordered(nodes, table.costs(nodes))
        return self._offered[key]
