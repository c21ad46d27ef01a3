"""Finds the unit in a column's title, such as `speed (m/s)`, and reads units through Pint."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stlisp.data.names import key

_TITLE = re.compile(r"(?s)[^(\[\uff08]*[(\[\uff08](.+)[)\]\uff09]\s*")  # brackets may be full-width
_BARE_EXPONENT = re.compile(r"(?<=[^\W\d_])(-?[0-9])(?![\w.])")  # as in m s-1 and kg/m3
_NAME = r"[^\W\d¹²³⁴-⁹][^\W¹²³⁴-⁹]*+|[%°]"
_POWER = r"(?: *(?:\^|\*\*) *-?[0-9](?:\.[0-9]+)?+|⁻?[¹²³⁴-⁹])(?![\w.])"
# Pint works out any arithmetic, such as 9**9**9, so it is given only names with small exponents.
_PLAIN = re.compile(rf"(?:(?:{_NAME}|\))(?:{_POWER})?+|1(?= */|$)|\*(?!\*)|[/( ·])++")
_LONGEST = 60

MILLISECONDS_IN = {"day": 86_400_000, "hour": 3_600_000, "minute": 60_000, "second": 1000, "millisecond": 1}


class Factor(NamedTuple):
    """Is a unit with a name of its own, such as `km`. Its size is in Pint's base units."""

    symbol: str
    dimensions: tuple[tuple[str, float], ...]
    size: float


class Unit(NamedTuple):
    name: str  # in full, so that a reader sees that `C` was taken for coulombs
    powers: dict[Factor, float]


def unit_in(title: str) -> str:
    """Gives what stands in brackets at the end of a title, which may be a unit."""
    found = _TITLE.fullmatch(title)
    return found[1].strip() if found else ""


def without_unit(name: str, unit: str) -> str:
    """Gives `speed` for the column `speed-m/s`."""
    return name.removesuffix(f"-{key(unit)}")


def whole_unit(milliseconds: NDArray[np.float64]) -> str:
    """Gives the largest unit of time in which all of these are whole numbers."""
    return next(unit for unit, size in MILLISECONDS_IN.items() if not np.any(milliseconds.round() % size))


def unit_text(powers: Mapping[Factor, float]) -> str:
    """Writes a product of powers, as in `kg*m/s^2`."""

    def product(sign: int) -> list[str]:
        pairs = ((factor.symbol, round(sign * power, 6)) for factor, power in powers.items())
        return [symbol + f"^{power:g}" * (power != 1) for symbol, power in pairs if power > 0]

    return "/".join(["*".join(product(1)) or "1", *product(-1)])


@cache
def _registry() -> Any:
    from pint import UnitRegistry

    return UnitRegistry()


def _factor(name: str) -> Factor:
    registry = _registry()
    size, _ = registry.get_root_units(name, check_nonmult=False)
    dimensions = tuple((each, float(power)) for each, power in registry.get_dimensionality(name).items())
    return Factor(registry.get_symbol(name), dimensions, abs(float(size or 1)))


@cache
def read_unit(text: str) -> Unit | None:
    """Gives None for a text that Pint does not know. A temperature such as `°C` counts as a difference."""
    text = _BARE_EXPONENT.sub(r"^\1", text.strip())
    if len(text) > _LONGEST or not _PLAIN.fullmatch(text):
        return None
    registry = _registry()
    try:
        powers = registry.parse_units_as_container(text)
        name = f"{registry.Unit(powers):C}".replace("**", "^")
        return Unit(name, {_factor(each): float(power) for each, power in powers.items()})
    except Exception:  # Pint lets the errors of its tokenizer, its assertions and its arithmetic through
        return None


def milliseconds_in(text: str) -> float | None:
    """Gives None for a text that is no unit of time."""
    match list(unit.powers.items()) if (unit := read_unit(text)) else []:
        case [(Factor(_, [("[time]", 1)], seconds), 1)]:
            return 1000 * seconds
    return None
