"""The alphabet of STEPS: selectors as blocks with holes, the connectives, and the classes.

A hole in a selector takes a variable that a quantifier binds, or a quantifier's condition. Selectors that
differ only in a constant are siblings: together they are drawn as often as any other block, and terminal
mutation turns one into another.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count, groupby, islice
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from stlisp.diagnostics import Error
from stlisp.search.evaluate.harness import Harness
from stlisp.search.gp.steps.operators import (
    AND,
    BOOLEAN,
    IF,
    NOT,
    OR,
    QUANTIFIER,
    TERMINAL,
    TRAIT,
    NodeTraits,
)
from stlisp.search.grammar.calls import CallWriter
from stlisp.search.grammar.expressions import head, measure, operands
from stlisp.search.grammar.grammar import Grammar, adjusted
from stlisp.search.grammar.tables import NODE, Tree
from stlisp.search.kernels.arrays import Records
from stlisp.search.predicates.classes import has_classes
from stlisp.search.predicates.conditions import comparisons_of, relations_of
from stlisp.search.predicates.features import Domain, FeatureExtractor
from stlisp.search.predicates.labels import Labels, labels_of
from stlisp.search.predicates.selectors import HOLE, PART, filled
from stlisp.search.predicates.unparse import ConditionWriter
from stlisp.syntax.datum import Datum, Literal, Symbol, form
from stlisp.syntax.printer import flat
from stlisp.types.blocks import Block
from stlisp.types.productions import Production
from stlisp.types.show import type_datum
from stlisp.types.terms import BOOL, Type

THRESHOLDS = 16
MOST_RELATIONS = 20
COUNTS = (("=", 1), (">=", 2), (">=", 3))

_CONNECTIVES = {"(and ? ?)": AND, "(or ? ?)": OR, "(not ?)": NOT}


class Alphabet(NamedTuple):
    grammar: Grammar
    traits: NodeTraits
    labels: Labels | None  # None unless the results are classes


def alphabet_for(harness: Harness) -> Alphabet:
    """Makes the alphabet. With `:using`, or without classes, its blocks are those of any other strategy."""
    problem = harness.problem
    rows = np.arange(harness.scoring.data_end)
    labels = labels_of(harness, rows) if has_classes(problem, rows_per_class=1) else None
    if labels is None or problem.form.using is not None:
        return Alphabet(harness.grammar, _traits(harness.grammar, [], labels), labels)
    extractor = FeatureExtractor(harness, rows, is_thorough=False)
    for _ in extractor.run():
        harness.refuse_if_stopped()
    domains, writer = extractor.root.with_descendants(), _AlphabetWriter(harness)
    families = [
        *writer.skeleton(labels),
        *(family for domain in domains for family in writer.selectors(domain)),
    ]
    blocks = adjusted(problem, (block for family in families for block in family))
    grammar = Grammar(problem, blocks, [BOOL, *(domain.features[0].type for domain in domains[1:])])
    traits = _traits(grammar, families, labels)
    grammar.tables.families["weight"] = 1 / traits.nodes["siblings"][grammar.tables.families["first"]]
    return Alphabet(grammar, traits, labels)


class _AlphabetWriter:
    """Writes the blocks of the alphabet, in families of siblings."""

    def __init__(self, harness: Harness) -> None:
        self._evolve, self._conditions = harness.problem.form, ConditionWriter(harness)
        self._refuse_if_stopped = harness.refuse_if_stopped
        self._call = CallWriter(self._evolve.scope).call

    def skeleton(self, labels: Labels) -> Iterator[list[Block]]:
        """Yields the connectives and classes. For a `Bool` result, a description is just its condition."""
        block = self._evolve.block
        yield from (
            [block(datum)]
            for datum in (form("and", HOLE, HOLE), form("or", HOLE, HOLE), self._call("not", HOLE))
        )
        if self._evolve.result != BOOL:
            typed = [self._typed(constant) for constant in labels.constants]
            yield [block(form("if", HOLE, constant, HOLE)) for constant in typed]
            yield [block(constant) for constant in typed]
        elif len(labels.constants) == 1:
            yield [block(labels.constants[0])]

    def _typed(self, constant: Datum) -> Datum:
        """Adds the constant's type, if another type has a constructor of the same name."""
        try:
            return self._evolve.block(constant).datum
        except Error:
            return form("the", type_datum(self._evolve.result), constant)

    def selectors(self, domain: Domain) -> Iterator[list[Block]]:
        for feature in domain.features:
            tests = comparisons_of(feature, THRESHOLDS)
            for _, alike in groupby(tests[-1:] if feature.type == BOOL else tests, attrgetter("operator")):
                yield self._blocks(domain, map(self._conditions.condition, alike))
        yield self._blocks(
            domain, map(self._conditions.condition, islice(relations_of(domain), MOST_RELATIONS))
        )
        for child in domain.children:
            yield from self._quantifiers(domain, child)

    def _quantifiers(self, domain: Domain, child: Domain) -> Iterator[list[Block]]:
        lists = child.source
        assert lists is not None

        def over(function: str) -> Datum:
            return self._call(function, form("lambda", form(PART), HOLE), lists.datum)

        counts = [self._call(operator, over("count"), Literal(number)) for operator, number in COUNTS]
        for family in [over("any?")], [over("all?")], counts:
            yield self._blocks(domain, (self._conditions.guarded(lists, datum, False) for datum in family))

    def _blocks(self, domain: Domain, data: Iterable[Datum]) -> list[Block]:
        """Makes blocks with a hole in place of each variable, typed where it would be ambiguous without."""
        self._refuse_if_stopped()
        types = {each.variable: each.features[0].type for each in domain.with_ancestors() if each.source}
        bare = {name: (Symbol(HOLE) for _ in count()) for name in types}
        typed = {name: _typed_holes(type_) for name, type_ in types.items()}
        blocks = []
        for datum in (datum for datum in data if not isinstance(datum, Symbol)):
            try:
                blocks.append(self._evolve.block(filled(datum, bare)))
            except Error:
                blocks.append(self._evolve.block(filled(datum, typed)))
        return blocks


