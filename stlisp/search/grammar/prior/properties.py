"""Describes rows by simple properties, such as "the result is a suffix of an argument".

These are the property signatures of Odena and Sutton (2020). They hint at the functions that a program calls,
and a program whose results lose them on new inputs is suspect.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import pairwise

from stlisp.machine.dates import date_fields
from stlisp.machine.values import Data, Value

ITEMS_READ = 60  # of each list or text

Atom = int | float | str


def atoms(value: Value, most: int = 4 * ITEMS_READ) -> list[Atom]:
    """Lists a value's first numbers, characters and constructors, in the order in which they are written."""
    found: list[Atom] = []
    pending = [value]
    while pending and len(found) < most:
        value = pending.pop()
        if isinstance(value, str):
            found += value[:most]
        elif isinstance(value, int | float):
            found.append(value)
        elif isinstance(value, datetime):
            found += date_fields(value)
        elif isinstance(value, Data):
            found.append(f"({value.variant.name}")
            pending += reversed(value.fields)
        else:
            pending += reversed(_items(value)[:most])
    return found


def _items(value: Value) -> Sequence[Value]:
    if isinstance(value, list | tuple):
        return value
    if isinstance(value, dict | frozenset):
        return sorted(value.items() if isinstance(value, dict) else value, key=repr)
    return value.ravel().tolist() if hasattr(value, "ravel") else ()


def _is_number(value: Value) -> bool:
    return type(value) in (int, float)


def _of_value(value: Value) -> Iterator[tuple[str, bool]]:
    if _is_number(value):
        yield "negative", value < 0
        yield "small", abs(value) < 10
        yield "large", abs(value) >= 1000
        yield "round", math.isfinite(value) and value % 5 == 0
        if isinstance(value, float):
            yield "short", round(value, 2) == value
    elif isinstance(value, str):
        text = value[:ITEMS_READ]
        yield "empty", not text
        yield "digits", any(map(str.isdigit, text))
        yield "small letters", any(map(str.islower, text))
        yield "capitals", any(map(str.isupper, text))
        yield "initial capital", text[:1].isupper()
        yield "initial zero", text[:1] == "0"
        yield "spaces", " " in text
        yield "outer spaces", value != value.strip()
        yield "signs", any(not (each.isalnum() or each == " ") for each in text)
        yield "decimals", "." in text and text.rpartition(".")[2][:1].isdigit()
    elif isinstance(value, list):
        keys = [tuple(atoms(each, ITEMS_READ)) for each in value[:ITEMS_READ]]
        yield "empty", not value
        yield "repeats", len(set(keys)) < len(keys)
        if value and isinstance(value[0], int | float | str):
            yield "ascending", all(a <= b for a, b in pairwise(keys))
            yield "descending", all(a >= b for a, b in pairwise(keys))
        if value and _is_number(value[0]):
            yield "negatives", min(value[:ITEMS_READ]) < 0
            yield "zeros", (0,) in keys


def _is_subsequence(short: Sequence[Atom], long: Sequence[Atom]) -> bool:
    rest = iter(long)
    return all(each in rest for each in short)


def _of_sequences(given: list[Atom], made: list[Atom]) -> Iterator[tuple[str, bool]]:
    first, second = Counter(given), Counter(made)
    yield "prefix", given[: len(made)] == made
    yield "suffix", given[::-1][: len(made)] == made[::-1]
    yield "subsequence", _is_subsequence(made, given)
    yield "supersequence", _is_subsequence(given, made)
    yield "permutation", first == second
    yield "no new atoms", second.keys() <= first.keys()
    yield "same start", given[:1] == made[:1]
    yield "same end", given[-1:] == made[-1:]


def of_pair(argument: Value, result: Value) -> Iterator[tuple[str, bool]]:
    if _is_number(argument) and _is_number(result):
        yield "an argument", result == argument
        yield "less", result < argument
        yield "more", result > argument
        yield "multiple", bool(argument) and math.isfinite(result) and result % argument == 0
    elif _is_number(argument) and isinstance(result, str | list):
        yield "its length", len(result) == argument
        yield "shown", isinstance(result, str) and str(argument) in result
    elif _is_number(result):
        inside = atoms(argument)
        numbers = [each for each in inside if not isinstance(each, str)]
        yield "an item", result in numbers
        yield "the size", isinstance(argument, str | list) and result == len(argument)
        yield "an end", result in numbers[:1] + numbers[-1:]
        yield "a count", 0 <= result <= len(argument if isinstance(argument, list) else inside)
        yield "past the items", bool(numbers) and result > max(numbers)
        yield "written in it", isinstance(argument, str) and str(result).removesuffix(".0") in argument
    elif not (isinstance(result, bool) or isinstance(argument, int | float)):
        yield from _of_sequences(atoms(argument), atoms(result))
        if isinstance(argument, str | list) and type(argument) is type(result):
            yield "shorter", len(result) < len(argument)
            yield "longer", len(result) > len(argument)
        if isinstance(argument, str) and isinstance(result, str):
            yield "part", result in argument
            yield "holds it", argument in result
            yield "part but for case", result.lower() in argument.lower()
            yield "no new letters", set(filter(str.isalnum, result.lower())) <= set(argument.lower())


def of_result(arguments: Sequence[Value], result: Value) -> dict[str, bool]:
    """A property that relates the result to an argument holds if it does for any."""
    found = {f"result {name}": holds for name, holds in _of_value(result)}
    for argument in arguments:
        for name, holds in of_pair(argument, result):
            found[name] = holds or found.get(name, False)
    return found


def of_arguments(arguments: Sequence[Value]) -> dict[str, bool]:
    found: dict[str, bool] = {}
    for name, holds in (pair for argument in arguments for pair in _of_value(argument)):
        found[f"argument {name}"] = holds or found.get(f"argument {name}", False)
    return found
