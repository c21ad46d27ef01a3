"""Finds the numerals in results, and the patterns of `format-number` that would write them."""

import math
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import product
from typing import NamedTuple

MOST_NUMERALS, MOST_DIGITS, MOST_DECIMALS = 6, 15, 6
ROUNDING_ERROR = 1e-12


def _syntax(mark: str, groups: str) -> re.Pattern[str]:
    return re.compile(
        rf"(?P<bracket>\((?=[$€£¥₹]?[0-9.,]+\)))?(?P<sign>(?<![^\s(:=])[+-])?(?P<currency>[$€£¥₹])?"
        rf"(?P<whole>[1-9][0-9]{{0,2}}(?P<group>[{groups}])(?P<pairs>(?:[0-9]{{2}}(?P=group))+)?[0-9]{{3}}(?:(?P=group)[0-9]{{3}})*(?![0-9])|[0-9]+)"
        rf"(?:[{mark}](?P<fraction>[0-9]+))?(?P<percent>%)?(?(bracket)\))"
    )


_SYNTAXES = {".": _syntax(".", ", '"), ",": _syntax(",", ". '")}
_DIGITS = re.compile("(?P<whole>[0-9]+)")


class Target(NamedTuple):
    """A number for each of some rows, as the results show it."""

    values: tuple[float, ...]
    tolerance: float  # half a unit of the last place
    patterns: tuple[str, ...] = ()  # the likeliest first

    def margin(self, value: float) -> float:
        return self.tolerance + ROUNDING_ERROR * abs(value)

    def is_met_by(self, numbers: Sequence[float | None]) -> bool:
        pairs = zip(numbers, self.values, strict=True)
        return all(x is not None and abs(x - y) <= self.margin(y) for x, y in pairs)

    @property
    def evidence(self) -> float:
        """Estimates the bits that it takes to write the first number out, and each other one given that."""
        values, last_place = (
            self.values,
            min(int(Decimal(repr(each)).normalize().as_tuple().exponent) for each in self.values),
        )
        unit = 2 * self.tolerance if self.patterns else max(2 * self.tolerance, min(10.0**last_place, 1))
        spread = math.log2(1 + (max(values) - min(values)) / unit)
        return math.log2(2 + abs(values[0]) / unit) + (len(values) - 1) * spread


def _value(numeral: dict[str, str]) -> float:
    digits = re.sub(r"\D", "", numeral["whole"])
    size = float(f"{digits}.{numeral.get('fraction', '')}e{-2 * bool(numeral.get('percent'))}")
    return -size if numeral.get("sign") == "-" or numeral.get("bracket") else size


def _patterns(numerals: Sequence[dict[str, str]], mark: str, has_padding: bool) -> Iterator[str]:
    def shown(part: str) -> str:
        return max(each.get(part, "") for each in numerals)

    wholes, places = (
        [each["whole"] for each in numerals],
        [len(each.get("fraction", "")) for each in numerals],
    )
    fraction = mark * bool(max(places)) + "0" * min(places) + "#" * (max(places) - min(places))
    grouped, widths = f"#{shown('group') or ',.'[mark == ',']}##0", set(map(len, wholes))
    if padded := [len(whole) for whole in wholes if whole[0] == "0" and len(whole) > 1]:
        choices = ["0" * min(padded)]
    elif shown("group"):
        choices = [f"#{shown('group')}#{grouped}" if shown("pairs") else grouped]
    elif max(widths) > 3:
        choices = ["0"]
    elif shown("currency"):
        choices = [grouped, "0"]
    elif widths == {2} and has_padding:
        choices = ["00", "0"]
    else:
        choices = ["0", *["00"] * (widths == {2} and not fraction), *[grouped] * bool(fraction)]
    fractions = [fraction]
    if min(places) < max(places):
        is_trimmed = not any(each.get("fraction", "").endswith("0") for each in numerals)
        fractions.insert(0, mark + "0" * min(places) * (not is_trimmed) + "#" * MOST_DECIMALS)
    for whole, decimals in product(choices, fractions):
        # A lone mark before three digits is taken for one of thousands, unless the pattern shows otherwise.
        whole = "###0" if whole == "0" and mark == "," and max(places) == 3 else whole
        body = shown("currency") + whole + decimals + shown("percent")
        if all(each.get("bracket") for each in numerals):
            return
        plus = "+" * any(each.get("sign") == "+" for each in numerals)
        yield f"{body};({body})" if shown("bracket") else plus + body


def targets(texts: Sequence[str]) -> list[Target]:
    """Lines up the numerals of some texts, from the left and from the right."""
    found: dict[Target, None] = {}
    has_padding = any(re.search(r"(?<![0-9.,])0[0-9]", text) for text in texts)
    has_comma = any(re.search(r"[0-9],[0-9]|\.[0-9]{3}\b", text) for text in texts)
    for mark, syntax in ((".", _SYNTAXES["."]), *[(",", _SYNTAXES[","])] * has_comma, (".", _DIGITS)):
        rows = [[each.groupdict("") for each in syntax.finditer(text)] for text in texts]
        fewest = min(*map(len, rows), MOST_NUMERALS)
        for place in (*range(fewest), *range(-fewest, 0)):
            numerals = [row[place] for row in rows]
            if all(len(each["whole"]) + len(each.get("fraction", "")) <= MOST_DIGITS for each in numerals):
                places = max(
                    len(each.get("fraction", "")) + 2 * bool(each.get("percent")) for each in numerals
                )
                found[
                    Target(
                        tuple(map(_value, numerals)),
                        10**-places / 2,
                        tuple(_patterns(numerals, mark, has_padding)),
                    )
                ] = None
    return list(found)
