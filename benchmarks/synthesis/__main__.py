"""python benchmarks/synthesis [--data DIR] [SUITE ...]: the default `evolve` on tasks given by examples.

Every run has the default configuration and a new session. A PSB1 task adds only its listed constants.
"""

import argparse
import resource
import statistics
import sys
from pathlib import Path

import fresh
import published
from task import Task
from trial import Trial, trial, warm_up

SECONDS = {"everyday": 10, "trees": 10, "fresh": 10, "psb1": 30}
FROM_FILES = {"everyday": published.everyday, "psb1": published.psb1}
GENERATED = {"trees": published.trees, "fresh": fresh.tasks}


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"of {', '.join(SECONDS)}")
    parser.add_argument("--data", type=Path, metavar="DIR", help="the folder that holds everyday/ and psb1/")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", metavar="TASK", help="run just these tasks")
    parser.add_argument("--show", action="store_true", help="print each task's first program")
    options = parser.parse_args()
    options.suites = options.suites or [suite for suite in SECONDS if options.data or suite in GENERATED]
    if unknown := set(options.suites) - set(SECONDS):
        parser.error(f"no suite is called {', '.join(unknown)}")
    if not options.data and not FROM_FILES.keys().isdisjoint(options.suites):
        parser.error("everyday and psb1 need --data")
    return options


def _medians(trials: list[Trial]) -> str:
    seconds, cpu_seconds = (statistics.median(each) for each in zip(*(t[2:4] for t in trials), strict=True))
    return f"{seconds:6.2f} s {cpu_seconds:6.2f} CPU s"


def _run_task(task: Task, seconds: int, options: argparse.Namespace) -> list[Trial]:
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    trials = [trial(task, f":seconds {seconds} :seed {seed}") for seed in seeds]
    solved, overfitted = sum(t.solved for t in trials), sum(t.fitted and not t.solved for t in trials)
    remark = f"{overfitted} failed the test" if overfitted else trials[0].stage
    print(f"  {task.name:28}{solved}/{len(trials)} {_medians(trials)}  {remark}", flush=True)
    if options.show and trials[0].fitted:
        print(f"    {trials[0].source}")
    return trials


def _summary(by_task: list[list[Trial]]) -> str:
    trials = [each for trials in by_task for each in trials]
    solved, fitted = sum(each.solved for each in trials), sum(each.fitted for each in trials)
    tasks = sum(any(each.solved for each in trials) for trials in by_task)
    return (
        f"  {solved} of {len(trials)} runs, {tasks} of {len(by_task)} tasks; "
        f"{fitted - solved} of {fitted} results failed the test; median {_medians(trials)}"
    )


def main() -> None:
    options = _options()
    warm_up()
    for suite in options.suites:
        tasks = FROM_FILES[suite](options.data) if suite in FROM_FILES else GENERATED[suite]()
        if chosen := [task for task in tasks if not options.only or task.name in options.only]:
            print(f"{suite}, {SECONDS[suite]} s: successes, and the median time")
            print(_summary([_run_task(task, SECONDS[suite], options) for task in chosen]))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(f"Peak memory: {peak:.0f} MB")


main()
