"""Defines the typed tree: what the checker makes and the compiler takes.

Macros and derived forms are gone, every name points at its binder, and every node has a type (which may
hold solved unknowns). Calls have exactly as many arguments as the function takes, and a constructor or
field that is used as a value is a lambda. Top-level functions and variables are here too, since they hold
trees and trees point at them.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeAlias

from stlisp.diagnostics import NOWHERE, Span
from stlisp.syntax.datum import Char, Datum, Symbol
from stlisp.types.terms import ERROR, FAILURE, STRING, Parameter, Scheme, Type, Variant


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
    body: "Lambda | None" = field(default=None, repr=False)
    builtin: Builtin | None = None
    source: Datum | None = field(default=None, repr=False)
    span: Span = NOWHERE
    doc: str = ""
    in_library: bool = False
    learned: bool = False
    links: dict["Function", "Function"] = field(default_factory=dict, repr=False)
    check_body: Callable[[], "Lambda"] | None = field(
        default=None, repr=False
    )  # the library is checked lazily
    variable_links: dict["Variable", "Variable"] = field(default_factory=dict, repr=False)
    uses: dict[Symbol, object] = field(default_factory=dict, repr=False)  # what the source's names mean

    def code(self) -> "Lambda | None":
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
    initial: "Expression | None" = field(default=None, repr=False)
    in_library: bool = False  # then it is a constant, and `initial` is compiled where it is used
    uses: dict[Symbol, object] = field(default_factory=dict, repr=False)


@dataclass(slots=True, eq=False)
class Local:
    """A local is a variable. Only one that is bound to a lambda and never assigned has `parameters`."""

    name: str
    type: Type
    assigned: bool = False
    parameters: tuple[Parameter, ...] = ()


@dataclass(slots=True, eq=False)
class Wildcard:
    pass


@dataclass(slots=True, eq=False)
class Equals:
    value: bool | int | float | Char | str
    type: Type


@dataclass(slots=True, eq=False)
class Destructure:
    """Matches a constructor's fields, or a tuple's parts when `variant` is None."""

    variant: Variant | None
    parts: list["Pattern"]


@dataclass(slots=True, eq=False)
class Items:
    """Matches a list that starts with `first`, and ends there unless there is a `rest`."""

    first: list["Pattern"]
    rest: "Pattern | None"


Pattern: TypeAlias = Local | Wildcard | Equals | Destructure | Items


@dataclass(slots=True, eq=False)
class Expression:
    type: Type
    span: Span


@dataclass(slots=True, eq=False)
class Constant(Expression):
    """A constant is a literal. A whole number may have the type `Float`, or a `Num` parameter."""

    value: bool | int | float | Char | str


@dataclass(slots=True, eq=False)
class Zero(Expression):
    """Gives what one of Montana's variables starts at."""


@dataclass(slots=True, eq=False)
class LocalReference(Expression):
    local: Local
    instance: tuple[Type, ...] = ()  # a type for each of the local's parameters


@dataclass(slots=True, eq=False)
class VariableReference(Expression):
    variable: Variable


@dataclass(slots=True, eq=False)
class FunctionReference(Expression):
    function: Function
    instance: tuple[Type, ...]  # a type for each parameter of its scheme


@dataclass(slots=True, eq=False)
class Call(Expression):
    function: Expression
    arguments: list[Expression]


@dataclass(slots=True, eq=False)
class Lambda(Expression):
    parameters: list[Local]
    body: Expression
    itself: Local | None = None  # the name by which a local function calls itself
    source: Datum | None = None  # its `lambda` or `define` form, from which a closure can be saved
    uses: Mapping[Symbol, object] = field(default_factory=dict)  # what the names in and around it mean


@dataclass(slots=True, eq=False)
class Let(Expression):
    bindings: list[tuple[Pattern, Expression]]
    body: Expression


@dataclass(slots=True, eq=False)
class Assign(Expression):
    target: Local | Variable
    value: Expression


@dataclass(slots=True, eq=False)
class If(Expression):
    test: Expression
    then: Expression
    otherwise: Expression


@dataclass(slots=True, eq=False)
class Do(Expression):
    steps: list[Expression]


@dataclass(slots=True, eq=False)
class Repeat(Expression):
    count: Expression
    body: Expression


@dataclass(slots=True, eq=False)
class For(Expression):
    pattern: Pattern
    items: Expression
    body: Expression


@dataclass(slots=True, eq=False)
class While(Expression):
    test: Expression
    body: Expression


@dataclass(slots=True, eq=False)
class Build(Expression):
    """Builds a list, tuple, vector or matrix (row by row), as the type says."""

    items: list[Expression]


@dataclass(slots=True, eq=False)
class Construct(Expression):
    variant: Variant
    fields: list[Expression]


@dataclass(slots=True, eq=False)
class Field(Expression):
    record: Expression
    index: int


@dataclass(slots=True, eq=False)
class Match(Expression):
    """Runs the first arm that fits. The arms cover every value."""

    subject: Expression
    arms: list[tuple[Pattern, Expression]]


@dataclass(slots=True, eq=False)
class Raise(Expression):
    error: Expression


@dataclass(slots=True, eq=False)
class Try(Expression):
    body: Expression
    arms: list[tuple[Pattern, Expression]]


@dataclass(slots=True, eq=False)
class WithSteps(Expression):
    limit: Expression
    body: Expression


@dataclass(slots=True, eq=False)
class WithDimension(Expression):
    dimension: Parameter
    size: Expression
    body: Expression


@dataclass(slots=True, eq=False)
class Hole(Expression):
    """A hole is a `?`. Its `scope` holds the locals that it can name, outermost first."""

    symbol: Symbol
    scope: list[Local] = field(default_factory=list)


def failure(message: str, span: Span) -> Expression:
    """Makes the expression `(Failure message)`."""
    return Construct(ERROR, span, FAILURE, [Constant(STRING, span, message)])


def _arms(first: Expression, arms: list[tuple[Pattern, Expression]]) -> list[Expression]:
    return [first, *[body for _, body in arms]]


_CHILDREN: dict[type[Expression], Callable[[Any], list[Expression]]] = {
    Call: lambda node: [node.function, *node.arguments],
    Lambda: lambda node: [node.body],
    Let: lambda node: [*[value for _, value in node.bindings], node.body],
    Assign: lambda node: [node.value],
    If: lambda node: [node.test, node.then, node.otherwise],
    Do: lambda node: node.steps,
    Repeat: lambda node: [node.count, node.body],
    For: lambda node: [node.items, node.body],
    While: lambda node: [node.test, node.body],
    Build: lambda node: node.items,
    Construct: lambda node: node.fields,
    Field: lambda node: [node.record],
    Match: lambda node: _arms(node.subject, node.arms),
    Raise: lambda node: [node.error],
    Try: lambda node: _arms(node.body, node.arms),
    WithSteps: lambda node: [node.limit, node.body],
    WithDimension: lambda node: [node.size, node.body],
}


def children(expression: Expression) -> list[Expression]:
    """Gives the expressions directly inside one, in the order in which they are written."""
    inside = _CHILDREN.get(type(expression))
    return inside(expression) if inside else []


def walk(expression: Expression) -> Iterator[Expression]:
    """Yields `expression` and everything inside it, in the order in which they are written."""
    pending = [expression]
    while pending:
        yield (expression := pending.pop())
        if type(expression) in _CHILDREN:
            pending += children(expression)[::-1]
