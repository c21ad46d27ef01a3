"""Parses the command line of `stlisp learn`."""

import argparse
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NoReturn

from stlisp.diagnostics import NOWHERE, Error, Stage
from stlisp.limits import LARGEST_INT
from stlisp.types.option_values import ITEMS
from stlisp.types.options import OPTIONS, READING_OPTIONS, Option, Takes

SEARCH_OPTIONS = {"seconds": float, "evaluations": int, "seed": int, "holdout": float}


@dataclass(frozen=True)
class Options:
    data: Path
    target: str
    test: Path | None
    weights: str | None
    ignore: list[str]
    keep: list[str]
    kind: str | None
    size: int | None
    notation: str | None
    plot: Path | None
    search: dict[str, int | float]  # options of `evolve`
    reading: dict[str, Any]  # the options of reading that were given, by names such as `:header`


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise Error.at(Stage.USAGE, message, hint="see stlisp learn --help")


def _parser() -> _Parser:
    parser = _Parser(
        prog="stlisp learn",
        description="Learn to predict one column of a data file, and print the program.",
        epilog="Example: stlisp learn old.csv --target class > rule.stl; stlisp rule.stl new.csv",
    )
    add = parser.add_argument
    add("data", type=Path, metavar="DATA", help="a CSV, JSON, Excel or Parquet file")
    add("--target", required=True, metavar="COLUMN", help="the column to predict")
    add("--test", type=Path, metavar="FILE", help="also score the rows of this file")
    add("--weights", metavar="COLUMN", help="the column that says how much each row counts")
    for name, doc in (
        ("--ignore", "leave this column out; a nested one is written cars.roof"),
        ("--keep", "use a column that would be left out, such as an id"),
    ):
        add(name, action="append", default=[], metavar="COLUMN", help=f"{doc}; may be repeated")
    add("--as", dest="kind", choices=("class", "number"), help="what a target of numbers is")
    for name, read in SEARCH_OPTIONS.items():
        option = OPTIONS[f":{name}"]
        doc = option.doc.replace(":data", "the rows")
        add(f"--{name}", type=read, metavar=option.takes.value, help=doc[0].lower() + doc[1:])
    add("--size", type=int, metavar="N", help="take the best program of at most this size")
    add("--notation", choices=("latex", "sympy"), help="also write a formula this way")
    add("--plot", type=Path, metavar="IMAGE", help="draw a formula's fit and residuals")
    group = parser.add_argument_group("reading the file", "An error names the option that a file needs.")
    for option in READING_OPTIONS.values():
        group.add_argument(f"--{option.field}", **_declaration(option))
    return parser


def _declaration(option: Option) -> dict[str, Any]:
    """Returns an option's settings for argparse. One that takes a list is repeated."""
    doc, item = option.doc[0].lower() + option.doc[1:], ITEMS.get(option.takes, option.takes)
    if option.choices:
        return {"choices": option.choices, "help": doc}
    value = {"type": int, "metavar": "N"} if item is Takes.WHOLE else {"metavar": "TEXT"}
    return value | (
        {"action": "append", "help": f"{doc}; may be repeated"} if option.takes in ITEMS else {"help": doc}
    )


def parse(arguments: list[str]) -> Options | None:
    """Returns the options, or None if the help was all that was asked for."""
    try:
        given = vars(_parser().parse_args(arguments))
    except SystemExit:
        return None
    search = {name: value for name in SEARCH_OPTIONS if (value := given.pop(name)) is not None}
    reading = {name: value for name in READING_OPTIONS if (value := given.pop(name[1:])) is not None}
    for name, value in (search | {name[1:]: value for name, value in reading.items()}).items():
        option = OPTIONS[f":{name}"]
        least, most = max(option.least, -LARGEST_INT), min(option.most, LARGEST_INT)
        replace(option, name=f"--{name}", least=least, most=most).check(value, NOWHERE)
    return Options(**given, search=search, reading=reading)
