"""Translates `read-data` and `write-data`, by deriving the conversions between cells and values from types.

Each type of the user's gets a function, since it may hold itself.
"""

import ast
from collections.abc import Callable, Sequence
from typing import Protocol

from stlisp.data.convert import record_variant
from stlisp.diagnostics import Error, Span, Stage
from stlisp.export.python.classes import Classes, field_names
from stlisp.export.python.helpers import helper
from stlisp.export.python.idioms import GENERATED, Idioms
from stlisp.export.python.library import operation
from stlisp.export.python.representation import has_classes, is_enumeration, is_nullable
from stlisp.export.python.syntax import (
    LOAD,
    NONE,
    SAFE,
    STORE,
    Block,
    assignment,
    call,
    definition,
    fresh,
    identifier,
    literal,
    load,
    parameters,
    parsed,
    part,
    quote,
    store,
)
from stlisp.machine.tables import is_date, is_map, is_set
from stlisp.types.show import show_type
from stlisp.types.terms import (
    ARRAY,
    BOOL,
    CHAR,
    FLOAT,
    INT,
    LIST,
    MATRIX,
    OPTION,
    STRING,
    TUPLE,
    Applied,
    Dimension,
    Type,
    Variant,
    arguments_of,
    is_a,
    is_tensor,
)

_READERS: dict[Type, str] = {INT: "int", FLOAT: "float", BOOL: "bool", CHAR: "char", STRING: "text"}
_OPTIONS: dict[str, Callable[[object], bool]] = {
    ":encoding": lambda _: True,
    ":separator": lambda value: value not in ("space", "none", " "),
    ":totals": lambda value: value == "keep",
}


class Context(Protocol):
    """Supplies what the conversions need of the whole module."""

    idioms: Idioms
    classes: Classes

    def standard(self, name: str, types: Sequence[Type], *operands: ast.expr) -> ast.expr: ...
    def add(self, function: ast.FunctionDef) -> None: ...


def _unfit(why: str) -> ast.expr:
    return call(helper("unfit"), literal(why))


class _Conversions:
    def __init__(self, context: Context) -> None:
        self._context, self._classes = context, context.classes
        self._names: dict[Type, str] = {}

    def _each(self, convert: Callable[[ast.expr], ast.expr], items: ast.expr) -> ast.expr:
        x = fresh(GENERATED + "item")
        result: ast.expr = self._context.idioms.plain(
            ast.ListComp(convert(load(x)), [ast.comprehension(store(x), items, [], 0)])
        )
        return result

    def _defined(
        self, type_: Type, stem: str, taken: ast.expr, result: ast.expr, body: Callable[[ast.expr], Block]
    ) -> ast.expr:
        if type_ not in self._names:
            name, x = fresh(stem), fresh("value")
            self._names[type_] = name
            self._context.add(definition(name, parameters([x], {x: taken}), body(load(x)), result))
        return load(self._names[type_])


