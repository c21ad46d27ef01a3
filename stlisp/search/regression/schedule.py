"""The order of the sparse regressions: the cheapest first, so that an easy formula costs little."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain

from stlisp.search.kernels.arrays import Floats
from stlisp.search.regression.dataset import Dataset
from stlisp.search.regression.formula import Formula, fitted, fixed, make
from stlisp.search.regression.forward_selection import FeatureSet
from stlisp.search.regression.operators import DIVIDE, MULTIPLY, SQUARE
from stlisp.search.regression.pieces import Pieces
from stlisp.search.regression.sparse_regression import BRIEF, FeatureSpace, SparseRegression
from stlisp.search.regression.target_transforms import (
    BREEDING_TRANSFORMS,
    COMMON_TRANSFORMS,
    DIVIDED_TRANSFORMS,
    Transform,
    multipliers,
)

FEW_ROWS, SOME_ROWS, MANY_ROWS = 96, 320, 1024
SMALL_BANK, MIDDLE_BANK, LARGE_BANK = 1500, 6000, 30_000  # features, on few rows
SHORT_SUM = 5
FEW_INPUTS = 3


class RegressionSchedule:
    """Yields formulas in `batches`, one a step. They leave two `spaces`: on few rows, and on many."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset, self._ops = dataset, dataset.grammar.ops
        self._largest = MIDDLE_BANK if dataset.grammar.called else LARGE_BANK  # calls are slower than columns
        self._quick, self._dense, self._thorough = map(self._regression, (FEW_ROWS, SOME_ROWS, MANY_ROWS))
        grammar = dataset.grammar
        self._groups, self._scales = (
            list(filter(grammar.allows, products)) if grammar.is_scaled else []
            for products in (grammar.dimensions.groups(), grammar.dimensions.scales())
        )
        leaves = dict.fromkeys([*self._quick.inputs, *self._groups])
        self._bank = self._quick.bank(list(leaves), self._ops)
        self.restart(dataset.given)

    def restart(self, weights: Floats) -> None:
        """Goes back to the first batch, under these weights. Features do not depend on them, and are kept."""
        for regression in self._quick, self._dense, self._thorough:
            regression.sample.reweigh(weights)
        self._transforms = list(self._quick.transforms())
        self._multipliers: list[Formula] = []
        self.batches = map(list, self._batches())

    @property
    def spaces(self) -> tuple[FeatureSpace, FeatureSpace]:
        return self._large, self._tall

    def other_transforms(self) -> list[Transform]:
        """Returns the transforms on few rows that are worth breeding on, once the batches are over."""
        if not self._dataset.grammar.is_scaled:
            return []
        found = list(self._quick.transforms(count=BREEDING_TRANSFORMS))[1:]
        for multiplier in self._multipliers[:1]:
            found += self._quick.transforms(multiplier, COMMON_TRANSFORMS)
        return found

    def rerun(self, subtrees: Sequence[Formula]) -> tuple[FeatureSpace, list[Formula]]:
        """Runs some regressions again, with subtrees that have proved useful as further inputs."""
        quick = self._quick
        space = quick.space(quick.bank([*quick.inputs, *subtrees], self._ops), MIDDLE_BANK)
        transforms = [
            *self._transforms[:1],
            *(transform for each in self._multipliers for transform in quick.transforms(each, 2)),
        ]
        sums = quick.sums(transforms, space.plain, SHORT_SUM)
        products = (each for count in (0, len(subtrees)) for each in quick.products(space, True, count))
        return space, [*products, *quick.function_fits(space, subtrees), *sums]

    def _regression(self, rows: int) -> SparseRegression:
        return SparseRegression(self._dataset.grammar, self._dataset.sample(rows))

    def _batches(self) -> Iterator[Iterable[Formula]]:
        quick, transforms, common = self._quick, self._transforms, self._transforms[:COMMON_TRANSFORMS]
        small, dense = self._small, self._dense
        yield chain(
            self._thorough.linear(),
            quick.products(small, True),
            quick.sums(transforms[:1], small.plain),
            quick.bare(small.plain),
            quick.sketched(),
        )
        if self._groups or self._scales:
            yield self._dimensionless()
        yield chain(
            quick.plainest(transforms[:BREEDING_TRANSFORMS], small.plain),
            quick.sums(transforms[1:], small.plain, SHORT_SUM),
            quick.pairs(transforms[:1], small.plain),
        )
        monomials = self._monomials
        yield quick.sums(common, monomials)
        yield chain(dense.polynomials(dense.transforms(count=COMMON_TRANSFORMS)), dense.ratios())
        self._bank.grow(self._largest)
        yield ()  # so that no step is long
        large = self._large
        yield ()
        yield chain(quick.products(large, True), quick.products(large, False))
        self._multipliers = list(dict.fromkeys([*multipliers(dense.sample), *self._scales[:1]]))
        for multiplier in self._multipliers:
            divided = list(quick.transforms(multiplier, DIVIDED_TRANSFORMS))
            banks = large.plain.up_to(MIDDLE_BANK), monomials
            sums = (quick.sums(divided, features, SHORT_SUM) for features in banks)
            yield chain(*sums, dense.polynomials(dense.transforms(multiplier, COMMON_TRANSFORMS)))
        has_products = 1 < len(quick.inputs) <= FEW_INPUTS
        arguments = [*quick.inputs] if len(quick.inputs) <= FEW_INPUTS else []
        arguments += self._multipliers[-1:] if has_products else []
        yield chain(quick.sums(common, large.plain, SHORT_SUM), quick.function_fits(large, arguments))
        if has_products:
            yield quick.separable_sums(MIDDLE_BANK)
        thorough, tall = self._thorough, self._tall
        if tall is not large:
            yield chain(
                thorough.sums(thorough.transforms(count=1), tall.plain), thorough.products(tall, False)
            )
        yield self._pieces

    def _dimensionless(self) -> Iterator[Formula]:
        """Yields products that have the result's dimension, times functions of those that have none."""
        quick = self._quick
        yield from (make(MULTIPLY, fitted(1.0), scale) for scale in self._scales)
        if not self._groups:
            return
        features = quick.bank(self._groups, self._ops).features(MIDDLE_BANK)
        for scale in self._scales or [fixed(1.0)]:
            transforms = list(quick.transforms(scale))
            yield from quick.plainest(transforms[:BREEDING_TRANSFORMS], features)
            yield from quick.sums(transforms, features, SHORT_SUM)

    @cached_property
    def _pieces(self) -> list[Formula]:
        """Lists formulas in pieces. They take the given weights, since a piece may look like outliers."""
        features = self._small if self._tall is self._large else self._tall
        regression = self._regression(MANY_ROWS)
        found = chain(regression.hinges(features.plain), Pieces(self._dataset).formulas())
        return [regression.sample.fit(each, BRIEF)[0] for each in dict.fromkeys(found)]

    @cached_property
    def _small(self) -> FeatureSpace:
        return self._quick.space(self._bank, SMALL_BANK)

    @cached_property
    def _monomials(self) -> FeatureSet:
        bank = self._quick.bank(self._quick.inputs, [MULTIPLY, DIVIDE, SQUARE], has_extras=False)
        return bank.features(MIDDLE_BANK)

    @cached_property
    def _large(self) -> FeatureSpace:
        return self._quick.space(self._bank, self._largest)

    @cached_property
    def _tall(self) -> FeatureSpace:
        thorough = self._thorough
        if len(thorough.sample) == len(self._quick.sample):
            return self._large
        size = self._largest * FEW_ROWS // (2 * len(thorough.sample))
        return thorough.space(thorough.bank(thorough.inputs, self._ops), size)
