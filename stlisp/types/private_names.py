"""Alpha-renames what hides a form, so that a search can write `lambda` or `match` without asking.

An argument or a definition that hides a special form gets a private name, such as `lambda_`, for as long as
the search lasts. The user's blocks are translated on the way in. On the way out the user's names come back,
and the forms that they hide become `library.lambda` and so on.
"""

from collections.abc import Callable, Container
from dataclasses import replace

from stlisp.syntax.datum import Brackets, Datum, Form, Symbol, form
from stlisp.syntax.macros import Alias, key_of
from stlisp.types.namespace import LIBRARY_PREFIX
from stlisp.types.special import SPECIAL_FORMS
from stlisp.types.terms import ERROR

_ERRORS = frozenset(variant.name for variant in ERROR.constructor.variants)
_NEVER_WRITTEN = ("test", "for-all")
_PATTERN_KEYWORDS = ("else", "list", "tuple")  # at the head of a pattern or a clause, nothing hides these


def needs_private_name(symbol: Symbol) -> bool:
    """Tells whether a name hides one that a search writes, or came from a macro and so is not plain text."""
    name = symbol.name
    is_written = name in SPECIAL_FORMS and name not in _NEVER_WRITTEN
    return is_written or name in _ERRORS or name == "else" or isinstance(symbol, Alias)


class PrivateNames:
    """Maps the user's names to private ones and back."""

    def __init__(self) -> None:
        self._private: dict[str, str] = {}  # by the key of the user's name
        self._originals: dict[str, Symbol] = {}
        self._callable: set[str] = set()

    def __bool__(self) -> bool:
        return bool(self._private)

    def add(self, symbol: Symbol, is_callable: bool, taken: Container[str]) -> str:
        """Gives the symbol a private name. Of two symbols of one name, the first hides the second."""
        name = symbol.name + "_"
        while name in taken or name in self._originals:
            name += "_"
        self._originals[name] = symbol
        self._private.setdefault(key_of(symbol), name)
        if is_callable:
            self._callable.add(name)
        return name

    def to_private(self, datum: Datum) -> Datum:
        """Translates a part of a body from the user's names."""
        return _translated(datum, self._private_symbol) if self else datum

    def to_public(self, datum: Datum) -> Datum:
        """Translates a part of a body to the user's names."""
        return _translated(datum, self._public_symbol) if self else datum

    def _private_symbol(self, symbol: Symbol, is_head: bool) -> Datum:
        if name := self._private.get(key_of(symbol)):
            is_keyword = is_head and symbol.name in _PATTERN_KEYWORDS and name not in self._callable
            return symbol if is_keyword else Symbol(name, symbol.span)
        standard = symbol.name.removeprefix(LIBRARY_PREFIX)
        return Symbol(standard, symbol.span) if standard in self._private else symbol

    def _public_symbol(self, symbol: Symbol, is_head: bool) -> Datum:
        if original := self._originals.get(symbol.name):
            if is_head and original.name == "else":  # bare, it would end a `cond`
                return form(self.to_public(Symbol("do")), replace(original))
            return replace(original)
        is_hidden = (
            key_of(symbol) in self._private and symbol.name != "else" and not isinstance(symbol, Alias)
        )
        return Symbol(LIBRARY_PREFIX + symbol.name, symbol.span) if is_hidden else symbol


def _translated(datum: Datum, translate: Callable[[Symbol, bool], Datum], is_head: bool = False) -> Datum:
    """Replaces each symbol. `translate` is also told whether the symbol stands at the head of a form."""
    if not isinstance(datum, Form | Brackets):
        return translate(datum, is_head) if isinstance(datum, Symbol) else datum
    is_form = isinstance(datum, Form)
    items = [_translated(item, translate, is_form and not index) for index, item in enumerate(datum.items)]
    return type(datum)(tuple(items), datum.span)
