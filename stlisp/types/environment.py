"""Holds the top-level names of a session. Every text is checked through it.

Each text is checked in a copy of the current namespace, which takes its place only if the whole text is
right. The one thing that a text changes in place is a variable's open type, and a snapshot remembers those.
"""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from stlisp.diagnostics import Diagnostic, Error, Source, Stage
from stlisp.syntax.datum import Datum, Symbol
from stlisp.syntax.macros import Macro, key_of
from stlisp.syntax.reader import read
from stlisp.types.annotations import TypeReader
from stlisp.types.calls import arity_of
from stlisp.types.checker import Checker, Mentions
from stlisp.types.describe import Description, describe
from stlisp.types.finish import refuse_holes, settle
from stlisp.types.fits import find
from stlisp.types.hints import suggest
from stlisp.types.imports import Imports, Module
from stlisp.types.inference import fix_result_numbers, generalise
from stlisp.types.library import Library
from stlisp.types.namespace import Definition, Entry, Namespace
from stlisp.types.open_types import fix_stored, open_unknowns
from stlisp.types.program_text import Program, definition_datum
from stlisp.types.redefinition import Redefinition
from stlisp.types.references import dependants, values_among
from stlisp.types.scope import Scope
from stlisp.types.show import show_scheme, show_type
from stlisp.types.steps import Test
from stlisp.types.terms import Kind, Parameter, Scheme, Type, Unknown, parameters_in
from stlisp.types.tree import Function, Variable
from stlisp.types.unify import WEAK, TypeTooLargeError
from stlisp.types.unit import Importer, Step, Unit

__all__ = ["Environment", "Snapshot", "Step"]


@dataclass(frozen=True)
class Snapshot:
    namespace: Namespace
    definitions: tuple[Definition, ...] = ()  # all that were ever made, oldest first
    modules: dict[Path, Module] = field(default_factory=dict)
    open_types: tuple[tuple[Unknown, Kind], ...] = ()


