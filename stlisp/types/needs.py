"""Finds the user's definitions on which a function or a search depends."""

from collections.abc import Iterable

from stlisp.types.evolve import Evolve
from stlisp.types.references import named_in, needed_by
from stlisp.types.terms import Applied, Type, TypeConstructor, parts, types_within
from stlisp.types.tree import Expression, Function, Variable

PYTHON_PREFIX = "python."  # of the primitives that stand for Python's functions and values


def searched_with(evolve: Evolve) -> list[Expression]:
    """Gives what runs during the search: the score or the oracle, and what candidates are built from."""
    blocks = [*(evolve.using or ()), *evolve.also, *filter(None, [evolve.sketch])]
    starts = [evolve.scope.block(body, evolve.result, evolve.locals).expression for body in evolve.start]
    return [*filter(None, [evolve.fitness, evolve.oracle]), *(block.expression for block in blocks), *starts]


def calls_python(evolve: Evolve) -> bool:
    """Tells whether the search calls a Python function.

    One with an effect only supplies a value before it.
    """
    primitives = [
        each.builtin for each in needed_by(named_in(searched_with(evolve))) if isinstance(each, Function)
    ]
    return any(each and each.name.startswith(PYTHON_PREFIX) and not each.effect for each in primitives)


def types_in(types: Iterable[Type]) -> set[TypeConstructor]:
    """Finds the user's types that these are made of, at any depth."""
    written = {part.constructor for type_ in types for part in parts(type_) if isinstance(part, Applied)}
    return {each for owner in written for each in types_within(owner) if each.source and not each.in_library}


def type_of(definition: Function | Variable) -> Type:
    return definition.scheme.type if isinstance(definition, Function) else definition.type
