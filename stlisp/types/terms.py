"""Types as terms.

A type with no `Unknown` in it is immutable and hashable. Type constructors compare by identity, so a type
that is defined again is a different type.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from typing import NamedTuple, TypeAlias

from stlisp.syntax.datum import Datum, Symbol


class Kind(Enum):
    """What a type variable may stand for. Every `NUM` is an `ORD`, and every `ORD` an `ANY`."""

    ANY = "any"
    ORD = "Ord"
    NUM = "Num"
    DIMENSION = "dimension"


@dataclass(slots=True, eq=False)
class Unknown:
    """A type that inference has yet to find."""

    kind: Kind = Kind.ANY
    level: int = 0
    solution: "Type | None" = None
    height: int = 0  # of the chains of unknowns that lead to it, which unification keeps short


@dataclass(frozen=True, slots=True, eq=False)
class Parameter:
    """A rigid variable: of a generic definition, or the dimension that `with-dim` names."""

    name: str
    kind: Kind = Kind.ANY


@dataclass(frozen=True, slots=True)
class Dimension:
    size: int


@dataclass(eq=False)
class TypeConstructor:
    """A built-in type, or, when it has variants, one from `define-type` or `define-record`."""

    name: str
    parameters: tuple[Parameter, ...] = ()
    variants: list["Variant"] = field(default_factory=list, repr=False)
    source: Datum | None = field(default=None, repr=False)
    in_library: bool = False
    doc: str = ""
    uses: dict[Symbol, object] = field(default_factory=dict, repr=False)  # what the source's names mean

    def __call__(self, *arguments: "Type") -> "Applied":
        return Applied(self, arguments)

    @cached_property
    def holds_function(self) -> bool:
        """Whatever its arguments are. To be asked only once its fields have been read."""
        return FUNCTION in types_within(self)

    def __reduce__(self) -> tuple[object, ...]:
        """A built-in type is itself in every process. Any other leaves its source behind."""
        if _BUILT_IN.get(self.name) is self:
            return _built_in_named, (self.name,)
        return TypeConstructor, (self.name,), vars(self) | {"source": None, "uses": {}}


@dataclass(eq=False)
class Variant:
    """A constructor of values. `fields` are in terms of the owner's parameters."""

    name: str
    owner: TypeConstructor
    tag: int
    fields: tuple["Type", ...] = ()
    field_names: tuple[str, ...] | None = None  # a record's

    def fields_at(self, instance: "Applied") -> tuple["Type", ...]:
        bindings = dict(zip(self.owner.parameters, instance.arguments, strict=True))
        return tuple(substitute(part, bindings) for part in self.fields)


class Applied(NamedTuple):
    constructor: TypeConstructor
    arguments: tuple["Type", ...] = ()


Type: TypeAlias = Unknown | Parameter | Dimension | Applied


@dataclass(frozen=True)
class Scheme:
    parameters: tuple[Parameter, ...]
    type: Type


INT = TypeConstructor("Int")()
FLOAT = TypeConstructor("Float")()
BOOL = TypeConstructor("Bool")()
CHAR = TypeConstructor("Char")()
VOID = TypeConstructor("Void")()
LIST = TypeConstructor("List", (Parameter("t"),))
ARRAY = TypeConstructor("Array", (Parameter("t"),))
VECTOR = TypeConstructor("Vector", (Parameter("n", Kind.DIMENSION),))
MATRIX = TypeConstructor("Matrix", (Parameter("m", Kind.DIMENSION), Parameter("n", Kind.DIMENSION)))
TUPLE = TypeConstructor("Tuple")  # of any number of parts
FUNCTION = TypeConstructor("->")  # the arguments, then the result
STRING = LIST(CHAR)


def _built_in(name: str, parameters: tuple[Parameter, ...], **variants: tuple[Type, ...]) -> TypeConstructor:
    owner = TypeConstructor(name, parameters, in_library=True)
    for tag, (variant, fields) in enumerate(variants.items()):
        owner.variants.append(Variant(variant.strip("_").replace("_", "-"), owner, tag, fields))
    return owner


_ITEM = Parameter("t")
OPTION = _built_in("Option", (_ITEM,), None_=(), Some=(_ITEM,))
ERROR = _built_in(
    "Error",
    (),
    Bad_List_Element=(),
    Too_Much_Time=(),
    Division_By_Zero=(),
    Inversion_Of_Singular_Matrix=(),
    Integer_Overflow=(),
    Too_Much_Memory=(),
    Failure=(STRING,),
)()
FAILURE = ERROR.constructor.variants[-1]

_BUILT_IN = {
    **{term.constructor.name: term.constructor for term in (INT, FLOAT, BOOL, CHAR, VOID, ERROR)},
    **{owner.name: owner for owner in (LIST, ARRAY, VECTOR, MATRIX, TUPLE, FUNCTION, OPTION)},
}


def _built_in_named(name: str) -> TypeConstructor:
    return _BUILT_IN[name]


def resolve(term: Type) -> Type:
    """`term` with its outermost solved unknowns followed."""
    while isinstance(term, Unknown) and term.solution is not None:
        term = term.solution
    return term


def substitute(term: Type, bindings: Mapping[Parameter, Type]) -> Type:
    """`term` with every solved unknown followed and every bound parameter replaced."""
    if isinstance(term, Applied):
        if not term.arguments:
            return term
        return Applied(term.constructor, tuple([substitute(part, bindings) for part in term.arguments]))
    if isinstance(term, Parameter):
        return bindings.get(term, term)
    solved = resolve(term)
    return term if solved is term else substitute(solved, bindings)


def parts(term: Type) -> Iterator[Type]:
    """`term` and all the types written inside it, outermost first."""
    pending = [term]
    while pending:
        if isinstance(term := pending.pop(), Unknown):
            term = resolve(term)
        yield term
        if isinstance(term, Applied):
            pending += term.arguments[::-1]


def types_within(constructor: TypeConstructor) -> set[TypeConstructor]:
    """`constructor` and those in its fields, and in their fields, and so on."""
    seen, pending = {constructor}, [constructor]
    while pending:
        for variant in pending.pop().variants:
            for part in [part for written in variant.fields for part in parts(written)]:
                if isinstance(part, Applied) and part.constructor not in seen:
                    seen.add(part.constructor)
                    pending.append(part.constructor)
    return seen


def is_function(term: Type) -> bool:
    return isinstance(term, Applied) and term.constructor is FUNCTION


def is_dimension(term: Type) -> bool:
    return isinstance(term, Dimension) or (isinstance(term, Parameter) and term.kind is Kind.DIMENSION)


def holds(term: Type, owner: TypeConstructor) -> bool:
    """Whether a value of this type may have one of the owner's in it."""
    return any(isinstance(part, Applied) and owner in types_within(part.constructor) for part in parts(term))


def parameters_in(term: Type) -> tuple[Parameter, ...]:
    """In the order in which they first appear."""
    return tuple(dict.fromkeys(part for part in parts(term) if isinstance(part, Parameter)))


def is_a(term: Type, *constructors: TypeConstructor) -> bool:
    return isinstance(term, Applied) and term.constructor in constructors


def is_tensor(term: Type) -> bool:
    """Whether it is a vector or a matrix."""
    return is_a(term, VECTOR, MATRIX)
