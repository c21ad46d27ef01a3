"""Holds inferred types, and writes their definitions. Names are given last, when all types are known."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import chain, count
from typing import TypeAlias

from stlisp.data.names import constructor_name, field_name, is_one_word, spelling
from stlisp.syntax.datum import Datum, Literal, Symbol, form

SHARED_SHARE = 0.5  # of the categories of two columns, for them to have one type


@dataclass(eq=False)
class Enumeration:
    columns: list[str]
    texts: dict[str, str]  # by key
    keeps_case: bool

    @property
    def hint(self) -> str:
        """Returns the words that its columns' names share, or else the first name."""
        first, *others = (name.split("-") for name in self.columns)
        shared = [word for word in first if all(word in other for other in others)]
        if not shared and len(self.texts) <= 3:
            shared = sorted(self.texts)
        return "-".join(shared or first)

    def can_be_named(self) -> bool:
        return all(constructor_name(text, "Type", self.keeps_case) for text in self.texts.values())

    def absorbs(self, other: "Enumeration") -> bool:
        """Takes in the other if they are alike, so that their columns can be compared."""
        common, every = self.texts.keys() & other.texts.keys(), other.texts | self.texts
        is_alike = len(common) >= max(2, SHARED_SHARE * len(every))
        pairs = [(self.texts[each], other.texts[each]) for each in common]
        if is_alike and all(spelling(own) == spelling(its) and is_one_word((own, its)) for own, its in pairs):
            self.columns, self.texts = self.columns + other.columns, every
            return True
        return False


@dataclass(eq=False)
class Record:
    hint: str
    fields: dict[str, "Inferred"]


@dataclass(frozen=True)
class Generic:
    name: str
    argument: "Inferred"


Inferred: TypeAlias = str | int | Enumeration | Record | Generic  # a number is a vector's size


def _defined_within(inferred: Inferred) -> Iterator[Enumeration | Record]:
    """Gives the enumerations and records in a type, each part before its whole."""
    if isinstance(inferred, Generic):
        yield from _defined_within(inferred.argument)
    if isinstance(inferred, Record):
        for part in inferred.fields.values():
            yield from _defined_within(part)
    if isinstance(inferred, Record | Enumeration):
        yield inferred


class Schema:
    """Names some types and all that they hold. A type keeps its name if its record loses fields."""

    def __init__(self, types: Collection[Inferred], taken: Collection[str]) -> None:
        self._names: dict[Enumeration | Record, str] = {}
        used = set(taken)
        wholes = [each for each in types if isinstance(each, Record | Enumeration)]
        for defined in dict.fromkeys([*wholes, *(part for each in types for part in _defined_within(each))]):
            hint = field_name(defined.hint)
            base = constructor_name(hint, "Type") or "Type"
            numbered = (f"{base}-{number}" for number in count(2))
            self._names[defined] = name = next(each for each in chain([base], numbered) if each not in used)
            used.add(name)

    def written(self, inferred: Inferred) -> Datum:
        if isinstance(inferred, int):
            return Literal(inferred)
        if isinstance(inferred, Generic):
            return form(inferred.name, self.written(inferred.argument))
        return Symbol(inferred if isinstance(inferred, str) else self._names[inferred])

    def constructors(self, enumeration: Enumeration) -> dict[str, str]:
        """Maps the name of each constructor to its text in the file."""
        name = self._names[enumeration]
        texts = (text for _, text in sorted(enumeration.texts.items()))
        return {constructor_name(text, name, enumeration.keeps_case) or "": text for text in texts}

    def definitions(self, types: Collection[Inferred]) -> Iterator[Datum]:
        for defined in dict.fromkeys(part for each in types for part in _defined_within(each)):
            if isinstance(defined, Enumeration):
                yield form("define-type", self.written(defined), *self.constructors(defined))
            else:
                fields = (form(name, self.written(part)) for name, part in defined.fields.items())
                yield form("define-record", self.written(defined), *fields)
