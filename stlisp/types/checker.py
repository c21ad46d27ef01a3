"""Checks the expressions of one top-level form, and makes their typed tree.

Names, literals and calls are checked here; every other form by its handler in `forms/`. A macro is expanded
when it is met, so a local variable hides a macro or a special form as it hides anything else.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from enum import Enum, auto
from functools import cached_property

from stlisp.diagnostics import Diagnostic, Error, Span, Stage
from stlisp.syntax.datum import Brackets, Char, Datum, Form, Literal, Symbol
from stlisp.syntax.macros import Expander, Macro, is_keyword, is_word, key_beside, key_of, symbols, within
from stlisp.syntax.printer import flat
from stlisp.types.annotations import TypeReader
from stlisp.types.definitions import Function, Variable
from stlisp.types.hints import counted, name_hint
from stlisp.types.inference import TOP, Inference
from stlisp.types.members import apply_member, arity_of, member_value
from stlisp.types.mismatch import Expected
from stlisp.types.namespace import LIBRARY_PREFIX, Entry, Members, Namespace
from stlisp.types.show import function_parts, header_data, show_type
from stlisp.types.special import SPECIAL_FORMS, SpecialForm, chained
from stlisp.types.terms import BOOL, CHAR, FLOAT, FUNCTION, STRING, VOID, Kind, Parameter, Scheme, Type
from stlisp.types.tree import (
    Assign,
    Call,
    Constant,
    Expression,
    FunctionReference,
    Hole,
    Local,
    LocalReference,
    VariableReference,
)
from stlisp.types.unify import Rigid, is_flexible

LITERAL_TYPES: dict[type, Type] = {bool: BOOL, float: FLOAT, Char: CHAR, str: STRING}
SETTER = re.compile(r"set-var-\d+")
Mentions = list[tuple[Function | Variable | Macro, ...]]


class Status(Enum):
    """How far a top-level definition has been checked."""

    READY = auto()
    OPEN = auto()  # it is being checked, so a use of it is recursive
    BROKEN = auto()  # it has an error, which is already reported


def _operands_of(keyword: str, data: Sequence[Datum]) -> list[Datum]:
    """The first operand of each form that starts with `keyword`."""
    forms = [part.items for datum in data for part in within(datum) if isinstance(part, Form)]
    return [items[1] for items in forms if len(items) > 1 and is_word(items[0], keyword)]


def assigned_names(data: Sequence[Datum]) -> set[str]:
    return {target.name for target in _operands_of("set!", data) if isinstance(target, Symbol)}


def _defined_inside(source: Datum) -> set[str]:
    return {symbol.name for target in _operands_of("define", [source]) for symbol in symbols(target)[:1]}


class Checker(Inference):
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
        self.types = TypeReader(namespace, introduce=self._rigid, uses=self.uses)
        self.earlier: dict[str, Entry] = {}  # in a variable's value, its name means what it meant before
        self.owner: Function | None = None
        self.generic_level = TOP  # of the innermost function that can be generic
        self.locals: dict[str, Local] = {}
        self.recursive_uses: list[FunctionReference] = []
        self.holes: list[Hole] = []
        self.last_checks: list[Callable[[], None]] = []
        self.uses_broken = False
        self._bindings: list[tuple[str, Local, Local | None]] = []
        self._expander = Expander()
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
        self._bindings.append((key, local, self.locals.get(key)))
        self.locals[key] = local
        return local

    @contextmanager
    def scope(self) -> Iterator[None]:
        size = len(self._bindings)
        yield
        while len(self._bindings) > size:
            key, _, hidden = self._bindings.pop()
            if hidden:
                self.locals[key] = hidden
            else:
                del self.locals[key]

    def meaning(self, symbol: Symbol) -> Local | Entry | None:
        if local := self.locals.get(key_of(symbol)):
            return local
        if self.namespace.imported and len(rivals := self.namespace.rivals(key_of(symbol))) > 1:
            related = tuple((rival.span, "defined here") for rival in rivals)
            message = f"{symbol.name} is ambiguous, as more than one import defines it"
            raise Error(Diagnostic(Stage.TYPE, message, symbol.span, related=related))
        if entry := self.earlier.get(key_of(symbol)) or self.namespace.lookup(symbol):
            self.uses[symbol] = entry
        return entry

    def head_of(self, datum: Datum) -> Local | Entry | None:
        if isinstance(datum, Form) and datum.items and isinstance(datum.items[0], Symbol):
            return self.meaning(datum.items[0])
        return None

    def infer(self, datum: Datum) -> Expression:
        return self.check(datum, Expected(self.fresh()))

    def check(self, datum: Datum, expected: Expected) -> Expression:
        if isinstance(datum, Symbol):
            return self._name(datum, expected)
        if isinstance(datum, Literal):
            return Constant(self.literal_type(datum, expected), datum.span, datum.value)
        if isinstance(datum, Brackets):
            return SPECIAL_FORMS["list"].handler(self, Form((datum, *datum.items), datum.span), expected)
        return self._form(datum, expected)

    def literal_type(self, literal: Literal, expected: Expected) -> Type:
        if type(literal.value) is int:
            return self.number(expected, literal.span)
        self.expect(term := LITERAL_TYPES[type(literal.value)], expected, literal.span)
        return term

    def _name(self, symbol: Symbol, expected: Expected) -> Expression:
        match meaning := self.meaning(symbol):
            case Local() | Variable() | Function():
                arity = arity_of(expected.type)
                if arity is not None and _takes_other_counts(meaning, arity):
                    return self.as_function(symbol, arity, expected)
                node = self.reference(meaning, symbol.span)
                self.expect(node.type, expected, symbol.span)
                return node
            case Members():
                return member_value(self, symbol, meaning, expected)
            case SpecialForm(is_value=True, operands=int(usual)):
                return self.as_function(symbol, arity_of(expected.type) or usual, expected)
            case SpecialForm() | Macro():
                shape = meaning.shapes[0] if isinstance(meaning, SpecialForm) else flat(meaning.pattern)
                raise Error.at(
                    Stage.SYNTAX,
                    f"{symbol.name} is a form, not a value",
                    symbol.span,
                    f"it is written {shape}",
                )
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
            hint = "a definition in a body can be used only below it, and in that body"
        elif self.namespace.lookup_type(symbol):
            hint = f"{symbol.name} is a type, not a value"
        else:
            hint = name_hint(symbol.name, sorted(known))
        return Error.at(Stage.TYPE, message, symbol.span, hint)

    def reference(self, target: Local | Variable | Function, span: Span) -> Expression:
        if isinstance(target, Local):
            term, instance = self.instance_of(Scheme(target.parameters, target.type), span)
            return LocalReference(term, span, target, instance)
        status = self.status(target)
        self.uses_broken |= status is Status.BROKEN
        if isinstance(target, Variable):
            return VariableReference(self.fresh() if status is Status.BROKEN else target.type, span, target)
        if status is Status.OPEN:
            self.recursive_uses.append(
                FunctionReference(target.scheme.type, span, target, target.scheme.parameters)
            )
            return self.recursive_uses[-1]
        term, instance = self.instance_of(target.scheme, span)
        return FunctionReference(term, span, target, instance)

    def as_function(self, symbol: Symbol, arity: int, expected: Expected) -> Expression:
        """A lambda that passes its arguments to something that can only be called."""
        span = symbol.span
        arguments = tuple(Symbol(f"argument {number}", span) for number in range(arity))
        body = Form((symbol, *arguments), span)
        return self.check(Form((Symbol(LIBRARY_PREFIX + "lambda"), Form(arguments), body), span), expected)

    def _form(self, form: Form, expected: Expected) -> Expression:
        if not form.items:
            raise Error.at(Stage.SYNTAX, "() means nothing", form.span, "the empty list is written []")
        head, arguments = form.items[0], form.items[1:]
        if not isinstance(head, Symbol):
            return self._call("this function", self.infer(head), form, expected)
        match meaning := self.meaning(head):
            case Function() if _takes_other_counts(meaning, len(arguments)):
                return self._variadic(meaning, form, expected)
            case Local(name=name) if not arguments and name.startswith("get-var-"):
                return self._name(head, expected)
            case Local() | Variable() | Function():
                return self._call(head.name, self.reference(meaning, head.span), form, expected)
            case SpecialForm():
                meaning.validate(form)
                return meaning.handler(self, form, expected)
            case Members():
                return apply_member(self, head, meaning, arguments, form.span, expected)
            case Macro():
                with self.expansion(meaning, form) as expanded:
                    return self.check(expanded, expected)
        if local := self._set_by(head):
            _count_arguments(head.name, 1, form)
            return self.assign(local, arguments[0], form.span, expected)
        return self._call(head.name, self.infer(head), form, expected)

    @contextmanager
    def expansion(self, macro: Macro, use: Form) -> Iterator[Datum]:
        expanded = self._expander.expand(macro, use, self._macro_depth)
        self._macro_depth += 1
        try:
            yield expanded
        except Error as error:
            first = error.diagnostics[0]
            if first.span is not use.span or first.related or macro.in_library:
                raise
            raise Error(replace(first, related=((macro.span, "in the expansion of this macro"),))) from None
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

    def _call(self, name: str, function: Expression, form: Form, expected: Expected) -> Expression:
        arguments = form.items[1:]
        *wanted, result = self._signature(function, len(arguments))
        _count_arguments(name, len(wanted), form, function)
        is_recursive = self.recursive_uses[-1:] == [function] and self.types.variables
        hint = "a recursive call keeps its types" if is_recursive else ""
        node = Call(result, form.span, function, self.arguments(name, arguments, wanted, hint))
        self.expect(result, expected, form.span)
        return node

    def _signature(self, function: Expression, count: int) -> Sequence[Type]:
        term = function.type
        if arity_of(term) is None:
            if not is_flexible(term) or isinstance(function, Constant):
                hint = "a list is written in brackets: [1 2 3]" if isinstance(function, Constant) else ""
                message = f"only a function can be called, but this is {show_type(term)}"
                raise Error.at(Stage.TYPE, message, function.span, hint)
            wanted = FUNCTION(*[self.fresh() for _ in range(count + 1)])
            self.expect(term, Expected(wanted, "what is called"), function.span)
            return wanted.arguments
        return function_parts(term)

    def arguments(
        self, name: str, data: Sequence[Datum], types: Sequence[Type], hint: str = ""
    ) -> list[Expression]:
        return [
            self.check(datum, Expected(term, f"argument {number} of {name}", hint=hint))
            for number, (datum, term) in enumerate(zip(data, types, strict=True), 1)
        ]

    def _variadic(self, function: Function, form: Form, expected: Expected) -> Expression:
        head, data = form.items[0], chained(form)
        if len(data) == 1:
            return self._call(function.name, self.library_reference("negate", head.span), form, expected)
        operator = self.reference(function, head.span)
        *_, operand, result = function_parts(operator.type)
        total, *rest = self.arguments(function.name, data, [operand] * len(data))
        for argument in rest:
            total = Call(result, form.span, operator, [total, argument])
        self.expect(result, expected, form.span)
        return total

    def library_reference(self, name: str, span: Span) -> Expression:
        function = self.namespace.library.lookup(name)
        if not isinstance(function, Function):
            raise Error.at(Stage.TYPE, f"{name.lstrip('%')} is not available here", span)
        return self.reference(function, span)

    def library_call(self, name: str, span: Span, *arguments: Expression) -> Expression:
        function = self.library_reference(name, span)
        *wanted, result = function_parts(function.type)
        for argument, term in zip(arguments, wanted, strict=True):
            self.expect(argument.type, Expected(term), argument.span)
        return Call(result, span, function, list(arguments))


def _is_variadic(meaning: object) -> bool:
    return isinstance(meaning, Function) and meaning.builtin is not None and meaning.builtin.variadic


def _takes_other_counts(meaning: Local | Variable | Function, count: int) -> bool:
    """Whether this is a function of two arguments that can be given `count` instead."""
    return (count > 2 or (count == 1 and meaning.name == "-")) and _is_variadic(meaning)


def _count_arguments(name: str, wanted: int, form: Form, function: Expression | None = None) -> None:
    given = len(form.items) - 1
    if given == wanted:
        return
    takes, hint = counted(wanted, "argument"), ""
    if isinstance(function, FunctionReference):
        callee = function.function
        takes = "2 or more arguments" if _is_variadic(callee) else takes
        hint = "it is called as " + flat(header_data(name, callee.argument_names, callee.scheme.type)[0])
    raise Error(
        Diagnostic(Stage.TYPE, f"{name} takes {takes}, but here it has {given}", form.span, hint=hint)
    )
