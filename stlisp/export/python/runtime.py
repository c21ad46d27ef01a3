"""Holds the helpers that exported modules may need. Each module gets a copy of those that it reaches.

This file is read as text, and never imported. A helper exists only where Python's own function would give
another value or another error than the machine's. Docstrings are copied, and comments are not.
"""

import calendar
import math
import os
import re
import sys
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, is_dataclass
from datetime import datetime, timedelta
from decimal import Context, Decimal
from enum import Enum
from functools import cache
from pathlib import Path
from typing import Any, Generic, Protocol, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray


class Comparable(Protocol):
    def __lt__(self, other: Any, /) -> bool: ...
    def __le__(self, other: Any, /) -> bool: ...
    def __gt__(self, other: Any, /) -> bool: ...
    def __ge__(self, other: Any, /) -> bool: ...


T = TypeVar("T")
Number = TypeVar("Number", int, float)
Vector: TypeAlias = NDArray[np.float64]
Matrix: TypeAlias = NDArray[np.float64]

# Errors


@dataclass(eq=False)
class Failure(Exception):
    """An error that is described by a text."""

    why: str

    def __str__(self) -> str:
        return self.why


class SingularMatrixError(ArithmeticError):
    """The matrix has no inverse."""


ERRORS = (IndexError, TimeoutError, ArithmeticError, MemoryError, Failure)


def checked(n: int) -> int:
    """Refuses a number that does not fit in 63 bits."""
    if not -(2**62) <= n < 2**62:
        raise OverflowError("integer overflow")
    return n


def checked_fold(operation: Callable[[int, int], int], total: int, ns: Iterable[int]) -> int:
    for n in ns:
        total = checked(operation(total, n))
    return total


def finite(x: float) -> float:
    if not math.isfinite(x):
        raise OverflowError("no integer is near")
    return x


def nonnegative(i: int) -> int:
    """Keeps an index from counting from the end."""
    if i < 0:
        raise IndexError("negative index")
    return i


def first(items: Sequence[T]) -> T:
    return items[0]


def nonempty(items: Iterable[T]) -> list[T]:
    if not (listed := list(items)):
        raise IndexError("empty list")
    return listed


steps_taken = 0
deadline = math.inf


def step() -> None:
    """Counts a call, or a pass of a loop."""
    global steps_taken
    steps_taken += 1
    if steps_taken > deadline:
        raise TimeoutError("too many steps")


@contextmanager
def step_limit(steps: int) -> Iterator[None]:
    global deadline
    outer, deadline = deadline, min(deadline, steps_taken + steps)
    try:
        yield
    finally:
        deadline = outer


# Options, order and keys


@dataclass(frozen=True)
class Some(Generic[T]):
    """A value that is present, even if it is None."""

    value: T


def nan_last(x: float) -> tuple[bool, float]:
    """Makes NaN equal itself, and follow every other number."""
    return (True, 0.0) if math.isnan(x) else (False, x)


def sort_key(value: Any) -> tuple[Any, ...]:
    """Orders values of any one type, part by part, with None first and NaN last."""
    match value:
        case None:
            return (0,)
        case float() if math.isnan(value):
            return (2,)
        case list() | tuple():
            return (1, *map(sort_key, value))
        case set() | frozenset():
            return (1, len(value), *sorted(map(sort_key, value)))
        case dict():
            return (1, len(value), *sorted(map(sort_key, value.items())))
        case Enum():
            return (1, list(type(value)).index(value))
        case Exception():
            kinds = ["Index", "Timeout", "ZeroDivision", "SingularMatrix", "Overflow", "Memory", "Failure"]
            kind = type(value).__name__.removesuffix("Error")
            return (1, kinds.index(kind), getattr(value, "why", ""))
    if is_dataclass(value):
        return (1, getattr(value, "_order", 0), *map(sort_key, vars(value).values()))
    return sort_key(value.tolist()) if hasattr(value, "tolist") else (1, value)


def one_nan(x: float) -> float:
    """Lets a set or a dictionary find NaN, which it does by identity."""
    return math.nan if math.isnan(x) else x


