"""Runs everything under `programs/`.

A `.stl` file gives its output in comments, a line each: `; expect: TEXT`. With `; expect error: TEXT` it must
end in a run-time error whose report has that text. Files in a folder named `imported` are only imported.

A `.txt` file holds many programs that the checker refuses: `=== TITLE`, the program, `---`, and the report
as the user sees it, in which `…` matches any text.
"""

import io
import re
from pathlib import Path

import pytest

from stlisp.diagnostics import Error, Stage
from stlisp.session import Session
from stlisp.syntax.reader import as_source, load

PROGRAMS = Path(__file__).parent / "programs"
CASE = re.compile(r"^=== (.*?)\n(.*?)^---\n(.*?)(?=^=== |\Z)", re.MULTILINE | re.DOTALL)


def programs():
    paths = sorted(path for path in PROGRAMS.rglob("*.stl") if "imported" not in path.parts)
    return [pytest.param(path, id=path.relative_to(PROGRAMS).as_posix()) for path in paths]


def refusals():
    return [
        pytest.param(program, report.strip(), id=f"{path.stem}: {title}")
        for path in sorted(PROGRAMS.rglob("*.txt"))
        for title, program, report in CASE.findall(path.read_text(encoding="utf-8"))
    ]


@pytest.mark.parametrize("path", programs())
def test_program_prints_what_it_expects(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source, output = load(path), io.StringIO()
    lines = re.findall(r"; expect: ?(.*)", source.text)
    failure = re.search(r"; expect error: (.*)", source.text)
    assert lines or failure, "this program expects nothing"
    if failure:
        with pytest.raises(Error, match=re.escape(failure[1])) as raised:
            Session(output=output).execute(source)
        assert raised.value.diagnostics[0].stage is Stage.RUN
    else:
        Session(output=output).execute(source)
    assert output.getvalue().splitlines() == lines


@pytest.mark.parametrize(("program", "report"), refusals())
def test_program_is_refused_with_its_report(program, report):
    with pytest.raises(Error) as raised:
        Session().check(as_source(program, "test.stl"))
    shown = str(raised.value).strip()
    if not re.fullmatch(".*".join(map(re.escape, report.split("…"))), shown, re.DOTALL):
        assert shown == report
