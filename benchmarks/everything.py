"""Times every feature through each interface, at a usual size and at ten times that.

python benchmarks/everything.py [--only TEXT]

The figures are CPU seconds in this process, with the compiled code already loaded. Without --only it goes on
to start-up (startup.py), the language server (editing.py), and each library function beside CPython's
(language/).
"""

import argparse
import contextlib
import gc
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from workloads import keeping, language, searches, tables
from workloads.interfaces import RUNNING, Interface, Workload
from workloads.searches import BLOCKS, SIGNATURES

import stlisp
from stlisp.session import standard_library

HERE = Path(__file__).resolve().parent
SCALE = 10
SUSPECT_GROWTH = 16  # ten times the work, with room for a logarithm and for the caches
SMALLEST_JUDGED_SECONDS = 0.1
SET_UP_RUNS = 5
TABLES = {
    "The language": (language.WORKLOADS, [*RUNNING]),
    "Learning": ([*tables.WORKLOADS, *searches.WORKLOADS, *keeping.WORKLOADS], [*RUNNING, "Estimator"]),
}


def seconds(work: Callable[[], object]) -> float:
    gc.collect()
    with (
        open("output", "w") as output,
        contextlib.redirect_stdout(output),
        contextlib.redirect_stderr(output),
    ):
        began = time.process_time()
        work()
        return time.process_time() - began


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_heading(*titles: str) -> None:
    print_row(*titles)
    print("|---" * len(titles) + "|")


def is_steep(usual: float, large: float) -> bool:
    return large > max(usual * SUSPECT_GROWTH, SMALLEST_JUDGED_SECONDS)


def both_sizes(workload: Workload, interface: Interface) -> tuple[float, float]:
    """The first run may load or compile kernels, and so may a larger one, which is then timed again."""

    def at(size: int) -> float:
        return seconds(partial(interface, workload.input(size)))

    usual, large = min(at(workload.size), at(workload.size)), at(workload.size * SCALE)
    return usual, min(large, at(workload.size * SCALE)) if is_steep(usual, large) else large


def time_workload(workload: Workload, interfaces: list[str]) -> None:
    times = {name: both_sizes(workload, interface) for name, interface in workload.interfaces.items()}
    cells = ["{:.3f}, {:.2f}".format(*times[name]) if name in times else "" for name in interfaces]
    growth = max(large / usual for usual, large in times.values())
    remark = " (too steep)" if any(is_steep(*pair) for pair in times.values()) else ""
    print_row(workload.name, f"{workload.size:,}", *cells, f"{growth:.0f}{remark}")


def set_up_seconds(evolve: str, is_first: bool) -> float:
    """Of a whole `evolve` that runs one candidate, in a new session."""

    def attempt() -> None:
        if is_first:
            standard_library.cache_clear()
        try:
            stlisp.Session().eval(evolve)
        except stlisp.Error as error:
            if "in 1 evaluation" not in str(error):
                raise

    seconds(attempt)
    return statistics.median(seconds(attempt) for _ in range(SET_UP_RUNS))


def time_set_up() -> None:
    print_heading("Setting up an `evolve`", *BLOCKS)
    for signature, evolve in SIGNATURES.items():
        texts = [evolve.format(f"{options} :evaluations 1") for options in BLOCKS.values()]
        print_row(
            signature, *(f"{set_up_seconds(t, False):.3f}, {set_up_seconds(t, True):.3f}" for t in texts)
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "--only", default="", metavar="TEXT", help="the features whose name or table has this text"
    )
    only = parser.parse_args().only.lower()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        if only in "setting up an evolve":
            time_set_up()
            print()
        for title, (workloads, interfaces) in TABLES.items():
            if chosen := [each for each in workloads if only in f"{title}: {each.name}".lower()]:
                print_heading(title, "Size", *interfaces, "Growth")
                for workload in chosen:
                    time_workload(workload, interfaces)
                print(flush=True)
    if not only:
        for script, *arguments in (["startup.py"], ["editing.py"], ["language", "library"]):
            subprocess.run([sys.executable, HERE / script, *arguments], check=True)
            print(flush=True)


if __name__ == "__main__":
    main()
