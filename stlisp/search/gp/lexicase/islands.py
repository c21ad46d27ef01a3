"""Makes and loads the islands of lexicase evolution.

Their sizes follow the restart schedule of Luby, Sinclair and Zuckerman (1993).
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from stlisp.search.enumerate.layout import Numbers
from stlisp.search.evaluate.fingerprints import probes_for
from stlisp.search.evaluate.templates import compile_templates
from stlisp.search.gp.island import (
    IslandContext,
    Setup,
    depth_limits,
    load_island,
    new_island,
    parameters_for,
    require_trees,
)
from stlisp.search.gp.lexicase import breeding
from stlisp.search.gp.lexicase.breeding import Workspace
from stlisp.search.gp.lexicase.selection import (
    LARGEST_TOURNAMENT,
    MEMBER,
    STATE,
    TREES_PER_BEHAVIOUR,
    LexicaseIsland,
)
from stlisp.search.gp.trees import new_walk
from stlisp.search.grammar.costs import relative_chance
from stlisp.search.grammar.grammar import Grammar
from stlisp.search.grammar.primitive_set import PrimitiveSet
from stlisp.search.grammar.tables import NODE, Tables, Tree
from stlisp.search.run import Run
from stlisp.search.saved_state import array_in, require, require_below
from stlisp.search.strategy import Advance, Arrays, Stop
from stlisp.types import tree
from stlisp.types.terms import INT, TUPLE, VOID
from stlisp.types.tree import Variable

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


def _worker(setup: Setup, address: int, stop: Stop) -> Advance:
    walk, errors, entrants = (
        new_walk(setup.tables),
        np.zeros(CASES_READ),
        np.zeros(LARGEST_TOURNAMENT, np.int32),
    )

    def advance(arrays: Arrays, allowance: int) -> int:
        child, draft = np.zeros((2, len(arrays["best"])), NODE)
        work = Workspace(walk, child, draft, errors, entrants)
        return breeding.advance(address, setup, work, LexicaseIsland(**arrays), allowance)

    return advance


def members_of(island: Arrays) -> list[Tree]:
    sizes = island["members"]["size"][: island["state"]["members"][0]].tolist()
    return [nodes[:size] for nodes, size in zip(island["trees"], sizes, strict=False)]


def trees_of(island: Arrays) -> list[Tree]:
    """Returns the island's best tree, if it has one, and its members."""
    state, members = island["state"][0], members_of(island)
    return [island["best"][: state["best_length"]], *members] if state["best_length"] else members


class IslandFactory:
    """Makes the islands of one problem. Past `largest`, a tree could hold a table of the examples."""

    def __init__(self, run: Run, primitives: PrimitiveSet, largest: int = LARGEST_TREE) -> None:
        self._run, harness = run, run.harness
        self.grammar = Grammar(run.problem, primitives.blocks, primitives.types)
        self.starts = self.grammar.parse_all(run.problem.form.start)
        self._largest = min(largest, LARGEST_TREE)
        self._least_room = max((len(start) + ROOM_TO_GROW for start in self.starts), default=0)
        templates = compile_templates(harness, self.grammar, _watching_locals(run))
        probes, tables = probes_for(harness), weighted_tables(self.grammar, primitives)
        initial, most = depth_limits(run, self.grammar)
        most = most if run.problem.settings.max_depth else max(most, USUAL_MAX_DEPTH)
        self.parameters = parameters_for(run, initial, most, MUTATION_DEPTH)
        setup = Setup(tables, templates, harness.scoring, probes, self.parameters)
        self.context = IslandContext(harness.runtime.image(), partial(_worker, setup))

    def members(self, scale: int) -> int:
        return min(self._run.problem.settings.population or MEMBERS * scale, MOST_MEMBERS)

    def sample(self, start: int) -> Numbers:
        """Draws the rows that an island is scored on."""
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
        members, fitness = self.members(scale), self._run.harness.scoring.fitness
        room = max(min(TREE_SIZE * scale, self._largest), self._least_room)
        has_cases = fitness.is_list or fitness.draws > 1
        cases = len(rows) + (breeding.SCORE_CASES if has_cases else fitness.function != 0)
        common = new_island(STATE, self._run.random_state(start), seeds, room)
        common["state"]["scale"] = scale
        return LexicaseIsland(
            **common,
            rows=rows,
            members=np.zeros(members, MEMBER),
            trees=np.zeros((members, room), NODE),
            errors=np.zeros((members, cases), np.float32),
            buckets=np.zeros((2 << members.bit_length(), TREES_PER_BEHAVIOUR), np.int32),
            seen=np.zeros(SEEN, np.int64),
        )._asdict()

    def load(self, saved: Arrays) -> Arrays:
        """Returns a copy of a saved island. Raises `ValueError` unless the kernels can take it."""
        [state], tables = array_in(saved, "state", STATE, [1]), self.grammar.tables
        require(state["scale"] in SCALES)
        island = load_island(tables, saved, self.island(0, int(state["scale"]), [], self.sample(0)))
        (members, room), sizes = island["trees"].shape, island["members"]["size"]
        require_below(state["members"], members + 1)
        require_below(state["cases"], island["errors"].shape[1] + 1)
        require_below(sizes, room + 1)
        require_below(island["rows"], self._run.harness.scoring.data_end)
        require_below(island["buckets"], members)
        require_trees(
            tables, island["trees"].ravel(), room * np.arange(state["members"]), sizes[: state["members"]]
        )
        return island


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


def weighted_tables(grammar: Grammar, primitives: PrimitiveSet) -> Tables:
    """Weights the many default blocks: a variable is the likeliest, and a dear block the least likely."""
    for family in grammar.tables.families if primitives.is_default else ():
        if (production := grammar.productions[family["first"]]).block in primitives.costs:
            cost = primitives.production_cost(production)
            family["weight"] = COMMON_WEIGHT * relative_chance(cost, WEIGHT_PER_COST)
    return grammar.tables
