"""Checks a text for an editor, which wants to know what its names mean even if it has errors."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from stlisp.diagnostics import Diagnostic, Error, Source
from stlisp.syntax.datum import Datum, Symbol
from stlisp.syntax.reader import read
from stlisp.types.evolve import Evolve
from stlisp.types.imports import Imports, Loader
from stlisp.types.namespace import LibraryIndex, Namespace
from stlisp.types.tree import Local
from stlisp.types.unit import Importer, Step, Unit


class Survey:
    def __init__(self, data: Sequence[Datum], path: Path | None, library: LibraryIndex, load: Loader) -> None:
        self.namespace = Namespace(library, records=[])
        self.unit = Unit(data, self.namespace, [], Imports({}, path, _check_import, load).bring)
        self.errors: Sequence[Diagnostic] = ()
        self._steps: list[Step] = []
        try:
            self.unit.check_definitions()
            self._steps = self.unit.steps()
        except Error as error:
            self.errors = error.diagnostics

    def meanings(self) -> Iterator[tuple[Symbol, object]]:
        """Yields each name that the checker reached, with its meaning. A local's binding comes first."""
        for step in self._steps:
            if isinstance(step, Evolve):  # some options look names up without checking an expression
                yield from (pair for pair in step.uses.items() if not isinstance(pair[1], Local))
        for record in self.namespace.records or ():
            yield from record


def _check_import(source: Source, namespace: Namespace, importer: Importer) -> list[Step]:
    unit = Unit(read(source), namespace, [], importer)
    unit.check_definitions()
    unit.steps()
    return []
