"""Runs a search as a series of rounds, each an ordinary search of a problem that is posed anew."""

from collections.abc import Callable, Iterable

from stlisp.search.evaluate.harness import Harness
from stlisp.search.progress import Candidate, Census
from stlisp.search.run import Run
from stlisp.search.strategy import Strategy
from stlisp.syntax.datum import Datum


class Round:
    """Its work counts as the outer run's, each evaluation as `cost` of those.

    It first scores the outer run's `:start`, and then `seeds`, which are bodies with their stages.
    """

    def __init__(
        self,
        outer: Run,
        harness: Harness,
        start: Callable[[Run], Strategy],
        cost: int = 1,
        seeds: Iterable[tuple[Datum, str]] = (),
    ) -> None:
        self._outer, self._cost, self._taken = outer, cost, 0
        self.run = outer.inner(harness)
        self.run.unscored += [*((body, "start") for body in outer.problem.form.start), *seeds]
        self._searching = start(self.run)

    @property
    def stage(self) -> str:
        return self._searching.stage

    def take_finds(self) -> list[Candidate]:
        """Returns the candidates that are new since the last call."""
        finds = list(self.run.archive.candidates[self._taken :])
        self._taken += len(finds)
        return finds

    def step(self) -> bool:
        outer, inner, cost = self._outer, self.run, self._cost
        evaluations = outer.evaluations - cost * inner.evaluations
        generations = outer.generations - inner.generations

        def catch_up() -> None:
            outer.count(
                min(evaluations + cost * inner.evaluations, outer.evaluation_limit) - outer.evaluations
            )
            outer.reach_generation(generations + inner.generations)

        def watch(census: Census | None) -> None:
            catch_up()
            outer.survey(lambda: census and census._replace(leader=None))
            if outer.is_called_off:
                inner.call_off()

        inner.executor, inner.started, inner.watcher = outer.executor, outer.started, outer.watcher and watch
        inner.evaluation_limit = inner.evaluations - outer.allowance // -cost
        inner.generation_limit = outer.generation_limit - generations
        try:
            inner.propose_unscored()
            goes_on = self._searching.step()
            inner.harness.refuse_if_stopped()
        finally:
            catch_up()
        return goes_on
