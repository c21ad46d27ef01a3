"""Renames a definition or a local, in every file that uses it.

The renamed texts are checked before any edit is given. They must have no errors, and each name in them must
have the definition that it had, so a new name can neither capture another's uses nor be captured.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from stlisp.diagnostics import NOWHERE, Error, Source, Span, Stage
from stlisp.lsp.analysis import Analysis, Unsaved, current_source, resolved
from stlisp.lsp.names import Occurrence
from stlisp.syntax.reader import tokens
from stlisp.types.tree import Local

File = Path | str  # a resolved path, or the name of a text that has none
Place = tuple[File, int]


def _file_of(source: Source) -> File:
    return resolved(source.path) if source.path else source.name


def _origins(analysis: Analysis) -> Iterator[tuple[Span, Place]]:
    sources = {each.origin.source for each in analysis.occurrences}
    files = {source: _file_of(source) for source in sources}
    return ((each.span, (files[each.origin.source], each.origin.start)) for each in analysis.occurrences)


def _refusal(message: str) -> Error:
    return Error.at(Stage.USAGE, message)


def _require_no_errors(analysis: Analysis) -> None:
    if analysis.errors:
        raise _refusal(f"mend the error at {analysis.errors[0].span.place} first")


def renamable(analysis: Analysis, offset: int) -> Occurrence:
    _require_no_errors(analysis)
    found = analysis.occurrence_at(offset)
    if found is None:
        raise _refusal("there is no definition's name here")
    if found.origin is NOWHERE or not (found.origin.source.path or found.origin.source is analysis.source):
        raise _refusal(f"{found.span.text} is a standard name")
    return found


def rename(
    analysis: Analysis, offset: int, name: str, others: Iterable[Path], unsaved: Unsaved
) -> list[Span]:
    """Gives the spans that the name replaces. `others` are the files that might import the definition."""
    target = renamable(analysis, offset)
    if list(tokens(name)) != [("SYMBOL", 0, len(name))]:
        raise _refusal(f"{name} is not a name")
    home = _file_of(target.origin.source)
    analyses = {_file_of(analysis.source): analysis}
    if isinstance(home, Path) and not isinstance(target.meaning, Local):
        paths = {*map(resolved, others), *map(resolved, analysis.imported)} - analyses.keys()
        analyses.update(_users(sorted(paths), home, (target.span.text, name), unsaved))
    spans = {}
    for file, each in analyses.items():
        _require_no_errors(each)
        spans[file] = [span for span, origin in _origins(each) if origin == (home, target.origin.start)]
    _verify(analyses, spans, name, len(name) - len(target.span.text), unsaved)
    return [span for found in spans.values() for span in found]


def _users(
    paths: Iterable[Path], home: Path, words: Iterable[str], unsaved: Unsaved
) -> Iterator[tuple[Path, Analysis]]:
    """Yields the files that see the definitions of `home`, and have one of the words in them."""
    for path in paths:
        with suppress(Error):  # what cannot be read is no program
            source = current_source(path, unsaved)
            if any(word in source.text for word in words):
                analysis = Analysis(source, unsaved)
                if home in (path, *map(resolved, analysis.imports())):
                    yield path, analysis


def _verify(
    analyses: Mapping[File, Analysis],
    spans: Mapping[File, list[Span]],
    name: str,
    growth: int,
    unsaved: Unsaved,
) -> None:
    texts = {file: _replaced(analyses[file].source.text, found, name) for file, found in spans.items()}

    def moved(file: File, offset: int) -> Place:
        return file, offset + growth * bisect_left(spans.get(file, []), offset, key=lambda span: span.start)

    for file, before in analyses.items():
        after = Analysis(
            replace(before.source, text=texts[file]), lambda path: texts.get(path) or unsaved(path), before
        )
        if errors := after.errors:
            raise _refusal(f"that would give an error at {errors[0].span.place}: {errors[0].message}")
        expected = {(moved(file, span.start)[1], moved(*origin)) for span, origin in _origins(before)}
        if changed := expected ^ {(span.start, origin) for span, origin in _origins(after)}:
            start = min(start for start, _ in changed)
            raise _refusal(
                f"that would change the meaning of the name at {Span(after.source, start, start).place}"
            )


def _replaced(text: str, spans: list[Span], name: str) -> str:
    starts, ends = [0, *(span.end for span in spans)], [*(span.start for span in spans), len(text)]
    return name.join(text[start:end] for start, end in zip(starts, ends, strict=True))
