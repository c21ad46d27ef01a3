"""Supplies generated test cases, in batches that grow, so that a wrong program costs little.

Most inputs are random. Some are crosses of two earlier cases of one kind, which multiplies a rare kind, such
as balanced brackets. Some are probes like the user's examples. The last batch has the simplest inputs.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from random import Random
from typing import NamedTuple

from stlisp.machine.values import Value, hashable
from stlisp.search.confidence.probes import Prober
from stlisp.search.confidence.sampling import Inputs
from stlisp.search.generate.generator import Generator
from stlisp.search.generate.simplest import simplest
from stlisp.search.grammar.prior.properties import atoms
from stlisp.types.terms import TUPLE, Type

BATCHES = (32, 224, 744, 1_000)  # of random inputs
SIMPLEST_ATOMS = 4_000  # in all of the simplest inputs
DRAWS_PER_CASE, LEAST_DRAWS = 10, 32  # the first is a limit: some are out of range, and some came before
MIXED_IN = 0.25  # the crosses for each random input, and the probes
MOST_PARENTS = 256  # from one batch
EDGE_CASES = 3  # among the small cases


class Case(NamedTuple):
    """Holds an input that is in range. `drawn` is what it was made from, and what shrinking works on."""

    drawn: Inputs
    inputs: Inputs
    result: Value = None  # one that is right, if any is known
    tells: bool = True  # False if every result seems to be right


def size_of(value: Value) -> int:
    return sum(1 + (atom.bit_length() // 4 if isinstance(atom, int) else 0) for atom in atoms(value, 10_000))


class Supply:
    """Draws values of `types`, and has `make` turn those that are in range into cases."""

    def __init__(
        self,
        types: Sequence[Type],
        make: Callable[[Sequence[Inputs]], list[Case]],
        literals: Sequence[Value],
        examples: Sequence[Inputs],
        seed: int,
    ) -> None:
        self._types, self._make, self._chance = types, make, Random(seed)
        self._literals, self._examples = set(atoms(literals)), examples
        self.generator = Generator(self._chance, literals)

    def small(self, count: int, sizes: Sequence[int]) -> list[Case]:
        """Makes distinct cases of these sizes, after a few edge cases."""
        seen: set[Value] = set()
        edges = self._gathered(simplest(TUPLE(*self._types), EDGE_CASES), EDGE_CASES, seen)
        drawn = iter(lambda: self.generator.row(self._types, self._chance.choice(sizes)), None)
        return edges + self._gathered(drawn, count, seen)

    def batch(self, earlier: Sequence[Sequence[Case]]) -> list[Case] | None:
        """Makes the batch of new cases that follows these, or None after the last."""
        seen = {hashable(case.drawn) for batch in earlier for case in batch}
        if (number := len(earlier) - 1) < len(BATCHES):
            parents = [case for batch in earlier for case in batch[:MOST_PARENTS]]
            return self._gathered(self._mixed(parents, sum(BATCHES[:number])), BATCHES[number], seen)
        return self._make(list(self._simplest(seen))) if number == len(BATCHES) else None

    def kinds(self, cases: Sequence[Case]) -> list[tuple[Value, ...]]:
        """Tells cases apart by their result if it recurs or is an argument, and by the literals in them."""
        results = [hashable(case.result) for case in cases]
        counts = Counter(results)
        return [
            (
                result if counts[result] > 1 else None,
                result in hashable(case.inputs),
                case.tells,
                frozenset(self._literals.intersection(atoms(case.inputs))),
            )
            for case, result in zip(cases, results, strict=True)
        ]

    def _gathered(self, drawn: Iterator[Inputs], count: int, seen: set[Value]) -> list[Case]:
        """Makes cases until so many of them tell something, or it has tried long enough."""
        cases, lacking, drawn = list[Case](), count, islice(drawn, DRAWS_PER_CASE * count)
        while lacking and (some := list(islice(drawn, max(lacking, LEAST_DRAWS)))):
            new = {key: each for each in some if (key := hashable(each)) not in seen}
            seen.update(new)
            for case in self._make(list(new.values())):
                if lacking:
                    cases.append(case)
                    lacking -= case.tells
            if not cases:
                break
        return cases

    def _mixed(self, parents: Sequence[Case], start: int) -> Iterator[Inputs]:
        chance, by_kind = self._chance, dict[Value, list[Inputs]]()
        for case, kind in zip(parents, self.kinds(parents), strict=True):
            by_kind.setdefault(kind, []).append(case.drawn)
        families = list(by_kind.values())
        prober = Prober(self._types, self._examples, chance) if self._examples else None
        for row in self.generator.rows(self._types, start):
            yield row
            if families and chance.random() < MIXED_IN:
                yield self.generator.crossed(
                    TUPLE(*self._types), *chance.choices(chance.choice(families), k=2)
                )
            if prober and chance.random() < MIXED_IN:
                yield prober.probe(is_bold=chance.random() < 0.5)

    def _simplest(self, seen: set[Value]) -> Iterator[Inputs]:
        left = SIMPLEST_ATOMS
        for each in simplest(TUPLE(*self._types), SIMPLEST_ATOMS):
            if (left := left - len(atoms(each))) < 0:
                return
            if hashable(each) not in seen:
                yield each
