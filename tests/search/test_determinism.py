"""One seed and one `:evaluations` give one program, wherever the search runs and however often it is cut."""

import contextlib
import enum
import functools
import os
import random
import re
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time

import distributed
import numpy as np
import pytest

import stlisp
from stlisp.diagnostics import NOWHERE, Error
from stlisp.machine import jit
from stlisp.search.checkpoints import file, resuming
from stlisp.search.driver import timekeeper
from stlisp.search.gp import master_worker
from stlisp.search.gp.lexicase import evolution
from stlisp.search.parallel import cluster, executor, remote, roster
from stlisp.types.options import STRATEGIES

SCORED = """(define (wanted x) (+ (* x x x) (mod (* 7919 x) 13)))
(evolve (f (x Int)) -> Int :using (+ * - mod 1 5)
  :minimize (map (lambda (x) (abs (- (f x) (wanted x)))) (range 0 12))"""
CLASSES = """(define-record Row (a Int) (b Int) (c Bool))
(define (row n) (tuple (Row (mod n 7) (mod n 5) (odd? n)) (< (mod (* n n n 31) 101) (* 15 (mod n 7)))))
(evolve (f (row Row)) -> Bool :data (map row (range 0 200))"""
LISTS = """(define (row n)
  (let ((xs (map (lambda (i) (mod (* i n n) 17)) (range 1 (mod n 6)))))
    (tuple xs (+ (sum xs) (mod (* n n 31) 7)))))
(evolve (f (xs (List Int))) -> Int :data (map row (range 0 20))"""
NUMBERS = """(define (row n)
  (let ((x (int->float n)))
    (tuple x (sin x) (+ (sqrt x) (int->float (mod (* n n n 31) 7))))))
(evolve (f (x Float) (y Float)) -> Float :data (map row (range 0 60))"""

# Each is the start of an `evolve` that its budget ends, and that budget.
SEARCHES = {
    "montana": (f"{SCORED} :strategy montana :population 100", 1000),
    "random": (f"{SCORED} :strategy random", 100),
    "steps": (f"{CLASSES} :strategy steps :population 30", 600),
    "auto score": (f"{SCORED}", 10_000),
    "auto lists": (f"{LISTS}", 200_000),
    "auto numbers": (f"{NUMBERS}", 18_000),
    "auto classes": (f"{CLASSES}", 100),
}
TEXTS = """(evolve (f (s String)) -> String
  :minimize (abs (- (sum (map char->int (concat (f "straße") (f "1.5")))) 100003))"""
BLOCKS = f"(define (wide x) (* x (int->float (length (show x))))) {NUMBERS} :also (wide)"
VECTORS = """(define (drift f)
  (let ((v (vector 1 2)))
    (dotimes 100 (set! v (vector-add v (scalar-vec-mult 0.01 (f (matrix [0 1] [-1 0.5]) v)))))
    (norm (vector-subtract v (vector 7 -3)))))
(evolve (f (a (Matrix n n)) (v (Vector n))) -> (Vector n) :minimize (drift f)
  :using (mat-vec-mult matrix-transpose vector-add vector-subtract) :strategy montana :population 128"""
ALL_SEARCHES = SEARCHES | {"montana vectors": (VECTORS, 500)}  # some of whose trees take others' scores
ALL_SEARCHES |= {"auto text": (TEXTS, 3000), "auto blocks": (BLOCKS, 18_000)}
OUTCOME = "(tuple (source f) (.evaluations (report f)) (.generations (report f)) (.score (report f)))"
every_search = pytest.mark.parametrize("name", SEARCHES)


def program(name, options=""):
    start, evaluations = ALL_SEARCHES[name]
    return f"{start} :evaluations {evaluations} {options}) {OUTCOME}"


@functools.cache
def on_one_thread(name):
    """The outcome, and the checkpoint as it is after each step."""

    def write_and_copy(path, saved, place):
        write(path, saved, place)
        saves.append(path.read_bytes())

    write, saves = file.write, []
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as folder:
        patch.setattr(file, "write", write_and_copy)
        patch.setattr(resuming, "gap_after", lambda *_: 0)
        patch.setattr("stlisp.search.classify.strategy.SECONDS_PER_STEP", -1)  # or it may end within one step
        return stlisp.Session().eval(program(name, f':workers 1 :checkpoint "{folder}/f"')), saves


