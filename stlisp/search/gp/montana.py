"""`:strategy montana`: strongly typed genetic programming as in Montana 1994, on one island.

This sets the search up and reports on it; `steady_state` is the loop.
"""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from stlisp import limits
from stlisp.search.evaluate.fingerprints import Probes, probes_for
from stlisp.search.evaluate.templates import compile_templates
from stlisp.search.gp import steady_state
from stlisp.search.gp.island import (
    NO_PROBES,
    IslandContext,
    Setup,
    best_of,
    census_of,
    depth_limits,
    depths_of,
    load_island,
    new_island,
    parameters_for,
    require_trees,
)
from stlisp.search.gp.master_worker import Master, whole_tree_scorer
from stlisp.search.gp.population import Population, new_population
from stlisp.search.gp.steady_state import BREEDING, EXHAUSTED, KNOWN, SEEDING, STATE, SteadyStateIsland
from stlisp.search.gp.trees import new_walk
from stlisp.search.grammar.grammar import Grammar
from stlisp.search.grammar.tables import NODE, Tables, Tree
from stlisp.search.kernels.clock import clock
from stlisp.search.progress import Census
from stlisp.search.run import Run
from stlisp.search.saved_state import require
from stlisp.search.strategy import Advance, Arrays, Stop
from stlisp.types.blocks import Block
from stlisp.types.terms import is_tensor
from stlisp.types.tree import Call, Constant, FunctionReference, Hole, LocalReference

POPULATION = 10_000
RANKS_PER_DECAY = 10  # the paper's parent scalars are about 1 - 10 / population
MUTATION_DEPTH = 8
BATCHES_PER_GENERATION, FEWEST_BATCHES, SMALL_BATCH = 32, 4, 32
KNOWN_FUNCTIONS = 1 << 17
SAMPLED_MEMBERS = 256

# An epoch is a share of the evaluations so far, so that progress shows however slow a score is.
EPOCH_SHARE = 4
SHORTEST_EPOCH, LONGEST_EPOCH = 32, 32_768


def _population(arrays: Arrays) -> Population:
    return Population(*(arrays[name] for name in Population._fields))


def _worker(setup: Setup, parent_scalar: float, breeds: bool, address: int, stop: Stop) -> Advance:
    walk, errors, spare = new_walk(setup.tables), np.zeros(len(setup.scoring.rows)), np.zeros(0, NODE)

    def advance(arrays: Arrays, allowance: int) -> int:
        nonlocal spare
        own, spent = [arrays[name] for name in ("state", "random", "seeds", "best", "known", "behaviours")], 0
        while True:
            island = SteadyStateIsland._make((*own, _population(arrays), parent_scalar, breeds))
            done, is_full = steady_state.advance(address, setup, walk, errors, island, allowance - spent)
            spent += done
            if not is_full:
                return spent
            spare = _make_room(arrays, spare)

    return advance


