"""Implements `stlisp test`, which runs each file that has tests, and then its tests in order."""

import io
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from textwrap import indent

from stlisp.arguments import Parser
from stlisp.background import in_background
from stlisp.diagnostics import Error, Source, Stage
from stlisp.files import programs_in
from stlisp.limits import FOR_ALL_INPUTS
from stlisp.notices import remark
from stlisp.progress import Lines, display
from stlisp.session import Session, Trials
from stlisp.syntax.printer import literal_text
from stlisp.terminal import report
from stlisp.types.hints import counted
from stlisp.types.steps import Test

PASSED, FAILED, BROKEN, REFUSED = "passed", "failed", "broken", "refused"
LINES_SHOWN = 40  # of what a failed test printed


def main(arguments: list[str], load: Callable[[str], Source]) -> int:
    parser = Parser("test", "Runs the tests in programs, and shows those that fail.", "stlisp test .")
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a program, or a folder of .stl files")
    parser.add_argument(
        "--only", default="", metavar="TEXT", help="run the tests whose titles hold this text"
    )
    count_help = f"how many inputs each for-all tries; {FOR_ALL_INPUTS:,} by default"
    parser.add_argument("--count", type=int, default=FOR_ALL_INPUTS, metavar="N", help=count_help)
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="one seed gives the same inputs")
    options = parser.parse_intermixed_args(arguments)
    if not 0 < options.count <= sys.maxsize:
        parser.error(f"--count must be at least 1 and at most {sys.maxsize:,}")
    outcomes = Counter[str]()
    for file in _files(options.paths):
        session = Session(output=io.StringIO(), observer=display())
        session.trials = Trials(options.count, options.seed)
        try:
            outcomes.update(_run(session, load(file), options.only))
        except Error as error:
            _show(error, session)
            outcomes[BROKEN if error.diagnostics[0].stage is Stage.RUN else REFUSED] += 1
    if not outcomes:
        chosen = f" with {literal_text(options.only)} in its title" if options.only else ""
        raise Error.at(Stage.USAGE, f"there is no test{chosen} in {', '.join(options.paths)}")
    print(_summary(outcomes))
    return 2 if outcomes[REFUSED] else int(outcomes[PASSED] < outcomes.total())


def _files(paths: Sequence[str]) -> list[str]:
    """Lists each file once."""
    found: dict[str, str] = {}
    for path in paths:
        for file in sorted(map(str, programs_in(path))) if os.path.isdir(path) else [path]:
            found.setdefault(os.path.realpath(file), file)
    return list(found.values())


class _NoTestsError(Exception):
    """The file has no test to run, so it is not run either."""


def _run(session: Session, source: Source, only: str) -> Iterator[str]:
    tests: list[Test] = []

    def choose() -> None:
        tests.extend(each for each in session.environment.tests if only in each.title)
        if not tests:
            raise _NoTestsError
        in_background(session.warm_up).result()

    with suppress(_NoTestsError):
        for _ in session.run(source, choose):
            pass
    for test in tests:
        output = session.world.output = io.StringIO()
        session.observer, name = Lines(output), f"{test.span.place}: test {literal_text(test.title)}"
        try:
            session.evaluate(test.expression)
        except Error as error:
            print(f"{name} failed")
            _show(error, session)
            yield FAILED
        except KeyboardInterrupt:
            remark(f"{name} was interrupted")
            raise
        else:
            yield PASSED


def _show(error: Error, session: Session) -> None:
    report(error, sys.stdout)
    assert isinstance(session.world.output, io.StringIO)
    if lines := session.world.output.getvalue().splitlines():
        part = f", in the last {LINES_SHOWN} of {len(lines):,} lines" if len(lines) > LINES_SHOWN else ""
        print(f"  it printed{part}:", indent("\n".join(lines[-LINES_SHOWN:]), "    "), sep="\n")
    print()


def _summary(outcomes: Counter[str]) -> str:
    unrun = outcomes[BROKEN] + outcomes[REFUSED]
    parts = [f"{outcomes[PASSED]:,} passed", f"{outcomes[FAILED]:,} failed" * bool(outcomes[FAILED])]
    return ", ".join(filter(None, [*parts, f"{counted(unrun, 'file')} with an error" * bool(unrun)]))
