"""Carries out `import`. A file is checked in a namespace of its own, so no importer can change its meaning.

It is checked and run once in a session, or again if its text, or that of a file it imports, has changed.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from stlisp.diagnostics import Error, Source, Span, Stage
from stlisp.limits import IMPORT_DEPTH
from stlisp.syntax.reader import load
from stlisp.types.namespace import Namespace
from stlisp.types.unit import Importer, Step

Loader = Callable[[Path, Span], Source]


@dataclass(eq=False)
class Module:
    path: Path  # resolved
    source: Source
    namespace: Namespace
    imports: list["Module"] = field(default_factory=list)


class Imports:
    """Brings in the imports of one text, and keeps `modules` up to date by each file's resolved path."""

    def __init__(
        self,
        modules: dict[Path, Module],
        main: Path | None,
        check: Callable[[Source, Namespace, Importer], list[Step]],
        load: Loader = load,
    ) -> None:
        self._modules, self._check, self._load = modules, check, load
        self._files = [main] if main else []  # each imports the next
        self._open: list[Module] = []
        self._is_current: dict[Module, bool] = {}

    def bring(self, written: str, span: Span, into: Namespace) -> list[Step]:
        """Adds a file's definitions to `into`, and gives its steps if they have yet to run."""
        path = (self._files[-1].parent if self._files else Path()) / written
        source, steps = self._load(path, span), []
        _refuse_cycle(self._files, path, span)
        module = self._modules.get(path.resolve())
        if module is None or not self._unchanged(module):
            module = Module(path.resolve(), source, Namespace(into.library))
            steps = self._run_through(module, path)
        if self._open:
            self._open[-1].imports.append(module)
        into.include(module.namespace)
        return steps

    def _run_through(self, module: Module, path: Path) -> list[Step]:
        self._files.append(path)
        self._open.append(module)
        try:
            steps = self._check(module.source, module.namespace, self.bring)
        finally:
            del self._files[-1], self._open[-1]
        self._modules[module.path], self._is_current[module] = module, True
        return steps

    def _unchanged(self, module: Module) -> bool:
        if module not in self._is_current:
            is_same = module.path.is_file() and load(module.path).text == module.source.text
            self._is_current[module] = is_same and all(self._unchanged(other) for other in module.imports)
        return self._is_current[module]


def _refuse_cycle(files: Sequence[Path], path: Path, span: Span) -> None:
    resolved = [file.resolve() for file in files]
    if path.resolve() in resolved:
        chain = " imports ".join(file.name for file in (*files[resolved.index(path.resolve()) :], path))
        raise Error.at(Stage.SYNTAX, f"these imports go round in a cycle: {chain}", span)
    if len(files) > IMPORT_DEPTH:
        raise Error.at(Stage.SYNTAX, f"imports are nested more than {IMPORT_DEPTH} deep", span)
