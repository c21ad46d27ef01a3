"""Holds what is known of one version of a text. Each kind of knowledge is worked out when first asked for."""

import os
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from stlisp.diagnostics import NOWHERE, Diagnostic, Error, Source, Span, Stage
from stlisp.lsp.names import Occurrence, occurrences, origin_of
from stlisp.lsp.recovery import Reading
from stlisp.repl.suggestions import option_usage
from stlisp.session import Session
from stlisp.syntax.datum import Datum, Symbol
from stlisp.syntax.macros import symbols
from stlisp.syntax.reader import load
from stlisp.types.describe import Description, describe, describe_value
from stlisp.types.namespace import Member
from stlisp.types.options import OPTIONS
from stlisp.types.show import show_scheme
from stlisp.types.survey import Survey
from stlisp.types.terms import Scheme
from stlisp.types.tree import Function, Local, Variable

_MOST_RETRIES = 3  # leaving out a faulty type spoils the types that hold it, and so on

Unsaved = Callable[[Path], str | None]  # gives the text that the editor holds for a resolved path


def resolved(path: Path) -> Path:
    return Path(os.path.realpath(path))


def current_source(path: Path, unsaved: Unsaved, wanted_at: Span = NOWHERE) -> Source:
    if os.path.exists(path) and not os.path.isfile(path):  # reading a pipe or a device might never end
        raise Error.at(Stage.USAGE, f"cannot read {path}: it is not an ordinary file", wanted_at)
    text = None if "\0" in str(path) else unsaved(resolved(path))
    return load(path, wanted_at) if text is None else Source(str(path), text, path)


def _text_of(path: Path, unsaved: Unsaved) -> str | None:
    try:
        return current_source(path, unsaved).text
    except Error:
        return None


