"""Gives the statistics of each generation to a `:log` file and to a Python callback."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from stlisp.data.writing import csv_line
from stlisp.diagnostics import Error, Stage
from stlisp.files import append, reason, stored_content, write_atomically
from stlisp.search.kernels.clock import clock
from stlisp.search.progress import Candidate, Census, Generation
from stlisp.search.run import Run
from stlisp.syntax.printer import flat

Callback: TypeAlias = Callable[[Generation], object]

HEADER = csv_line(Generation._fields)
NOBODY = Census(np.zeros(0), np.zeros(0), np.zeros(0), np.zeros(0))


class Logbook:
    """Starts the file at once, so that one which cannot be written is an error before the search."""

    def __init__(self, run: Run, callback: Callback | None, is_resumed: bool) -> None:
        self._run, self._callback, self._path = run, callback, run.problem.settings.log
        self._leader: Candidate | None = None
        if self._path:
            self._start(self._path, is_resumed)

    def _start(self, path: Path, is_resumed: bool) -> None:
        problem = self._run.problem
        place, checkpoint = problem.form.place(":log"), problem.settings.checkpoint
        old = stored_content(path, place)
        if checkpoint and os.path.abspath(checkpoint) == os.path.abspath(path):
            raise Error.at(Stage.USAGE, ":log and :checkpoint name the same file", place)
        if old and not old.startswith(HEADER.encode()):
            hint = "it is left as it is; remove it, or name another file"
            raise Error.at(Stage.RUN, f"{path} exists, and is not the log of a search", place, hint)
        write_atomically(path, old if old and is_resumed else HEADER, place)

    def note(self, census: Census | None) -> None:
        """Reports a generation, and calls the search off if the callback gives a true value."""
        if generation := self._generation(census):
            self._write(generation)
            if self._callback and self._callback(generation):
                self._run.call_off()

    def close(self) -> None:
        """Adds a line for the result, which has been simplified since the last generation."""
        if generation := self._generation(None):
            self._write(generation)

    def _write(self, generation: Generation) -> None:
        if self._path:
            try:
                append(self._path, csv_line(generation).encode())
            except OSError as error:  # a full disk must not cost the search
                self._run.warnings.append(f"the log in {self._path} ends here: {reason(error)}")
                self._path = None

    def _generation(self, census: Census | None) -> Generation | None:
        run, best = self._run, self._best(census)
        if best is None:
            return None
        census = census or NOBODY
        scores = self._scores(census)
        return Generation(
            run.generations,
            run.evaluations,
            round(clock() - run.started, 3),
            float(best.score),
            *_median_and_spread(scores),
            best.size,
            *_median_and_spread(census.sizes),
            best.depth,
            *_median_and_spread(census.depths),
            len(np.unique(scores)) / len(scores) if len(scores) else None,
            flat(run.problem.form.scope.to_public(best.body)),
        )

    def _best(self, census: Census | None) -> Candidate | None:
        """Scores a leader without archiving it, so that watching a search does not change its result."""
        if census is None or census.leader is None:
            return self._run.archive.best
        if self._leader is None or flat(self._leader.body) != flat(census.leader):
            self._leader = self._run.verifier.score(census.leader, "")
        return self._leader

    def _scores(self, census: Census) -> list[float]:
        problem = self._run.problem
        if not (problem.form.fitness or problem.data):
            return list(census.misses.tolist())
        losses = 0 - census.losses if problem.form.maximize else census.losses
        return list((losses + self._run.harness.scoring.fitness.origin).tolist())


def _median_and_spread(values: ArrayLike) -> tuple[float | None, float | None]:
    """Takes quartiles that are members of the sample, since the failures among scores are infinite."""
    if not np.size(values):
        return None, None
    low, median, high = np.quantile(np.asarray(values, float), (0.25, 0.5, 0.75), method="nearest").tolist()
    return median, high - low if high > low else 0.0
