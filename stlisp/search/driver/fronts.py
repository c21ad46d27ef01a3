"""Finishes a search under several objectives: simplifies its Pareto front, and picks the knee."""

from dataclasses import replace

from stlisp.search.archive import knee, pareto_front
from stlisp.search.driver import noise
from stlisp.search.driver.simplify import Simplifier
from stlisp.search.progress import Candidate
from stlisp.search.run import Run


def _keep(run: Run, candidates: list[Candidate]) -> None:
    if best := knee(front := pareto_front(candidates)):
        run.archive.reset(front, best)


def simplify(run: Run) -> None:
    """Begins with the best, in case time runs out. Under noise, an edit is judged on one sample of draws."""
    front = sorted(run.archive.front(), key=lambda each: each is not run.archive.best)
    first = run.first_draw(noise.SIMPLIFYING)
    with run.harness.drawing(range(first, first + noise.FEWEST_DRAWS * run.verifier.is_noisy)):
        for index, member in enumerate(front):
            start = run.verifier.score(member.body, member.stage)
            simplifier = Simplifier(start, run.verifier, lambda edited: run.harness.admits(edited.body))
            try:
                simplifier.run()
            finally:
                front[index] = simplifier.best
                if not run.verifier.is_noisy:
                    _keep(run, front)
                elif best := run.archive.best:
                    run.archive.reset(front, simplifier.best if member is best else best)


def test(run: Run) -> None:
    """Chooses the front of a noisy score on one sample of fresh draws, and reports it on another."""
    count = noise.draws_in_a_race(run)
    for stream in noise.RACING, noise.TESTING:
        first, members = run.first_draw(stream, run.evaluations), list(run.archive.candidates)
        with run.harness.drawing(range(first, first + count)):
            _keep(run, [replace(run.verifier.score(each.body, each.stage), draws=count) for each in members])
    run.archive.remark("noise", f"the score is noisy; the front has its means on {count:,} fresh draws")
