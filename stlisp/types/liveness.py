"""Decides which top-level variables can still be read, so that the values of redefined ones can be freed.

A variable is live if it is reached from a name in scope or from a function that a caller outside holds. The
machine cannot tell which function values exist, so whatever may have let one out keeps all that it reaches.
"""

from collections.abc import Iterable, Iterator
from itertools import chain
from weakref import WeakKeyDictionary

from stlisp.syntax.macros import Macro
from stlisp.types.namespace import Namespace
from stlisp.types.needs import PYTHON_PREFIX
from stlisp.types.open_types import holds_function
from stlisp.types.references import linked, named_by_source, named_in, values_among
from stlisp.types.show import function_parts
from stlisp.types.terms import parameters_in
from stlisp.types.tree import Expression, Function, Lambda, Variable, walk

Value = Function | Variable


class Liveness:
    def __init__(self) -> None:
        self._held: WeakKeyDictionary[object, list[Value]] = WeakKeyDictionary()
        self._unexamined: set[frozenset[Value]] = set()  # the names of each expression that has run
        self._escaped: set[Value] = set()

    def note_run(self, expression: Expression) -> None:
        """Data that it reads outside any `lambda` is done with once it has run."""
        in_lambdas = set(named_in(node for node in walk(expression) if isinstance(node, Lambda)))
        named = [each for each in named_in([expression]) if each in in_lambdas or not _is_data(each)]
        self._note(named, holds_function(expression.type))

    def hold(self, holder: object, function: Function, parts: Iterable[Value] = ()) -> None:
        """The function may be called for as long as the holder exists, with any body made of the parts."""
        self._held[holder] = held = [function, *parts]
        self._note(held, any(map(holds_function, function_parts(function.scheme.type))))

    def _note(self, named: Iterable[Value], gives_function: bool) -> None:
        if gives_function:
            self._escaped.update(named)
        else:
            self._unexamined.add(frozenset(named))

    def live(self, current: Namespace, others: Iterable[Namespace], kept: Iterable[Value]) -> set[Value]:
        """A name in one of the `others`, such as an imported file's, follows redefinitions in `current`."""
        while self._unexamined:
            if any(map(_may_store_functions, _reached(named := self._unexamined.pop()))):
                self._escaped |= named
        in_scope = (current.latest(value) for value in _values_in([current, *others]))
        return _reached([*in_scope, *kept, *chain(*self._held.values()), *self._escaped])


def _values_in(namespaces: list[Namespace]) -> Iterator[Value]:
    """A macro can name whatever was in scope where it was defined."""
    seen = set(namespaces)
    while namespaces:
        entries = namespaces.pop().entries.values()
        yield from values_among(entries)
        homes = {each.home for each in entries if isinstance(each, Macro)}
        namespaces += (new := {home for home in homes if isinstance(home, Namespace)} - seen)
        seen |= new


def _is_data(value: Value) -> bool:
    return isinstance(value, Variable) and not holds_function(value.type)


def _may_store_functions(value: Value) -> bool:
    if isinstance(value, Variable):
        return not _is_data(value)
    if not value.name.startswith(PYTHON_PREFIX):
        return False
    arguments = function_parts(value.scheme.type)[:-1]
    return any(holds_function(type_) or parameters_in(type_) for type_ in arguments)


def _reached(roots: Iterable[Value]) -> set[Value]:
    """A variable that holds no function needs nothing that its definition named."""
    pending = list(found := set(roots))
    while pending:
        user = pending.pop()
        if not (user.in_library or _is_data(user)):
            pending += (new := {linked(user, used) for used in named_by_source(user)} - found)
            found |= new
    return found
