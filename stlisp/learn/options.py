"""Parses the command line of `stlisp learn`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stlisp.arguments import Parser

_WITH_ODE = "data", "ode", "ignore", "keep", "units", "notation", "search", "seconds", "reading"


@dataclass(frozen=True)
class Options:
    data: Path
    target: str  # or, for `--ode`, the column of times
    ode: str | None
    test: Path | None
    weights: str | None
    sigma: str | None
    units: list[str]
    class_weight: list[str]
    chance: str | None
    ignore: list[str]
    keep: list[str]
    kind: str | None
    size: int | None
    notation: str | None
    plot: Path | None
    search: dict[str, int | float]  # options of `evolve`
    reading: dict[str, Any]  # the options of reading that were given, by names such as `:header`


def _parser() -> Parser:
    parser = Parser(
        "learn",
        "Learn to predict one column of a data file, and print the program.",
        "stlisp learn old.csv --target class > rule.stl; stlisp rule.stl new.csv",
    )
    add = parser.add_argument
    add("data", type=Path, metavar="DATA", help="a CSV, JSON, Excel or Parquet file")
    aim = parser.add_mutually_exclusive_group(required=True).add_argument
    aim("--target", metavar="COLUMN", help="the column to predict")
    aim("--ode", metavar="TIME", help="find differential equations for the other columns, in this one")
    add("--test", type=Path, metavar="FILE", help="also score the rows of this file")
    weigh = parser.add_mutually_exclusive_group().add_argument
    weigh("--weights", metavar="COLUMN", help="the column that says how much each row counts")
    weigh("--sigma", metavar="COLUMN", help="the column that holds the known error of each number to predict")
    doc = "a column's unit, such as speed=m/s, if its title does not give it; may be repeated"
    add("--units", action="append", default=[], metavar="COLUMN=UNIT", help=doc)
    doc = "how much a class counts, or balanced for all alike; may be repeated"
    add("--class-weight", action="append", default=[], metavar="CLASS=N", help=doc)
    add("--chance", metavar="CLASS", help="print a program that gives the chance of this class")
    for name, doc in (
        ("--ignore", "leave this column out; a nested one is written cars.roof"),
        ("--keep", "use a column that would be left out, such as an id"),
    ):
        add(name, action="append", default=[], metavar="COLUMN", help=f"{doc}; may be repeated")
    add("--as", dest="kind", choices=("class", "number"), help="what a target of numbers is")
    parser.add_search_options(seconds=float, evaluations=int, seed=int, holdout=float)
    add("--size", type=int, metavar="N", help="take the best program of at most this size")
    add("--notation", choices=("latex", "sympy"), help="also write a formula this way")
    add("--plot", type=Path, metavar="IMAGE", help="draw a formula's fit and residuals")
    parser.add_reading_options()
    return parser


def parse(arguments: list[str]) -> Options:
    parser = _parser()
    values = parser.values(arguments)
    if values["ode"] is not None:
        for name, value in (values | values["search"]).items():
            if name not in _WITH_ODE and value not in (None, []):
                parser.error(f"--{'as' if name == 'kind' else name.replace('_', '-')} has no use with --ode")
        values["target"] = values["ode"]
    return Options(**values)
