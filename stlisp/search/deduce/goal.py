"""A goal: a spec to meet with the leaves of one bank. It is all that a rule is given."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, zip_longest
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from stlisp.limits import LONGEST_LIST
from stlisp.search.deduce.running import values_of
from stlisp.search.deduce.specs import Exact, Interval, Series, Spec
from stlisp.search.deduce.terms import Argument, ByCall, Elsewhere, LambdaExamples, Request, Term, term_of
from stlisp.search.deduce.writer import Writer
from stlisp.search.enumerate.bank import Bank
from stlisp.search.enumerate.context import Context, Leaf
from stlisp.search.enumerate.layout import NONE, Numbers, Words
from stlisp.search.evaluate.values import Column, Frozen, Items, as_lists, as_numbers, is_error
from stlisp.search.grammar.anatomy import is_list, item_type
from stlisp.search.grammar.costs import USUAL_COST
from stlisp.search.grammar.naming import name_for, unused
from stlisp.syntax.datum import Symbol
from stlisp.types.terms import Type

S = TypeVar("S", bound=Spec, covariant=True)

# A rule looks at an entry for every so many ticks of its effort: in a kernel, or in NumPy.
TICKS_PER_SCAN, TICKS_PER_READ = 12, 150
LEAST_READ = 1_000
OTHER_TYPES = 8  # get this much less of the bank's growth than the goal's own


class ListEntry(NamedTuple):
    """A list in the bank that a goal may be made from."""

    bank: Bank
    entry: int
    cost: int
    lists: list[Items]

    @property
    def term(self) -> Term:
        return term_of(self.bank, self.entry)

    @property
    def items(self) -> Argument:
        return Argument(item_type(self.bank.type_of(self.entry)), self.lists)

    def examples(self, type_: Type, results: ByCall) -> LambdaExamples:
        """Asks for a function of the list's items."""
        return LambdaExamples([self.items], type_, results)


class Descent(Protocol):
    """What a rule may ask of the solver."""

    write: Writer

    def fill(self, goal: "Goal[Spec]", request: Request, effort: int, bound: int) -> Term | None: ...

    def inverted(self, spec: Spec) -> Iterator[Term]: ...

    def whole_bank(
        self, goal: "Goal[Spec]", context: Context, effort: int
    ) -> AbstractContextManager[Bank]: ...


