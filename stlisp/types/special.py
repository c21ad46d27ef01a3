"""Holds the table of special forms.

Each is declared on its handler, in `forms/`, with its shapes and help.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from stlisp.diagnostics import Error, Stage
from stlisp.limits import OPERANDS
from stlisp.syntax.datum import Brackets, Datum, Form, Literal
from stlisp.syntax.macros import Capture, misfit
from stlisp.syntax.reader import read_text


@dataclass(eq=False)
class SpecialForm:
    name: str
    shapes: tuple[str, ...]  # macro patterns, of which a use must fit one; `name` fits only a name
    doc: str
    operands: int | None  # how many expressions it usually takes, if it takes nothing else
    is_value: bool  # whether its bare name is a function

    @cached_property
    def _patterns(self) -> list[Datum]:
        return [read_text(shape)[0] for shape in self.shapes]

    def validate(self, use: Form) -> None:
        blamed: list[Datum] = []
        for pattern in self._patterns:
            captures: dict[str, Capture] = {}
            wrong = misfit(pattern, use, captures) or _not_a_name(captures.get("name"))
            if wrong is None:
                return
            blamed.append(wrong)
        raise self.malformed(blamed[0])

    def malformed(self, place: Datum) -> Error:
        usual, *others = self.shapes
        hint = f"it can also be {', or '.join(others)}" if others else self.doc.replace("`", "")
        return Error.at(Stage.SYNTAX, f"{self.name} is written {usual}", place.span, hint)


def _not_a_name(captured: "Capture | None") -> Datum | None:
    return captured if isinstance(captured, Form | Brackets | Literal) else None


SPECIAL_FORMS: dict[str, SpecialForm] = {}


def chained(form: Form) -> Sequence[Datum]:
    """Gives the operands of a form that nests each in the next, and refuses too many to recurse over."""
    if len(form.items) - 1 > OPERANDS:
        raise Error.at(
            Stage.SYNTAX, f"this has more than {OPERANDS:,} parts", form.items[0].span, "use a list"
        )
    return form.items[1:]


def items_of(datum: Datum) -> Sequence[Datum]:
    return datum.items if isinstance(datum, Form | Brackets) else ()
