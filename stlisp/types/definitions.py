"""Defines what a top-level name can stand for, and what a checked text asks the session to do."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from stlisp.diagnostics import NOWHERE, Span
from stlisp.syntax.datum import Datum, Symbol
from stlisp.types.terms import Scheme, Type
from stlisp.types.tree import Expression, Lambda


class Builtin(Protocol):
    """This is a primitive, as the checker sees it."""

    @property
    def name(self) -> str: ...

    @property
    def header(self) -> str:
        """Gives the header as `define` would write it: `(a t) (b t) -> t :where ((Num t))`."""

    @property
    def doc(self) -> str: ...

    @property
    def variadic(self) -> bool:
        """Tells whether a call with more than two arguments folds from the left."""

    @property
    def effect(self) -> bool:
        """Tells whether the primitive reaches outside its arguments and result."""


@dataclass(eq=False)
class Function:
    """A function is a primitive, a top-level definition, or an `evolve`, which has no body until it has run.

    `links` redirects the functions that the body names. A redefinition updates a caller by copying it with
    new links, so a learned function, which is never copied, keeps what it was scored with.
    """

    name: str
    scheme: Scheme
    argument_names: tuple[str, ...]
    body: Lambda | None = field(default=None, repr=False)
    builtin: Builtin | None = None
    source: Datum | None = field(default=None, repr=False)
    span: Span = NOWHERE
    doc: str = ""
    in_library: bool = False
    learned: bool = False
    links: dict["Function", "Function"] = field(default_factory=dict, repr=False)
    check_body: Callable[[], Lambda] | None = field(default=None, repr=False)  # the library is checked lazily
    variable_links: dict["Variable", "Variable"] = field(default_factory=dict, repr=False)
    uses: dict[Symbol, object] = field(default_factory=dict, repr=False)  # what the source's names mean

    def code(self) -> Lambda | None:
        if self.body is None and self.check_body is not None:
            self.body = self.check_body()
        return self.body


@dataclass(eq=False)
class Variable:
    name: str
    type: Type
    source: Datum | None = field(default=None, repr=False)
    span: Span = NOWHERE
    doc: str = ""
    initial: Expression | None = field(default=None, repr=False)
    in_library: bool = False  # then it is a constant, and `initial` is compiled where it is used
    uses: dict[Symbol, object] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class Evaluate:
    """This step evaluates a top-level expression."""

    expression: Expression


@dataclass(frozen=True)
class Initialise:
    """This step gives a variable its value, for `(define name value)`."""

    variable: Variable