@dataclass(frozen=True, eq=False)
class Key(Generic[T]):
    """Lets a set or a dictionary hold a list, or any other value."""

    value: T

    def __eq__(self, other: object) -> bool:
        return sort_key(self) == sort_key(other)

    def __hash__(self) -> int:
        return hash(sort_key(self))


# Numbers


def add_up(xs: Iterable[float]) -> float:
    """Adds from the left, which `sum` does not do in every version of Python."""
    total = 0.0
    for x in xs:
        total += x
    return total


def smaller(a: Number, b: Number) -> Number:
    """Gives NaN if either number is NaN."""
    return b if math.isnan(b) else min(a, b)


def larger(a: Number, b: Number) -> Number:
    """Gives NaN if either number is NaN."""
    return b if math.isnan(b) else max(a, b)


def sqrt(x: float) -> float:
    return math.sqrt(x) if x >= 0 else math.nan


def exp(x: float) -> float:
    try:
        return math.exp(x)
    except OverflowError:
        return math.inf


def log(x: float, logarithm: Callable[[float], float] = math.log) -> float:
    if x == 0:
        return -math.inf
    return logarithm(x) if x > 0 else math.nan


def sin(x: float) -> float:
    return math.nan if math.isinf(x) else math.sin(x)


def cos(x: float) -> float:
    return math.nan if math.isinf(x) else math.cos(x)


def tan(x: float) -> float:
    return math.nan if math.isinf(x) else math.tan(x)


def asin(x: float) -> float:
    return math.asin(x) if abs(x) <= 1 else math.nan


def acos(x: float) -> float:
    return math.acos(x) if abs(x) <= 1 else math.nan


def sinh(x: float) -> float:
    try:
        return math.sinh(x)
    except OverflowError:
        return math.copysign(math.inf, x)


def cosh(x: float) -> float:
    try:
        return math.cosh(x)
    except OverflowError:
        return math.inf


def power(base: float, exponent: float) -> float:
    """Gives NaN or an infinity where `math.pow` raises an error."""
    try:
        return math.pow(base, exponent)
    except (OverflowError, ValueError):
        if base < 0 and exponent % 1:
            return math.nan
        return math.copysign(math.inf, base) if exponent % 2 == 1 else math.inf


def hypot(x: float, y: float) -> float:
    """Rounds as the C library does, which `math.hypot` does not."""
    try:
        return abs(complex(x, y))
    except OverflowError:
        return math.inf


def shift_left(n: int, places: int) -> int:
    return n << places if places >= 0 else n >> -places


def round_multiple(mode: str, size: Number | Decimal, x: Number) -> Number:
    """Rounds the decimal that a number is written as, so 2.675 is a tie."""
    if not math.isfinite(x):
        return x
    names = {"Downward": "Floor", "Upward": "Ceiling", "Toward-Zero": "Down", "Away-From-Zero": "Up"}
    exact = Context(1000, "ROUND_" + names.get(mode, mode).upper().replace("-", "_"))
    count = exact.to_integral_value(exact.divide(Decimal(str(x)), Decimal(str(size))))
    return type(x)(exact.multiply(count, Decimal(str(size)))) + 0


def round_decimal(mode: str, decimals: int, x: Number) -> Number:
    return round_multiple(mode, Decimal(f"1e{-max(-400, min(decimals, 400))}"), x)


def valid_step(size: Number) -> Number:
    if not 0 < size < math.inf:
        written = show_float(size) if isinstance(size, float) else size
        raise Failure(f"the step of round-multiple must be positive and finite, not {written}")
    return size


# Text


def show_float(x: float) -> str:
    return str(float(x)) if math.isfinite(x) else f"{x:+}.0"


def format_float(decimals: int, x: float) -> str:
    return f"{x:.{max(0, min(decimals, 1074))}f}" if math.isfinite(x) else f"{x:+}.0"


def spell_char(c: str) -> str:
    return c if c.isprintable() else f"u{{{ord(c):x}}}"


