"""Parses the command line of a subcommand whose options stand for those of `evolve`."""

import argparse
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NoReturn

from stlisp.diagnostics import NOWHERE, Error, Stage
from stlisp.limits import LARGEST_INT
from stlisp.types.option_values import ITEMS
from stlisp.types.options import OPTIONS, READING_OPTIONS, Option, Takes


class Parser(argparse.ArgumentParser):
    def __init__(self, command: str, description: str, example: str) -> None:
        super().__init__(f"stlisp {command}", description=description, epilog=f"Example: {example}")
        self._search: list[str] = []
        self._reading: list[str] = []

    def error(self, message: str) -> NoReturn:
        raise Error.at(Stage.USAGE, message, hint=f"see {self.prog} --help")

    def add_search_options(self, **types: type) -> None:
        for name, read in types.items():
            option = OPTIONS[f":{name}"]
            doc = _uncapitalised(option.doc.replace(":data", "the rows"))
            self.add_argument(f"--{name}", type=read, metavar=option.takes.value, help=doc)
        self._search += types

    def add_reading_options(self, names: Iterable[str] = READING_OPTIONS) -> None:
        group = self.add_argument_group("reading the file", "An error names the option that a file needs.")
        for name in names:
            group.add_argument(f"--{OPTIONS[name].field}", **_declaration(OPTIONS[name]))
            self._reading.append(name)

    def values(self, arguments: list[str]) -> dict[str, Any]:
        """Returns the options, with those of `search` and `reading` in a dictionary each."""
        given = vars(self.parse_args(arguments))
        search = {name: value for name in self._search if (value := given.pop(name)) is not None}
        reading = {name: value for name in self._reading if (value := given.pop(name[1:])) is not None}
        for name, value in (search | {name[1:]: value for name, value in reading.items()}).items():
            option = OPTIONS[f":{name}"]
            least, most = max(option.least, -LARGEST_INT), min(option.most, LARGEST_INT)
            replace(option, name=f"--{name}", least=least, most=most).check(value, NOWHERE)
        return given | {"search": search, "reading": reading}


def _uncapitalised(doc: str) -> str:
    return doc[0].lower() + doc[1:]


def _declaration(option: Option) -> dict[str, Any]:
    """Returns an option's settings for argparse. One that takes a list is repeated."""
    doc, item = _uncapitalised(option.doc), ITEMS.get(option.takes, option.takes)
    if option.choices:
        return {"choices": option.choices, "help": doc}
    value = {"type": int, "metavar": "N"} if item is Takes.WHOLE else {"metavar": "TEXT"}
    return value | (
        {"action": "append", "help": f"{doc}; may be repeated"} if option.takes in ITEMS else {"help": doc}
    )
