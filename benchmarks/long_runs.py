"""Long searches: the gain from two threads and two Dask workers, the coordinator's cost, and memory.

python benchmarks/long_runs.py speed-up      # about 5 minutes, on an idle machine with two cores or more
python benchmarks/long_runs.py batches       # about 3 minutes, likewise
python benchmarks/long_runs.py coordinator   # by processor time, so other load matters little
python benchmarks/long_runs.py memory        # 10 minutes
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import wait
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import distributed
import psutil

import stlisp
from stlisp.background import in_background
from stlisp.search.parallel.executor import Opened
from stlisp.search.run import Run

# Neither can be fitted exactly, so each lasts as long as its budget.
SEARCHES = {
    "a score": """
        (define (wanted x) (+ (* x x x) (mod (* 7919 x x) 1009)))
        (evolve (f (x Int)) -> Int
          :minimize (map (lambda (x) (abs (- (f x) (wanted x)))) (range 0 40))
          :using (+ - * div min max (if (< ? ?) ? ?) 1 2 5)""",
    "a formula": """
        (define (row i)
          (let ((x (int->float (mod (* i 37) 101))) (y (int->float (mod (* i 53) 97))))
            (tuple x y (+ (* x (sin (/ y 9))) (sqrt (* x y)) (int->float (mod (* i i 7919) 31))))))
        (evolve (f (x Float) (y Float)) -> Float :data (map row (range 0 2000))""",
}
SLOW_SCORE = """
    (define passes (make-array 1 {passes})) ; no constant, so that the same native code serves any number
    (define (slow f)
      (let ((total 0) (state 1))
        (dotimes (array-ref 0 passes) (set! state (mod (* state 48271) 2147483647)))
        (for (x (range 0 8)) (set! total (+ total (abs (- (f x) (mod (* state x x) 1009))))))
        total))"""
SCORE_SECONDS = 0.001
BATCHED = ("montana stlisp", "montana Python", "steps stlisp", "random stlisp")
WARMING = ":seconds 3"


class Cluster(NamedTuple):
    address: str
    scheduler: psutil.Process
    workers: list[psutil.Process]

    @property
    def option(self) -> str:
        return f':cluster "{self.address}"'


class Epoch(NamedTuple):
    islands: int
    seconds: list[float]  # of the processor, for each island that this process advanced


def search(name: str, options: str) -> stlisp.Function:
    session = stlisp.Session()
    session.eval(f"{SEARCHES[name]} {options})")
    return session["f"]


@contextmanager
def cluster(workers: int) -> Iterator[Cluster]:
    """Separate processes on loopback, started by Dask's own commands."""
    with ExitStack() as stack:
        contact = Path(stack.enter_context(tempfile.TemporaryDirectory()), "scheduler.json")
        shared = [
            "--host",
            "127.0.0.1",
            "--dashboard-address",
            "127.0.0.1:0",
            "--scheduler-file",
            str(contact),
        ]

        def start(*command: str) -> psutil.Process:
            process = psutil.Popen(
                [sys.executable, "-m", "dask", *command, *shared], stderr=subprocess.DEVNULL
            )
            stack.enter_context(process)
            stack.callback(process.terminate)
            return process

        scheduler = start("scheduler", "--port", "0")
        started = [start("worker", "--nthreads", "1", "--no-nanny") for _ in range(workers)]
        with distributed.Client(scheduler_file=str(contact), set_as_default=False) as client:
            client.wait_for_workers(workers)
        yield Cluster(json.loads(contact.read_text())["address"], scheduler, started)


def speed_up(seconds: float) -> None:
    """One thread searches for so long, and the others are timed on the same evaluations."""
    print("| Search | One thread | Two threads | Two Dask workers |\n|---|---|---|---|")
    for name in SEARCHES:
        search(name, WARMING)
        alone = search(name, f":workers 1 :seconds {seconds}")
        budget = f":evaluations {alone.report.evaluations}"
        others = [search(name, f":workers 2 {budget}")]
        with cluster(2) as dask:
            search(name, f"{WARMING} {dask.option}")
            others.append(search(name, f"{budget} {dask.option}"))
        assert all(other.source == alone.source for other in others), "the programs differ"
        gains = " | ".join(f"{alone.report.seconds / other.report.seconds:.2f}x" for other in others)
        print(
            f"| {name} | {alone.report.evaluations:,} in {alone.report.seconds:.0f} s | {gains} |", flush=True
        )


def with_a_slow_score(passes: int, in_python: bool, **options: object) -> stlisp.Function:
    def f(x: int) -> int: ...

    def slow(f):
        state = 1
        for _ in range(passes):
            state = state * 48271 % 2147483647
        return sum(abs(f(x) - state * x * x % 1009) for x in range(8))

    session = stlisp.Session()
    session.eval(SLOW_SCORE.format(passes=passes))
    return session.evolve(f, minimize=slow if in_python else "(slow f)", using="+ - * 1", **options)


def passes_in_a_slow_score(in_python: bool) -> int:
    """Times the evaluations that a longer search adds to a shorter, which leaves out their fixed costs."""
    passes = 10_000 if in_python else 300_000
    learn = partial(with_a_slow_score, passes, in_python, strategy="random", workers=1)
    _warming, short, long = (learn(evaluations=count).report for count in (1000, 500, 1500))
    return round(
        passes * SCORE_SECONDS * (long.evaluations - short.evaluations) / (long.seconds - short.seconds)
    )


def batches(seconds: float, only: str) -> None:
    """Times one population's search, with a score that takes a millisecond, on one worker and on two."""
    print("| Strategy | Score | One worker | Two | Two Dask workers |\n|---|---|---|---|---|")
    passes = cache(passes_in_a_slow_score)
    with cluster(2) as dask:
        for strategy, language in (each.split() for each in BATCHED if only in each):
            in_python = language == "Python"
            learn = partial(with_a_slow_score, passes(in_python), in_python, strategy=strategy)
            learn(evaluations=2000, cluster=dask.address)  # its workers load their kernels
            learn = partial(learn, evaluations=round(seconds / SCORE_SECONDS))
            alone, *others = learn(workers=1), learn(workers=2), learn(cluster=dask.address)
            assert all(other.source == alone.source for other in others), "the programs differ"
            gains = " | ".join(f"{alone.report.seconds / other.report.seconds:.2f}x" for other in others)
            pace = f"{alone.report.evaluations:,} in {alone.report.seconds:.1f} s"
            print(f"| `{strategy}` | {language} | {pace} | {gains} |", flush=True)


@contextmanager
def epochs() -> Iterator[list[Epoch]]:
    noted: list[Epoch] = []
    advance_all, advance_one = Run.advance, Opened.advance

    def all_noted(run, context, islands, quota):
        noted.append(Epoch(len(islands), []))
        return advance_all(run, context, islands, quota)

    def one_timed(*arguments):
        began = time.thread_time()
        spent = advance_one(*arguments)
        noted[-1].seconds.append(time.thread_time() - began)
        return spent

    with patch.object(Run, "advance", all_noted), patch.object(Opened, "advance", one_timed):
        yield noted


def on_two_threads(seconds: list[float]) -> float:
    """How long these would take if the thread that is free took the next."""
    busy = [0.0, 0.0]
    for each in seconds:
        busy[busy.index(min(busy))] += each
    return max(busy)


def processor_seconds(*processes: psutil.Process) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def coordinator(seconds: float) -> None:
    """What is done outside the islands is serial, and so bounds the workers that can be kept busy."""
    titles = (
        "Search",
        "Serial share",
        "Bound for two threads",
        "Islands",
        "Workers",
        "Coordinator",
        "Scheduler",
    )
    print("| " + " | ".join([*titles, "Workers that would carry"]) + " |\n" + "|---" * 8 + "|")
    for name in SEARCHES:
        search(name, WARMING)
        began = time.process_time()
        with epochs() as noted:
            evaluations = search(name, f":workers 1 :seconds {seconds}").report.evaluations
        whole = time.process_time() - began
        serial = whole - sum(sum(epoch.seconds) for epoch in noted)
        bound = whole / (serial + sum(on_two_threads(epoch.seconds) for epoch in noted))
        islands, *costs = epoch_on_a_cluster(name, evaluations)
        times = " | ".join(f"{1e3 * cost:.0f} ms" for cost in costs)
        carried = costs[0] / max(costs[1:])
        print(f"| {name} | {serial / whole:.1%} | {bound:.2f}x | {islands:.1f} | {times} | {carried:.0f} |")


def epoch_on_a_cluster(name: str, evaluations: int) -> list[float]:
    """Its mean number of islands, and processor seconds of the workers, this process and the scheduler."""
    with cluster(2) as dask:
        search(name, f"{WARMING} {dask.option}")
        parts = dask.workers, [psutil.Process()], [dask.scheduler]
        before = [processor_seconds(*part) for part in parts]
        with epochs() as noted:
            search(name, f":evaluations {evaluations} {dask.option}")
        spent = [processor_seconds(*part) - then for part, then in zip(parts, before, strict=True)]
    spent[1] -= sum(sum(epoch.seconds) for epoch in noted)  # lone islands, which stay here
    sent = [epoch.islands for epoch in noted if not epoch.seconds]
    return [total / len(sent) for total in (sum(sent), *spent)]


def memory(seconds: float) -> None:
    """The most that is resident in each tenth of the time, with both searches saving checkpoints."""
    with tempfile.TemporaryDirectory() as folder:
        options = [f':seconds {seconds} :workers 1 :checkpoint "{folder}/{n}"' for n in range(len(SEARCHES))]
        running = [
            in_background(lambda pair=pair: search(*pair)) for pair in zip(SEARCHES, options, strict=True)
        ]
        sizes = []
        while wait(running, 0.5).not_done:
            sizes.append(psutil.Process().memory_info().rss)
        print("Evaluations:", *(f"{each.result().report.evaluations:,}" for each in running))
    tenth = max(1, len(sizes) // 10)
    print("MB:", *(max(sizes[first : first + tenth]) >> 20 for first in range(0, 10 * tenth, tenth)))


def main() -> None:
    measures = {
        "speed-up": (speed_up, 60),
        "batches": (lambda seconds: batches(seconds, options.only), 20),
        "coordinator": (coordinator, 60),
        "memory": (memory, 600),
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("--seconds", type=float, help="of each search")
    parser.add_argument(
        "--only", default="", help="of the batches, those whose strategy or score has this name"
    )
    options = parser.parse_args()
    measure, seconds = measures[options.measure]
    measure(options.seconds or seconds)


if __name__ == "__main__":
    main()
