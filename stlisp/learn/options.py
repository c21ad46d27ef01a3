"""The command line of `stlisp learn`."""

import argparse
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NoReturn

from stlisp.diagnostics import NOWHERE, Error, Stage
from stlisp.limits import LARGEST_INT
from stlisp.types.options import OPTIONS

SEARCH_OPTIONS = {"seconds": float, "evaluations": int, "seed": int, "holdout": float}


@dataclass(frozen=True)
class Options:
    data: Path
    target: str
    test: Path | None
    ignore: list[str]
    keep: list[str]
    kind: str | None
    size: int | None
    notation: str | None
    plot: Path | None
    search: dict[str, int | float]  # options of `evolve`


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise Error.at(Stage.USAGE, message, hint="see stlisp learn --help")


def _parser() -> _Parser:
    parser = _Parser(
        prog="stlisp learn",
        description="Learn to predict one column of a CSV or JSON Lines file, and print the program.",
        epilog="Example: stlisp learn old.csv --target class > rule.stl; stlisp rule.stl new.csv",
    )
    add = parser.add_argument
    add("data", type=Path, metavar="DATA", help="a CSV or JSON Lines file")
    add("--target", required=True, metavar="COLUMN", help="the column to predict")
    add("--test", type=Path, metavar="FILE", help="also score the rows of this file")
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
    return parser


def parse(arguments: list[str]) -> Options | None:
    """None if the help was all that was asked for."""
    try:
        given = vars(_parser().parse_args(arguments))
    except SystemExit:
        return None
    search = {name: value for name in SEARCH_OPTIONS if (value := given.pop(name)) is not None}
    for name, value in search.items():
        option = OPTIONS[f":{name}"]
        least, most = max(option.least, -LARGEST_INT), min(option.most, LARGEST_INT)
        replace(option, name=f"--{name}", least=least, most=most).check(value, NOWHERE)
    return Options(**given, search=search)
