"""Numbers some rules and their types, and puts them in the arrays that the kernels read."""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from stlisp.search.grammar.prior.softmax import BIT
from stlisp.search.grammar.prior.sorts import sort_of
from stlisp.search.kernels.arrays import Records
from stlisp.search.topdown import layout, rules
from stlisp.search.topdown.layout import ANY, NONE, PROGRAM, Tables
from stlisp.search.topdown.rules import Operand, Rule
from stlisp.types.terms import INT, LIST, Type

# What is set aside for an open hole, which is about the least that it will take.
RESERVE, RECURSION_RESERVE = BIT, BIT // 2
AFFINITIES: dict[Type | None, float] = {INT: 1.0, LIST(INT): 0.3}
RESULT_AFFINITY, LEAST_AFFINITY = 1.5, 0.1
TAGS = 1 << 10  # more than a type has

_VALUES, _MATCHES, _OTHERS = range(3)


class Numbering:
    """`rules` lists them by their productions' numbers, with the recursive call of each frame."""

    def __init__(self, given: Iterable[Rule], result: Type, symbols: Mapping[str, int]) -> None:
        listed = list(dict.fromkeys(given))
        listed += [rules.recursion(each) for each in listed if each.kind == layout.FRAME]
        self._result, self._symbols = result, symbols
        used = (type_ for each in listed for type_ in _types_in(each) if type_)
        self._types = {each: number for number, each in enumerate(dict.fromkeys([result, *used]), ANY + 1)}
        self.types: list[Type | None] = [None, None, *self._types]
        others = sorted(dict.fromkeys(each for each in listed if each != rules.VARIABLE), key=self._family)
        self.rules = [rules.VARIABLE, *others]
        self.numbers = {rule: number for number, rule in enumerate(self.rules)}

    def tables(self) -> Tables:
        """Leaves the templates to the caller."""
        productions = np.zeros(len(self.rules), layout.PRODUCTION)
        operands, binds = list[tuple[int, ...]](), list[tuple[int, ...]]()
        for record, rule, free in zip(productions, self.rules, self._free_types(), strict=True):
            reserve = RECURSION_RESERVE if rule.kind == layout.RECURSION else RESERVE
            record["kind"], record["symbol"], record["free_types"] = (
                rule.kind,
                self._symbols[rule.symbol],
                free,
            )
            record["operands"], record["arity"] = len(operands), len(rule.operands)
            record["strict"] = sum(each.edge < layout.LAZY for each in rule.operands)
            record["reserve"], record["subject"] = reserve * len(rule.operands), self._number(rule.subject)
            record["variant"] = self._variant(rule.result, rule.tag)
            record["recursion"] = self.numbers[rules.recursion(rule)] if rule.kind == layout.FRAME else NONE
            for each in rule.operands:
                first, variant = len(binds), self._variant(rule.subject, each.tag)
                binds += [(self._number(bind.type), *bind[1:]) for bind in each.binds]
                rest = first, len(binds), variant, _shape(each), reserve
                operands.append((self._number(each.type), each.edge, NONE, *rest))
        arrays = np.array(operands, layout.OPERAND), np.array(binds, layout.BIND)
        return Tables(productions, *arrays, *self._types_and_families(), self._types[self._result])

    def _number(self, type_: Type | None) -> int:
        return self._types[type_] if type_ else ANY

    def _variant(self, type_: Type | None, tag: int) -> int:
        return NONE if tag == NONE else self._number(type_) * TAGS + tag

    def _family(self, rule: Rule) -> tuple[int, int, int]:
        """Productions that are offered together lie together."""
        symbol = self._symbols[rule.symbol]
        if rule.kind == layout.MATCH:
            return _MATCHES, self._number(rule.subject), symbol
        if rule.kind in (layout.RECURSION, layout.VARIABLE):
            return _OTHERS, rule.kind, symbol
        return _VALUES, PROGRAM if rule.kind == layout.FRAME else self._number(rule.result), symbol

    def _free_types(self) -> Iterable[Sequence[int]]:
        alike: dict[tuple[str, Type | None, int], list[Rule]] = defaultdict(list)
        for rule in self.rules:
            alike[rule.symbol, rule.result, len(rule.operands)].append(rule)
        varying = {
            key: [index for index in range(key[2]) if len({each.operands[index].type for each in group}) > 1]
            for key, group in alike.items()
        }
        for rule in self.rules:
            is_generic = rule.kind in (layout.CALL, layout.CONSTRUCTION) and rule.tag == NONE
            indexes = varying[rule.symbol, rule.result, len(rule.operands)] * is_generic
            yield [*(self._number(rule.operands[index].type) for index in indexes), NONE, NONE][:2]

    def _types_and_families(self) -> tuple[Records, Records]:
        keys = list(map(self._family, self.rules))
        families = _runs(keys)
        of_types, of_subjects = _runs(key[:2] for key in families), _runs(key[:2] for key in keys)
        types = np.zeros(len(self.types), layout.TYPE)
        for number, type_ in enumerate(self.types):
            sort = zlib.crc32(sort_of(type_).encode()) >> 1 if type_ else 0
            affinity = AFFINITIES.get(type_, LEAST_AFFINITY) + RESULT_AFFINITY * (type_ == self._result)
            offered = of_types.get((_VALUES, number), (0, 0)) + of_subjects.get((_MATCHES, number), (0, 0))
            types[number] = sort, *offered, affinity
        return np.array(list(families.values()), layout.FAMILY), types


def _runs(keys: Iterable[tuple[int, ...]]) -> dict[tuple[int, ...], tuple[int, int]]:
    """Gives where each key starts and ends."""
    runs: dict[tuple[int, ...], tuple[int, int]] = {}
    for place, key in enumerate(keys):
        runs[key] = runs.get(key, (place,))[0], place + 1
    return runs


def _types_in(rule: Rule) -> list[Type | None]:
    inside = [bind.type for operand in rule.operands for bind in operand.binds]
    return [rule.result, rule.subject, *(operand.type for operand in rule.operands), *inside]


def _shape(operand: Operand) -> int:
    """Tells apart arms with no fields, with plain ones, with smaller parts, and with both."""
    roles = [each.role for each in operand.binds if each.whole == NONE] * (operand.edge == layout.ARM)
    parts = roles.count(layout.PART)
    return 3 * min(parts, 2) + min(len(roles) - parts, 2)
