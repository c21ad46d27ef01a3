"""Writing a file changes its content and nothing else, and UTF-16 is read wherever UTF-8 is."""

import errno
import io
import os
import sys
from pathlib import Path

import pytest

from stlisp import cli
from stlisp.diagnostics import Error
from stlisp.files import write_atomically
from stlisp.repl.shell import Shell

UNTIDY, TIDY = "(define ( f x )\nx)", "(define (f x)\n  x)\n"


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def give_input(monkeypatch, content):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(content)), "utf-8"))


def refuse(code):
    def refusing(*_):
        raise OSError(code, os.strerror(code))

    return refusing


@pytest.mark.parametrize("mode", ["a", "w"])
def test_a_name_for_an_open_stream_adds_to_it_in_order(monkeypatch, mode):
    with open("log.txt", mode) as log:
        monkeypatch.setattr(sys, "stdout", log)
        log.write("old ")
        Path("out").symlink_to(f"/dev/fd/{log.fileno()}")
        forms = '(write "a") (write-file "out" "b") (write "c") (append-file "out" "d") (write "e")'
        assert cli.run(["-e", forms]) == 0
    assert Path("log.txt").read_text() == "old abcde"


@pytest.mark.parametrize("link", [Path.hardlink_to, Path.symlink_to])
@pytest.mark.parametrize("padding", ["", " " * 20])
def test_formatting_keeps_links_and_permissions(link, padding):
    Path("real.stl").write_text(UNTIDY + padding)
    Path("real.stl").chmod(0o640)
    link(Path("link.stl"), "real.stl")
    assert cli.run(["fmt", "link.stl"]) == 0
    assert Path("link.stl").samefile("real.stl") and Path("real.stl").read_text() == TIDY
    assert Path("real.stl").stat().st_mode & 0o777 == 0o640


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make another user's file")
@pytest.mark.parametrize("may_give_files_away", [True, False])
def test_another_users_file_stays_theirs(monkeypatch, may_give_files_away):
    (path := Path("theirs.stl")).write_text(UNTIDY)
    os.chown(path, 1234, 5678)
    if not may_give_files_away:
        monkeypatch.setattr(os, "chown", refuse(errno.EPERM))
    assert cli.run(["fmt", "theirs.stl"]) == 0
    assert (path.stat().st_uid, path.stat().st_gid, path.read_text()) == (1234, 5678, TIDY)
    assert os.listdir() == ["theirs.stl"]


def test_a_file_that_cannot_be_renamed_over_is_written_in_place(monkeypatch):
    Path("mounted").write_text("old")
    monkeypatch.setattr(Path, "replace", refuse(errno.EBUSY))
    write_atomically("mounted", "newer")
    assert (os.listdir(), Path("mounted").read_text()) == (["mounted"], "newer")


def test_a_full_disk_leaves_a_hard_linked_file_as_it_was(monkeypatch):
    Path("one").write_text("old")
    Path("two").hardlink_to("one")
    monkeypatch.setattr(os, "fsync", refuse(errno.ENOSPC))
    with pytest.raises(Error, match="no space left"):
        write_atomically("one", "much longer")
    assert Path("two").read_text() == "old"


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_is_read_wherever_a_program_or_a_text_is(monkeypatch, capsys, encoding):
    program = '\ufeff(define  word "né")\r\n(print word)\r\n'.encode(encoding)
    Path("p.stl").write_bytes(program)
    for arguments in ["p.stl"], ["-e", '(import "p.stl")'], ["-"]:
        give_input(monkeypatch, program)
        assert (cli.run(arguments), capsys.readouterr().out) == (0, "né\n")
    assert Shell().submit(":load p.stl") and capsys.readouterr().out.startswith("né\n")
    give_input(monkeypatch, "\ufeffé\r\nb\r\n".encode(encoding))
    assert cli.run(["-e", '(print (read-line) (read-line) (last (lines (read-file "p.stl"))))']) == 0
    assert capsys.readouterr().out == '(Some "é") (Some "b") (print word)\n'
    assert cli.run(["check", "p.stl"]) == cli.run(["fmt", "p.stl"]) == 0
    assert Path("p.stl").read_bytes() == '(define word "né")\n(print word)\n'.encode()


def test_damaged_utf_16_is_refused_with_its_place(capsys):
    Path("p.stl").write_bytes("\ufeff1\n2".encode("utf-16-le") + b"\0")
    assert cli.run(["p.stl"]) == 2
    assert "p.stl:2:2: syntax error: this is not UTF-16-LE text" in capsys.readouterr().err


def test_a_dash_is_standard_input_wherever_the_program_is(monkeypatch, capsys):
    Path("elsewhere").mkdir()
    program = '(evolve (f (x Int)) -> Int :data "-" :using (+) :strategy montana) (print (f 21))'
    Path("elsewhere/p.stl").write_text(program)
    give_input(monkeypatch, b"x,y\n1,2\n5,10\n")
    assert (cli.run(["elsewhere/p.stl"]), capsys.readouterr().out) == (0, "42\n")
