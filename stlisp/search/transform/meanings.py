"""Gives templates their meanings in Python, which spare the search from compiling them.

A meaning takes the template's literals and then its operands. For an error it gives None, or raises one of
`ERRORS`.
"""

import math
import operator
import re
from collections.abc import Callable, Sequence
from decimal import ROUND_CEILING, ROUND_DOWN, ROUND_FLOOR, ROUND_HALF_UP, Decimal
from functools import partial, reduce
from itertools import dropwhile, takewhile
from typing import Any, TypeAlias

Meaning: TypeAlias = Callable[..., Any]
Test: TypeAlias = Callable[[str], bool]

ERRORS = ArithmeticError, IndexError, ValueError
CLASSES: dict[str, Test] = {
    "char-numeric?": str.isdecimal,
    "char-alphabetic?": str.isalpha,
    "char-alphanumeric?": str.isalnum,
    "char-upper-case?": str.isupper,
}
ROUNDINGS = {
    "Half-Up": ROUND_HALF_UP,
    "Downward": ROUND_FLOOR,
    "Upward": ROUND_CEILING,
    "Toward-Zero": ROUND_DOWN,
}

_DIGITS, _LETTERS = re.compile(r"\d+"), re.compile(r"[^\W\d_]+")
_WORD = re.compile(r"[^\W_]+(?:['\u2019][^\W_]{1,2}(?![^\W_]))*")
_WHOLE_NUMBER = re.compile(r"\s*[+-]?[0-9]{1,15}\s*")


def _side(side: int, index: int, delimiter: str, text: str) -> str | None:
    """Gives what comes before a numbered delimiter for side 0, and what comes after it for side 1."""
    if index < 0:
        before, *others = text.rsplit(delimiter, -index)
        return (before, text[len(before) + len(delimiter) :])[side] if len(others) == -index else None
    *others, after = text.split(delimiter, index + 1)
    return (text[: len(text) - len(after) - len(delimiter)], after)[side] if len(others) > index else None


def _before(delimiter: str, text: str) -> str | None:
    return text.partition(delimiter)[0] if delimiter in text else None


def _after(delimiter: str, text: str) -> str | None:
    return text.partition(delimiter)[2] if delimiter in text else None


def _item(index: int, items: Sequence[Any]) -> Any:
    return items[index] if -len(items) <= index < len(items) else None


def _mapped(meaning: Meaning, literal: object, parts: Sequence[str]) -> tuple[str, ...] | None:
    found = tuple([meaning(literal, part) for part in parts])
    return None if None in found else found


def _chunked(separator: str, size: int, text: str) -> str:
    return separator.join(text[start : start + size] for start in range(0, len(text), size))


def _whole_number(text: str) -> int | None:
    return int(text) if _WHOLE_NUMBER.fullmatch(text) else None


def _multiple(mode: str, step: float, number: float) -> float:
    unit = Decimal(repr(step))
    return type(number)((Decimal(repr(number)) / unit).to_integral_value(ROUNDINGS[mode]) * unit)


def _by_class(test: str, passes: Test) -> dict[str, Meaning]:
    return {
        f"(filter {test} ?)": lambda text: "".join(filter(passes, text)),
        f"(remove {test} ?)": lambda text: "".join([each for each in text if not passes(each)]),
        f"(take-while {test} ?)": lambda text: "".join(takewhile(passes, text)),
        f"(drop-while {test} ?)": lambda text: "".join(dropwhile(passes, text)),
        f"(take-last-while {test} ?)": lambda text: "".join(takewhile(passes, text[::-1]))[::-1],
        f"(drop-last-while {test} ?)": lambda text: "".join(dropwhile(passes, text[::-1]))[::-1],
        f"(any? {test} ?)": lambda text: any(map(passes, text)),
        f"({test} (first ?))": lambda text: passes(text[0]),
        f"({test} (last ?))": lambda text: passes(text[-1]),
    }


