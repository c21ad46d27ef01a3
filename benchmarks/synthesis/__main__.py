"""python benchmarks/synthesis [--data DIR] [SUITE ...]: the default `evolve` on tasks given by examples.

Every run has the default configuration and a new session. A task adds only the constants that its suite
lists.
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import corpus
import fresh
import published
import results
import trees
from results import Key, Results
from task import Task
from trial import trial, warm_up

USUAL_SECONDS = 5
SECONDS = {"everyday": 10, "trees": 10, "fresh": 10, "psb1": 30}


def _suites(data: Path | None) -> dict[str, Callable[[], list[Task]]]:
    suites = {"everyday": published.everyday, "trees": trees.tasks, "fresh": fresh.tasks}
    if data and (data / "psb1").is_dir():
        suites["psb1"] = partial(published.psb1, data / "psb1")
    for path in sorted((data / "suites").glob("*.jsonl")) if data else ():
        suites[path.stem] = partial(published.json_lines, path)
    return suites


def _corpus_suites() -> dict[str, Callable[[], list[Task]]]:
    """These run only when they are named."""
    kinds = [
        ("", corpus.tasks, (3, 6)),
        ("-shuffled", corpus.shuffled, (3, 6)),
        ("-columns", partial(corpus.on_topic, "column"), (5,)),
        ("-algorithms", partial(corpus.on_topic, "algorithm"), (20,)),
    ]
    parts = corpus.DEVELOPMENT, corpus.SEALED
    return {f"{part}-chosen": partial(corpus.chosen_tasks, part) for part in parts} | {
        f"{part}{kind}-{rows}": partial(make, part, rows)
        for part in parts
        for kind, make, sizes in kinds
        for rows in sizes
    }


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help="by default, all of them")
    parser.add_argument("--data", type=Path, metavar="DIR", help="the folder that holds psb1/ and suites/")
    parser.add_argument("--half", choices=["tuning", "held-out"], help="of each file in suites/")
    parser.add_argument("--only", nargs="+", metavar="TASK", help="run just these tasks")
    parser.add_argument("--seconds", type=float, help="the budget of a run, in place of the suite's")
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--calibration", type=Path, metavar="IMAGE", help="plot confidence against the truth")
    parser.add_argument("--show", action="store_true", help="print each run's verdict and program")
    parser.add_argument("--save", type=Path, metavar="FILE", help="keep the runs here, and skip those it has")
    parser.add_argument("--against", type=Path, metavar="FILE", help="compare with runs that were saved")
    parser.add_argument(
        "--export", type=Path, metavar="DIR", help="write the suites as files, and run nothing"
    )
    parser.add_argument(
        "--ablate", action="store_true", help="say what is lost without each rule of deduction"
    )
    return parser


def _is_chosen(suite: str, task: Task, options: argparse.Namespace) -> bool:
    half = "held-out" if task.is_held_out and suite not in SECONDS else "tuning"
    return options.half in (None, half) and (not options.only or task.name in options.only)


def main() -> None:
    parser = _parser()
    options = parser.parse_args()
    usual = _suites(options.data)
    suites = _corpus_suites() | usual
    if options.show and any(each.startswith(corpus.SEALED) for each in options.suites):
        parser.error("the sealed tasks are not to be read")
    if unknown := set(options.suites) - set(suites):
        parser.error(f"no suite is called {', '.join(unknown)}; there are {', '.join(suites)}")
    if options.export:
        for suite in options.suites:
            published.write_json_lines(suites[suite](), options.export / "suites" / f"{suite}.jsonl")
        return
    tasks = {
        Key(suite, task.name, seed): task
        for suite in options.suites or usual
        for task in suites[suite]()
        for seed in range(options.seeds)
        if _is_chosen(suite, task, options)
    }

    def run(key: Key) -> results.Trial:
        seconds = options.seconds or SECONDS.get(key.suite, USUAL_SECONDS)
        return trial(tasks[key], f":seconds {seconds} :seed {key.seed} :workers {options.workers}")

    warm_up()
    if options.ablate:
        import ablation

        ablation.report(list(tasks), run)
        return
    saved = results.read(options.save) if options.save and options.save.exists() else {}
    every: Results = {}
    for suite in dict.fromkeys(key.suite for key in tasks):
        found: Results = {}
        for key in (key for key in tasks if key.suite == suite):
            found[key] = every[key] = each = saved.get(key) or run(key)
            if options.save and key not in saved:
                results.append(options.save, key, each)
            if options.show:
                print(f"  {key.task:32}{each.verdict:20}{each.seconds:6.2f} s  {each.source}", flush=True)
        print(f"{suite}, {results.summary(found)}", flush=True)
        if options.against:
            print(f"  {results.comparison(found, results.read(options.against))}", flush=True)
    if options.calibration:
        results.plot_calibration(every, options.calibration)


main()
