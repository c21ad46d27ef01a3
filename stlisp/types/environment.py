"""The top-level names of a session, and the checker's one door.

Each text is checked in a copy of the current namespace, which takes its place only if the whole text is
right. The one thing that a text changes in place is a variable's open type, and a snapshot remembers those.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from stlisp.diagnostics import Error, Source, Span, Stage
from stlisp.limits import IMPORT_DEPTH
from stlisp.syntax.datum import Datum, Symbol
from stlisp.syntax.reader import load, read
from stlisp.types.annotations import TypeReader
from stlisp.types.checker import Mentions
from stlisp.types.definitions import Builtin, Function, Variable
from stlisp.types.library import Library
from stlisp.types.namespace import Definition, Entry, Members, Namespace
from stlisp.types.terms import Kind, Parameter, Type, Unknown
from stlisp.types.unify import unknowns_in
from stlisp.types.unit import Step, Unit

__all__ = ["Environment", "Snapshot", "Step"]


@dataclass(frozen=True)
class Snapshot:
    namespace: Namespace
    definitions: tuple[Definition, ...] = ()  # all that were ever made, oldest first
    modules: dict[Path, Namespace] = field(default_factory=dict)
    open_types: tuple[tuple[Unknown, Kind], ...] = ()


class Environment:
    def __init__(self, builtins: Iterable[Builtin]) -> None:
        self.library = Library(builtins)
        self.mentions: Mentions = []  # what each `source`, `report` and `save` names
        self.notes: list[str] = []  # what the last text's redefinitions did not update
        self.defined: list[Definition] = []  # by the last text
        self._state = Snapshot(Namespace(self.library))

    @property
    def namespace(self) -> Namespace:
        return self._state.namespace

    def snapshot(self) -> Snapshot:
        return self._state

    def restore(self, snapshot: Snapshot) -> None:
        self._state = snapshot
        for unknown, kind in snapshot.open_types:
            unknown.kind, unknown.solution = kind, None

    def check(self, source: Source) -> list[Step]:
        """Checks a whole text and records its definitions, or raises an `Error` and changes nothing."""
        return self.check_data(read(source), source.path)

    def check_data(self, data: Sequence[Datum], path: Path | None = None) -> list[Step]:
        before = self._state
        try:
            namespace = before.namespace.copy()
            self._state = replace(before, modules=dict(before.modules))
            unit = self._unit(data, namespace, (path,) if path else ())
            steps = unit.steps()
            self._commit(namespace, before)
        except BaseException:
            self.restore(before)
            raise
        self.defined = unit.definitions
        return steps

    def _unit(self, data: Sequence[Datum], namespace: Namespace, files: tuple[Path, ...]) -> Unit:
        unit = Unit(data, namespace, self.mentions, partial(self._import, files))
        unit.check_definitions()
        self._state = replace(self._state, definitions=(*self._state.definitions, *unit.definitions))
        return unit

    def _commit(self, namespace: Namespace, before: Snapshot) -> None:
        added = self._state.definitions[len(before.definitions) :]
        types: list[Type] = [unknown for unknown, _ in before.open_types]
        types += [definition.type for definition in added if isinstance(definition, Variable)]
        still_open = {unknown: unknown.kind for term in types for unknown in unknowns_in(term)}
        self._state = replace(self._state, namespace=namespace, open_types=tuple(still_open.items()))

    def _import(self, files: tuple[Path, ...], written: str, span: Span, into: Namespace) -> list[Step]:
        source = load((files[-1].parent if files else Path()) / written, span)
        assert source.path is not None
        path, steps = source.path.resolve(), []
        _refuse_cycle(files, path, span)
        if path not in self._state.modules:
            namespace = Namespace(self.library)
            steps = self._unit(read(source), namespace, (*files, source.path)).steps()
            self._state.modules[path] = namespace
        module = self._state.modules[path]
        into.entries |= {
            key: entry for key, entry in module.entries.items() if not isinstance(entry, Members)
        }
        for owner in module.types.values():
            into.add_type(owner)
        return steps

    def lookup(self, name: str) -> Entry | None:
        return self.namespace.lookup(Symbol(name))

    def function(self, name: str) -> Function:
        """The function of this name, the library's private ones included."""
        entry = self.lookup(name) or self.library.lookup(name)
        if not isinstance(entry, Function):
            raise Error.at(Stage.USAGE, f"there is no function named {name}")
        return entry

    def parse_type(self, datum: Datum, parameters: Iterable[Parameter] = ()) -> Type:
        """A variable that is not among `parameters` is a new parameter."""
        return TypeReader(self.namespace, {parameter.name: parameter for parameter in parameters}).read(datum)


def _refuse_cycle(files: tuple[Path, ...], path: Path, span: Span) -> None:
    resolved = [file.resolve() for file in files]
    if path in resolved:
        chain = " imports ".join(file.name for file in (*files[resolved.index(path) :], path))
        raise Error.at(Stage.SYNTAX, f"these imports go round in a cycle: {chain}", span)
    if len(files) > IMPORT_DEPTH:
        raise Error.at(Stage.SYNTAX, f"imports are nested more than {IMPORT_DEPTH} deep", span)
