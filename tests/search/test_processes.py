"""A score in Python goes to helper processes only while that changes nothing but the time."""

import concurrent.futures
import dataclasses
import enum
import logging
import math
import os
import random
import sys
import threading
import time
import types
import typing
import warnings

import numpy as np
import pytest

import stlisp
from stlisp.recursion import call_within_limit
from stlisp.search.gp import master_worker, montana
from stlisp.search.parallel import executor, helper, packing, processes, purity

SCORED = "(evolve (f (x Int)) -> Int :minimize (abs (- (f 2) 77)) :using (+ * 1) :strategy montana)"


def grow(x: int) -> int: ...


def learn(score, **options):
    options = {"strategy": "montana", "population": 100, "evaluations": 400} | options
    learned = stlisp.evolve(grow, minimize=score, using="+ - * 1", **options)
    return learned.source, learned.report.score, learned.report.evaluations


@pytest.fixture
def shared(monkeypatch):
    """Starts a helper at once, and waits for it to take part. Gives its evaluations in each epoch."""

    def ready(self):
        were_ready(self)
        concurrent.futures.wait([each.has_passed for each in self._helpers])
        return were_ready(self)

    def share(epoch, *arguments):
        count = len(epoch.waiting)
        start_sharing(epoch, *arguments)
        while len(epoch.waiting) == count:
            time.sleep(0.001)

    def noting(*arguments):
        replies = gather(*arguments)
        epochs.extend([sum(reply.spent for reply in replies.values())] * bool(replies))
        return replies

    were_ready, gather, epochs = processes.Processes._ready, processes.Processes._replies, []
    start_sharing = processes._Epoch.share
    monkeypatch.setattr(processes._Epoch, "share", share)
    monkeypatch.setattr(processes.Processes, "_ready", ready)
    monkeypatch.setattr(processes.Processes, "_replies", noting)
    monkeypatch.setattr(processes, "cores", lambda: 2)
    monkeypatch.setattr(processes, "SECONDS_AT_STAKE", 1e9)
    for name in "SECONDS_FOR_THE_FIRST_HELPER", "SECONDS_IN_A_PIECE":
        monkeypatch.setattr(processes, name, 1e-9)
    monkeypatch.setattr(master_worker, "SECONDS_ALONE", 1e-9)
    return epochs


def test_helpers_see_a_modules_variables_and_leave_a_change_of_state_to_the_search(shared, monkeypatch):
    module = types.ModuleType("simulator")
    module.__file__ = "simulator.py"
    monkeypatch.setitem(sys.modules, "simulator", module)
    exec(
        "def score(f):\n"
        "    if is_noting: noted.append(f(2))\n"
        "    return [abs(f(x) - wanted * x) for x in range(3)]",
        vars(module),
    )

    def note_from_now_on(line):
        module.is_noting = line.generation >= 2

    def outcome(**options):
        module.wanted, module.is_noting, module.noted = 77, False, []
        return learn(lambda f: module.score(f), callback=note_from_now_on, **options), module.noted

    assert outcome() == outcome(workers=1)
    assert 0 < sum(shared) < 300 and len(module.noted) > 100


def test_a_change_of_state_here_voids_what_a_helper_did_meanwhile(shared):
    def outcome(**options):
        state = {"is_armed": False, "wanted": 77}

        def score(f, here=os.getpid()):  # noqa: B008
            if state["is_armed"] and os.getpid() == here:
                state["wanted"] = 50
            return abs(f(2) - state["wanted"])

        def arm(line):
            state["is_armed"] = True
            lines.append((line.median_score, line.score_spread, line.diversity))

        lines = []
        return learn(score, callback=arm, **options), lines

    assert outcome(workers=2) == outcome(workers=1) and shared


def test_a_file_is_written_only_by_the_search(shared, tmp_path):
    def score(f):
        with open(tmp_path / "calls", "a") as file:
            print(os.getpid(), file=file)
        return abs(f(2) - 77)

    learn(score, workers=2)
    assert not shared and set((tmp_path / "calls").read_text().split()) == {str(os.getpid())}


def test_a_score_that_differs_elsewhere_stays_here(shared):
    def score(f, here=os.getpid()):  # noqa: B008
        return abs(f(2) - 77) + (os.getpid() != here)

    assert learn(score, workers=2) == learn(score, workers=1) and not shared


@pytest.mark.parametrize(
    "captured", [threading.Lock(), bytes(1_000_000), pytest], ids=["a lock", "much data", "a library"]
)
def test_no_helper_starts_for_what_cannot_be_sent(shared, monkeypatch, captured):
    started = []
    monkeypatch.setattr(packing, "MOST_BYTES", 1_000_000)
    monkeypatch.setattr(processes, "_Helper", started.append)
    assert learn(lambda f: abs(f(2) - 77) + (not captured))[2] == 400 and not started


def test_code_that_only_computes_is_sent_by_default():
    @dataclasses.dataclass
    class Cart:
        speed: float = 0.0

    class Point(typing.NamedTuple):
        x: float

    side, chance, point = enum.Enum("Side", "LEFT RIGHT"), np.random.default_rng(0), Point(1.0)

    def score(f):
        import heapq

        return Cart(), point, side.LEFT, chance, heapq, random.Random(1), math.sin, np.linalg, stlisp.Failure

    assert packing.HelpersPacker(is_wary=True).pack(score)


class Forgetful:
    def __getstate__(self):
        return {}


def importing():
    import logging.config  # noqa: F401


@pytest.mark.parametrize(
    "reached", [os, pytest.approx, logging.getLogger("a"), importing, Forgetful(), lambda: globals()]
)
def test_code_that_may_hide_an_effect_is_sent_only_if_workers_are_asked_for(reached):
    assert packing.HelpersPacker(is_wary=False).pack(lambda: reached)
    with pytest.raises(ValueError, match="might not notice"):
        packing.HelpersPacker(is_wary=True).pack(lambda: reached)


def test_a_helper_takes_on_what_decides_errors_and_draws():
    with np.errstate(over="raise"), warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        ambience, draws = purity.Ambience.here(), (random.random(), np.random.random())
    with np.errstate(over="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        ambience.install()
        assert (random.random(), np.random.random()) == draws
        with pytest.raises(FloatingPointError):
            np.exp(1000)
        with pytest.raises(UserWarning):
            warnings.warn("a warning", stacklevel=1)


@pytest.mark.parametrize(
    ("event", "arguments", "is_effect"),
    [
        ("open", ("a", "r", os.O_RDONLY), False),
        ("os.listdir", (".",), False),
        ("import", ("json",), False),
        ("open", ("a", "r+", os.O_RDWR), True),
        ("os.remove", ("a", None), True),
        ("subprocess.Popen", (), True),
        ("socket.connect", (), True),
        ("stlisp.print", (), True),
    ],
)
def test_what_ends_a_helper(monkeypatch, event, arguments, is_effect):
    ended = []
    monkeypatch.setattr(os, "_exit", ended.append)
    call_within_limit(helper._audit, event, arguments)
    assert bool(ended) == is_effect


def test_what_the_workers_scored_before_a_stop_counts(lab, monkeypatch):
    def stop_afterwards(*arguments):
        score(*arguments)
        run.stop.request()

    run, score = lab.prepare(SCORED), master_worker.Master.score
    monkeypatch.setattr(master_worker.Master, "score", stop_afterwards)
    monkeypatch.setattr(master_worker.Master, "plan", lambda *_: executor.Plan(run.executor, 2))
    montana.start(run).step()
    assert run.evaluations > 1 and run.archive.best
