"""Converts a value that `machine.values` has decoded to the one that a Python user expects."""

from collections.abc import Sequence
from typing import Any

from stlisp.data.convert import record_variant
from stlisp.machine.tables import is_map, is_set, variants_of
from stlisp.machine.values import Data, Value
from stlisp.python import frames
from stlisp.python.classes import Classes, Layout, attributes
from stlisp.python.converters import Convert, Converters, ConvertFunction, is_optional
from stlisp.python.errors import wrong_value
from stlisp.types.show import show_type
from stlisp.types.terms import ARRAY, LIST, TUPLE, Applied, Type


def _same(value: Value) -> Value:
    return value


class ToPython(Converters):
    """Converts values for Python, or with `is_frozen` a set's members and a map's keys, which must hash.

    There a list is a tuple, a set is a frozenset, and a map is a tuple of its pairs.
    """

    def __init__(self, convert_function: ConvertFunction, classes: Classes, is_frozen: bool = False) -> None:
        super().__init__(convert_function)
        self._classes, self._is_frozen = classes, is_frozen
        self._keys: ToPython = self if is_frozen else ToPython(convert_function, classes, is_frozen=True)

    def _make(self, term: Applied) -> Convert:
        if term.constructor in (LIST, ARRAY):
            return self._frame(term.arguments[0]) or self.sequence(term.arguments[0])
        if term.constructor is TUPLE:
            return self._parts(term.arguments)
        if is_set(term) or is_map(term):
            return self._table(term)
        if is_optional(term):
            item = self[term.arguments[0]]
            return lambda data: item(data.fields[0]) if data.fields else None
        return self._data(term) if variants_of(term) else _same

    def sequence(self, item: Type) -> Convert:
        convert = self[item]
        if convert is _same:
            return _same

        def convert_all(values: Sequence[Value]) -> Sequence[Any]:
            items = [convert(value) for value in values]
            return tuple(items) if self._is_frozen else items

        return convert_all

    def _frame(self, item: Type) -> Convert | None:
        record = record_variant(item)
        labels = record and self._classes.columns.get(Layout.of(record.owner))
        if self._is_frozen or not (record and labels and isinstance(item, Applied)):
            return None
        cells, library = self._parts(record.fields_at(item)), self._classes.libraries[Layout.of(record.owner)]
        return lambda records: frames.frame_of(labels, [cells(data.fields) for data in records], library)

    def _parts(self, types: Sequence[Type]) -> Convert:
        converters = [self[part] for part in types]
        if all(convert is _same for convert in converters):
            return _same
        return lambda values: tuple([convert(part) for convert, part in zip(converters, values, strict=True)])

    def _table(self, term: Applied) -> Convert:
        if is_map(term) and self._is_frozen:
            return self.sequence(TUPLE(*term.arguments))
        key, value = self._keys[term.arguments[0]], self[term.arguments[-1]]
        make: Convert = dict if is_map(term) else frozenset if self._is_frozen else set

        def convert(table: Any) -> Any:
            if is_set(term):
                entries = [key(each) for each in table]
            else:
                entries = [(key(each), value(found)) for each, found in table.items()]
            try:
                made = make(entries)
            except TypeError as error:
                message = f"Python cannot hold this {show_type(term)}: {error}"
                raise wrong_value(message, "a dataclass in a set, or as a key, must be frozen") from None
            if len(made) < len(entries):
                message = f"Python cannot hold this {show_type(term)}: it takes two of its keys for one"
                raise wrong_value(message, "use frozen dataclasses that compare all their fields")
            return made

        return convert

    def _data(self, term: Applied) -> Convert:
        members = self._classes.of(term.constructor)
        names = [attributes(member) if isinstance(member, type) else None for member in members]
        fields = [self._parts(variant.fields_at(term)) for variant in term.constructor.variants]

        def convert(data: Data) -> Any:
            tag = data.variant.tag
            keywords = names[tag]
            if keywords is None:
                return members[tag]
            return members[tag](**dict(zip(keywords, fields[tag](data.fields), strict=True)))

        return convert
