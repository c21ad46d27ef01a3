"""The `%%stlisp` magic, in a real IPython shell."""

import pytest
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

LEARN = """%%stlisp
(evolve (double (x Int)) -> Int :examples [(1 => 2) (3 => 6)] :using (+) :strategy montana :evaluations 100)
(double 21)"""


@pytest.fixture
def shell(tmp_path):
    config = Config(HistoryManager={"enabled": False})
    yield InteractiveShell.instance(config=config, ipython_dir=str(tmp_path))
    InteractiveShell.clear_instance()


def run(shell, cell):
    outcome = shell.run_cell(cell)
    outcome.raise_error()
    return outcome.result


def test_cells_share_a_session_and_exchange_values(shell):
    run(shell, "%load_ext stlisp\nmy_list = [1, 2]")
    run(
        shell,
        "%%stlisp -i my_list -o add-up total\n(define (add-up x) (sum x)) (define total (sum my-list))",
    )
    assert run(shell, "total, add_up([0.5, 1])") == (3, 1.5)
    assert run(shell, '%stlisp (concat "{total} $total " (show total))') == "{total} $total 3"
    assert run(shell, "%stlisp")["total"] == 3


def test_an_error_is_shown_without_a_traceback(shell, capsys):
    run(shell, "%load_ext stlisp")
    assert not shell.run_cell('%%stlisp\n(+ 1 "a")').success
    shown = capsys.readouterr().out
    assert "<cell>:1:6" in shown and "Traceback" not in shown and "magic.py" not in shown


def test_a_notebook_gets_progress_and_what_was_learned(shell, capsys, monkeypatch):
    shown = []
    monkeypatch.setattr(shell, "kernel", object(), raising=False)
    monkeypatch.setattr(shell.display_pub, "publish", lambda data, **_: shown.append(data["text/plain"]))
    run(shell, "%load_ext stlisp")
    assert run(shell, LEARN) == 42
    assert shown[-1].startswith("evolve double: 2 of 2 examples")
    assert "(define (double (x Int)) -> Int (+ x x))" in capsys.readouterr().out
