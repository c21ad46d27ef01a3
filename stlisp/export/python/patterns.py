"""Translates patterns into Python's own where `match` can take them, or else into tests and bindings."""

import ast
import math
from collections.abc import Callable, Iterator, Sequence

from stlisp.export.python.classes import field_names
from stlisp.export.python.helpers import helper
from stlisp.export.python.idioms import GENERATED
from stlisp.export.python.library import operation
from stlisp.export.python.logic import condition
from stlisp.export.python.representation import is_enumeration, is_nullable
from stlisp.export.python.scope import Scope
from stlisp.export.python.syntax import (
    LOAD,
    NONE,
    SAFE,
    STORE,
    assignment,
    call,
    identifier,
    literal,
    load,
    part,
    quote,
    store,
)
from stlisp.types.terms import (
    BOOL,
    ERROR,
    FLOAT,
    LIST,
    OPTION,
    STRING,
    TUPLE,
    Applied,
    Type,
    arguments_of,
    is_a,
)
from stlisp.types.tree import Destructure, Equals, Expression, Items, Local, Pattern, Wildcard

Arm = tuple[Pattern, Expression]
Deferred = list[tuple[Pattern, Type, ast.expr]]  # parts that are bound once their arm is chosen

_ANY = ast.MatchAs(None, None)


def parts_of(pattern: Pattern) -> list[Pattern]:
    if isinstance(pattern, Items):
        return [*pattern.first, *filter(None, [pattern.rest])]
    return pattern.parts if isinstance(pattern, Destructure) else []


def _inside(pattern: Pattern) -> Iterator[Pattern]:
    yield pattern
    for each in parts_of(pattern):
        yield from _inside(each)


def is_certain(pattern: Pattern) -> bool:
    if isinstance(pattern, Destructure):
        is_alone = pattern.variant is None or len(pattern.variant.owner.variants) == 1
        return is_alone and all(map(is_certain, pattern.parts))
    return isinstance(pattern, Local | Wildcard)


def reachable(arms: Sequence[Arm]) -> Sequence[Arm]:
    return arms[: next((index for index, (each, _) in enumerate(arms) if is_certain(each)), len(arms)) + 1]


def _needs_class(pattern: Pattern) -> bool:
    owner = pattern.variant.owner if isinstance(pattern, Destructure) and pattern.variant else OPTION
    return owner is not OPTION and len(owner.variants) > 1 and not is_enumeration(owner)


def _types_of(pattern: Pattern, type_: Type) -> Sequence[Type]:
    assert isinstance(type_, Applied)
    if isinstance(pattern, Items):
        return [*type_.arguments * len(pattern.first), *[type_] * (pattern.rest is not None)]
    assert isinstance(pattern, Destructure)
    return pattern.variant.fields_at(type_) if pattern.variant else type_.arguments


def _value(pattern: Equals, type_: Type) -> ast.expr:
    return literal(float(pattern.value) if type_ == FLOAT else pattern.value)


