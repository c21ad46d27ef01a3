"""Writes calls of the library, under names that the user's arguments and definitions do not hide."""

from collections.abc import Iterable

from stlisp.syntax.datum import Datum, Form, form
from stlisp.types.scope import Scope


def joined(operator: str, operands: Iterable[Datum]) -> Datum:
    """Writes `(and a b c)` for several operands, and just `a` for one."""
    first, *others = operands
    return form(operator, first, *others) if others else first


class CallWriter:
    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self._names: dict[str, str] = {}

    def name(self, standard: str) -> str:
        """Returns what a body in this scope must write for one of the library's names."""
        if standard not in self._names:
            self._names[standard] = self.scope.library_name(standard)
        return self._names[standard]

    def call(self, standard: str, *operands: Datum | str) -> Form:
        return form(self.name(standard), *operands)

    def joined(self, standard: str, *operands: Datum) -> Datum:
        """Writes a sum or a product, which for one operand is that operand."""
        return joined(self.name(standard), operands)
