"""What a caller says of a file: the options that settle how it is read, and the columns that are wanted."""

import json
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from stlisp.syntax.printer import literal_text
from stlisp.types.options import OPTIONS, Takes


class Interface(Enum):
    """Where the options are written, which decides how a message spells them."""

    LISP = auto()
    COMMAND = auto()
    PYTHON = auto()


@dataclass(frozen=True)
class Reading:
    """Each field but the first is one of `READING_OPTIONS`. None leaves it to the file."""

    interface: Interface
    encoding: str | None = None
    separator: str | None = None
    quote: str | None = None
    header: int | None = None
    skip: Sequence[int] = ()
    totals: str | None = None
    decimal: Sequence[str] = ()
    missing: Sequence[str] = ()
    case: str | None = None
    key: str | None = None
    sheet: str | None = None

    @classmethod
    def of(cls, interface: Interface, values: Mapping[str, Any]) -> "Reading":
        """The values are keyed by their options' names, such as `:header`."""
        return cls(interface, **{OPTIONS[name].field: value for name, value in values.items()})

    @property
    def keeps_case(self) -> bool:
        return self.case == "exact"

    @property
    def takes_words_as_written(self) -> bool:
        """Whether `NA` and the like are values in a column of words, as `:missing ""` says."""
        return "" in self.missing

    @property
    def decimal_marks(self) -> dict[str, str]:
        """The marks by the column's name as it was given. That of every other column is under no name."""
        return {column: mark for column, _, mark in (each.rpartition("=") for each in self.decimal)}

    def spelled(self, field: str, *values: str | int) -> str:
        """An option as the user would write it: `--header 2`, `:header 2` or `header=2`."""
        if self.interface is Interface.COMMAND:
            return " ".join(f"--{field}{_argument(str(value))}" for value in values)
        if self.interface is Interface.PYTHON:
            return f"{field}={json.dumps(values[0] if len(values) == 1 else values, ensure_ascii=False)}"
        is_name = OPTIONS[f":{field}"].takes is Takes.CHOICE
        written = " ".join(str(value) if is_name else literal_text(value) for value in values)
        return f":{field} {written}" if len(values) == 1 else f":{field} [{written}]"


def _argument(value: str) -> str:
    """A value that starts with a dash is joined to its option, so that it is not taken for another."""
    return ("=" if value.startswith("-") and value != "-" else " ") + shlex.quote(value)


@dataclass(frozen=True)
class Wanted:
    """The columns that a caller will ask for. They tell the header, the sheet or the key from its rivals."""

    names: frozenset[str]  # as `field_name` gives them
    is_all: bool = False  # whether no other column will be read
    may_be_empty: bool = False  # whether a row of empty cells is a value of the caller's type
