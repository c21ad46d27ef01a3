"""Analyses typed trees for the compiler: free and assigned variables, and tail calls."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from stlisp.types import tree
from stlisp.types.tree import Expression, Function, Local, walk

LONGEST_TAIL_SEARCH = 64  # functions


@dataclass(frozen=True)
class InliningSummary:
    """Says how a library function may be inlined."""

    is_small: bool = False
    called_once: frozenset[int] = frozenset()  # the positions of the parameters whose one use is a call
    variables: frozenset[Local] = frozenset()


def locals_used(expression: Expression) -> Iterator[Local]:
    return locals_among(walk(expression))


def locals_among(nodes: Iterable[Expression]) -> Iterator[Local]:
    for node in nodes:
        if isinstance(node, tree.LocalReference):
            yield node.local
        elif isinstance(node, tree.Assign) and isinstance(node.target, Local):
            yield node.target


def assigned(expression: Expression) -> set[Local]:
    assignments = [node for node in walk(expression) if isinstance(node, tree.Assign)]
    return {node.target for node in assignments if isinstance(node.target, Local)}


def _locals_bound(expression: Expression) -> Iterator[Local]:
    patterns: list[tree.Pattern | None] = []
    for node in walk(expression):
        match node:
            case tree.Lambda():
                patterns += *node.parameters, None if node is expression else node.itself
            case tree.For():
                patterns.append(node.pattern)
            case tree.Let(bindings=pairs) | tree.Match(arms=pairs) | tree.Try(arms=pairs):
                patterns += [pattern for pattern, _ in pairs]
    while patterns:
        match pattern := patterns.pop():
            case Local():
                yield pattern
            case tree.Destructure():
                patterns += pattern.parts
            case tree.Items():
                patterns += *pattern.first, pattern.rest


def free_locals(code: tree.Lambda) -> set[Local]:
    """Finds the variables that a lambda takes from outside itself, which may include its own name."""
    return set(locals_used(code)) - set(_locals_bound(code))


def captured(body: Expression) -> set[Local]:
    """Finds the variables that some lambda in `body` takes from outside itself."""
    lambdas = [node for node in walk(body) if isinstance(node, tree.Lambda)]
    return {local for node in lambdas for local in free_locals(node)}


class Contents:
    """Remembers the kinds of node in each expression, so that asking at every level of one takes one walk."""

    def __init__(self) -> None:
        self._known: dict[Expression, set[type[Expression]]] = {}

    def of(self, expression: Expression) -> set[type[Expression]]:
        kinds = self._known.get(expression)
        if kinds is None:
            kinds = {type(expression)}
            for child in (children := tree.children(expression)):
                kinds |= self.of(child)
            if children:  # a long literal has too many leaves to keep
                self._known[expression] = kinds
        return kinds


def is_library(expression: Expression, name: str) -> bool:
    """Tells whether the expression is a call of the standard function of that name."""
    if not isinstance(expression, tree.Call) or not isinstance(expression.function, tree.FunctionReference):
        return False
    function = expression.function.function
    return function.name == name and (function.in_library or function.builtin is not None)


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
    """Tells whether tail calls could lead from `callee` to `caller`.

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
