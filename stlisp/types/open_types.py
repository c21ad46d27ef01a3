"""Tracks the types that top-level variables leave open, as `(define xs [])` does, from one text to the next.

Code is compiled for the types that it compares or shows, and compiled again once an open one is known. A
function value that a variable holds cannot be, so the types that such a value may depend on are fixed.
"""

from collections.abc import Iterable

from stlisp.types.references import reachable
from stlisp.types.steps import Evaluate, Initialise
from stlisp.types.terms import INT, Applied, Kind, Type, Unknown, parts
from stlisp.types.tree import Expression, Function, FunctionReference, LocalReference, Variable, walk
from stlisp.types.unify import unknowns_in


def open_unknowns(types: Iterable[Type]) -> dict[Unknown, Kind]:
    return {unknown: unknown.kind for type_ in types for unknown in unknowns_in(type_)}


def fix_stored(unknowns: Iterable[Unknown], steps: Iterable[object]) -> list[Unknown]:
    """Makes an Int of each of `unknowns` that a function stored by `steps` may compare, and gives those."""
    ordered = [unknown for unknown in unknowns if unknown.kind is Kind.ORD]
    compared = open_unknowns(type_ for step in steps if ordered for type_ in _stored_comparisons(step))
    fixed = [unknown for unknown in ordered if unknown in compared]
    for unknown in fixed:
        unknown.solution = INT
    return fixed


def _stored_comparisons(step: object) -> list[Type]:
    match step:
        case Evaluate(expression=tree):
            reached = reachable(tree, into_library=False)
        case Initialise(variable=Variable(initial=Expression() as tree) as variable):
            reached = [variable, *reachable(tree, into_library=False)]
        case _:
            return []
    if not any(isinstance(target, Variable) and holds_function(target.type) for target in reached):
        return []
    bodies = [f.body for f in reached if isinstance(f, Function) and f.body and not f.in_library]
    return [type_ for code in (tree, *bodies) for node in walk(code) for type_ in _compared_by(node)]


def holds_function(type_: Type) -> bool:
    return any(isinstance(part, Applied) and part.constructor.holds_function for part in parts(type_))


def _compared_by(node: Expression) -> list[Type]:
    if not isinstance(node, FunctionReference | LocalReference):
        return []
    generic = node.local if isinstance(node, LocalReference) else node.function.scheme
    return [type_ for p, type_ in zip(generic.parameters, node.instance, strict=True) if p.kind is Kind.ORD]
