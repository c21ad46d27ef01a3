"""The `stlisp` command: in this process where that shows all, and otherwise as a process of its own."""

import errno
import io
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from stlisp import __main__ as command
from stlisp import cli

ROOT = Path(__file__).parent.parent
STLISP = [sys.executable, "-m", "stlisp"]
PATIENCE_SECONDS = 240
DOUBLE = "(evolve (f (x Int)) -> Int :examples [(1 => 2) (5 => 10)] :using (+) :strategy montana)"


@pytest.fixture
def stlisp(tmp_path, monkeypatch, capsys):
    """Gives the status, standard output and standard error."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        return cli.run(arguments), *capsys.readouterr()

    return run


def test_a_file_prints_only_what_it_is_told_to(stlisp):
    Path("mon café.stl").write_bytes("\ufeff(print (args))\r\n42 ; no final newline".encode())
    assert stlisp("mon café.stl", "--help", "é")[:2] == (0, '["--help" "é"]\n')


def test_forms_show_their_last_value_unless_it_is_void(stlisp):
    assert stlisp("-e", '1 "a"')[:2] == (0, '"a"\n')
    assert stlisp("-e", "1 (write 2)")[:2] == (0, "2")
    assert stlisp("-e", "1 (define x 2)")[:2] == (0, "")


def test_standard_input_is_a_program(stlisp):
    assert stlisp(stdin=b"(print 1) 2\n")[:2] == (0, "1\n")
    assert stlisp("-", "a", stdin=b"(print (args))")[:2] == (0, '["a"]\n')
    assert stlisp() == (0, "", "")


@pytest.mark.parametrize(
    ("arguments", "status", "output", "error"),
    [
        (["-e", "(print 1) (car (cdr [1]))"], 1, "1\n", "<-e>:1:11: error: Bad-List-Element"),
        (["-e", '(print 1) (+ 1 "a")'], 2, "", "<-e>:1:16: type error"),
        (["-e", "(print 1) (+ 1"], 2, "", "<-e>:1:11: syntax error"),
        (["-e"], 2, "", "usage error: -e needs the forms"),
        (["--fast"], 2, "", "usage error: unknown option --fast"),
        (["absent.stl"], 2, "", "usage error: cannot read absent.stl: no such file"),
        (["."], 2, "", "usage error: cannot read ."),
        (["check"], 2, "", "usage error: check needs at least one file"),
    ],
)
def test_exit_statuses(stlisp, arguments, status, output, error):
    result = stlisp(*arguments)
    assert result[:2] == (status, output)
    assert error in result[2]


def test_help_and_version(stlisp):
    assert "stlisp check FILE" in stlisp("--help")[1]
    assert stlisp("--version")[1].startswith("stlisp 0.")


def test_check_runs_nothing_and_reports_every_file(stlisp):
    Path("good.stl").write_text("(print 1)")
    Path("bad.stl").write_bytes(b"\xef\xbb\xbf; note\r\n(+ 1 true)\r\n(car 1)")
    assert stlisp("check", "good.stl") == (0, "", "")
    status, _, errors = stlisp("check", "bad.stl", "absent.stl", "good.stl")
    assert status == 2
    assert all(place in errors for place in ("bad.stl:2:6:", "bad.stl:3:6:", "absent.stl"))


def test_check_shows_warnings(stlisp):
    status, _, errors = stlisp("check", "-", stdin=b"(evolve (f (s string)) -> Int :minimize (f 1))")
    assert status == 0
    assert "String" in errors


def test_fmt(stlisp):
    untidy, broken = Path("untidy.stl"), Path("broken.stl")
    untidy.write_text("( f  1 ) ; why")
    broken.write_text("( f  1")
    assert stlisp("fmt", "--check", "untidy.stl")[:2] == (1, "untidy.stl\n")
    assert stlisp("fmt", "untidy.stl", "--chekc")[0] == 2
    assert untidy.read_text() == "( f  1 ) ; why"
    assert stlisp("fmt", "broken.stl", "untidy.stl")[0] == 2
    assert (broken.read_text(), untidy.read_text()) == ("( f  1", "(f 1) ; why\n")
    assert stlisp("fmt", "-", stdin=b"[ 1 ]") == (0, "[1]\n", "")


def test_the_library_and_examples_are_formatted(stlisp):
    files = [*ROOT.glob("stdlib/*.stl"), *ROOT.glob("examples/**/*.stl")]
    assert stlisp("fmt", "--check", *map(str, files)) == (0, "", "")


def test_progress_goes_to_standard_error(stlisp):
    status, output, errors = stlisp("-e", f"{DOUBLE} (f 21)")
    assert (status, output) == (0, "42\n")
    assert "evolve f: 2 of 2 examples, size 3, confidence 0." in errors


def test_a_search_goes_on_when_nobody_reads_its_progress(stlisp, monkeypatch):
    reading, writing = os.pipe()
    os.close(reading)
    with io.TextIOWrapper(io.FileIO(writing, "w"), write_through=True) as closed:
        monkeypatch.setattr(sys, "stderr", closed)
        assert stlisp("-e", f"{DOUBLE} (f 21)")[:2] == (0, "42\n")


def test_data_may_come_from_standard_input(stlisp):
    forms = '(define-record R (x Int)) (the (List R) (read-data "-"))'
    assert stlisp("-e", forms, stdin=b"x\n7\n")[:2] == (0, "[(R 7)]\n")


def test_a_full_disk_on_save_is_an_error_that_leaves_the_old_file(stlisp, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    Path("f.stl").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    status, _, errors = stlisp("-e", '(define (f x) x) (save "f.stl" f)')
    assert status == 1
    assert "cannot write f.stl.bak: no space left on device" in errors
    assert [(file.name, file.read_text()) for file in Path().iterdir()] == [("f.stl", "old")]


def test_ctrl_c_is_quiet_from_the_first_import(monkeypatch):
    probe = "import sys; old = {*sys.modules}; import stlisp.__main__; print(*sorted({*sys.modules} - old))"
    loaded = subprocess.check_output([sys.executable, "-S", "-c", probe], cwd=ROOT, text=True)
    assert loaded.split() == ["stlisp", "stlisp.__main__"]
    monkeypatch.setattr(cli, "main", lambda: signal.default_int_handler(signal.SIGINT, None))
    with pytest.raises(SystemExit, match="130"):
        command.main()


def test_an_install_with_spaces_and_accents_in_its_path_is_only_read(tmp_path):
    site = tmp_path / "dé jà"
    for part, place in {"stlisp": "", "grammar": "grammar", "stdlib": "stdlib"}.items():
        shutil.copytree(ROOT / part, site / "stlisp" / place, dirs_exist_ok=True)
    before = {path: path.stat().st_mtime_ns for path in site.rglob("*")}
    (tmp_path / "mon café.stl").write_text(f'{DOUBLE} (save "sauvé ici.stl" f)', encoding="utf-8")
    environment = os.environ | {"PYTHONPATH": str(site), "PYTHONDONTWRITEBYTECODE": "1"}
    subprocess.run([*STLISP, "mon café.stl"], cwd=tmp_path, env=environment, check=True, capture_output=True)
    assert (tmp_path / "sauvé ici.stl").read_text() == "(define (f (x Int)) -> Int (+ x x))\n"
    assert {path: path.stat().st_mtime_ns for path in site.rglob("*")} == before


def start(program, **streams):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([*STLISP, "-e", program], text=True, **pipes | streams)


def ending(process):
    """The status, and standard error without any notice of compiling."""
    status = process.wait(PATIENCE_SECONDS)
    return status, [line for line in process.stderr if "compiling" not in line]


def test_a_closed_pipe_ends_a_program_quietly():
    with start("(while true (print 1))") as process:
        assert process.stdout.readline() == "1\n"
        process.stdout.close()
        assert ending(process) == (0, [])


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_ctrl_c_ends_a_program_with_status_130():
    with start("(print 1) (while true (do))") as process:
        assert process.stdout.readline() == "1\n"
        process.send_signal(signal.SIGINT)
        assert ending(process) == (130, [])


@pytest.mark.skipif(os.name == "nt", reason="needs a POSIX shell")
def test_a_program_runs_with_its_output_closed():
    command = ["sh", "-c", 'exec "$@" >&-', "sh", *STLISP, "-e", "(print 1)"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        assert ending(process) == (0, [])


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_output_to_a_full_disk_is_an_error():
    with open("/dev/full", "w") as full, start("(write 1)", stdout=full) as process:
        assert ending(process) == (1, ["error: no space left on device\n"])
