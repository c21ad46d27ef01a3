"""The last stage of the default search: islands that evolve apart, and start again when they stall.

Their number grows with the work done, so that a short search is not spread thin. An island is scored on a
sample of the rows, which takes in those that refute its best tree. `breeding` is the loop.
"""

import copy
import math
from collections.abc import Iterable

import numpy as np

from stlisp.search.evaluate.idioms import Polisher
from stlisp.search.gp.island import census_of, depths_of, join_trees, split_trees
from stlisp.search.gp.lexicase.breeding import PATIENCE
from stlisp.search.gp.lexicase.islands import LARGEST_TREE, SCALES, SEEN, IslandFactory, members_of, trees_of
from stlisp.search.grammar.expressions import measure
from stlisp.search.grammar.primitive_set import PrimitiveSet
from stlisp.search.grammar.tables import NODE, Tree
from stlisp.search.progress import Candidate, Census
from stlisp.search.run import Run
from stlisp.search.saved_state import array_in, counts_in
from stlisp.search.strategy import Arrays, nested, part_of
from stlisp.syntax.datum import Datum
from stlisp.types.needs import calls_python

STAGE = "evolution"
STALL, STALL_AMONG_DEFAULTS = 4_000, 16_000  # evaluations without a better tree, for each unit of scale
ROWS_ADDED = 6
SECOND_ISLAND, FOUR_ISLANDS = 20_000_000, 200_000_000  # in ticks; then they double as the ticks grow fourfold
MOST_ISLANDS = 64
EPOCH_SHARE = 6  # an epoch is about this share of the work so far
SHORTEST_EPOCH, LONGEST_EPOCH = 200_000, 8_000_000  # in ticks, for each island
FIRST_QUOTA = 16
TICKS_IN_PYTHON = 10_000  # added for each evaluation that may call Python, which the machine cannot count
TICKS, EVALUATIONS, STARTS = range(3)


def _standing(state: np.void) -> tuple[float, float, int]:
    return state["best_miss"], state["best_loss"], state["best_size"]


