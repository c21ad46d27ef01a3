"""The REPL as a user meets it: a real process, on a pseudo-terminal whose screen is emulated."""

import os
import sys
import time
from contextlib import suppress

import pexpect
import pyte
import pytest

ROWS, COLUMNS = 40, 100
PATIENCE_SECONDS = 120  # a cold cache compiles the machine and the search
UP, LEFT, ALT_ENTER = "\x1b[A", "\x1b[D", "\x1b\r"
CTRL_C, CTRL_D, CTRL_E, CTRL_L, CTRL_R, CTRL_U = (chr(ord(letter) - ord("@")) for letter in "CDELRU")


class Terminal:
    def __init__(self, folder, kind="xterm-256color"):
        environment = {
            name: value for name, value in os.environ.items() if name not in ("NO_COLOR", "COLUMNS")
        }
        environment |= {"TERM": kind, "XDG_STATE_HOME": str(folder), "PYTHONUTF8": "1"}
        self.process = pexpect.spawn(
            sys.executable, ["-m", "stlisp"], cwd=folder, env=environment, dimensions=(ROWS, COLUMNS)
        )
        self.process.delaybeforesend = None
        self.screen = pyte.Screen(COLUMNS, ROWS)
        self.screen.write_process_input = self.process.send
        self.stream = pyte.ByteStream(self.screen)
        self.await_prompt()

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self.screen.display)

    def wait_until(self, condition):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            assert time.monotonic() < deadline, self.text
            with suppress(pexpect.TIMEOUT):
                self.stream.feed(self.process.read_nonblocking(1 << 16, timeout=0.1))

    def await_prompt(self):
        self.wait_until(lambda: self.screen.display[self.screen.cursor.y].rstrip() == "stlisp>")

    def type(self, keys, shows):
        self.process.send(keys)
        self.wait_until(lambda: shows in self.text)

    def answer(self, keys, shows):
        self.type(keys, shows)
        self.await_prompt()

    def clear(self):
        self.process.send(CTRL_E + CTRL_U + CTRL_L)
        self.wait_until(lambda: self.text.strip() == "stlisp>")

    def cells(self, text):
        """Those of the first place that shows a text."""
        row = next(row for row, line in enumerate(self.screen.display) if text in line)
        start = self.screen.display[row].index(text)
        return [self.screen.buffer[row][column] for column in range(start, start + len(text))]

    def leave(self, keys):
        self.process.send(keys)
        self.process.expect(pexpect.EOF, timeout=PATIENCE_SECONDS)
        self.process.close()
        return self.process.exitstatus


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    terminal = Terminal(tmp_path_factory.mktemp("repl"))
    terminal.answer("(define kept 41) kept\r", "41 : Int")
    yield terminal
    terminal.process.close(force=True)


@pytest.fixture
def terminal(running):
    running.clear()
    return running


def test_enter_continues_an_unfinished_form_with_indentation(terminal):
    terminal.answer("(define (f x)\r(if x\r1\r2))\r", "f : (-> Bool Int)")
    assert terminal.text.startswith(
        "stlisp> (define (f x)\n          (if x\n              1\n              2))\n"
    )
    terminal.answer('"ab\rc"\r', '"ab\\nc" : String')
    terminal.answer(f"10{ALT_ENTER}20\r", "10 : Int\n20 : Int")


def test_the_reader_decides_when_input_is_complete(terminal):
    terminal.answer(")\r", "this ) closes nothing")
    terminal.answer('(print ";(")\r', "\n;(\n")
    terminal.answer("(+ 1 2) (+ 3 4) ; (\r", "3 : Int\n7 : Int")


def test_a_pasted_transcript_runs_as_it_was_typed(terminal):
    transcript = (
        "stlisp> (define (g x)\r          (* x 3))\rg : old\rstlisp> :type (g 1)\rstlisp> (g 5)\r0 : Int\r"
    )
    terminal.answer(f"\x1b[200~{transcript}\x1b[201~\r", "(g 1) : Int\n15 : Int")
    assert "error" not in terminal.text


def test_highlighting_and_bracket_matching(terminal):
    terminal.type('(if 12 "a)" [x]) ]', "[x]) ]")
    colours = [terminal.cells(word)[0].fg for word in ("if", "12", '"a)"', "x]")]
    assert colours == ["magenta", "cyan", "green", "default"]
    assert terminal.cells(" ]")[1].fg == "red"
    terminal.process.send(LEFT * 2)
    terminal.wait_until(lambda: terminal.cells("(if")[0].reverse)
    assert [cell.data for cell in terminal.cells('(if 12 "a)" [x])') if cell.reverse] == ["(", ")"]


def test_completion_shows_types(terminal):
    terminal.type("(lengt", "(-> (List t) Int)")
    terminal.answer("\t [1 2])\r", "2 : Int")
    terminal.type("(evolve (f (x Int)) -> Int :see", "One seed gives one result")


def test_the_signature_marks_the_current_argument(terminal):
    terminal.answer('(define (pair (left Int) (right Int)) "Adds two." (+ left right))\r', "pair :")
    terminal.clear()
    terminal.type("(pair (- 5 1) 7", "(- 5 1) 7")
    terminal.wait_until(lambda: "(pair (left Int) (right Int)) -> Int\nAdds two." in terminal.text)
    marked = [cell.data for cell in terminal.cells("(pair (left Int) (right Int))") if cell.underscore]
    assert "".join(marked) == "(right Int)"


def test_ctrl_c_while_typing_and_running_keeps_the_definitions(terminal):
    terminal.type("(define kept", "(define kept")
    terminal.process.send(CTRL_C)
    terminal.await_prompt()
    terminal.type("(do (print (* 111 3)) (while true (do)))\r", "333")
    terminal.answer(CTRL_C, "interrupted")
    terminal.answer("(+ kept 1)\r", "42 : Int")


def test_ctrl_c_while_evolving_keeps_the_best_program(terminal):
    rows = "[(1 => 1) (2 => 7) (3 => 99991) (4 => 3) (5 => -4242)]"
    form = f"(evolve (hard (x Int)) -> Int :examples {rows} :using (+ * 1) :seconds 600 :strategy montana)"
    terminal.type(form + "\r", "of 5 examples")
    terminal.wait_until(lambda: all(part in terminal.text for part in ("Ctrl-C stops", "/s)", "┤")))
    assert not terminal.process.getecho(), "what is typed now would smear the panel"
    terminal.answer(CTRL_C, ":keep binds the best program")
    assert "╭" not in terminal.text
    terminal.answer(":keep\r", "(define (hard (x Int)) -> Int")
    terminal.answer("(+ kept (* 0 (hard 1)))\r", "41 : Int")


def test_history_lasts_between_sessions(tmp_path):
    first = Terminal(tmp_path)
    first.answer(":help\r", "Ctrl-R")
    assert first.leave(":quit\r") == 0
    second = Terminal(tmp_path)
    second.type(UP, "stlisp> :quit")
    second.clear()
    second.type(CTRL_R + "hel", ":help")
    second.answer("\r\r", "Ctrl-R")
    assert second.leave(CTRL_D) == 0


def test_a_dumb_terminal_gets_plain_lines(tmp_path):
    terminal = Terminal(tmp_path, "dumb")
    terminal.answer("(+ 100\r23)\r", "123 : Int")
    assert all(cell.fg == "default" for cell in terminal.cells("123 : Int"))
    assert terminal.leave(CTRL_D) == 0
