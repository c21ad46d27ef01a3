"""Takes structured rows apart into columns, which relational learning calls propositionalisation.

A domain is a set of things that a condition is true or false of: the rows, or all the items of one list in
them, at any depth. Its features are what selectors reach from there, breadth first, until the data or a quota
runs out, so recursive types need no special case. A feature's code length is the number of bits that it takes
to name it.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, combinations, islice, product, repeat
from typing import NamedTuple

import numpy as np

from stlisp.machine.values import is_word
from stlisp.search.evaluate.harness import Harness
from stlisp.search.grammar import naming
from stlisp.search.grammar.anatomy import is_list, item_type
from stlisp.search.grammar.calls import CallWriter
from stlisp.search.grammar.costs import choice_length
from stlisp.search.predicates import columns
from stlisp.search.predicates.bits import Truths
from stlisp.search.predicates.columns import Words
from stlisp.search.predicates.scales import Values
from stlisp.search.predicates.selectors import HOLE, PART, Selector, SelectorWriter, filled
from stlisp.syntax.datum import Brackets, Datum, Symbol, form
from stlisp.syntax.macros import symbols
from stlisp.syntax.printer import flat
from stlisp.types.blocks import Block
from stlisp.types.evolve import uses_of
from stlisp.types.instances import match
from stlisp.types.terms import FLOAT, INT, STRING, Parameter, Type, substitute
from stlisp.types.tree import Local

MOST_DOMAINS = 40
MOST_ITEMS = 4_000_000  # in all the domains below the rows
MOST_FEATURES = 300  # in a domain; the selectors of the feature that passes this all count
FEATURES_PER_COLUMN = 3  # a wide table has more room, so that every column's `Option` is opened
USES_OF_A_BLOCK = 64
MOST_NUMBERS_TO_PAIR = 8

_VARIABLE = Selector(Symbol(HOLE))


class Guard(NamedTuple):
    subject: Datum
    pattern: Datum


@dataclass(eq=False)
class Feature:
    """Holds an expression and its values. It has one where each guard matches, which `present` marks."""

    domain: "Domain"
    datum: Datum
    type: Type
    words: Words
    present: Truths
    code_length: float
    guards: tuple[Guard, ...] = ()
    by_order: bool = False  # whether any selector on the way to it goes by order
    selector: Selector = _VARIABLE  # the last one

    @cached_property
    def values(self) -> Values:
        """Returns numbers as they are, and for anything else, numbers that are equal when the values are."""
        if self.type == FLOAT:
            return self.words.view(np.float64)
        return self.words if is_word(self.type) else columns.digests(self.domain.harness, self.words)


@dataclass(eq=False)
class Domain:
    harness: Harness
    rows: Words  # of each thing
    source: Feature | None = None  # the lists that the things are items of
    owners: Words = field(default_factory=lambda: np.zeros(0, np.int64))  # each thing's place in that feature
    variable: str = ""
    names: frozenset[str] = frozenset()  # those that a new variable must not hide
    features: list[Feature] = field(default_factory=list)
    children: list["Domain"] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def parent(self) -> "Domain | None":
        return self.source.domain if self.source else None

    def places_in(self, outer: "Domain") -> Words:
        """Returns, for each thing here, the index of the thing in `outer` that it is or belongs to."""
        if outer is self or self.parent is None:
            return np.arange(len(self))
        return self.parent.places_in(outer)[self.owners]

    def with_ancestors(self) -> list["Domain"]:
        return [self, *(self.parent.with_ancestors() if self.parent is not None else ())]

    def with_descendants(self) -> list["Domain"]:
        return [self, *(domain for child in self.children for domain in child.with_descendants())]


class FeatureExtractor:
    """Makes the domains and features of some of the harness's rows. `run` yields after each column.

    Only a thorough extractor goes by the order of items, and does arithmetic on pairs of numbers.
    """

    def __init__(self, harness: Harness, rows: Words, is_thorough: bool) -> None:
        self._harness, self._evolve, self._is_thorough = harness, harness.problem.form, is_thorough
        self._writer = SelectorWriter(self._evolve.scope)
        self._refused = set(map(flat, self._evolve.without))
        self._own = [b for b in self._evolve.also if not uses_of(self._evolve.function, b.expression)]
        self._arguments = [
            (local, harness.scoring.arguments[rows, index])
            for index, local in enumerate(self._evolve.arguments)
        ]
        named = [symbol.name for block in self._own for symbol in symbols(block.datum)]
        names = frozenset([*named, *self._evolve.function.argument_names, self._evolve.function.name])
        self.root = Domain(harness, np.arange(len(rows)), names=names)
        self.is_incomplete = False  # whether it left out features that a thorough extractor would have
        self._domains, self._items = [self.root], 0

    def run(self) -> Iterator[None]:
        code_length = choice_length(len(self._arguments))
        for local, words in self._arguments:
            self._add_variable(self.root, local, words, code_length)
        for domain in self._domains:
            kinds = self._selected(domain), self._by_own_blocks(domain), self._by_arithmetic(domain)
            for feature in chain(*kinds):
                domain.features.append(feature)
                yield
            for feature in domain.features:
                self._add_domain(feature)
                yield

    def _add_variable(self, domain: Domain, local: Local, words: Words, code_length: float) -> None:
        by_order = bool(domain.source and domain.source.by_order)
        everywhere = np.ones(len(domain), bool)
        domain.features.append(
            Feature(domain, Symbol(local.name), local.type, words, everywhere, code_length, (), by_order)
        )

    def _add_domain(self, lists: Feature) -> None:
        count = int(columns.lengths(lists.words).sum())
        if not _has_items(lists.type) or not count or _is_pair(lists):
            return
        item = item_type(lists.type)
        if len(self._domains) < MOST_DOMAINS and self._items + count <= MOST_ITEMS:
            words, owners = columns.items_of(self._harness, lists.words)
            taken = _names_in(lists)
            name = (
                naming.unused(("pair",), taken)
                if lists.selector.makes_pairs
                else naming.name_for(item, taken)
            )
            domain = Domain(self._harness, lists.domain.rows[owners], lists, owners, name, taken | {name})
            self._add_variable(domain, Local(name, item), words, 0.0)
            lists.domain.children.append(domain)
            self._domains.append(domain)
            self._items += count

    def _selected(self, domain: Domain) -> Iterator[Feature]:
        pending, width = deque(domain.features), len(domain.features)
        while pending and len(domain.features) < max(MOST_FEATURES, FEATURES_PER_COLUMN * width):
            whole = pending.popleft()
            selectors = list(filter(self._is_wanted, self._selectors(whole)))
            width = max(width, len(selectors))
            choice = choice_length(sum(not each.surcharge for each in selectors))
            for selector in selectors:
                if part := self._part(whole, selector, whole.code_length + choice + selector.surcharge):
                    pending.append(part)
                    yield part

    def _selectors(self, feature: Feature) -> Iterator[Selector]:
        if _is_pair(feature):
            return self._writer.of_pair()
        if feature.selector.makes_pairs:
            return iter(())
        if not _has_items(feature.type):
            return self._writer.of_type(feature.type)
        counts = columns.lengths(feature.words[feature.present])
        every = self._writer.of_list(item_type(feature.type), int(counts.min()), int(counts.max()))
        return (each for each in every if not (feature.by_order and (each.pattern or each.makes_pairs)))

    def _is_wanted(self, selector: Selector) -> bool:
        is_extra = selector.by_order or bool(selector.operator)
        self.is_incomplete |= is_extra and not self._is_thorough
        names = map(flat, (selector.block, *symbols(selector.block)))
        return (self._is_thorough or not is_extra) and self._refused.isdisjoint(names)

    def _part(self, whole: Feature, selector: Selector, code_length: float) -> Feature | None:
        taken = _names_in(whole)
        local = Local("whole", whole.type)
        probe = filled(selector.block, {HOLE: repeat(Symbol(local.name))})
        if selector.pattern:
            nothing = CallWriter(self._evolve.scope).call("car", Brackets(()))
            probe = form("match", probe, form(selector.pattern, PART), form("_", nothing))
        type_, words, present = columns.computed(self._harness, probe, [(local, whole.words)], whole.present)
        if not present.any() or not (selector.pattern or np.array_equal(present, whole.present)):
            return None
        if whole.type == STRING and _has_items(type_) and columns.lengths(words).max() <= 1:
            return None  # single words, which would be split again for ever
        variable = Symbol(naming.name_for(type_, taken))
        names: dict[str, Iterator[Datum]] = {HOLE: repeat(whole.datum), PART: repeat(variable)}
        datum, guards = filled(selector.block, names), whole.guards
        if selector.pattern:
            datum, guards = variable, (*guards, Guard(datum, filled(selector.pattern, names)))
        by_order = whole.by_order or selector.by_order
        return Feature(whole.domain, datum, type_, words, present, code_length, guards, by_order, selector)

    def _by_own_blocks(self, domain: Domain) -> Iterator[Feature]:
        """Applies the blocks in `:also`, with the domain's features in their holes."""
        plain = [feature for feature in domain.features if not feature.guards]
        for block in self._own:
            if (block.holes or domain is self.root) and not any(block.bound):
                holes = [hole.type for hole in block.holes]
                choices = ([each for each in plain if _fits(block, [hole], [each])] for hole in holes)
                for operands in islice(product(*choices), USES_OF_A_BLOCK):
                    if _fits(block, holes, operands):
                        yield from self._applied(domain, Selector(block.datum, surcharge=1), operands)

    def _by_arithmetic(self, domain: Domain) -> Iterator[Feature]:
        numbers = list(filter(_is_plain_number, domain.features))
        if len(numbers) <= MOST_NUMBERS_TO_PAIR:
            for pair, selector in product(combinations(numbers, 2), self._writer.of_two_numbers()):
                if pair[0].type == pair[1].type and self._is_wanted(selector):
                    yield from self._applied(domain, selector, pair)

    def _applied(self, domain: Domain, selector: Selector, operands: Sequence[Feature]) -> Iterator[Feature]:
        inputs = [
            (Local(f"{HOLE}{index}", feature.type), feature.words) for index, feature in enumerate(operands)
        ]
        probe = filled(selector.block, {HOLE: (Symbol(local.name) for local, _ in inputs)})
        inputs += [(local, words[domain.rows]) for local, words in self._arguments]
        type_, words, present = columns.computed(self._harness, probe, inputs, np.ones(len(domain), bool))
        if present.all():
            datum = filled(selector.block, {HOLE: (operand.datum for operand in operands)})
            code_length = selector.surcharge + sum(operand.code_length for operand in operands)
            yield Feature(domain, datum, type_, words, present, code_length, selector=selector)


def _has_items(type_: Type) -> bool:
    """Says whether the type is a list other than a text, which counts as a whole."""
    return is_list(type_) and type_ != STRING


def _fits(block: Block, holes: Sequence[Type], operands: Sequence[Feature]) -> bool:
    bindings: dict[Parameter, Type] = {}
    pairs = zip(holes, operands, strict=True)
    return all(match(substitute(hole, {}), each.type, block.parameters, bindings) for hole, each in pairs)


def _is_plain_number(feature: Feature) -> bool:
    is_derived = feature.guards or feature.by_order or feature.selector.surcharge
    return feature.type in (INT, FLOAT) and not is_derived


def _names_in(feature: Feature) -> frozenset[str]:
    bound = (symbol.name for guard in feature.guards for symbol in symbols(guard.pattern))
    return feature.domain.names.union(bound)


def _is_pair(feature: Feature) -> bool:
    source = feature.domain.source
    return source is not None and source.selector.makes_pairs and feature is feature.domain.features[0]
