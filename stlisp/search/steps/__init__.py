"""`:strategy steps`: the algorithm of Kennedy and Giraud-Carrier 1999, with its three depth controls.

`alphabet` makes the blocks, `operators` varies trees, `fitness` scores them by bit sets, and `generations` is
the loop. This module sets the search up and reports on it. Depth and size are those of the source, as in
`report`, so a selector counts for all of its nodes.
"""

import math

import numpy as np

from stlisp import limits
from stlisp.diagnostics import Error, Stage
from stlisp.machine.runtime import Runtime
from stlisp.search.run import Run
from stlisp.search.stencils import make_stencils
from stlisp.search.steps import generations
from stlisp.search.steps.alphabet import alphabet_for
from stlisp.search.steps.fitness import new_marking
from stlisp.search.steps.generations import CONTROLS, MEMBER, STATE, Generation, Island, Plan
from stlisp.search.steps.operators import Tools
from stlisp.search.strategy import Arrays
from stlisp.search.trees import NODE, new_walk

POPULATION = 300
MAX_DEPTH, MIN_DEPTH = 15, 4
INITIAL_DEPTH, MUTATION_DEPTH = 5, 3  # in blocks
NODES_PER_MEMBER = 32
MOST_IN_A_STEP = 20_000
GENERATIONS_IN_A_SMALL_SPACE = 60  # when there are too few programs to fill the population


def _plan(run: Run, starts: list[list[int]]) -> Plan:
    problem, settings = run.problem, run.problem.settings
    most = settings.max_depth or MAX_DEPTH
    least = settings.min_depth or min(MIN_DEPTH, most)
    if least > most:
        message = f":min-depth is {least}, which is more than the greatest depth, {most}"
        raise Error.at(Stage.USAGE, message, problem.form.place(":min-depth"))
    has_objective, parsimony = bool(problem.form.fitness or problem.data), float(settings.parsimony)
    return Plan(
        control=CONTROLS.index(settings.depth_control),
        min_depth=least,
        max_depth=most,
        miss_parsimony=0.0 if has_objective else parsimony,
        loss_parsimony=parsimony if has_objective else 0.0,
        starts=np.array([node for tree in starts for node in tree], NODE),
    )


class Steps:
    def __init__(self, run: Run) -> None:
        self._run, settings = run, run.problem.settings
        self._grammar, traits, labels = alphabet_for(run.workshop)
        parsed = (self._grammar.parse(body) for body in run.problem.form.start)
        self._plan = _plan(
            run, [t.tolist() for t in parsed if t is not None and len(t) <= limits.PROGRAM_SIZE]
        )
        tables, least = self._grammar.tables, self._grammar.least_depth
        depths = (
            max(settings.initial_depth or INITIAL_DEPTH, least),
            settings.mutation_depth or MUTATION_DEPTH,
        )
        stack = np.zeros(limits.PROGRAM_SIZE, np.int64)
        self._tools = Tools(tables, traits, new_walk(tables), stack, run.random_state(), *depths)
        self._marking = new_marking(run.workshop, make_stencils(run.workshop, self._grammar), labels)
        self._runtime = Runtime.from_image(run.workshop.runtime.image())
        run.stop.guard(self._runtime)
        size = settings.population or POPULATION
        self._parents, self._children = _new_generation(size), _new_generation(size)
        self._state, self._best = np.zeros(1, STATE), np.zeros(limits.PROGRAM_SIZE, NODE)
        self._state["best_miss"] = math.inf

    def step(self) -> bool:
        """Breeds one generation, or what the budget leaves of it."""
        run, state, before = self._run, self._state[0], self._best_tree()
        run.stage = "steps"
        self._make_room()
        digests = np.zeros(1 << (2 * len(self._children.members)).bit_length(), np.int64)
        island = Island(self._state, self._parents, self._children, digests, self._best)
        allowance = min(run.allowance, MOST_IN_A_STEP)
        born = generations.breed(
            self._runtime.address, self._tools, self._marking, self._plan, island, allowance
        )
        self._runtime.raise_pending()
        if born < 0:
            return False
        run.evaluations += born
        if (best := self._best_tree()) != before:
            run.propose(self._grammar.datum(best), "steps")
        if state["born"] == len(self._children.members):
            self._end_generation()
        return not run.solved and not (
            state["is_crowded"] and run.generations >= GENERATIONS_IN_A_SMALL_SPACE
        )

    def _end_generation(self) -> None:
        members = self._children.members
        self._run.generations = int(self._state["generation"][0])
        self._run.record(float(members["size"].mean()), float(members["depth"].mean()))
        self._parents, self._children = self._children, self._parents
        self._state["generation"] += 1
        self._state["born"] = self._state["used"] = 0

    def _make_room(self) -> None:
        members, pool = self._children
        if len(pool) - self._state["used"][0] < 2 * limits.PROGRAM_SIZE:
            self._children = Generation(members, np.concatenate([pool, np.zeros_like(pool)]))

    def _best_tree(self) -> list[int]:
        nodes: list[int] = self._best[: self._state["best_nodes"][0]].tolist()
        return nodes

    def save(self) -> Arrays:
        return {
            "state": self._state,
            "random": self._tools.random,
            "best": self._best,
            "parents": self._parents.members,
            "parent-pool": self._parents.pool,
            "children": self._children.members,
            "child-pool": self._children.pool,
        }

    def load(self, state: Arrays) -> None:
        for name, own in self.save().items():
            found = state.get(name, np.zeros((0, 0)))
            if found.dtype != own.dtype or found.ndim != 1 or (len(found) != len(own) and "pool" not in name):
                raise ValueError("the population's arrays do not fit this search")
        parents, children = (
            Generation(state["parents"], state["parent-pool"]),
            Generation(state["children"], state["child-pool"]),
        )
        if not generations.is_sound(
            self._tools, Island(state["state"], parents, children, np.zeros(0, np.int64), state["best"])
        ):
            raise ValueError("the population holds something that is not a program")
        self._state, self._best, self._parents, self._children = (
            state["state"],
            state["best"],
            parents,
            children,
        )
        self._tools.random[:] = state["random"]


def _new_generation(size: int) -> Generation:
    return Generation(
        np.zeros(size, MEMBER), np.zeros(NODES_PER_MEMBER * size + 2 * limits.PROGRAM_SIZE, NODE)
    )


def start(run: Run) -> Steps:
    return Steps(run)
