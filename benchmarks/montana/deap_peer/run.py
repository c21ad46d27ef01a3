"""python run.py {nth3,mapcar,kalman} --seed N --seconds S: one DEAP run, one JSON line."""

import argparse
import gc
import importlib
import json
import random
import time

import stgp

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("problem", choices=["nth3", "mapcar", "kalman"])
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--seconds", type=float, default=120)
args = parser.parse_args()
problem = importlib.import_module(args.problem)
random.seed(args.seed)
gc.disable()  # trees hold no cycles; the collector would only rescan the population

start, cpu = time.perf_counter(), time.process_time()
best, best_score, evaluations, nodes, failed = None, float("-inf"), 0, 0, 0
for tree in stgp.search(problem):
    evaluations += 1
    score = tree.fitness.wvalues[0]
    nodes += len(tree)
    failed += score <= -1e300
    if score > best_score:
        best, best_score = tree, score
    if best_score >= problem.TARGET or time.process_time() - cpu > args.seconds:
        break
print(
    json.dumps(
        {
            "problem": args.problem,
            "seed": args.seed,
            "evaluations": evaluations,
            "seconds": round(time.perf_counter() - start, 3),
            "cpu_seconds": round(time.process_time() - cpu, 3),
            "solved": best_score >= problem.TARGET,
            "best": best_score,
            "target": problem.TARGET,
            "mean_nodes": round(nodes / evaluations, 1),
            "aborted": failed,
            "tree": str(best),
        }
    )
)
