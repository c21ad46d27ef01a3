"""Numbers as source. A notable one is spelt out, as in `(* 4.0 pi)`, if the blocks allow that."""

from collections.abc import Sequence

from stlisp.search.grammar.calls import CallWriter
from stlisp.search.regression.constants import Notable, notable
from stlisp.syntax.datum import Datum, Literal, Symbol
from stlisp.types.evolve import Evolve

NUMERAL_NAMES = ("*", "/", "-", "sqrt", "pi")
DECIMAL = 10_000  # a fraction is written with a point if its denominator divides this


class NumeralWriter(CallWriter):
    """Writes numerals as well as calls. `names` are those of the library that a body may use."""

    def __init__(self, evolve: Evolve, names: frozenset[str]) -> None:
        super().__init__(evolve.scope)
        self.evolve, self.names = evolve, names

    def numeral(self, value: float) -> Datum:
        known = notable(value)
        if known is None or not self._can_write(known):
            return Literal(value)
        number = self._product(self._factors(known.numerator, known.power))
        if below := self._factors(known.denominator, -known.power):
            number = self.call("/", number, self._product(below))
        number = self.call("sqrt", number) if known.is_root else number
        return number if value > 0 else self.call("-", number)

    def _can_write(self, known: Notable) -> bool:
        if known.is_rational and DECIMAL % known.denominator == 0:
            return False
        return {"*", "/", "-", *["pi"] * bool(known.power), *["sqrt"] * known.is_root} <= self.names

    def _factors(self, whole: int, pis: int) -> list[Datum]:
        return [*[Literal(float(whole))] * (whole > 1), *[Symbol(self.name("pi"))] * pis]

    def _product(self, factors: Sequence[Datum]) -> Datum:
        return self.joined("*", *factors) if factors else Literal(1.0)