class Evolution:
    stage = STAGE

    def __init__(self, run: Run, primitives: PrimitiveSet, largest: int = LARGEST_TREE) -> None:
        self._run, self._primitives, self._factory = run, primitives, IslandFactory(run, primitives, largest)
        self._surcharge = TICKS_IN_PYTHON * calls_python(run.problem.form)
        self._islands: list[Arrays] = []
        self._counts = np.zeros(3, np.int64)
        self._seeds: list[Tree] = []
        self._finds: dict[int, Tree] = {}  # by island, its new best, until that is reported
        self.effort = 0  # the ticks of the last step

    @property
    def ticks(self) -> int:
        return int(self._counts[TICKS])

    @property
    def is_exhausted(self) -> bool:
        """Says whether the blocks make so few programs that an island has seen them all."""
        states = [island["state"][0] for island in self._islands]
        return any(state["failures"] >= PATIENCE and state["evaluations"] < SEEN // 16 for state in states)

    def copy(self) -> "Evolution":
        twin = copy.copy(self)
        twin._islands, twin._counts, twin._finds = copy.deepcopy((self._islands, self._counts, self._finds))
        return twin

    def sow(self, bodies: Iterable[Datum]) -> None:
        """Makes these bodies the seeds of the islands that start from now on."""
        deepest = self._factory.parameters.max_depth
        self._seeds = self._factory.grammar.parse_all(
            body for body in bodies if measure(body).depth <= deepest
        )

    def step(self) -> bool:
        before = self.ticks
        self.epoch(self._run)
        self.report()
        self.effort = self.ticks - before
        return not self.is_exhausted

    def epoch(self, run: Run, together: int = MOST_ISLANDS) -> bool:
        """Advances so many islands at a time, counting in `run`. False if one has a find that cannot wait."""
        self._renew()
        quota, before, can_wait = self._quota(), [island["state"].copy()[0] for island in self._islands], True
        for first in range(0, len(self._islands), together):
            if run.stop or not run.allowance:
                break
            counted = run.advance(self._factory.context, self._islands[first : first + together], quota)
            for number in range(first, first + len(counted)):
                can_wait &= self._count_epoch(number, before[number])
        return can_wait

    def report(self) -> None:
        """Proposes the finds."""
        run, finds, self._finds = self._run, self._finds, {}
        for number, found in finds.items():
            candidate = run.propose(self._factory.grammar.datum(found), STAGE)
            self._take_in_failures(number)
            if (
                run.archive.best is candidate
                and self._primitives.is_default
                and run.problem.form.sketch is None
            ):
                self._polish(candidate)
        run.reach_generation(int(self._counts[EVALUATIONS]) // self._factory.members(1))
        if sizes := [len(each) for island in self._islands[:1] for each in trees_of(island)]:
            run.record(sum(sizes) / len(sizes))
        if run.generations > run.surveyed:
            run.survey(self._census)

    def _census(self) -> Census:
        factory = self._factory
        members = np.concatenate([each["members"][: each["state"]["members"][0]] for each in self._islands])
        pool = join_trees(tree for island in self._islands for tree in members_of(island))
        sizes = members["size"]
        depths = depths_of(factory.grammar.tables, pool, np.cumsum(sizes) - sizes, sizes)
        return census_of(factory.parameters, members, depths)

    def save(self) -> Arrays:
        arrays = nested({str(number): island for number, island in enumerate(self._islands)})
        return {**arrays, "counts": self._counts, "seeds": join_trees(self._seeds)}

    def load(self, state: Arrays) -> None:
        count = sum(name.endswith(".state") for name in state)
        self._islands = [self._factory.load(part_of(state, str(number))) for number in range(count)]
        self._counts = np.array(counts_in(state, len(self._counts)), np.int64)
        self._seeds = split_trees(self._factory.grammar.tables, array_in(state, "seeds", NODE, [None]))

    def _quota(self) -> int:
        """Returns the evaluations for each island in the next epoch."""
        (ticks, evaluations, _), islands = self._counts.tolist(), len(self._islands)
        length = min(max(SHORTEST_EPOCH, ticks // EPOCH_SHARE // islands), LONGEST_EPOCH)
        quota = min(length * evaluations // ticks, evaluations) if ticks else FIRST_QUOTA
        allowed = self._run.generation_limit * self._factory.members(1) - evaluations
        return int(max(1, min(quota, allowed // islands)))

    def _new_island(self) -> Arrays:
        """Starts an island. Only every other one gets the seeds, which may as well mislead as lead."""
        start, factory = int(self._counts[STARTS]), self._factory
        self._counts[STARTS] += 1
        seeds = [*factory.starts, *(() if start % 2 else self._seeds)]
        return factory.island(start, SCALES[start % len(SCALES)], seeds, factory.sample(start))

    def _renew(self) -> None:
        doublings = int(math.log(self.ticks / FOUR_ISLANDS, 4)) if self.ticks >= FOUR_ISLANDS else -1
        while len(self._islands) < (
            min(2 ** (doublings + 2), MOST_ISLANDS) if self.ticks >= SECOND_ISLAND else 1
        ):
            self._islands.append(self._new_island())
        for number, island in enumerate(self._islands):
            state = island["state"][0]
            patience = max(
                (STALL_AMONG_DEFAULTS if self._primitives.is_default else STALL) * state["scale"],
                state["improved"],
            )
            has_stalled = state["failures"] >= PATIENCE or state["evaluations"] - state["improved"] > patience
            if has_stalled and number not in self._finds:
                self._islands[number] = self._new_island()

    def _count_epoch(self, number: int, before: np.void) -> bool:
        """Counts an island's epoch and notes a new best. Returns False if that meets the goal on its rows."""
        island = self._islands[number]
        state = island["state"][0]
        done = state["evaluations"] - before["evaluations"]
        self._counts[TICKS] += state["ticks"] - before["ticks"] + done * self._surcharge
        self._counts[EVALUATIONS] += done
        if _standing(state) >= _standing(before):
            return True
        self._finds[number] = island["best"][: state["best_length"]].copy()
        return bool(state["best_miss"] > 0 or state["best_loss"] > self._factory.parameters.goal)

    def _take_in_failures(self, number: int) -> None:
        """Starts an island over with other rows if the verifier failed a best that fits its own."""
        island, scoring = self._islands[number], self._run.harness.scoring
        state, rows = island["state"][0], island["rows"]
        failed = np.setdiff1d(np.flatnonzero(self._run.verifier.errors[: scoring.data_end]), rows)
        if (
            len(failed)
            and state["best_miss"] == 0
            and (state["best_loss"] == 0 or failed[0] < scoring.examples_end)
        ):
            start = int(self._counts[STARTS])
            self._counts[STARTS] += 1
            new = np.random.default_rng(self._run.random_state(start, 2)).permutation(failed)[:ROWS_ADDED]
            rows = np.concatenate([new, rows])[: len(rows)].astype(np.int32)
            self._islands[number] = self._factory.island(start, int(state["scale"]), trees_of(island), rows)

    def _polish(self, candidate: Candidate) -> None:
        polished = self._run.verifier.score(Polisher(self._primitives).polish(candidate.body), STAGE)
        if (polished.miss, polished.loss, polished.size) <= (candidate.miss, candidate.loss, candidate.size):
            self._run.archive.prefer(polished)
