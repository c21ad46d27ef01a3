"""Holds the top-level names that one text sees: its own, those before it, and the library's.

A namespace does not change once its text is checked. The next text starts from a copy, so a macro or an
`evolve` that keeps a namespace keeps its meanings.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol, TypeAlias

from stlisp.syntax.datum import Symbol
from stlisp.syntax.macros import Alias, Macro, key_of
from stlisp.types.special import SpecialForm
from stlisp.types.terms import FUNCTION, Applied, Scheme, TypeConstructor, Variant
from stlisp.types.tree import Function, Variable

LIBRARY_PREFIX = "library."


@dataclass(frozen=True)
class Member:
    """A member is a constructor, or the field of a record that has this index."""

    variant: Variant
    index: int | None = None

    @property
    def name(self) -> str:
        if self.index is None or self.variant.field_names is None:
            return self.variant.name
        return "." + self.variant.field_names[self.index]

    @property
    def qualified_name(self) -> str:
        return f"{self.variant.owner.name}.{self.name.removeprefix('.')}"

    @property
    def arity(self) -> int:
        return len(self.variant.fields) if self.index is None else 1

    @property
    def scheme(self) -> Scheme:
        """Gives the member's type as a function, even if it takes no arguments."""
        owner, fields = self.variant.owner, self.variant.fields
        whole = owner(*owner.parameters)
        parts = (*fields, whole) if self.index is None else (whole, fields[self.index])
        return Scheme(owner.parameters, FUNCTION(*parts))


@dataclass(frozen=True)
class Members:
    """Holds the constructors or fields that share a name."""

    members: tuple[Member, ...]

    @cached_property
    def by_arity(self) -> dict[int, dict[TypeConstructor, Member]]:
        table: dict[int, dict[TypeConstructor, Member]] = {}
        for member in self.members:
            table.setdefault(member.arity, {})[member.variant.owner] = member
        return table


Entry: TypeAlias = Function | Variable | Members | Macro | SpecialForm
TypeEntry: TypeAlias = TypeConstructor | Applied
Definition: TypeAlias = Function | Variable | Macro | TypeConstructor


def members_of(owner: TypeConstructor) -> list[Member]:
    constructors = [Member(variant) for variant in owner.variants]
    return constructors + [
        Member(v, index) for v in owner.variants for index in range(len(v.field_names or ()))
    ]


def is_capitalised(name: str) -> bool:
    return name.removeprefix(LIBRARY_PREFIX).lstrip("%")[:1].isupper()


class LibraryIndex(Protocol):
    def lookup(self, name: str) -> Entry | None: ...
    def lookup_type(self, name: str) -> TypeEntry | None: ...
    def names(self) -> Iterable[str]: ...
    def type_names(self) -> Iterable[str]: ...


