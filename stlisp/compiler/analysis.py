"""Questions that the compiler asks about typed trees."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice

from stlisp.types import tree
from stlisp.types.definitions import Function
from stlisp.types.tree import Expression, Local, walk

LARGEST_INLINED = 32  # nodes
LONGEST_TAIL_SEARCH = 64  # functions

_NEVER_INLINED = tree.Lambda, tree.Assign, tree.Repeat, tree.For, tree.While, tree.WithDimension


def locals_used(expression: Expression) -> Iterator[Local]:
    for node in walk(expression):
        if isinstance(node, tree.LocalReference):
            yield node.local
        elif isinstance(node, tree.Assign) and isinstance(node.target, Local):
            yield node.target


def locals_used_by_lambdas(body: Expression) -> set[Local]:
    return {local for node in walk(body) if isinstance(node, tree.Lambda) for local in locals_used(node)}


def contains(expressions: Iterable[Expression], kind: type[Expression]) -> bool:
    return any(isinstance(node, kind) for expression in expressions for node in walk(expression))


def is_library(expression: Expression, name: str) -> bool:
    """Whether it is a call of the standard function of that name."""
    if not isinstance(expression, tree.Call) or not isinstance(expression.function, tree.FunctionReference):
        return False
    function = expression.function.function
    return function.name == name and (function.in_library or function.builtin is not None)


@lru_cache(maxsize=4096)
def is_inlined(function: Function) -> bool:
    """Small library functions without loops are. Users' own keep their place in traces and step counts."""
    return _is_small(function, ())


def _is_small(function: Function, callers: tuple[Function, ...]) -> bool:
    if not function.in_library or function in callers or (code := function.code()) is None:
        return False
    nodes = list(islice(walk(code.body), LARGEST_INLINED + 1))
    if len(nodes) > LARGEST_INLINED or any(isinstance(node, _NEVER_INLINED) for node in nodes):
        return False
    named = [node.function for node in nodes if isinstance(node, tree.FunctionReference)]
    return all(callee.builtin or _is_small(callee, (*callers, function)) for callee in named)


def _tail_calls(expression: Expression) -> Iterator[tree.Call]:
    pending = [expression]
    while pending:
        match node := pending.pop():
            case tree.Call():
                yield node
            case tree.If():
                pending += node.then, node.otherwise
            case tree.Let() | tree.WithDimension():
                pending.append(node.body)
            case tree.Do():
                pending += node.steps[-1:]
            case tree.Match() | tree.Try():
                pending += [body for _, body in node.arms]


def may_come_back(callee: Function, caller: Function | None) -> bool:
    """Whether tail calls could lead from `callee` to `caller`.

    If not, the caller can keep its frame at a bounded cost, and so its place in the trace of an error.
    """
    seen, pending = {callee}, [callee]
    while pending:
        function = pending.pop()
        code = function.code()
        if function is caller or code is None or len(seen) > LONGEST_TAIL_SEARCH:
            return True
        for call in _tail_calls(code.body):
            if not isinstance(call.function, tree.FunctionReference):
                return True
            onward = function.links.get(call.function.function, call.function.function)
            if onward.builtin is None and onward not in seen:
                seen.add(onward)
                pending.append(onward)
    return False
