"""The types that top-level variables leave open, as `(define xs [])` does, from one text to the next.

Code is compiled for the types that it compares or shows. So such a type may stay open after code that has
run and gone, but not after code that is kept: a function, or a value that could hold one.
"""

from collections.abc import Iterable, Sequence

from stlisp.types.terms import FUNCTION, INT, Applied, Kind, Type, Unknown, parts, types_within
from stlisp.types.tree import Call, Expression, FunctionReference, LocalReference, walk
from stlisp.types.unify import unknowns_in


def open_unknowns(types: Iterable[Type]) -> dict[Unknown, Kind]:
    return {unknown: unknown.kind for term in types for unknown in unknowns_in(term)}


def fix_compared(unknowns: Iterable[Unknown], trees: Sequence[Expression]) -> set[Unknown]:
    """Makes an Int of each of `unknowns` that kept code depends on, and gives those."""
    ordered = {unknown for unknown in unknowns if unknown.kind is Kind.ORD}
    fixed = {
        unknown for tree in trees if ordered and _may_be_kept(tree) for unknown in _compared(tree)
    } & ordered
    for unknown in fixed:
        unknown.solution = INT
    return fixed


def _may_be_kept(tree: Expression) -> bool:
    nodes = list(walk(tree))
    called = {node.function for node in nodes if isinstance(node, Call)}
    types = [part for node in nodes if node not in called for part in parts(node.type)]
    return any(
        FUNCTION in types_within(owner) for owner in {t.constructor for t in types if isinstance(t, Applied)}
    )


def _compared(tree: Expression) -> set[Unknown]:
    compared: list[Type] = []
    for node in walk(tree):
        if isinstance(node, FunctionReference | LocalReference):
            generic = node.local if isinstance(node, LocalReference) else node.function.scheme
            compared += [
                term for p, term in zip(generic.parameters, node.instance, strict=True) if p.kind is Kind.ORD
            ]
    return set(open_unknowns(compared))
