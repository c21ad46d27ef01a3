"""Islands as plain arrays: how one is made, what it is advanced over, and whether a saved one is sound."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from stlisp.machine.runtime import Image, Runtime
from stlisp.search.enumerate.layout import Numbers
from stlisp.search.evaluate.fingerprints import probes_for
from stlisp.search.evaluate.templates import make_stencils
from stlisp.search.gp.lexicase import breeding
from stlisp.search.gp.lexicase.breeding import Bench, Habitat
from stlisp.search.gp.lexicase.selection import (
    LARGEST_TOURNAMENT,
    MEMBER,
    STATE,
    TREES_PER_BEHAVIOUR,
    Island,
    Plan,
)
from stlisp.search.gp.montana import depths
from stlisp.search.gp.trees import NODE, Tree, new_walk
from stlisp.search.grammar.costs import relative_chance
from stlisp.search.grammar.grammar import Grammar
from stlisp.search.grammar.primitive_set import PrimitiveSet
from stlisp.search.grammar.tables import Tables
from stlisp.search.run import Run
from stlisp.search.strategy import Advance, Arrays, Stop
from stlisp.syntax.datum import Datum
from stlisp.types import tree
from stlisp.types.definitions import Variable
from stlisp.types.terms import INT, TUPLE, VOID

# An island of scale s has s times these members and, up to a point, room for trees s times as large.
MEMBERS, TREE_SIZE = 400, 32
SCALES = (1, 1, 2, 1, 1, 2, 4, 1, 1, 2, 1, 1, 2, 4, 8)  # Luby's sequence, for restarts of unknown best length
MOST_MEMBERS, LARGEST_TREE = 20_000, 128
ROOM_TO_GROW = 16  # around a tree of `:start`
MUTATION_DEPTH = 5
USUAL_MAX_DEPTH = 12
SAMPLED_EXAMPLES, SAMPLED_DATA = 24, 48
SEEN = 1 << 15
CASES_READ = 4_096
COMMON_WEIGHT, WEIGHT_PER_COST = 0.3, 0.55


@dataclass(frozen=True, eq=False)
class Context:
    image: Image
    habitat: Habitat

    def open(self, stop: Stop) -> Advance:
        runtime = Runtime.from_image(self.image)
        stop.guard(runtime)
        walk, errors = new_walk(self.habitat.tables), np.zeros(CASES_READ)
        rivals = np.zeros(LARGEST_TOURNAMENT, np.int32)

        def advance(arrays: Arrays, allowance: int) -> int:
            child, draft = np.zeros((2, len(arrays["best"])), NODE)
            bench = Bench(walk, child, draft, errors, rivals)
            done = breeding.advance(runtime.address, self.habitat, bench, Island(**arrays), allowance)
            runtime.raise_pending()
            return done

        return advance


def joined(trees: Sequence[Tree]) -> Tree:
    return np.concatenate([np.zeros(0, NODE), *trees])


def trees_of(island: Arrays) -> list[Tree]:
    """Its best, if it has one, and its members."""
    state = island["state"][0]
    sizes = island["members"]["size"][: state["members"]].tolist()
    members = [nodes[:size] for nodes, size in zip(island["trees"], sizes, strict=False)]
    return [island["best"][: state["best_size"]], *members] if state["best_size"] else members


class Shipyard:
    """Makes the islands of one problem. Past `largest`, a tree could hold a table of the examples."""

    def __init__(self, run: Run, primitives: PrimitiveSet, largest: int = LARGEST_TREE) -> None:
        self._run, harness = run, run.harness
        self.grammar = Grammar(run.problem, primitives.costs, primitives.types)
        self.starts = self.parsed(run.problem.form.start)
        self._largest = min(largest, LARGEST_TREE)
        self._least_room = max((len(start) + ROOM_TO_GROW for start in self.starts), default=0)
        stencils, probes = make_stencils(harness, self.grammar, _watching_locals(run)), probes_for(harness)
        habitat = Habitat(
            _weighted(self.grammar, primitives), stencils, harness.scoring, probes, self._plan()
        )
        self.context = Context(harness.runtime.image(), habitat)

    def parsed(self, bodies: Iterable[Datum]) -> list[Tree]:
        return [found for found in map(self.grammar.parse, bodies) if found is not None]

    def members(self, scale: int) -> int:
        return min(self._run.problem.settings.population or MEMBERS * scale, MOST_MEMBERS)

    def sample(self, start: int) -> Numbers:
        """The rows that an island is scored on."""
        scoring, chance = self._run.harness.scoring, np.random.default_rng(self._run.random_state(start, 1))
        parts = (
            (0, scoring.examples_end, SAMPLED_EXAMPLES),
            (scoring.examples_end, scoring.data_end, SAMPLED_DATA),
        )
        drawn = [
            first + chance.choice(end - first, min(end - first, most), replace=False)
            for first, end, most in parts
        ]
        return np.concatenate(drawn).astype(np.int32)

    def island(self, start: int, scale: int, seeds: Sequence[Tree], rows: Numbers) -> Arrays:
        state, members, fitness = np.zeros(1, STATE), self.members(scale), self._run.harness.scoring.fitness
        state["scale"], state["best_miss"] = scale, math.inf
        room = max(min(TREE_SIZE * scale, self._largest), self._least_room)
        cases = len(rows) + (breeding.SCORE_CASES if fitness.is_list else fitness.function != 0)
        return Island(
            state=state,
            random=self._run.random_state(start),
            rows=rows,
            seeds=joined([seed for seed in seeds if len(seed) <= room]),
            best=np.zeros(room, NODE),
            members=np.zeros(members, MEMBER),
            trees=np.zeros((members, room), NODE),
            errors=np.zeros((members, cases), np.float32),
            cells=np.zeros((2 << members.bit_length(), TREES_PER_BEHAVIOUR), np.int32),
            seen=np.zeros(SEEN, np.int64),
        )._asdict()

    def check(self, island: Arrays) -> None:
        """Raises ValueError unless the kernel can take these arrays."""
        state, seeds = island["state"], self.split(island["seeds"])
        if (state.dtype, state.shape) != (STATE, (1,)) or state["scale"][0] not in SCALES:
            raise ValueError("an island has no state")
        state, fresh = state[0], self.island(0, int(state["scale"][0]), seeds, self.sample(0))
        if any(
            (island[name].dtype, island[name].shape) != (array.dtype, array.shape)
            for name, array in fresh.items()
        ):
            raise ValueError("an island's arrays do not fit this search")
        members, room = island["trees"].shape
        ranges = [
            (state["members"], members + 1),
            (state["cases"], island["errors"].shape[1] + 1),
            (state["best_size"], room + 1),
            (island["members"]["size"], room + 1),
            (island["rows"], self._run.harness.scoring.data_end),
            (island["cells"], members),
        ]
        if not all(np.all((numbers >= 0) & (numbers < end)) for numbers, end in ranges):
            raise ValueError("an island has a number out of range")
        if state["seeded"] not in np.cumsum([0, *map(len, seeds)]) or any(
            len(self.split(each)) != 1 for each in trees_of(island)
        ):
            raise ValueError("an island holds something that is not a program")

    def split(self, nodes: Tree) -> list[Tree]:
        """Raises ValueError unless they are trees, one after another."""
        tables = self.context.habitat.tables
        if nodes.dtype == NODE and nodes.ndim == 1 and ((nodes >= 0) & (nodes < len(tables.nodes))).all():
            open_holes, walk = np.cumsum(tables.nodes["arity"][nodes] - 1), new_walk(tables)
            ends = np.flatnonzero(open_holes < np.minimum.accumulate(np.r_[0, open_holes])[:-1]) + 1
            *found, rest = np.split(nodes, ends)
            if not len(rest) and all(breeding.is_tree(tables, walk, each.copy()) for each in found):
                return found
        raise ValueError("an island holds something that is not a program")

    def _plan(self) -> Plan:
        run, settings, evolve = self._run, self._run.problem.settings, self._run.problem.form
        initial, _, most = depths(run, self.grammar)
        miss_per_node, loss_per_node = run.parsimony
        return Plan(
            initial_depth=initial,
            mutation_depth=settings.mutation_depth or MUTATION_DEPTH,
            max_depth=most if settings.max_depth else max(most, USUAL_MAX_DEPTH),
            miss_per_node=miss_per_node,
            loss_per_node=loss_per_node,
            goal=float(run.goal_loss) if run.goal_loss is not None else -math.inf if evolve.fitness else 0.0,
        )


def _watching_locals(run: Run) -> Callable[[tree.Expression], tree.Expression]:
    """Makes a body add its locals' final values to a variable, so that they count in its behaviour."""
    evolve, span, trace = run.problem.form, run.problem.form.span, Variable("trace", INT)
    if not evolve.locals:
        return lambda body: body
    run.harness.runtime.heap_words[run.harness.compiler.slot(trace)] = 0
    parts: list[tree.Expression] = [tree.LocalReference(each.type, span, each) for each in evolve.locals]
    parts.append(tree.VariableReference(INT, span, trace))
    note = tree.Assign(VOID, span, trace, tree.Build(TUPLE(*(part.type for part in parts)), span, parts))
    if evolve.result == VOID:
        return lambda body: tree.Do(VOID, span, [body, note])
    result = tree.Local("result", evolve.result)
    after = tree.Do(evolve.result, span, [note, tree.LocalReference(evolve.result, span, result)])
    return lambda body: tree.Let(evolve.result, span, [(result, body)], after)


def _weighted(grammar: Grammar, primitives: PrimitiveSet) -> Tables:
    """Among the many default blocks, a variable is the likeliest, and a dear block the least likely."""
    for family in grammar.tables.families if primitives.is_default else ():
        if (block := grammar.productions[family["first"]].block) in primitives.costs:
            family["weight"] = COMMON_WEIGHT * relative_chance(primitives.costs[block], WEIGHT_PER_COST)
    return grammar.tables
