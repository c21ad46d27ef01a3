"""The last stage of the default search: islands that evolve apart, and start again when they stall.

Their number grows with the work done, so that a short search is not spread thin. An island is scored on a
sample of the rows, which takes in those that refute its best tree. `breeding` is the loop.
"""

import math
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from stlisp.machine.runtime import Image, Runtime
from stlisp.search.auto import breeding
from stlisp.search.auto.breeding import MEMBER, PATIENCE, STATE, Bench, Island, Plan
from stlisp.search.auto.palette import Palette
from stlisp.search.auto.polish import Polisher
from stlisp.search.grammar import Grammar
from stlisp.search.montana import depths
from stlisp.search.run import Run
from stlisp.search.scoring import Scoring
from stlisp.search.stencils import Stencils, make_stencils
from stlisp.search.strategy import Advance, Arrays, Stop
from stlisp.search.tables import Tables
from stlisp.search.trees import NODE, Tree, new_walk
from stlisp.syntax.datum import Datum
from stlisp.types import tree
from stlisp.types.definitions import Variable
from stlisp.types.terms import INT, TUPLE, VOID

T = [int(x) for x in os.environ.get("TUNE", "2 5 75 25 60 90 3 1000 1000 5 20000 64").split()]
MEMBERS = T[7]
MOST_MEMBERS = 20_000
FOUNDERS = T[8]
MUTATION_DEPTH = T[9]
LEAST_STALL = T[10]
LARGEST_TREE = T[11]
USUAL_MAX_DEPTH = 12
SAMPLED_ROWS = 24
ROWS_ADDED = 6
SEEN = 1 << 15
CASES_READ = 4_096
ISLANDS_AFTER = (0, 20_000_000, 200_000_000, 200_000_000, *[600_000_000] * 4)  # ticks
EPOCH_SHARE = 6  # an epoch is about this share of the work so far
SHORTEST_EPOCH, LONGEST_EPOCH = 200_000, 8_000_000  # in ticks, for each island
FIRST_QUOTA = 16


@dataclass(frozen=True, eq=False)
class _Context:
    image: Image
    tables: Tables
    stencils: Stencils
    scoring: Scoring
    plan: Plan
    largest: int

    def open(self, stop: Stop) -> Advance:
        runtime = Runtime.from_image(self.image)
        stop.guard(runtime)
        child, draft = np.zeros((2, self.largest), NODE)
        rivals = np.zeros(breeding.LARGEST_TOURNAMENT, np.int32)
        bench = Bench(new_walk(self.tables), child, draft, np.zeros(CASES_READ), rivals)
        fixed = runtime.address, self.tables, self.stencils, self.scoring, self.plan, bench

        def advance(arrays: Arrays, allowance: int) -> int:
            done = breeding.advance(*fixed, Island(**arrays), allowance)
            runtime.raise_pending()
            return done

        return advance


def _watching_locals(run: Run) -> Callable[[tree.Expression], tree.Expression]:
    """Makes a body add its locals' final values to a variable, so that they count in its behaviour."""
    evolve, span, trace = run.problem.form, run.problem.form.span, Variable("trace", INT)
    if not evolve.locals:
        return lambda body: body
    run.workshop.runtime.heap_words[run.workshop.compiler.slot(trace)] = 0
    parts = [
        *(tree.LocalReference(each.type, span, each) for each in evolve.locals),
        tree.VariableReference(INT, span, trace),
    ]
    note = tree.Assign(VOID, span, trace, tree.Build(TUPLE(*(part.type for part in parts)), span, parts))
    result = tree.Local("result", evolve.result)
    after = tree.Do(evolve.result, span, [note, tree.LocalReference(evolve.result, span, result)])
    if evolve.result == VOID:
        return lambda body: tree.Do(VOID, span, [body, note])
    return lambda body: tree.Let(evolve.result, span, [(result, body)], after)


def _weighted(grammar: Grammar, palette: Palette) -> Tables:
    """Among the many default blocks, a variable is the likeliest, and a dear block the least likely."""
    if palette.is_default:
        for family in grammar.tables.families:
            block = grammar.productions[family["first"]].block
            family["weight"] = 0.3 * 0.55 ** (palette.costs[block] - 2) if block in palette.costs else 1
    return grammar.tables


