"""Finds where each name of a checked text is written, what it means there, and where that is defined."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from stlisp.diagnostics import NOWHERE, Span
from stlisp.syntax.datum import Datum, Symbol
from stlisp.syntax.macros import Alias, Macro, key_of, symbols
from stlisp.types.annotations import split_docstring
from stlisp.types.namespace import Member, Members, members_of
from stlisp.types.special import items_of
from stlisp.types.survey import Survey
from stlisp.types.terms import TypeConstructor
from stlisp.types.tree import Function, Local, Variable


class Occurrence(NamedTuple):
    span: Span  # of the name alone, without the dot of `.wheels` or the type of `Car.wheels`
    meaning: object  # None for a variable of a macro's pattern
    origin: Span  # of the name in its definition, or NOWHERE


def occurrences(survey: Survey, part: Span) -> list[Occurrence]:
    """Gives one for each name that is understood in a part of the text, in order."""

    def is_wanted(span: Span) -> bool:
        return part.start <= span.start < part.end and span.source is part.source

    every = (*_in_templates(survey), *_checked(survey, is_wanted), *_defined(survey))
    by_start = {each.span.start: each for each in every if is_wanted(each.span)}  # a later one knows better
    return [by_start[start] for start in sorted(by_start)]


def origin_of(meaning: object) -> Span:
    match meaning:
        case Function(source=None):  # a primitive, or an evolve
            return meaning.span
        case (
            Function(source=source)
            | Variable(source=source)
            | Macro(source=source)
            | TypeConstructor(source=source)
        ):
            return _name_in(items_of(source)[1]) if source else NOWHERE
        case Members(members):
            return origin_of(members[-1])
        case Member(variant, index) if source := variant.owner.source:
            if variant.field_names is not None and index is None:
                return origin_of(variant.owner)
            parts = split_docstring(items_of(source)[2:])[1]
            return _name_in(parts[variant.owner.variants.index(variant) if index is None else index])
    return NOWHERE


def _name_in(datum: Datum) -> Span:
    return _as_written(symbols(datum)[0]).span


def _as_written(symbol: Symbol) -> Symbol:
    """Follows a name that a macro wrote back to its template."""
    return _as_written(symbol.original) if isinstance(symbol, Alias) else symbol


def _at(span: Span, meaning: object) -> Iterator[Occurrence]:
    if isinstance(meaning, Members) and len(meaning.members) == 1:
        meaning = meaning.members[0]
    if isinstance(meaning, Member | Members):
        qualifier, dot, _ = span.text.rpartition(".")
        if isinstance(meaning, Member) and qualifier.endswith(meaning.variant.owner.name):
            yield from _at(span.part(0, len(qualifier)), meaning.variant.owner)
        span = span.part(len(qualifier + dot), len(span.text))
    yield Occurrence(span, meaning, origin_of(meaning))


def _checked(survey: Survey, is_wanted: Callable[[Span], bool]) -> Iterator[Occurrence]:
    # An evolve binds its arguments by names that have no place, so those are matched by their spelling.
    arguments: dict[Span, Span] = {}
    for scope in survey.unit.scopes:
        names = map(_name_in, items_of(scope.source.items[1])[1:])
        own = [
            Occurrence(name, local, name) for name, local in zip(names, scope.declared_arguments, strict=True)
        ]
        yield from own
        by_name = {each.span.text: each.origin for each in own}
        arguments |= {each.span: by_name[each.name] for each in symbols(scope.source) if each.name in by_name}
    bindings: dict[Local, Span] = {}
    for symbol, meaning in survey.meanings():
        span = _as_written(symbol).span
        if isinstance(meaning, Local):
            bindings.setdefault(meaning, span)
        if is_wanted(span) and span.text.rstrip("_") == symbol.name.rstrip("_"):  # a private name ends in _
            if not isinstance(meaning, Local):
                yield from _at(span, meaning)
            elif (binding := bindings[meaning]) is NOWHERE:
                yield Occurrence(span, meaning, arguments.get(span, NOWHERE))
            else:
                yield Occurrence(span, meaning, binding)


def _defined(survey: Survey) -> Iterator[Occurrence]:
    for definition in survey.unit.definitions:
        members = members_of(definition) if isinstance(definition, TypeConstructor) else []
        for meaning in (*members, definition):
            if (origin := origin_of(meaning)).text == meaning.name.removeprefix("."):  # or a macro made it up
                yield Occurrence(origin, meaning, origin)


def _in_templates(survey: Survey) -> Iterator[Occurrence]:
    """The checker meets a template only where it is used, and never meets its pattern's variables."""
    namespace = survey.namespace
    for macro in (each for each in survey.unit.definitions if isinstance(each, Macro)):
        pattern = symbols(macro.pattern)[1:]
        variables = {key_of(each): _as_written(each).span for each in pattern if key_of(each) in macro.depths}
        for symbol in (*pattern, *symbols(macro.template)):
            span = _as_written(symbol).span
            if key_of(symbol) in variables:
                yield Occurrence(span, None, variables[key_of(symbol)])
            elif span.text == symbol.name and (
                meaning := namespace.lookup(symbol) or namespace.lookup_type(symbol)
            ):
                yield from _at(span, meaning)
