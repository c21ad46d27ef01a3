"""The island model for formulas: which islands are bred when, and what each starts from.

Quick islands work on few rows with a large bank, from nothing or from a few formulas of sparse regression,
and some on a transformed target. They look for the right structure, under a ceiling on cost that rises as
they age. Thorough ones work on many rows, from the front, and on noisy data they get most of the epochs.
Every island is replaced after a random lifetime.
"""

from collections.abc import Sequence
from functools import cache, partial

import numpy as np

from stlisp.search.gp.island import IslandContext
from stlisp.search.grammar.costs import PRIOR_BITS_PER_COST
from stlisp.search.kernels.arrays import Floats
from stlisp.search.regression import patterns
from stlisp.search.regression.breeding import COSTS, IMMIGRANTS, LONGEST_MEMBER, Constraints
from stlisp.search.regression.dataset import Dataset
from stlisp.search.regression.fitting import new_fit
from stlisp.search.regression.formula import Formula, applied, fitted, make, mapped, nodes
from stlisp.search.regression.islands import (
    IslandSettings,
    add_immigrants,
    load_formula_island,
    new_elites,
    new_formula_island,
    new_worker,
)
from stlisp.search.regression.model_selection import ModelSelection
from stlisp.search.regression.operators import FIXED, INPUT
from stlisp.search.regression.pareto import most_constants
from stlisp.search.regression.sample import (
    UNFITTED,
    Sample,
    balanced,
    relative,
    rounding_floor,
    scaled,
)
from stlisp.search.regression.schedule import FEW_ROWS, RegressionSchedule
from stlisp.search.regression.sparse_regression import FeatureSpace
from stlisp.search.regression.target_transforms import Transform
from stlisp.search.regression.variation import GraftTables
from stlisp.search.run import Run
from stlisp.search.strategy import Arrays, nested, part_of

QUICK, THOROUGH = range(2)
ISLANDS = (8, 4)  # of each of those kinds; half as many while epochs are short
QUOTA = 400  # children of a quick island in an epoch, at first
SHORT_EPOCHS, EPOCHS_PER_QUOTA, MOST_QUOTAS = 30, 5, 12  # later ones grow longer, which suits many workers
LIFETIMES = (3, 3, 3, 6, 6, 12, 24)
SEEDS = (0, 1, 3, 8)
FIRST_CEILING, CEILING_GROWTH = 26, 3
NOISY, TRIAL_EPOCHS = 0.02, 8  # a loss that is still this high after so many epochs is mostly noise
PLAIN_TRANSFORMS, CUSHION = 2, 0.3  # the target under its own weights, and under relative ones
TRANSFORMED_SHARE, BRIEF_LIFE = 0.5, 3
ROWS_A_CONSTANT = 4
CLOSE = 1e-5
LENIENCE = 2  # on the loss, since an island has its own rows and weights
SCALING_BITS = 4.0  # about what a member's scale adds to its description


