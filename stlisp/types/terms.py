"""Represents types as first-order terms, for unification.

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
    """Says what a type variable may stand for. Every `NUM` is an `ORD`, and every `ORD` an `ANY`."""

    ANY = "any"
    ORD = "Ord"
    NUM = "Num"
    DIMENSION = "dimension"


@dataclass(slots=True, eq=False)
class Unknown:
    """An unknown is a unification variable: a type that inference has yet to find."""

    kind: Kind = Kind.ANY
    level: int = 0
    solution: "Type | None" = None
    height: int = 0  # of the chains of unknowns that lead to it, which unification keeps short


@dataclass(frozen=True, slots=True, eq=False)
class Parameter:
    """A parameter is a rigid variable of a generic definition, or the dimension that `with-dim` names."""

    name: str
    kind: Kind = Kind.ANY


@dataclass(frozen=True, slots=True)
class Dimension:
    size: int


@dataclass(eq=False)
class TypeConstructor:
    """A type constructor is built in or, if it has variants, comes from `define-type` or `define-record`."""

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
        """Tells whether a value may hold a function whatever the type's arguments.

        Its fields must have been read.
        """
        return FUNCTION in types_within(self)

    def __reduce__(self) -> tuple[object, ...]:
        """Pickles a built-in type by name, and any other type without its source."""
        if _BUILT_IN.get(self.name) is self:
            return _built_in_named, (self.name,)
        return TypeConstructor, (self.name,), vars(self) | {"source": None, "uses": {}}


@dataclass(eq=False)
class Variant:
    """A variant is a constructor of values. Its `fields` are written with the owner's parameters."""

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
    **{type_.constructor.name: type_.constructor for type_ in (INT, FLOAT, BOOL, CHAR, VOID, ERROR)},
    **{owner.name: owner for owner in (LIST, ARRAY, VECTOR, MATRIX, TUPLE, FUNCTION, OPTION)},
}


def _built_in_named(name: str) -> TypeConstructor:
    return _BUILT_IN[name]


def resolve(type_: Type) -> Type:
    """Follows the type's outermost solved unknowns."""
    while isinstance(type_, Unknown) and type_.solution is not None:
        type_ = type_.solution
    return type_


def substitute(type_: Type, bindings: Mapping[Parameter, Type]) -> Type:
    """Gives the type with every solved unknown followed and every bound parameter replaced."""
    if isinstance(type_, Applied):
        if not type_.arguments:
            return type_
        return Applied(type_.constructor, tuple([substitute(part, bindings) for part in type_.arguments]))
    if isinstance(type_, Parameter):
        return bindings.get(type_, type_)
    solved = resolve(type_)
    return type_ if solved is type_ else substitute(solved, bindings)


def parts(type_: Type) -> Iterator[Type]:
    """Yields the type and all the types written inside it, outermost first."""
    pending = [type_]
    while pending:
        if isinstance(type_ := pending.pop(), Unknown):
            type_ = resolve(type_)
        yield type_
        if isinstance(type_, Applied):
            pending += type_.arguments[::-1]


def types_within(constructor: TypeConstructor) -> set[TypeConstructor]:
    """Gives `constructor` and those in its fields, and in their fields, and so on."""
    seen, pending = {constructor}, [constructor]
    while pending:
        for variant in pending.pop().variants:
            for part in [part for written in variant.fields for part in parts(written)]:
                if isinstance(part, Applied) and part.constructor not in seen:
                    seen.add(part.constructor)
                    pending.append(part.constructor)
    return seen


def is_function(type_: Type) -> bool:
    return isinstance(type_, Applied) and type_.constructor is FUNCTION


def is_dimension(type_: Type) -> bool:
    return isinstance(type_, Dimension) or (isinstance(type_, Parameter) and type_.kind is Kind.DIMENSION)


def holds(type_: Type, owner: TypeConstructor) -> bool:
    """Tells whether a value of this type may have one of the owner's in it."""
    return any(isinstance(part, Applied) and owner in types_within(part.constructor) for part in parts(type_))


def parameters_in(type_: Type) -> tuple[Parameter, ...]:
    """Gives the type's parameters, in the order in which they first appear."""
    return tuple(dict.fromkeys(part for part in parts(type_) if isinstance(part, Parameter)))


def is_a(type_: Type, *constructors: TypeConstructor) -> bool:
    return isinstance(type_, Applied) and type_.constructor in constructors


def arguments_of(type_: Type) -> tuple[Type, ...]:
    assert isinstance(type_, Applied)
    return type_.arguments


def is_tensor(type_: Type) -> bool:
    """Tells whether the type is a vector or a matrix."""
    return is_a(type_, VECTOR, MATRIX)