_OF_TEXTS: dict[str, Meaning] = {
    "(text-before $ ?)": _before,
    "(text-after $ ?)": _after,
    "(text-before-last $ ?)": lambda delimiter, text: (
        text.rpartition(delimiter)[0] if delimiter in text else None
    ),
    "(text-after-last $ ?)": lambda delimiter, text: (
        text.rpartition(delimiter)[2] if delimiter in text else None
    ),
    "(text-before-nth $ $ ?)": partial(_side, 0),
    "(text-after-nth $ $ ?)": partial(_side, 1),
    "(text-between $ $ ?)": lambda opening, closing, text: _before(closing, text.partition(opening)[2]),
    "(remove-prefix $ ?)": lambda prefix, text: text.removeprefix(prefix),
    "(remove-suffix $ ?)": lambda suffix, text: text.removesuffix(suffix),
    "(replace $ $ ?)": lambda old, new, text: text.replace(old, new),
    "(drop-while (partial = $) ?)": lambda character, text: text.lstrip(character),
    "(slice $ $ ?)": lambda start, end, text: text[start:end],
    "(substring $ $ ?)": lambda start, end, text: text[start:end],
    "(pad-left $ $ ?)": lambda width, filler, text: text.rjust(width, filler),
    "(pad-right $ $ ?)": lambda width, filler, text: text.ljust(width, filler),
    "(join $ (chunks $ ?))": _chunked,
    "(concat ? $ ?)": lambda gap, first, second: first + gap + second,
    "(trim ?)": str.strip,
    "(string-upcase ?)": str.upper,
    "(string-downcase ?)": str.lower,
    "(capitalize ?)": str.capitalize,
    "(title-case ?)": partial(_WORD.sub, lambda word: word[0].capitalize()),
    "(split $ ?)": lambda delimiter, text: tuple(text.split(delimiter)),
    "(words ?)": lambda text: tuple(text.split()),
    "(digit-runs ?)": lambda text: tuple(_DIGITS.findall(text)),
    "(letter-runs ?)": lambda text: tuple(_LETTERS.findall(text)),
    "(unwrap (parse-int ?))": _whole_number,
    "(unwrap-or $ (parse-int ?))": lambda other, text: other if (n := _whole_number(text)) is None else n,
    "(blank? ?)": lambda text: not text.strip(),
    "(starts-with? $ ?)": lambda prefix, text: text.startswith(prefix),
    "(ends-with? $ ?)": lambda suffix, text: text.endswith(suffix),
    "(includes? $ ?)": lambda part, text: part in text,
}
_OF_LISTS: dict[str, Meaning] = {
    "(first ?)": partial(_item, 0),
    "(second ?)": partial(_item, 1),
    "(last ?)": partial(_item, -1),
    "(nth $ ?)": _item,
    "(nth-wrapped $ ?)": _item,
    "(length ?)": len,
    "(take $ ?)": lambda size, items: items[:size],
    "(take-last $ ?)": lambda size, items: items[-size:],
    "(drop $ ?)": lambda size, items: items[size:],
    "(drop-last $ ?)": lambda size, items: items[:-size],
    "(rest ?)": lambda items: items[1:],
    "(butlast ?)": lambda items: items[:-1],
    "(reverse ?)": lambda items: items[::-1],
    "(sort ?)": lambda items: tuple(sorted(items)),
    "(distinct ?)": lambda items: tuple(dict.fromkeys(items)),
    "(join $ ?)": str.join,
    "(remove blank? ?)": lambda parts: tuple(filter(str.strip, parts)),
    "(max-by length ?)": partial(max, key=len, default=None),
    "(unwrap (find (partial includes? $) ?))": lambda sign, parts: next(
        (p for p in parts if sign in p), None
    ),
    "(map trim ?)": lambda parts: tuple(map(str.strip, parts)),
    "(map capitalize ?)": lambda parts: tuple(map(str.capitalize, parts)),
    "(map (partial take $) ?)": lambda size, parts: tuple([part[:size] for part in parts]),
    "(map (partial text-before $) ?)": partial(_mapped, _before),
    "(map (partial text-after $) ?)": partial(_mapped, _after),
    "(sum ?)": partial(sum, start=0.0),
    "(product ?)": partial(math.prod, start=1.0),
    "(mean ?)": lambda numbers: sum(numbers) / len(numbers),
    "(maximum ?)": max,
    "(minimum ?)": min,
    "(from-base $ (map round ?))": lambda base, digits: reduce(
        lambda n, digit: n * base + round(digit), digits, 0
    ),
}
_OF_NUMBERS: dict[str, Meaning] = {
    "(+ ? ?)": operator.add,
    "(- ? ?)": operator.sub,
    "(* ? ?)": operator.mul,
    "(/ ? ?)": operator.truediv,
    "(+ ? $)": operator.add,
    "(- ? $)": lambda amount, number: number - amount,
    "(* $ ?)": operator.mul,
    "(/ ? $)": lambda divisor, number: number / divisor,
    "(div ? $)": lambda divisor, number: number // divisor,
    "(mod ? $)": lambda modulus, number: number % modulus,
    "(- ?)": operator.neg,
    "(inc ?)": lambda number: number + 1,
    "(dec ?)": lambda number: number - 1,
    "(abs ?)": abs,
    "(round ?)": round,
    "(int->float ?)": float,
    "(round-multiple $ $ ?)": _multiple,
    "(round-decimal $ $ ?)": lambda mode, decimals, number: _multiple(mode, float(f"1e{-decimals}"), number),
    "(show ?)": str,
    "(= ? ?)": operator.eq,
    "(= ? $)": operator.eq,
    "(< ? ?)": operator.lt,
    "(> ? ?)": operator.gt,
    "(< ? $)": operator.gt,
}
MEANINGS = _OF_TEXTS | _OF_LISTS | _OF_NUMBERS
MEANINGS |= {template: each for pair in CLASSES.items() for template, each in _by_class(*pair).items()}
