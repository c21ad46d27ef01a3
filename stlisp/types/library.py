"""The standard names: special forms, built-in types, primitives and `stdlib/*.stl`.

Nothing is parsed until it is used. The files are indexed by the lines that start a definition in their first
column. A function's header is read when it is first named, and its body checked when it is first compiled.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from importlib.resources import files
from typing import NamedTuple

from stlisp.diagnostics import NOWHERE, Source
from stlisp.syntax.datum import Datum, Form, Symbol
from stlisp.syntax.reader import read, read_text
from stlisp.types.annotations import Header, TypeReader, split_docstring
from stlisp.types.checker import Checker
from stlisp.types.datatypes import DataType, complete
from stlisp.types.declarations import read_macro
from stlisp.types.definitions import Builtin, Function, Variable
from stlisp.types.finish import finish
from stlisp.types.forms.body import check_function, split_definition
from stlisp.types.namespace import Entry, Members, Namespace, TypeEntry, is_capitalised, members_of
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
    Type,
    TypeConstructor,
    substitute,
)
from stlisp.types.tree import Lambda

DEFINITION = re.compile(r"^\((define(?:-type|-record|-macro)?)\s+\(?([^\s()]+)", re.MULTILINE)
BUILT_IN_TYPES: dict[str, TypeEntry] = {
    **{term.constructor.name: term for term in (INT, FLOAT, BOOL, CHAR, VOID)},
    **{
        owner.name: owner
        for owner in (LIST, ARRAY, VECTOR, MATRIX, TUPLE, FUNCTION, OPTION, ERROR.constructor)
    },
    "String": STRING,
}


class _Excerpt(NamedTuple):
    """Where a definition is written."""

    keyword: str
    file: Source
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.file.text[self.start : self.end]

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


class Library:
    def __init__(self, builtins: Iterable[Builtin]) -> None:
        self.namespace = Namespace(self, in_library=True)
        self._builtins = {builtin.name: builtin for builtin in builtins}
        self._entries: dict[str, Entry] = dict(SPECIAL_FORMS)
        self._types = dict(BUILT_IN_TYPES)
        self._headers: dict[str, Header] = {}  # of primitives, by their text, which many share
        self._written: dict[str, _Excerpt] = {}
        self._written_types: dict[str, _Excerpt] = {}
        for file in standard_files():
            for name, excerpt in _excerpts(file):
                is_type = excerpt.keyword in ("define-type", "define-record")
                (self._written_types if is_type else self._written)[name] = excerpt

    def lookup(self, name: str) -> Entry | None:
        if name not in self._entries and (entry := self._load(name)):
            return self._entries.setdefault(name, entry)
        return self._entries.get(name)

    def supply(self, function: Function) -> None:
        """Adds a primitive that can be named but is never listed, so that no search takes it as a block."""
        self._entries[function.name] = function

    def lookup_type(self, name: str) -> TypeEntry | None:
        if name not in self._types and (excerpt := self._written_types.get(name)):
            datatype = DataType(excerpt.read(), excerpt.keyword == "define-record", self.namespace)
            self._types[name] = datatype.constructor
            complete([datatype], lambda step: step())
        return self._types.get(name)

    def names(self) -> list[str]:
        return self._names

    @cached_property
    def _names(self) -> list[str]:
        members = [member.name for owner in self._data_types("") for member in members_of(owner)]
        return [*SPECIAL_FORMS, *self._builtins, *self._written, *members]

    def type_names(self) -> list[str]:
        return [*BUILT_IN_TYPES, *self._written_types]

    def _data_types(self, word: str) -> list[TypeConstructor]:
        """Those whose definitions could have `word` in them."""
        names = [
            *BUILT_IN_TYPES,
            *(name for name, excerpt in self._written_types.items() if word in excerpt.text),
        ]
        return [owner for owner in map(self.lookup_type, names) if isinstance(owner, TypeConstructor)]

    def _load(self, name: str) -> Entry | None:
        if builtin := self._builtins.get(name):
            return self._primitive(builtin)
        if excerpt := self._written.get(name):
            source = excerpt.read()
            return (
                read_macro(source, self.namespace)
                if excerpt.keyword == "define-macro"
                else self._define(source)
            )
        if not is_capitalised(name) and not name.startswith("."):
            return None
        owners = self._data_types(name.removeprefix("."))
        members = tuple(member for owner in owners for member in members_of(owner) if member.name == name)
        return Members(members) if members else None

    def _primitive(self, builtin: Builtin) -> Function:
        if builtin.header not in self._headers:
            data = read_text(builtin.header, f"<{builtin.name}>")
            arrow = next(index for index, datum in enumerate(data) if isinstance(datum, Symbol))
            self._headers[builtin.header] = TypeReader(self.namespace).header(data[:arrow], data[arrow:])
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
        reader = TypeReader(self.namespace)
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
        return body


def _declared(name: str, header: Header, source: Datum | None) -> Function:
    span = source.span if source else NOWHERE
    scheme = header.scheme(span, "a library function")
    names = tuple(argument.name for argument in header.names)
    return Function(
        name, scheme, names, source=source, span=span, doc=split_docstring(header.body)[0], in_library=True
    )
