"""`:strategy steps`: the algorithm of Kennedy and Giraud-Carrier 1999, with its three depth controls.

`alphabet` makes the blocks, `operators` varies trees, `fitness` scores them by bit sets, and `generations` is
the loop. This module sets the search up and reports on it. Depth and size are those of the source, as in
`report`, so a selector counts for all of its nodes.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from stlisp import limits
from stlisp.diagnostics import Error, Stage
from stlisp.search.evaluate.templates import compile_templates
from stlisp.search.gp.island import (
    NO_PROBES,
    Parameters,
    Setup,
    best_of,
    load_island,
    new_island,
    parameters_for,
    require_trees,
)
from stlisp.search.gp.master_worker import Master, ScoreBatch, whole_tree_scorer
from stlisp.search.gp.steps import generations
from stlisp.search.gp.steps.alphabet import alphabet_for
from stlisp.search.gp.steps.fitness import new_scorer, score_by_sets
from stlisp.search.gp.steps.generations import CONTROLS, MEMBER, STATE, DepthControl, Generation, StepsIsland
from stlisp.search.gp.steps.operators import Breeder, NodeTraits
from stlisp.search.gp.trees import new_walk
from stlisp.search.grammar.grammar import Grammar
from stlisp.search.grammar.tables import NODE
from stlisp.search.kernels.chance import RandomState
from stlisp.search.progress import Census
from stlisp.search.run import Run
from stlisp.search.saved_state import require
from stlisp.search.strategy import Arrays

POPULATION = 300
MAX_DEPTH, MIN_DEPTH = 15, 4
INITIAL_DEPTH, MUTATION_DEPTH = 5, 3  # in blocks
NODES_PER_MEMBER = 32
MOST_IN_A_STEP = 20_000
GENERATIONS_IN_A_SMALL_SPACE = 60  # when there are too few programs to fill the population
POOLS = {"parents": "parents-pool", "children": "children-pool"}  # the arrays of members, and of their trees


def _depths(run: Run, grammar: Grammar) -> tuple[Parameters, DepthControl]:
    settings = run.problem.settings
    most = settings.max_depth or MAX_DEPTH
    least = settings.min_depth or min(MIN_DEPTH, most)
    if least > most:
        message = f":min-depth is {least}, which is more than the greatest depth, {most}"
        raise Error.at(Stage.USAGE, message, run.problem.form.place(":min-depth"))
    initial = max(settings.initial_depth or INITIAL_DEPTH, grammar.least_depth)
    control = DepthControl(CONTROLS.index(settings.depth_control), least)
    return parameters_for(run, initial, most, MUTATION_DEPTH), control


def _breeder(setup: Setup, traits: NodeTraits, random: RandomState) -> Breeder:
    stack = np.zeros(limits.PROGRAM_SIZE, np.int64)
    return Breeder(setup.tables, traits, new_walk(setup.tables), stack, random, setup.parameters)


def _set_scorer(setup: Setup, traits: NodeTraits, class_rows: Sequence[int], address: int) -> ScoreBatch:
    breeder = _breeder(setup, traits, np.zeros(1, np.uint64))
    return partial(score_by_sets, address, breeder, new_scorer(setup.templates, setup.scoring, class_rows))


class Steps:
    stage = "steps"

    def __init__(self, run: Run) -> None:
        self._run = run
        self._grammar, traits, labels = alphabet_for(run.harness)
        parameters, self._control = _depths(run, self._grammar)
        starts = self._grammar.parse_all(run.problem.form.start)
        templates = compile_templates(run.harness, self._grammar)
        setup = Setup(self._grammar.tables, templates, run.harness.scoring, NO_PROBES, parameters)
        scorer = (
            partial(_set_scorer, setup, traits, labels.members)
            if labels
            else partial(whole_tree_scorer, setup)
        )
        self._master = Master(run, run.harness.runtime.image(), scorer)
        self._island = new_island(STATE, run.random_state(), starts, limits.PROGRAM_SIZE)
        self._breeder = _breeder(setup, traits, self._island["random"])
        size = run.problem.settings.population or POPULATION
        for name, pool in POOLS.items():
            self._island[name] = np.zeros(size, MEMBER)
            self._island[pool] = np.zeros(NODES_PER_MEMBER * size + 2 * limits.PROGRAM_SIZE, NODE)

    def step(self) -> bool:
        """Breeds one generation, or what the budget leaves of it."""
        run, state, before = self._run, self._island["state"][0], best_of(self._island)
        self._evaluate(
            min(int(state["evaluated"]) + min(MOST_IN_A_STEP, run.allowance), len(self._island["children"]))
        )
        if state["failures"]:
            return False
        if (best := best_of(self._island)) != before:
            run.propose(self._grammar.datum(best), self.stage)
        if state["evaluated"] == len(self._island["children"]):
            self._end_generation()
        is_exhausted = state["is_crowded"] and run.generations >= GENERATIONS_IN_A_SMALL_SPACE
        return not (run.solved or is_exhausted)

    def _evaluate(self, end: int) -> None:
        """Breeds and scores the generation's children before `end`, or as many as its pool holds."""
        run, arrays, state = self._run, self._island, self._island["state"][0]
        if len(pool := arrays["children-pool"]) - state["used"] < 2 * limits.PROGRAM_SIZE:
            arrays["children-pool"] = np.concatenate([pool, np.zeros_like(pool)])
        parents, children = (Generation(arrays[name], arrays[pool]) for name, pool in POOLS.items())
        digests = np.zeros(1 << (2 * len(children.members)).bit_length(), np.int64)
        island = StepsIsland(arrays["state"], arrays["seeds"], parents, children, digests)
        generations.breed(self._breeder, self._control, island, end, run.stop.word)
        end = min(end, int(state["born"]))
        self._master.score(children.pool, children.members, "nodes", np.arange(state["evaluated"], end))
        run.count(generations.take_scores(arrays["state"], arrays["best"], children, end))

    def _end_generation(self) -> None:
        arrays, state, members = self._island, self._island["state"][0], self._island["children"]
        self._run.reach_generation(int(state["generation"]))
        self._run.record(float(members["size"].mean()), float(members["depth"].mean()))
        self._run.survey(lambda: Census(members["miss"], members["loss"], members["size"], members["depth"]))
        for old, new in ("parents", "children"), ("parents-pool", "children-pool"):
            arrays[old], arrays[new] = arrays[new], arrays[old]
        state["generation"] += 1
        state["born"] = state["evaluated"] = state["used"] = 0

    def save(self) -> Arrays:
        return dict(self._island)

    def load(self, state: Arrays) -> None:
        tables, size = self._grammar.tables, len(self._island["parents"])
        arrays = load_island(tables, state, self._island, POOLS.values())
        own = arrays["state"][0]
        require(0 <= own["evaluated"] <= own["born"] <= size and own["generation"] >= 0)
        require(0 <= own["used"] <= len(arrays["children-pool"]))
        for name, count in ("parents", size if own["generation"] else 0), ("children", own["born"]):
            members, pool = arrays[name][:count], arrays[POOLS[name]]
            require(len(pool) >= 2 * limits.PROGRAM_SIZE)
            require_trees(tables, pool, members["start"], members["nodes"])
        self._island, self._breeder = arrays, self._breeder._replace(random=arrays["random"])


def start(run: Run) -> Steps:
    return Steps(run)
