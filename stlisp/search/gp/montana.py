"""`:strategy montana`: strongly typed genetic programming as in Montana 1994, on one island.

This sets the search up and reports on it; `steady_state` is the loop.
"""

import math
from dataclasses import dataclass

import numpy as np

from stlisp import limits
from stlisp.diagnostics import Error, Stage
from stlisp.machine.runtime import Image, Runtime
from stlisp.search.evaluate.fingerprints import Probes, probes_for
from stlisp.search.evaluate.scoring import Scoring
from stlisp.search.evaluate.templates import Stencils, make_stencils
from stlisp.search.gp import steady_state
from stlisp.search.gp.population import Population, new_population
from stlisp.search.gp.steady_state import BREEDING, EXHAUSTED, KNOWN, SEEDING, STATE, Island, Plan
from stlisp.search.gp.trees import NODE, Tree, new_walk
from stlisp.search.grammar.grammar import Grammar
from stlisp.search.grammar.tables import Tables
from stlisp.search.run import Run
from stlisp.search.strategy import Advance, Arrays, Stop
from stlisp.types.blocks import Block
from stlisp.types.terms import is_tensor
from stlisp.types.tree import Call, Constant, FunctionReference, Hole, LocalReference

POPULATION = 10_000
RANKS_PER_DECAY = 10  # the paper's parent scalars are about 1 - 10 / population
INITIAL_DEPTH = 6
MUTATION_DEPTH = 8
ROOM_TO_GROW = 2  # the default greatest depth is this much more than the initial one
KNOWN_FUNCTIONS = 1 << 17

# An epoch is a share of the evaluations so far, so that progress shows however slow a score is.
EPOCH_SHARE = 4
SHORTEST_EPOCH, LONGEST_EPOCH = 32, 32_768


def _population(arrays: Arrays) -> Population:
    return Population(*(arrays[name] for name in Population._fields))


def _island(arrays: Arrays) -> Island:
    return Island(arrays["state"], arrays["random"], arrays["best"], arrays["known"], _population(arrays))


@dataclass(frozen=True, eq=False)
class _Context:
    image: Image
    tables: Tables
    stencils: Stencils
    scoring: Scoring
    plan: Plan

    def open(self, stop: Stop) -> Advance:
        runtime = Runtime.from_image(self.image)
        stop.guard(runtime)
        walk, errors = new_walk(self.tables), np.zeros(len(self.scoring.rows))
        fixed = runtime.address, self.tables, walk, self.stencils, self.scoring, errors, self.plan

        spare = np.zeros(0, NODE)

        def advance(arrays: Arrays, allowance: int) -> int:
            nonlocal spare
            spent = 0
            while True:
                done, is_full = steady_state.advance(*fixed, _island(arrays), allowance - spent)
                runtime.raise_pending()
                spent += done
                if not is_full:
                    return spent
                spare = _make_room(arrays, spare)

        return advance


def _make_room(arrays: Arrays, spare: Tree) -> Tree:
    """Compacts the pool into the spare one, or a larger one, and gives the new spare."""
    census = arrays["census"][0]
    alive = sum(int(arrays[group]["size"][: census[group]].sum()) for group in ("members", "brood"))
    needed = 2 * alive + limits.PROGRAM_SIZE
    if len(spare) < needed:
        spare = np.zeros(2 * needed, NODE)
    steady_state.compact(_population(arrays), spare)
    arrays["pool"], spare = spare, arrays["pool"]
    return spare


def depths(run: Run, grammar: Grammar) -> tuple[int, int, int]:
    """The initial, mutation and greatest depths of trees, in which a sketch is one more node."""
    settings, evolve = run.problem.settings, run.problem.form
    sketch = int(evolve.sketch is not None)
    least = grammar.least_depth - sketch
    for name, given in (":max-depth", settings.max_depth), (":initial-depth", settings.initial_depth):
        if given is not None and given < least:
            message = f"{name} is {given}, but the shallowest program of these blocks has depth {least}"
            raise Error.at(Stage.USAGE, message, evolve.place(name))
    initial = settings.initial_depth or max(INITIAL_DEPTH, least)
    most = min((settings.max_depth or initial + ROOM_TO_GROW) + sketch, limits.PROGRAM_DEPTH)
    return min(initial + sketch, most), settings.mutation_depth or MUTATION_DEPTH, most


def _probes(run: Run, grammar: Grammar) -> Probes:
    """Only for linear algebra, whose formulas are the same everywhere if they agree at a few points."""
    if all(map(_is_algebraic, {production.block for production in grammar.productions})):
        return probes_for(run.harness)
    return Probes(np.zeros((0, 0), np.int64))


