"""The text of errors, and writing files."""

import os

import pytest

from stlisp.diagnostics import Diagnostic, Error, Source, Span, Stage, render
from stlisp.files import write_atomically


def span_of(word, text, name="f.stl"):
    return Span(Source(name, text), text.index(word), text.index(word) + len(word))


def test_every_part_of_a_diagnostic():
    span = span_of('"a"', '; one\n(f "日本"\t"a")')
    diagnostic = Diagnostic(
        Stage.TYPE,
        "expected Int",
        span,
        "this is a String",
        related=((span_of("Int", "(x Int)", "other.stl"), "declared here"),),
        calls=((span, "f"),) * 1000 + ((span, ""),),
        hint="try parse-int",
    )
    assert str(Error(diagnostic)).splitlines() == [
        "f.stl:2:9: type error: expected Int",
        '   2 | (f "日本" "a")',
        "     |           ^^^ this is a String",
        "  other.stl:1:4:",
        "   1 | (x Int)",
        "     |    --- declared here",
        "  in f, at f.stl:2:9 (1,000 times)",
        "  in the top level, at f.stl:2:9",
        "  hint: try parse-int",
    ]
    assert "\x1b[1;31mtype error:" in render(diagnostic, colour=True)


def test_a_long_line_is_cut_around_the_place():
    span = span_of("here", "1 " * 5000 + "here" + " 2" * 5000)
    _, line, marks = render(Diagnostic(Stage.RUN, "no", span)).splitlines()
    assert len(line) <= 120
    assert line.index("here") == marks.index("^^^^")


def test_a_long_chain_of_calls_keeps_its_ends():
    span = span_of("x", "x")
    calls = tuple((span, f"f{number}") for number in range(100))
    lines = render(Diagnostic(Stage.RUN, "no", calls=calls)).splitlines()
    assert [lines[1], lines[6], lines[-1]] == [
        "  in f0, at f.stl:1:1",
        "  ... 90 more calls",
        "  in f99, at f.stl:1:1",
    ]


def test_writing_keeps_links_and_permissions(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.write_text("old")
    target.chmod(0o750)
    link.symlink_to(target)
    write_atomically(link, "né")
    assert link.is_symlink()
    assert (target.read_bytes(), target.stat().st_mode & 0o777) == ("né".encode(), 0o750)


def test_a_full_disk_leaves_the_old_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, os.strerror(28))

    path = tmp_path / "f.stl"
    path.write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(Error, match=r"cannot write .*f\.stl: no space left on device"):
        write_atomically(path, "new")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("f.stl", "old")]
