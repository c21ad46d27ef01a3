"""Keeps the open documents, the analysis of each, and the diagnostics that the editor has for each."""

import asyncio
import gc
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from importlib.resources import files
from pathlib import Path

from lsprotocol import types
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

from stlisp.diagnostics import Diagnostic, Source, Span, Stage
from stlisp.files import programs_in
from stlisp.lsp.analysis import Analysis, resolved
from stlisp.lsp.positions import Positions
from stlisp.recursion import deep_recursion
from stlisp.syntax.reader import as_source

_PAUSE_SECONDS = 0.01  # long enough to read the edits that came during the last check, and skip to the newest
_IDLE_SECONDS = 0.2  # with no edit for this long, the typist has paused
_STDLIB = resolved(Path(str(files("stlisp.stdlib").joinpath("__init__.py")))).parent


def _path_of(uri: str) -> Path | None:
    path = to_fs_path(uri)
    return Path(path) if path else None


class Documents:
    def __init__(self, server: LanguageServer) -> None:
        self.server = server
        self._texts: dict[str, str] = {}  # by URI, as the editor has them
        self._versions: dict[str, int] = {}
        self._uris: dict[Path, str] = {}  # by resolved path
        self._analyses: dict[str, Analysis] = {}
        self._published: dict[str, Analysis] = {}
        self._scheduled: asyncio.TimerHandle | None = None
        self._positions = lru_cache(maxsize=16)(Positions)

    def update(self, uri: str, text: str, version: int) -> None:
        self._texts[uri] = re.sub("^\ufeff", " ", text)  # a byte-order mark takes a column here
        self._versions[uri] = version
        if path := _path_of(uri):
            self._uris[resolved(path)] = uri
        self._analyses.pop(uri, None)
        self.publish_soon()

    def close(self, uri: str) -> None:
        for table in (self._texts, self._versions, self._analyses, self._published):
            table.pop(uri, None)
        self._uris = {path: other for path, other in self._uris.items() if other != uri}
        self.server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, []))
        self.publish_soon()

    def source(self, uri: str) -> Source:
        """Gives a document's present text. One that is not open has none."""
        path = _path_of(uri)
        return as_source(self._texts.get(uri, ""), str(path or uri), path)

    def unsaved(self, path: Path) -> str | None:
        return self.source(self._uris[path]).text if path in self._uris else None

    def analysis(self, uri: str) -> Analysis:
        if uri not in self._analyses or not self._analyses[uri].is_current():
            self._analyses[uri] = Analysis(self.source(uri), self.unsaved, self._published.get(uri))
        return self._analyses[uri]

    def at(self, uri: str, position: types.Position) -> tuple[Analysis, int]:
        analysis = self.analysis(uri)
        return analysis, self.positions(analysis.source).offset(position)

    def positions(self, source: Source) -> Positions:
        return self._positions(source.text, self.server.workspace.position_codec)

    def range(self, span: Span) -> types.Range:
        return self.positions(span.source).range(span.start, span.end)

    def _uri_of(self, source: Source) -> str | None:
        if source.name in self._texts:
            return source.name
        if source.path:
            return self._uris.get(resolved(source.path)) or resolved(source.path).as_uri()
        folder, _, name = source.name.partition("/")
        return (_STDLIB / name).as_uri() if folder == "stdlib" else None

    def location(self, span: Span) -> types.Location | None:
        uri = self._uri_of(span.source)
        return types.Location(uri, self.range(span)) if uri else None

    def text_edit(self, uri: str, span: Span, text: str) -> types.TextEdit:
        line_end = "\r\n" if "\r\n" in self._texts.get(uri, "") else "\n"
        return types.TextEdit(self.range(span), text.replace("\n", line_end))

    def workspace_edit(self, edits: Iterable[tuple[Span, str]]) -> types.WorkspaceEdit:
        """Names each document's version where the editor allows, so that it refuses a stale edit."""
        changes: dict[str, list[types.TextEdit]] = {}
        uris = lru_cache(self._uri_of)
        for span, text in edits:
            if uri := uris(span.source):
                changes.setdefault(uri, []).append(self.text_edit(uri, span, text))
        workspace = self.server.client_capabilities.workspace
        if not (workspace and workspace.workspace_edit and workspace.workspace_edit.document_changes):
            return types.WorkspaceEdit(changes=changes)
        versioned = types.OptionalVersionedTextDocumentIdentifier
        return types.WorkspaceEdit(
            document_changes=[
                types.TextDocumentEdit(versioned(uri, self._versions.get(uri)), own)
                for uri, own in changes.items()
            ]
        )

    def programs(self) -> Iterator[Path]:
        """Yields the open files and those beside them, and the programs in the workspace's folders."""
        workspace = self.server.workspace
        for path in self._uris:
            yield from (path, *path.parent.glob("*.stl"))
        for root in filter(None, map(_path_of, {*workspace.folders, workspace.root_uri or ""})):
            yield from programs_in(root)

    def publish_soon(self) -> None:
        if self._scheduled:
            self._scheduled.cancel()
        self._scheduled = asyncio.get_running_loop().call_later(_PAUSE_SECONDS, self._publish)

    def _publish(self) -> None:
        """Checks the documents that have changed, and then those whose imports have."""
        library = {uri for path, uri in self._uris.items() if path.parent == _STDLIB}  # it has private names
        for uri in sorted(self._texts.keys() - library, key=self._analyses.__contains__):
            with deep_recursion():
                analysis = self.analysis(uri)
                if self._published.get(uri) is not analysis:
                    self._published[uri] = analysis
                    found = [self._diagnostic(each) for each in analysis.diagnostics()]
                    params = types.PublishDiagnosticsParams(uri, found, self._versions[uri])
                    self.server.text_document_publish_diagnostics(params)
        # Old analyses are cyclic garbage, and collecting them during the next check would slow it by half.
        self._scheduled = asyncio.get_running_loop().call_later(_IDLE_SECONDS, gc.collect)

    def _diagnostic(self, found: Diagnostic) -> types.Diagnostic:
        lines = [found.message, found.label, found.hint and f"hint: {found.hint}"]
        related = [
            types.DiagnosticRelatedInformation(location, label)
            for span, label in found.related
            if (location := self.location(span))
        ]
        severity = types.DiagnosticSeverity
        return types.Diagnostic(
            self.range(found.span),
            "\n".join(filter(None, lines)),
            severity.Warning if found.stage is Stage.WARNING else severity.Error,
            source="stlisp",
            related_information=related,
        )
