"""The tests that tell a bank's rows apart: its own, comparisons of its entries, and fitted ones."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stlisp.search.deduce.goal import OTHER_TYPES
from stlisp.search.deduce.specs import Series
from stlisp.search.deduce.terms import Term, term_of
from stlisp.search.deduce.writer import Writer
from stlisp.search.enumerate.bank import Bank, Flags
from stlisp.search.enumerate.layout import Numbers
from stlisp.search.evaluate.values import as_numbers, is_error, text_of
from stlisp.search.grammar.costs import FORBIDDEN, LITERAL_COST, USUAL_COST
from stlisp.search.predicates.bits import WORD_BITS, packed
from stlisp.search.predicates.scales import COMPARISONS, Scale, token_tests
from stlisp.types.terms import BOOL, CHAR, FLOAT, INT, STRING, Type

TICKS_PER_TEST = 200
COMPARISONS_PER_TICK, MOST_COMPARISONS = 3, 20_000_000
FEATURES, DEAREST_FEATURE = 10, 7  # the entries of each type that are compared with constants
TEXTS, DEAREST_TEXT = 3, 4
LARGEST_FEATURE = 2.0**53
LARGEST_SET = 12

_COMPARED = {"<": (INT, FLOAT), "=": (INT, CHAR)}


class Test(NamedTuple):
    """It is true on `rows`, or if `is_negated` false on them."""

    rows: Flags
    cost: int
    is_negated: bool
    write: Callable[[], Term]


class Family(NamedTuple):
    """Tests of one form. `write` is given the number of one among them."""

    truths: Flags
    failing: Flags
    costs: NDArray[np.int64]
    write: Callable[[int], Term]


def numbers_of(bank: Bank, entries: Numbers, type_: Type) -> Series:
    """Reads entries on the rows of a bank that samples them all, in the rows' own order."""
    return as_numbers(bank.words(entries)[:, np.argsort(bank.sample)], type_)


