"""Gives the functions to compare: those of the corpus, and a caller of each function of the library."""

import io
import itertools
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import corpus
import numpy as np
from agreement import Extreme, drawn, signature

from stlisp.search.generate.shapes import obstacle
from stlisp.session import Session
from stlisp.syntax.reader import as_source
from stlisp.types.show import show_type
from stlisp.types.terms import (
    CHAR,
    FLOAT,
    INT,
    LIST,
    OPTION,
    TUPLE,
    VOID,
    Dimension,
    Kind,
    is_function,
    substitute,
)
from stlisp.types.tree import Function

INSTANCES = {
    Kind.NUM: [INT, FLOAT],
    Kind.ORD: [INT, CHAR, FLOAT, OPTION(LIST(FLOAT))],
    Kind.ANY: [INT, CHAR, FLOAT, OPTION(LIST(FLOAT))],
    Kind.DIMENSION: [Dimension(2), Dimension(3)],
}
# Tests call these, since they need files or a clock, or give a function.
LEFT_OUT = """args read-file write-file append-file file-exists? list-directory current-seconds read-data
    write-data read-lines read-line read-input constantly compose partial flip complement""".split()  # noqa: SIM905
# Their callbacks run in no set order, so the callbacks here must not fail.
UNORDERED = ("set-map", "set-filter", "map-vals", "filter-entries", "merge-with")
PATTERNS = {
    "regex": r"""\d+ a* \b \w+$ ^(a|b)?(\s) [^\W\d]+ (?i)é|B \pL\P{Ll} [[:alpha:]-]+ (?P<x>.)(.)?
        \Qa.\E|\z a{,2} []a] (?m)^.*$ \x{e9}|\S\B a*?""".split(),  # noqa: SIM905
    "format-number": ["#,##0.00", "0%", "$0.0;(0)", "0.00E+00", "000-0000", "??0.0#", "x"],
    "-date": [
        "%F",
        "%d/%m/%y %I:%M %p",
        "%-d %B %Y, %a",
        "%G-%V-%u %j",
        "%T.%3f",
        "%Q",
        "%^b %o %_H%P %e %q %w %z%%",
        "%D %R %f %A",
        "%-",
        "%",
    ],
}
NEAR = ("matrix-inverse", "round-multiple")  # they agree to rounding


class Case(NamedTuple):
    title: str
    session: Session
    function: Function
    rows: list
    is_sealed: bool = False
    is_near: Callable = lambda a, b: False


def of_the_corpus(count, every=1):
    """Yields each function with rows that its task draws, if it is one, and with rows drawn from its type."""
    for path in [corpus.FOLDER / "common.stl", *corpus.topics()][::every]:
        session, tasks = corpus.session_of(path), {entry.name: entry for entry in corpus.entries(path)}
        for function in [each for each in session.environment.defined if isinstance(each, Function)][::every]:
            taken, task = signature(function)[:-1], tasks.get(function.name)
            rows = [] if any(map(obstacle, signature(function))) else drawn(taken, count, function.name)
            if task:
                names = " ".join(f"(the {type_} {name})" for name, type_ in task.parameters)
                rows += corpus.draw(session, task, f"(library.tuple {names})", count)
            is_sealed = bool(task) and task.part == corpus.SEALED
            yield Case(f"{path.stem}/{function.name}", session, function, rows, is_sealed)


def of_the_library(count, every=1):
    """Yields a caller of each function at several types, with and without a `try` for overflow."""
    session = Session(output=io.StringIO())
    library = session.environment.library
    functions = [library.lookup(name) for name in library.names() if name[0] != "%" and name not in LEFT_OUT]
    calls = [(each, types) for each in functions if isinstance(each, Function) for types in _instances(each)]
    for function, types in calls[::every]:
        *taken, result = substitute(
            function.scheme.type, dict(zip(function.scheme.parameters, types, strict=True))
        ).arguments
        given = [
            TUPLE(*[each.arguments[-1]] * 2, LIST(each.arguments[-1])) if is_function(each) else each
            for each in taken
        ]
        header = " ".join(f"(a{index} {show_type(each)})" for index, each in enumerate(given))
        body = f"({function.name} {' '.join(_operand(function, *each) for each in enumerate(taken))})"
        if result == VOID and taken and not is_function(taken[0]):
            body, result = f"(do {body} a{len(taken) - 1})", taken[-1]
        rows = _with_patterns(function.name, drawn(given, count, function.name, Extreme))
        is_near = partial(_is_near, function.name)
        exact = f"(try {body} (Integer-Overflow (raise Integer-Overflow)) (error (raise error)))"
        for text in (body, exact)[: 1 + (CHAR not in types)]:
            session.execute(as_source(f"(define (f {header}) -> {show_type(result)} {text})", "case"))
            title = f"{function.name} {' '.join(map(show_type, taken))}"
            yield Case(title, session, session.environment.function("f"), rows, is_near=is_near)


def _instances(function):
    choices = [INSTANCES[each.kind] for each in function.scheme.parameters]
    turns = range(max(map(len, choices), default=1))
    return [[types[(turn + index) % len(types)] for index, types in enumerate(choices)] for turn in turns]


def _operand(function, index, type_):
    """A callback picks from values that are passed in its place, by the length of its arguments' text."""
    if not is_function(type_):
        return f"a{index}"
    names = " ".join(f"x{each}" for each in range(len(type_.arguments) - 1))
    shown, is_ordered = f"(show (tuple 0 {names}))", function.name not in UNORDERED
    picked = f"(nth (mod (length {shown}) {3 if is_ordered else 2}) (cons one (cons two more)))"
    trace = f"(write {shown})" if is_ordered else ""
    return f"(lambda ({names}) {trace} (let (((tuple one two more) a{index})) {picked}))"


def _with_patterns(name, rows):
    patterns = next(
        (each for word, each in PATTERNS.items() if word in name and name != "regex-escape"), None
    )
    if not patterns or not isinstance(rows[0][0], str):
        return rows
    if name == "regex-replace":
        rows = [
            (row[0], new, row[2])
            for row, new in zip(rows, itertools.cycle(["", r"<\0\\>", r"\1", r"\g<x>", "é"]))
        ]
    return [(pattern, *row[1:]) for row, pattern in zip(rows, itertools.cycle(patterns))]


def _is_near(name, a, b):
    return name in NEAR and np.allclose(a, b, rtol=1e-9, atol=1e-9, equal_nan=True)
