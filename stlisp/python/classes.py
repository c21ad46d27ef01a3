"""Maps stlisp's data types to Python classes.

A type is known here by its layout, which is only names, so a class is found again in another session or
process. A type that no class of the user's stands for gets an enumeration, or a dataclass a constructor.
"""

import dataclasses
from collections.abc import Hashable
from enum import Enum
from functools import cache
from typing import Any, NamedTuple, cast

from stlisp.data.names import python_names
from stlisp.types.terms import TypeConstructor


class Case(NamedTuple):
    """This describes a constructor. Only a record's fields have names."""

    name: str
    arity: int
    field_names: tuple[str, ...] | None


class Layout(NamedTuple):
    name: str
    cases: tuple[Case, ...]

    @classmethod
    def of(cls, owner: TypeConstructor) -> "Layout":
        return cls(owner.name, tuple(Case(v.name, len(v.fields), v.field_names) for v in owner.variants))


@dataclasses.dataclass
class Classes:
    members: dict[Layout, tuple[Any, ...]] = dataclasses.field(default_factory=dict)
    columns: dict[Layout, tuple[Hashable, ...]] = dataclasses.field(default_factory=dict)  # of data frames
    libraries: dict[Layout, str] = dataclasses.field(default_factory=dict)  # of those frames

    def __setstate__(self, state: dict[str, Any]) -> None:
        """In stlisp 0.2, every frame was pandas'."""
        vars(self).update({"libraries": dict.fromkeys(state["columns"], "pandas")} | state)

    def of(self, owner: TypeConstructor) -> tuple[Any, ...]:
        """Gives a class, or the member of an enumeration, for each constructor of the type."""
        layout = Layout.of(owner)
        return self.members.get(layout) or _generated(layout)

    def update(self, others: "Classes") -> None:
        self.members |= others.members
        self.columns |= others.columns
        self.libraries |= others.libraries

    def only(self, owners: set[TypeConstructor]) -> "Classes":
        layouts = set(map(Layout.of, owners))
        return Classes(
            {layout: members for layout, members in self.members.items() if layout in layouts},
            {layout: labels for layout, labels in self.columns.items() if layout in layouts},
            {layout: library for layout, library in self.libraries.items() if layout in layouts},
        )


def attributes(cls: type) -> tuple[str, ...] | None:
    """Gives the names of the fields of a dataclass or a named tuple, and None for any other class."""
    if dataclasses.is_dataclass(cls):
        return tuple(field.name for field in dataclasses.fields(cls) if field.init)
    return getattr(cls, "_fields", None) if issubclass(cls, tuple) else None


def generated_layout(cls: object) -> Layout | None:
    return getattr(cls, "__layout__", None)


def constructor_of(value: object) -> str:
    """Names the constructor that a text, an enumeration's member or a dataclass stands for."""
    if isinstance(value, Enum):
        return str(value.value) if generated_layout(value) else value.name
    return value if isinstance(value, str) else getattr(value, "__constructor__", type(value).__name__)


@cache
def _generated(layout: Layout) -> tuple[Any, ...]:
    """Makes a type's classes. Their instances pickle by layout, since no module holds these classes."""
    names = python_names(case.name for case in layout.cases)
    (type_name,) = python_names([layout.name])
    if all(not case.arity and case.field_names is None for case in layout.cases):
        pairs = [(name, case.name) for name, case in zip(names, layout.cases, strict=True)]
        enumeration = cast(Any, Enum)(type_name, pairs, module="stlisp")
        enumeration.__layout__ = layout
        enumeration.__reduce_ex__ = lambda self, _: (_member, (layout, list(enumeration).index(self)))
        return tuple(enumeration)
    return tuple(_dataclass(name, layout, tag) for tag, name in enumerate(names))


def _dataclass(name: str, layout: Layout, tag: int) -> type:
    case = layout.cases[tag]
    fields = python_names(case.field_names) if case.field_names else [f"_{n}" for n in range(case.arity)]
    namespace = {
        "__module__": "stlisp",
        "__layout__": layout,
        "__constructor__": case.name,
        "__reduce__": lambda self: (_instance, (layout, tag, *vars(self).values())),
    }
    declared = [(each, Any, dataclasses.field()) for each in fields]  # or `mro` would have a default
    return dataclasses.make_dataclass(name, declared, namespace=namespace, frozen=True)


def _member(layout: Layout, tag: int) -> Any:
    return _generated(layout)[tag]


def _instance(layout: Layout, tag: int, *fields: object) -> Any:
    return _member(layout, tag)(*fields)