def show_char(c: str) -> str:
    names = {" ": "space", "\n": "newline", "\t": "tab", "\r": "return", "\0": "nul"}
    return "#\\" + names.get(c, spell_char(c))


def show_text(s: str) -> str:
    escapes = {"\\": "\\", "\n": "n", "\t": "t", "\r": "r", "\0": "0", '"': '"'}
    parts = (c if c.isprintable() and c not in escapes else "\\" + escapes.get(c, spell_char(c)) for c in s)
    return '"' + "".join(parts) + '"'


def show_any(value: object) -> str:
    """Shows a value whose type is known only when it arrives."""
    match value:
        case bool():
            return str(value).lower()
        case float():
            return show_float(value)
        case str():
            return show_text(value)
        case list():
            return "[" + " ".join(map(show_any, value)) + "]"
        case tuple():
            return "(tuple " + " ".join(map(show_any, value)) + ")"
    return str(value)


def upcase(c: str) -> str:
    """Keeps a letter whose capital is two letters."""
    return c.upper() if len(c.upper()) == 1 else c


def downcase(c: str) -> str:
    """Keeps a letter whose small form is two characters."""
    return c.lower() if len(c.lower()) == 1 else c


def parse_int(s: str) -> int | None:
    """Reads a whole number that fits in 63 bits."""
    if not re.fullmatch(r"[+-]?\d+", s.strip()):
        return None
    n = Decimal(s.strip())
    return int(n) if -(2**62) <= n < 2**62 else None


def parse_float(s: str) -> float | None:
    s = s.strip()
    try:
        return None if "_" in s else float(s[:4] if s in ("+inf.0", "-inf.0", "+nan.0") else s)
    except ValueError:
        return None


def excerpt(s: str) -> str:
    return f'"{s[:60]}..."' if len(s) > 60 else f'"{s}"'


def cut(s: str, delimiter: str, i: int) -> tuple[str, str]:
    """Gives the text before and after occurrence `i` of the delimiter."""
    if not delimiter:
        raise Failure("the delimiter is empty")
    parts = s.split(delimiter) if i >= 0 else s.rsplit(delimiter)
    at = i + 1 if i >= 0 else len(parts) + i
    if not 0 < at < len(parts):
        amount = "too few" if delimiter in s else "no"
        raise Failure(f"{excerpt(s)} has {amount} {excerpt(delimiter)}")
    return delimiter.join(parts[:at]), delimiter.join(parts[at:])


def split_lines(s: str) -> list[str]:
    """Splits only at line feeds, as `str.splitlines` does not."""
    return s.removesuffix("\n").split("\n") if s else []


# Regular expressions

CHARACTER_CLASSES = {
    "d": "[0-9]",
    "s": r"[\t\n\f\r ]",
    "w": "[0-9A-Za-z_]",
    "alnum": "[0-9A-Za-z]",
    "alpha": "[A-Za-z]",
    "ascii": r"[\0-\x7f]",
    "blank": r"[\t ]",
    "cntrl": r"[\0-\x1f\x7f]",
    "digit": "[0-9]",
    "graph": "[!-~]",
    "lower": "[a-z]",
    "print": "[ -~]",
    "punct": r"[!-/:-@\[-`{-~]",
    "space": r"[\t-\r ]",
    "upper": "[A-Z]",
    "word": "[0-9A-Za-z_]",
    "xdigit": "[0-9A-Fa-f]",
}


@cache
def class_ranges(name: str, is_negated: bool) -> str:
    """Writes a class of characters, or a Unicode category, for use in brackets."""
    if name in CHARACTER_CLASSES:
        members = [bool(re.match(CHARACTER_CLASSES[name], chr(code))) for code in range(128)]
    elif re.fullmatch("[CLMNPSZ][a-z]?", name):
        categories = (unicodedata.category(chr(code)) for code in range(sys.maxunicode))
        members = [category.startswith(name) and category != "Cn" for category in categories]
    else:
        raise re.error(f"Python has no class {name}")
    flags = bytes(is_member != is_negated for is_member in [*members, False])
    runs = (run.span() for run in re.finditer(b"\1+", flags))
    return "".join(
        f"\\U{low:08x}-\\U{sys.maxunicode if end == len(flags) else end - 1:08x}" for low, end in runs
    )


