"""The rows, taken apart by selectors into columns.

A level is a set of things that a condition is true or false of: the rows, or all the items of one list in
them, at any depth. Its terms are what selectors reach from there, breadth first, until the data or a quota
runs out; so recursive types need no special case. A term's cost is the number of bits that it takes to name.
"""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, combinations, islice, product, repeat
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stlisp.machine.values import is_word
from stlisp.search.evaluate.harness import Harness
from stlisp.search.grammar import naming
from stlisp.search.grammar.anatomy import is_list, item_type
from stlisp.search.grammar.calls import CallWriter
from stlisp.search.predicates import columns
from stlisp.search.predicates.bits import Truths
from stlisp.search.predicates.columns import Words
from stlisp.search.predicates.selectors import HOLE, PART, Selector, Vocabulary, filled
from stlisp.syntax.datum import Brackets, Datum, Symbol, form
from stlisp.syntax.macros import symbols
from stlisp.syntax.printer import flat
from stlisp.types.blocks import Block
from stlisp.types.evolve import uses_of
from stlisp.types.instances import match
from stlisp.types.terms import FLOAT, INT, STRING, Parameter, Type, substitute
from stlisp.types.tree import Local

Values: TypeAlias = NDArray[Any]

MOST_LEVELS = 40
MOST_ITEMS = 4_000_000  # in all the levels below the rows
MOST_TERMS = 300  # in a level; the selectors of the term that passes this all count
USES_OF_A_BLOCK = 64
MOST_NUMBERS_TO_PAIR = 8

_VARIABLE = Selector(Symbol(HOLE))


class Guard(NamedTuple):
    subject: Datum
    pattern: Datum


@dataclass(eq=False)
class Term:
    """`datum` has a meaning where each guard's subject matches its pattern, and `present` says where."""

    level: "Level"
    datum: Datum
    type: Type
    words: Words
    present: Truths
    cost: float
    guards: tuple[Guard, ...] = ()
    by_order: bool = False  # whether any selector on the way to it is
    selector: Selector = _VARIABLE  # the last one

    @cached_property
    def values(self) -> Values:
        """Numbers as they are; for anything else, numbers that are equal when the values are."""
        if self.type == FLOAT:
            return self.words.view(np.float64)
        return self.words if is_word(self.type) else columns.digests(self.level.harness, self.words)


@dataclass(eq=False)
class Level:
    harness: Harness
    rows: Words  # of each thing
    source: Term | None = None  # the lists that the things are items of
    owners: Words = field(default_factory=lambda: np.zeros(0, np.int64))  # each thing's place in that term
    variable: str = ""
    names: frozenset[str] = frozenset()  # those that a new variable must not hide
    terms: list[Term] = field(default_factory=list)
    children: list["Level"] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def parent(self) -> "Level | None":
        return self.source.level if self.source else None

    def places_in(self, outer: "Level") -> Words:
        """For each thing, the one in this level or an enclosing one that it belongs to."""
        if outer is self or self.parent is None:
            return np.arange(len(self))
        return self.parent.places_in(outer)[self.owners]

    def with_ancestors(self) -> list["Level"]:
        return [self, *(self.parent.with_ancestors() if self.parent is not None else ())]

    def with_descendants(self) -> list["Level"]:
        return [self, *(level for child in self.children for level in child.with_descendants())]


