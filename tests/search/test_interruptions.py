"""A search of any kind can be cut at any moment, by Ctrl-C or by the clock, and then go on."""

import contextlib
import os
import random
import signal
import sys
import threading
import time

import numpy as np
import pytest

from stlisp.diagnostics import NOWHERE, Error
from stlisp.search.checkpoints import file
from stlisp.search.driver import timekeeper
from stlisp.search.driver.search import Search
from stlisp.search.kernels import clock
from stlisp.syntax.reader import as_source
from stlisp.types.checker import Checker

DEFINITIONS = """(define (wanted x) (+ (* x x x) (mod (* 7919 x) 13)))
(define (errors f) (map (lambda (x) (abs (- (f x) (wanted x)))) (range 0 12)))
(define-record Row (a Int) (b Int) (c Bool))
(define (classed n) (tuple (Row (mod n 7) (mod n 5) (odd? n)) (< (mod (* n n n 31) 101) (* 15 (mod n 7)))))
(define (measured n) (tuple (int->float n) n (+ (sqrt (int->float n)) (int->float (mod (* n n n 31) 7)))))
(define (turned n) (let ((x (int->float n))) (tuple (vector x (sin x)) (vector (cos x) (sqrt x)))))"""
SCORED = "(evolve (f (x Int)) -> Int :using (+ * - mod 1 5) :minimize (errors f)"
CLASSES = "(evolve (f (row Row)) -> Bool :data (map classed (range 0 200))"
SEARCHES = {
    "examples": "(evolve (f (x Int)) -> Int :examples [(1 => 977) (2 => 13) (3 => -4093) (4 => 88) (9 => 5)]",
    "score": SCORED,
    "noise": "(evolve (f (x Int)) -> Int :using (+ * 1) :minimize (abs (- (f (random-int 0 9)) 7))",
    "front": "(evolve (f (x Int)) -> Int :using (+ * - 1) :minimize (tuple (sum (errors f)) (abs (f 2)))",
    "rules": CLASSES,
    "formulas": "(evolve (f (x Float) (n Int)) -> Float :data (map measured (range 0 60))",
    "vectors": "(evolve (f (v (Vector 2))) -> (Vector 2) :data (map turned (range 0 20))",
    "montana": f"{SCORED} :strategy montana :population 100",
    "random": f"{SCORED} :strategy random",
    "steps": f"{CLASSES} :strategy steps :population 30",
}
MOMENTS = int(os.environ.get("MOMENTS", 4))  # for each kind of search; set it for a long run
MOST_CALLS = 200_000


def posed(lab, text):
    [step] = lab.session.check(as_source(text, "test.stl"))
    return Search(step, lab.session.compiler)


def falling_short():
    return pytest.raises(
        Error, match=r"no program for f (that fits the examples was found|was scored before)"
    )


class Interruption:
    """Presses Ctrl-C at one call of a search's threads, and holds that thread up until it is told to stop.

    If it `is_compiling`, the clock stands still and the thread stays until the search is asked for more.
    """

    def __init__(self, search, calls, is_compiling):
        self.run, self.calls, self.is_compiling = search._run, calls, is_compiling
        self.lock, self.is_armed, self.may_leave = threading.Lock(), True, threading.Event()
        self.compiled, self.compiling_since = 0.0, None
        self.machine, self.overtaken = search._sittings._machine, False

    def seconds_compiling(self):
        return self.compiled + (time.perf_counter() - since if (since := self.compiling_since) else 0)

    def count(self, frame, event, _):
        self.calls -= event == "call"
        if not self.is_armed:
            sys.setprofile(None)
        elif self.calls < 0 and self.may_be_held(frame) and self.disarm(press=True):
            self.compile() if self.is_compiling else self.dawdle()

    def may_be_held(self, frame):
        """While it has the machine, but not a lock that the caller's thread needs in order to stop it."""
        is_free = not (self.run.stop._lock.locked() or self.run.verifier.stop._lock.locked())
        return "stlisp" in frame.f_code.co_filename and self.machine.locked() and is_free

    def disarm(self, press=False):
        with self.lock:
            was_armed, self.is_armed = self.is_armed, False
            if was_armed and press:
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return was_armed

    def dawdle(self):
        while not (self.run.verifier.stop or self.may_leave.wait(0.005)):
            pass

    def compile(self):
        self.compiling_since = time.perf_counter()
        self.may_leave.wait()
        executor = self.run.executor
        time.sleep(0.03)
        self.overtaken = self.run.executor is not executor
        self.compiled, self.compiling_since = self.seconds_compiling(), None