def regex_token(token: str, is_in_brackets: bool) -> str:
    if named := re.fullmatch(r"\\([dsw])|\\p\{?(\^?)(\w+)\}?|\[:(\^?)(\w+):\]", token, re.IGNORECASE):
        name = named[3] or named[5] or named[1].lower()
        ranges = class_ranges(name, token[1].isupper() != bool(named[2] or named[4]))
        return ranges if is_in_brackets else f"[{ranges}]"
    if token.startswith("\\x{"):
        return re.escape(chr(int(token[3:-1], 16)))
    if is_in_brackets:
        return re.escape(token) if token in "[&|~" else token
    if token.startswith("\\Q"):
        return re.escape(token[2:].removesuffix("\\E"))
    if re.fullmatch(r"\(\?<?[=!]|\\[1-9Z]", token):
        raise re.error(f"{token} is not supported")
    spellings = {"\\b": r"(?a:\b)", "\\B": r"(?a:(?!\b))", "\\z": r"\Z", "(?<": "(?P<", "{,": r"\{,"}
    return spellings.get(token, token)


@cache
def regex(pattern: str) -> re.Pattern[str]:
    """Compiles a pattern that is written for RE2."""
    escape = r"\\[pPx]\{[^}]*\}|\\[pP].|\\."
    inner = re.compile(rf"\[:\^?\w+:\]|{escape}|.", re.DOTALL)
    outer = rf"(\[\^?)(\]?(?:\[:\^?\w+:\]|\\.|[^]\\])*)\]|\\Q.*?(?:\\E|\Z)|{escape}|\(\?<?[=!]|\(\?<|\{{,|."
    is_multiline = re.search(r"\(\?[is]*m", pattern)

    def translated(match: re.Match[str]) -> str:
        if match[1]:
            return match[1] + inner.sub(lambda token: regex_token(token[0], True), match[2]) + "]"
        return r"\Z" if match[0] == "$" and not is_multiline else regex_token(match[0], False)

    try:
        return re.compile(re.sub(outer, translated, pattern, flags=re.DOTALL))
    except (re.error, ValueError, OverflowError) as error:
        raise Failure(f"{excerpt(pattern)} is not a regular expression: {error}") from None


def regex_matches(pattern: str, s: str) -> list[re.Match[str]]:
    """Finds the matches from the left. After an empty one, it moves on."""
    compiled, at = regex(pattern), 0
    found = []
    while at <= len(s) and (match := compiled.search(s, at)):
        found.append(match)
        at = match.end() if match[0] else match.end() + 1
    return found


