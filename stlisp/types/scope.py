"""Checks the options, the building blocks and later the winner of an `evolve`, where that form stands.

Blocks and bodies are written in the names of `private_names`. Options and definitions are in the user's.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from stlisp.syntax.datum import Datum, Form, Symbol
from stlisp.syntax.macros import Alias, key_of, symbol_names, symbols, with_symbols
from stlisp.syntax.reader import read
from stlisp.types.annotations import TypeReader, name_in
from stlisp.types.checker import Checker, Mentions, Status
from stlisp.types.finish import close, finish, settle
from stlisp.types.forms.binding import local_type
from stlisp.types.forms.body import check_function
from stlisp.types.inference import generalise
from stlisp.types.mismatch import Expected
from stlisp.types.namespace import LIBRARY_PREFIX, Entry, Member, Members, Namespace
from stlisp.types.private_names import PrivateNames, needs_private_name
from stlisp.types.show import function_parts
from stlisp.types.special import SPECIAL_FORMS, items_of
from stlisp.types.terms import Parameter, Type, is_function, resolve
from stlisp.types.tree import Expression, Function, Lambda, Local, Variable
from stlisp.types.unify import WEAK


class Checked(NamedTuple):
    expression: Expression
    parameters: tuple[Parameter, ...]


class _BodyContext(NamedTuple):
    names: PrivateNames
    namespace: Namespace
    own_name: str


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
        self.declared_arguments = [Local(name, type_) for name, type_ in zip(names, types, strict=True)]
        self._names, self._spelt = PrivateNames(), symbol_names(self.source)
        self.arguments = [
            Local(self._private_name(symbol, is_function(type_)), type_)
            for symbol, type_ in zip(self._header.names, types, strict=True)
        ]
        self._positions = {argument.name: position for position, argument in enumerate(self.arguments)}
        self.parameters = scheme.parameters
        self.options = self._header.body
        self._recorded: list[dict[Symbol, object]] | None = None

    @contextmanager
    def recording(self) -> Iterator[dict[Symbol, object]]:
        """Gives a table that afterwards says what the names that were checked meanwhile mean."""
        uses: dict[Symbol, object] = {}
        recorded = self._recorded = []
        try:
            yield uses
        finally:
            self._recorded = None
        for each in (*recorded, self.types.uses):
            uses |= each
        uses[self.name] = self.function
        if self._names:  # a private name is another symbol, at the same place
            by_place = {each.span: meaning for each, meaning in uses.items() if not isinstance(each, Alias)}
            uses |= {each: by_place[each.span] for each in symbols(self.source) if each.span in by_place}

    def _record(self, uses: dict[Symbol, object]) -> None:
        if self._recorded is not None:
            self._recorded.append(uses)

    def local_type(self, datum: Datum) -> Type:
        """Reads a type that `locals` allows, whose variables are the signature's."""
        return local_type(self.types.read(datum), datum.span)

    def _private_name(self, symbol: Symbol, is_callable: bool) -> str:
        if not needs_private_name(symbol):
            return symbol.name
        return self._names.add(symbol, is_callable, self._spelt.union(self.namespace.entries))

    @cached_property
    def _context(self) -> _BodyContext:
        """Renames the definitions that hide forms.

        It waits for the whole text, since a later one may do so too.
        """
        entries, own_name = dict(self.namespace.entries), self.name.name
        for key, entry in self.namespace.entries.items():
            symbol = self.name if key == key_of(self.name) else Symbol(key)
            if needs_private_name(symbol) and not isinstance(entry, Members):
                is_callable = not isinstance(entry, Variable) or is_function(resolve(entry.type))
                entries[name := self._private_name(symbol, is_callable)] = entry
                own_name = name if symbol is self.name else own_name
                if key == symbol.name:
                    del entries[key]
        return _BodyContext(self._names, replace(self.namespace, entries=entries), own_name)

    @property
    def own_name(self) -> str:
        """Gives the name by which the body calls the function itself."""
        return self._context.own_name

    def to_private(self, datum: Datum) -> Datum:
        return self._context.names.to_private(datum)

    def to_public(self, datum: Datum) -> Datum:
        return self._context.names.to_public(datum)

    def lookup(self, name: str | Symbol) -> Entry | None:
        """Gives what one of the user's names means outside the function."""
        return self.namespace.lookup(Symbol(name) if isinstance(name, str) else name)

    def lookup_private(self, symbol: Symbol) -> Entry | None:
        """Gives what a name in the body means, if it is no argument's."""
        if meaning := self._context.namespace.lookup(symbol):
            self._record({symbol: meaning})
        return meaning

    def name_for(self, meaning: Function | Variable | Member) -> str:
        """Gives a name that means this in the function's body."""
        name = self._context.namespace.name_for(meaning)
        if not self.is_argument(name):
            return name
        if isinstance(meaning, Member):
            return meaning.qualified_name
        return LIBRARY_PREFIX + name if meaning.in_library else name

    def library_name(self, name: str) -> str:
        """Gives the body's way to write a standard name, which the program or an argument may have hidden."""
        meaning = self.lookup(LIBRARY_PREFIX + name)
        return self.name_for(meaning) if isinstance(meaning, Function | Variable) else name

    def constant(self, shown: Datum) -> Datum:
        """Rewrites what `show` gave, so that no argument or definition hides a name in it."""

        def unhidden(symbol: Symbol) -> Symbol:
            meaning = self.lookup_private(symbol)
            if not isinstance(meaning, Members):
                return Symbol(self.library_name(symbol.name))
            is_hidden = self.is_argument(symbol.name)
            return (
                Symbol(meaning.members[-1].qualified_name) if is_hidden else symbol
            )  # the user's comes last

        return with_symbols(shown, unhidden)

    def option(self, datum: Datum, expected: Type | None = None, why: str = "this") -> Expression:
        """Checks an option's value, in which the function may be used at any of its types."""
        checker = Checker(self.namespace, datum, self.mentions)
        self._record(checker.uses)
        node = checker.check(datum, Expected(expected or checker.fresh(), why))
        finish(checker)
        return node

    def expression(self, datum: Datum, locals: Sequence[Local] = ()) -> Expression:
        """Checks an expression of the search's own, which sees `locals` in place of the arguments."""
        checker = Checker(self._context.namespace, datum, self.mentions)
        _bind_all(checker, locals)
        node = checker.infer(datum)
        finish(checker)
        return node

    def block(self, datum: Datum, expected: Type | None = None, locals: Sequence[Local] = ()) -> Checked:
        """Checks a part of the body, with `?` for holes.

        What it or a hole leaves open becomes a parameter.
        """
        checker = self._body_checker(datum, self._context.namespace)
        _bind_all(checker, [*(self.arguments[place] for place in self.places_seen_by(datum)), *locals])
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

    def is_argument(self, name: str) -> bool:
        return name in self._positions

    def places_seen_by(self, datum: Datum) -> Sequence[int]:
        """Gives the positions of the arguments that a block names, or of all if it has a hole.

        A wide table has a block for each argument, so binding all of them in each would take too long.
        """
        names = symbol_names(datum)
        if "?" in names:
            return range(len(self.arguments))
        return sorted(self._positions[name] for name in names if self.is_argument(name))

    def body(self, datum: Datum) -> Lambda:
        """Checks the function as it would be with this body."""
        names = [Symbol(argument.name) for argument in self.arguments]
        return self._check_body(self._body_checker(datum, self._context.namespace), names, datum)

    @property
    def is_written(self) -> bool:
        """Tells whether the form stands in its text as it was checked, and no macro has made it."""
        span = self.source.span
        [written] = read(span.source, span.start, span.end)
        return [each.span for each in items_of(written)] == [each.span for each in self.source.items]

    def is_written_at(self, offset: int) -> bool:
        return self.source.span.start <= offset <= self.source.span.end and self.is_written

    def definition(self, datum: Datum) -> Form:
        """Makes the `define` of the function with this body."""
        header = self.source.items[1 : len(self.source.items) - len(self.options)]
        return Form((Symbol("define"), *header, self.to_public(datum)), self.source.span)

    def define(self, datum: Datum) -> None:
        """Gives the function its body and its source."""
        source = self.definition(datum)
        checker = self._body_checker(source.items[-1], self.namespace)
        self.function.body = self._check_body(checker, self._header.names, source.items[-1])
        self.function.source = source
        self.function.uses = self.types.uses | checker.uses | {self.name: self.function}

    def again(self, datum: Datum) -> "Scope":
        """Makes a scope at the same place, with a new function that has this body."""
        scope = Scope(self.source, self.namespace.copy(), self.mentions)
        scope.namespace.entries[key_of(self.name)] = scope.function
        scope.define(datum)
        return scope

    def _check_body(self, checker: Checker, names: list[Symbol], datum: Datum) -> Lambda:
        header = replace(self._header, names=names, body=[datum])
        node = check_function(checker, self.function.name, header, self.function.scheme.type, self.source)
        finish(checker)
        return node

    def _body_checker(self, datum: Datum, namespace: Namespace) -> Checker:
        checker = Checker(namespace, datum, self.mentions, self._status)
        checker.types.variables = dict(self.types.variables)
        self._record(checker.uses)
        return checker

    def _status(self, target: Function | Variable) -> Status:
        return Status.OPEN if target is self.function else Status.READY


def _bind_all(checker: Checker, locals: Sequence[Local]) -> None:
    for local in locals:
        checker.bind(Symbol(local.name), local)