class Evolution:
    def __init__(self, run: Run, palette: Palette, largest: int | None) -> None:
        """`largest` is the size past which a tree could hold a table of the examples."""
        self._run, self._palette, problem = run, palette, run.problem
        self._grammar = grammar = Grammar(problem, palette.costs, palette.types)
        self._starts = self._parsed(problem.form.start)
        self._seeds: list[Tree] = []
        self._largest = max(
            [min(largest or LARGEST_TREE, LARGEST_TREE), *(len(start) + 16 for start in self._starts)]
        )
        self._members = min(problem.settings.population or MEMBERS, MOST_MEMBERS)
        stencils, scoring = make_stencils(run.workshop, grammar, _watching_locals(run)), run.workshop.scoring
        image, tables = run.workshop.runtime.image(), _weighted(grammar, palette)
        self._context = _Context(image, tables, stencils, scoring, self._plan(), self._largest)
        self.islands: list[Arrays] = []
        self.counts = np.zeros(3, np.int64)  # of ticks, evaluations and starts
        self._finds: list[tuple[int, Tree]] = []  # each island's new best, for `report`

    @property
    def ticks(self) -> int:
        return int(self.counts[0])

    @property
    def is_exhausted(self) -> bool:
        """Whether the blocks make so few programs that an island has seen them all."""
        states = [island["state"][0] for island in self.islands]
        return any(state["failures"] >= PATIENCE and state["evaluations"] < SEEN // 8 for state in states)

    def sow(self, bodies: Iterable[Datum]) -> None:
        """Islands that start from now on begin with these."""
        self._seeds = [seed for seed in self._parsed(bodies) if len(seed) <= self._largest]

    def epoch(self, run: Run, together: int) -> bool:
        """Advances so many islands at a time, counting in `run`. False if one has a find that cannot wait."""
        self._renew()
        ticks, evaluations, _ = self.counts.tolist()
        length = min(max(SHORTEST_EPOCH, ticks // EPOCH_SHARE // len(self.islands)), LONGEST_EPOCH)
        quota = max(1, min(length * evaluations // ticks, evaluations)) if ticks else FIRST_QUOTA
        quota = min(quota, max(1, (run.generation_limit * self._members - evaluations) // len(self.islands)))
        before, is_urgent = [island["state"].copy()[0] for island in self.islands], False
        for first in range(0, len(self.islands), together):
            if run.stop or not run.allowance:
                break
            for number, island in enumerate(
                run.advance(self._context, self.islands[first : first + together], quota), first
            ):
                is_urgent |= self._take_stock(number, before[number], island["state"][0])
        return not is_urgent

    def report(self) -> None:
        """Proposes the finds that may be the best so far."""
        run, finds = self._run, dict(self._finds)
        self._finds = []
        for number, found in finds.items():
            candidate = run.propose(self._grammar.datum(found), "evolution")
            self._take_in_failures(number)
            if run.best is candidate and self._palette.is_default and run.problem.form.sketch is None:
                polished = run.judge.score(Polisher(self._palette).polish(candidate.body), "evolution")
                if (polished.miss, polished.loss) <= (candidate.miss, candidate.loss):
                    run.prefer(polished)
        run.generations = int(self.counts[1]) // self._members
        members = self.islands[0]["members"][: self.islands[0]["state"]["members"][0]] if self.islands else ()
        if len(members):
            run.record(float(members["size"].mean()))

    def save(self) -> Arrays:
        arrays = {
            f"{number}.{name}": array.copy()
            for number, island in enumerate(self.islands)
            for name, array in island.items()
        }
        return {**arrays, "counts": self.counts.copy(), "seeds": _joined(self._seeds)}

    def load(self, state: Arrays) -> None:
        count = sum(name.endswith(".state") for name in state)
        islands = [{name: state[f"{number}.{name}"] for name in Island._fields} for number in range(count)]
        if (
            state["counts"].shape != self.counts.shape
            or (state["counts"] < 0).any()
            or not all(map(self._is_sound, islands))
        ):
            raise ValueError("an island does not fit this search")
        self.islands, self.counts, self._seeds, self._finds = (
            islands,
            state["counts"].astype(np.int64),
            self._split(state["seeds"]),
            [],
        )

    def _is_sound(self, island: Arrays) -> bool:
        fresh = self._island([], self._sample(0), 0)
        if any(
            (island[name].dtype, island[name].shape) != (fresh[name].dtype, fresh[name].shape)
            for name in fresh
            if name != "seeds"
        ):
            return False
        state, cuts = island["state"][0], np.cumsum([0, *map(len, self._split(island["seeds"]))])
        sizes = [*island["members"]["size"][: state["members"]].tolist(), int(state["best_size"])]
        held = [*island["trees"][: state["members"]], island["best"]]
        return bool(
            0 <= state["members"] <= self._members
            and 0 <= state["cases"] <= island["errors"].shape[1]
            and state["seeded"] in cuts
            and ((island["rows"] >= 0) & (island["rows"] < self._context.scoring.data_end)).all()
            and ((island["cells"] >= 0) & (island["cells"] < self._members)).all()
            and all(0 < size <= self._largest for size in sizes[:-1])
            and all(
                len(self._split(nodes[:size])) == (size != 0) for nodes, size in zip(held, sizes, strict=True)
            )
        )

    def _split(self, nodes: Tree) -> list[Tree]:
        """Raises ValueError unless they are trees, one after another."""
        tables = self._context.tables
        if nodes.dtype != NODE or nodes.ndim != 1 or ((nodes < 0) | (nodes >= len(tables.nodes))).any():
            raise ValueError("an island holds something that is not a program")
        open_holes = np.cumsum(tables.nodes["arity"][nodes] - 1)
        ends = np.flatnonzero(open_holes < np.minimum.accumulate(np.r_[0, open_holes])[:-1]) + 1
        *found, rest = np.split(nodes, ends)
        walk = new_walk(tables)
        if len(rest) or not all(
            len(each) <= self._largest and breeding.is_tree(tables, walk, each.copy()) for each in found
        ):
            raise ValueError("an island holds something that is not a program")
        return found

    def _parsed(self, bodies: Iterable[Datum]) -> list[Tree]:
        return [found for found in map(self._grammar.parse, bodies) if found is not None]

    def _plan(self) -> Plan:
        run, settings = self._run, self._run.problem.settings
        initial, mutation, most = depths(run, self._grammar)
        if settings.max_depth is None:
            most = max(most, USUAL_MAX_DEPTH)
        has_objective = bool(run.problem.form.fitness or run.problem.data)
        parsimony = (0.0, float(settings.parsimony)) if has_objective else (float(settings.parsimony), 0.0)
        goal = run.goal_loss if run.goal_loss is not None else -math.inf if run.problem.form.fitness else 0.0
        return Plan(
            min(FOUNDERS, self._members),
            initial,
            settings.mutation_depth or MUTATION_DEPTH,
            most,
            *parsimony,
            float(goal),
            np.array(T[:7]),
        )

    def _sample(self, start: int) -> Tree:
        """Examples first, if there are both."""
        scoring, chance = self._context.scoring, np.random.default_rng(self._run.random_state(start, 1))
        parts = (0, scoring.examples_end), (scoring.examples_end, scoring.data_end)
        drawn = [
            first
            + chance.choice(end - first, min(end - first, SAMPLED_ROWS * (2 if first else 1)), replace=False)
            for first, end in parts
        ]
        return np.concatenate(drawn).astype(np.int32)

    def _island(self, seeds: Sequence[Tree], rows: Tree, start: int) -> Arrays:
        state, members = np.zeros(1, STATE), self._members
        state["best_miss"] = math.inf
        cases = len(rows) + (
            breeding.SCORE_CASES
            if self._context.scoring.fitness.is_list
            else self._context.scoring.fitness.function != 0
        )
        island = Island(
            state,
            self._run.random_state(start),
            rows,
            _joined(seeds),
            np.zeros(self._largest, NODE),
            np.zeros(members, MEMBER),
            np.zeros((members, self._largest), NODE),
            np.zeros((members, cases), np.float32),
            np.zeros((2 << members.bit_length(), breeding.TREES_PER_BEHAVIOUR), np.int32),
            np.zeros(SEEN, np.int64),
        )
        return island._asdict()

    def _start(self, seeds: Sequence[Tree] | None = None, rows: Tree | None = None) -> Arrays:
        """Every other new island has the seeds, which may as well mislead as lead."""
        start = int(self.counts[2])
        self.counts[2] += 1
        if seeds is None:
            seeds = [*self._starts, *self._seeds * (start % 2 == 0)]
        return self._island(seeds, self._sample(start) if rows is None else rows, start)

    def _renew(self) -> None:
        while len(self.islands) < sum(self.ticks >= ticks for ticks in ISLANDS_AFTER):
            self.islands.append(self._start())
        for number, island in enumerate(self.islands):
            state = island["state"][0]
            stall = state["evaluations"] - state["improved"]
            if number not in dict(self._finds) and (
                state["failures"] >= PATIENCE or stall > max(LEAST_STALL, state["improved"])
            ):
                self.islands[number] = self._start()

    def _take_stock(self, number: int, before: np.void, after: np.void) -> bool:
        """Whether the island has newly met the goal on its rows."""
        self.counts[:2] += [after[name] - before[name] for name in ("ticks", "evaluations")]
        old, new = ((state["best_miss"], state["best_loss"], state["best_size"]) for state in (before, after))
        best, is_whole = self._run.best, len(self.islands[number]["rows"]) == self._context.scoring.data_end
        if new < old and not (is_whole and best and new > (best.miss, best.loss, best.size + 2)):
            self._finds.append((number, self.islands[number]["best"][: after["best_size"]].copy()))
        return bool(new < old and after["best_miss"] == 0 and after["best_loss"] <= self._context.plan.goal)

    def _take_in_failures(self, number: int) -> None:
        """If the island's best is right on its rows and the judge found it wrong, it starts over with those."""
        island, scoring = self.islands[number], self._context.scoring
        state, rows = island["state"][0], island["rows"].copy()
        failed = np.setdiff1d(np.flatnonzero(self._run.judge.errors[: scoring.data_end]), rows)
        if (
            len(failed)
            and state["best_miss"] == 0
            and (state["best_loss"] == 0 or failed[0] < scoring.examples_end)
        ):
            new = np.random.default_rng(self._run.random_state(int(self.counts[2]), 2)).permutation(failed)[
                :ROWS_ADDED
            ]
            rows = np.concatenate([new, rows])[: len(rows)].astype(np.int32)
            sizes = island["members"]["size"][: state["members"]].tolist()
            members = [nodes[:size] for nodes, size in zip(island["trees"], sizes, strict=False)]
            self.islands[number] = self._start([island["best"][: state["best_size"]], *members], rows)


def _joined(seeds: Sequence[Tree]) -> Tree:
    return np.concatenate([np.zeros(0, NODE), *seeds])
