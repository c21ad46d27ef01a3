"""Calls a function on the machine and in its exported module, and compares the values and the errors."""

import dataclasses
import io
import math
import random
import typing
from enum import Enum
from itertools import islice, repeat

import numpy as np
from exported import error_name, loaded, outcome

from stlisp.export.python.classes import class_name
from stlisp.export.python.representation import is_hashable, is_nullable
from stlisp.export.python.syntax import identifier
from stlisp.limits import LARGEST_INT, SMALLEST_INT
from stlisp.machine.runtime import UncaughtError
from stlisp.machine.tables import is_date, is_map, is_set
from stlisp.search.generate.generator import Generator
from stlisp.syntax.reader import as_source
from stlisp.types.terms import (
    ARRAY,
    CHAR,
    FLOAT,
    INT,
    LIST,
    OPTION,
    STRING,
    TUPLE,
    is_a,
    is_tensor,
    substitute,
)

STEPS = 200_000
EXTREMES = {
    INT: [0, -1, 2, 62, 64, -64, 2**31, 2**53 + 1, LARGEST_INT, SMALLEST_INT],
    FLOAT: [0.0, 0.1, 2.675, -2.5, 1e15, 1e22, 1e-7, 5e-324, 1e308, -1e308, math.inf, -math.inf, math.nan],
    CHAR: list('ßΣİǆ٣😀\0\r\n\t\u2003\x1c"\\'),
    STRING: [
        "",
        " 12 ",
        "-7",
        "1_0",
        "1e5",
        "+inf.0",
        "٣",
        "1,234.5",
        "ßΣ İ",
        "a\r\nb\n",
        "it's o'neil",
        "aaa",
    ],
}


class Extreme(Generator):
    """Draws as a search's generator does, and now and then a value that it avoids."""

    def _atom(self, type_, size):
        return (
            self._chance.choice(EXTREMES[type_])
            if self._chance.random() < 0.15
            else super()._atom(type_, size)
        )


def drawn(taken, count, seed, generator=Generator):
    rows = generator(random.Random(seed)).rows(taken)
    return [
        *islice(rows, count // 4),
        *islice(generator(random.Random(seed)).rows(taken, 30), count - count // 4),
    ]


def converted(value, type_, module):
    """Converts a value of the machine's as docs/reference/export-python.md says."""

    def key(item):
        item = converted(item, type_.arguments[0], module)
        if type_.arguments[0] == FLOAT:
            return item if item == item else math.nan
        return item if is_hashable(type_.arguments[0]) else module.Key(item)

    if type_ == STRING or is_date(type_):
        return value
    if is_a(type_, LIST, ARRAY):
        return [converted(item, type_.arguments[0], module) for item in value]
    if is_a(type_, TUPLE):
        return tuple(converted(*pair, module) for pair in zip(value, type_.arguments, strict=True))
    if is_set(type_):
        return frozenset(map(key, value))
    if is_map(type_):
        pairs = value.items() if isinstance(value, dict) else value
        return {key(item): converted(found, type_.arguments[1], module) for item, found in pairs}
    if not type_.constructor.variants:
        return np.array(value, float) if is_tensor(type_) else value
    pairs = zip(value.fields, value.variant.fields_at(type_), strict=True)
    fields = [converted(*pair, module) for pair in pairs]
    if is_a(type_, OPTION):
        return None if not fields else module.Some(*fields) if is_nullable(type_.arguments[0]) else fields[0]
    whole = getattr(module, class_name(type_.constructor.name))
    if isinstance(whole, type) and issubclass(whole, Enum):
        return whole(value.variant.name)
    member = typing.get_args(whole)[value.variant.tag] if type_.constructor.variants[1:] else whole
    return member(*fields)


def described(value):
    """Gives a text that is the same for equal values of the same types, NaN included."""
    if isinstance(value, frozenset | dict):
        items = value.items() if isinstance(value, dict) else value
        return f"{type(value).__name__}{sorted(map(described, items))}"
    if isinstance(value, list | tuple):
        return f"{type(value).__name__}({', '.join(map(described, value))})"
    if dataclasses.is_dataclass(value):
        return type(value).__name__ + described(tuple(vars(value).values()))
    return f"array{value.shape}{value.tolist()}" if isinstance(value, np.ndarray) else repr(value)


def on_the_machine(session, function, types, row):
    """Gives the output, and the result or the error."""
    compiler, (*taken, result) = session.compiler, types
    address = compiler.function(function, [INT] * len(function.scheme.parameters))
    session.world.output = output = io.StringIO()
    try:
        words = [compiler.runtime.encode(*pair) for pair in zip(taken, row, strict=True)]
        found = compiler.runtime.decode(result, compiler.runtime.call(address, words, STEPS)), None
    except UncaughtError as uncaught:
        found = None, uncaught.error
    return output.getvalue(), *found


def signature(function):
    """Gives the types of the arguments and the result, with `Int` for each variable."""
    return substitute(function.scheme.type, dict.fromkeys(function.scheme.parameters, INT)).arguments


def compare(case, text, counts):
    """Yields a report of each row on which the two disagree, and counts the outcomes."""
    module, types, name = loaded(text), signature(case.function), identifier(case.function.name)
    function = getattr(module, name, None) or getattr(module, name + "_")
    unbounded = {"Too-Much-Time", "Too-Much-Memory", *["Integer-Overflow"] * (not hasattr(module, "checked"))}
    for seed, row in enumerate(case.rows):
        if hasattr(module, "random_counter"):
            case.session.execute(as_source(f"(set-random-seed! {seed})", "seed"))
            module.random_counter = module.scramble(seed) ^ module.scramble(0)
        output, value, error = on_the_machine(case.session, case.function, types, row)
        if error and error.variant.name in unbounded:
            counts["beyond the machine"] += 1
            continue
        printed, result, raised = outcome(function, *map(converted, row, types, repeat(module)))
        if error:
            agrees = (error_name(raised), getattr(raised, "why", "")) == (
                error.variant.name,
                "".join(error.fields),
            )
        else:
            wanted = converted(value, types[-1], module)
            agrees = not raised and (described(result) == described(wanted) or case.is_near(result, wanted))
        counts["errors" if error else "values"] += 1
        if not agrees or printed != output:
            counts["disagreements"] += 1
            yield f"{row!r}: {error or value!r} {output} on the machine, but {raised or result!r} {printed}"
