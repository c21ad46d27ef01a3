"""Holds what a caller says of a file: the options that settle how it is read, and the columns wanted."""

import json
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from stlisp.syntax.printer import literal_text
from stlisp.types.options import OPTIONS, Takes


class Interface(Enum):
    """Says where the options are written, which decides how a message spells them."""

    LISP = auto()
    COMMAND = auto()
    PYTHON = auto()


@dataclass(frozen=True)
class Reading:
    """Holds one of `READING_OPTIONS` in each field but the first. None leaves an option to the file."""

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
        """Takes the options from values that are keyed by their names, such as `:header`."""
        return cls(interface, **{OPTIONS[name].field: value for name, value in values.items()})

    @property
    def keeps_case(self) -> bool:
        return self.case == "exact"

    @property
    def takes_words_as_written(self) -> bool:
        """Says whether `NA` and the like are values in a column of words, as `:missing ""` says."""
        return "" in self.missing

    @property
    def decimal_marks(self) -> dict[str, str]:
        """Returns the marks by the column's name as it was given. The mark for all others is under ""."""
        return {column: mark for column, _, mark in (each.rpartition("=") for each in self.decimal)}

    def spelled(self, field: str, *values: str | int) -> str:
        """Writes an option as the user would write it: `--header 2`, `:header 2` or `header=2`."""
        if self.interface is Interface.COMMAND:
            return " ".join(f"--{field}{_argument(str(value))}" for value in values)
        if self.interface is Interface.PYTHON:
            return f"{field}={json.dumps(values[0] if len(values) == 1 else values, ensure_ascii=False)}"
        is_name = OPTIONS[f":{field}"].takes is Takes.CHOICE
        written = " ".join(str(value) if is_name else literal_text(value) for value in values)
        return f":{field} {written}" if len(values) == 1 else f":{field} [{written}]"


def _argument(value: str) -> str:
    """Quotes a value for a shell. One that starts with a dash follows `=`, or it would be an option."""
    return ("=" if value.startswith("-") and value != "-" else " ") + shlex.quote(value)


@dataclass(frozen=True)
class Wanted:
    """Names the columns that a caller will ask for. They help to choose the header, the sheet or the key."""

    names: frozenset[str]  # as `field_name` gives them
    is_all: bool = False  # whether no other column will be read
    may_be_empty: bool = False  # whether a row of empty cells is a value of the caller's type
    is_unfinished: bool = False  # whether they are still to be filled in, so that a row may end before them
