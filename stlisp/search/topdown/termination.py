"""Tells whether a recursion is sure to end, by the size-change principle (Lee, Jones and Ben-Amram 2001).

A call that is not in tail position takes stack, so the limit on depth ends any run with endless such calls.
The tail calls must then have a lexicographic order of parameters, in which each makes its arguments smaller.
"""

from collections.abc import Iterator
from typing import NamedTuple

from stlisp.search.topdown import layout
from stlisp.search.topdown.layout import NONE
from stlisp.search.topdown.rules import Node
from stlisp.types.terms import FLOAT

# What gives no more items than its last operand that is no function.
_NO_LONGER = {"cdr", "drop", "take", "filter", "remove", "drop-while", "take-while", "butlast", "delete"}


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
        yield from _tail_calls(child, sizes + inside, positive | _shown_positive(node, index))


def _shown_positive(node: Node, branch: int) -> set[int]:
    """Gives the variable, if any, that a test has shown to be above zero or not empty."""
    test = node.children[0]
    if node.symbol != "if" or (test.symbol, branch) not in (("positive?", 1), ("empty?", 2)):
        return set()
    [operand] = test.children
    return {operand.level} if operand.reads(operand.level) and test.rule.operands[0].type != FLOAT else set()


def _size(node: Node, sizes: list[Size | None], positive: frozenset[int]) -> Size | None:
    """An integer counts as its distance above zero. `dec` and `cdr` shrink only what has some size left."""
    if node.rule.kind == layout.VARIABLE:
        return sizes[node.level]
    if node.symbol == "if":
        one, other = (_size(each, sizes, positive) for each in node.children[1:])
        return min(one, other) if one and other and one.parameter == other.parameter else None
    if node.symbol in ("dec", "cdr") or (
        node.symbol == "div" and node.children[1].symbol in ("2", "3", "10")
    ):
        first = node.children[0]
        if first.reads(first.level) and first.level in positive and (size := sizes[first.level]):
            return size._replace(less=size.less + 1)
    if node.symbol in _NO_LONGER:
        strict = sum(each.edge < layout.LAZY for each in node.rule.operands)
        return _size(node.children[strict - 1], sizes, positive)
    return None