@dataclass(eq=False)
class Namespace:
    library: LibraryIndex
    in_library: bool = False
    entries: dict[str, Entry] = field(default_factory=dict)
    types: dict[str, TypeConstructor] = field(default_factory=dict)
    successors: dict[Function | Variable, Function | Variable] = field(default_factory=dict)
    imported: dict[str, list[Function | Variable | Macro]] = field(default_factory=dict)  # by this text
    records: list[Iterable[tuple[Symbol, object]]] | None = None  # kept only for a `Survey`

    def record(self, meanings: Iterable[tuple[Symbol, object]]) -> None:
        """Keeps names with their meanings, which the caller goes on adding to."""
        if self.records is not None:
            self.records.append(meanings)

    def copy(self) -> "Namespace":
        """Copies the namespace for the next text, which has imported nothing yet."""
        return Namespace(
            self.library, self.in_library, dict(self.entries), dict(self.types), dict(self.successors)
        )

    def include(self, module: "Namespace") -> None:
        """Takes in the names of an imported file."""
        for key, entry in module.entries.items():
            if isinstance(entry, Function | Variable | Macro):
                self.entries[key] = entry if isinstance(entry, Macro) else self.latest(entry)
                offered = module.rivals(key) or [entry]
                self.imported[key] = [
                    *(old for old in self.imported.get(key, ()) if old not in offered),
                    *offered,
                ]
        for owner in module.types.values():
            self.add_type(owner)

    def rivals(self, key: str) -> list[Function | Variable | Macro]:
        """Gives the definitions that this text's imports offer for a name, unless it has its own."""
        offered = self.imported.get(key, [])
        return offered if self.entries.get(key) in offered else []

    def lookup(self, symbol: Symbol) -> Entry | None:
        if entry := self.entries.get(key_of(symbol)):
            return entry
        if not isinstance(symbol, Alias):
            return self._standard(symbol.name) or self._qualified(symbol.name)
        entry = home_of(symbol).lookup(symbol.original) or self.lookup(symbol.original)
        return self.latest(entry) if isinstance(entry, Function | Variable) else entry

    def latest(self, definition: Function | Variable) -> Function | Variable:
        """Gives what has taken the definition's place, by redefinitions at the same type."""
        while definition in self.successors:
            definition = self.successors[definition]
        return definition

    def lookup_type(self, symbol: Symbol) -> TypeEntry | None:
        if isinstance(symbol, Alias):
            return home_of(symbol).lookup_type(symbol.original) or self.lookup_type(symbol.original)
        name = symbol.name.removeprefix(LIBRARY_PREFIX)
        return self.types.get(symbol.name) or (self.library.lookup_type(name) if self._sees(name) else None)

    def _sees(self, library_name: str) -> bool:
        return self.in_library or not library_name.startswith("%")

    def _standard(self, name: str) -> Entry | None:
        name = name.removeprefix(LIBRARY_PREFIX)
        return self.library.lookup(name) if self._sees(name) else None

    def _qualified(self, name: str) -> Members | None:
        type_name, _, wanted = name.rpartition(".")
        owner = self.lookup_type(Symbol(type_name)) if type_name and self._sees(wanted) else None
        if not isinstance(owner, TypeConstructor):
            return None
        for variant in owner.variants:
            if variant.name == wanted:
                return Members((Member(variant),))
            if variant.field_names and wanted in variant.field_names:
                return Members((Member(variant, variant.field_names.index(wanted)),))
        return None

    def add_type(self, owner: TypeConstructor) -> None:
        """Names a type and its members, in place of any type of the same name and that one's members."""
        if replaced := self.types.get(owner.name):
            for member in members_of(replaced):
                self._share(member.name, replaced, ())
        self.types[owner.name] = owner
        for member in members_of(owner):
            self._share(member.name, owner, (member,))

    def _share(self, name: str, dropped: TypeConstructor, added: tuple[Member, ...]) -> None:
        entry = self.entries.get(name) or self._standard(name)
        if not isinstance(entry, Members) and not added:
            return
        others = entry.members if isinstance(entry, Members) else ()
        members = (*(member for member in others if member.variant.owner is not dropped), *added)
        if members:
            self.entries[name] = Members(members)
        else:
            self.entries.pop(name, None)

    def definitions(self) -> list[Definition]:
        return [
            each for each in (*self.entries.values(), *self.types.values()) if isinstance(each, Definition)
        ]

    def names(self) -> list[str]:
        """Lists every name that can be written here."""
        own = [key for key in self.entries if " " not in key]
        return list(dict.fromkeys([*own, *filter(self._sees, self.library.names())]))

    def type_names(self) -> list[str]:
        return list(dict.fromkeys([*self.types, *filter(self._sees, self.library.type_names())]))

    def name_for(self, meaning: Function | Variable | Member) -> str:
        """Gives a name that has this meaning here, qualified if need be."""
        entry = self.lookup(Symbol(meaning.name))
        if not isinstance(meaning, Member):
            return (
                LIBRARY_PREFIX + meaning.name if meaning.in_library and entry is not meaning else meaning.name
            )
        if entry == Members((meaning,)):
            return meaning.name
        owner = meaning.variant.owner
        hidden = owner.in_library and owner.name in self.types
        return (LIBRARY_PREFIX if hidden else "") + meaning.qualified_name


def home_of(alias: Alias) -> Namespace:
    assert isinstance(alias.home, Namespace)
    return alias.home
