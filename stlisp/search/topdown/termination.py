"""Tells whether a recursion is sure to end, by the size-change principle (Lee, Jones and Ben-Amram 2001).

A call that is not in tail position takes stack, so the limit on depth ends any run with endless such calls.
The tail calls must then have a lexicographic order of parameters, in which each makes its arguments smaller.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from stlisp.search.topdown import layout
from stlisp.search.topdown.layout import NONE
from stlisp.search.topdown.rules import Rule
from stlisp.types.terms import INT

# What gives no more items than its last operand that is no function.
_NO_LONGER = (
    "drop",
    "take",
    "filter",
    "remove",
    "drop-while",
    "take-while",
    "butlast",
    "reverse",
    "sort",
    "delete",
)


class Node(NamedTuple):
    rule: Rule
    children: Sequence["Node"] = ()
    level: int = NONE

    @property
    def symbol(self) -> str:
        return self.rule.symbol

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def reads(self, level: int) -> bool:
        return self.rule.kind == layout.VARIABLE and self.level == level


class Size(NamedTuple):
    """Bounds a value by a parameter: it is smaller by at least `less`."""

    parameter: int
    less: int


def may_run_forever(root: Node) -> bool:
    binds = root.rule.operands[-1].binds
    sizes: list[Size | None] = [
        Size(each.position, 0) if each.whole == NONE else Size(binds[each.whole].position, 1)
        for each in binds
    ]
    calls = list(_tail_calls(root.children[-1], sizes, frozenset()))
    while calls:
        # A parameter that no call lets grow can be made smaller only so often.
        steady = [place for place in range(len(calls[0])) if all(each[place] >= 0 for each in calls)]
        others = [each for each in calls if not any(each[place] for place in steady)]
        if len(others) == len(calls):
            return True
        calls = others
    return False


def _tail_calls(node: Node, sizes: list[Size | None], positive: frozenset[int]) -> Iterator[list[int]]:
    """Says of each call by how much each parameter shrinks, or gives a negative number if it may grow."""
    if node.rule.kind == layout.RECURSION:
        passed = enumerate(_size(each, sizes, positive) for each in node.children)
        yield [size.less if size and size.parameter == place else -1 for place, size in passed]
        return
    subject = sizes[node.level] if node.rule.kind == layout.MATCH else None
    for index, (operand, child) in enumerate(zip(node.rule.operands, node.children, strict=True)):
        if operand.edge in (layout.STRICT, layout.TEST, layout.LAMBDA):
            continue
        inside = [subject and subject._replace(less=subject.less + 1)] * len(operand.binds)
        test = node.children[0]
        is_counted = node.symbol == "if" and index == 1 and test.symbol == "positive?"
        counted = {test.children[0].level} if is_counted and test.rule.operands[0].type == INT else set()
        yield from _tail_calls(child, sizes + inside, positive | counted)


def _size(node: Node, sizes: list[Size | None], positive: frozenset[int]) -> Size | None:
    """An integer counts as its distance above zero, so only one that is known to be positive shrinks."""
    if node.rule.kind == layout.VARIABLE:
        return sizes[node.level]
    if node.symbol == "if":
        one, other = (_size(each, sizes, positive) for each in node.children[1:])
        return min(one, other) if one and other and one.parameter == other.parameter else None
    is_halved = node.symbol == "div" and node.children[1].symbol in ("2", "3", "10")
    if node.symbol == "dec" or is_halved:
        level = node.children[0].level
        is_counted = node.children[0].reads(level) and level in positive
        size = sizes[level] if is_counted else None
        return size and size._replace(less=size.less + 1)
    if node.symbol in (*_NO_LONGER, "cdr"):
        strict = [
            each for each, x in zip(node.children, node.rule.operands, strict=True) if x.edge < layout.LAZY
        ]
        size = _size(strict[-1], sizes, positive)
        return size and size._replace(less=size.less + (node.symbol == "cdr"))
    return None