class Analysis:
    def __init__(self, source: Source, unsaved: Unsaved, earlier: "Analysis | None" = None) -> None:
        self.source, self._unsaved = source, unsaved
        self._reading: Reading = Reading(source, earlier._reading if earlier else None)
        self.data, self._syntax_error = self._reading.data, self._reading.error
        self.imported: dict[Path, str | None] = {}  # each file's text, if it could be read
        self._imported_at: dict[str, Span] = {}  # by a source's name
        self._in_form: dict[Datum, list[Occurrence]] = {}

    def is_current(self) -> bool:
        """Tells whether the files that the text imports are as they were."""
        return all(_text_of(path, self._unsaved) == text for path, text in self.imported.items())

    def imports(self) -> list[Path]:
        """Gives the files that the text imports, and those that they do."""
        _ = self.survey  # checking is what reads them
        return list(self.imported)

    def unsaved_imports(self) -> list[Path]:
        return [path for path in self.imports() if _text_of(path, lambda _: None) != self.imported[path]]

    def _load(self, path: Path, wanted_at: Span) -> Source:
        self.imported[path] = None
        self._imported_at.setdefault(str(path), self.place_here(wanted_at))
        source = current_source(path, self._unsaved, wanted_at)
        self.imported[path] = source.text
        return source

    def place_here(self, span: Span) -> Span:
        """Gives the span itself if it is in this text, or else the import that led to its file."""
        if span.source is self.source:
            return span
        return self._imported_at.get(span.source.name, Span(self.source, 0, 0))

    def _check(self, data: Sequence[Datum]) -> Survey:
        return Survey(data, self.source.path, Session().environment.library, self._load)

    @cached_property
    def _whole(self) -> Survey:
        return self._check(self.data)

    @cached_property
    def survey(self) -> Survey:
        """Leaves out the forms that cannot be declared, since the checker goes no further with those."""
        survey, data = self._whole, self.data
        for _ in range(_MOST_RETRIES):
            if not survey.unit.is_declared:
                faulty = {self._form_at(self.place_here(each.span).start) for each in survey.errors}
                data = [datum for datum in data if datum not in faulty]
                survey = self._check(data)
        return survey

    @property
    def errors(self) -> Sequence[Diagnostic]:
        return self._syntax_error.diagnostics if self._syntax_error else self._whole.errors

    def diagnostics(self) -> Iterator[Diagnostic]:
        """Yields what `stlisp check` would report. An error in an imported file is put at the import."""
        for each in (*self.errors, *([] if self._syntax_error else self._whole.unit.warnings)):
            if each.span.source is self.source or each.span is NOWHERE:
                yield replace(each, span=self.place_here(each.span))
            else:
                message, related = (
                    f"{each.span.place}: {each.message}",
                    ((each.span, each.label or each.message),),
                )
                yield Diagnostic(each.stage, message, self.place_here(each.span), related=related)

    @cached_property
    def occurrences(self) -> list[Occurrence]:
        return occurrences(self.survey, Span(self.source, 0, len(self.source.text)))

    def _form_at(self, offset: int) -> Datum | None:
        """Gives the last top-level form that starts at or before an offset."""
        count = bisect_right(self.data, offset, key=lambda datum: datum.span.start)
        return self.data[count - 1] if count else None

    def typed_before(self, offset: int) -> str:
        """Gives the text from the start of a top-level form up to an offset."""
        form = self._form_at(offset)
        return self.source.text[form.span.start if form else 0 : offset]

    def symbol_at(self, offset: int) -> Symbol | None:
        form = self._form_at(offset)
        touching = (
            (each for each in symbols(form) if each.span.start <= offset <= each.span.end) if form else ()
        )
        return next(iter(touching), None)

    def _around(self, offset: int) -> list[Occurrence]:
        """Gives the occurrences in one top-level form, which in a long text is much the quicker."""
        form = self._form_at(offset)
        if form and form not in self._in_form:
            self._in_form[form] = occurrences(self.survey, form.span)
        return self._in_form[form] if form else []

    def occurrence_at(self, offset: int) -> Occurrence | None:
        """Gives the name at an offset. If an error kept the checker from it, its meaning is a guess."""
        if (symbol := self.symbol_at(offset)) is None:
            return None
        if inside := [
            each for each in self._around(offset) if symbol.span.start <= each.span.start < symbol.span.end
        ]:
            return next((each for each in inside if offset <= each.span.end), inside[-1])
        if not self.errors:
            return None
        if local := self._local_before(symbol.name, offset):
            return local._replace(span=symbol.span)
        namespace = self.survey.namespace
        meaning = namespace.lookup(symbol) or namespace.lookup_type(symbol)
        return Occurrence(symbol.span, meaning, origin_of(meaning)) if meaning else None

    def _local_before(self, name: str, offset: int) -> Occurrence | None:
        """Finds the last mention of a local of this name, in the top-level form at an offset."""
        locals_ = (each for each in self._around(offset) if isinstance(each.meaning, Local))
        before = [each for each in locals_ if each.span.start < offset and each.span.text == name]
        return before[-1] if before else None

    def describe(self, name: str, offset: int) -> list[Description]:
        """Describes what a name would mean if it were typed at an offset."""
        local = self._local_before(name, offset)
        return self._describe(name, local.meaning if local else None)

    def describe_symbol(self, symbol: Symbol, offset: int) -> list[Description]:
        if option := OPTIONS.get(symbol.name):
            return [Description(option.name, "option", option_usage(option), doc=option.doc)]
        found = self.occurrence_at(offset)
        if found is None or found.meaning is None:
            return []
        is_value = isinstance(found.meaning, Member)
        return self._describe(symbol.name if is_value else found.span.text, found.meaning)

    def _describe(self, name: str, meaning: object) -> list[Description]:
        if isinstance(meaning, Local):
            shown = show_scheme(Scheme(meaning.parameters, meaning.type))
            return [Description(name, "variable", f"{name} : {shown}", shown)]
        if isinstance(meaning, Function | Variable | Member):
            return [describe_value(meaning.name, meaning)]
        return describe(name, self.survey.namespace)
