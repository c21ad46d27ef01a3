"""Offers the fields of dates as pieces of a result, and joins those that are neighbours into one pattern."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from stlisp.search.grammar.prior.derivation import BITS_PER_DIGIT
from stlisp.search.grammar.prior.softmax import BIT
from stlisp.search.transform.dates import has_day, has_time
from stlisp.search.transform.operations import Column
from stlisp.search.transform.pool import Node, Pool, derived, node_of
from stlisp.types.terms import STRING

FORMAT = "(format-date $ ?)"
SECOND_CHOICE, ODD_ORDER = BIT, 8 * BIT
_COMMON = "%Y %m %-m %d %-d %b %B %H %-H %I %-I %M %S %p".split()  # noqa: SIM905
_RARE = "%y %a %A %o %q %P %^b %^B %^a %^A %V %-V %G %j %-j %3f %f %u %w %-M %-S".split()  # noqa: SIM905


class Field(NamedTuple):
    directive: str
    values: Column
    cost: int


def fields_of(pool: Pool, date: Node) -> Iterator[Field]:
    """Leaves out the fields of the day, or of the time, if the date has only their defaults."""
    directives = [*_COMMON, *_RARE]
    texts = pool.operation(FORMAT, STRING, "|".join(directives)).apply(date.values)
    columns = zip(*(text.split("|") if text else [None] * len(directives) for text in texts), strict=True)
    for directive, values in zip(directives, columns, strict=True):
        if (has_time if directive[-1] in "HIMSpPf" else has_day)(date.values):
            yield Field(directive, values, BIT * BITS_PER_DIGIT * (1 + (directive in _RARE)))


def _field(directive: str) -> str:
    return {"b": "m", "B": "m", "o": "d", "y": "Y"}.get(directive[-1], directive[-1])


def _is_bare(directive: str, pattern: str, forced: set[str]) -> bool:
    """Says whether a person would leave out the leading zero, where the examples do not show."""
    letter = directive[-1]
    if letter in "dm" and forced & {"%d", "%m", "%-d", "%-m"}:
        return bool(forced & {"%-d", "%-m"})
    if letter == "d":
        return bool(re.search(r"%\^?[bB]\.? %-?d|%-?d %\^?[bB]", pattern))
    return letter == "I" or (letter == "H" and ("%M" not in pattern or bool(forced & {"%-d", "%-m"})))


def oddity(date_text: Node) -> int:
    """Charges for a pattern whose year, month and day are in an order that no custom has."""
    [pattern] = date_text.best.operation.literals
    return ODD_ORDER * bool(re.search("Ydm|mYd|dYm", re.sub("[-./ ]?%-?", "", pattern.replace("%y", "%Y"))))


def formatted(pool: Pool, date: Node, parts: Sequence[str | Sequence[str]]) -> Node:
    """Writes a date by a pattern. Each part is a constant, or the directives that would serve there."""
    choices = [[part.replace("%", "%%")] if isinstance(part, str) else list(part) for part in parts]
    draft, forced = "".join(each[0] for each in choices), {each[0] for each in choices if len(each) == 1}
    taken = {_field(each) for each in forced if each.startswith("%")} | {
        _field(each[0]) for each in choices if each[0][-1] in "bB"
    }
    taken.update("H" * ("%p" in draft.lower()))
    for each in (each for each in choices if len(each) > 1):
        each.sort(key=lambda directive: _field(directive) in taken)
        taken.add(_field(each[0]))
        if each[1] == f"%-{each[0][-1]}" and _is_bare(each[0], draft, forced):
            each[:2] = each[1], each[0]
    firsts = [each[0] for each in choices]
    patterns = ["".join(firsts)]
    for place, each in enumerate(choices):
        patterns += ("".join([*firsts[:place], other, *firsts[place + 1 :]]) for other in each[1:3])
    derivations = [derived(pool.operation(FORMAT, STRING, pattern), date) for pattern in patterns]
    cost = derivations[0].cost + SECOND_CHOICE
    return node_of([derivations[0], *(each._replace(cost=max(each.cost, cost)) for each in derivations[1:])])