@dataclass(eq=False)
class Goal(Generic[S]):
    """`bound` falls as terms are found. `memo` is shared by the goals of one bank."""

    solver: Descent
    bank: Bank
    spec: S
    effort: int
    bound: int
    memo: dict[object, Any]
    is_first: bool  # whether the bank was made for it

    @property
    def context(self) -> Context:
        return self.bank.context

    @property
    def write(self) -> Writer:
        return self.solver.write

    def term(self, entry: int) -> Term:
        return term_of(self.bank, entry)

    def look_up(self, spec: Spec) -> Term | None:
        """Finds a constant, or an entry that the bank already has."""
        return self.solver.fill(self, spec, 0, self.bound)

    def entries(self, type_: Type, ticks_each: int = TICKS_PER_READ) -> Numbers:
        """Lists the cheapest entries that could be an operand."""
        effort = self.effort // (1 if type_ == self.spec.type else OTHER_TYPES)
        most = LEAST_READ + self.effort // ticks_each
        return self.bank.entries(type_, effort, self.bound - USUAL_COST, most)

    def cheapest(self, type_: Type, count: int) -> Numbers:
        """Lists a few entries that are not constants, without growing the bank."""
        return self.bank.variable(self.bank.entries(type_, 0, self.bound, LEAST_READ))[:count]

    @cached_property
    def numbers(self) -> tuple[Numbers, Series]:
        """Gives the entries of the goal's type that never fail, and their values on the sample as floats."""
        entries = self.entries(self.spec.type)
        values = as_numbers(self.bank.words(entries), self.spec.type)
        is_sound = np.isfinite(values).all(axis=1)
        return entries[is_sound], values[is_sound]

    def numbers_of(self, entry: int) -> Series:
        """Runs a numeric entry on every row."""
        return as_numbers(self.bank.results(entry), self.bank.type_of(entry))

    @cached_property
    def lists(self) -> tuple[Numbers, Words]:
        """Gives the lists of every type, the cheapest first, and their lengths on the sample."""
        bank = self.bank
        found = (bank.variable(self.entries(type_)) for type_ in bank.grammar.types if is_list(type_))
        entries = np.concatenate([np.zeros(0, np.int32), *found])
        entries = entries[np.argsort(bank.costs(entries), kind="stable")]
        return entries, bank.words(entries) & LONGEST_LIST

    def sources(self, entries: Iterable[int]) -> Iterator[ListEntry]:
        """Reads the lists among these entries that fail on no row."""
        for entry in map(int, entries):
            if not any(map(is_error, column := self.bank.column(entry))):
                yield ListEntry(self.bank, entry, self.bank.cost(entry), as_lists(column))

    def under_map(self, source: ListEntry) -> Iterator[tuple[Term, ListEntry]]:
        """If the source is a `map`, gives its function and the list that it goes over."""
        if self.bank.head(source.entry) == self.bank.grammar.primitives.name("map"):
            function, under = self.bank.operands(source.entry)
            yield from ((self.term(function), inner) for inner in self.sources([under]))

    def wrong_rows(self: "Goal[Exact | Interval]", term: Term) -> list[int]:
        """Runs a whole term whose results are numbers or truths."""
        values = as_numbers(values_of(term.datum, self.context, self.bank.grammar), self.spec.type)
        return [int(row) for row in np.flatnonzero(~self.spec.holds(values, self.bank.grammar.tolerance))]

    def variables(self, *columns: tuple[Type, Sequence[Frozen], str]) -> list[Leaf]:
        """Makes new variables, each with a name that it asks for, or else one that suits its type."""
        taken, made = {*self.bank.grammar.primitives.reserved, *self.context.names}, []
        for type_, values, wishes in columns:
            name = unused(tuple(wishes.split()), taken) if wishes else name_for(type_, taken)
            taken.add(name)
            made.append(Leaf(Symbol(name), type_, 1, tuple(values)))
        return made

    def body_of(self, function: LambdaExamples) -> tuple[Elsewhere, list[Leaf]]:
        """Poses a lambda's body, with a row for each call. Its variables are the last leaves."""
        columns = ((each.type, function.flattened(each.values), each.names) for each in function.parameters)
        variables = self.variables(*columns)
        return Elsewhere(self.context.inside(function.rows, *variables), function.spec), variables


def matches(bank: Bank, spec: Spec, most: int) -> list[int]:
    """Lists entries that meet the spec on the sample: by its hash if it has one, or else by a scan."""
    found = list(bank.find(spec.type, bank.sampled(spec.values)[None]) if isinstance(spec, Exact) else ())
    if not isinstance(spec, Exact) or bank.grammar.shape(spec.type) != NONE:  # floats match only roughly
        entries = bank.entries(spec.type, most=most)
        found = [*entries[spec.met_on_sample(bank, entries).all(axis=1)][:1], *found]
    return [int(entry) for entry in found if entry != NONE]


def most_gainful(gains: NDArray[Any], count: int) -> list[int]:
    """Gives the places of at most `count` of the greatest gains above 0, the earlier of equals first."""
    return [place for place in np.argsort(-gains, kind="stable")[:count].tolist() if gains[place] > 0]


def varied(rows: Iterable[int], values: Column) -> list[int]:
    """Orders the rows by taking one for each distinct value in turn."""
    groups: dict[Frozen, list[int]] = {}
    for row in rows:
        groups.setdefault(values[row], []).append(row)
    return [row for row in chain.from_iterable(zip_longest(*groups.values())) if row is not None]