class Environment:
    def __init__(self, library: Library) -> None:
        self.library = library
        self.mentions: Mentions = []  # what each `source`, `report` and `save` names
        self.notes: list[str] = []  # what the last text's redefinitions did not update
        self.warnings: list[Diagnostic] = []  # about the last text, and the files that it imports
        self.defined: list[Definition] = []  # by the last text
        self.tests: list[Test] = []  # in the last text
        self._state = Snapshot(Namespace(self.library))
        self._copies: set[Function | Variable] = set()  # of the callers that the last text updated

    @property
    def namespace(self) -> Namespace:
        return self._state.namespace

    @property
    def imported_namespaces(self) -> list[Namespace]:
        return [module.namespace for module in self._state.modules.values()]

    def snapshot(self) -> Snapshot:
        still_open = open_unknowns(unknown for unknown, _ in self._state.open_types)
        return replace(self._state, open_types=tuple(still_open.items()))

    def restore(self, snapshot: Snapshot) -> None:
        self._state = snapshot
        for unknown, kind in snapshot.open_types:
            unknown.kind, unknown.solution = kind, None

    def check(self, source: Source) -> list[Step]:
        """Checks a whole text and records its definitions, or raises an `Error` and changes nothing."""
        return self.check_data(read(source), source.path)

    def check_data(self, data: Sequence[Datum], path: Path | None = None) -> list[Step]:
        before, first_mention, self.warnings = self.snapshot(), len(self.mentions), []
        try:
            namespace = before.namespace.copy()
            self._state = replace(before, modules=dict(before.modules))
            unit = self._unit(data, namespace, Imports(self._state.modules, path, self._check_import).bring)
            self._redefine(unit, namespace, first_mention)
            steps = unit.steps()
            self._commit(namespace, before, steps)
        except BaseException:
            self.restore(before)
            raise
        self.defined, self.tests = unit.definitions, unit.tests()
        return steps

    def relearn(self, scope: Scope, body: Datum) -> Function:
        """Redefines the function of an `evolve` with a body that means what it did where that form stood."""
        function, namespace = scope.again(body).function, self.namespace.copy()
        namespace.entries[key_of(scope.name)] = function
        self.notes, self.defined = Redefinition(self.namespace, namespace).notes, [function]
        self._state = replace(
            self._state, namespace=namespace, definitions=(*self._state.definitions, function)
        )
        return function

    def withdraw(self, before: Snapshot, unfinished: Iterable[Function | Variable]) -> None:
        """Takes back, after a text stops early, what never got its value and whatever needs that."""
        added = values_among(self._state.definitions[len(before.definitions) :])
        lost = dependants(unfinished, [*added, *self._copies]) | self._copies
        namespace = replace(self.namespace.copy(), successors=dict(before.namespace.successors))
        namespace.imported = self.namespace.imported
        for key, entry in self.namespace.entries.items():
            if isinstance(entry, Function | Variable) and entry in lost:
                del namespace.entries[key]
                if key in before.namespace.entries:
                    namespace.entries[key] = before.namespace.entries[key]
            elif isinstance(entry, Macro) and entry.home is self.namespace:
                entry.home = namespace
        self.notes = Redefinition(before.namespace, namespace).notes
        self._state = replace(self._state, namespace=namespace, modules=before.modules)

    def _unit(self, data: Sequence[Datum], namespace: Namespace, importer: Importer) -> Unit:
        unit = Unit(data, namespace, self.mentions, importer)
        unit.check_definitions()
        self.warnings += unit.warnings
        self._state = replace(self._state, definitions=(*self._state.definitions, *unit.definitions))
        return unit

    def _check_import(self, source: Source, namespace: Namespace, importer: Importer) -> list[Step]:
        return self._unit(read(source), namespace, importer).steps()

    def _redefine(self, unit: Unit, namespace: Namespace, first_mention: int) -> None:
        """Updates the callers of what the text redefines.

        A variable's new value still uses the old definitions.
        """
        redefinition = Redefinition(self.namespace, namespace)
        renewed = set(namespace.successors.values())
        values = values_among(unit.definitions)
        spared = {
            value.initial: value for value in values if isinstance(value, Variable) and value in renewed
        }
        trees = [tree for tree in unit.trees() if tree not in spared]
        redefinition.redirect(trees, set(values).difference(spared.values()))
        self.mentions[first_mention:] = [
            tuple(
                named if isinstance(named, Macro) else redefinition.copies.get(named, named)
                for named in mention
            )
            for mention in self.mentions[first_mention:]
        ]
        self.notes, self._copies = redefinition.notes, set(redefinition.copies.values())

    def _commit(self, namespace: Namespace, before: Snapshot, steps: list[Step]) -> None:
        added = self._state.definitions[len(before.definitions) :]
        types: list[Type] = [unknown for unknown, _ in before.open_types]
        types += [definition.type for definition in added if isinstance(definition, Variable)]
        unknowns = open_unknowns(types)
        if fix_stored(unknowns, steps):
            self.notes.append("a stored function compares or shows a variable's open type, which is now Int")
        self._state = replace(self._state, namespace=namespace, open_types=tuple(unknowns.items()))

    def lookup(self, name: str) -> Entry | None:
        return self.namespace.lookup(Symbol(name))

    def function(self, name: str) -> Function:
        """Gives the function of this name, the library's private ones included."""
        entry = self.lookup(name) or self.library.lookup(name)
        if not isinstance(entry, Function):
            raise Error.at(Stage.USAGE, f"there is no function named {name}")
        return entry

    def parse_type(self, datum: Datum, parameters: Iterable[Parameter] = ()) -> Type:
        """Reads a written type, in which a variable that is not among `parameters` is a new parameter."""
        return TypeReader(self.namespace, {parameter.name: parameter for parameter in parameters}).read(datum)

    def type_of(self, datum: Datum) -> str:
        """Writes the principal type of an expression, and changes nothing."""
        before, checker = self.snapshot(), Checker(self.namespace, datum, [])
        try:
            type_ = checker.infer(datum).type
            settle(checker)
            refuse_holes(checker)
            if arity_of(type_) is None:
                return show_type(type_)
            fix_result_numbers([type_], WEAK)
            return show_scheme(Scheme(generalise([type_], WEAK), type_))
        except TypeTooLargeError as excess:
            raise excess.at(datum.span) from None
        finally:
            self.restore(before)

    def describe(self, name: str) -> list[Description]:
        return describe(name, self.namespace)

    def find(self, written_type: Datum) -> list[tuple[str, Scheme]]:
        """Finds the names that can be used at a type."""
        type_ = self.parse_type(written_type)
        return find(Scheme(parameters_in(type_), type_), self.namespace)

    def source_of(self, definition: str | Definition) -> Datum:
        """Gives a definition as it is written, with `library.` before any standard name now shadowed."""
        if not isinstance(definition, str):
            return definition_datum(definition, self.namespace)
        for found in (self.lookup(definition), self.namespace.lookup_type(Symbol(definition))):
            if isinstance(found, Definition):
                return definition_datum(found, self.namespace)
        if self.describe(definition):
            raise Error.at(Stage.USAGE, f"{definition} has no definition of its own")
        raise Error.at(
            Stage.USAGE, f"{definition} is not defined", hint=suggest(definition, self.namespace.names())
        )

    def program_text(self, definitions: Sequence[Definition] | None = None) -> str:
        """Gives the program of these definitions, or all current ones, with each variable as written."""
        return self.program(definitions, lambda variable: variable).text()

    def program(
        self,
        definitions: Sequence[Definition] | None,
        restated: Callable[[Variable], Variable],
        pinned: Mapping[Function, Function] | None = None,
    ) -> Program:
        roots = self.namespace.definitions() if definitions is None else definitions
        return Program(roots, self.namespace, self._state.definitions, restated, pinned)

    def imported_from(self, path: Path) -> list[Definition]:
        """Gives the definitions that importing this file has brought in."""
        with suppress(KeyError, ValueError):  # no file's name has a null character
            return self._state.modules[Path(os.path.realpath(path))].namespace.definitions()
        return []