@pytest.fixture
def expected(name):
    return on_one_thread(name)[0]


@pytest.fixture
def saves(name):
    return on_one_thread(name)[1]


@pytest.fixture(scope="module", autouse=True)
def many_islands():
    """From the start, and not only in a long search. Batches are shared however cheap they are."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(evolution, "SECOND_ISLAND", 0)
        patch.setattr(master_worker, "SECONDS_ALONE", 1e-9)
        patch.setattr(executor, "SECONDS_WORTH_SHARING", 1e-9)
        patch.setattr(cluster, "SECONDS_IN_A_PIECE", 1e-9)
        yield


@pytest.fixture(scope="module")
def dask():
    options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "threads_per_worker": 1,
        "silence_logs": 50,
    }
    with distributed.LocalCluster(n_workers=2, **options) as local, local.get_client() as client:
        yield client


def on(dask):
    return f':cluster "{dask.scheduler.address}"'


def test_every_strategy_is_tried():
    assert {name.split()[0] for name in SEARCHES} == set(STRATEGIES)


@every_search
def test_two_threads(lab, name, expected):
    assert lab(program(name, ":workers 2")) == expected


@pytest.fixture
def sent(monkeypatch):
    """Each worker that is sent a context, with its key and its bytes."""

    def noting(self, workers, *context):
        found.extend((worker, *context) for worker in workers)
        return send(self, workers, *context)

    send, found = roster.Roster.send, []
    monkeypatch.setattr(roster.Roster, "send", noting)
    return found


@pytest.mark.parametrize("name", ALL_SEARCHES)
@pytest.mark.slow
def test_a_cluster_gives_the_same_result_and_is_sent_the_data_once(lab, dask, name, expected, sent):
    assert lab(f"(print 1.5) {program(name, on(dask))}") == expected
    assert len(sent) == len(set(sent))
    assert bool(sent) == (name not in ("auto lists", "auto classes"))
    assert not [note for note in lab.notes if "cluster" in note]


PRIVATE = """(define-record Account (owner String) (pin Int))
(define account (Account "secret owner" 1234567891))
(define (greet) (print "secret greeting" (.owner account) 1234567892))
(define greeter (let ((text (string-downcase "SECRET CAPTURE"))) (lambda () (print text))))
(define replaced "")
(define counted "secret counted") (define size (length counted))
(define shared (cdr (drop 13 "secret prefix-ab")))
(define shift (let ((by [(string-upcase "wanted")])) (lambda (x) (+ x (length (car by))))))
(greet) (greeter) (print "secret output" (+ size 1234567893)) ; secret comment
(evolve (f (x Int)) -> Int :using (+ * size shift (length shared) (length (show (int->float ?))))
  :minimize (abs (- (f 1) 1000003)) :evaluations 3000"""


def holds_secret(content):
    texts = [text.encode(code) for text in ("secret", "SECRET") for code in ("ascii", "utf-32-le")]
    words = [np.array(list(map(ord, text)), np.int64).tobytes() for text in ("secret", "SECRET")]
    numbers = [np.int32(1234567891 + index).tobytes() for index in range(3)]
    return any(each in content for each in (*texts, *words, *numbers))


def test_only_what_a_search_reaches_is_sent_or_saved(lab, dask, sent, tmp_path):
    path = tmp_path / "f"
    lab('(define replaced "secret of old")')
    assert lab(f'{PRIVATE} {on(dask)} :checkpoint "{path}") {OUTCOME}') == lab(f"{PRIVATE}) {OUTCOME}")
    assert sent and not any(holds_secret(pickled) for _, _, pickled in sent)
    assert not holds_secret(path.read_bytes())
    lab(f"{PRIVATE.replace('(length shared)', '(length counted)')} {on(dask)})")
    assert holds_secret(sent[-1][-1])


@every_search
def test_going_on_from_a_checkpoint(lab, name, expected, saves, tmp_path):
    path = tmp_path / "f"
    for content in saves[0], saves[-2]:
        path.write_bytes(content)
        assert lab(program(name, f':checkpoint "{path}"')) == expected
    assert not [note for note in lab.notes if "alone" in note or "now scores" in note]


def forge(arrays, chance):
    name = chance.choice(sorted(arrays))
    array = arrays[name]
    cells = array[chance.choice(array.dtype.names)] if array.dtype.names else array
    if chance.random() < 0.15 or not cells.size:
        arrays[name] = chance.choice(
            [array[:0] if array.ndim else array, array[None], np.zeros(array.shape, "i2")]
        )
        return
    for _ in range(chance.choice([1, 1, 30])):
        place = chance.randrange(min(cells.size, chance.choice([1, 10, cells.size])))
        wrong = chance.choice([-1, 0, 1, 2, 63, 1000, -(2**31), 2**31 - 1, 2**61, cells.flat[place] + 1.0])
        cells.flat[place] = np.array(wrong).astype(cells.dtype)


@pytest.mark.parametrize("name", [name for name in SEARCHES if name != "random"])  # it loads as montana does
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_forged_arrays_are_refused_or_harmless(lab, name, saves, tmp_path):
    """With valid checksums. For a long run, set FORGERIES, and STLISP_CHECKED=1 to check every index."""
    path = tmp_path / "f"
    for seed in range(int(os.environ.get("FORGERIES", 1))):
        print("seed", seed)
        chance = random.Random(f"{name} {seed}")
        path.write_bytes(saves[-2])
        saved = file.read(path, NOWHERE)
        forge(saved.state.arrays, chance)
        file.write(path, saved, NOWHERE)
        assert lab(program(name, f':checkpoint "{path}"'))[0].startswith("(define (f ")


@pytest.mark.parametrize("name", [name for name in SEARCHES if name != "auto classes"])  # it ends by itself
def test_a_search_that_the_clock_cut_says_what_repeats_it(lab, name, expected, monkeypatch):
    monkeypatch.setattr(timekeeper, "GRACE", 1000)  # so that it always has the time to simplify
    seconds, counts = 0.2, []
    while not counts and seconds < 30:  # on a busy machine, the first ones may end before they have begun
        with contextlib.suppress(Error):
            cut = lab(f"{SEARCHES[name][0]} :seconds {seconds}) {OUTCOME}")
        counts, seconds = re.findall(r":evaluations (\d+) repeats it", " ".join(lab.notes)), 2 * seconds
    assert lab(f"{SEARCHES[name][0]} :evaluations {counts[0]}) {OUTCOME}") == cut


def test_kill_and_resume(lab, tmp_path):
    path, name = tmp_path / "f", "montana"
    endless = f'{SEARCHES[name][0]} :evaluations 1000000000000 :checkpoint "{path}")'
    with subprocess.Popen([sys.executable, "-m", "stlisp", "-e", endless]) as process:
        while not path.exists() and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    budget = f"{SEARCHES[name][0]} :evaluations {file.read(path, NOWHERE).standing.effort.evaluations + 2000}"
    assert lab(f'{budget} :checkpoint "{path}") {OUTCOME}') == lab(f"{budget}) {OUTCOME}")
    assert re.fullmatch(r"going on from [\d,]+ evaluations in \S+", lab.notes[0])


def test_python_functions_go_to_the_workers(dask, sent):
    def triple(x: int) -> int:
        return 3 * x

    def grow(x: int) -> int: ...

    def error(candidate, here=os.getpid()):  # noqa: B008
        if os.getpid() != here and candidate(1) == fatal:
            raise LookupError("on a worker")
        return abs(candidate(2) - 19)

    def locked(x: int, lock=threading.Lock()) -> int:  # noqa: B008
        return x

    session, fatal = stlisp.Session(), None
    session["locked"] = locked
    session["unrelated"] = [enum.Enum("Address", ["secret"]).secret]
    session["private"] = "secret"
    options = {"minimize": error, "goal": 0, "evaluations": 2000}
    options["cluster"] = dask.scheduler.address
    assert session.evolve(grow, using=[triple, "+", 1], **options)(2) == 19
    assert sent and not any(holds_secret(pickled) for _, _, pickled in sent)
    with pytest.raises(Error, match="locked cannot be sent to the cluster"):
        session.evolve(grow, using=["locked"], **options)
    fatal = 3
    with pytest.raises(LookupError, match="on a worker") as caught:
        session.evolve(grow, using=[triple], **options)
    assert caught.traceback[-1].name == "error"


def before_epoch(monkeypatch, number, action):
    """Just after that epoch's tasks have gone out."""
    submit, count = cluster.Cluster._submit, iter(range(10**9))

    def submit_and_act(*arguments):
        tasks = submit(*arguments)
        if next(count) == number:
            action()
        return tasks

    monkeypatch.setattr(cluster.Cluster, "_submit", submit_and_act)


def test_a_worker_of_another_version(lab, dask):
    def pretend(build):
        remote.build = build

    worker = min(dask.nthreads())
    dask.run(pretend, lambda: "older", workers=[worker])
    try:
        with pytest.raises(Error, match=f"but the worker at {worker} has stlisp build older"):
            lab(program("montana", on(dask)))
    finally:
        dask.run(pretend, remote.build, workers=[worker])


@pytest.mark.parametrize("name", ["auto score"])
def test_a_killed_worker_changes_nothing_but_the_time(lab, dask, name, expected, monkeypatch):
    victim, process = min(dask.run(os.getpid).items())
    before_epoch(monkeypatch, 1, lambda: os.kill(process, signal.SIGKILL))
    assert lab(program(name, on(dask))) == expected
    assert victim not in dask.nthreads()


@pytest.mark.parametrize("name", ["auto score"])
@pytest.mark.parametrize("epoch", [None, 1])
@pytest.mark.slow
def test_a_frozen_worker_is_left_out(lab, dask, name, expected, epoch, monkeypatch):
    dask.wait_for_workers(2)
    victim, process = min(dask.run(os.getpid).items())
    monkeypatch.setattr(roster, "SECONDS_TO_ANSWER", 2.0)
    freeze = functools.partial(os.kill, process, signal.SIGSTOP)
    freeze() if epoch is None else before_epoch(monkeypatch, epoch, freeze)
    try:
        assert lab(program(name, on(dask))) == expected
    finally:
        os.kill(process, signal.SIGCONT)
    assert f"the worker at {victim} does not answer, so it is left out until it does" in lab.notes


@pytest.mark.parametrize("name", ["auto score"])
def test_the_compiling_of_a_worker_is_not_charged(lab, dask, name, monkeypatch):
    def compile_slowly_once():
        def open_late(*arguments):
            if remote.Opened.advance is open_late:
                remote.Opened.advance, (spent, _) = advance, jit._Entry.clock
                jit._Entry.clock = spent, time.perf_counter()
                time.sleep(1.5)
                jit._Entry.clock = spent + 1.5, None
            return advance(*arguments)

        advance, remote.Opened.advance = remote.Opened.advance, open_late

    excused = []
    monkeypatch.setattr("stlisp.search.run.Run.excuse", lambda _, seconds: excused.append(seconds))
    dask.run(compile_slowly_once)
    lab(program(name, on(dask)))
    assert sum(excused) > 0.5


@pytest.mark.parametrize("name", ["auto score"])
def test_without_its_scheduler_a_search_goes_on_here(lab, name, expected, monkeypatch):
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp", "silence_logs": 50}
    with distributed.LocalCluster(n_workers=1, processes=False, **options) as local:
        before_epoch(monkeypatch, 1, local.close)
        assert lab(program(name, f':cluster "{local.scheduler_address}"')) == expected
    assert "is lost" in lab.notes[0]


def test_a_scheduler_that_is_unreachable_or_has_no_workers(lab, monkeypatch):
    monkeypatch.setattr(cluster, "SECONDS_TO_CONNECT", 0.2)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for address in f"tcp://127.0.0.1:{closed.getsockname()[1]}", "nonsense://", "":
            with pytest.raises(Error, match=r"test\.stl:3:\d+: error: .*Dask scheduler"):
                lab(program("montana", f':cluster "{address}"'))
    monkeypatch.setattr(cluster, "SECONDS_TO_CONNECT", 60)
    monkeypatch.setattr(cluster, "SECONDS_FOR_A_WORKER", 0.2)
    with distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as empty:  # noqa: SIM117
        with pytest.raises(Error, match="has no workers"):
            lab(program("montana", f':cluster "{empty.scheduler_address}"'))


def test_a_missing_extra_names_the_command_that_installs_it(lab, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(Error, match=r"pip install 'dask\[distributed\]'"):
        lab(program("montana", ':cluster "tcp://127.0.0.1:1"'))