class Writing(_Conversions):
    def call(self, row: Type, path: ast.expr, records: ast.expr) -> ast.expr:
        if not isinstance(row, Applied) or not (variant := record_variant(row)) or not variant.fields:
            return _unfit(f"a file is written from records with fields, but {show_type(row)} is not one")
        x = fresh("row")
        columns: list[ast.expr] = [
            ast.Lambda(parameters([x]), cell) for cell in self._cells(variant, row, load(x))
        ]
        return call(helper("write_data"), path, records, _object(variant, columns))

    def _cell(self, type_: Type, value: ast.expr) -> ast.expr:
        if type_ == FLOAT or is_date(type_):
            return call(helper("finite_cell" if type_ == FLOAT else "show_date"), value)
        if type_ in _READERS:
            return value
        inner = arguments_of(type_) if isinstance(type_, Applied) else ()
        if is_a(type_, LIST, ARRAY) or is_set(type_):
            items = self._context.standard("set->list", inner, value) if is_set(type_) else value
            return self._each(lambda x: self._cell(inner[0], x), items)
        if is_tensor(type_):
            return self._cell(
                LIST(LIST(FLOAT) if is_a(type_, MATRIX) else FLOAT), quote("v.tolist()", v=value)
            )
        if is_a(type_, TUPLE):
            return ast.List([self._cell(each, part(value, at)) for at, each in enumerate(inner)], LOAD)
        if is_map(type_):
            pairs = self._context.standard("map->list", inner, value)
            if inner[0] != STRING:
                return self._cell(LIST(TUPLE(*inner)), pairs)
            key, item = fresh("key"), fresh("item")
            loop = ast.comprehension(ast.Tuple([store(key), store(item)], STORE), pairs, [], 0)
            return ast.DictComp(load(key), self._cell(inner[1], load(item)), [loop])
        if is_a(type_, OPTION):
            held = ast.Attribute(value, "value", SAFE) if is_nullable(inner[0]) else value
            cell = self._cell(inner[0], held)
            cell = cell if held is value else call(helper("present_cell"), cell)
            return value if cell is value else quote("None if v is None else cell", v=value, cell=cell)
        if not isinstance(type_, Applied) or not has_classes(type_):
            return _unfit(f"a value of the type {show_type(type_)}")
        if is_enumeration(type_.constructor):
            return ast.Attribute(value, "value", SAFE)
        stem, taken = f"{identifier(type_.constructor.name).lower()}_cell", self._classes.annotation(type_)
        return call(self._defined(type_, stem, taken, load("object"), lambda x: self._body(type_, x)), value)

    def _cells(self, variant: Variant, type_: Applied, value: ast.expr) -> list[ast.expr]:
        fields = zip(field_names(variant), variant.fields_at(type_), strict=True)
        return [self._cell(each, ast.Attribute(value, name, SAFE)) for name, each in fields]

    def _body(self, type_: Applied, value: ast.expr) -> Block:
        body: Block = []
        for variant in type_.constructor.variants:
            cells, name = self._cells(variant, type_, value), literal(variant.name)
            if variant.field_names is not None:
                cell = _object(variant, cells)
            else:
                cell = ast.Dict([name], [ast.List(cells, LOAD) if cells[1:] else cells[0]]) if cells else name
            test = call("isinstance", value, self._classes.constructor(variant))
            is_last = variant is type_.constructor.variants[-1]
            body.append(ast.Return(cell) if is_last else ast.If(test, [ast.Return(cell)], []))
        return body


def _object(record: Variant, values: list[ast.expr]) -> ast.expr:
    return ast.Dict([*map(literal, record.field_names or ())], values)


