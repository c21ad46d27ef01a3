"""Checks the expressions of one top-level form, and makes their typed tree.

Names and literals are checked here, calls in `calls`, and special forms by their handlers in `forms/`.
A macro is expanded when it is met, so a local variable hides one, or a special form, as it hides anything.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from enum import Enum, auto
from functools import cached_property

from stlisp.diagnostics import Diagnostic, Error, Span, Stage
from stlisp.docstrings import help_text
from stlisp.syntax.datum import Brackets, Char, Datum, Form, Literal, Symbol
from stlisp.syntax.macros import Expander, Macro, is_keyword, is_word, key_beside, key_of, symbols, within
from stlisp.syntax.printer import flat
from stlisp.types.annotations import TypeReader
from stlisp.types.base_checker import BaseChecker
from stlisp.types.calls import arity_of, check_call, check_stretched, stretches_to, wrong_count
from stlisp.types.hints import name_hint
from stlisp.types.inference import TOP
from stlisp.types.members import apply_member, member_value
from stlisp.types.mismatch import Expected
from stlisp.types.namespace import LIBRARY_PREFIX, Entry, Members, Namespace
from stlisp.types.option_values import check_read_data, has_reading_options
from stlisp.types.special import SPECIAL_FORMS, SpecialForm
from stlisp.types.terms import BOOL, CHAR, FLOAT, STRING, VOID, Kind, Parameter, Scheme, Type
from stlisp.types.tree import (
    Assign,
    Constant,
    Expression,
    Function,
    FunctionReference,
    Hole,
    Local,
    LocalReference,
    Variable,
    VariableReference,
)
from stlisp.types.unify import Rigid

LITERAL_TYPES: dict[type, Type] = {bool: BOOL, float: FLOAT, Char: CHAR, str: STRING}
SETTER = re.compile(r"set-var-\d+")
Mentions = list[tuple[Function | Variable | Macro, ...]]


class Status(Enum):
    """Says how far a top-level definition has been checked."""

    READY = auto()
    OPEN = auto()  # it is being checked, so a use of it is recursive
    BROKEN = auto()  # it has an error, which is already reported


def _operands_of(keyword: str, data: Sequence[Datum]) -> list[Datum]:
    """Gives the first operand of each form that starts with `keyword`."""
    forms = [part.items for datum in data for part in within(datum) if isinstance(part, Form)]
    return [items[1] for items in forms if len(items) > 1 and is_word(items[0], keyword)]


def assigned_names(data: Sequence[Datum]) -> set[str]:
    return {target.name for target in _operands_of("set!", data) if isinstance(target, Symbol)}


def _defined_inside(source: Datum) -> set[str]:
    return {symbol.name for target in _operands_of("define", [source]) for symbol in symbols(target)[:1]}


def _not_a_value(symbol: Symbol, meaning: SpecialForm | Macro) -> Error:
    shape = meaning.shapes[0] if isinstance(meaning, SpecialForm) else flat(meaning.pattern)
    return Error.at(
        Stage.SYNTAX, f"{symbol.name} is a form, not a value", symbol.span, f"it is written {shape}"
    )


class _Scope:
    """Unbinds locals when a scope ends.

    `bindings` holds each one's key, itself, and the one that it hides.
    """

    def __init__(self, bindings: list[tuple[str, Local, Local | None]], visible: dict[str, Local]) -> None:
        self._bindings, self._visible = bindings, visible

    def __enter__(self) -> None:
        self._size = len(self._bindings)

    def __exit__(self, *_error: object) -> None:
        while len(self._bindings) > self._size:
            key, _, hidden = self._bindings.pop()
            if hidden:
                self._visible[key] = hidden
            else:
                del self._visible[key]


class Checker(BaseChecker):
    def __init__(
        self,
        namespace: Namespace,
        source: Datum,
        mentions: Mentions,
        status: Callable[[Function | Variable], Status] = lambda _: Status.READY,
    ) -> None:
        super().__init__()
        self.namespace, self.source, self.mentions, self.status = namespace, source, mentions, status
        self.uses: dict[Symbol, object] = {}
        self._local_uses: list[tuple[Symbol, Local]] = []
        namespace.record(self._local_uses)
        self.types = TypeReader(namespace, introduce=self._rigid, uses=self.uses)
        self.earlier: dict[str, Entry] = {}  # in a variable's value, its name means what it meant before
        self.owner: Function | None = None
        self.generic_level = TOP  # of the innermost function that can be generic
        self.locals: dict[str, Local] = {}
        self.recursive_uses: list[FunctionReference] = []
        self.holes: list[Hole] = []
        self.last_checks: list[Callable[[], None]] = []
        self.warnings: list[Diagnostic] | None = None  # None where nobody would read them
        self.uses_broken = False
        self.in_test = False  # where a failed `assert` shows values
        self._bindings: list[tuple[str, Local, Local | None]] = []
        self.expander = Expander()
        self._macro_depth = 0

    def _rigid(self, symbol: Symbol, kind: Kind) -> Type:
        owners = frozenset([self.owner] if self.owner and self.generic_level == TOP else [])
        rigid = Rigid(kind, self.generic_level, parameter=Parameter(symbol.name, kind), owners=owners)
        self.unknowns.append(rigid)
        return rigid

    @cached_property
    def assigned(self) -> set[str]:
        return assigned_names([self.source])

    def bind(self, symbol: Symbol, local: Local, name: str | None = None) -> Local:
        """Binds `symbol`, or `name` as if it were written there, until the end of the current scope."""
        key = key_of(symbol) if name is None else key_beside(symbol, name)
        self.uses.setdefault(symbol, local)
        self._local_uses.append((symbol if name is None else Symbol(name), local))
        self._bindings.append((key, local, self.locals.get(key)))
        self.locals[key] = local
        return local

    def scope(self) -> "_Scope":
        """Gives a context at whose end the locals that were bound in it are gone."""
        return _Scope(self._bindings, self.locals)

    def meaning(self, symbol: Symbol) -> Local | Entry | None:
        key = key_of(symbol)
        if local := self.locals.get(key):
            self._local_uses.append((symbol, local))
            return local
        if self.namespace.imported and len(rivals := self.namespace.rivals(key)) > 1:
            related = tuple((rival.span, "defined here") for rival in rivals)
            message = f"{symbol.name} is ambiguous, as more than one import defines it"
            raise Error(Diagnostic(Stage.TYPE, message, symbol.span, related=related))
        if entry := self.earlier.get(key) or self.namespace.lookup(symbol):
            self.uses[symbol] = entry
        return entry

    def head_of(self, datum: Datum) -> Local | Entry | None:
        if isinstance(datum, Form) and datum.items and isinstance(datum.items[0], Symbol):
            return self.meaning(datum.items[0])
        return None

    def check(self, datum: Datum, expected: Expected) -> Expression:
        if isinstance(datum, Symbol):
            return self._name(datum, expected)
        if isinstance(datum, Literal):
            return Constant(self.literal_type(datum, expected), datum.span, datum.value)
        if isinstance(datum, Brackets):
            return _HANDLERS["list"](self, Form((datum, *datum.items), datum.span), expected)
        return self._form(datum, expected)

    def literal_type(self, literal: Literal, expected: Expected) -> Type:
        if type(literal.value) is int:
            return self.number(expected, literal.span)
        self.expect(type_ := LITERAL_TYPES[type(literal.value)], expected, literal.span)
        return type_

    def _name(self, symbol: Symbol, expected: Expected) -> Expression:
        match meaning := self.meaning(symbol):
            case Local() | Variable() | Function():
                arity = arity_of(expected.type) if isinstance(meaning, Function) else None
                if arity is not None and stretches_to(meaning, arity):
                    return self.as_function(symbol, arity, expected)
                node = self.reference(meaning, symbol.span)
                self.expect(node.type, expected, symbol.span)
                return node
            case Members():
                return member_value(self, symbol, meaning, expected)
            case SpecialForm(is_value=True, operands=int(usual)):
                return self.as_function(symbol, arity_of(expected.type) or usual, expected)
            case SpecialForm() | Macro():
                raise _not_a_value(symbol, meaning)
        if symbol.name == "?":
            return self._hole(symbol, expected)
        if self._set_by(symbol):
            return self.as_function(symbol, 1, expected)
        raise self.undefined(symbol)

    def _hole(self, symbol: Symbol, expected: Expected) -> Hole:
        visible = [
            local for key, local, _ in self._bindings if key == local.name and self.locals[key] is local
        ]
        self.holes.append(Hole(expected.type, symbol.span, symbol, visible))
        return self.holes[-1]

    def undefined(self, symbol: Symbol) -> Error:
        if is_keyword(symbol) or symbol.name in ("else", "_"):
            return Error.at(Stage.SYNTAX, f"{symbol.name} cannot stand here", symbol.span)
        if symbol.name.startswith("."):
            message = f"no record has a field named {symbol.name[1:]}"
        else:
            message = f"{symbol.name} is not defined"
        known = {*(local.name for local in self.locals.values()), *self.namespace.names()}
        if symbol.name in known:
            hint = f"a macro and its user each have their own {symbol.name}: pass the name to the macro"
        elif symbol.name in _defined_inside(self.source):
            hint = "a definition in a body is seen below it, and a function by the others in that body too"
        elif self.namespace.lookup_type(symbol):
            hint = f"{symbol.name} is a type, not a value"
        else:
            is_field = symbol.name.startswith(".")  # which nobody writes for a constructor
            hint = name_hint(
                symbol.name, sorted(each for each in known if not (is_field and each[0].isupper()))
            )
        return Error.at(Stage.TYPE, message, symbol.span, hint)

    def reference(self, target: Local | Variable | Function, span: Span) -> Expression:
        if isinstance(target, Local):
            if not target.parameters:
                return LocalReference(target.type, span, target)
            type_, instance = self.instance_of(Scheme(target.parameters, target.type), span)
            return LocalReference(type_, span, target, instance)
        status = self.status(target)
        self.uses_broken |= status is Status.BROKEN
        if isinstance(target, Variable):
            return VariableReference(self.fresh() if status is Status.BROKEN else target.type, span, target)
        if status is Status.OPEN:
            use = FunctionReference(target.scheme.type, span, target, target.scheme.parameters)
            self.recursive_uses.append(use)
            return use
        type_, instance = self.instance_of(target.scheme, span)
        return FunctionReference(type_, span, target, instance)

    def as_function(self, symbol: Symbol, arity: int, expected: Expected) -> Expression:
        """Eta-expands something that can only be called: `Some` becomes `(lambda (x) (Some x))`."""
        span = symbol.span
        arguments = tuple(Symbol(f"argument {number}", span) for number in range(arity))
        body = Form((symbol, *arguments), span)
        return self.check(
            Form((Symbol(LIBRARY_PREFIX + "lambda", span), Form(arguments, span), body), span), expected
        )

    def _form(self, form: Form, expected: Expected) -> Expression:
        if not form.items:
            raise Error.at(Stage.SYNTAX, "() means nothing", form.span, "the empty list is written []")
        head, arguments = form.items[0], form.items[1:]
        if not isinstance(head, Symbol):
            return check_call(self, "this function", self.infer(head), form, expected)
        match meaning := self.meaning(head):
            case Function() if stretches_to(meaning, len(arguments)):
                return check_stretched(self, meaning, form, expected)
            case Function() if has_reading_options(meaning, arguments):
                return check_read_data(self, form, expected)
            case Local(name=name) if not arguments and name.startswith("get-var-"):
                return self._name(head, expected)
            case Local() | Variable() | Function():
                return check_call(self, head.name, self.reference(meaning, head.span), form, expected)
            case SpecialForm():
                meaning.validate(form)
                return _HANDLERS[meaning.name](self, form, expected)
            case Members():
                return apply_member(self, head, meaning, arguments, form.span, expected)
            case Macro():
                with self.expansion(meaning, form) as expanded:
                    return self.check(expanded, expected)
        if local := self._set_by(head):
            if len(arguments) != 1:
                raise wrong_count(head.name, "1 argument", len(arguments), form.span)
            return self.assign(local, arguments[0], form.span, expected)
        return check_call(self, head.name, self.infer(head), form, expected)

    @contextmanager
    def expansion(self, macro: Macro, use: Form) -> Iterator[Datum]:
        expanded = self.expander.expand(macro, use, self._macro_depth)
        self._macro_depth += 1
        yield expanded
        self._macro_depth -= 1

    def _set_by(self, symbol: Symbol) -> Local | None:
        is_setter = SETTER.fullmatch(symbol.name)
        return self.locals.get(key_beside(symbol, "g" + symbol.name[1:])) if is_setter else None

    def assign(self, target: Local | Variable, value: Datum, span: Span, expected: Expected) -> Expression:
        wanted = Expected(self.reference(target, span).type, f"a value for {target.name}")
        node = Assign(VOID, span, target, self.check(value, wanted))
        if isinstance(target, Local):
            target.assigned = True
        self.expect(VOID, expected, span)
        return node


Handler = Callable[[Checker, Form, Expected], Expression]
_HANDLERS: dict[str, Handler] = {}


def special(
    *shapes: str, operands: int | None = None, is_value: bool = False
) -> Callable[[Handler], Handler]:
    """Declares a special form on its handler, whose docstring is its help."""

    def declare(handler: Handler) -> Handler:
        name = shapes[0].strip("()").split()[0]
        SPECIAL_FORMS[name] = SpecialForm(name, shapes, help_text(handler), operands, is_value)
        _HANDLERS[name] = handler
        return handler

    return declare
