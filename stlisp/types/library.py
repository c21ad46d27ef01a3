"""Holds the standard names: special forms, built-in types, primitives and `stdlib/*.stl`.

Nothing is parsed until it is used. The files are indexed by the lines that start a definition in their first
column. A function's header is read when it is first named, and its body checked when it is first compiled.
What has been checked never changes, so all the sessions of a process share it, from any thread: the first
result to be stored is the one that everybody gets.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache, partial
from importlib.resources import files
from typing import NamedTuple

from stlisp.diagnostics import NOWHERE, Source
from stlisp.syntax.datum import Datum, Form, Symbol
from stlisp.syntax.reader import read, read_text
from stlisp.types.annotations import Header, TypeReader, split_docstring
from stlisp.types.checker import Checker
from stlisp.types.datatypes import DataType, complete
from stlisp.types.declarations import read_macro
from stlisp.types.finish import finish
from stlisp.types.forms.body import check_function, split_definition
from stlisp.types.namespace import Entry, Member, Members, Namespace, TypeEntry, members_of
from stlisp.types.special import SPECIAL_FORMS
from stlisp.types.terms import (
    ARRAY,
    BOOL,
    CHAR,
    ERROR,
    FLOAT,
    FUNCTION,
    INT,
    LIST,
    MATRIX,
    OPTION,
    STRING,
    TUPLE,
    VECTOR,
    VOID,
    Parameter,
    Type,
    TypeConstructor,
    substitute,
)
from stlisp.types.tree import Builtin, Function, Lambda, Variable

DEFINITION = re.compile(r"^\((define(?:-type|-record|-macro)?)\s+\(?([^\s()]+)", re.MULTILINE)
_TYPE_KEYWORDS = "define-type", "define-record"
BUILT_IN_TYPES: dict[str, TypeEntry] = {
    **{type_.constructor.name: type_ for type_ in (INT, FLOAT, BOOL, CHAR, VOID)},
    **{
        owner.name: owner
        for owner in (LIST, ARRAY, VECTOR, MATRIX, TUPLE, FUNCTION, OPTION, ERROR.constructor)
    },
    "String": STRING,
}
_parameter = cache(Parameter)


class _Excerpt(NamedTuple):
    """Says where a definition is written."""

    keyword: str
    file: Source
    start: int
    end: int

    def read(self) -> Form:
        datum = read(self.file, self.start, self.end)[0]
        assert isinstance(datum, Form)
        return datum


def standard_files() -> list[Source]:
    paths = sorted(files("stlisp.stdlib").iterdir(), key=lambda path: path.name)
    return [
        Source(f"stdlib/{p.name}", p.read_text(encoding="utf-8")) for p in paths if p.name.endswith(".stl")
    ]


def _excerpts(file: Source) -> Iterator[tuple[str, _Excerpt]]:
    starts = list(DEFINITION.finditer(file.text))
    ends = [*(start.start() for start in starts[1:]), len(file.text)]
    for start, end in zip(starts, ends, strict=False):
        yield start[2], _Excerpt(start[1], file, start.start(), end)


class Standard:
    """Holds the standard names that are the same in every session."""

    def __init__(self, builtins: Iterable[Builtin]) -> None:
        self.namespace = Namespace(self, in_library=True)
        self._builtins = {builtin.name: builtin for builtin in builtins}
        self._entries: dict[str, Entry] = dict(SPECIAL_FORMS)
        self._types = dict(BUILT_IN_TYPES)
        self._headers: dict[str, Header] = {}  # of primitives, by their text, which many share
        self._bodies: dict[Function, Lambda] = {}
        excerpts = [pair for file in standard_files() for pair in _excerpts(file)]
        self._written = {name: each for name, each in excerpts if each.keyword not in _TYPE_KEYWORDS}
        self._names = [*SPECIAL_FORMS, *self._builtins, *self._written]
        self._define_types([each for _, each in excerpts if each.keyword in _TYPE_KEYWORDS])

    def lookup(self, name: str) -> Entry | None:
        if name not in self._entries and (entry := self._load(name)):
            return self._entries.setdefault(name, entry)
        return self._entries.get(name)

    def lookup_type(self, name: str) -> TypeEntry | None:
        return self._types.get(name)

    def names(self) -> Iterable[str]:
        return self._names

    def type_names(self) -> Iterable[str]:
        return self._types

    def _define_types(self, excerpts: list[_Excerpt]) -> None:
        written = [
            DataType(each.read(), each.keyword == "define-record", self.namespace) for each in excerpts
        ]
        self._types |= {datatype.name.name: datatype.constructor for datatype in written}
        complete(written, lambda step: step())
        members: dict[str, list[Member]] = {}
        for owner in self._types.values():
            for member in members_of(owner if isinstance(owner, TypeConstructor) else owner.constructor):
                members.setdefault(member.name, []).append(member)
        self._entries |= {name: Members(tuple(sharers)) for name, sharers in members.items()}
        self._names += members

    def _load(self, name: str) -> Entry | None:
        if builtin := self._builtins.get(name):
            return self.primitive(builtin)
        if not (excerpt := self._written.get(name)):
            return None
        source = excerpt.read()
        return (
            read_macro(source, self.namespace) if excerpt.keyword == "define-macro" else self._define(source)
        )

    def _reader(self) -> TypeReader:
        """Makes a reader for which every `t` is one parameter, so that like headers are equal types."""
        return TypeReader(self.namespace, introduce=lambda symbol, kind: _parameter(symbol.name, kind))

    def primitive(self, builtin: Builtin) -> Function:
        if builtin.header not in self._headers:
            data = read_text(builtin.header, f"<{builtin.name}>")
            arrow = next(index for index, datum in enumerate(data) if isinstance(datum, Symbol))
            self._headers[builtin.header] = self._reader().header(data[:arrow], data[arrow:])
        function = _declared(builtin.name, self._headers[builtin.header], None)
        function.builtin, function.doc = builtin, builtin.doc
        return function

    def _define(self, source: Form) -> Function | Variable:
        name, arguments, rest = split_definition(source)
        if arguments is None:
            checker = Checker(self.namespace, source, [])
            value = checker.infer(rest[-1])
            finish(checker)
            doc = split_docstring(rest)[0]
            return Variable(
                name.name, substitute(value.type, {}), source, name.span, doc, value, in_library=True
            )
        reader = self._reader()
        header = reader.header(arguments, rest)
        function = _declared(name.name, header, source)
        function.check_body = partial(self._check_body, function, header, reader.variables, source)
        return function

    def _check_body(
        self, function: Function, header: Header, variables: dict[str, Type], source: Form
    ) -> Lambda:
        checker = Checker(self.namespace, source, [])
        checker.types.variables = dict(variables)
        body = check_function(checker, function.name, header, function.scheme.type, source)
        finish(checker)
        return self._bodies.setdefault(function, body)


class Library:
    """Holds the standard names as one session sees them, with primitives of its own."""

    def __init__(self, standard: Standard, builtins: Iterable[Builtin]) -> None:
        self.namespace = standard.namespace
        self._standard = standard
        self._own = {builtin.name: standard.primitive(builtin) for builtin in builtins}

    def supply(self, function: Function) -> None:
        """Adds a primitive that can be named but is never listed, so that no search takes it as a block."""
        self._own[function.name] = function

    def lookup(self, name: str) -> Entry | None:
        return self._own.get(name) or self._standard.lookup(name)

    def lookup_type(self, name: str) -> TypeEntry | None:
        return self._standard.lookup_type(name)

    def names(self) -> Iterable[str]:
        return self._standard.names()

    def type_names(self) -> Iterable[str]:
        return self._standard.type_names()


def _declared(name: str, header: Header, source: Datum | None) -> Function:
    span = source.span if source else NOWHERE
    scheme = header.scheme(span, "a library function")
    names = tuple(argument.name for argument in header.names)
    return Function(
        name, scheme, names, source=source, span=span, doc=split_docstring(header.body)[0], in_library=True
    )
