"""Computes `:checked`: one digest of a specification, a body, and all the user's definitions that they reach.

Programs hold these digests, so **no later release may compute them differently**. Rows and variables count by
their values. Top-level names are numbered as they are met, so renaming changes nothing, and neither do
layout, comments, docstrings, the order of rows and options, or the options that only steer a search.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import TypeAlias

from stlisp.compiler.compiler import Compiler
from stlisp.diagnostics import Error
from stlisp.machine.words import UNSET
from stlisp.saving.reification import Reifier
from stlisp.saving.repeatability import is_repeatable
from stlisp.search.checkpoints.identity import datum_text, digest, row_texts, value_text
from stlisp.search.problem import Problem
from stlisp.syntax.datum import Datum, Literal, Symbol, form
from stlisp.syntax.macros import Alias, Macro, with_symbols
from stlisp.types.namespace import LIBRARY_PREFIX, Member
from stlisp.types.open_types import holds_function
from stlisp.types.program_text import source_of
from stlisp.types.references import linked
from stlisp.types.special import items_of
from stlisp.types.terms import TypeConstructor
from stlisp.types.tree import Function, Variable

_Named: TypeAlias = Function | Variable | TypeConstructor

DIGITS = 12
_WRITTEN = (":like", ":ensures", ":minimize", ":maximize", ":using", ":without", ":sketch", ":locals")
_EVALUATED = (":goal", ":tolerance", ":step-limit", ":units")


def digest_of(problem: Problem, function: Function, compiler: Compiler) -> str:
    evolve, settings = problem.form, problem.settings
    written = [*_WRITTEN]
    if any(holds_function(each.type) for each in evolve.arguments):  # which only their source tells apart
        written += [":examples", ":data", ":inputs"]
    options = [
        part for name in written if name in evolve.options for part in (Symbol(name), evolve.options[name])
    ]
    numbers = settings.goal, settings.tolerance, settings.step_limit, list(settings.units)
    texts = [
        *(
            name + value_text(n)
            for name, n in zip(_EVALUATED, numbers, strict=True)
            if name in evolve.options
        ),
        digest(sorted(row_texts(problem.examples))),
        digest(sorted(row_texts([*problem.data, *problem.holdout]))),
        digest(sorted(map(value_text, problem.inputs if evolve.oracle else ()))),
        *_Anonymiser(problem, function, compiler).texts(options),
    ]
    return digest(texts)[:DIGITS]


class _Anonymiser:
    """Writes source with a number for each of the user's names, and then the definitions that it has met."""

    def __init__(self, problem: Problem, function: Function, compiler: Compiler) -> None:
        self._form, self._function, self._compiler = problem.form, function, compiler
        self._numbers: dict[_Named, int] = {function: 0, problem.form.function: 0}
        self._met: list[_Named] = []

    def texts(self, options: Sequence[Datum]) -> Iterator[str]:
        function = self._function
        yield self._text([*items_of(source_of(function)), *options], {**self._form.uses, **function.uses})
        for definition in self._met:  # which grows meanwhile
            if isinstance(definition, Variable):
                yield self._variable_text(definition)
            else:
                yield self._definition_text(definition)

    def _variable_text(self, variable: Variable) -> str:
        compiler = self._compiler
        word = compiler.runtime.heap_words[compiler.slot(variable)]
        if word != UNSET and not holds_function(variable.type):
            with suppress(RecursionError):
                return value_text(compiler.runtime.decode(variable.type, word))
        if word != UNSET and not is_repeatable(variable, compiler.assigned):
            with suppress(Error):  # a few values have no source, and count by their variable's definition
                variable = Reifier(compiler, self._form.scope.namespace, frozenset()).with_value(
                    variable, word
                )
        return self._definition_text(variable)

    def _definition_text(self, definition: Function | Variable | TypeConstructor) -> str:
        uses = dict(definition.uses)
        if isinstance(definition, Function):
            uses |= {n: linked(definition, u) for n, u in uses.items() if isinstance(u, Function | Variable)}
        items = items_of(definition.source) if definition.source else [Symbol(definition.name)]
        return self._text([*(each for each in items[:-1] if not _is_text(each)), items[-1]], uses)

    def _text(self, data: Sequence[Datum], uses: Mapping[Symbol, object]) -> str:
        """Writes source, and after it the macros that it uses, as their templates were read for it."""
        meanings = {**uses, **{each.original: uses[each] for each in uses if isinstance(each, Alias)}}
        parts, macros = list(data), list[Macro]()

        def anonymous(symbol: Symbol) -> Symbol:
            meaning = meanings.get(symbol)
            if isinstance(meaning, Macro) and not meaning.in_library:
                if meaning not in macros:
                    macros.append(meaning)
                    parts.append(form(*meaning.pattern.items[1:], meaning.template))
                return Symbol(f"; macro {macros.index(meaning)}")
            return Symbol(self._name(meaning) or symbol.name.removeprefix(LIBRARY_PREFIX))

        return " ".join([datum_text(with_symbols(part, anonymous)) for part in parts])  # which grow meanwhile

    def _name(self, meaning: object) -> str | None:
        """Gives None for what is not the user's. No name in a program has a semicolon."""
        if isinstance(meaning, Member):
            owner = self._name(meaning.variant.owner)
            return f"{owner} {meaning.variant.tag} {meaning.index}" if owner else None
        is_built_in = isinstance(meaning, TypeConstructor) and meaning.source is None
        if not isinstance(meaning, _Named) or meaning.in_library or is_built_in:
            return None
        if meaning not in self._numbers:
            self._met.append(meaning)
            self._numbers[meaning] = len(self._met)
        return f"; {self._numbers[meaning]}"


def _is_text(datum: Datum) -> bool:
    return isinstance(datum, Literal) and type(datum.value) is str