class Survey:
    """Makes the levels of some of the harness's rows. The iterator of `run` pauses after each column.

    Only a thorough survey goes by the order of items, and does arithmetic on pairs of numbers.
    """

    def __init__(self, harness: Harness, rows: Words, is_thorough: bool) -> None:
        self._harness, self._evolve, self._is_thorough = harness, harness.problem.form, is_thorough
        self._words = Vocabulary(self._evolve.scope)
        self._refused = set(map(flat, self._evolve.without))
        self._own = [b for b in self._evolve.also if not uses_of(self._evolve.function, b.expression)]
        self._arguments = [
            (local, harness.scoring.arguments[rows, index])
            for index, local in enumerate(self._evolve.arguments)
        ]
        named = [symbol.name for block in self._own for symbol in symbols(block.datum)]
        names = frozenset([*named, *self._evolve.function.argument_names, self._evolve.function.name])
        self.root = Level(harness, np.arange(len(rows)), names=names)
        self.left_some_out = False  # that a thorough survey would have
        self._levels, self._items = [self.root], 0

    def run(self) -> Iterator[None]:
        cost = math.log2(max(1, len(self._arguments)))
        for local, words in self._arguments:
            self._add_variable(self.root, local, words, cost)
        for level in self._levels:
            for term in chain(self._selected(level), self._by_own_blocks(level), self._by_arithmetic(level)):
                level.terms.append(term)
                yield
            for term in level.terms:
                self._add_level(term)
                yield

    def _add_variable(self, level: Level, local: Local, words: Words, cost: float) -> None:
        by_order = bool(level.source and level.source.by_order)
        everywhere = np.ones(len(level), bool)
        level.terms.append(Term(level, Symbol(local.name), local.type, words, everywhere, cost, (), by_order))

    def _add_level(self, lists: Term) -> None:
        count = int(columns.lengths(lists.words).sum())
        if not _has_items(lists.type) or not count or _is_pair(lists):
            return
        item = item_type(lists.type)
        if len(self._levels) < MOST_LEVELS and self._items + count <= MOST_ITEMS:
            words, owners = columns.items_of(self._harness, lists.words)
            taken = _names_in(lists)
            name = (
                naming.unused(("pair",), taken)
                if lists.selector.makes_pairs
                else naming.name_for(item, taken)
            )
            level = Level(self._harness, lists.level.rows[owners], lists, owners, name, taken | {name})
            self._add_variable(level, Local(name, item), words, 0.0)
            lists.level.children.append(level)
            self._levels.append(level)
            self._items += count

    def _selected(self, level: Level) -> Iterator[Term]:
        pending = deque(level.terms)
        while pending and len(level.terms) < MOST_TERMS:
            whole = pending.popleft()
            selectors = list(filter(self._is_wanted, self._selectors(whole)))
            choice = math.log2(max(1, sum(not each.surcharge for each in selectors)))
            for selector in selectors:
                if part := self._part(whole, selector, whole.cost + choice + selector.surcharge):
                    pending.append(part)
                    yield part

    def _selectors(self, term: Term) -> Iterator[Selector]:
        if _is_pair(term):
            return self._words.of_pair()
        if term.selector.makes_pairs:
            return iter(())
        if not _has_items(term.type):
            return self._words.of_type(term.type)
        counts = columns.lengths(term.words[term.present])
        every = self._words.of_list(item_type(term.type), int(counts.min()), int(counts.max()))
        return (each for each in every if not (term.by_order and (each.pattern or each.makes_pairs)))

    def _is_wanted(self, selector: Selector) -> bool:
        is_extra = selector.by_order or bool(selector.operator)
        self.left_some_out |= is_extra and not self._is_thorough
        names = map(flat, (selector.block, *symbols(selector.block)))
        return (self._is_thorough or not is_extra) and self._refused.isdisjoint(names)

    def _part(self, whole: Term, selector: Selector, cost: float) -> Term | None:
        taken = _names_in(whole)
        local = Local("whole", whole.type)
        probe = filled(selector.block, {HOLE: repeat(Symbol(local.name))})
        if selector.pattern:
            nothing = CallWriter(self._evolve.scope).call("car", Brackets(()))
            probe = form("match", probe, form(selector.pattern, PART), form("_", nothing))
        term, words, present = columns.computed(self._harness, probe, [(local, whole.words)], whole.present)
        if not present.any() or not (selector.pattern or np.array_equal(present, whole.present)):
            return None
        if whole.type == STRING and _has_items(term) and columns.lengths(words).max() <= 1:
            return None  # single words, which would be split again for ever
        variable = Symbol(naming.name_for(term, taken))
        names: dict[str, Iterator[Datum]] = {HOLE: repeat(whole.datum), PART: repeat(variable)}
        datum, guards = filled(selector.block, names), whole.guards
        if selector.pattern:
            datum, guards = variable, (*guards, Guard(datum, filled(selector.pattern, names)))
        by_order = whole.by_order or selector.by_order
        return Term(whole.level, datum, term, words, present, cost, guards, by_order, selector)

    def _by_own_blocks(self, level: Level) -> Iterator[Term]:
        """The blocks in `:also`, with the level's terms in their holes."""
        plain = [term for term in level.terms if not term.guards]
        for block in self._own:
            if (block.holes or level is self.root) and not any(block.bound):
                holes = [hole.type for hole in block.holes]
                choices = ([term for term in plain if _fits(block, [hole], [term])] for hole in holes)
                for operands in islice(product(*choices), USES_OF_A_BLOCK):
                    if _fits(block, holes, operands):
                        yield from self._applied(level, Selector(block.datum, surcharge=1), operands)

    def _by_arithmetic(self, level: Level) -> Iterator[Term]:
        numbers = list(filter(_is_plain_number, level.terms))
        if len(numbers) <= MOST_NUMBERS_TO_PAIR:
            for pair, selector in product(combinations(numbers, 2), self._words.of_two_numbers()):
                if pair[0].type == pair[1].type and self._is_wanted(selector):
                    yield from self._applied(level, selector, pair)

    def _applied(self, level: Level, selector: Selector, operands: Sequence[Term]) -> Iterator[Term]:
        inputs = [(Local(f"{HOLE}{index}", term.type), term.words) for index, term in enumerate(operands)]
        probe = filled(selector.block, {HOLE: (Symbol(local.name) for local, _ in inputs)})
        inputs += [(local, words[level.rows]) for local, words in self._arguments]
        term, words, present = columns.computed(self._harness, probe, inputs, np.ones(len(level), bool))
        if present.all():
            datum = filled(selector.block, {HOLE: (operand.datum for operand in operands)})
            cost = selector.surcharge + sum(operand.cost for operand in operands)
            yield Term(level, datum, term, words, present, cost, selector=selector)


def _has_items(term: Type) -> bool:
    """A text counts as a whole."""
    return is_list(term) and term != STRING


def _fits(block: Block, holes: Sequence[Type], operands: Sequence[Term]) -> bool:
    bindings: dict[Parameter, Type] = {}
    pairs = zip(holes, operands, strict=True)
    return all(match(substitute(hole, {}), term.type, block.parameters, bindings) for hole, term in pairs)


def _is_plain_number(term: Term) -> bool:
    return term.type in (INT, FLOAT) and not (term.guards or term.by_order or term.selector.surcharge)


def _names_in(term: Term) -> frozenset[str]:
    bound = (symbol.name for guard in term.guards for symbol in symbols(guard.pattern))
    return term.level.names.union(bound)


def _is_pair(term: Term) -> bool:
    source = term.level.source
    return source is not None and source.selector.makes_pairs and term is term.level.terms[0]