@pytest.fixture(autouse=True)
def hearing_ctrl_c(lab):
    lab(DEFINITIONS)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    threading.setprofile(None)
    signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("name", SEARCHES)
@pytest.mark.slow
def test_a_search_goes_on_after_ctrl_c_at_any_moment(lab, name, monkeypatch):
    chance, compiling = random.Random(name), clock.seconds_compiling
    monkeypatch.setattr(timekeeper, "CLOSING_AFTER_INTERRUPT", 0.02)
    for moment in range(MOMENTS):
        calls = int(MOST_CALLS ** (((moment + chance.random()) / MOMENTS) ** 0.4))
        print("after", calls, "calls")
        search = posed(lab, f"{SEARCHES[name]} :seconds 0.5 :seed {moment})")
        cut = Interruption(search, calls, is_compiling=chance.random() < 0.5)
        monkeypatch.setattr(clock, "seconds_compiling", lambda c=cut: compiling() + c.seconds_compiling())
        threading.setprofile(cut.count)
        with contextlib.suppress(KeyboardInterrupt):
            try:
                search.run(lab)
            except Error as error:
                assert "no program for f" in str(error)
            finally:
                cut.disarm()
        cut.may_leave.set()
        before, seconds = search.progress().evaluations, 0.05
        while seconds == 0.05 or (search.progress().evaluations == before and name != "rules"):
            assert seconds < 60
            with falling_short() if name == "examples" else contextlib.nullcontext():
                search.more(seconds, lab)
            seconds *= 3
        assert not cut.overtaken
        kept = search.keep()
        again = search._run.verifier.score(search.kept.body, "test").score
        assert search.kept.draws > 0 if name == "noise" else again == kept.report.score


def test_a_search_goes_on_after_ctrl_c_while_its_machine_is_copied(lab, monkeypatch):
    def interrupted(address):
        monkeypatch.undo()
        raise KeyboardInterrupt

    monkeypatch.setattr("stlisp.machine.loop.tidy", interrupted)
    with pytest.raises(KeyboardInterrupt):
        lab(f"{SEARCHES['montana']})")
    assert np.isfinite(lab.session.last_search.more(0.01, lab).report.score)


@pytest.mark.parametrize("name", SEARCHES)
@pytest.mark.parametrize("seconds", [1e-6, 0.01])
def test_the_least_budget_has_a_result(lab, name, seconds):
    search = posed(lab, f"{SEARCHES[name]} :seconds {seconds})")
    with falling_short() if name == "examples" else contextlib.nullcontext():
        search.run(lab)
    assert np.isfinite(search.keep().report.score)


def test_ctrl_c_saves_the_best_program_in_the_checkpoint(lab, tmp_path, monkeypatch):
    def interrupt_after_a_while(progress):
        if progress.evaluations > 2000:
            raise KeyboardInterrupt

    monkeypatch.setattr("stlisp.search.checkpoints.resuming.gap_after", lambda *_: 1e9)
    monkeypatch.setattr(timekeeper, "CLOSING_AFTER_INTERRUPT", 10)
    lab.update = interrupt_after_a_while
    lab(f'{SEARCHES["montana"]} :seconds 600 :checkpoint "{tmp_path}/f")')
    saved = file.read(tmp_path / "f", NOWHERE)
    assert saved.finished_within is None and saved.state.standing.effort.evaluations < 2000
    assert saved.standing.programs[0].body == lab.body("f")


def test_without_time_to_search_data_gets_its_mean(lab):
    lab("(evolve (f (x Float)) -> Float :data [(1 => 2) (2 => 7) (3 => 3)] :seconds 1e-9)")
    assert "the clock ended this search; it had only begun, so give it more seconds" in lab.notes
    assert lab("(f 9)") == pytest.approx(4)


def test_a_wide_table_is_read_in_work_that_grows_with_its_width(lab, monkeypatch):
    def binding(*arguments):
        bound.append(None)
        return bind(*arguments)

    width, bind, bound = 300, Checker.bind, []
    table = np.random.default_rng(0).integers(100, size=(30, width))
    arguments = " ".join(f"(x{index} {'Int' if index % 2 else 'Float'})" for index in range(width))
    rows = " ".join(f"({' '.join(map(str, row))} => {2 * row[4] + row[7]})" for row in table)
    monkeypatch.setattr(Checker, "bind", binding)
    lab(f"(evolve (f {arguments}) -> Float :data [{rows}] :evaluations 1000)")
    assert lab("(.score (report f))") < 1e-20
    assert len(bound) < width * width / 5
