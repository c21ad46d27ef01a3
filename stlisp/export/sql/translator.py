"""Translates typed trees to SQL by partial evaluation (Jones, Gomard and Sestoft, 1993).

Whatever needs no argument is computed now. Functions that are passed, tuples and records vanish, and what is
left is one SQL expression. A call becomes a call in the database if `routines.py` makes a function for it.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial, reduce

import numpy as np
from sqlglot import exp

from stlisp.compiler.analysis import free_locals
from stlisp.diagnostics import NOWHERE
from stlisp.export.selection import Selection
from stlisp.export.sql import nodes
from stlisp.export.sql.choices import Choices
from stlisp.export.sql.constants import Constants
from stlisp.export.sql.dialects import Dialect
from stlisp.export.sql.library import restatements
from stlisp.export.sql.scopes import Scopes
from stlisp.export.sql.templates import Templates
from stlisp.export.sql.values import (
    Bindings,
    Closure,
    Known,
    Parts,
    RefusedError,
    Sql,
    Value,
    grounded,
    has_sql_type,
    kind_of,
    matched,
    no_type,
    part_types,
    parts_of,
    sql_type,
)
from stlisp.machine.tables import variants_of
from stlisp.machine.values import Data
from stlisp.types import tree
from stlisp.types.library import Library, Standard
from stlisp.types.open_types import holds_function
from stlisp.types.terms import (
    BOOL,
    FLOAT,
    LIST,
    MATRIX,
    OPTION,
    STRING,
    VOID,
    Dimension,
    Type,
    Variant,
    arguments_of,
    is_a,
    parameters_in,
)
from stlisp.types.tree import Expression, Function, Local, Pattern

_FORMS: dict[type[Expression], str] = {
    tree.Assign: "`set!`",
    tree.Repeat: "`dotimes`",
    tree.For: "`for`",
    tree.While: "`while`",
    tree.Try: "`try`",
    tree.WithSteps: "`with-steps`",
    tree.WithDimension: "`with-dim`",
    tree.Zero: "`locals`",
}
_DEEPEST = 16
MOST_CALLS = 5_000  # that are written out, since functions that each call the next twice grow exponentially


@dataclass(frozen=True)
class Frame:
    function: Function
    bindings: Bindings
    locals: dict[Local, Value] = field(default_factory=dict)


class Translator(ABC):
    def __init__(self, selection: Selection, dialect: Dialect) -> None:
        library = selection.namespace.library
        standard = library.namespace.library if isinstance(library, Library) else library
        assert isinstance(standard, Standard)
        self.dialect, self.scopes = dialect, Scopes(dialect)
        self.restated = restatements(standard)
        self._standard, self._constants = standard, Constants(selection)
        self._choices = Choices(self.scopes, self.standard)
        self._templates = Templates(dialect.name, self.scopes, self.standard)
        self._running: list[Function] = []
        self._is_message = False
        self.calls_left = MOST_CALLS

    def is_users(self, function: Function) -> bool:
        return not function.in_library and self.restated.get(function.name) is not function

    @abstractmethod
    def as_routine(
        self, function: Function, bindings: Bindings, arguments: Sequence[Value], result: Type
    ) -> Value | None:
        """Gives a call of a function in the database, or None if the body is to be written in place."""

    # Calls

    def standard(self, name: str, result: Type, *arguments: Value) -> Value:
        function = self.restated.get(name) or self._standard.lookup(name)
        assert isinstance(function, Function)
        return self._call(function, result, None, arguments)

    def _call(
        self, function: Function, result: Type, caller: Function | None, arguments: Sequence[Value]
    ) -> Value:
        types = [*(each.type for each in arguments), result]
        bindings = matched(arguments_of(function.scheme.type), types)
        if not self.is_users(function):
            is_formula = result == FLOAT and caller is not None and self.is_users(caller)
            is_kept = holds_function(result) or (is_formula and all(each == FLOAT for each in types))
            if not is_kept and self._constants.can_compute(function, arguments):
                return self._constants.call(function, bindings, arguments, result)
            function = self._restatement(function, bindings, caller)
            bindings = matched(arguments_of(function.scheme.type), types)
        if function.builtin:
            raise RefusedError
        return self.as_routine(function, bindings, arguments, result) or self.body(
            function, bindings, arguments
        )

    def _restatement(self, function: Function, bindings: Bindings, caller: Function | None) -> Function:
        if caller and not self.is_users(caller) and caller.name.rpartition("/")[0] == function.name:
            return function
        kinds = [kind_of(grounded(each, bindings)) for each in parameters_in(function.scheme.type)[:1]]
        names = (f"{function.name}/{kind}" for kind in (*kinds, "any"))
        return next((self.restated[name] for name in names if name in self.restated), function)

    def body(self, function: Function, bindings: Bindings, arguments: Sequence[Value]) -> Value:
        code = function.code()
        assert code is not None
        with self._inside(function):
            return self._apply(code, Frame(function, bindings), arguments)

    @contextmanager
    def _inside(self, function: Function) -> Iterator[None]:
        """A function of functions may be inside itself without recursion, as in a `map` within a `map`."""
        depth = self._running.count(function)
        if self.is_users(function):
            if depth > _DEEPEST * any(map(holds_function, arguments_of(function.scheme.type))):
                raise RefusedError(f"`{function.name}` calls itself")
        elif function.in_library and depth > _DEEPEST:
            raise RefusedError
        self._running.append(function)
        try:
            yield
        finally:
            self._running.pop()

    def _apply(self, code: tree.Lambda, outer: Frame, arguments: Sequence[Value]) -> Value:
        self.calls_left -= self.is_users(outer.function)
        if self.calls_left < 0:
            raise RefusedError("it would be too large")
        written, types = [each.type for each in code.parameters], [each.type for each in arguments]
        frame = Frame(outer.function, outer.bindings | matched(written, types), dict(outer.locals))
        for parameter, argument in zip(code.parameters, arguments, strict=True):
            frame.locals[parameter] = self.scopes.share(argument, parameter.name)
        return self._value(code.body, frame)

    # Expressions

    def _value(self, node: Expression, frame: Frame) -> Value:
        """A refusal is placed at the innermost expression that the user wrote."""
        try:
            return self._translated(node, grounded(node.type, frame.bindings), frame)
        except RefusedError as refusal:
            if refusal.span is NOWHERE and self.is_users(frame.function):
                refusal.span, refusal.reason = node.span, _reason(refusal.reason, node)
            raise

    def _translated(self, node: Expression, type_: Type, frame: Frame) -> Value:
        match node:
            case tree.Constant(value=value):
                return Known(type_, float(value) if type_ == FLOAT else value)
            case tree.LocalReference(local=local) if local in frame.locals:
                found = frame.locals[local]
                return replace(found, type=type_) if isinstance(found, Closure) else found
            case tree.VariableReference(variable=named):
                if holds_function(type_) and named.initial is not None:
                    return self._value(named.initial, Frame(frame.function, {}))
                return self._constants.value(node, type_)
            case tree.FunctionReference(function=function):
                apply = partial(self._call, function, arguments_of(type_)[-1], frame.function)
                return Closure(type_, apply, node, frame.bindings, {})
            case tree.Lambda():
                captured = {each: frame.locals.get(each) for each in free_locals(node) - {node.itself}}
                if None not in captured.values():
                    known = {local: value for local, value in captured.items() if value is not None}
                    return Closure(type_, partial(self._apply, node, frame), node, frame.bindings, known)
            case tree.Call():
                return self._called(node, type_, frame)
            case tree.Let():
                for pattern, bound in node.bindings:
                    frame.locals.update(self._choices.bound(pattern, self._shared(bound, frame, pattern)))
                return self._value(node.body, frame)
            case tree.If():
                return self._conditional(node, type_, frame)
            case tree.Do():
                return self._sequence(node.steps, type_, frame)
            case tree.Match(subject=tree.If() | tree.Let(), arms=arms) if all(
                isinstance(body, tree.Constant) for _, body in arms
            ):
                return self._value(_inwards(node), frame)
            case tree.Match():
                return self._matched(node, type_, frame)
            case tree.Build() | tree.Construct():
                items = [self._value(each, frame) for each in tree.children(node)]
                return self._built(type_, items, node.variant if isinstance(node, tree.Construct) else None)
            case tree.Field():
                return parts_of(self._value(node.record, frame))[node.index]
            case tree.Raise(error=tree.Construct() as error):
                return self._failure(error, type_, frame)
        raise RefusedError

    def _shared(self, node: Expression, frame: Frame, pattern: Pattern) -> Value:
        return self.scopes.share(
            self._value(node, frame), pattern.name if isinstance(pattern, Local) else "x"
        )

    def _called(self, node: tree.Call, type_: Type, frame: Frame) -> Value:
        callee = self._value(node.function, frame)
        arguments = [self._value(each, frame) for each in node.arguments]
        named = node.function.function if isinstance(node.function, tree.FunctionReference) else None
        name = named.name if named and not self.is_users(named) else ""
        if answer := self._answer(name, arguments, type_, frame):
            return answer
        if not isinstance(callee, Closure):
            raise RefusedError
        return callee.apply(arguments)

    def _sequence(self, steps: Sequence[Expression], type_: Type, frame: Frame) -> Value:
        match steps:
            case []:
                return Known(VOID, None)
            case [last]:
                return self._value(last, frame)
            case [tree.If(test=test, then=tree.Raise(error=tree.Construct() as error)) as check, *rest] if (
                isinstance(check.otherwise, tree.Do) and not check.otherwise.steps
            ):
                arm = partial(self._value, test, frame), partial(self._failure, error, type_, frame)
                return self._choices.first(type_, [arm], partial(self._sequence, rest, type_, frame))
        self._shared(steps[0], frame, tree.Wildcard())
        return self._sequence(steps[1:], type_, frame)

    def _built(self, type_: Type, items: Sequence[Value], variant: Variant | None = None) -> Value:
        known = [each.value for each in items if isinstance(each, Known)]
        if len(known) == len(items):
            if variant:
                return Known(type_, Data(variant, tuple(known)))
            if is_a(type_, MATRIX):
                sizes = [each.size for each in arguments_of(type_) if isinstance(each, Dimension)]
                return Known(type_, np.reshape(known, sizes))
            return Known(type_, "".join(known) if type_ == STRING else known)
        if part_types(arguments_of(type_)[0] if is_a(type_, LIST) else type_) is not None:
            return Parts(type_, [self.scopes.share(each, "part") for each in items])
        if not has_sql_type(type_):
            raise no_type(type_)
        given = list(map(self.scopes.sql, items))
        if is_a(type_, OPTION) or (type_ == STRING and len(items) == 1):
            return replace(given[0], type=type_)
        array = exp.Array(expressions=[nodes.unshared(each.node) for each in given])
        built = Sql(type_, array, any(each.may_fail for each in given))
        return (
            self.standard("%joined", STRING, replace(built, type=LIST(STRING))) if type_ == STRING else built
        )

    def _failure(self, error: tree.Construct, type_: Type, frame: Frame) -> Value:
        was_message, self._is_message = self._is_message, True
        try:
            [message] = [self._value(each, frame) for each in error.fields] or [
                Known(STRING, error.variant.name)
            ]
        finally:
            self._is_message = was_message
        node = self.dialect.failure(self.scopes.sql(message).node, type_)
        node.meta[nodes.FAILURE] = True
        return Sql(type_, node, may_fail=True)

    def _conditional(self, node: Expression, type_: Type, frame: Frame) -> Value:
        arms = []
        while isinstance(node, tree.If):
            arms.append((partial(self._value, node.test, frame), partial(self._value, node.then, frame)))
            node = node.otherwise
        return self._choices.first(type_, arms, partial(self._value, node, frame))

    def _matched(self, node: tree.Match, type_: Type, frame: Frame) -> Value:
        subject = self._shared(node.subject, frame, tree.Wildcard())

        def run(pattern: Pattern, body: Expression) -> Value:
            frame.locals.update(self._choices.bound(pattern, subject))
            return self._value(body, frame)

        arms = [(partial(self._choices.fits, arm[0], subject), partial(run, *arm)) for arm in node.arms[:-1]]
        return self._choices.first(type_, arms, partial(run, *node.arms[-1]))

    # What the `.stl` files declare and leave to the translator

    def _answer(self, name: str, arguments: Sequence[Value], type_: Type, frame: Frame) -> Value | None:
        match name, arguments:
            case "%sql", [Known(value=text)]:
                written = arguments_of(frame.function.scheme.type)[-1]
                return self._templates.filled(text, written, type_, frame.locals)
            case "%refuse", [Known(value=reason)]:
                raise RefusedError(reason)
            case "%written-out?", [value]:
                return Known(BOOL, isinstance(value, Parts))
            case "%pairs?", [value]:
                return Known(BOOL, len(arguments_of(arguments_of(value.type)[0])) == 2)
            case "%unrolled", [Closure() as function, listed]:
                return self._built(type_, [function.apply([each]) for each in parts_of(listed)])
            case "%itemwise", [Closure() as function, left, right]:
                pairs = zip(parts_of(left), parts_of(right), strict=True)
                return self._built(type_, list(map(function.apply, pairs)))
            case "%reduced", [Closure() as function, vector]:
                return reduce(lambda *pair: function.apply(pair), parts_of(vector) or [Known(FLOAT, 0.0)])
            case "%entry", [Known(value=index), vector]:
                return parts_of(vector)[int(index)]
            case "%entries", [vector]:
                return self._built(type_, parts_of(vector))
            case "%dimension", [vector]:
                return Known(type_, len(parts_of(vector)))
            case "%duckdb?", []:
                return Known(BOOL, self.dialect.name == "duckdb")
            case "%in-message?", []:
                return Known(BOOL, self._is_message)
            case "%constant?", [value]:
                return Known(BOOL, isinstance(value, Known))
            case "%kind", [value]:
                return Known(STRING, kind_of(value.type))
            case "%item-kind", [value]:
                return Known(STRING, kind_of(arguments_of(value.type)[0]))
            case "%constructors", [value]:
                return Known(type_, [each.name for each in variants_of(value.type)])
            case "%may-fail", [value]:
                return replace(self.scopes.sql(value), may_fail=True)
            case "%may-fail?", [Closure() as function]:
                return Known(BOOL, self._templates.applied(function, [nodes.variable("_")]).may_fail)
            case "%same-word", [Sql() | Known() as value] if sql_type(value.type) == sql_type(type_):
                return replace(value if value.type == type_ else self.scopes.sql(value), type=type_)
        return None


def _inwards(node: tree.Match) -> Expression:
    """Moves a match of constants into the branches of its subject, where most are decided at once."""
    subject = node.subject
    if isinstance(subject, tree.Let):
        return replace(subject, type=node.type, body=replace(node, subject=subject.body))
    assert isinstance(subject, tree.If)
    then, otherwise = replace(node, subject=subject.then), replace(node, subject=subject.otherwise)
    return tree.If(node.type, subject.span, subject.test, then, otherwise)


def _reason(given: str, node: Expression) -> str:
    if isinstance(node, tree.Call) and isinstance(node.function, tree.FunctionReference):
        callee = node.function.function
        if callee.in_library and not callee.name.startswith("%"):  # which only a form, such as `print`, calls
            return f"`{callee.name}` has no faithful translation" + f": {given}" * bool(given)
    if isinstance(node, tree.LocalReference | tree.Lambda):
        return "a local function that calls itself, or a later one, has no faithful translation"
    return given or f"{_FORMS.get(type(node), 'this')} has no faithful translation"
