"""Both directions of conversion keep a converter for each type, which is made when it is first needed."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, TypeAlias

from stlisp.python.errors import wrong_value
from stlisp.recursion import deep_recursion, is_users
from stlisp.types.terms import FUNCTION, INT, OPTION, VOID, Applied, Type, parts, types_within

TYPES_REMEMBERED = 64

Convert: TypeAlias = Callable[[Any], Any]
ConvertFunction: TypeAlias = Callable[[Applied, Any], Any]


class Converters(ABC):
    """Function values belong to one machine, so `convert_function` is given by the owner of that."""

    def __init__(self, convert_function: ConvertFunction) -> None:
        self._convert_function = convert_function
        self._made: dict[Type, Convert] = {}

    def __getitem__(self, term: Type) -> Convert:
        """Gives the converter for a substituted type. Any will do for an open type, which has no values."""
        if term not in self._made:
            # A recursive type meets itself while its converter is being made.
            self._made[term] = lambda value: made(value)
            self._made[term] = made = self._of(term if isinstance(term, Applied) else INT)
        return self._made[term]

    def _of(self, term: Applied) -> Convert:
        if term.constructor is FUNCTION:
            return lambda function: self._convert_function(term, function)
        return self._make(term)

    @abstractmethod
    def _make(self, term: Applied) -> Convert: ...


def is_optional(term: Applied) -> bool:
    """Tells whether the type is `T | None` in Python, which needs a `T` that is never None itself."""
    if term.constructor is not OPTION:
        return False
    item = term.arguments[0]
    return item != VOID and not (isinstance(item, Applied) and item.constructor is OPTION)


@lru_cache(TYPES_REMEMBERED)  # since a Python score asks it on every evaluation
def can_nest(term: Type) -> bool:
    """Tells whether a value of the type can be of any depth."""
    owners = {part.constructor for part in parts(term) if isinstance(part, Applied)}
    return any(
        isinstance(part, Applied) and owner in types_within(part.constructor)
        for written in owners
        for owner in types_within(written)
        for variant in owner.variants
        for field in variant.fields
        for part in parts(field)
    )


@contextmanager
def deep_values() -> Iterator[None]:
    """Gives room to convert values of any depth, and refuses those that have no end."""
    try:
        with deep_recursion():
            yield
    except RecursionError as error:
        if is_users(error):
            raise
        error.__traceback__ = None  # it would keep a million frames alive
        raise wrong_value("this value holds itself, or is nested too deeply for Python") from None
