"""Holds the table of strategies, by their names in `:strategy`. Each is imported only when it is started."""

from collections.abc import Callable

from stlisp.search.driver.refinement import Refinement
from stlisp.search.driver.resampling import Resampling
from stlisp.search.oracles.tester import Tester
from stlisp.search.run import Run
from stlisp.search.strategy import Arrays, Strategy


def _auto(run: Run) -> Strategy:
    from stlisp.search.portfolio import schedules

    return schedules.start(run)


def _montana(run: Run) -> Strategy:
    from stlisp.search.gp import montana

    return montana.start(run)


def _random(run: Run) -> Strategy:
    from stlisp.search.gp import random

    return random.start(run)


def _steps(run: Run) -> Strategy:
    from stlisp.search.gp import steps

    return steps.start(run)


STRATEGIES = {"auto": _auto, "montana": _montana, "random": _random, "steps": _steps}


def start(run: Run) -> Strategy:
    if run.problem.form.objectives:
        from stlisp.search.gp.nsga import NSGA

        return NSGA(run)
    chosen = STRATEGIES[run.problem.settings.strategy]
    if run.verifier.is_noisy:
        return Resampling(run, chosen)
    return (
        Refinement(run, oracle, chosen) if isinstance(oracle := run.problem.oracle, Tester) else chosen(run)
    )


def resume(run: Run, state: Arrays, refused: Callable[[Exception], object]) -> Strategy:
    """Starts the strategy from a saved state, or afresh if that is refused.

    Whatever loading counts or proposes, the search had done before, so the counts and the best are put back.
    """
    best, counts = run.archive.best, (run.evaluations, run.generations)
    try:
        started = start(run)
        try:
            started.load(state)
        except (ValueError, LookupError) as error:
            refused(error)
            return start(run)
        return started
    finally:
        run.restore_counts(*counts)
        run.archive.restore(best)
