"""Finds the places in a score that do the same whatever the candidate is.

This is taint analysis (Denning and Denning 1977), with implicit flows. What the candidate returns is tainted,
and so is whatever is computed from it, or under a branch on it. A value is known only by its taint and by the
functions that it may hold. Each path of calls has variables of its own, so `map` may be tainted in one use
and clean in the next; a recursive call shares them. The score is walked until nothing changes.

It errs towards taint: arrays, random numbers, Python's functions and assigned globals are all tainted.
"""

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple, TypeAlias

from stlisp.diagnostics import Span
from stlisp.machine.declaration import GENERAL, Hosted, Primitive
from stlisp.types import tree
from stlisp.types.needs import PYTHON_PREFIX
from stlisp.types.open_types import holds_function
from stlisp.types.references import linked
from stlisp.types.terms import ARRAY, VOID, holds
from stlisp.types.tree import Expression, Function, Local, Variable

MOST_VISITS = 100_000


class _Taint(Enum):
    TAINT = "depends on the candidate"


class _Closure(NamedTuple):
    code: tree.Lambda
    outer: "_Frame | None"
    owner: Function | None  # the top-level function that it is in, whose links it follows


_Value: TypeAlias = frozenset[_Taint | _Closure | Function]  # a `Function` here is a primitive
_CLEAN: _Value = frozenset()
_TAINTED: _Value = frozenset([_Taint.TAINT])


@dataclass(eq=False)
class _Frame:
    outer: "_Frame | None" = None
    owner: Function | None = None
    caller: "_Frame | None" = None
    key: tuple[Expression, _Closure] | None = None  # the call that opened it
    cells: dict[Local | Expression | None, _Value] = field(default_factory=dict)
    callees: dict[tuple[Expression, _Closure], "_Frame"] = field(default_factory=dict)

    def holder(self, local: Local) -> "_Frame":
        return self if local in self.cells or self.outer is None else self.outer.holder(local)

    def open_as(self, key: tuple[Expression, _Closure]) -> "_Frame | None":
        return self if self.key == key else self.caller and self.caller.open_as(key)


class _TooLargeError(Exception):
    pass


def _locals_in(pattern: tree.Pattern | None) -> Iterator[Local]:
    if isinstance(pattern, Local):
        yield pattern
    elif isinstance(pattern, tree.Destructure | tree.Items):
        for part in (
            pattern.parts if isinstance(pattern, tree.Destructure) else [*pattern.first, pattern.rest]
        ):
            yield from _locals_in(part)


def clean_places(score: Expression, candidate: Function, assigned: Set[Variable]) -> dict[Span, bool]:
    """Says of each place that the score may reach whether no candidate has a say in what happens there."""
    analysis, frame = _Analysis(candidate, assigned), _Frame()
    try:
        while analysis.has_changed:
            analysis.has_changed = False
            analysis.value(score, frame, _CLEAN)
    except (_TooLargeError, RecursionError):
        return {}
    return analysis.is_clean