def regex_split(pattern: str, s: str) -> list[str]:
    edges = [0, *(edge for match in regex_matches(pattern, s) for edge in match.span()), len(s)]
    return [s[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]


def regex_replace(pattern: str, replacement: str, s: str) -> str:
    compiled = regex(pattern)
    numbers = {str(number): number for number in range(compiled.groups + 1)}
    groups = {f"g<{name}>": number for name, number in {**numbers, **compiled.groupindex}.items()} | numbers
    pieces = re.split(r"\\(g<\w+>|.?)", replacement, flags=re.DOTALL)
    for reference in pieces[1::2]:
        if reference != "\\" and reference not in groups:
            written = show_text("\\" + reference)
            raise Failure(f"{written} in the replacement is no group of {show_text(pattern)}")
    text, end = [], 0
    for match in regex_matches(pattern, s):
        text.append(s[end : match.start()])
        text += [(match[groups[p]] or "") if i % 2 and p != "\\" else p for i, p in enumerate(pieces)]
        end = match.end()
    return "".join([*text, s[end:]])


# Dates

MICROSECOND = timedelta(microseconds=1)
MONTHS_IN = {"Years": 12, "Quarters": 3, "Months": 1}


def show_date(d: datetime) -> str:
    return d.isoformat().removesuffix("T00:00:00")


def format_date(pattern: str, d: datetime) -> str:
    """Writes a date as `strftime` does, but in English and alike on every system."""
    months = ["January", "February", "March", "April", "May", "June", "July", "August", "September"]
    month = [*months, "October", "November", "December"][d.month - 1]
    day = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"][d.weekday()]
    ending = "th" if d.day // 10 == 1 else {1: "st", 2: "nd", 3: "rd"}.get(d.day % 10, "th")
    words = {"B": month, "b": month[:3], "A": day, "a": day[:3], "o": f"{d.day}{ending}"}
    year, week, weekday = d.isocalendar()
    numbers = {"Y": f"{d.year:04}", "G": f"{year:04}", "V": f"{week:02}", "q": str((d.month + 2) // 3)}
    numbers |= {"u": str(weekday)} | {letter: d.strftime(f"%{letter}") for letter in "dmyHMSIjw"}
    fields = words | numbers | {f"^{letter}": word.upper() for letter, word in words.items()}
    for letter, digits in numbers.items():
        fields |= {f"-{letter}": str(int(digits)), f"_{letter}": str(int(digits)).rjust(len(digits))}
    fields |= {f"{size}f": f"{d.microsecond:06}"[:size] for size in range(1, 7)}
    half = "AM" if d.hour < 12 else "PM"
    fields |= {"f": fields["6f"], "e": fields["_d"], "p": half, "P": half.lower(), "z": "+0000", "%": "%"}
    whole = {"F": "{Y}-{m}-{d}", "D": "{m}/{d}/{y}", "T": "{H}:{M}:{S}", "R": "{H}:{M}"}
    fields |= {letter: template.format_map(numbers) for letter, template in whole.items()}

    def field(directive: re.Match[str]) -> str:
        if directive[1] in fields:
            return fields[directive[1]]
        fault = f"has {directive[0]}, which is no directive for a date"
        fault = fault if directive[1] else "ends in %; write %% for the sign itself"
        raise Failure(f"the pattern {excerpt(pattern)} {fault}")

    return re.sub(r"%([-_^1-6].|.?)", field, pattern, flags=re.DOTALL)


def make_date(year: int, month: int, day: int) -> datetime:
    try:
        return datetime(year, month, day)
    except (OverflowError, ValueError):
        raise Failure(f"there is no date {year:02}-{month:02}-{day:02}") from None


def at_time(hour: int, minute: int, second: int, d: datetime) -> datetime:
    try:
        return datetime(d.year, d.month, d.day, hour, minute, second)
    except (OverflowError, ValueError):
        raise Failure(f"there is no time {hour:02}:{minute:02}:{second:02}") from None


def add_months(n: int, d: datetime) -> datetime:
    """Stops at the end of a month that is too short."""
    year, month = divmod(12 * d.year + d.month - 1 + n, 12)
    return d.replace(year, month + 1, min(d.day, calendar.monthrange(year, month + 1)[1]))


def date_add(n: int, unit: str, d: datetime) -> datetime:
    try:
        return add_months(n * MONTHS_IN[unit], d) if unit in MONTHS_IN else d + timedelta(**{unit.lower(): n})
    except (OverflowError, ValueError):
        raise Failure("the date would not be in the years 1 to 9999") from None


def date_difference(unit: str, start: datetime, end: datetime) -> int:
    """Counts the whole units between two dates."""
    sign = 1 if start <= end else -1
    if unit not in MONTHS_IN:
        return sign * (abs(end - start) // timedelta(**{unit.lower(): 1}))
    months = 12 * (end.year - start.year) + end.month - start.month
    is_short = sign * (add_months(months, start) - end) > timedelta()
    return sign * ((abs(months) - is_short) // MONTHS_IN[unit])


# Random numbers

random_counter = 0
RANDOM_STRIDE = 0x278DDE6E5FD29F05


def scramble(n: int) -> int:
    word = (RANDOM_STRIDE ^ n) % 2**64
    for _ in range(3):
        word = word * 0x2545F4914F6CDD1D % 2**64
        word ^= word >> 29
    return word >> 2


def set_random_seed(seed: int) -> None:
    global random_counter
    random_counter = scramble(seed) ^ scramble(0)


def random_bits() -> int:
    """Draws 62 bits: the same ones that stlisp does."""
    global random_counter
    random_counter = (random_counter + RANDOM_STRIDE) % 2**62
    return scramble(0 if random_counter == RANDOM_STRIDE else random_counter)


def random() -> float:
    return (random_bits() >> 9) / 2**53


def random_between(low: int, below: int) -> int:
    count = below - low
    while True:
        drawn, bound = random_bits(), 2**62
        if count >= bound:
            drawn, bound = drawn << 1 | random_bits() & 1, 2**63
        if drawn - drawn % count <= bound - count:
            return low + drawn % count


def sample(n: int, items: Sequence[T]) -> list[T]:
    pool = list(items)
    for i in range(min(n, len(pool))):
        j = random_between(i, len(pool))
        pool[i], pool[j] = pool[j], pool[i]
    return pool[: max(n, 0)]


# Vectors and matrices


def sized(what: str, size: int, items: list[T]) -> list[T]:
    if len(items) != size:
        raise Failure(f"expected {size} {what}, but the list has {len(items)}")
    return items


def dot(a: Vector, b: Vector) -> float:
    return add_up((a * b).tolist())


def matmul(a: Matrix, b: Matrix) -> Matrix:
    """Adds the terms from the left, so that it rounds alike on every processor."""
    total = np.zeros((len(a), *b.shape[1:]))
    for column, row in zip(a.T, b, strict=True):
        total += np.multiply.outer(column, row)
    return total


def eliminate(
    a: Matrix, sides: Matrix, tolerance: float = 4 * sys.float_info.epsilon
) -> tuple[Matrix, list[float]]:
    """Solves by Gauss-Jordan elimination, and gives the signed pivots too."""
    size, work, pivots = len(a), np.hstack([a, sides]), []
    negligible = tolerance * size * np.fmax.reduce(abs(a), None, initial=0)
    for column in range(size):
        sizes = abs(work[:, column]).tolist()
        row = max(range(column, size), key=sizes.__getitem__)
        if sizes[row] <= negligible:
            raise SingularMatrixError
        pivots.append(float(work[row, column]) * (1 if row == column else -1))
        work[row], work[column] = work[column].copy(), work[row] / work[row, column] + 0.0
        others = np.arange(size) != column
        work[others] -= np.outer(work[others, column], work[column])
    largest, given = (np.fmax.reduce(abs(each), None, initial=0) for each in (work[:, size:], sides))
    if negligible * largest > given:
        raise SingularMatrixError
    return work[:, size:], pivots


def matrix_inverse(a: Matrix) -> Matrix:
    return eliminate(a, np.eye(len(a)))[0]


def matrix_solve(a: Matrix, b: Vector) -> Vector:
    solution, pivots = eliminate(a, b.reshape(-1, 1))
    if any(abs(pivot) < 1e-6 * np.fmax.reduce(abs(a), None) for pivot in pivots):
        matrix_inverse(a)
    return solution.flatten()


def determinant(a: Matrix) -> float:
    try:
        return math.prod(eliminate(a, a[:, :0], 0.0)[1], start=1.0)
    except SingularMatrixError:
        return 0.0


# Files


@contextmanager
def file_errors(verb: str, path: str) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError as error:
        raise Failure(f"cannot {verb} {path}: it is not {error.encoding.upper()} text") from None
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or str(error)
        raise Failure(f"cannot {verb} {path}: {cause[:1].lower()}{cause[1:]}") from None


def read_file(path: str) -> str:
    with file_errors("read", path):
        content = Path(path).read_bytes()
        text = content.decode("utf-16" if content.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def write_file(path: str, text: str, mode: str = "wb") -> None:
    with file_errors("write", path):
        content = text.encode()
        with open(path, mode) as file:
            file.write(content)


def list_directory(path: str) -> list[str]:
    with file_errors("read", path):
        return sorted(os.listdir(path or "."))
