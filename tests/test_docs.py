"""Runs the code blocks of the README and the manual: each page in order, in a folder and session of its own.

    lisp            a program, which must succeed unless an `output` block follows with its error
    output          what the program before it prints
    repl            a transcript
    console         commands after `$ `, each followed by its standard output and then its standard error
    python, pycon   Python, and Python at its prompt
    ANY file=NAME   a file for later blocks to use
    sh              commands too long to run here, such as benchmarks: the files that they name must exist
    text            a diagram or a table

In expected text `...` matches anything. Lines of progress, whose timings vary, are not compared.
"""

import doctest
import io
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import NamedTuple

import pytest

from stlisp import cli, notices
from stlisp.diagnostics import Error
from stlisp.progress import Lines
from stlisp.repl.commands.table import COMMANDS, is_unfinished_entry
from stlisp.repl.entries import PROMPT
from stlisp.repl.shell import Shell
from stlisp.syntax.reader import as_source

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
FENCED = re.compile(r"^( *)```(\w*)(?: file=(\S+))?\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
PROGRESS = re.compile(r"^evolve \S+: .* evaluations in .*(\n  .*)*\n?", re.MULTILINE)  # with its program


class Block(NamedTuple):
    place: str
    kind: str
    file: str | None
    text: str


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks_of(page):
    text = page.read_text(encoding="utf-8")
    found = list(FENCED.finditer(text))
    assert 2 * len(found) == len(re.findall(r"^ *```", text, re.MULTILINE)), "a fence is malformed"
    for match in found:
        margin, kind, file, body = match.groups()
        line = text.count("\n", 0, match.start()) + 1
        yield Block(f"{name_of(page)}:{line}", kind, file, re.sub(f"(?m)^{margin}", "", body))


class Output(io.TextIOWrapper):
    """Takes bytes too, as `stlisp fill` writes them."""

    def __init__(self):
        super().__init__(io.BytesIO(), encoding="utf-8", write_through=True)

    def getvalue(self):
        return self.buffer.getvalue().decode()


@contextmanager
def captured(errors=None):
    output = Output()
    with redirect_stdout(output), redirect_stderr(errors or output):
        yield output


def compare(block, expected, actual):
    def tidy(text):
        lines = (line.rstrip() for line in PROGRESS.sub("", text).splitlines())
        return "\n".join(lines).strip("\n")

    for cause in re.findall(r"error: (.{,12})", actual):
        assert "error" in expected or cause in expected, f"{block.place}: an ellipsis hides this:\n{actual}"
    if not doctest.OutputChecker().check_output(tidy(expected), tidy(actual), doctest.ELLIPSIS):
        assert tidy(actual) == tidy(expected), block.place


def exchanges(block, prompt, continuation):
    """Each input of a transcript, with the text that follows it."""
    before, *parts = re.split(f"(?m)^{re.escape(prompt)}", block.text)
    assert parts and not before.strip(), f"{block.place}: a transcript starts with {prompt}"
    for part in parts:
        typed, *answer = part.splitlines()
        while answer and continuation(typed, answer[0]):
            typed += "\n" + answer.pop(0)
        yield typed, "\n".join(answer)


class Reader:
    """Does what each kind of block tells a reader to do."""

    def __init__(self):
        self.shell = Shell()
        self.names = {"__name__": "__main__"}

    def lisp(self, block, expected):
        with captured() as output:
            try:
                self.shell.session.execute(as_source(block.text, "example.stl"))
            except Error as error:
                assert expected is not None, f"{block.place}: {error}"
                print(error)
        if expected is not None:
            compare(block, expected, output.getvalue())

    def repl(self, block, _):
        margin = " " * len(PROMPT)
        for typed, expected in exchanges(block, PROMPT, lambda typed, _: is_unfinished_entry(typed)):
            with captured() as output:
                self.shell.submit(typed.replace("\n" + margin, "\n"))
            compare(block, expected, output.getvalue())

    def console(self, block, _):
        for typed, expected in exchanges(block, "$ ", lambda typed, _: typed.endswith("\\")):
            compare(block, expected, run_command(typed.replace("\\\n", "")))

    def python(self, block, expected):
        with captured() as output:
            exec(compile(block.text, block.place, "exec"), self.names)
        if expected is not None:
            compare(block, expected, output.getvalue())

    def pycon(self, block, _):
        test = doctest.DocTestParser().get_doctest(block.text, self.names, block.place, None, 0)
        report = []
        runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
        assert not runner.run(test, out=report.append, clear_globs=False).failed, "".join(report)
        self.names.update(test.globs)

    def sh(self, block, _):
        for word in shlex.split(block.text, comments=True):
            if re.fullmatch(r"run\.py|(\.ci|benchmarks|examples|tests)/[\w./-]+", word):
                assert (ROOT / word).exists(), f"{block.place}: there is no {word}"

    def text(self, block, _):
        assert PROMPT not in block.text, f"{block.place}: a transcript is a repl block"


def run_command(line):
    """In this process if it is plain `stlisp`, which saves loading the machine again."""
    words = shlex.shlex(line, posix=True, punctuation_chars=True)
    words.whitespace_split = True
    program, *arguments = words
    if program != "stlisp" or not {"|", "<", ">", ">>", "&&", ";"}.isdisjoint(arguments):
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        done = subprocess.run(
            line, shell=True, capture_output=True, text=True, env=os.environ | {"PATH": path}
        )
        return done.stdout + re.sub(r"(?m)^stlisp: compiling .*\n", "", done.stderr)
    errors = io.StringIO()
    with captured(errors) as output, suppress(SystemExit):
        cli.run(arguments)
    return output.getvalue() + errors.getvalue()


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_page(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")
    monkeypatch.setattr(notices, "announce", lambda notice: None)
    monkeypatch.setattr(Lines, "update", lambda self, progress: None)
    monkeypatch.setattr("stlisp.fill.options.SECONDS", 60)  # so that a busy machine cuts no search short
    reader, blocks = Reader(), list(blocks_of(page))
    for block, following in zip(blocks, [*blocks[1:], None], strict=False):
        if block.file:
            Path(block.file).write_text(block.text, encoding="utf-8")
        elif block.kind != "output":
            assert hasattr(Reader, block.kind), f"{block.place}: no test runs this kind of block"
            getattr(reader, block.kind)(
                block, following.text if following and following.kind == "output" else None
            )


def prose_of(page):
    return FENCED.sub("", page.read_text(encoding="utf-8"))


def links_of(page):
    """Each relative link, as the file and the anchor that it names."""
    without_code = re.sub(r"`[^`]*`", "", prose_of(page))
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", without_code):
        yield (page.parent / path if path else page).resolve(), anchor


def anchors_of(page):
    """Those that GitHub makes of the headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_to_files_and_headings():
    broken = [
        (name_of(page), target.name, anchor)
        for page in [*PAGES, ROOT / "CHANGELOG.md", *ROOT.glob("benchmarks/**/*.md")]
        for target, anchor in links_of(page)
        if not target.exists() or (anchor and anchor not in anchors_of(target))
    ]
    assert broken == []


def test_the_readme_lists_every_page():
    readme, *others = PAGES
    listed = {target for target, _ in links_of(readme)}
    assert [name_of(page) for page in others if page.resolve() not in listed] == []


def test_every_command_of_the_repl_is_on_its_page():
    page = (ROOT / "docs/reference/repl.md").read_text(encoding="utf-8")
    assert [name for name in COMMANDS if f"`{name}" not in page] == []
