"""Tells whether two `evolve` forms are the same search, by a digest for each part that a user could change.

Checkpoints hold these digests, so **no later release may compute them differently**. They therefore come only
from what the user wrote and supplied: never from the library, a default, the printer or a machine word.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from stlisp.compiler.compiler import Compiler
from stlisp.machine.values import Data, Pinned, Value
from stlisp.machine.words import UNSET
from stlisp.search.problem import Problem, Raises, Row
from stlisp.syntax.datum import Brackets, Datum, Form, Symbol
from stlisp.syntax.macros import Macro, symbols
from stlisp.types.evolve import Evolve
from stlisp.types.needs import searched_with, type_of, types_in
from stlisp.types.open_types import holds_function
from stlisp.types.options import OPTIONS, PINNING, READING_OPTIONS, Takes
from stlisp.types.references import named_in, needed_by
from stlisp.types.tree import Function, Variable, walk

# These change how long a search lasts and where it runs, but not its course. The rows stand for the target.
_FREE_TO_CHANGE = {
    *READING_OPTIONS,  # the rows that they give are compared
    *PINNING,
    ":seconds",
    ":evaluations",
    ":generations",
    ":workers",
    ":cluster",
    ":checkpoint",
    ":log",
    ":target",
    ":weights",  # the rows hold them
    ":sigma",
    ":confidence",
}
_PLAIN = frozenset({int, float, bool, str})


def identify(problem: Problem, compiler: Compiler) -> tuple[dict[str, str], str]:
    """Returns the parts' digests, by the names that errors use, and a digest of the rows in order."""
    form = problem.form
    parts: dict[str, list[str]] = defaultdict(list)
    rows = {":examples": row_texts(problem.examples), ":data": row_texts([*problem.data, *problem.holdout])}
    header = form.scope.source.items[1 : -len(form.scope.options)]
    parts["the signature"].append(datum_text(Form(header)))
    for name, written in form.options.items():
        if name in form.values and name not in _FREE_TO_CHANGE:
            value = getattr(problem.settings, OPTIONS[name].field)
            parts[name].append(value_text(float(value) if name == ":goal" else value))
        elif OPTIONS[name].takes is Takes.ROWS:
            parts[name] += rows[name] + [datum_text(written)] * _has_functions(form)
        elif name not in _FREE_TO_CHANGE and name != ":inputs":
            parts[name].append(datum_text(written))
    if problem.inputs:
        parts[":inputs"] += map(value_text, problem.inputs)
    for name, text in _definitions(form, compiler):
        parts[f"the definition of {name}"].append(text)
    order = digest([*rows[":examples"], *rows[":data"]])
    return {name: digest(sorted(texts)) for name, texts in parts.items()}, order


def digest(texts: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(texts).encode()).hexdigest()


def _has_functions(form: Evolve) -> bool:
    """Says whether the rows hold functions, which are known only by the text that made them."""
    return any(holds_function(argument.type) for argument in form.arguments)


def _definitions(form: Evolve, compiler: Compiler) -> Iterator[tuple[str, str]]:
    expressions = searched_with(form)
    for rows in form.rows if _has_functions(form) else ():
        expressions += rows.expressions
    needs = [each for each in needed_by(named_in(expressions)) if not each.in_library]
    needs = [each for each in needs if each is not form.function]
    for definition in needs:
        yield definition.name, _definition_text(definition, compiler)
    types = [*map(type_of, [form.function, *needs]), *(local.type for local in form.locals)]
    for owner in types_in([*types, *(node.type for each in expressions for node in walk(each))]):
        yield owner.name, datum_text(owner.source)
    options = (name for name in form.options if OPTIONS[name].takes is not Takes.ROWS and name not in PINNING)
    written = [form.options[name] for name in options]
    for macro in _macros(form, [*written, *(each.source for each in needs)]):
        yield macro.name, datum_text(macro.source)


def _definition_text(definition: Function | Variable, compiler: Compiler) -> str:
    """Writes a definition. A variable counts by its value, which may come from a file or an assignment."""
    if isinstance(definition, Variable) and not holds_function(definition.type):
        word = compiler.runtime.heap_words[compiler.slot(definition)]
        if word != UNSET:
            return value_text(compiler.runtime.decode(definition.type, word))
    return datum_text(definition.source)


def _macros(form: Evolve, pending: list[Datum | None]) -> list[Macro]:
    found: list[Macro] = []
    for source in pending:
        for meaning in map(form.scope.lookup, symbols(source) if source else ()):
            if isinstance(meaning, Macro) and not meaning.in_library and meaning not in found:
                found.append(meaning)
                pending.append(meaning.source)
    return found


def datum_text(datum: Datum | None) -> str:
    """Writes a datum so that layout and comments make no difference."""
    if isinstance(datum, Form | Brackets):
        inside = " ".join([datum_text(item) for item in datum.items])
        return f"({inside})" if isinstance(datum, Form) else f"[{inside}]"
    if datum is None or isinstance(datum, Symbol):
        return datum.name if datum else ""
    return f"{type(datum.value).__name__}:{json.dumps(datum.value)}"


def row_texts(rows: Sequence[Row]) -> list[str]:
    return [value_text((*row.arguments, row.result, *[row.weight] * (row.weight != 1))) for row in rows]


def value_text(value: Value) -> str:
    """Writes a value in prefix order, without recursion.

    A sequence of plain values is one piece, for speed.
    """
    pieces, pending = [], [value]
    while pending:
        value = pending.pop()
        if isinstance(value, Data):
            pieces.append(value.variant.name)
            pending.append(value.fields)
        elif isinstance(value, list | tuple) and not set(map(type, value)) <= _PLAIN:
            pieces.append(f"#{len(value)}")
            pending += reversed(value)
        else:
            pieces.append(_leaf_text(value))
    return " ".join(pieces)


def _leaf_text(value: Value) -> str:
    if isinstance(value, list | tuple | np.ndarray):
        return ascii(value.tolist() if isinstance(value, np.ndarray) else list(value))
    if isinstance(value, frozenset | dict):
        members = value.items() if isinstance(value, dict) else value
        return "{" + " ".join(sorted(map(value_text, members))) + "}"
    if isinstance(value, Raises):
        return f"raise {value_text(value.error)}"
    return "function" if isinstance(value, Pinned) else ascii(value)