class Patterns:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    def bind(self, pattern: Pattern, type_: Type, value: ast.expr) -> None:
        """Binds a pattern that is known to match."""
        scope = self._scope
        if (
            isinstance(pattern, Local)
            and not pattern.assigned
            and isinstance(value, ast.Name)
            and scope.facts.is_stable(value)
        ):
            scope.places[pattern] = value
        elif (local := self._some_field(pattern, type_, value)) is not None:
            scope.places[local] = value
        elif isinstance(pattern, Local):
            scope.announce(name := scope.declare(pattern), type_)
            scope.emit(assignment(store(name), value))
            scope.open_cells()
        elif is_a(type_, TUPLE) and isinstance(pattern, Destructure):
            deferred: Deferred = []
            value = (
                value if isinstance(value, ast.Call | ast.Name | ast.Subscript) else scope.held(value, type_)
            )
            scope.emit(assignment(self.target(pattern, type_, deferred), value))
            self.finish(deferred)
        else:
            self.finish(self.components(pattern, type_, scope.held(value, type_)))

    def _some_field(self, pattern: Pattern, type_: Type, value: ast.expr) -> Local | None:
        """Gives the `x` of `(Some x)` if the field `value` can stand for it, so that no statement is needed.

        Inside a lambda it cannot, since mypy forgets there that the field is not `None`.
        """
        if (
            is_a(type_, OPTION)
            and not is_nullable(arguments_of(type_)[0])
            and self._scope.facts.is_stable(value)
        ):
            match value, parts_of(pattern):
                case ast.Attribute(), [Local(assigned=False) as local] if local not in self._scope.captured:
                    return local
        return None

    def target(self, pattern: Pattern, type_: Type, deferred: Deferred) -> ast.expr:
        """Gives the target of an assignment or a loop. `finish` must follow."""
        if isinstance(pattern, Local):
            return store(self._scope.declare(pattern))
        if isinstance(pattern, Destructure) and pattern.variant is None:
            pairs = zip(pattern.parts, arguments_of(type_), strict=True)
            return ast.Tuple([self.target(each, inner, deferred) for each, inner in pairs], STORE)
        return store(self._capture(pattern, type_, deferred))

    def finish(self, deferred: Deferred) -> None:
        self._scope.open_cells()
        for pattern, type_, value in deferred:
            if any(isinstance(each, Local) for each in _inside(pattern)):
                self.bind(pattern, type_, value)

    def match(
        self, subject: ast.expr, type_: Type, arms: Sequence[Arm], run: Callable[[Expression], None]
    ) -> None:
        """Adds the statements that choose among arms that cover every value."""
        scope, arms = self._scope, reachable(arms)
        has_classes = any(_needs_class(each) for pattern, _ in arms for each in _inside(pattern))
        is_short = len(arms) < 3 and not is_a(type_, TUPLE)
        if len(arms) == 1 and not has_classes:
            self.bind(arms[0][0], type_, subject)
            run(arms[0][1])
        elif not has_classes and (
            is_short or is_a(type_, OPTION) or (type_ == STRING and _takes_apart(arms))
        ):
            binders = [each for pattern, _ in arms for each in parts_of(pattern) if isinstance(each, Local)]
            stem = identifier(binders[0].name) if binders and is_a(type_, OPTION) else GENERATED + "value"
            self._choose(scope.held(subject, type_, stem), type_, arms, run)
        else:
            subject = (
                subject
                if isinstance(subject, ast.Name | ast.Tuple | ast.Subscript)
                else scope.held(subject, type_)
            )
            cases = self.cases(type_, arms, run, covers=True)
            scope.emit(ast.Match(subject, cases))

    def cases(
        self, type_: Type, arms: Sequence[Arm], run: Callable[[Expression], None], covers: bool
    ) -> list[ast.match_case]:
        """Makes the cases of a `match`. Those of a `try` need not cover every error, and pass others on."""
        cases = []
        for index, (pattern, body) in enumerate(arms, 1):
            guards: list[ast.expr] = []
            deferred: Deferred = []
            is_last = covers and index == len(arms)
            is_plain = not any(isinstance(each, Local) for each in _inside(pattern))
            is_checked = is_last and _is_provable(type_, arms)
            native = (
                _ANY
                if is_last and is_plain and not is_checked
                else self._native(pattern, type_, guards, deferred)
            )
            with self._scope.nested() as block:
                self.finish(deferred)
                run(body)
            guard = condition(self._scope.idioms.plain(ast.BoolOp(ast.And(), guards))) if guards else None
            cases.append(ast.match_case(native, guard, block))
        is_open = cases[-1].guard or not isinstance(cases[-1].pattern, ast.MatchAs)
        if is_open and not (covers and _is_provable(type_, arms)):
            impossible = quote("AssertionError('no case fits')") if covers else None
            cases.append(ast.match_case(_ANY, None, [ast.Raise(impossible, None)]))
        return cases

    def _choose(
        self, subject: ast.expr, type_: Type, arms: Sequence[Arm], run: Callable[[Expression], None]
    ) -> None:
        (pattern, body), *others = arms
        with self._scope.nested() as then:
            self.finish([(pattern, type_, subject)])
            run(body)
        if not others:
            self._scope.emit(*then)
            return
        with self._scope.nested() as otherwise:
            self._choose(subject, type_, others, run)
        tests = ast.BoolOp(ast.And(), [*self._tests(pattern, type_, subject)])
        self._scope.emit(ast.If(condition(self._scope.idioms.plain(tests)), then, otherwise))

    def components(self, pattern: Pattern, type_: Type, value: ast.expr) -> Deferred:
        """Pairs each part of a pattern with the expression that reads it from a value that matches."""
        if not (parts := parts_of(pattern)):
            return []
        values: list[ast.expr] = [part(value, index) for index in range(len(parts))]
        if isinstance(pattern, Items) and pattern.rest:
            values[-1] = ast.Subscript(value, ast.Slice(ast.Constant(len(pattern.first)), None, None), LOAD)
        elif is_a(type_, OPTION):
            values = [self._scope.idioms.plain(call(operation("from_some", arguments_of(type_)[0]), value))]
        elif isinstance(pattern, Destructure) and pattern.variant:
            values = [ast.Attribute(value, name, SAFE) for name in field_names(pattern.variant)]
        return list(zip(parts, _types_of(pattern, type_), values, strict=True))

    def _tests(self, pattern: Pattern, type_: Type, value: ast.expr) -> Iterator[ast.expr]:
        match pattern:
            case Equals() if type_ == BOOL:
                yield value if pattern.value else self._scope.idioms.negated(value)
            case Equals():
                yield self._scope.idioms.plain(ast.Compare(value, [ast.Eq()], [_value(pattern, type_)]))
            case Items(first=first, rest=rest):
                sign = {(0, False): "not xs", (1, True): "xs"}.get((len(first), rest is not None))
                yield quote(
                    sign or ("len(xs) >= n" if rest else "len(xs) == n"), xs=value, n=literal(len(first))
                )
            case Destructure(variant=variant) if variant and variant.owner is OPTION:
                test = quote("value is not None" if pattern.parts else "value is None", value=value)
                yield self._scope.idioms.plain(test)
            case Destructure(variant=variant) if variant and is_enumeration(variant.owner):
                member = self._scope.classes.constructor(variant)
                yield self._scope.idioms.plain(ast.Compare(value, [ast.Eq()], [member]))
        for component in self.components(pattern, type_, value):
            yield from self._tests(*component)

    def _capture(self, pattern: Pattern, type_: Type, deferred: Deferred) -> str:
        name = self._scope.variable(GENERATED + "item", type_)
        deferred.append((pattern, type_, load(name)))
        return name

    def _native(
        self, pattern: Pattern, type_: Type, guards: list[ast.expr], deferred: Deferred
    ) -> ast.pattern:
        match pattern:
            case Wildcard():
                return _ANY
            case Local():
                return ast.MatchAs(None, self._scope.declare(pattern))
            case Equals(value=bool(truth)):
                return ast.MatchSingleton(truth)
            case Equals(value=value) if isinstance(value, str) or math.isfinite(value):
                return ast.MatchValue(_value(pattern, type_))
            case Items(first=[], rest=None) if type_ == STRING:
                return ast.MatchValue(literal(""))
            case Equals() | Items() if not is_a(type_, LIST) or type_ == STRING:
                name = self._capture(pattern, type_, deferred)
                guards += self._tests(pattern, type_, load(name))
                return ast.MatchAs(None, name)
            case Items(first=first, rest=Items() as rest):
                return self._native(Items([*first, *rest.first], rest.rest), type_, guards, deferred)
        first_guard = len(guards)
        pairs = zip(parts_of(pattern), _types_of(pattern, type_), strict=True)
        parts = [self._native(each, inner, guards, deferred) for each, inner in pairs]
        if isinstance(pattern, Items) and pattern.rest:
            return ast.MatchSequence([*parts[:-1], ast.MatchStar(getattr(parts[-1], "name", None))])
        if not isinstance(pattern, Destructure) or (variant := pattern.variant) is None:
            return ast.MatchSequence(parts)
        if variant.owner is OPTION:
            return self._option(parts, arguments_of(type_)[0], guards, first_guard)
        if is_enumeration(variant.owner):
            return ast.MatchValue(self._scope.classes.constructor(variant))
        return ast.MatchClass(
            self._scope.classes.constructor(variant),
            parts if any(each is not _ANY for each in parts) else [],
            [],
            [],
        )

    def _option(
        self, parts: list[ast.pattern], item: Type, guards: list[ast.expr], first_guard: int
    ) -> ast.pattern:
        if not parts:
            return ast.MatchSingleton(None)
        if is_nullable(item):
            return ast.MatchClass(helper("Some"), parts, [], [])
        if not isinstance(parts[0], ast.MatchAs):
            return parts[0]
        name = parts[0].name or self._scope.variable(GENERATED + "item", item)
        guards.insert(first_guard, ast.Compare(load(name), [ast.IsNot()], [NONE]))
        return ast.MatchAs(None, name)


def _takes_apart(arms: Sequence[Arm]) -> bool:
    return any(isinstance(pattern, Items) and pattern.first for pattern, _ in arms)


def _is_provable(type_: Type, arms: Sequence[Arm]) -> bool:
    """Tells whether mypy can see that the arms cover every value, as each takes one whole constructor."""
    is_flat = all(
        isinstance(pattern, Destructure) and all(isinstance(each, Local | Wildcard) for each in pattern.parts)
        for pattern, _ in arms
    )
    return is_flat and not is_a(type_, OPTION) and type_ != ERROR