class IslandModel:
    """Breeds and replaces the islands, under one set of weights. `epochs` have gone before."""

    def __init__(
        self,
        run: Run,
        dataset: Dataset,
        selection: ModelSelection,
        schedule: RegressionSchedule,
        seeds: Sequence[Formula],
        epochs: int,
    ) -> None:
        self._run = run
        self._grammar = dataset.grammar
        self._selection = selection
        self._front = selection.front
        self._samples, main = [space.sample for space in schedule.spaces], selection.sample
        in_proportion = dataset.given[: len(main)] * relative(np.abs(main.target), CUSHION)
        self._weightings = [main.weights, balanced(in_proportion, main.target)]
        self._seeds = self._first_seeds = self._short(seeds)
        self._transforms, self._quick_sample = schedule.other_transforms(), schedule.spaces[QUICK].sample
        self._rows = [len(space.sample) for space in schedule.spaces]
        self._contexts = [self._context(space) for space in schedule.spaces]
        self._enriched = self._contexts[QUICK]
        self._islands: dict[tuple[int, int], Arrays] = {}
        self.epochs = epochs

    @property
    def is_noisy(self) -> bool:
        best = self._front.best
        return best is not None and best.loss > NOISY and self.epochs >= TRIAL_EPOCHS

    def enrich(self, space: FeatureSpace, seeds: Sequence[Formula]) -> None:
        """Gives quick islands more seeds, and these features of their rows to use every other epoch."""
        self._enriched, self._seeds = self._context(space), self._first_seeds + 3 * self._short(seeds)

    def breed(self) -> list[Formula] | None:
        """Runs an epoch. Returns the new members that may belong on the front, or None if it is cut short."""
        run, kind = self._run, self._next_kind()
        context = self._enriched if kind == QUICK and self.epochs % 2 else self._contexts[kind]
        length = min(1 + max(0, self.epochs - SHORT_EPOCHS) // EPOCHS_PER_QUOTA, MOST_QUOTAS)
        islands = [self._island(kind, slot) for slot in range(ISLANDS[kind] // (2 if length < 3 else 1))]
        quota = QUOTA * length
        quota = min(quota, quota * 4 * FEW_ROWS // self._rows[kind])
        before = run.evaluations
        run.advance(context, islands, quota)
        if run.evaluations - before < quota * len(islands):
            return None
        self.epochs += 1
        run.reach_generation(run.generations + 1)
        for settings in (island["settings"][0] for island in islands):
            settings["age"] += 1 + length // 4
            settings["ceiling"] = min(settings["ceiling"] + CEILING_GROWTH, COSTS - 1)
        limits = cache(partial(self._limits, self._samples[kind]))
        found = []
        for island in islands:
            number = int(island["settings"]["transform"][0])
            weighting = number if number < PLAIN_TRANSFORMS else 0
            found += [
                (self._untransformed(shape, number), weighting)
                for shape in new_elites(island, *limits(weighting))
            ]
        completed = self._selection.completed
        return [each for shape, at in dict.fromkeys(found) for each in completed(shape, self._weightings[at])]

    def _limits(self, sample: Sample, weighting: int) -> tuple[Floats, Floats]:
        """Returns, by cost, the losses below which a member may join the front, and may rival the best.

        The best formula's own loss on these rows turns bits into losses.
        """
        front, best = self._front, self._front.best
        if best is None:
            return np.full(COSTS, np.inf), np.zeros(COSTS)
        weights = balanced(self._weightings[weighting][: len(sample)], sample.target)
        loss = sample.fit(best.formula, UNFITTED, sample.under(weights))[1]
        loss += rounding_floor(weights * sample.target)
        to_join = np.array([front.to_beat(cost) for cost in range(COSTS)])
        to_rival = front.rival_bits - PRIOR_BITS_PER_COST * np.arange(COSTS) - SCALING_BITS
        joining, rivalling = (
            loss * 4 ** ((bits - best.noise.bits) / front.rows) for bits in (to_join, to_rival)
        )
        return LENIENCE * joining, rivalling * (len(sample) == front.rows and weighting == 0)

    def save(self) -> Arrays:
        return nested({f"{kind}-{slot}": island for (kind, slot), island in self._islands.items()})

    def load(self, state: Arrays) -> None:
        for kind, count in enumerate(ISLANDS):
            is_quick = self._rows[kind] == self._rows[QUICK]  # on few rows, both kinds have the same sample
            most = PLAIN_TRANSFORMS + len(self._transforms) * is_quick
            for slot in range(count):
                if own := part_of(state, f"{kind}-{slot}"):
                    self._islands[kind, slot] = load_formula_island(own, self._grammar, most)

    def _untransformed(self, shape: Formula, number: int) -> Formula:
        """Turns a formula for a transformed target into one for the target itself."""
        if number < PLAIN_TRANSFORMS:
            return shape
        transform = self._transforms[number - PLAIN_TRANSFORMS]
        fit = new_fit(transform.target, transform.weights, True, 0.0)
        self._quick_sample.fit(shape, UNFITTED, fit)
        return applied(transform.pattern, scaled(shape, fit)[-1])

    def _short(self, seeds: Sequence[Formula]) -> list[Formula]:
        return [seed for seed in seeds if self._grammar.cost(seed) <= 2 * FIRST_CEILING]

    def _next_kind(self) -> int:
        return THOROUGH if (self.epochs % 3 == 2) != self.is_noisy else QUICK

    def _island(self, kind: int, slot: int) -> Arrays:
        island = self._islands.get((kind, slot))
        if island is None or island["settings"]["age"] >= island["settings"]["lifetime"]:
            island = self._islands[kind, slot] = self._new_island(kind, slot)
        return island

    def _new_island(self, kind: int, slot: int) -> Arrays:
        state = self._run.random_state(1, self.epochs, slot)
        random = np.random.default_rng(state)
        grammar = self._grammar
        normal = self._selection.simplifier.normal
        settings, pool, count = self._draw_settings(kind, slot, random)
        seeds = [normal(pool[index]) for index in random.permutation(len(pool))[:count]]
        allowed = [mapped(seed, _loosened) for seed in seeds if grammar.allows(seed)]
        simplest = [self._simplest(random) for _ in range(IMMIGRANTS if grammar.sketch else 2)]
        island = new_formula_island(state, settings)
        add_immigrants(island, [*allowed, *simplest])
        return island

    def _draw_settings(
        self, kind: int, slot: int, random: np.random.Generator
    ) -> tuple[IslandSettings, Sequence[Formula], int]:
        """Returns a new island's settings, the formulas to draw its seeds from, and how many to draw."""
        lifetime = int(random.choice(LIFETIMES))
        if kind == THOROUGH:
            front = [member.formula for member in self._front.members]
            return IslandSettings(lifetime, COSTS - 1), front, IMMIGRANTS - 2
        if slot == 0 and (closest := self._closest()):
            return IslandSettings(BRIEF_LIFE - 1, COSTS - 1, prunes=True), [closest], 1
        if self._transforms and random.random() < TRANSFORMED_SHARE:
            transform = PLAIN_TRANSFORMS + int(random.integers(len(self._transforms)))
            return IslandSettings(BRIEF_LIFE, FIRST_CEILING, transform), [], 0
        transform = int(random.integers(PLAIN_TRANSFORMS))
        return IslandSettings(lifetime, FIRST_CEILING, transform), self._seeds, int(random.choice(SEEDS))

    def _closest(self) -> Formula | None:
        """Returns the best fit that an island has room for, if it is close and may hold idle parts."""
        held = (member for member in self._front.members if len(nodes(member.formula)) <= LONGEST_MEMBER)
        best = min(held, key=lambda member: member.loss, default=None)
        is_worth_it = best and best.loss < CLOSE and best.cost > FIRST_CEILING and self._grammar.has_constants
        return best.formula if best and is_worth_it else None

    def _simplest(self, random: np.random.Generator) -> Formula:
        """Draws an input, or the sketch with inputs and constants in its holes."""
        grammar = self._grammar

        def leaf() -> Formula:
            if grammar.sketch is not None and grammar.has_constants and random.random() < 0.8:
                return fitted(random.normal() * 10 ** random.uniform(-2, 1))
            return Formula(INPUT, number=int(random.integers(len(grammar.inputs))))

        if grammar.sketch is None:
            return leaf()
        return make(grammar.sketch, *(leaf() for _ in range(grammar.operators[grammar.sketch].arity)))

    def _context(self, space: FeatureSpace) -> IslandContext:
        grammar, sample, plain = self._grammar, space.sample, space.plain
        encoded, draws = patterns.compiled(grammar, space.builders)
        tables = GraftTables(plain.dictionary, space.logarithms.dictionary, plain.table.recipes, draws)
        costs = np.array([operator.cost for operator in grammar.operators])
        swaps = np.array([(op, grammar.operators[op].arity) for op in grammar.ops] or [(0, 0)])
        constants = max(len(sample) // ROWS_A_CONSTANT, most_constants(min(len(sample), 8)))
        flags = grammar.has_constants, grammar.is_scaled, grammar.sketch is not None
        constraints = Constraints(costs, swaps, constants, *flags)
        weightings = [balanced(each[: len(sample)], sample.target) for each in self._weightings]
        transforms = [Transform(sample.target, weights, patterns.operand(0)) for weights in weightings]
        transforms += self._transforms if sample is self._quick_sample else []
        worker = partial(new_worker, sample.inputs, sample.calls, transforms, encoded, tables, constraints)
        return IslandContext(self._run.harness.runtime.image() if grammar.called else None, worker)


def _loosened(leaf: Formula) -> Formula:
    return fitted(leaf.value) if leaf.op == FIXED and abs(leaf.value) not in (0, 1) else leaf
