"""Which islands of formulas are bred when, and what each starts from.

Quick islands work on few rows with a large bank, from nothing or from a few of the openings' formulas, and
some on a transformed target. They look for the right shape, under a ceiling on cost that rises as they age.
Thorough ones work on many rows, from the front, and on noisy data they get most of the epochs. Every island
is replaced after a random lifetime.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from stlisp.search.gp.island import IslandContext
from stlisp.search.regression import patterns
from stlisp.search.regression.breeding import ARRIVALS, COSTS, LONGEST_MEMBER, Laws
from stlisp.search.regression.fitting import new_fit
from stlisp.search.regression.formula import Formula, applied, fitted, make, mapped, nodes
from stlisp.search.regression.islands import (
    AGE,
    CEILING,
    LIFETIME,
    VIEW,
    Charter,
    Habitat,
    new_island,
    new_worker,
    news,
    restored,
    send,
)
from stlisp.search.regression.operators import FIXED, INPUT
from stlisp.search.regression.pareto import Front, most_constants
from stlisp.search.regression.repertoire import FEW_ROWS, Repertoire
from stlisp.search.regression.sample import UNFITTED, balanced, relative, scaled
from stlisp.search.regression.sparse_regression import Ground
from stlisp.search.regression.target_transforms import View
from stlisp.search.regression.variation import Stock
from stlisp.search.regression.vocabulary import Vocabulary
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
PLAIN_VIEWS, CUSHION = 2, 0.3  # the target under its own weights, and under relative ones
OTHER_VIEWS_SHARE, BRIEF_LIFE = 0.5, 3
ROWS_A_CONSTANT = 4
CLOSE = 1e-5


class Archipelago:
    """`normal` puts a seed in normal form."""

    def __init__(
        self,
        run: Run,
        vocabulary: Vocabulary,
        front: Front[Formula],
        repertoire: Repertoire,
        seeds: Sequence[Formula],
        normal: Callable[[Formula], Formula],
    ) -> None:
        self._run, self._vocabulary, self._front, self._normal = run, vocabulary, front, normal
        self._seeds = self._first_seeds = self._short(seeds)
        self._other_views, self._quick_sample = repertoire.other_views(), repertoire.grounds[QUICK].sample
        self._rows = [len(ground.sample) for ground in repertoire.grounds]
        self._contexts = [self._context(ground) for ground in repertoire.grounds]
        self._enriched = self._contexts[QUICK]
        self._islands: dict[tuple[int, int], Arrays] = {}
        self.epochs = 0

    @property
    def is_noisy(self) -> bool:
        leader = self._front.leader
        return leader is not None and leader.loss > NOISY and self.epochs >= TRIAL_EPOCHS

    def enrich(self, ground: Ground, seeds: Sequence[Formula]) -> None:
        """Quick islands will use this bank, which is on their rows, every other epoch."""
        self._enriched, self._seeds = self._context(ground), self._first_seeds + 3 * self._short(seeds)

    def breed(self) -> list[Formula] | None:
        """One epoch. Gives the new members that may belong on the front, or None if it was cut short."""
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
        for plan in (island["plan"] for island in islands):
            plan[AGE], plan[CEILING] = (
                plan[AGE] + 1 + length // 4,
                min(plan[CEILING] + CEILING_GROWTH, COSTS - 1),
            )
        return [
            self._unviewed(shape, island["plan"][VIEW])
            for island in islands
            for shape, cost, loss in news(island)
            if loss < 3 * self._front.to_beat(cost)
        ]

    def save(self) -> Arrays:
        return nested({f"{kind}-{slot}": island for (kind, slot), island in self._islands.items()})

    def load(self, state: Arrays, epochs: int) -> None:
        self.epochs = epochs
        for kind, count in enumerate(ISLANDS):
            is_quick = self._rows[kind] == self._rows[QUICK]  # on few rows, both kinds have the same sample
            transforms = PLAIN_VIEWS + len(self._other_views) * is_quick
            for slot in range(count):
                if own := part_of(state, f"{kind}-{slot}"):
                    self._islands[kind, slot] = restored(own, self._vocabulary, transforms)

    def _unviewed(self, shape: Formula, number: int) -> Formula:
        """From a formula for one view of the target, one for the target."""
        if number < PLAIN_VIEWS:
            return shape
        view = self._other_views[number - PLAIN_VIEWS]
        fit = new_fit(view.target, view.weights, True, 0.0)
        self._quick_sample.fit(shape, UNFITTED, fit)
        return applied(view.pattern, scaled(shape, fit)[-1])

    def _short(self, seeds: Sequence[Formula]) -> list[Formula]:
        return [seed for seed in seeds if self._vocabulary.cost(seed) <= 2 * FIRST_CEILING]

    def _next_kind(self) -> int:
        return THOROUGH if (self.epochs % 3 == 2) != self.is_noisy else QUICK

    def _island(self, kind: int, slot: int) -> Arrays:
        island = self._islands.get((kind, slot))
        if island is None or island["plan"][AGE] >= island["plan"][LIFETIME]:
            island = self._islands[kind, slot] = self._settle(kind, slot)
        return island

    def _settle(self, kind: int, slot: int) -> Arrays:
        state = self._run.random_state(1, self.epochs, slot)
        random, vocabulary = np.random.default_rng(state), self._vocabulary
        charter, pool, count = self._charter(kind, slot, random)
        seeds = [self._normal(pool[index]) for index in random.permutation(len(pool))[:count]]
        allowed = [mapped(seed, _loosened) for seed in seeds if vocabulary.allows(seed)]
        simplest = [self._simplest(random) for _ in range(ARRIVALS if vocabulary.sketch else 2)]
        island = new_island(state, charter)
        send(island, [*allowed, *simplest])
        return island

    def _charter(
        self, kind: int, slot: int, random: np.random.Generator
    ) -> tuple[Charter, Sequence[Formula], int]:
        """With the formulas to draw seeds from, and how many to draw."""
        lifetime = int(random.choice(LIFETIMES))
        if kind == THOROUGH:
            return (
                Charter(lifetime, COSTS - 1),
                [member.formula for member in self._front.members],
                ARRIVALS - 2,
            )
        if slot == 0 and (closest := self._closest()):
            return Charter(BRIEF_LIFE - 1, COSTS - 1, strips=True), [closest], 1
        if self._other_views and random.random() < OTHER_VIEWS_SHARE:
            view = PLAIN_VIEWS + int(random.integers(len(self._other_views)))
            return Charter(BRIEF_LIFE, FIRST_CEILING, view), [], 0
        view = int(random.integers(PLAIN_VIEWS))
        return Charter(lifetime, FIRST_CEILING, view), self._seeds, int(random.choice(SEEDS))

    def _closest(self) -> Formula | None:
        """The best fit that an island has room for, if it is close, and large enough to hold idle parts."""
        held = (member for member in self._front.members if len(nodes(member.formula)) <= LONGEST_MEMBER)
        best = min(held, key=lambda member: member.loss, default=None)
        is_worth_it = (
            best and best.loss < CLOSE and best.cost > FIRST_CEILING and self._vocabulary.has_constants
        )
        return best.formula if best and is_worth_it else None

    def _simplest(self, random: np.random.Generator) -> Formula:
        """An input, or the sketch with inputs and constants in its holes."""
        vocabulary = self._vocabulary
        if vocabulary.sketch is None:
            return Formula(INPUT, number=int(random.integers(len(vocabulary.inputs))))

        def leaf() -> Formula:
            if vocabulary.has_constants and random.random() < 0.8:
                return fitted(random.normal() * 10 ** random.uniform(-2, 1))
            return Formula(INPUT, number=int(random.integers(len(vocabulary.inputs))))

        return make(
            vocabulary.sketch, *(leaf() for _ in range(vocabulary.operators[vocabulary.sketch].arity))
        )

    def _context(self, ground: Ground) -> IslandContext:
        vocabulary, sample = self._vocabulary, ground.sample
        table, draws = patterns.compiled(vocabulary, ground.shapes)
        stock = Stock(
            ground.plain.dictionary, ground.logarithms.dictionary, ground.plain.listing.recipes, draws
        )
        costs = np.array([operator.cost for operator in vocabulary.operators])
        swaps = np.array([(op, vocabulary.operators[op].arity) for op in vocabulary.ops] or [(0, 0)])
        constants = max(len(sample) // ROWS_A_CONSTANT, most_constants(min(len(sample), 8)))
        laws = Laws(costs, swaps, constants, vocabulary.has_constants, vocabulary.sketch is not None)
        weightings = [sample.weights, balanced(relative(np.abs(sample.target), CUSHION), sample.target)]
        views = [View(sample.target, weights, patterns.operand(0)) for weights in weightings]
        views += self._other_views if sample is self._quick_sample else []
        shared = Habitat(sample.inputs, views, stock, table, laws, vocabulary.is_scaled, sample.calls)
        image = self._run.harness.runtime.image() if vocabulary.called else None
        return IslandContext(image, partial(new_worker, shared))


def _loosened(leaf: Formula) -> Formula:
    return fitted(leaf.value) if leaf.op == FIXED and abs(leaf.value) != 1 else leaf
