"""`:strategy steps`: the algorithm of Kennedy and Giraud-Carrier 1999, with its three depth controls.

`alphabet` makes the blocks, `operators` varies trees, `fitness` scores them by bit sets, and `generations` is
the loop. This module sets the search up and reports on it. Depth and size are those of the source, as in
`report`, so a selector counts for all of its nodes.
"""

import numpy as np

from stlisp import limits
from stlisp.diagnostics import Error, Stage
from stlisp.machine.runtime import Runtime
from stlisp.search.evaluate.templates import make_stencils
from stlisp.search.gp.steps import generations
from stlisp.search.gp.steps.alphabet import alphabet_for
from stlisp.search.gp.steps.fitness import new_marking
from stlisp.search.gp.steps.generations import CONTROLS, MEMBER, STATE, Generation, Island, Plan
from stlisp.search.gp.steps.operators import Tools, Traits
from stlisp.search.gp.trees import NODE, new_walk
from stlisp.search.grammar.grammar import Grammar
from stlisp.search.run import Run
from stlisp.search.strategy import Arrays

POPULATION = 300
MAX_DEPTH, MIN_DEPTH = 15, 4
INITIAL_DEPTH, MUTATION_DEPTH = 5, 3  # in blocks
NODES_PER_MEMBER = 32
MOST_IN_A_STEP = 20_000
GENERATIONS_IN_A_SMALL_SPACE = 60  # when there are too few programs to fill the population


def _plan(run: Run, grammar: Grammar) -> Plan:
    problem, settings = run.problem, run.problem.settings
    most = settings.max_depth or MAX_DEPTH
    least = settings.min_depth or min(MIN_DEPTH, most)
    if least > most:
        message = f":min-depth is {least}, which is more than the greatest depth, {most}"
        raise Error.at(Stage.USAGE, message, problem.form.place(":min-depth"))
    miss_parsimony, loss_parsimony = run.parsimony
    return Plan(
        control=CONTROLS.index(settings.depth_control),
        min_depth=least,
        max_depth=most,
        miss_parsimony=miss_parsimony,
        loss_parsimony=loss_parsimony,
        starts=np.concatenate([np.zeros(0, NODE), *grammar.parse_all(problem.form.start)]),
    )


def _tools(run: Run, grammar: Grammar, traits: Traits) -> Tools:
    settings, tables = run.problem.settings, grammar.tables
    initial = max(settings.initial_depth or INITIAL_DEPTH, grammar.least_depth)
    mutation = settings.mutation_depth or MUTATION_DEPTH
    stack = np.zeros(limits.PROGRAM_SIZE, np.int64)
    return Tools(tables, traits, new_walk(tables), stack, run.random_state(), initial, mutation)


def _new_arrays(size: int) -> Arrays:
    arrays: Arrays = {"state": np.zeros(1, STATE), "best": np.zeros(limits.PROGRAM_SIZE, NODE)}
    for name in "parents", "children":
        arrays[name] = np.zeros(size, MEMBER)
        arrays[f"{name}-pool"] = np.zeros(NODES_PER_MEMBER * size + 2 * limits.PROGRAM_SIZE, NODE)
    return arrays


def _island(arrays: Arrays) -> Island:
    parents, children = (Generation(arrays[name], arrays[f"{name}-pool"]) for name in ("parents", "children"))
    digests = np.zeros(1 << (2 * len(children.members)).bit_length(), np.int64)
    return Island(arrays["state"], parents, children, digests, arrays["best"])


class Steps:
    stage = "steps"

    def __init__(self, run: Run) -> None:
        self._run = run
        self._grammar, traits, labels = alphabet_for(run.harness)
        self._plan, self._tools = _plan(run, self._grammar), _tools(run, self._grammar, traits)
        self._marking = new_marking(run.harness, make_stencils(run.harness, self._grammar), labels)
        self._runtime = Runtime.from_image(run.harness.runtime.image())
        run.stop.guard(self._runtime)
        self._arrays = _new_arrays(run.problem.settings.population or POPULATION)

    def step(self) -> bool:
        """Breeds one generation, or what the budget leaves of it."""
        run, state, before = self._run, self._arrays["state"][0], self._best()
        born = self._breed(min(run.allowance, MOST_IN_A_STEP))
        if born < 0:
            return False
        run.count(born)
        if (best := self._best()) != before:
            run.propose(self._grammar.datum(best), self.stage)
        if state["born"] == len(self._arrays["children"]):
            self._end_generation()
        is_exhausted = state["is_crowded"] and run.generations >= GENERATIONS_IN_A_SMALL_SPACE
        return not (run.solved or is_exhausted)

    def _breed(self, allowance: int) -> int:
        arrays, pool = self._arrays, self._arrays["children-pool"]
        if len(pool) - arrays["state"]["used"][0] < 2 * limits.PROGRAM_SIZE:
            arrays["children-pool"] = np.concatenate([pool, np.zeros_like(pool)])
        fixed = self._runtime.address, self._tools, self._marking, self._plan
        born = generations.breed(*fixed, _island(arrays), allowance)
        self._runtime.raise_pending()
        return born

    def _end_generation(self) -> None:
        arrays, state, members = self._arrays, self._arrays["state"][0], self._arrays["children"]
        self._run.reach_generation(int(state["generation"]))
        self._run.record(float(members["size"].mean()), float(members["depth"].mean()))
        for old, new in ("parents", "children"), ("parents-pool", "children-pool"):
            arrays[old], arrays[new] = arrays[new], arrays[old]
        state["generation"] += 1
        state["born"] = state["used"] = 0

    def _best(self) -> list[int]:
        nodes: list[int] = self._arrays["best"][: self._arrays["state"]["best_nodes"][0]].tolist()
        return nodes

    def save(self) -> Arrays:
        return self._arrays | {"random": self._tools.random}

    def load(self, state: Arrays) -> None:
        for name, own in self.save().items():
            found = state.get(name, np.zeros((0, 0)))
            if found.dtype != own.dtype or found.ndim != 1 or (len(found) != len(own) and "pool" not in name):
                raise ValueError("the population's arrays do not fit this search")
        if not generations.is_sound(self._tools, _island(state)):
            raise ValueError("the population holds something that is not a program")
        self._arrays = {name: state[name] for name in self._arrays}
        self._tools.random[:] = state["random"]


def start(run: Run) -> Steps:
    return Steps(run)
