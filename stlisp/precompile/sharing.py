"""Shares parts out among processes. Each goes down the same list, and takes those whose locks are free."""

import os
from collections.abc import Sequence
from concurrent.futures import wait
from contextlib import suppress
from tempfile import TemporaryFile

from filelock import FileLock, Timeout

from stlisp.diagnostics import Error, Stage
from stlisp.files import cache_folder, reason
from stlisp.machine import compilers
from stlisp.machine.native import snippets, stencils
from stlisp.machine.native.units import here
from stlisp.precompile.parts import Part, all_parts
from stlisp.search.parallel.executor import cores

USEFUL_COMPILERS = 8  # more would only wait for the machine, which is one part

# What a first search needs besides the machine. The longest comes first. The rest are in the reverse of the
# order in which the search calls them, so it seldom waits for one that has only just been begun.
FIRST_SEARCH = (
    "search.enumerate.bottom_up.grow",
    "machine.primitives.numbers.binomial",
    "machine.ordering.order",
    "machine.primitives.tables.find",
    "machine.primitives.tables.zipmap",
    "search.enumerate.queries.sample",
    "search.evaluate.running.run_rows",
    "search.evaluate.verifier._assess",
    "search.enumerate.queries.compare",
    "search.enumerate.queries.look_up",
    "machine.primitives.searching.split",
    "machine.primitives.tables.classify_",
    "machine.primitives.sorting.sort",
    "search.enumerate.queries.try_programs",
    "search.evaluate.verifier._contradiction",
)
# These take several seconds each, so the cores finish together only if they are begun first.
LONGEST = (
    "machine.loop.run",
    "search.regression.breeding.breed",
    "search.enumerate.bottom_up.grow",
    "search.gp.lexicase.breeding.advance",
    "search.gp.steps.generations.breed",
    "search.gp.steady_state.advance",
)


def most_compilers() -> int:
    asked = os.environ.get(compilers.MOST)
    if asked and not (asked.isdecimal() and int(asked) > 0):
        raise Error.at(Stage.USAGE, f"{compilers.MOST} must be a whole number from 1 up, but it is {asked}")
    return int(asked) if asked else min(cores(), USEFUL_COMPILERS)


def _longest_first() -> list[Part]:
    return [all_parts()[name] for name in dict.fromkeys([*LONGEST, *all_parts()])]


def companions(purpose: str) -> list[Part]:
    """Gives the parts that a run which needs one for this purpose is likely to need next."""
    if purpose == all_parts()["machine.loop.run"].declared.purpose:
        return [all_parts()[name] for name in FIRST_SEARCH]
    return [part for part in _longest_first() if part.declared.purpose == purpose]


def share(parts: Sequence[Part], processes: int) -> None:
    """Compiles those of the parts that nobody has begun, in this process and in as many more as may."""
    names = [part.name for part in parts if not part.path.exists()] if processes > 1 else []
    others = [compilers.start("only", *names) for _ in range(min(processes, len(names)) - 1)]
    for part in parts:
        if not part.path.exists() and not _is_taken(part):
            part.compile()
    wait(others)


def _is_taken(part: Part) -> bool:
    with suppress(OSError):  # where files cannot be locked, each process compiles for itself
        try:
            with FileLock(part.path.with_suffix(".lock"), blocking=False, fallback_to_soft=False):
                pass
        except Timeout:
            return True
    return False


def compile_all() -> int:
    """Fills the cache, and gives the number of parts in it."""
    parts, processes = _longest_first(), most_compilers()
    os.environ[compilers.MOST] = "1"  # every core is about to be busy
    if not all(part.path.exists() for part in parts):
        _require_writable()
        share(parts, processes)
    for part in parts:  # this mends a damaged one, and does what a process that failed has left
        part.compile()
        if not part.path.exists():
            raise Error.at(Stage.RUN, f"cannot write {part.path}")
    stencils.make_all()
    if snippets.ARE_POSSIBLE:
        snippets.table(here)
    return len(parts)


def _require_writable() -> None:
    try:
        cache_folder().mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=cache_folder()).close()
    except OSError as error:
        message = f"cannot write to {cache_folder()}: {reason(error)}"
        raise Error.at(Stage.RUN, message, hint="set STLISP_CACHE to a folder that can be written") from None
