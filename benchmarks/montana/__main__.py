"""python benchmarks/montana [EXPERIMENT ...]: the paper's table beside ours, and our speed beside DEAP's."""

import argparse
import json
import resource
import statistics
import subprocess
import sys
from pathlib import Path

from experiments import EXAMPLES, EXPERIMENTS, Outcome, run

DEAP = Path(__file__).with_name("deap_peer") / "run.py"
DEAP_PROBLEMS = {"nth-3": "nth3", "mapcar": "mapcar", "kalman": "kalman"}
COLUMNS = "{:<16} {:>18} {:>14} {:>14} {:>10} {:>6}"


def peak_megabytes() -> float:
    """Of the command that runs the MAPCAR example. Call it before any other child process."""
    subprocess.run([sys.executable, "-m", "stlisp", EXAMPLES / "mapcar.stl"], check=True, capture_output=True)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def deap_outcome(problem: str, seconds: float) -> Outcome:
    command = [sys.executable, DEAP, problem, f"--seconds={seconds}"]
    result = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    return Outcome(result["solved"], result["evaluations"], result["cpu_seconds"])


def rate(outcomes: list[Outcome]) -> float:
    return sum(each.evaluations for each in outcomes) / sum(each.cpu_seconds for each in outcomes)


def row(name: str, seeds: int, deap_seconds: float) -> str:
    experiment = EXPERIMENTS[name]
    outcomes = [run(experiment, seed) for seed in range(seeds)]
    solved = [each.evaluations for each in outcomes if each.solved]
    ours = f"{len(solved)}, {statistics.mean(solved or [0]):,.0f}"
    peer = ["", ""]
    if name in DEAP_PROBLEMS and deap_seconds:
        theirs = rate([deap_outcome(DEAP_PROBLEMS[name], deap_seconds)])
        peer = [f"{theirs:,.0f}", f"{rate(outcomes) / theirs:.0f}x"]
    return COLUMNS.format(name, experiment.paper, ours, f"{rate(outcomes):,.0f}", *peer)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiments", nargs="*", metavar="EXPERIMENT", help=f"of {', '.join(EXPERIMENTS)}")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--deap-seconds", type=float, default=30, help="of CPU, at most; 0 leaves it out")
    options = parser.parse_args()
    names = options.experiments or list(EXPERIMENTS)
    if unknown := set(names) - set(EXPERIMENTS):
        parser.error(f"no experiment is called {', '.join(unknown)}")

    run(EXPERIMENTS["least-squares-1"], 0)  # compiles or loads the kernels, which is not to be timed
    if "mapcar" in names:
        print(f"Peak memory of examples/mapcar.stl: {peak_megabytes():.0f} MB")
    print(f"Solved of {options.seeds} (the paper: of 10), mean evaluations; evaluations a CPU second")
    print(COLUMNS.format("", "paper", "stlisp", "stlisp /s", "DEAP /s", "ratio"))
    for name in names:
        print(row(name, options.seeds, options.deap_seconds), flush=True)


main()
