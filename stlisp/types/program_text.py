"""Writes definitions as text that means what they mean.

The checker records what each name in a definition's source stood for. From that, this finds everything that
some definitions need, gives each a name of its own, and rewrites the sources to use those names. An older
definition of a name gets a number, a shadowed standard name gets `library.`, and a constructor that two
types share gets its type.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import TypeAlias

from stlisp.diagnostics import Error, Stage
from stlisp.syntax.datum import Datum, Symbol
from stlisp.syntax.layout import headers_with
from stlisp.syntax.macros import Alias, Macro, key_of, symbols, with_symbols
from stlisp.syntax.printer import pretty
from stlisp.types.namespace import LIBRARY_PREFIX, Definition, Member, Members, Namespace, members_of
from stlisp.types.needs import PYTHON_PREFIX
from stlisp.types.references import linked, values_among
from stlisp.types.special import SpecialForm
from stlisp.types.terms import Applied, TypeConstructor
from stlisp.types.tree import Function, Local, Variable


@dataclass(frozen=True)
class _MacroUse:
    """Stands for a macro, as seen by users that keep the `older` versions of some of its names."""

    macro: Macro
    older: frozenset[Function | Variable] = frozenset()

    @property
    def name(self) -> str:
        return self.macro.name

    @property
    def source(self) -> Datum | None:
        return self.macro.source


_Item: TypeAlias = Function | Variable | TypeConstructor | _MacroUse


def source_of(definition: Definition) -> Datum:
    if definition.source is None:
        is_pending = isinstance(definition, Function) and definition.learned
        cause = "has not been learned yet" if is_pending else "is built in, so it has no source"
        raise Error.at(Stage.RUN, f"{definition.name} {cause}")
    return definition.source


def definition_datum(definition: Definition, namespace: Namespace) -> Datum:
    """Writes one definition, to be read where `namespace` holds."""

    def name(symbol: Symbol, meaning: object) -> str:
        is_standard = isinstance(meaning, Function | Variable | SpecialForm) and _is_standard(meaning)
        is_shadowed = is_standard and not definition.in_library and symbol.name in namespace.entries
        return LIBRARY_PREFIX + symbol.name if is_shadowed else symbol.name

    source = source_of(definition)
    return _rewrite(
        source, {} if isinstance(definition, Macro) else definition.uses, name, _spelt_in([source])
    )


def _is_standard(meaning: object) -> bool:
    if isinstance(meaning, TypeConstructor):
        return meaning.in_library or not meaning.variants
    return isinstance(meaning, SpecialForm | Applied) or getattr(meaning, "in_library", False)


def _spelt_in(sources: Iterable[Datum]) -> set[str]:
    return {symbol.name for source in sources for symbol in symbols(source)}


def _numbered(name: str, spelt: set[str]) -> str:
    fresh = next(fresh for number in count(1) if (fresh := f"{name}-{number}") not in spelt)
    spelt.add(fresh)
    return fresh


def _rewrite(
    source: Datum, meanings: Mapping[Symbol, object], name: Callable[[Symbol, object], str], spelt: set[str]
) -> Datum:
    """Gives each symbol its new name. Locals are renamed too where only hygiene told two names apart."""
    spellings = Counter({key_of(symbol): symbol.name for symbol in symbols(source)}.values())
    bound = {
        key_of(symbol): symbol.name for symbol, meaning in meanings.items() if isinstance(meaning, Local)
    }
    renamed = {key: _numbered(old, spelt) for key, old in bound.items() if spellings[old] > 1 and old != "_"}

    def rewrite(symbol: Symbol) -> Symbol:
        meaning = meanings.get(symbol)
        if meaning is None or isinstance(meaning, Local):
            return Symbol(renamed.get(key_of(symbol), symbol.name), symbol.span)
        return Symbol(name(symbol, meaning), symbol.span)

    return with_symbols(source, rewrite)


class Program:
    """A program is some definitions and all that they need, in the order of `history`.

    `restated` may give a variable another definition, whose needs then count in place of its own.
    `pinned` does the same for learned functions.
    """

    def __init__(
        self,
        definitions: Sequence[Definition],
        namespace: Namespace,
        history: Sequence[Definition],
        restated: Callable[[Variable], Variable],
        pinned: Mapping[Function, Function] | None = None,
    ) -> None:
        roots: list[_Item] = [_MacroUse(each) if isinstance(each, Macro) else each for each in definitions]
        self._namespace, self._restated, self._pinned = namespace, restated, pinned or {}
        self.meanings: dict[_Item, Mapping[Symbol, object]] = {}
        self._gather(roots)
        self._spelt = _spelt_in(map(self._source, self.meanings))
        self._names: dict[object, str] = {}
        wanted = set(roots)
        by_claim = sorted(self.meanings, key=lambda item: (item not in wanted, not self._is_current(item)))
        types = [item for item in by_claim if isinstance(item, TypeConstructor)]
        self._type_names = self._give_names(types, set())
        self._members = Counter(self._plain_name(member) for owner in types for member in members_of(owner))
        values = [item for item in by_claim if not isinstance(item, TypeConstructor)]
        self._value_names = self._give_names(values, set(self._members))
        position = {definition.source: index for index, definition in enumerate(history)}
        self._order = sorted(self.meanings, key=lambda item: position.get(item.source, len(history)))

    def forms(self) -> list[Datum]:
        return [
            _rewrite(self._source(item), self.meanings[item], self._name, self._spelt) for item in self._order
        ]

    def name_of(self, definition: Function | Variable | TypeConstructor) -> str:
        return self._names[definition]

    def text(self) -> str:
        forms = self.forms()
        headers = headers_with(forms)
        return "\n".join(pretty(datum, headers=headers) + "\n" for datum in forms)

    def put_first(self, variables: Sequence[Variable]) -> None:
        self._order = list(dict.fromkeys([*variables, *self._order]))

    def names(self) -> set[str]:
        """Gives the names that the program defines."""
        return set(self._names.values())

    def values(self) -> list[Function | Variable]:
        """Gives the functions and variables that the program defines or names, the library's included."""
        return list(
            dict.fromkeys(values_among(used for uses in self.meanings.values() for used in uses.values()))
        )

    def needs_from_python(self) -> str | None:
        """Names a function or a value of Python's that the program needs, and that no text can hold."""
        names = (each.name for each in self.values() if each.in_library)
        return next((name for name in names if name.startswith(PYTHON_PREFIX)), None)

    def _source(self, item: _Item) -> Datum:
        if isinstance(item, Function | Variable):
            return source_of(self._as_written(item))
        return source_of(item.macro if isinstance(item, _MacroUse) else item)

    def _as_written(self, item: Function | Variable) -> Function | Variable:
        return self._restated(item) if isinstance(item, Variable) else self._pinned.get(item, item)

    def _gather(self, pending: list[_Item]) -> None:
        pending = pending[::-1]
        while pending:
            item = pending.pop()
            if item not in self.meanings:
                self.meanings[item] = (
                    self._of_macro(item) if isinstance(item, _MacroUse) else self._of_definition(item)
                )
                for meaning in self.meanings[item].values():
                    needed = meaning.variant.owner if isinstance(meaning, Member) else meaning
                    if isinstance(needed, _Item) and not _is_standard(needed):
                        pending.append(needed)

    def _of_definition(self, item: Function | Variable | TypeConstructor) -> Mapping[Symbol, object]:
        if isinstance(item, TypeConstructor):
            return item.uses
        item = self._as_written(item)
        values = {
            name: linked(item, used)
            for name, used in item.uses.items()
            if isinstance(used, Function | Variable)
        }
        through_macros = {used for name, used in values.items() if isinstance(name, Alias)}
        older = frozenset(used for used in through_macros if self._namespace.latest(used) is not used)
        return {name: _use_of(used, older) for name, used in item.uses.items()} | values

    def _of_macro(self, use: _MacroUse) -> Mapping[Symbol, object]:
        macro, kept = use.macro, {self._namespace.latest(old): old for old in use.older}
        meanings: dict[Symbol, object] = {symbols(macro.pattern)[0]: use}
        for symbol in symbols(macro.template):
            if key_of(symbol) not in macro.depths:
                alias = Alias(symbol.name, original=symbol, key="", home=macro.home)
                meaning: object = self._namespace.lookup_type(alias) or self._namespace.lookup(alias)
                if isinstance(meaning, Members):
                    meanings |= {Symbol(member.name): member for member in meaning.members}
                    meaning = meaning.members[0] if len(meaning.members) == 1 else None
                elif isinstance(meaning, Function | Variable):
                    meaning = kept.get(meaning, meaning)
                meanings[symbol] = _use_of(meaning, use.older)
        return meanings

    def _is_current(self, item: _Item) -> bool:
        if isinstance(item, _MacroUse):
            return not item.older and self._namespace.entries.get(item.name) is item.macro
        return item in (self._namespace.entries.get(item.name), self._namespace.types.get(item.name))

    def _give_names(self, items: Sequence[_Item], taken: set[str]) -> set[str]:
        given = set()
        for item in items:
            is_taken = item.name in taken or item.name in given
            self._names[item] = _numbered(item.name, self._spelt) if is_taken else item.name
            given.add(self._names[item])
        return given

    def _plain_name(self, member: Member) -> str:
        """Gives a member's unqualified name. A record's constructor is renamed with its type."""
        is_record = member.index is None and member.variant.field_names is not None
        return self._names.get(member.variant.owner, member.name) if is_record else member.name

    def _name(self, symbol: Symbol, meaning: object) -> str:
        if isinstance(meaning, Member):
            return self._member_name(meaning)
        if meaning in self._names:
            return self._names[meaning]
        name = symbol.name.removeprefix(LIBRARY_PREFIX)
        taken = self._type_names if isinstance(meaning, TypeConstructor | Applied) else self._value_names
        return LIBRARY_PREFIX + name if name in taken else symbol.name

    def _member_name(self, member: Member) -> str:
        name, owner = self._plain_name(member), member.variant.owner
        standard = self._namespace.library.lookup(name)
        sharers = self._members[name] + (len(standard.members) if isinstance(standard, Members) else 0)
        if sharers == 1 and name not in self._value_names:
            return name
        return f"{self._name(Symbol(owner.name), owner)}.{name.removeprefix('.')}"


def _use_of(meaning: object, older: frozenset[Function | Variable]) -> object:
    return _MacroUse(meaning, older) if isinstance(meaning, Macro) and not meaning.in_library else meaning
