"""Finds out what a function value is: the code that it came from, and what it captured.

One copy of generic code serves many types, so a closure does not record the types of what it captured. They
are reconstructed by unification, from the type of the whole and from the code of the functions inside it
(Goldberg and Gloger, "Polymorphic type reconstruction for garbage collection without tags", 1992).
"""

from typing import NamedTuple

from stlisp.compiler import analysis
from stlisp.compiler.assembly import FunctionOrigin, LambdaOrigin
from stlisp.compiler.compiler import Compiler
from stlisp.compiler.tracing import routine_at
from stlisp.machine.words import Word
from stlisp.syntax.datum import Datum
from stlisp.syntax.macros import symbol_names
from stlisp.syntax.printer import flat
from stlisp.types.inference import generalise
from stlisp.types.namespace import LIBRARY_PREFIX
from stlisp.types.special import items_of
from stlisp.types.terms import (
    TUPLE,
    Applied,
    Dimension,
    Scheme,
    Type,
    is_function,
    parameters_in,
    parts,
    resolve,
    substitute,
)
from stlisp.types.tree import Function, Lambda, Local, walk
from stlisp.types.unify import WEAK, can_unify, instantiate, unify, unknowns_in


class Capture(NamedTuple):
    local: Local
    type: Type
    word: Word  # of the box that holds the value, if the local is assigned


class Closure(NamedTuple):
    origin: FunctionOrigin | LambdaOrigin
    captures: list[Capture]


def is_closed(value_type: Type) -> bool:
    """Tells whether the type has neither variables nor unknowns."""
    return all(isinstance(part, Applied | Dimension) for part in parts(value_type))


class ClosureReader:
    """Reads the function values of one machine, for as long as nothing runs on it."""

    def __init__(self, compiler: Compiler) -> None:
        self._compiler = compiler
        self._schemes: dict[Word, Scheme | None] = {}  # closures may share parts, so each is worked out once

    def read(self, function_type: Type, word: Word) -> Closure | None:
        """Gives None for a function that captured a dimension, or a value whose type cannot be told."""
        origin, held = self._contents(word)
        if origin is None or not held:
            return origin and Closure(origin, [])
        if (types := self._types(word)) is None or not is_closed(function_type):
            return None
        _unify_if_possible(types[0], function_type)
        if not all(map(is_closed, types[1:])):
            return None
        pairs = zip(held, types[1:], strict=True)
        return Closure(origin, [Capture(local, substitute(each, {}), word) for (local, word), each in pairs])

    def _contents(self, word: Word) -> tuple[FunctionOrigin | LambdaOrigin | None, list[tuple[Local, Word]]]:
        """Splits a function value, which is its code's address or a slice of that and what it captured."""
        runtime = self._compiler.runtime
        address, *words = [word] if 0 <= word < runtime.code_used else runtime.items(word)
        routine = routine_at(self._compiler.routines, address)
        origin = routine.origin if routine else None
        captures = origin.captures if isinstance(origin, LambdaOrigin) else ()
        variables = [each for each in captures if isinstance(each, Local)]
        return (
            (origin, list(zip(variables, words, strict=True))) if len(variables) == len(words) else (None, [])
        )

    def _types(self, word: Word) -> tuple[Type, ...] | None:
        """Gives the most general type of a function value and then of each capture, in new unknowns."""
        if word not in self._schemes:
            self._schemes[word] = self._scheme(word)
        scheme = self._schemes[word]
        return _parts_of(instantiate(scheme)[0]) if scheme else None

    def _scheme(self, word: Word) -> Scheme | None:
        origin, held = self._contents(word)
        if origin is None:
            return None
        own_type = origin.code.type if isinstance(origin, LambdaOrigin) else origin.function.scheme.type
        declared = substitute(TUPLE(own_type, *(local.type for local, _ in held)), origin.bindings)
        if unknowns_in(declared):  # only checked code may decide the open type of a variable
            return None
        whole = instantiate(Scheme(parameters_in(declared), declared))[0]
        for (local, value), value_type in zip(held, _parts_of(whole)[1:], strict=True):
            is_open_function = is_function(resolve(value_type)) and not is_closed(value_type)
            if is_open_function and not local.assigned and (inner := self._types(value)):
                _unify_if_possible(value_type, inner[0])
        return Scheme(generalise([whole], WEAK), whole)


def _parts_of(whole: Type) -> tuple[Type, ...]:
    assert isinstance(whole, Applied)
    return whole.arguments


def _unify_if_possible(first: Type, second: Type) -> None:
    if can_unify(first, second):
        unify(first, second)


def library_maker(origin: LambdaOrigin) -> tuple[Function, list[Local]] | None:
    """Gives the library function, such as `partial`, whose whole body is this lambda, and its parameters."""
    owner = origin.owner
    code: Lambda | None = owner.code() if owner and owner.in_library else None
    if owner and code and code.body is origin.code and set(code.parameters) == set(origin.captures):
        return owner, code.parameters
    return None


def defined_name(source: Datum) -> Datum | None:
    """Gives the name of a function that is written `(define (name ...) ...)` rather than as a `lambda`."""
    keyword, header, *_ = items_of(source)
    return items_of(header)[0] if flat(keyword).removeprefix(LIBRARY_PREFIX) == "define" else None


def stands_alone(origin: LambdaOrigin) -> bool:
    """Tells whether the lambda is the user's, and its text needs nothing but the values that it captured."""
    code = origin.code
    if code.source is None or (origin.owner is not None and origin.owner.in_library):
        return False
    free = analysis.free_locals(code) - {code.itself if defined_name(code.source) else None}
    type_variables = {each.name for node in walk(code) for each in parameters_in(node.type)}
    local_names = {local.name for local in analysis.locals_used(code)}
    other_names = symbol_names(code.source) - local_names
    return free == set(origin.captures) and other_names.isdisjoint(type_variables)
