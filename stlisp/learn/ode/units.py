"""Reads the units of a series, and works out those of a system's constants."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from stlisp.data.units import Factor, read_unit, unit_text, without_unit
from stlisp.learn.ode.shooting import System
from stlisp.learn.ode.terms import Function, Term

_POWERS = {Function.SQRT: 0.5, Function.SATURATION: -1.0}  # of the argument's unit, in a function's result


class SeriesUnits:
    """Holds the `texts` that are written for the units of the variables and of time, by their names."""

    def __init__(self, texts: Mapping[str, str], names: Sequence[str], time: str) -> None:
        self.texts = texts
        self.labels = [without_unit(name, texts.get(name, "")) for name in names]
        *self._units, self._time = (read_unit(texts.get(name, "")) for name in (*names, time))

    def allows(self, term: Term) -> bool:
        """Says whether a term is sound. Its constant may have any unit, but a sine needs a pure number."""
        unit = self._units[term.argument]
        is_pure = unit is None or not any(factor.dimensions for factor in unit.powers)
        return is_pure or term.function not in (Function.SIN, Function.COS)

    def of_parameters(self, system: System) -> Iterator[str]:
        """Writes the unit of each parameter, or nothing if that depends on one that is not known."""
        for term in system.terms:
            powers = [float((n == term.equation) - term.factors.count(n)) for n in range(len(self._units))]
            powers[term.argument] -= _POWERS.get(term.function, 0.0)
            yield self._text(powers, -1.0)
        for term in (system.terms[index] for index in system.shifted):
            yield self._text([float(n == term.argument) for n in range(len(self._units))], 0.0)

    def _text(self, of_variables: Sequence[float], of_time: float) -> str:
        total: dict[Factor, float] = defaultdict(float)
        for unit, power in zip([*self._units, self._time], [*of_variables, of_time], strict=True):
            if power and unit is None:
                return ""
            for factor, own in unit.powers.items() if unit else ():
                total[factor] += power * own
        return unit_text(total)
