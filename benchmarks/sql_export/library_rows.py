"""Draws awkward arguments for the functions of library.stl."""

import math
import random
import sys
from datetime import datetime, timedelta
from pathlib import Path
from unicodedata import category

from agreement import SPICE, Case, disturbed

from stlisp.machine.values import Data
from stlisp.session import Session
from stlisp.syntax.reader import load
from stlisp.types.terms import OPTION, STRING
from stlisp.types.tree import Function

PIECES = [
    *SPICE,
    *"aaabb  --'12",
    "ab",
    "O'NEIL's",
    "ΟΔΟΣ",
    "ǆ",
    "ﬁ",
    "ᾳ",
    "ª",
    "Ⅷ",
    "²",
    "३",
    "\r\n",
    "\x1c",
    "\u2003",
]
FLOATS = [0.0, -0.0, 0.5, 1.0, 2.5, 2.675, 0.125, 0.025, 999.995, 1e-9, 1234567.891, math.nan]
WILD = [1e15, 1e16, 1e23, 2.0**29, 5e-324, 1e300, 709.9, 745.2, 800.0, math.inf]


def _text(chance, most):
    return "".join(chance.choices(PIECES, k=chance.randint(0, most)))


def _float(chance):
    size = chance.choice(
        [chance.choice(FLOATS), round(chance.expovariate(0.1), chance.randint(0, 4)), chance.random()]
    )
    return chance.choice([size, -size])


def _like(samples, chance):
    text = chance.choice(samples)
    for _ in range(chance.choice([0, 0, 1, 1, 2])):
        at = chance.randint(0, len(text))
        retyped = text[:at] + chance.choice(text + "0123456789") + text[at + chance.randint(0, 1) :]
        text = chance.choice([retyped, retyped, disturbed(STRING, text, chance)])
    return text


def _drawn(name, type_, chance):
    def several(item):
        return [_drawn(item, type_.arguments[0], chance) for _ in range(chance.randint(0, 5))]

    match name:
        case "s" | "t" | "word":
            return _text(chance, {"s": 12, "t": 4, "word": 2}[name])
        case "part":
            return chance.choice(["", "a", "aa", "-", " ", "'", "\\", "ab"])
        case "c":
            return chance.choice(chance.choice(PIECES))
        case "n" | "k":
            return chance.randint(-4, 12 if name == "n" else 5)
        case "big":
            return chance.randint(-(size := 10 ** chance.randint(0, 18)), size)
        case "x" | "y":
            return _float(chance)
        case "v" | "w":
            return [_float(chance) for _ in range(3)]
        case "wild":
            size = chance.choice([chance.choice(WILD), 10 ** chance.uniform(-25, 25), _float(chance)])
            return chance.choice([size, -size])
        case "d" | "e":
            day = datetime(chance.choice([1, 1900, 2000, 2023, 2024, 9998]), 1, 1)
            days = chance.choice([0, 30, 59, 364, chance.randint(0, 364), chance.uniform(0, 364)])
            return day + timedelta(days=days, minutes=chance.choice([0, 0, 7.5, 720]))
        case "ns" | "xs" | "ws" | "sizes":
            return several({"ns": "k", "xs": "x", "ws": "word", "sizes": "size"}[name])
        case "size":
            return Data(chance.choice(type_.constructor.variants))
        case "maybe" | "kilos":
            none, some = OPTION.variants
            return chance.choice(
                [Data(none), Data(some, (_drawn("k" if name == "maybe" else "x", None, chance),))]
            )
        case "parcel":
            [variant] = type_.constructor.variants
            return Data(
                variant,
                tuple(
                    _drawn(*pair, chance) for pair in zip(variant.field_names, variant.fields, strict=True)
                ),
            )
    return chance.random() < 0.5


def session_of_library():
    session = Session()
    session.execute(load(Path(__file__).with_name("library.stl")))
    return session


def functions(session):
    return [each for each in session.environment.namespace.definitions() if isinstance(each, Function)]


def cases(session, count, wanted):
    """Gives a case for each function. Those of one character or text also meet every assigned character."""
    letters = [
        each for each in map(chr, range(1, sys.maxunicode)) if category(each) not in ("Cn", "Co", "Cs")
    ]
    for function in functions(session):
        if wanted and not any(each in function.name for each in wanted):
            continue
        yield case_of(session, function, count)
        if function.name in ("f-classes", "f-cases", "f-digit-value", "f-string-upcase", "f-string-downcase"):
            case = Case(session, function.name)
            for letter in letters:
                case.add([f"AΣ{letter}A {letter}Σ" if case.taken == [STRING] else letter])
            yield case


def case_of(session, function, count):
    case, chance = Case(session, function.name), random.Random(function.name)
    for _ in range(count):
        arguments = [
            _like(function.doc.split("|"), chance)
            if name == "s" and function.doc
            else _drawn(name, type_, chance)
            for name, type_ in zip(function.argument_names, case.taken, strict=True)
        ]
        case.add(arguments, max(2, count // 50))
    case.add_nulls(len(case.columns))
    return case
