"""Matches the units of `:units`, and those of a file's columns, with the names in a signature."""

from collections.abc import Iterator, Mapping, Sequence

from stlisp.data.names import exact_field_name, field_name
from stlisp.data.table import quoted
from stlisp.data.units import read_unit, without_unit
from stlisp.diagnostics import Error, Stage
from stlisp.search.problem import RESULT
from stlisp.search.progress import Units
from stlisp.types.evolve import Evolve
from stlisp.types.hints import suggest
from stlisp.types.terms import Applied, Type

DEEPEST_RECORD = 3


def _fields(type_: Type, depth: int) -> Iterator[str]:
    if isinstance(type_, Applied) and len(type_.constructor.variants) == 1 and depth < DEEPEST_RECORD:
        [variant] = type_.constructor.variants
        for name, part in zip(variant.field_names or (), variant.fields_at(type_), strict=False):
            yield from (name, *_fields(part, depth + 1))


def units_of(
    form: Evolve, entries: Sequence[str], of_columns: Mapping[str, str], target: str | None
) -> Mapping[str, str]:
    """Reads entries such as `arm=m`, which overrule the columns. `target` is the result's column."""
    names = [name for each in form.scope.declared_arguments for name in (each.name, *_fields(each.type, 0))]
    meanings = {field_name(name): RESULT for name in ("result", form.function.name, target) if name}
    meanings |= {spell(name): name for spell in (field_name, exact_field_name) for name in names}
    for name, unit in of_columns.items():
        meanings.setdefault(without_unit(name, unit), RESULT if name == target else name)
    units = {RESULT if name == target else name: unit for name, unit in of_columns.items()}
    span = form.place(":units")
    for written, sign, unit in (entry.rpartition("=") for entry in entries):
        if not written:
            raise Error.at(Stage.USAGE, f"{quoted(sign + unit)} names no input", span, "write speed=m/s")
        meant = meanings.get(exact_field_name(written), meanings.get(field_name(written)))
        if meant is None:
            message = f"{quoted(written)} is given a unit, but is neither an input nor the result"
            raise Error.at(Stage.USAGE, message, span, suggest(field_name(written), meanings))
        if unit.strip() and read_unit(unit) is None:
            hint = "write it as in kg*m/s^2, or as 1 for a pure number"
            raise Error.at(Stage.USAGE, f"Pint knows no unit {quoted(unit)}, given for {written}", span, hint)
        units[meant] = unit.strip()
    return {name: unit for name, unit in units.items() if unit}


def as_read(texts: Mapping[str, str]) -> Units:
    """Says how the unit that is written for each name was read."""
    given = [(without_unit(name, text), text, read_unit(text)) for name, text in texts.items()]
    return Units(
        read=[(name, unit.name) for name, _, unit in given if unit],
        unknown=[(name, text) for name, text, unit in given if not unit],
        of_constants=[],
    )
