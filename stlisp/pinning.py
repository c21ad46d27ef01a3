"""Writes what each `evolve` learns into its form, for `stlisp pin` and for editors.

Only the values of `:learned` and `:checked` are written. Every other byte of a file stays as it is.
"""

import re
import sys
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from itertools import chain
from typing import NamedTuple

from stlisp.background import in_background
from stlisp.diagnostics import Error, Source, Span, Stage
from stlisp.files import encoding_of, stored_content, write_atomically
from stlisp.search.pins import Pin
from stlisp.session import Session
from stlisp.syntax.datum import Datum, Literal
from stlisp.syntax.layout import WIDTH
from stlisp.syntax.printer import flat, pretty
from stlisp.syntax.reader import load, tokens
from stlisp.types.evolve import Evolve
from stlisp.types.program_text import source_of
from stlisp.types.scope import Scope
from stlisp.types.special import items_of
from stlisp.types.tree import Function

_LINE_END = re.compile(r"\r\n?|\n")


class Edit(NamedTuple):
    """Replaces the text of a `Source` between two offsets."""

    start: int
    end: int
    text: str


def edits_at(source: Source, offset: int, session: Session | None = None) -> list[Edit]:
    """Runs a text as far as the `evolve` at an offset, and gives the edits that pin that one."""
    if not (names := [each.function.span for each in _evolves_in(source) if each.is_written_at(offset)]):
        raise Error.at(Stage.USAGE, "there is no evolve here to pin", Span(source, offset, offset))
    *_, (function, pin) = _pins(source, session or Session(), names)
    return _edits(function, pin)


def imports_first(files: Sequence[str]) -> Sequence[str]:
    """Puts each file after those that it imports, so that it is pinned against the bodies that they keep."""

    def count_imports(file: str) -> int:
        session = Session()
        with suppress(Error):  # which pinning the file will report
            session.check(load(file))
        return len(session.environment.imported_namespaces)

    return sorted(files, key=count_imports) if len(files) > 1 else files


def pin_file(source: Source, session: Session) -> None:
    """Pins each `evolve` of a file, or changes nothing. A source without a path is printed instead."""
    written: set[Span] = set()
    for each in _evolves_in(source):
        if each.is_written:
            written.add(each.function.span)
        else:
            session.observer.warn(f"{each.function.name} cannot be pinned, since a macro writes its evolve")
    edits: dict[str, list[Edit]] = {}
    try:
        for function, pin in _pins(source, session, written):
            if function.span in written and (own := _edits(function, pin)):
                edits[function.name] = own
            elif function.span.source is not source and pin.form.learned is None:
                session.observer.warn(f"to pin {function.name}, run stlisp pin {function.span.source.name}")
        _write(source, sorted(chain(*edits.values())))
    except (Error, KeyboardInterrupt):
        for name, own in edits.items():  # so that no search is lost
            lines = (f"  at line {Span(source, start, end).line}: {text.strip()}" for start, end, text in own)
            session.observer.warn("\n".join([f"{name} is not pinned, but would have had", *lines]))
        raise
    session.observer.note(f"{source.name}: {'pinned ' + ', '.join(edits) if edits else 'nothing to pin'}")


def _evolves_in(source: Source) -> list[Scope]:
    """Checks a text, and gives its own `evolve` forms. It runs nothing."""
    steps = Session().check(source)
    return [step.scope for step in steps if isinstance(step, Evolve) and step.span.source is source]


def _pins(source: Source, session: Session, names: Iterable[Span]) -> Iterator[tuple[Function, Pin]]:
    """Runs a text until the functions named at these places are bound, and yields each on the way."""
    awaited, pins = set(names), dict[Function, Pin]()
    session.pins = pins
    with closing(session.run(source, lambda: in_background(session.warm_up).result())) as outcomes:
        while awaited:
            if isinstance(function := next(outcomes), Function):
                if session.last_search and session.last_search.was_interrupted:
                    raise KeyboardInterrupt
                awaited.discard(function.span)
                yield function, pins[function]


def _edits(function: Function, pin: Pin) -> list[Edit]:
    form, edits = pin.form, []
    values: dict[str, Datum] = {":learned": items_of(source_of(function))[-1]}
    if pin.digest:
        values[":checked"] = Literal(pin.digest)
    margin, added = _margin(form.span, form.scope.options[::2]), ""
    for name, value in values.items():
        if (old := form.options.get(name)) is None:
            added += f"\n{margin}{name} {_laid_out(value, margin + ' ' * (len(name) + 1))}"
        elif flat(old) != flat(value):
            edits.append(_replacement(old.span, value))
    if added:
        end = _end_of_options(form.span, form.scope.options[-1].span)
        edits.append(Edit(end, end, added))
    return sorted(edits)


def _replacement(old: Span, value: Datum) -> Edit:
    """The comments inside the old value go in front of the new one."""
    margin = _blanked(old)
    comments = [old.text[start:end] for kind, start, end in tokens(old.text) if kind == "COMMENT"]
    return Edit(old.start, old.end, f"\n{margin}".join([*comments, _laid_out(value, margin)]))


def _before(span: Span) -> str:
    """Gives the text between the start of a span's line and the span."""
    return span.source.text[span.start - span.column + 1 : span.start]


def _blanked(span: Span) -> str:
    return re.sub(r"[^\t]", " ", _before(span))


def _margin(form: Span, names: Sequence[Datum]) -> str:
    """Indents a new option as the last one that starts a line is."""
    margins = [text for name in names if not (text := _before(name.span)).strip()]
    return margins[-1] if margins else _blanked(form) + "  "


def _laid_out(value: Datum, margin: str) -> str:
    return pretty(value, max(WIDTH - 1 - len(margin), WIDTH // 2)).replace("\n", f"\n{margin}")


def _end_of_options(form: Span, last: Span) -> int:
    """Gives the offset after the last option, and after any comments between it and the closing bracket."""
    return last.end + max((end for _, _, end in tokens(form.source.text[last.end : form.end - 1])), default=0)


def _edited(raw: str, edits: Sequence[Edit]) -> str:
    """Edits a text as its file has it, with any byte-order mark and its own line ends."""
    mark = int(raw.startswith("\ufeff"))
    pairs = [found.start() - mark - number for number, found in enumerate(re.finditer("\r\n", raw))]
    first = _LINE_END.search(raw)
    line_end, parts, done = first[0] if first else "\n", [], 0
    for edit in edits:
        start, end = (mark + offset + bisect_left(pairs, offset) for offset in edit[:2])
        parts += [raw[done:start], edit.text.replace("\n", line_end)]
        done = end
    return "".join([*parts, raw[done:]])


def _write(source: Source, edits: Sequence[Edit]) -> None:
    encoding = encoding_of(source.content, "utf-8")
    content = _edited(source.content.decode(encoding), edits).encode(encoding)
    if source.path is None:
        sys.stdout.buffer.write(content)
    elif edits:
        if stored_content(source.path) != source.content:
            raise Error.at(Stage.RUN, f"{source.name} has changed since it was read, so it is left as it is")
        write_atomically(source.path, content)