class Tests:
    """The cheapest test for each set of rows, in order of cost. Each is followed by its negation."""

    def __init__(self, write: Writer, bank: Bank, effort: int, bound: int) -> None:
        self._write, self._bank, self.effort, self.bound = write, bank, effort, bound
        self._letters: list[tuple[int, Series]] = []
        self._families = [self._enumerated(), *self._comparisons(), *self._fitted()]
        truths, failing, costs = map(np.concatenate, list(zip(*self._families, strict=True))[:3])
        bank.meter.spend(truths.size // 8 + 4 * len(costs))
        self._starts = np.cumsum([0, *(len(each.costs) for each in self._families)])
        self._kept = kept = _cheapest_distinct(costs, np.hstack([packed(truths), packed(failing)]))
        self.truths = np.stack([truths[kept], ~(truths | failing)[kept]], axis=1).reshape(-1, truths.shape[1])
        self.failing, self.costs = np.repeat(failing[kept], 2, axis=0), np.repeat(costs[kept], 2)
        self._bits, self._failing = packed(self.truths), packed(self.failing)

    def term(self, index: int) -> Term:
        test = self._positive(index)
        return self._write.negated(test) if index % 2 else test

    def within(self, left: Flags, good: Flags) -> Iterator[Test]:
        """Finds tests that pick only `good` ones of the rows `left`. Each picks more than any cheaper one."""
        left_bits, bad_bits = packed(left), packed(left & ~good)
        pure = np.flatnonzero(~((self._bits & bad_bits) | (self._failing & left_bits)).any(axis=1))
        counts = np.bitwise_count(self._bits[pure] & left_bits).sum(axis=1, dtype=np.int64)
        order = np.lexsort((pure % 2, -counts, self.costs[pure]))
        records = order[counts[order] > np.maximum.accumulate(np.r_[0, counts[order]])[:-1]]
        for index in pure[records].tolist():
            rows, is_negated = self.truths[index] & left, index % 2 == 1
            yield Test(rows, int(self.costs[index]), is_negated, partial(self._positive, index))
        for entry, codes in self._letters:
            rows = left & good & ~np.isin(codes, codes[left & ~good])
            members = "".join(map(chr, np.unique(codes[rows]).astype(np.int64).tolist()))
            if 1 < len(members) <= min(LARGEST_SET, rows.sum() // 2):
                test = self._write.call("contains?", term_of(self._bank, entry), members)
                cost = test.cost + len(members)  # each member was a choice
                yield Test(rows, cost, False, partial(Term, test.datum, cost))

    def _positive(self, index: int) -> Term:
        number = int(self._kept[index // 2])
        family = int(np.searchsorted(self._starts, number, side="right")) - 1
        return self._families[family].write(number - self._starts[family])

    def _enumerated(self) -> Family:
        bank = self._bank
        entries = bank.variable(bank.entries(BOOL, self.effort, self.bound, self.effort // TICKS_PER_TEST))
        values = numbers_of(bank, entries, BOOL)
        return Family(
            values == 1, np.isnan(values), bank.prices(entries), lambda i: term_of(bank, entries[i])
        )

    def _comparisons(self) -> Iterator[Family]:
        """Comparing two entries reaches tests that are dearer than any in the bank."""
        bank = self._bank
        affordable = min(self.effort * COMPARISONS_PER_TICK, MOST_COMPARISONS)
        most = math.isqrt(affordable // (len(bank.sample) + WORD_BITS))
        for type_ in (INT, FLOAT, CHAR) if BOOL in bank.grammar.numbers else ():
            count = most if type_ == INT else most // 2
            entries = bank.entries(type_, self.effort // OTHER_TYPES, self.bound - USUAL_COST, count)
            values, own = numbers_of(bank, entries, type_), bank.costs(entries)
            for name in (name for name, types in _COMPARED.items() if type_ in types):
                costs, failing = own[:, None] + own + self._write.cost(name), np.isnan(values)
                below = np.tri(len(own), k=-1, dtype=np.bool_)
                is_wanted = below | below.T if name == "<" else below
                a, b = np.nonzero(is_wanted & (costs > bank.level(BOOL)) & (costs < FORBIDDEN))
                truths = COMPARISONS[name](values[:, None], values)[a, b]
                written = partial(self._pair, name, entries[a], entries[b])
                yield Family(truths, failing[a] | failing[b], costs[a, b], written)

    def _pair(self, name: str, first: Numbers, second: Numbers, at: int) -> Term:
        return self._write.call(name, term_of(self._bank, first[at]), term_of(self._bank, second[at]))

    def _fitted(self) -> Iterator[Family]:
        """Compares the cheapest entries with constants, which only a default search may write."""
        bank, is_free = self._bank, self._bank.grammar.primitives.is_default
        for type_ in (INT, FLOAT, CHAR) if is_free else ():
            entries = bank.variable(bank.entries(type_, 0, DEAREST_FEATURE + 1))[:FEATURES]
            for entry, values in zip(entries.tolist(), numbers_of(bank, entries, type_), strict=True):
                yield from self._against_points(entry, type_, values)
        for entry in bank.variable(bank.entries(STRING, 0, DEAREST_TEXT + 1))[: TEXTS * is_free].tolist():
            if not any(map(is_error, column := bank.column(entry))):
                yield self._against_tokens(entry, list(token_tests(list(map(text_of, column)))))

    def _against_points(self, entry: int, type_: Type, values: Series) -> Iterator[Family]:
        write, feature = self._write, partial(term_of, self._bank, entry)
        is_sound = np.abs(values) < LARGEST_FEATURE
        scale = Scale(values if type_ == FLOAT else np.nan_to_num(values).astype(np.int64), is_sound)
        cost = self._bank.cost(entry) + write.cost("=") + LITERAL_COST
        cuts = scale.cuts(len(values) * (type_ != CHAR))
        codes = [point for point in scale.codes(len(values) * (type_ != FLOAT)) if scale.counts[point] > 1]
        divisors = scale.divisors() if type_ == INT else []

        def below(at: int) -> Term:
            threshold = scale.threshold(cuts[at])
            return write.call("<" if threshold > scale.points[cuts[at]] else "<=", feature(), threshold)

        def equal(at: int) -> Term:
            return write.call("=", feature(), write.literal(type_, int(scale.points[codes[at]])))

        def divisible(at: int) -> Term:
            return write.call("zero?", write.call("mod", feature(), divisors[at]))

        yield _fitted_family(scale.truths("<=", cuts), ~is_sound, cost, below)
        yield _fitted_family(scale.truths("=", codes), ~is_sound, cost, equal)
        multiples = (scale.values % np.array(divisors, np.int64)[:, None] == 0) & is_sound
        yield _fitted_family(multiples, ~is_sound, cost + 2 * USUAL_COST, divisible)
        if type_ == CHAR and is_sound.all() and len(self._letters) < 2:
            self._letters.append((entry, values))

    def _against_tokens(self, entry: int, tests: Sequence[tuple[str, str, Flags]]) -> Family:
        def written(at: int) -> Term:
            name, token, _ = tests[at]
            return self._write.call(name, self._write.copied(token), term_of(self._bank, entry))

        truths = np.array([each for *_, each in tests], np.bool_).reshape(-1, len(self._bank.sample))
        cost = self._bank.cost(entry) + self._write.cost("includes?") + USUAL_COST
        return _fitted_family(truths, np.zeros(truths.shape[1], np.bool_), cost, written)


def _fitted_family(truths: Flags, failing: Flags, cost: int, write: Callable[[int], Term]) -> Family:
    """A constant that sets a single row apart is no more than that row's name, so it is paid for twice."""
    counts = truths.sum(axis=1)
    is_lone = np.minimum(counts, (~failing).sum() - counts) < 2
    return Family(truths, np.broadcast_to(failing, truths.shape), cost + LITERAL_COST * is_lone, write)


def _cheapest_distinct(costs: NDArray[np.int64], words: NDArray[np.uint64]) -> NDArray[np.intp]:
    order = np.argsort(costs, kind="stable")
    weights = np.random.default_rng(0).integers(2**64, size=words.shape[1], dtype=np.uint64) | np.uint64(1)
    digests = ((words ^ words >> np.uint64(32)) * weights).sum(axis=1)
    return order[np.sort(np.unique(digests[order], return_index=True)[1])]
