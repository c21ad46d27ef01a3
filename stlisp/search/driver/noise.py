"""Chooses, simplifies and tests programs whose score is noisy, each time on draws that they have not met.

A draw is one run of the score from a random state of its own. Rivals meet the same draws (common random
numbers), and race (Maron and Moore 1994): one leaves as soon as it is clearly worse than the leader. Of those
that the draws cannot tell from the leader, the smallest wins. The draws depend only on the seed and on
counted work.
"""

import math
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from stlisp.search.archive import is_sound
from stlisp.search.driver.simplify import ROUNDING, Simplifier
from stlisp.search.evaluate.reach import definitions_reached
from stlisp.search.kernels.arrays import Floats
from stlisp.search.progress import Candidate
from stlisp.search.run import Run
from stlisp.syntax.printer import flat
from stlisp.types.evolve import Evolve
from stlisp.types.needs import calls_python, searched_with
from stlisp.types.references import named_in, needed_by
from stlisp.types.tree import Function, Variable

TRAINING, RACING, SIMPLIFYING, TESTING = range(100, 104)  # the streams of draws
FEWEST_DRAWS, MOST_DRAWS = 8, 1_000
DRAWS_FOR_A_GOAL = 500
EVALUATIONS_PER_DRAW = 100  # so that a race takes a small share of a search, however slow the score is
RECENT_ENTRANTS, EDITS_TESTED = 8, 5
CLEARLY, PROBABLY = 4.0, 2.0  # in standard errors
RUNS_IN_CLOSING = 30  # about so many programs meet a race's draws when a search ends
_DRAWING = frozenset({"random", "random-normal", "%random-between"})


