"""Looks for programs that fit all the examples but one, by sample consensus (Fischler and Bolles 1981).

A search of all the rows may never propose such a program, since it is led by the odd row too. But of two
disjoint samples one is free of that row, and its fits are then scored on all.
"""

from dataclasses import replace

from stlisp.search.confidence.judge import FEWEST_FOR_A_SLIP
from stlisp.search.driver import strategies
from stlisp.search.evaluate.harness import Harness
from stlisp.search.evaluate.reach import functions_in_rows
from stlisp.search.progress import Candidate
from stlisp.search.run import Run

SAMPLES, MOST_ROWS, MOST_EVALUATIONS = 2, 8, 20_000  # the last two are for each sample
FITS_SCORED = 8


def near_fits(run: Run) -> list[Candidate]:
    """Does no more work than the run has done, and none if it has a fit to bind. The run stays as it is."""
    problem = run.problem
    if not problem.is_judged or len(problem.examples) < FEWEST_FOR_A_SLIP or run.may_bind:
        return []
    if problem.oracle:  # which has checked the examples
        return []
    if any(functions_in_rows(problem)):  # which only the session's machine could copy
        return []
    settings = replace(problem.settings, evaluations=1 + min(run.evaluations // SAMPLES, MOST_EVALUATIONS))
    for start in range(SAMPLES):
        rows = problem.examples[start::SAMPLES][:MOST_ROWS]
        part = replace(problem, examples=rows, settings=settings, inputs=(), previous=None)
        scored = (
            run.verifier.score(fit.body, fit.stage) for fit in _fits(run, Harness(part, run.harness.compiler))
        )
        if found := [each for each in scored if each.wrong == 1]:
            return found
    return []


def _fits(outer: Run, harness: Harness) -> list[Candidate]:
    """Searches until the first fits, under the outer run's stops. The likeliest come first."""
    run = outer.inner(harness)
    strategy = strategies.start(run)
    while not (run.stop or run.is_spent or run.solved) and strategy.step():
        pass
    return sorted(run.archive.fits, key=run.judge.surprisal)[:FITS_SCORED]
