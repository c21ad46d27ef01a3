"""Parses the command line of `stlisp fill`."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stlisp.arguments import Parser

SECONDS = 5.0


@dataclass(frozen=True)
class Options:
    data: Path
    target: str
    sources: list[str]
    output: Path | None
    program: Path | None
    ask: bool
    search: dict[str, int | float]  # options of `evolve`
    reading: dict[str, Any]  # the options of reading that were given, by names such as `:header`


def _parser() -> Parser:
    parser = Parser(
        "fill",
        "Fill a column's empty cells from those that have a value. Doubtful ones stay empty.",
        "stlisp fill people.csv --target surname --output people.csv",
    )
    add = parser.add_argument
    add("data", type=Path, metavar="DATA", help="a CSV or TSV file")
    add("--target", required=True, metavar="COLUMN", help="the column to fill")
    doc = "a column to fill it from, by default any; may be repeated"
    add("--from", dest="sources", action="append", default=[], metavar="COLUMN", help=doc)
    add("--output", type=Path, metavar="FILE", help="write the table here, which may be DATA")
    add("--ask", action="store_true", help="ask for the cells that would settle most")
    add("--program", type=Path, metavar="FILE", help="save the function here")
    parser.add_search_options(seconds=float, evaluations=int, seed=int)
    parser.add_reading_options([":encoding", ":separator", ":quote", ":header", ":skip"])
    return parser


def parse(arguments: list[str]) -> Options:
    parser = _parser()
    values = parser.values(arguments)
    if values["output"] == Path("-"):
        values["output"] = None
    if "evaluations" not in values["search"]:
        values["search"].setdefault("seconds", SECONDS)
    options = Options(**values)
    if options.ask and options.data == Path("-"):
        parser.error("--ask reads answers from standard input, so the table cannot come from there")
    tables = {os.path.realpath(path) for path in (options.data, options.output) if path}
    if options.program and os.path.realpath(options.program) in tables:
        parser.error(f"--program would replace the table in {options.program}")
    return options