def draws_in_a_race(run: Run) -> int:
    return min(max(FEWEST_DRAWS, run.evaluations // EVALUATIONS_PER_DRAW), MOST_DRAWS)


def _library_under(named: Iterable[Function | Variable]) -> set[str]:
    return {each.name for each in needed_by(list(named), into_library=True) if each.in_library}


def _library_run(form: Evolve) -> set[str]:
    """Names the library's functions that the search calls, as against those that gave variables values."""
    code = [each.code() for each in definitions_reached(form) if isinstance(each, Function)]
    named = named_in([*searched_with(form), *filter(None, code)])
    return _library_under(each for each in named if each.in_library)


class Detector:
    """Finds out whether the score is noisy: from its code where that tells, and else by running it again."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._may_vary: bool | None = None  # until the code has been read
        self._examined: Candidate | None = None

    def _read_code(self) -> bool:
        form = self._run.problem.form
        needed = _library_under(named_in(searched_with(form)))
        self._run.verifier.is_noisy = "set-random-seed!" not in needed and bool(_library_run(form) & _DRAWING)
        return bool(needed & _DRAWING) or calls_python(form)

    def discovers_noise(self) -> bool:
        """Scores a new best program again, and says whether that is the first sign of noise."""
        run, best = self._run, self._run.archive.best
        if self._may_vary is None:
            self._may_vary = run.problem.form.fitness is not None and self._read_code()
        if run.verifier.is_noisy or not self._may_vary or best is None or best is self._examined:
            return False
        count = FEWEST_DRAWS if run.solved else 1
        losses = run.verifier.losses(run.harness.framed(best.body), run.first_draw(RACING), count)
        self._examined = best
        run.verifier.is_noisy = not np.allclose(losses, float(best.loss), ROUNDING, 0)
        return run.verifier.is_noisy


def _mean(losses: Floats) -> float:
    with np.errstate(over="ignore"):
        return float(losses.mean())


def _standard_error(losses: Floats) -> float:
    with np.errstate(all="ignore"):
        return float(losses.std(ddof=1)) / math.sqrt(len(losses))


class Race:
    """Scores programs on the first draws of one stream, up to `most` of them."""

    def __init__(self, run: Run, most: int, *stream: int) -> None:
        self._run, self._most, self._first = run, most, run.first_draw(*stream)
        self._losses: dict[Candidate, Floats] = {}

    def losses(self, entrant: Candidate, count: int) -> Floats:
        run, known = self._run, self._losses.get(entrant, np.zeros(0))
        if len(known) < count:
            body = run.harness.framed(entrant.body)
            more = run.verifier.losses(body, self._first + len(known), count - len(known))
            self._losses[entrant] = known = np.r_[known, more]
        return known[:count]

    def estimated(self, entrant: Candidate) -> Candidate:
        """Gives the entrant with its mean over the draws that it has met."""
        self.losses(entrant, FEWEST_DRAWS)
        loss = _mean(self._losses[entrant])
        return replace(entrant, loss=loss, score=self._run.verifier.shown(loss), draws=0)

    def winner(self, entrants: Sequence[Candidate]) -> Candidate:
        least = min((each.wrong, each.miss) for each in entrants)
        left = [each for each in entrants if (each.wrong, each.miss) == least]
        for count in self._counts():
            means = {each: _mean(self.losses(each, count)) for each in left}
            leader = min(left, key=means.__getitem__)
            left = [each for each in left if each is leader or not self._is_behind(each, leader, count)]
            if len(left) == 1:
                break
        goal = self._run.goal_loss
        reaching = [each for each in left if goal is not None and means[each] <= goal]
        return min(reaching or left, key=lambda each: (each.size, means[each]))

    def keeps_up(self, entrant: Candidate, leader: Candidate) -> bool:
        is_as_right = (entrant.wrong, entrant.miss) <= (leader.wrong, leader.miss)
        return is_as_right and not any(self._is_behind(entrant, leader, count) for count in self._counts())

    def _counts(self) -> Iterator[int]:
        count = FEWEST_DRAWS
        while count < self._most:
            yield count
            count *= 2
        yield self._most

    def _is_behind(self, entrant: Candidate, leader: Candidate, count: int) -> bool:
        ours, theirs = self.losses(entrant, count), self.losses(leader, count)
        if not np.isfinite([ours, theirs]).all():
            return not np.isfinite(ours).all()
        gap, error = _mean(ours - theirs), _standard_error(ours - theirs)
        if gap <= ROUNDING * abs(_mean(theirs)):
            return False
        if count < self._most:
            return gap > CLEARLY * error
        # An entrant's own wildness must not excuse it, so the leader's variance bounds the error.
        return gap > PROBABLY * min(math.sqrt(2) * _standard_error(theirs), error)


def hold_race(run: Run) -> Candidate:
    """Makes the winner of a race the archive's best, and leaves there only the entrants, at their means."""
    archive, race = run.archive, Race(run, draws_in_a_race(run), RACING, run.evaluations)
    assert archive.best is not None
    offered = [*archive.front(), *archive.candidates[-RECENT_ENTRANTS:], archive.best]
    entrants = list({flat(each.body): each for each in offered}.values())
    winner = race.winner(entrants)
    others = [race.estimated(each) for each in entrants if each is not winner]
    archive.reset(others, best := race.estimated(winner))
    run.record()
    return best


def tested(run: Run, candidate: Candidate) -> Candidate:
    """Scores a program on draws that had no part in choosing it. It cannot try its luck twice."""
    text, known = flat(candidate.body), run.archive.tested
    count = min(4 * draws_in_a_race(run), MOST_DRAWS) if run.goal_loss is None else DRAWS_FOR_A_GOAL
    if text not in known or known[text].draws < count:
        race = Race(run, count, TESTING, zlib.crc32(ascii(text).encode()))
        error = _standard_error(race.losses(candidate, count))
        known[text] = replace(race.estimated(candidate), draws=count, standard_error=error)
    return known[text]


def settle(run: Run) -> None:
    """Chooses the winner and simplifies it. One that passed a test gives way only to another that does."""
    archive = run.archive
    if archive.best is None:
        return
    has_passed = archive.best.draws > 0 and run.solved
    winner = archive.best if has_passed else hold_race(run)
    race = Race(run, max(winner.draws, draws_in_a_race(run)), SIMPLIFYING, run.evaluations)
    simplifier = Simplifier(
        winner,
        run.verifier,
        allowed=lambda edited: run.harness.admits(edited.body),
        as_good=lambda edited, _: race.keeps_up(edited, winner),
    )
    try:
        simplifier.run()
        simplifier.round_constants()
    finally:
        if simplifier.best is not winner and not has_passed:
            archive.reset(archive.candidates, race.estimated(simplifier.best))
    simplest_first = reversed(simplifier.accepted[-EDITS_TESTED:] if has_passed else [])
    if simpler := next(
        filter(archive.meets_requirements, (tested(run, each) for each in simplest_first)), None
    ):
        archive.reset(archive.candidates, simpler)


def test_winner(run: Run) -> None:
    """Gives the best program its score on fresh draws. One that fails on any gives way to a runner-up."""
    archive = run.archive
    if (winner := archive.best) is None:
        return
    runners_up = [each for each in reversed(archive.front()) if each.wrong <= winner.wrong]
    results = (tested(run, each) for each in (winner, *runners_up))
    best = next(filter(is_sound, results), tested(run, winner))
    archive.reset([each for each in archive.candidates if each.body is not winner.body], best)
    if is_sound(best):
        mean = f"{best.score:.4g} +/- {best.standard_error:.2g}"
        archive.remark("noise", f"the score is noisy; {mean} is its mean on {best.draws:,} fresh draws")


def seconds_to_settle(run: Run, seconds: float) -> float:
    """Guesses how long the last race, the simplifier and the test will take, from the search's pace."""
    return RUNS_IN_CLOSING * draws_in_a_race(run) * seconds / run.evaluations if run.evaluations else 0.0
