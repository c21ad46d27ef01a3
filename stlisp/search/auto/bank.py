"""A bank: the cheapest program for each behaviour on a sample of a context's rows.

Banks share one machine as a stack. Only the newest may be used, and closing it gives back its heap and code;
after that its entries can still be spelled.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from types import TracebackType

import numpy as np
from numpy.typing import NDArray

from stlisp.machine.words import Word
from stlisp.search.auto import layout, queries
from stlisp.search.auto.entries import SAMPLED_COST
from stlisp.search.auto.enumeration import grow
from stlisp.search.auto.goals import HIDDEN, Context, Goal, Term
from stlisp.search.auto.layout import (
    FIRST_LEAF,
    LAMBDA,
    MOST_COST,
    NONE,
    VARIABLE,
    Numbers,
    Setting,
    Store,
    Words,
)
from stlisp.search.auto.meter import Meter
from stlisp.search.auto.values import Column, Frozen, extent_of, freeze, thaw
from stlisp.search.auto.vocabulary import Vocabulary
from stlisp.search.measure import head
from stlisp.search.spelling import Speller, Variable
from stlisp.types.productions import Production, is_function
from stlisp.types.terms import Type

Flags = NDArray[np.bool_]

SAMPLE_POINTS = 30
MOST_VALUES = 24_000_000  # for all open banks together, as is the next
MOST_HEAP_WORDS = 40_000_000
MOST_ENTRIES = 1_500_000
MOST_WORDS_READ = 4_000_000  # by a rule at one time, which may make several arrays of that size
LEAST_ENTRIES = 4_000
LEAST_TICKS_PER_ENTRY = 12
OVERRUN = 3  # one cost may take this many times the effort asked for
SMALLEST_LARGEST_VALUE = 40
STEPS_PER_ITEM = 12
SCANS_PER_TICK = 4


class Bank:
    def __init__(
        self,
        vocabulary: Vocabulary,
        meter: Meter,
        context: Context,
        sample: Sequence[int],
        largest_wanted: int,
        effort: int,
        outer: "Bank | None",
    ) -> None:
        self.vocabulary, self.context, self.sample = vocabulary, context, list(sample)
        self.counterexamples: list[int] = []  # rows on which an entry failed that fitted the sample
        self.meter, self._runtime, self._outer = meter, vocabulary.runtime, outer
        self._base = self._runtime.state.top
        self._most_heap: int = outer._most_heap if outer else self._base + MOST_HEAP_WORDS
        self._words: dict[int, tuple[Frozen, Word]] = {}
        self._spent: Counter[int] = Counter()  # by type
        self._results: dict[int, Words] = {}
        self._columns: dict[int, Column] = {}
        self._setting = self._new_setting(largest_wanted)
        self.store = self._new_store(effort)
        self._desk = vocabulary.desk._replace(hashes=np.zeros(self._setting.points, np.int64))
        self._is_primed = False

    def __enter__(self) -> "Bank":
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        state = self._runtime.state
        state.top = state.mark = state.protected = self._base

    def deepen(self, term: Type, effort: int, bound: int) -> Iterator[None]:
        """Adds the entries of one cost after another, below `bound`, for about `effort` in all."""
        number = self.vocabulary.numbers.get(term)
        if number is None:
            return
        self._prime()
        yield
        for cost in range(self.level(term) + 1, min(bound, MOST_COST)):
            if 2 * self._spent[number] >= effort:
                return
            before = self.meter.ticks
            self._grow(number, cost, OVERRUN * effort)
            self._spent[number] += self.meter.ticks - before
            yield
            if self.level(term) < cost:
                self._spent[number] = max(self._spent[number], effort)
                return

    def level(self, term: Type) -> int:
        return int(self.store.filled[0, self.vocabulary.numbers[term]])

    def entries(
        self, term: Type, effort: int = 0, bound: int = MOST_COST, most: int | None = None
    ) -> Numbers:
        """The cheapest first."""
        if not list(self.deepen(term, effort, bound)):
            return np.zeros(0, np.int32)
        end = min(self.level(term) + 1, max(bound, 1))
        buckets = self.store.buckets[0, self.vocabulary.numbers[term], 1:end]
        ranges, left = (
            [np.zeros(0, np.int32)],
            MOST_ENTRIES if most is None else min(most, MOST_WORDS_READ // len(self.sample)),
        )
        for first, end in buckets.tolist():
            if end > first and left:
                ranges.append(np.arange(first, min(end, first + left), dtype=np.int32))
                left -= len(ranges[-1])
        return np.concatenate(ranges)

    def variable(self, entries: Numbers) -> Numbers:
        """Those that are not constants."""
        return entries.compress(self.store.entries["reads"][entries] != 0)

    def cost(self, entry: int) -> int:
        return int(self.store.entries["cost"][entry])

    def costs(self, entries: Numbers) -> NDArray[np.int64]:
        return self.store.entries["cost"][entries].astype(np.int64)

    def words(self, entries: Numbers) -> Words:
        """A row for each entry, and a column for each row of the sample."""
        self.meter.spend(len(entries) * len(self.sample) // SCANS_PER_TICK)
        windows = np.lib.stride_tricks.sliding_window_view(self.store.values, len(self.sample))
        words: Words = windows[self.store.entries["values"][entries]]
        return words

    def sampled(self, values: Column) -> Words:
        return self._encoded([values[row] for row in self.sample])

    def find(self, term: Type, wanted: Words) -> Numbers:
        """For each row of words, the entry that has them on the sample, or NONE."""
        found = np.full(len(wanted), NONE, np.int32)
        if (number := self.vocabulary.numbers.get(term)) is not None:
            is_float = bool(self.vocabulary.language.types[number]["is_float"])
            queries.look_up(
                self._runtime.address, self.store, number, is_float, np.ascontiguousarray(wanted), found
            )
        self.meter.spend(wanted.size // SCANS_PER_TICK)
        return found

    def meeting(self, entries: Numbers, term: Type, wanted: Words, most: int) -> list[int]:
        """The entries for whose row of `wanted` the bank has an entry, the cheapest such pairs first."""
        found = self.find(term, wanted)
        met = entries[found != NONE]
        order = np.argsort(self.costs(met) + self.costs(found[found != NONE]), kind="stable")
        cheapest: list[int] = met[order[:most]].tolist()
        return cheapest

    def sample_agreement(self, entries: Numbers, goal: Goal) -> Flags:
        return self._compare(
            self.store.values, self.store.entries["values"][entries], goal.type, self.sampled(goal.values)
        )

    def agreement(self, entry: int, goal: Goal) -> Flags:
        """On every row."""
        starts, wanted = np.zeros(1, np.int32), self._encoded(goal.values)
        return self._compare(self.results(entry), starts, goal.type, wanted).ravel()

    def related(self, entries: Numbers, values: Column, relation: int, is_part: bool) -> Numbers:
        holds, starts = np.zeros(len(entries), np.bool_), self.store.entries["values"][entries]
        queries.relate(
            self._runtime.address, self.store.values, starts, self.sampled(values), relation, is_part, holds
        )
        self.meter.spend(len(entries))
        return entries[holds]

    def results(self, entry: int) -> Words:
        """The entry's words on every row."""
        if len(self.sample) == self._size:
            first = self.store.entries["values"][entry]
            return self.store.values[first : first + self._size][self._places]
        if entry not in self._results:
            code, results = self.vocabulary.spare_code, np.zeros(self._size, np.int64)
            self.vocabulary.install((), code, self.store.entries, self.store.children, entry)
            limit = self.vocabulary.problem.step_limit
            self.meter.spend(queries.run_rows(self._runtime.address, code, self._inputs, limit, results))
            self._results[entry] = results
        return self._results[entry]

    def column(self, entry: int) -> Column:
        if entry not in self._columns:
            self._columns[entry] = tuple(
                [freeze(self._runtime, word) for word in self.results(entry).tolist()]
            )
        return self._columns[entry]

    def draw(self, term: Type, count: int) -> Column:
        """Values that a variable might have, at the rows of the sample in turn."""
        self._prime()
        drawn, types = np.zeros(count, np.int64), self.vocabulary.language.types
        queries.sample(
            self._runtime.address, types, self.store, self._setting, self.vocabulary.numbers[term], drawn
        )
        return tuple([freeze(self._runtime, word) for word in drawn.tolist()])

    def term(self, entry: int) -> Term:
        outer = tuple(Variable(name, NONE) for name in self.context.names)
        datum = Speller(list(self._nodes(entry, ())), self.vocabulary.types).spell(outer)
        return Term(datum, self.cost(entry), is_enumerated=True)

    def operands(self, entry: int) -> list[int]:
        operands: list[int] = self.store.children[entry, : self.store.entries["arity"][entry]].tolist()
        return operands

    def head(self, entry: int) -> str | None:
        """The name at the front of its source; "" if it has no operands."""
        origin = self.store.entries["origin"][entry]
        block = self.vocabulary.productions[origin].block if origin >= 0 else None
        return head(block.datum) if block and block.holes else ""

    def _nodes(self, entry: int, bound: tuple[tuple[int, int], ...]) -> Iterator[Production]:
        """`bound` has the depth and the type of each variable in scope, outermost first."""
        record, vocabulary = self.store.entries[entry], self.vocabulary
        origin, number = int(record["origin"]), int(record["type"])
        depth = int(vocabulary.language.scopes[record["scope"]]["depth"])
        if origin == VARIABLE:
            alike = [each for each, type_number in reversed(bound) if type_number == number]
            yield Production(None, {}, number, variable=alike.index(depth))
        elif origin == LAMBDA:
            yield vocabulary.lambdas[number]
            bound += tuple(enumerate(vocabulary.lambdas[number].operands[0].binds, depth + 1))
        elif origin <= FIRST_LEAF:
            datum = self.context.leaves[FIRST_LEAF - origin].datum
            yield Production(
                replace(vocabulary.hole, datum=datum, parameters=(), holes=(), bound=()), {}, number
            )
        else:
            yield vocabulary.productions[origin]
        for operand in self.operands(entry):
            yield from self._nodes(operand, bound)

    @property
    def _size(self) -> int:
        return len(self.context.leaves[0].values)

    @cached_property
    def _places(self) -> NDArray[np.intp]:
        return np.argsort(self.sample)

    @cached_property
    def _inputs(self) -> Words:
        return self._table(range(self._size))

    def _table(self, rows: Sequence[int]) -> Words:
        return np.stack(
            [self._encoded([leaf.values[row] for row in rows]) for leaf in self.context.leaves], axis=1
        )

    def _encoded(self, values: Sequence[Frozen]) -> Words:
        return np.array([self._word(value) if type(value) is tuple else value for value in values], np.int64)

    def _word(self, value: Frozen) -> Word:
        if id(value) not in self._words:
            self._words[id(value)] = (
                value,
                thaw(self._runtime, value),
            )  # holding the value keeps its id its own
        return self._words[id(value)][1]

    def _compare(self, values: Words, starts: Numbers, term: Type, wanted: Words) -> Flags:
        agree, tolerance = (
            np.zeros((len(starts), len(wanted)), np.bool_),
            self.vocabulary.workshop.scoring.tolerance,
        )
        queries.compare(
            self._runtime.address, values, starts, wanted, self.vocabulary.shape(term), tolerance, agree
        )
        self.meter.spend(agree.size // SCANS_PER_TICK)
        return agree

    def _prime(self) -> None:
        """Sample values come from cheap entries of every type, so those are made first."""
        if not self._is_primed:
            self._is_primed = True
            for number, term in enumerate(self.vocabulary.types):
                if not is_function(term):
                    self._grow(number, SAMPLED_COST, MOST_VALUES)

    def _grow(self, number: int, cost: int, most_ticks: int) -> None:
        census = self.store.census
        census["ticks"] = census["evaluations"] = 0
        census["most_ticks"], census["most_evaluations"] = most_ticks, self.meter.run.allowance
        grow(
            self._runtime.address,
            self.vocabulary.language,
            self.store,
            self._setting,
            self._desk,
            number,
            cost,
        )
        self.meter.spend(int(census["ticks"][0]), int(census["evaluations"][0]))

    def _new_setting(self, largest_wanted: int) -> Setting:
        vocabulary, leaves, rows = self.vocabulary, self.context.leaves, len(self.sample)
        records = [(vocabulary.numbers.get(leaf.type, NONE), leaf.cost) for leaf in leaves]
        costs = vocabulary.costs if self.context.costs is None else self.context.costs
        if any(leaf.cost == HIDDEN for leaf in leaves[: vocabulary.language.arguments]):
            costs = np.where(vocabulary.language.operations["reads"], MOST_COST, costs).astype(np.int32)
        sizes = [
            extent_of(leaf.type, leaf.values[row]) for leaf in leaves if leaf.cost for row in self.sample
        ]
        largest = SMALLEST_LARGEST_VALUE + 2 * max([largest_wanted, *sizes])
        steps = min(vocabulary.problem.step_limit, STEPS_PER_ITEM * largest)
        points = rows * -(-SAMPLE_POINTS // rows)
        table = np.array(records, layout.LEAF)
        return Setting(
            table, self._table(self.sample), costs, points, steps, largest, self.meter.run.random_state(rows)
        )

    def _new_store(self, effort: int) -> Store:
        outer, language = self._outer, self.vocabulary.language
        self._values_left: int = (
            outer._values_left - int(outer.store.census["values"][0]) if outer else MOST_VALUES
        )
        capacity = min(LEAST_ENTRIES + effort // LEAST_TICKS_PER_ENTRY, MOST_ENTRIES)
        values = min(
            capacity * self._setting.points, max(self._values_left * 2 // 3, LEAST_ENTRIES * SAMPLE_POINTS)
        )
        census = np.zeros(1, layout.CENSUS)
        census["code"] = outer.store.census["code"] if outer else self.vocabulary.lambda_code
        census["most_code"] = self.vocabulary.lambda_code_end
        census["most_heap"] = self._base + 2 * (self._most_heap - self._base) // 3
        slots, places = 1 << (3 * capacity // 2).bit_length(), language.inner_scopes.shape
        return Store(
            census,
            np.empty(capacity, layout.ENTRY),
            np.empty((capacity, layout.MOST_OPERANDS), np.int32),
            np.empty(values, np.int64),
            np.zeros(slots, np.int64),
            np.empty(slots, np.int32),
            np.empty((*places, MOST_COST, 2), np.int32),
            np.zeros(places, np.int32),
            np.full(len(language.types), SAMPLED_COST + 1, np.int32),
        )
