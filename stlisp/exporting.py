"""Implements `stlisp export`, which runs a file and prints its definitions in another language."""

import sys
from collections.abc import Callable

from stlisp.arguments import Parser
from stlisp.diagnostics import Source
from stlisp.export import TARGETS


def main(arguments: list[str], load: Callable[[str], Source]) -> int:
    parser = Parser(
        "export",
        "Runs a file, and prints its definitions in another language, with all that they need. "
        "What the file itself prints goes to standard error.",
        "stlisp export rules.stl --to python > rules.py",
    )
    parser.add_argument("file", metavar="FILE", help="the program, or - for standard input")
    parser.add_argument("--to", required=True, choices=TARGETS, help="the language to write")
    parser.add_argument("names", nargs="*", metavar="NAME", help="what to export; by default, everything")
    options = parser.parse_intermixed_args(arguments)
    print(_exported(load(options.file), options.to, options.names), end="")
    return 0


def _exported(source: Source, target: str, names: list[str]) -> str:
    from stlisp.export.selection import Exportable, named
    from stlisp.progress import display
    from stlisp.session import Session

    session = Session(output=sys.stderr, observer=display())

    def find() -> list[Exportable]:
        return [named(session.environment, name) for name in names]

    for _ in session.run(source, checked=find):  # a wrong name is reported before any search
        pass
    return session.export(target, find())
