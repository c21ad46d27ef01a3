"""Every library function is well typed, documented, and gives what its example says."""

import io
import re
import runpy
from pathlib import Path

import pytest

from stlisp.session import Session
from stlisp.types.tree import Function, Variable

REFERENCE = runpy.run_path(str(Path(__file__).parents[2] / "docs" / "make_library.py"))
LIBRARY = Session().environment.library


def test_the_reference_page_is_current():
    assert REFERENCE["PAGE"].read_text(encoding="utf-8") == REFERENCE["page"](), "run docs/make_library.py"


def test_the_page_has_every_public_name_once():
    public = [name for name in LIBRARY.names() if isinstance(LIBRARY.lookup(name), Function | Variable)]
    listed = [name for topic in REFERENCE["TOPICS"] for name in REFERENCE["names_in"](topic)]
    assert sorted(name for name in listed if name[0] != "%") == sorted(
        name for name in public if name[0] != "%"
    )


def test_every_body_passes_the_checker():
    written = [
        each
        for each in map(LIBRARY.lookup, LIBRARY.names())
        if isinstance(each, Function) and not each.builtin
    ]
    assert all(function.code() for function in written)


@pytest.mark.parametrize("topic", REFERENCE["TOPICS"], ids=lambda topic: topic.title)
def test_examples_give_what_they_say(topic, bench, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.stdin", io.StringIO())
    entries = list(REFERENCE["entries"](bench.session, topic))
    assert [each.name for each in entries if each.name not in each.example] == []
    given = {each.example: bench.run(each.example).show() for each in entries}
    assert given == {each.example: each.result for each in entries}


def test_every_public_name_has_a_timed_case_or_a_reason_not_to():
    cases = (REFERENCE["ROOT"] / "benchmarks/language/cases.txt").read_text(encoding="utf-8")
    forms = [line.split(" | ")[0] for line in cases.splitlines() if line.startswith(("(", "#  "))]
    named = set(re.findall(r"[^\s()[\]]+", " ".join(forms)))
    public = {
        name for topic in REFERENCE["TOPICS"] for name in REFERENCE["names_in"](topic) if name[0] != "%"
    }
    assert public - named == set()
