"""Matches patterns, and expands macros hygienically (Clinger and Rees, "Macros that work", 1991).

Each name that a template brings into a program becomes an `Alias`, whose key belongs to that one expansion.
A binding is found by key, so it neither captures the user's names nor is captured by them. An alias that
nothing binds means what its original meant where the macro was defined.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import TypeAlias

from stlisp.diagnostics import NOWHERE, Error, Span, Stage
from stlisp.limits import DEEP_MACRO_USES, MACRO_DEPTH, MACRO_OUTPUT, SHALLOW_MACROS
from stlisp.syntax.datum import Brackets, Datum, Form, Literal, Symbol
from stlisp.syntax.printer import flat

ELLIPSIS = "..."
Capture: TypeAlias = "Datum | list[Capture]"
_expansion_numbers = count(1)


@dataclass(slots=True, eq=False, kw_only=True)
class Alias(Symbol):
    original: Symbol
    key: str
    home: object  # the top-level names that the macro's definition saw


def key_of(symbol: Symbol) -> str:
    return symbol.key if isinstance(symbol, Alias) else symbol.name


def key_beside(symbol: Symbol, name: str) -> str:
    """Gives the key that `name` would have if it were written in the same place as `symbol`."""
    return name + key_of(symbol).removeprefix(symbol.name)


def is_word(datum: Datum, name: str) -> bool:
    return isinstance(datum, Symbol) and datum.name == name


def is_keyword(symbol: Symbol) -> bool:
    return symbol.name.startswith(":") or symbol.name in ("->", "=>", ELLIPSIS)


def within(datum: Datum) -> Iterator[Datum]:
    """Yields `datum` and everything inside it, in the order in which they are written."""
    pending = [datum]
    while pending:
        datum = pending.pop()
        yield datum
        if isinstance(datum, Form | Brackets):
            pending.extend(reversed(datum.items))


def symbols(datum: Datum) -> list[Symbol]:
    return [part for part in within(datum) if isinstance(part, Symbol)]


def with_symbols(datum: Datum, replacement: Callable[[Symbol], Datum]) -> Datum:
    """Copies the datum, with each of its symbols replaced."""
    if isinstance(datum, Form | Brackets):
        return type(datum)(tuple([with_symbols(item, replacement) for item in datum.items]), datum.span)
    return replacement(datum) if isinstance(datum, Symbol) else datum


def misfit(pattern: Datum, datum: Datum, captures: dict[str, Capture]) -> Datum | None:
    """Gives the part of `datum` that does not fit `pattern`. If all fits, gives None and fills `captures`."""
    if isinstance(pattern, Symbol):
        if is_keyword(pattern):
            return None if is_word(datum, pattern.name) else datum
        captures[key_of(pattern)] = datum
        return None
    if isinstance(pattern, Literal):
        return None if isinstance(datum, Literal) and flat(datum) == flat(pattern) else datum
    if not isinstance(datum, Form | Brackets) or type(datum) is not type(pattern):
        return datum
    return _misfit_among(pattern.items, datum, captures)


def _misfit_among(
    patterns: Sequence[Datum], whole: Form | Brackets, captures: dict[str, Capture]
) -> Datum | None:
    items: Sequence[Datum] = whole.items
    words = [pattern.name if isinstance(pattern, Symbol) else None for pattern in patterns]
    if ELLIPSIS in words:
        dots = words.index(ELLIPSIS)
        start, end = dots - 1, len(items) - (len(patterns) - dots - 1)
        if end < start:
            return whole
        if wrong := _misfit_repeated(patterns[start], items[start:end], captures):
            return wrong
        patterns, items = [*patterns[:start], *patterns[dots + 1 :]], [*items[:start], *items[end:]]
    if len(patterns) != len(items):
        return whole
    for pattern, item in zip(patterns, items, strict=True):
        if wrong := misfit(pattern, item, captures):
            return wrong
    return None


def _misfit_repeated(pattern: Datum, items: Sequence[Datum], captures: dict[str, Capture]) -> Datum | None:
    if isinstance(pattern, Symbol) and not is_keyword(pattern):
        captures[key_of(pattern)] = list(items)
        return None
    rounds: list[dict[str, Capture]] = [{} for _ in items]
    for item, found in zip(items, rounds, strict=True):
        if wrong := misfit(pattern, item, found):
            return wrong
    for key in rounds[0] if rounds else [key_of(each) for each in symbols(pattern) if not is_keyword(each)]:
        captures[key] = [found[key] for found in rounds]
    return None


def _repeats(items: Sequence[Datum]) -> list[tuple[Datum, int]]:
    """Pairs each item with the number of ellipses after it."""
    counted: list[tuple[Datum, int]] = []
    for item in items:
        if not is_word(item, ELLIPSIS):
            counted.append((item, 0))
        elif counted:
            counted[-1] = counted[-1][0], counted[-1][1] + 1
        else:
            raise Error.at(Stage.SYNTAX, "... must follow the part that it repeats", item.span)
    return counted


@dataclass(eq=False)
class Macro:
    name: str
    pattern: Form
    template: Datum
    home: object = field(repr=False)
    source: Datum | None = field(default=None, repr=False)
    span: Span = NOWHERE
    doc: str = ""
    in_library: bool = False
    depths: dict[str, int] = field(default_factory=dict)  # how many ellipses each variable is under

    def __post_init__(self) -> None:
        self._declare(Form(self.pattern.items[1:], self.pattern.span), 0)
        self._validate(self.template, 0)

    def _declare(self, pattern: Datum, depth: int) -> None:
        if isinstance(pattern, Form | Brackets):
            items = _repeats(pattern.items)
            if sum(dots for _, dots in items) > 1:
                raise Error.at(Stage.SYNTAX, "only one part of a form can repeat in a pattern", pattern.span)
            for item, dots in items:
                self._declare(item, depth + dots)
        elif isinstance(pattern, Symbol) and not is_keyword(pattern) and pattern.name != "_":
            if key_of(pattern) in self.depths:
                raise Error.at(Stage.SYNTAX, f"{pattern.name} appears twice in this pattern", pattern.span)
            self.depths[key_of(pattern)] = depth

    def _validate(self, template: Datum, depth: int) -> int:
        """Checks a template, and gives the most ellipses that a variable in it needs."""
        if isinstance(template, Symbol):
            needed = self.depths.get(key_of(template), 0)
            if needed > depth:
                message = f"{template.name} repeats in the pattern, so it needs ... after it here"
                raise Error.at(Stage.SYNTAX, message, template.span)
            return needed
        most = 0
        for item, dots in _repeats(template.items) if isinstance(template, Form | Brackets) else ():
            needed = self._validate(item, depth + dots)
            if needed < dots:
                raise Error.at(Stage.SYNTAX, "... follows this, but nothing in it repeats", item.span)
            most = max(most, needed - dots)
        return most


class Expander:
    """Expands the macros of one top-level form, within the limits on depth and output."""

    def __init__(self) -> None:
        self._output = self._deep_uses = 0
        self.uses: dict[Span, Macro] = {}  # a template's parts all have the span of the use

    def expand(self, macro: Macro, use: Form, depth: int) -> Datum:
        """Gives what `use` stands for, when it lies inside `depth` other expansions."""
        self._bound_depth(macro, use.span, depth)
        captures: dict[str, Capture] = {}
        if wrong := _misfit_among(macro.pattern.items[1:], Form(use.items[1:], use.span), captures):
            message = f"{macro.name} is written {flat(macro.pattern)}"
            raise Error.at(Stage.SYNTAX, message, wrong.span)
        captures.pop("_", None)
        self.uses.setdefault(use.span, macro)
        return _Expansion(self, macro, use.span).fill(macro.template, captures)

    def _bound_depth(self, macro: Macro, span: Span, depth: int) -> None:
        if depth >= MACRO_DEPTH:
            message = f"the expansion of {macro.name} goes more than {MACRO_DEPTH} macros deep"
            raise Error.at(Stage.SYNTAX, message, span, "a macro that uses itself never ends")
        self._deep_uses += depth > SHALLOW_MACROS
        if self._deep_uses > DEEP_MACRO_USES:
            message = f"this makes more than {DEEP_MACRO_USES:,} uses of macros deep inside other macros"
            raise Error.at(
                Stage.SYNTAX, message, span, "name a part that a macro repeats, with let or define"
            )

    def charge(self, macro: Macro, span: Span, size: int) -> None:
        self._output += size
        if self._output > MACRO_OUTPUT:
            message = f"the expansion of {macro.name} makes more than {MACRO_OUTPUT:,} items"
            raise Error.at(Stage.SYNTAX, message, span)


class _Expansion:
    def __init__(self, expander: Expander, macro: Macro, span: Span) -> None:
        self._expander, self._macro, self._span = expander, macro, span
        self._number = next(_expansion_numbers)
        self._placed: set[Datum] = set()

    def fill(self, template: Datum, captures: dict[str, Capture]) -> Datum:
        self._expander.charge(self._macro, self._span, 1)
        if isinstance(template, Literal):
            return Literal(template.value, self._span)
        if isinstance(template, Symbol):
            return self._name(template, captures)
        items: list[Datum] = []
        for item, dots in _repeats(template.items):
            self._repeat(item, dots, captures, items)
        return type(template)(tuple(items), self._span)

    def _name(self, symbol: Symbol, captures: dict[str, Capture]) -> Datum:
        captured = captures.get(key_of(symbol))
        if captured is None:
            key = f"{key_of(symbol)} {self._number}"
            return Alias(symbol.name, self._span, original=symbol, key=key, home=self._macro.home)
        if isinstance(captured, list):
            raise Error.at(Stage.SYNTAX, f"{symbol.name} needs ... after it here", symbol.span)
        if captured in self._placed:  # a second copy is checked and compiled again
            self._expander.charge(self._macro, self._span, sum(1 for _ in within(captured)))
        self._placed.add(captured)
        return captured

    def _repeat(self, template: Datum, dots: int, captures: dict[str, Capture], items: list[Datum]) -> None:
        if dots == 0:
            items.append(self.fill(template, captures))
            return
        keys = {key_of(symbol) for symbol in symbols(template)}
        repeated = {key: found for key in keys if isinstance(found := captures.get(key), list)}
        if len({len(found) for found in repeated.values()}) != 1:
            message = f"the parts of this {self._macro.name} that repeat together differ in number"
            raise Error.at(Stage.SYNTAX, message, self._span)
        for values in zip(*repeated.values(), strict=True):
            self._repeat(template, dots - 1, captures | dict(zip(repeated, values, strict=True)), items)


def symbol_names(datum: Datum) -> set[str]:
    return {symbol.name for symbol in symbols(datum)}