def _typed_holes(type_: Type) -> Iterator[Datum]:
    return (form("the", type_datum(type_), HOLE) for _ in count())


def _levels_in(datum: Datum, level: int = 1) -> Iterator[tuple[Datum, int]]:
    yield datum, level
    for _, operand in operands(datum):
        yield from _levels_in(operand, level + (head(datum) != "the"))


def _traits(grammar: Grammar, families: Sequence[Sequence[Block]], labels: Labels | None) -> NodeTraits:
    productions, tables = grammar.productions, grammar.tables
    nodes, hole_levels = np.zeros(len(productions), TRAIT), np.zeros(len(tables.holes), np.int64)
    constants = labels.constants if labels else ()
    conditionals = {flat(form("if", HOLE, each, HOLE)): label for label, each in enumerate(constants)}
    for node, production, first in zip(nodes, productions, tables.nodes["first_hole"], strict=True):
        node["roles"] = BOOLEAN * (grammar.types[production.result] == BOOL) | TERMINAL * (
            not production.operands
        )
        node["height"] = node["size"] = 1
        if production.block is not None:
            _describe(node, production.block, conditionals)
            levels = dict(_levels_in(production.block.datum))
            hole_levels[first:][: len(production.operands)] = [
                levels.get(hole.symbol, 1) for hole in production.block.holes
            ]
    connectives = (max(np.flatnonzero(nodes["roles"] & role).tolist(), default=-1) for role in (AND, OR))
    return NodeTraits(nodes, hole_levels, _group_siblings(nodes, productions, families), *connectives)


def _describe(node: Any, block: Block, conditionals: Mapping[str, int]) -> None:
    text, (size, node["height"], _) = flat(block.datum), measure(block.datum)
    node["size"], node["label"] = size - len(block.holes), conditionals.get(text, 0)
    node["roles"] |= _CONNECTIVES.get(text, 0) | IF * (text in conditionals)
    for hole, bound in enumerate(block.bound):
        if node["roles"] & BOOLEAN and bound and bound[-1].name == PART:
            node["roles"], node["body"] = node["roles"] | QUANTIFIER, hole


def _group_siblings(
    nodes: Records, productions: Sequence[Production], families: Sequence[Sequence[Block]]
) -> Tree:
    """Orders the productions so that siblings, which take and give the same types, are adjacent."""
    family_of: dict[Block | None, int] = {block: n for n, family in enumerate(families) for block in family}
    groups: dict[object, list[int]] = {}
    for number, each in enumerate(productions):
        kind = (family_of[each.block], each.result, each.operands) if each.block in family_of else each
        groups.setdefault(kind, []).append(number)
    order: list[int] = []
    for group in groups.values():
        nodes["first_sibling"][group], nodes["siblings"][group] = len(order), len(group)
        nodes["roles"][group] |= TERMINAL * (len(group) > 1)
        order += group
    return np.array(order, NODE)