def _batch_size(population: int) -> int:
    """Gives a small share of the population, which is larger where it would leave workers idle."""
    return max(population // BATCHES_PER_GENERATION, min(population // FEWEST_BATCHES, SMALL_BATCH), 1)


def _make_room(arrays: Arrays, spare: Tree) -> Tree:
    """Compacts the pool into the spare one, or a larger one, and returns the new spare."""
    counts = arrays["counts"][0]
    alive = sum(int(arrays[group]["size"][: counts[group]].sum()) for group in ("members", "offspring"))
    needed = 2 * alive + limits.PROGRAM_SIZE
    if len(spare) < needed:
        spare = np.zeros(2 * needed, NODE)
    steady_state.compact(_population(arrays), spare)
    arrays["pool"], spare = spare, arrays["pool"]
    return spare


def _probes(run: Run, grammar: Grammar) -> Probes:
    """Returns probes only for linear algebra, whose formulas agree everywhere if they do at a few points."""
    if all(map(_is_algebraic, {production.block for production in grammar.productions})):
        return probes_for(run.harness)
    return NO_PROBES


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


def _check_population(tables: Tables, island: Arrays, breeds: bool) -> None:
    state, counts = island["state"][0], island["counts"][0]
    capacity = len(island["members"]) - len(island["offspring"])
    require(state["slot"] >= 0 and state["phase"] in (SEEDING, BREEDING, EXHAUSTED))
    require((state["phase"] == BREEDING) <= counts["members"] <= capacity)
    require(0 <= state["evaluated"] <= counts["offspring"] <= len(island["offspring"]))
    require(counts["pool"] == len(island["pool"]))
    most_remembered = 0 if breeds else len(island["digests"]) // 2
    require(np.count_nonzero(island["digests"]) == state["remembered"] <= most_remembered)
    for name in "members", "offspring":
        group = island[name][: counts[name]]
        require_trees(tables, island["pool"], group["start"], group["size"])
    require(not breeds or steady_state.restore_digests(_population(island)))


class SteadyState:
    """Runs Montana's search or, given a `memory` of so many digests, random search."""

    def __init__(self, run: Run, name: str, memory: int | None = None) -> None:
        self._run, self.stage, self._grammar = run, name, run.harness.grammar
        settings, grammar, self._breeds = run.problem.settings, self._grammar, memory is None
        self._size = settings.population or POPULATION
        self._parameters = parameters = parameters_for(run, *depth_limits(run, grammar), MUTATION_DEPTH)
        starts, probes = grammar.parse_all(run.problem.form.start), _probes(run, grammar)
        templates = compile_templates(run.harness, grammar)
        setup = Setup(grammar.tables, templates, run.harness.scoring, probes, parameters)
        scalar = float(settings.parent_scalar or max(0.5, 1 - RANKS_PER_DECAY / self._size))
        worker = partial(_worker, setup, scalar, self._breeds)
        image, batch = run.harness.runtime.image(), _batch_size(self._size)
        self._context, self._master = (
            IslandContext(image, worker),
            Master(run, image, partial(whole_tree_scorer, setup)),
        )
        self._island: Arrays = {
            **new_island(STATE, run.random_state(), starts, limits.PROGRAM_SIZE),
            "known": np.zeros(KNOWN_FUNCTIONS if len(probes.arguments) else 1, KNOWN),
            "behaviours": np.zeros(batch, np.int64),
            **new_population(self._size if memory is None else 0, batch)._asdict(),
        }
        if memory is not None:
            self._island["digests"] = np.zeros(memory, np.int64)

    def step(self) -> bool:
        run = self._run
        quota = min(max(SHORTEST_EPOCH, run.evaluations // EPOCH_SHARE), LONGEST_EPOCH)
        before = best_of(self._island)
        allowed = (run.generation_limit + 1) * self._size - run.evaluations
        self._advance(run.evaluations + min(quota, allowed))
        if (best := best_of(self._island)) != before:
            run.propose(self._grammar.datum(best), self.stage)
        if count := self._island["counts"]["members"][0]:
            sample = self._census(every=1 + count // SAMPLED_MEMBERS)
            run.record(float(sample.sizes.mean()), float(sample.depths.mean()))
        return not run.solved and self._island["state"]["phase"][0] != EXHAUSTED

    def _advance(self, end: int) -> None:
        """Runs an epoch, up to so many evaluations in all. For a watcher it pauses after each generation."""
        run = self._run
        while run.evaluations < end and run.allowance and not run.stop:
            pause = min(end, (run.evaluations // self._size + 1) * self._size) if run.watcher else end
            before = best_of(self._island)
            pause = self._evaluate_towards(pause)
            run.reach_generation(max(0, run.evaluations // self._size - 1))
            if run.evaluations < pause:
                return
            best, state = best_of(self._island), self._island["state"][0]
            if pause % self._size == 0:
                run.survey(lambda: self._census()._replace(leader=self._grammar.datum(best_of(self._island))))
            if best != before and state["best_miss"] == 0 and state["best_loss"] <= self._parameters.goal:
                return

    def _evaluate_towards(self, end: int) -> int:
        """Makes some of the evaluations up to that count. Returns the count that it set out to reach."""
        run, master, island, began = self._run, self._master, self._island, clock()
        start, first = run.evaluations, int(island["state"]["evaluated"][0])
        count, left = master.portion(end - start), int(island["counts"]["offspring"][0]) - first
        plan = master.plan(len(island["offspring"]))
        if is_shared := left > 0 and plan.pieces > 1:
            scored = min(count + master.trees_in(plan.seconds_ahead), left, run.allowance)
            master.score(island["pool"], island["offspring"], "size", self._unknown(first, scored))
            count = min(count, scored)
        run.advance(self._context, [island], count)
        if not is_shared:
            master.note_pace(run.evaluations - start, clock() - began)
        return start + count

    def _unknown(self, first: int, count: int) -> NDArray[np.intp]:
        """Numbers those of so many offspring that lack a score, and behave like no earlier tree."""
        island, numbers = self._island, np.arange(first, first + count)
        behaviours, known = island["behaviours"][numbers], island["known"]["digest"]
        is_new = np.zeros(count, np.bool_)
        is_new[np.unique(behaviours, return_index=True)[1]] = True
        is_new &= known[behaviours & len(known) - 1] != behaviours
        is_unscored = np.isnan(island["offspring"]["miss"][numbers])
        return first + np.flatnonzero(is_unscored & (is_new | (behaviours == 0)))

    def _census(self, every: int = 1) -> Census:
        island = self._island
        members = island["members"][: island["counts"]["members"][0] : every]
        depths = depths_of(self._grammar.tables, island["pool"], members["start"], members["size"])
        return census_of(self._parameters, members, depths)

    def save(self) -> Arrays:
        island = self._island
        digests = np.zeros_like(island["digests"]) if self._breeds else island["digests"]
        return island | {"pool": island["pool"][: island["counts"]["pool"][0]], "digests": digests}

    def load(self, state: Arrays) -> None:
        island = load_island(self._grammar.tables, state, self._island, ["pool"])
        _check_population(self._grammar.tables, island, self._breeds)
        self._island = island


def start(run: Run) -> SteadyState:
    return SteadyState(run, "montana")