class _Analysis:
    """Spreads taint through a score. Throughout, `guard` is the taint of the branches that lead to a node."""

    def __init__(self, candidate: Function, assigned: Set[Variable]) -> None:
        self._candidate, self._assigned = candidate, assigned
        self._visits = self._tainted_visits = 0
        self.is_clean: dict[Span, bool] = {}
        self.has_changed = True

    def value(self, node: Expression, frame: _Frame, guard: _Value) -> _Value:
        self._visits, before = self._visits + 1, self._tainted_visits
        if self._visits > MOST_VISITS:
            raise _TooLargeError
        result = self._evaluate(node, frame, guard)
        self._tainted_visits += result >= _TAINTED
        is_clean = not guard and self._tainted_visits == before
        self.is_clean[node.span] = is_clean and self.is_clean.get(node.span, True)
        return result

    def _evaluate(self, node: Expression, frame: _Frame, guard: _Value) -> _Value:
        match node:
            case tree.LocalReference(local=local):
                return frame.holder(local).cells.get(local, _TAINTED)
            case tree.VariableReference(variable=variable):
                is_mutable = (linked(frame.owner, variable) if frame.owner else variable) in self._assigned
                is_opaque = holds(variable.type, ARRAY) or holds_function(variable.type)
                return _TAINTED if is_mutable or is_opaque else _CLEAN
            case tree.FunctionReference(function=function):
                return self._function(frame.owner.links.get(function, function) if frame.owner else function)
            case tree.Lambda():
                return frozenset([_Closure(node, frame, frame.owner)])
            case tree.Call():
                return self._call(node, frame, guard)
            case tree.Assign(target=Local() as local):
                self._join(frame.holder(local), local, self.value(node.value, frame, guard) | guard)
                return _CLEAN
            case tree.Let():
                for pattern, bound in node.bindings:
                    self._bind(frame, pattern, self.value(bound, frame, guard))
                return self.value(node.body, frame, guard)
            case tree.Do():
                return [_CLEAN, *(self.value(step, frame, guard) for step in node.steps)][-1]
            case tree.Try() | tree.While():
                return self._self_guarding(node, frame, guard)
            case (
                tree.If()
                | tree.Match()
                | tree.For()
                | tree.Repeat()
                | tree.WithSteps()
                | tree.WithDimension()
            ):
                return self._branches(node, self.value(tree.children(node)[0], frame, guard), frame, guard)
        return _CLEAN.union(*(self.value(child, frame, guard) for child in tree.children(node)))

    def _branches(self, node: Expression, subject: _Value, frame: _Frame, guard: _Value) -> _Value:
        """Follows a node whose first child, with the value `subject`, decides which of the others run."""
        if isinstance(node, tree.For):
            self._bind(frame, node.pattern, subject)
        for pattern, _ in node.arms if isinstance(node, tree.Match | tree.Try) else ():
            self._bind(frame, pattern, subject)
        taint = subject & _TAINTED
        return taint.union(*(self.value(child, frame, guard | taint) for child in tree.children(node)[1:]))

    def _self_guarding(self, node: tree.Try | tree.While, frame: _Frame, guard: _Value) -> _Value:
        """Follows a `try`, which taint anywhere in it may cut short, or a loop, whose test guards itself."""
        before, earlier = self._tainted_visits, frame.cells.get(node, _CLEAN)
        first = self.value(tree.children(node)[0], frame, guard | earlier)
        taint = self._join(frame, node, _TAINTED if self._tainted_visits > before else _CLEAN)
        return first | self._branches(node, taint, frame, guard)

    def _function(self, function: Function) -> _Value:
        if function.builtin is not None:
            return frozenset([function])
        code = None if function is self._candidate else function.code()
        return frozenset([_Closure(code, None, function)]) if code else _TAINTED

    def _call(self, node: tree.Call, frame: _Frame, guard: _Value) -> _Value:
        callees, *arguments = (self.value(child, frame, guard) for child in tree.children(node))
        result, given = callees & _TAINTED, _CLEAN.union(*arguments)
        for callee in callees:
            if isinstance(callee, _Closure):
                result |= self._enter(node, callee, arguments, frame, guard | callees & _TAINTED)
            elif isinstance(callee, Function) and _is_predictable(callee):
                result |= given
                if node.type == VOID and isinstance(target := node.arguments[-1], tree.LocalReference):
                    self._join(frame.holder(target.local), target.local, given | guard)  # it fills a list
            else:
                result |= _TAINTED
                for closure in (each for each in given if isinstance(each, _Closure)):
                    self._enter(node, closure, [_TAINTED] * len(closure.code.parameters), frame, _TAINTED)
        return result if callees else _TAINTED

    def _enter(
        self, call: Expression, closure: _Closure, arguments: Sequence[_Value], caller: _Frame, guard: _Value
    ) -> _Value:
        """Follows a call. A frame's cells hold its result under None, and its guard under its code."""
        key, code = (call, closure), closure.code
        running = caller.open_as(key)
        frame = running or caller.callees.setdefault(key, _Frame(closure.outer, closure.owner, caller, key))
        for parameter, argument in zip(code.parameters, arguments, strict=False):
            self._join(frame, parameter, argument)
        if code.itself is not None:
            self._join(frame, code.itself, frozenset([closure]))
        guard = self._join(frame, code, guard)
        return self._join(frame, None, _CLEAN if running else self.value(code.body, frame, guard))

    def _bind(self, frame: _Frame, pattern: tree.Pattern, value: _Value) -> None:
        for local in _locals_in(pattern):
            self._join(frame, local, value)

    def _join(self, frame: _Frame, cell: Local | Expression | None, value: _Value) -> _Value:
        known = frame.cells.get(cell, _CLEAN)
        self.has_changed |= not value <= known
        frame.cells[cell] = known | value
        return known | value


def _is_predictable(function: Function) -> bool:
    """Says whether a primitive depends only on its arguments.

    One that needs files always fails in a search.
    """
    primitive = function.builtin
    assert isinstance(primitive, Primitive)
    is_hosted = isinstance(primitive.versions.get(GENERAL), Hosted)
    return not primitive.name.startswith(PYTHON_PREFIX) and (is_hosted or not primitive.effect)
