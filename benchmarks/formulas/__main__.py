"""python benchmarks/formulas PART --data DIR: the search for formulas, with Operon beside it on one thread.

The two take turns on each task, so they meet the same conditions. With --record, each run is added to a file,
and those that are there already are not run again.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

import argparse
import json
import statistics
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import columns
import kalman
import tasks
from contenders import run_boosting, run_operon, run_stlisp

OURS, THEIRS, LONGER = ("stlisp", 5), ("Operon", 5), ("Operon", 10)
RUNNERS = {"stlisp": run_stlisp, "Operon": run_operon, "boosting": run_boosting}
REALISTIC = ("exact", "noisy", "units", "outliers")
HALVES = {"tables": "no", "sealed-tables": "yes"}
CONTESTS = {
    "equations": (OURS, THEIRS, LONGER),
    **dict.fromkeys(("noise", "fresh"), (OURS, THEIRS)),
    **dict.fromkeys(HALVES, (OURS, ("Operon", 20), ("boosting", 0))),
    **dict.fromkeys(REALISTIC, (OURS,)),
    "curves": (("stlisp", 2),),
}
OTHERS = {"columns": columns.main, "kalman": kalman.from_examples, "tracking": kalman.from_tracking_error}
NOISE = 0.01


def tasks_of(part: str, data: Path | None, seed: int) -> list[tasks.Task]:
    if part in HALVES:
        return tasks.tables(seed, HALVES[part])
    if part == "curves":
        return tasks.curves(seed)
    if part != "fresh" and data is None:
        raise SystemExit(f"{part} needs --data, the folder that holds regression/")
    if part in REALISTIC:
        return [
            tasks.realistic(law, seed, part) for law in tasks.laws(data / "regression" / "realistic.jsonl")
        ]
    listed = tasks.equations(tasks.FRESH if part == "fresh" else data / "regression" / "equations.csv")
    return [tasks.sampled(equation, seed, NOISE * (part == "noise")) for equation in listed]


def runs(options: argparse.Namespace) -> Iterator[dict]:
    part, record = options.part, options.record
    lines = record.read_text().splitlines() if record and record.exists() else []
    known = {tuple(run["key"]): run for run in map(json.loads, lines)}
    run_stlisp(tasks.curves(0)[0], 1, 0)  # loads the kernels
    for seed in range(options.first_seed, options.first_seed + options.seeds):
        entrants = [each for each in CONTESTS[part] if each[0] != "Operon" or seed < options.operon_seeds]
        for task in tasks_of(part, options.data, seed):
            for name, usual in entrants:
                seconds = (name == "stlisp" and options.seconds) or usual
                key = part, task.name, seed, name, seconds
                run = known.get(key) or {"key": key, **RUNNERS[name](task, seconds, seed)}
                if record and key not in known:
                    with record.open("a") as file:
                        print(json.dumps(run), file=file)
                label = f"{task.name:16} seed {seed} {name} {seconds:2} s"
                figures = f"{run['error']:9.2e} {run['seconds']:5.2f} s size {run['size']:3}"
                print(
                    label,
                    figures,
                    {True: "right", False: "WRONG"}.get(run.get("right"), ""),
                    run["formula"][:70],
                    flush=True,
                )
                yield run


def summary(part: str, own: list[dict]) -> str:
    def median(field: str, chosen: list[dict] = own) -> float:
        return statistics.median([run[field] for run in chosen] or [float("nan")])

    usual = f"median size {median('size'):g}"
    if part in HALVES:
        mean = statistics.mean(1 - run["error"] for run in own)
        return f"mean R2 {mean:.3f}; median R2 {1 - median('error'):.3f}; {usual}"
    if part in (*REALISTIC, "curves"):
        return f"right in {sum(run['right'] for run in own)} of {len(own)}; {usual}"
    recovered = [run for run in own if run["error"] <= tasks.RECOVERED]
    seeds = len({run["key"][2] for run in own})
    counts = f"recovered {len(recovered) / seeds:.1f} of {len(own) // seeds}"
    counts += f", in a median {median('seconds', recovered):.2f} s"
    return f"{counts}; median error {median('error'):.1e}; {usual}"


def contest(options: argparse.Namespace) -> None:
    by_entrant = defaultdict(list)
    for run in runs(options):
        by_entrant[tuple(run["key"][-2:])].append(run)
    for (name, seconds), own in by_entrant.items():
        print(f"{name}, {seconds} s: {summary(options.part, own)}")
    pairs = list(zip(by_entrant[OURS], by_entrant[THEIRS], strict=False))
    for field in ("error", "size") if pairs else ():
        wins = sum(ours[field] <= theirs[field] for ours, theirs in pairs)
        print(f"stlisp's {field} is no greater than Operon's in {wins} of {len(pairs)} runs")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=[*CONTESTS, *OTHERS])
    parser.add_argument("--data", type=Path, metavar="DIR")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--seconds", type=int, help="another budget for stlisp")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--operon-seeds", type=int, default=3, help="on how many of those Operon runs too")
    parser.add_argument("--record", type=Path, metavar="FILE")
    options = parser.parse_args()
    if options.part in OTHERS:
        OTHERS[options.part](options.seeds)
    else:
        contest(options)


if __name__ == "__main__":
    main()
