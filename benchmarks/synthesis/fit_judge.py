"""Fits the judge's two linear models to searches whose fits are labelled."""

import math
from collections.abc import Sequence

import numpy as np
from searches import Result

from stlisp.search.confidence.features import Features
from stlisp.search.run import Run
from stlisp.syntax.reader import read_text

DESCENT_STEPS, RATE, NEWTON_STEPS = 600, 0.5, 25
SURPRISAL_DECAY, CONFIDENCE_DECAY = 0.3, 3.0

Choice = tuple[list[Features], list[bool]]  # the fits of one search, and which are right


def _replayed(result: Result) -> tuple[Run, dict]:
    """Proposes a search's fits again, so that today's weights rank them. Gives each candidate's label."""
    run = result.exercise.run(result.exercise.examples)
    return run, {run.propose(*read_text(fit.body), fit.stage): fit.is_right for fit in result.fits}


def choice(result: Result) -> Choice:
    run, labels = _replayed(result)
    return [run.judge.features_of_fit(fit) for fit in labels], list(labels.values())


def verdict(result: Result) -> tuple[Features, bool]:
    run, labels = _replayed(result)
    return run.judge.features_of(run.archive.best, list(labels)), labels[run.archive.best]


def _table(rows: Sequence[Features], names: Sequence[str]) -> np.ndarray:
    return np.array([[row.get(name, 0) for name in names] for row in rows], np.float64)


def _named(names: Sequence[str], weights: np.ndarray) -> Features:
    return dict(zip(names, weights.round(3).tolist(), strict=True))


def surprisal(choices: Sequence[Choice]) -> Features:
    """Maximises the chance of drawing a right fit, when each bit of surprisal halves a fit's chance.

    No weight may be negative, or a needless call could make a program likelier.
    """
    choices = [each for each in choices if len(set(each[1])) == 2]
    names = sorted({name for fits, _ in choices for fit in fits for name in fit})
    table = -math.log(2) * _table([fit for fits, _ in choices for fit in fits], names)
    is_right = np.concatenate([labels for _, labels in choices])
    search = np.repeat(np.arange(len(choices)), [len(labels) for _, labels in choices])
    table -= table[np.searchsorted(search, search)]  # only differences within a search count
    weights, squares = np.zeros(len(names)), np.ones(len(names))
    rates = RATE / np.maximum(table.std(axis=0), 1)
    for _ in range(DESCENT_STEPS):
        chances = np.exp(table @ weights)
        drawn, right = (each / np.bincount(search, each)[search] for each in (chances, chances * is_right))
        gradient = (drawn - right) @ table + SURPRISAL_DECAY * weights
        squares += gradient**2
        weights = np.maximum(weights - rates * gradient / np.sqrt(squares), 0)
    return _named(names, weights)


def confidence(verdicts: Sequence[tuple[Features, bool]]) -> Features:
    """Runs a logistic regression."""
    names = sorted(verdicts[0][0])
    table, is_right = _table([row for row, _ in verdicts], names), np.array([label for _, label in verdicts])
    decay, weights = CONFIDENCE_DECAY * (np.array(names) != "bias"), np.zeros(len(names))
    for _ in range(NEWTON_STEPS):
        chances = 1 / (1 + np.exp(-table @ weights))
        curvature = table.T * (chances * (1 - chances)) @ table + np.diag(decay)
        weights -= np.linalg.solve(curvature, (chances - is_right) @ table + decay * weights)
    return _named(names, weights)
