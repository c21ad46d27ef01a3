"""Holds the programs of one problem, with the operators and the score, for use on whole batches."""

import math

import numpy as np
from numpy.typing import NDArray

from stlisp.diagnostics import Error, Stage
from stlisp.limits import PROGRAM_SIZE
from stlisp.machine.runtime import Runtime
from stlisp.search.evaluate.scoring import Errors
from stlisp.search.evaluate.templates import compile_templates
from stlisp.search.gp import batches
from stlisp.search.gp.batches import CROSSOVER, GROWTH, MUTATION, Batch, batch_of
from stlisp.search.gp.island import NO_PROBES, Setup, depth_limits, depths_of, parameters_for
from stlisp.search.gp.lexicase.islands import MUTATION_DEPTH, weighted_tables
from stlisp.search.gp.trees import new_walk
from stlisp.search.grammar.grammar import Grammar
from stlisp.search.grammar.primitive_set import PrimitiveSet
from stlisp.search.grammar.tables import NODE
from stlisp.search.kernels.clock import clock
from stlisp.search.run import Run

NODES_PER_TREE = 32  # a first guess, for the size of a pool
SECONDS_IN_A_CALL = 0.02  # Ctrl-C takes effect between two calls of a kernel


class TreeSpace:
    """Scores trees on a private machine. `random` is the state from which the operators draw."""

    def __init__(self, run: Run) -> None:
        harness, primitives = run.harness, PrimitiveSet(run.problem, run.harness.prior)
        self.grammar = grammar = Grammar(run.problem, primitives.blocks, primitives.types)
        parameters = parameters_for(run, *depth_limits(run, grammar), MUTATION_DEPTH)
        tables, templates = weighted_tables(grammar, primitives), compile_templates(harness, grammar)
        self._setup = Setup(tables, templates, harness.scoring, NO_PROBES, parameters)
        self._runtime, self._walk = Runtime.from_image(harness.runtime.image()), new_walk(tables)
        self._run, self.random = run, run.random_state()
        self._cases = run.problem.form.objectives  # the most that one draw of the score has given

    def grow(self, count: int) -> Batch:
        """Makes trees by ramped half-and-half."""
        nothing = batch_of([], np.zeros(count, np.int64))
        grown = self._breed(GROWTH, nothing, nothing)
        if not grown.sizes.all():
            message = f"at this depth, the programs of these blocks have over {PROGRAM_SIZE:,} nodes"
            raise Error.at(Stage.USAGE, message, self._run.problem.form.place(":initial-depth"))
        return grown

    def mutate(self, parents: Batch) -> Batch:
        return self._breed(MUTATION, parents, parents)

    def cross(self, parents: Batch, donors: Batch) -> Batch:
        return self._breed(CROSSOVER, parents, donors)

    def depths(self, batch: Batch) -> NDArray[np.int64]:
        return depths_of(self.grammar.tables, *batch)

    def errors(self, batch: Batch, draws: range = range(0)) -> Errors:
        """Returns a row of errors for each tree, or after a stop for the first few.

        The score's cases are means over the draws. A case that a tree fails, or lacks, is infinite.
        """
        scoring, runs = self._setup.scoring, max(1, len(draws))
        fitness = scoring.fitness._replace(draws=len(draws), first_draw=draws.start)
        setup, rows = self._setup._replace(scoring=scoring._replace(fitness=fitness)), scoring.data_end
        self._cases = self._cases or int(fitness.function != 0)
        errors, done, length = np.full((len(batch.sizes), rows + runs * self._cases), math.inf), 0, 1
        cases = np.zeros(len(errors), np.int64)  # of all its draws, for each tree
        self._run.stop.guard(self._runtime)
        while done < len(errors) and not self._run.stop:
            began, part = clock(), slice(done, done + length)
            trees = Batch(batch.pool, batch.starts[part], batch.sizes[part])
            finished = batches.assess(self._runtime.address, setup, trees, errors[part], cases[part])
            self._runtime.raise_pending()
            self._runtime.native.note_candidates(finished, clock() - began)
            if (needed := -int(cases[part].max() // -runs)) > self._cases:
                self._cases = needed
                errors = np.pad(
                    errors, ((0, 0), (0, rows + runs * needed - errors.shape[1])), constant_values=math.inf
                )
            else:
                done, length = done + finished, length * (2 if clock() - began < SECONDS_IN_A_CALL else 1)
        means, each = np.full((done, self._cases), math.inf), -(cases[:done] // -runs)
        for count in np.unique(each[each > 0]).tolist():
            by_draw = errors[:done][each == count, rows : rows + runs * count].reshape(-1, runs, count)
            means[each == count, :count] = by_draw.mean(axis=1)
        return np.hstack([errors[:done, :rows], means])

    def _breed(self, operator: int, parents: Batch, donors: Batch) -> Batch:
        tables, parameters = self._setup.tables, self._setup.parameters
        sizes, pools, done = np.zeros(len(parents.sizes), np.int64), [], 0
        while done < len(sizes):
            pool = np.empty(NODES_PER_TREE * (len(sizes) - done) + 2 * PROGRAM_SIZE, NODE)
            first, second = (
                Batch(each.pool, each.starts[done:], each.sizes[done:]) for each in (parents, donors)
            )
            count = batches.breed(
                tables, parameters, self._walk, self.random, operator, first, second, pool, sizes[done:]
            )
            pools.append(pool[: sizes[done : done + count].sum()])
            done += count
        return batch_of(pools, sizes)
