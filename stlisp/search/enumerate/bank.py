"""A bank: the cheapest program for each behaviour on a sample of a context's rows.

This is pruning by observational equivalence (Udupa et al. 2013; Albarghouthi, Gulwani and Kincaid 2013).
Each entry links to its runners-up, among which may be a more natural program, or one that differs elsewhere.

Banks share one machine as a stack. Only the newest may be used, and closing it gives back its heap and code;
after that its entries can still be written as source.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from types import TracebackType

import numpy as np
from numpy.typing import NDArray

from stlisp.machine.words import Word
from stlisp.search.enumerate import queries
from stlisp.search.enumerate.bottom_up import grow
from stlisp.search.enumerate.compiled_grammar import CompiledGrammar
from stlisp.search.enumerate.context import Context
from stlisp.search.enumerate.lambdas import SAMPLED_COST
from stlisp.search.enumerate.layout import (
    FIRST_LEAF,
    LAMBDA,
    MOST_COST,
    NONE,
    VARIABLE,
    Numbers,
    Store,
    Words,
)
from stlisp.search.enumerate.meter import Meter
from stlisp.search.enumerate.sizing import MOST_ENTRIES, MOST_VALUES, Room, new_setting, new_store, whole_room
from stlisp.search.evaluate.running import run_rows
from stlisp.search.evaluate.values import Column, Frozen, freeze, thaw
from stlisp.search.grammar.expressions import head
from stlisp.search.grammar.unparse import BoundVariable, Unparser
from stlisp.syntax.datum import Datum
from stlisp.types.productions import Production
from stlisp.types.terms import Type, is_function

Flags = NDArray[np.bool_]

MOST_WORDS_READ = 4_000_000  # by a rule at one time, which may make several arrays of that size
OVERRUN = 3  # one cost may take this many times the effort asked for
SCANS_PER_TICK = 4
PARITY_COST = 3


class Bank:
    def __init__(
        self,
        grammar: CompiledGrammar,
        meter: Meter,
        context: Context,
        sample: Sequence[int],
        largest_wanted: int,
        effort: int,
        outer: "Bank | None",
    ) -> None:
        self.grammar, self.context, self.sample = grammar, context, list(sample)
        self.counterexamples: list[int] = []  # rows on which an entry failed that fitted the sample
        self.meter, self._runtime, self._base = meter, grammar.runtime, grammar.runtime.state.top
        self._room: Room = outer._room.after(outer.store) if outer else whole_room(grammar)
        self._words: dict[int, tuple[Frozen, Word]] = {}
        self._spent: Counter[int] = Counter()  # by type
        self._results: dict[int, Words] = {}
        self._columns: dict[int, Column] = {}
        self._datums: dict[int, Datum] = {}
        inputs, random = self._table(self.sample), meter.run.random_state(len(self.sample))
        self._setting = new_setting(grammar, context.select(self.sample), inputs, largest_wanted, random)
        self.store: Store = new_store(grammar, self._setting, self._room, effort)
        self._scratch = grammar.scratch._replace(hashes=np.zeros(self._setting.points, np.int64))
        self._is_primed = False

    def __enter__(self) -> "Bank":
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        state = self._runtime.state
        state.top = state.mark = state.protected = self._base
        self.store = self.store._replace(values=self.store.values[:0].copy())  # a term may keep the bank

    def deepen(self, type_: Type, effort: int, bound: int) -> Iterator[None]:
        """Adds the entries of one cost after another, below `bound`, for about `effort` in all."""
        number = self.grammar.numbers.get(type_)
        if number is None:
            return
        self._prime()
        yield
        for cost in range(self.level(type_) + 1, min(bound, MOST_COST)):
            if 2 * self._spent[number] >= effort:
                return
            before = self.meter.ticks
            self._grow(number, cost, OVERRUN * effort)
            self._spent[number] += self.meter.ticks - before
            yield
            if self.level(type_) < cost:
                self._spent[number] = max(self._spent[number], effort)
                return

    def level(self, type_: Type) -> int:
        return int(self.store.filled[0, self.grammar.numbers[type_]])

    def entries(
        self, type_: Type, effort: int = 0, bound: int = MOST_COST, most: int | None = None
    ) -> Numbers:
        """Grows the bank for `effort`, and lists the entries that cost under `bound`, cheapest first."""
        if not list(self.deepen(type_, effort, bound)):
            return np.zeros(0, np.int32)
        end = min(self.level(type_) + 1, max(bound, 1))
        buckets = self.store.buckets[0, self.grammar.numbers[type_], 1:end]
        ranges = [np.zeros(0, np.int32)]
        left = MOST_ENTRIES if most is None else min(most, MOST_WORDS_READ // len(self.sample))
        for first, end in buckets.tolist():
            if end > first and left:
                ranges.append(np.arange(first, min(end, first + left), dtype=np.int32))
                left -= len(ranges[-1])
        return np.concatenate(ranges)

    def variable(self, entries: Numbers) -> Numbers:
        """Leaves out the entries that are constants."""
        return entries.compress(self.store.entries["reads"][entries] != 0)

    def cost(self, entry: int) -> int:
        return int(self.store.entries["cost"][entry])

    def costs(self, entries: Numbers) -> NDArray[np.int64]:
        return self.store.entries["cost"][entries].astype(np.int64)

    def prices(self, entries: Numbers) -> NDArray[np.int64]:
        """Adds to the cost of a parity test on anything but a variable, which splits rows as a coin would."""
        prices, is_parity = (
            self.costs(entries),
            np.isin(self.store.entries["origin"][entries], self.grammar.parities),
        )
        prices[is_parity] += PARITY_COST * (self.costs(self.store.children[entries[is_parity], 0]) > 1)
        return prices

    def words(self, entries: Numbers) -> Words:
        """Returns a matrix of values, with a line for each entry and a column for each sampled row."""
        self.meter.spend(len(entries) * len(self.sample) // SCANS_PER_TICK)
        windows = np.lib.stride_tricks.sliding_window_view(self.store.values, len(self.sample))
        words: Words = windows[self.store.entries["values"][entries]]
        return words

    def sampled(self, values: Column) -> Words:
        return self._encoded([values[row] for row in self.sample])

    def find(self, type_: Type, wanted: Words) -> Numbers:
        """Looks up each line of words, and gives the entry that has them on the sample, or NONE."""
        found = np.full(len(wanted), NONE, np.int32)
        if (number := self.grammar.numbers.get(type_)) is not None:
            is_float = bool(self.grammar.language.types[number]["is_float"])
            queries.look_up(
                self._runtime.address, self.store, number, is_float, np.ascontiguousarray(wanted), found
            )
        self.meter.spend(wanted.size // SCANS_PER_TICK)
        return found

    def meeting(self, entries: Numbers, type_: Type, wanted: Words, most: int) -> list[int]:
        """Meets in the middle: lists the entries whose line of `wanted` is in the bank, cheapest first."""
        found = self.find(type_, wanted)
        met = entries[found != NONE]
        order = np.argsort(self.costs(met) + self.costs(found[found != NONE]), kind="stable")
        cheapest: list[int] = met[order[:most]].tolist()
        return cheapest

    def sample_agreement(self, entries: Numbers, type_: Type, values: Column) -> Flags:
        """Says on which rows of the sample each entry has the given value."""
        starts = self.store.entries["values"][entries]
        return self._compare(self.store.values, starts, type_, self.sampled(values))

    def agreement(self, entry: int, type_: Type, values: Column) -> Flags:
        """Says on which rows of the whole context the entry has the given value."""
        starts, wanted = np.zeros(1, np.int32), self._encoded(values)
        return self._compare(self.results(entry), starts, type_, wanted).ravel()

    def related(self, entries: Numbers, values: Column, relation: int, is_part: bool) -> Numbers:
        holds, starts = np.zeros(len(entries), np.bool_), self.store.entries["values"][entries]
        queries.relate(
            self._runtime.address, self.store.values, starts, self.sampled(values), relation, is_part, holds
        )
        self.meter.spend(len(entries))
        return entries[holds]

    def results(self, entry: int) -> Words:
        """Runs the entry on every row of the context."""
        if len(self.sample) == self._size:
            first = self.store.entries["values"][entry]
            return self.store.values[first : first + self._size][self._places]
        if entry not in self._results:
            code, results = self.grammar.spare_code, np.zeros(self._size, np.int64)
            self.grammar.install((), code, self.store.entries, self.store.children, entry)
            limit = self.grammar.problem.step_limit
            self.meter.spend(run_rows(self._runtime.address, code, self._inputs, limit, results))
            self._results[entry] = results
        return self._results[entry]

    def column(self, entry: int) -> Column:
        if entry not in self._columns:
            self._columns[entry] = tuple(
                [freeze(self._runtime, word) for word in self.results(entry).tolist()]
            )
        return self._columns[entry]

    def draw(self, type_: Type, count: int) -> Column:
        """Draws values that a variable might have, at the rows of the sample in turn."""
        self._prime()
        drawn, types = np.zeros(count, np.int64), self.grammar.language.types
        queries.sample(
            self._runtime.address, types, self.store, self._setting, self.grammar.numbers[type_], drawn
        )
        return tuple([freeze(self._runtime, word) for word in drawn.tolist()])

    def datum(self, entry: int) -> Datum:
        if entry not in self._datums:
            self._datums[entry] = self._written(entry, NONE, NONE)
        return self._datums[entry]

    def runners_up(self, entry: int) -> Iterator[tuple[int, int, int]]:
        """Gives each part of an entry with each of its runners-up, and what that adds to the cost."""
        number = int(self.store.entries["runner_up"][entry])
        while number != NONE:
            yield entry, number, int(self.store.runners_up["cost"][number]) - self.cost(entry)
            number = int(self.store.runners_up["next"][number])
        for operand in self.operands(entry):
            yield from self.runners_up(operand)

    def variant(self, entry: int, part: int, runner_up: int) -> tuple[Datum, Datum]:
        """Writes an entry, and then the same with a runner-up in place of one of its parts."""
        return self.datum(entry), self._written(entry, part, runner_up)

    def _written(self, entry: int, part: int, runner_up: int) -> Datum:
        outer = tuple(BoundVariable(name, NONE) for name in self.context.names)
        return Unparser(list(self._nodes(entry, (), part, runner_up)), self.grammar.types).unparse(outer)

    def type_of(self, entry: int) -> Type:
        type_: Type = self.grammar.types[self.store.entries["type"][entry]]
        return type_

    def operands(self, entry: int) -> list[int]:
        operands: list[int] = self.store.children[entry, : self.store.entries["arity"][entry]].tolist()
        return operands

    def head(self, entry: int) -> str | None:
        """Returns the name at the front of the entry's source, or "" if it has no operands."""
        origin = self.store.entries["origin"][entry]
        block = self.grammar.productions[origin].block if origin >= 0 else None
        return head(block.datum) if block and block.holes else ""

    def _nodes(
        self, entry: int, bound: tuple[tuple[int, int], ...], part: int, runner_up: int
    ) -> Iterator[Production]:
        """`bound` has the depth and the type of each variable in scope, outermost first."""
        record, grammar = self.store.entries[entry], self.grammar
        origin, number, operands = int(record["origin"]), int(record["type"]), self.operands(entry)
        if entry == part:
            other, part = self.store.runners_up[runner_up], NONE
            origin, operands = int(other["origin"]), other["operands"][: other["arity"]].tolist()
        depth = int(grammar.language.scopes[record["scope"]]["depth"])
        if origin == VARIABLE:
            alike = [each for each, type_number in reversed(bound) if type_number == number]
            yield Production(None, {}, number, variable=alike.index(depth))
        elif origin == LAMBDA:
            yield grammar.lambdas[number]
            bound += tuple(enumerate(grammar.lambdas[number].operands[0].binds, depth + 1))
        elif origin <= FIRST_LEAF:
            datum = self.context.leaves[FIRST_LEAF - origin].datum
            yield Production(
                replace(grammar.hole, datum=datum, parameters=(), holes=(), bound=()), {}, number
            )
        else:
            yield grammar.productions[origin]
        for operand in operands:
            yield from self._nodes(operand, bound, part, runner_up)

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
            self._words[id(value)] = value, thaw(self._runtime, value)  # holding it keeps its id its own
        return self._words[id(value)][1]

    def _compare(self, values: Words, starts: Numbers, type_: Type, wanted: Words) -> Flags:
        agree = np.zeros((len(starts), len(wanted)), np.bool_)
        tolerance = float(self.grammar.tolerance)
        queries.compare(
            self._runtime.address, values, starts, wanted, self.grammar.shape(type_), tolerance, agree
        )
        self.meter.spend(agree.size // SCANS_PER_TICK)
        return agree

    def _prime(self) -> None:
        """Sample values come from cheap entries of every type, so those are made first."""
        if not self._is_primed:
            self._is_primed = True
            for number, type_ in enumerate(self.grammar.types):
                if not is_function(type_):
                    self._grow(number, SAMPLED_COST, MOST_VALUES)

    def _grow(self, number: int, cost: int, most_ticks: int) -> None:
        census = self.store.census
        census["ticks"] = census["evaluations"] = 0
        census["most_ticks"], census["most_evaluations"] = most_ticks, self.meter.run.allowance
        language = self.grammar.language
        grow(self._runtime.address, language, self.store, self._setting, self._scratch, number, cost)
        self.meter.spend(int(census["ticks"][0]), int(census["evaluations"][0]))
