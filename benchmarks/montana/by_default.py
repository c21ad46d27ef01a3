"""python benchmarks/montana/by_default.py: his blocks and scores under the default strategy, on one core."""

import statistics

from experiments import EVALUATIONS, EXPERIMENTS, run

SEEDS = 10


def row(name: str) -> str:
    outcomes = [run(EXPERIMENTS[name]._replace(strategy="auto"), seed) for seed in range(SEEDS)]
    reached = sum(each.evaluations < EVALUATIONS for each in outcomes)
    evaluations = statistics.median(each.evaluations for each in outcomes)
    seconds = statistics.median(each.cpu_seconds for each in outcomes)
    return (
        f"{name:8} {reached} of {SEEDS} reach the goal, {sum(each.solved for each in outcomes)} are right on "
        f"fresh inputs; median {evaluations:,.0f} evaluations, {seconds:.2f} CPU s"
    )


run(
    EXPERIMENTS["nth-1"]._replace(strategy="auto"), 0
)  # compiles or loads the kernels, which is not to be timed
for experiment in ("nth-3", "mapcar", "kalman"):
    print(row(experiment), flush=True)
