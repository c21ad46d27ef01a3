"""The place where an `evolve` stands: checks its options, its building blocks and, later, its winner."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from stlisp.syntax.datum import Datum, Form, Symbol
from stlisp.syntax.macros import key_of, symbols
from stlisp.types.annotations import TypeReader, name_in
from stlisp.types.checker import Checker, Mentions, Status
from stlisp.types.definitions import Function, Variable
from stlisp.types.finish import close, finish, settle
from stlisp.types.forms.binding import local_type
from stlisp.types.forms.body import check_function
from stlisp.types.inference import generalise
from stlisp.types.mismatch import Expected
from stlisp.types.namespace import LIBRARY_PREFIX, Entry, Member, Namespace
from stlisp.types.show import function_parts
from stlisp.types.special import SPECIAL_FORMS, items_of
from stlisp.types.terms import Parameter, Type
from stlisp.types.tree import Expression, Lambda, Local
from stlisp.types.unify import WEAK


class Checked(NamedTuple):
    expression: Expression
    parameters: tuple[Parameter, ...]


@dataclass
class Scope:
    source: Form
    namespace: Namespace
    mentions: Mentions

    def __post_init__(self) -> None:
        if len(self.source.items) < 2 or not items_of(self.source.items[1]):
            raise SPECIAL_FORMS["evolve"].malformed(self.source)
        name, *arguments = items_of(self.source.items[1])
        self.name = name_in(name)
        self.types = TypeReader(self.namespace)
        self._header = self.types.header(arguments, self.source.items[2:])
        self.types.introduce = None
        scheme = self._header.scheme(self.source.span, "evolve")
        names = tuple(argument.name for argument in self._header.names)
        self.function = Function(self.name.name, scheme, names, span=self.name.span, learned=True)
        *types, self.result = function_parts(scheme.type)
        self.arguments = [Local(name, term) for name, term in zip(names, types, strict=True)]
        self.parameters = scheme.parameters
        self.options = self._header.body

    def local_type(self, datum: Datum) -> Type:
        """A type that `locals` allows, whose variables are the signature's."""
        return local_type(self.types.read(datum), datum.span)

    def lookup(self, name: str | Symbol) -> Entry | None:
        return self.namespace.lookup(Symbol(name) if isinstance(name, str) else name)

    def name_for(self, meaning: Function | Variable | Member) -> str:
        """A name that means this in the function's body."""
        name = self.namespace.name_for(meaning)
        is_hidden = name in self.function.argument_names
        if is_hidden and isinstance(meaning, Member):
            return meaning.qualified_name
        return (
            LIBRARY_PREFIX + name
            if is_hidden and not isinstance(meaning, Member) and meaning.in_library
            else name
        )

    def library_name(self, name: str) -> str:
        """How the body writes a standard name, which the program or an argument may have shadowed."""
        meaning = self.lookup(LIBRARY_PREFIX + name)
        return self.name_for(meaning) if isinstance(meaning, Function | Variable) else name

    def expression(
        self, datum: Datum, expected: Type | None = None, why: str = "", locals: Sequence[Local] = ()
    ) -> Expression:
        """An option's value, in which the function may be used at any of its types. `why` names the value."""
        checker = Checker(self.namespace, datum, self.mentions)
        _bind_all(checker, locals)
        node = checker.check(datum, Expected(expected or checker.fresh(), why or "this"))
        finish(checker)
        return node

    def block(self, datum: Datum, expected: Type | None = None, locals: Sequence[Local] = ()) -> Checked:
        """A part of the body, with `?` for holes. What it or a hole leaves open becomes a parameter."""
        checker = self._body_checker(datum)
        for place in self.places_seen_by(datum):
            checker.bind(self._header.names[place], self.arguments[place])
        _bind_all(checker, locals)
        node = checker.check(datum, Expected(expected or checker.fresh()))
        settle(checker)
        visible: list[Expression | Local] = [
            node,
            *checker.holes,
            *(local for hole in checker.holes for local in hole.scope),
        ]
        parameters = generalise([part.type for part in visible], WEAK)
        close(checker)
        return Checked(node, parameters)

    def places_seen_by(self, datum: Datum) -> Sequence[int]:
        """Of the arguments that it names, or of all if it has a hole. A wide table has a block for each."""
        names = {symbol.name for symbol in symbols(datum)}
        if "?" in names:
            return range(len(self.arguments))
        return sorted(place for name in names for place in self._places.get(name, ()))

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for place, symbol in enumerate(self._header.names):
            places.setdefault(symbol.name, []).append(place)
        return places

    def body(self, datum: Datum) -> Lambda:
        """The function as it would be with this body."""
        return self._check_body(self._body_checker(datum), datum)

    def definition(self, datum: Datum) -> Form:
        """The `define` of the function with this body."""
        header = self.source.items[1 : len(self.source.items) - len(self.options)]
        return Form((Symbol("define"), *header, datum), self.source.span)

    def define(self, datum: Datum) -> None:
        """Gives the function its body and its source."""
        checker = self._body_checker(datum)
        self.function.body = self._check_body(checker, datum)
        self.function.source = self.definition(datum)
        self.function.uses = self.types.uses | checker.uses | {self.name: self.function}

    def again(self, datum: Datum) -> "Scope":
        """The same place, with a new function that has this body."""
        scope = Scope(self.source, self.namespace.copy(), self.mentions)
        scope.namespace.entries[key_of(self.name)] = scope.function
        scope.define(datum)
        return scope

    def _check_body(self, checker: Checker, datum: Datum) -> Lambda:
        header = replace(self._header, body=[datum])
        node = check_function(checker, self.function.name, header, self.function.scheme.type, self.source)
        finish(checker)
        return node

    def _body_checker(self, datum: Datum) -> Checker:
        checker = Checker(self.namespace, datum, self.mentions, self._status)
        checker.types.variables = dict(self.types.variables)
        return checker

    def _status(self, target: Function | Variable) -> Status:
        return Status.OPEN if target is self.function else Status.READY


def _bind_all(checker: Checker, locals: Sequence[Local]) -> None:
    for local in locals:
        checker.bind(Symbol(local.name), local)