def _is_algebraic(block: Block | None) -> bool:
    match block and block.expression:
        case LocalReference() | Constant():
            return True
        case Call(function=FunctionReference(function=function), arguments=arguments) if block:
            is_linear = function.builtin is not None and any(
                map(is_tensor, (block.result, *block.inner_types))
            )
            return is_linear and all(isinstance(argument, Hole) for argument in arguments)
    return False


def _plan(run: Run, grammar: Grammar, size: int, breeds: bool) -> Plan:
    problem, settings = run.problem, run.problem.settings
    scalar = settings.parent_scalar or max(0.5, 1 - RANKS_PER_DECAY / size)
    goal = run.goal_loss
    if goal is None:
        goal = -math.inf if problem.form.fitness else 0.0
    starts = grammar.parse_all(problem.form.start)
    joined = np.concatenate([np.zeros(0, NODE), *starts])
    ends = np.cumsum([0, *map(len, starts)])
    return Plan(
        breeds,
        *depths(run, grammar),
        float(scalar),
        *run.parsimony,
        float(goal),
        joined,
        ends,
        _probes(run, grammar),
    )


def _is_like(saved: Arrays, fresh: Arrays) -> bool:
    """Only the pool has a length of its own."""

    def layout(arrays: Arrays) -> dict[str, object]:
        return {name: (a.dtype, a.ndim if name == "pool" else a.shape) for name, a in arrays.items()}

    return layout(saved) == layout(fresh)


def _counts_fit(saved: Arrays, plan: Plan) -> bool:
    state, census = saved["state"][0], saved["census"][0]
    room = len(saved["members"]) - len(saved["brood"])
    return bool(
        all(state[name] >= 0 for name in ("started", "slot", "best_size"))
        and state["phase"] in (SEEDING, BREEDING, EXHAUSTED)
        and (state["phase"] == BREEDING) <= census["members"] <= room
        and 0 <= census["brood"] < len(saved["brood"])
        and census["pool"] == len(saved["pool"])
        and np.count_nonzero(saved["digests"]) == state["remembered"]
        and state["remembered"] <= (0 if plan.breeds else len(saved["digests"]) // 2)
    )


class SteadyState:
    """Without `breeds`, it is random search, and `memory` is the number of digests that it has room for."""

    def __init__(self, run: Run, name: str, memory: int | None = None) -> None:
        self._run, self.stage, self._grammar = run, name, run.harness.grammar
        self._size = run.problem.settings.population or POPULATION
        plan = _plan(run, self._grammar, self._size, breeds=memory is None)
        stencils = make_stencils(run.harness, self._grammar)
        tables, image = self._grammar.tables, run.harness.runtime.image()
        self._context = _Context(image, tables, stencils, run.harness.scoring, plan)
        self._walk = new_walk(tables)
        state = np.zeros(1, STATE)
        state["best_miss"] = math.inf
        self._island: Arrays = {
            "state": state,
            "random": run.random_state(),
            "best": np.zeros(limits.PROGRAM_SIZE, NODE),
            "known": np.zeros(KNOWN_FUNCTIONS if len(plan.probes.arguments) else 1, KNOWN),
            **new_population(self._size if memory is None else 1)._asdict(),
        }
        if memory is not None:
            self._island["digests"] = np.zeros(memory, np.int64)

    def step(self) -> bool:
        run = self._run
        quota = min(max(SHORTEST_EPOCH, run.evaluations // EPOCH_SHARE), LONGEST_EPOCH)
        before = self._best()
        run.advance(
            self._context,
            [self._island],
            min(quota, (run.generation_limit + 1) * self._size - run.evaluations),
        )
        run.reach_generation(max(0, run.evaluations // self._size - 1))
        if (best := self._best()) != before:
            run.propose(self._grammar.datum(best), self.stage)
        if self._island["census"]["members"]:
            run.record(*steady_state.mean_shape(self._grammar.tables, self._walk, _population(self._island)))
        return not run.solved and self._island["state"]["phase"][0] != EXHAUSTED

    def save(self) -> Arrays:
        island = self._island
        digests = np.zeros_like(island["digests"]) if self._context.plan.breeds else island["digests"]
        return island | {"pool": island["pool"][: island["census"]["pool"][0]], "digests": digests}

    def load(self, state: Arrays) -> None:
        if not _is_like(state, self._island) or not _counts_fit(state, self._context.plan):
            raise ValueError("the population's arrays do not fit this search")
        if not steady_state.restore(self._grammar.tables, self._walk, _island(state)):
            raise ValueError("the population holds something that is not a program")
        self._island = dict(state)

    def _best(self) -> list[int]:
        nodes: list[int] = self._island["best"][: self._island["state"]["best_size"][0]].tolist()
        return nodes


def start(run: Run) -> SteadyState:
    return SteadyState(run, "montana")
