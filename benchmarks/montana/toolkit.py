"""python benchmarks/montana/toolkit.py: one tournament GA for NTH-3, on `stlisp.Space` and on DEAP.

It is generational, with tournaments of 7, and half of the children are mutants and half are crosses.
"""

import argparse
import gc
import random
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

import numpy as np

import stlisp

HERE = Path(__file__).parent
POPULATION, TOURNAMENT, INITIAL_DEPTH, MUTATION_DEPTH, MAX_DEPTH = 5_000, 7, 6, 5, 8
T = TypeVar("T")

Generations = Iterator[tuple[float, float]]  # the best score and the mean size of each


def nth_3(n: int, items: list[T]) -> T: ...  # type: ignore[empty-body]


def on_stlisp(seed: int) -> Generations:
    session, chance = stlisp.Session(), np.random.default_rng(seed)
    text = (HERE.parents[1] / "examples/nth.stl").read_text(encoding="utf-8")
    session.eval(text[: text.index("(evolve")] + text[text.index("(define (nth-3-") : text.rindex("(evolve")])
    space = stlisp.Space(
        nth_3,
        session=session,
        maximize="(nth-3-score nth-3)",
        locals="(List t)",
        using="car cdr execute-two dotimes 1 + - min length",
        step_limit=1000,
        initial_depth=INITIAL_DEPTH,
        mutation_depth=MUTATION_DEPTH,
        max_depth=MAX_DEPTH,
        seed=seed,
    )
    trees, half = space.random(POPULATION), POPULATION // 2
    while True:
        losses = space.errors(trees)[:, 0]
        yield -losses.min(), trees.sizes.mean()
        entrants = chance.integers(POPULATION, size=(3 * half, TOURNAMENT))
        parents = trees[entrants[np.arange(3 * half), losses[entrants].argmin(axis=1)]]
        trees = space.mutate(parents[:half]) + space.cross(parents[half:-half], parents[-half:])


def on_deap(seed: int) -> Generations:
    sys.path.insert(0, str(HERE / "deap_peer"))
    import nth3
    from deap import creator, gp, tools
    from stgp import make_generator

    random.seed(seed)
    generate, half = make_generator(nth3.pset, MAX_DEPTH), POPULATION // 2
    grown = (generate(nth3.Elem, random.randint(2, INITIAL_DEPTH), k % 2) for k in range(POPULATION))
    trees = list(map(creator.Individual, grown))

    def subtree(pset: object, type_: object) -> object:
        return generate(type_, MUTATION_DEPTH, False)

    while True:
        for tree in trees:
            tree.fitness.values = (nth3.score(tree),)
        yield max(tree.fitness.values[0] for tree in trees), sum(map(len, trees)) / POPULATION
        parents = tools.selTournament(trees, POPULATION, TOURNAMENT)
        trees = list(map(creator.Individual, parents))
        for tree in trees[:half]:
            gp.mutUniform(tree, subtree, nth3.pset)
        for pair in zip(trees[half::2], trees[half + 1 :: 2], strict=True):
            gp.cxOnePoint(*pair)
        trees = [new if new.height < MAX_DEPTH else old for new, old in zip(trees, parents, strict=True)]


def rate(name: str, search: Callable[[int], Generations], seeds: int, generations: int) -> float:
    next(search(0))  # imports and loads kernels, which is not to be timed
    began = time.process_time()
    runs = [
        [each for _, each in zip(range(generations), search(seed), strict=False)] for seed in range(seeds)
    ]
    speed, found = seeds * generations * POPULATION / (time.process_time() - began), np.array(runs)
    best, size = found[:, :, 0].max(axis=1).round().tolist(), found[:, :, 1].mean()
    print(f"{name}: {speed:,.0f} evaluations a CPU second; mean size {size:.1f}; best scores {best}")
    return speed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--generations", type=int, default=10)
    options = parser.parse_args()
    gc.disable()  # DEAP's trees hold no cycles, and the collector would only rescan them
    ours = rate("stlisp", on_stlisp, options.seeds, options.generations)
    print(f"{ours / rate('DEAP', on_deap, options.seeds, options.generations):.1f} times")


main()