class Reading(_Conversions):
    def call(self, row: Type, span: Span, path: ast.expr, *options: ast.expr) -> ast.expr:
        if not record_variant(row):
            return _unfit(f"a file is read as a list of records, but {show_type(row)} is not a record")
        return call(
            helper("read_data"), path, self._reader(row), *([_options(span, *options)] if options else [])
        )

    def _reader(self, type_: Type) -> ast.expr:
        return self._context.idioms.closure([cell := fresh("cell")], self._value(type_, load(cell)))

    def _value(self, type_: Type, cell: ast.expr) -> ast.expr:
        if type_ in _READERS or is_date(type_):
            return call(helper(f"read_{_READERS.get(type_, 'date')}"), cell)
        inner, standard = arguments_of(type_) if isinstance(type_, Applied) else (), self._context.standard
        if is_a(type_, LIST, ARRAY) or is_set(type_):
            items = self._each(lambda x: self._value(inner[0], x), call(helper("read_items"), cell))
            return standard("list->set", inner, items) if is_set(type_) else items
        if is_tensor(type_) and all(isinstance(each, Dimension) for each in inner):
            return call("np.array", self._numbers(inner, cell), parsed("np.float64"))
        if is_a(type_, TUPLE):
            return ast.Tuple(self._parts(inner, cell), LOAD)
        if is_map(type_):
            entries = self._each(lambda x: self._value(TUPLE(*inner), x), call(helper("read_entries"), cell))
            return standard("list->map", inner, call(helper("with_distinct_keys"), entries))
        if is_a(type_, OPTION):
            some = self._context.idioms.plain(call(operation("some", inner[0]), self._value(inner[0], cell)))
            return ast.IfExp(_is_missing(inner[0], cell), NONE, some)
        if not isinstance(type_, Applied) or not has_classes(type_):
            return _unfit(f"a file cannot give the type {show_type(type_)}")
        stem, result = f"read_{identifier(type_.constructor.name).lower()}", self._classes.annotation(type_)
        return call(self._defined(type_, stem, load("object"), result, lambda x: self._body(type_, x)), cell)

    def _numbers(self, sizes: Sequence[Type], cell: ast.expr) -> ast.expr:
        match sizes:
            case [Dimension(size=size), *others]:
                return self._each(
                    lambda x: self._numbers(others, x), call(helper("read_items"), cell, literal(size))
                )
        return self._value(FLOAT, cell)

    def _parts(self, types: Sequence[Type], cell: ast.expr) -> list[ast.expr]:
        items = call(helper("read_items"), cell, literal(len(types)))
        return [self._value(each, part(items, index)) for index, each in enumerate(types)]

    def _body(self, type_: Applied, cell: ast.expr) -> Block:
        owner, constructor = type_.constructor, self._classes.constructor
        if record := record_variant(type_):
            fields = zip(record.field_names or (), record.fields_at(type_), strict=True)
            read = [
                call(helper("read_field"), cell, literal(name), self._reader(each)) for name, each in fields
            ]
            return [ast.Return(call(constructor(record), *read))]
        label, held, name = fresh("label"), fresh("held"), fresh("name")
        choice = call(
            helper("read_choice"),
            cell if is_enumeration(owner) else load(label),
            literal(owner.name),
            _names(type_),
        )
        if is_enumeration(owner):
            return [ast.Return(call(load(self._classes.name(owner)), choice))]
        body: Block = [
            assignment(ast.Tuple([store(label), store(held)], STORE), call(helper("read_variant"), cell)),
            assignment(store(name), choice) if owner.variants[1:] else ast.Expr(choice),
        ]
        for variant in owner.variants:
            types = variant.fields_at(type_)
            parts = (
                self._parts(types, load(held))
                if types[1:]
                else [self._value(each, load(held)) for each in types]
            )
            made = ast.Return(call(constructor(variant), *parts))
            test = ast.Compare(load(name), [ast.Eq()], [literal(variant.name)])
            body.append(made if variant is owner.variants[-1] else ast.If(test, [made], []))
        return body


def _names(type_: Applied) -> ast.expr:
    return ast.List([literal(each.name) for each in type_.constructor.variants], LOAD)


def _is_missing(type_: Type, cell: ast.expr) -> ast.expr:
    if type_ in (STRING, CHAR):
        return call(helper("is_blank"), cell)
    has_names = isinstance(type_, Applied) and has_classes(type_) and not record_variant(type_)
    return call(
        helper("is_gap"), cell, *([_names(type_)] if has_names and isinstance(type_, Applied) else [])
    )


def _options(span: Span, names: ast.expr, values: ast.expr) -> ast.expr:
    """Keeps the options that a tidy file may need."""
    assert isinstance(values, ast.Tuple)
    given = dict(zip(ast.literal_eval(names), values.elts, strict=True))
    for name, value in given.items():
        if name not in _OPTIONS or not _OPTIONS[name](getattr(value, "value", None)):
            message = f"an exported read-data reads only tidy files, so it cannot take this {name}"
            raise Error.at(Stage.USAGE, message, span, "tidy the file once, with read-data and write-data")
    return ast.Dict([literal(name.removeprefix(":")) for name in given], [*given.values()])
