"""Fits the prior to the programs of the corpus, by maximum likelihood with weight decay."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from corpus import Entry
from task import Case

from stlisp.search.grammar.prior import RARE, Model
from stlisp.search.grammar.prior.derivation import Derivation
from stlisp.search.grammar.prior.setting import Setting
from stlisp.search.grammar.prior.softmax import BIT, Softmax
from stlisp.search.grammar.prior.sorts import sort_of
from stlisp.search.problem.from_form import problem_from
from stlisp.syntax.reader import read_text
from stlisp.types.terms import substitute

ROWS = slice(0, 3), slice(3, 10)  # each program is seen with two sets of examples
LEAST_FAMILIES = 2  # that must have a feature or an outcome, for it to get weights
EPOCHS, BATCH, RATE = 8, 256, 0.1
TASK_VARIANCE, STEP_VARIANCE = 0.05, 2.0  # of the Gaussian prior on each weight
TASK_DROPOUT = 0.3


class Observation(NamedTuple):
    family: str
    head: str  # the field of `Model`
    task_features: Sequence[str]
    step_features: Sequence[str]
    outcome: str


def observations(entry: Entry, rows: list[Case]) -> list[Observation]:
    found = []
    for part in ROWS:
        session, form = entry.posed(rows[part])
        setting = Setting(problem_from(form, session.compiler))
        code = form.scope.body(form.scope.to_private(*read_text(entry.body)))
        steps = Derivation(code.body, code.parameters, form.function, setting.given).steps
        for step in steps:
            step = step._replace(type=substitute(step.type, {}))
            choices = [("tokens", setting.of_type(step.type), step.token)]
            choices += [("tokens", setting.of_step(step, step.type), step.token)]
            for index, chosen in enumerate(step.open_types):
                choices += [
                    ("sorts", setting.of_operand(step, step.type, index), sort_of(substitute(chosen, {})))
                ]
            found += [Observation(entry.family, head, setting.features, *rest) for head, *rest in choices]
    return found


def _common(pairs: Iterable[tuple[str, str]]) -> list[str]:
    counts = Counter(name for _, name in set(pairs))
    return sorted(name for name, count in counts.items() if count >= LEAST_FAMILIES)


def _softmax(seen: Sequence[Observation]) -> Softmax:
    """Runs Adagrad. A task's features are dropped at random, since a few rows may show anything."""
    of_tasks = _common((each.family, name) for each in seen for name in each.task_features)
    features = of_tasks + _common((each.family, name) for each in seen for name in each.step_features)
    outcomes = [*_common((each.family, each.outcome) for each in seen), RARE]
    rows, columns = ({name: at for at, name in enumerate(names)} for names in (features, outcomes))
    inputs = np.zeros((len(seen), len(features)), np.bool_)
    for line, each in zip(inputs, seen, strict=True):
        line[[rows[name] for name in (*each.task_features, *each.step_features) if name in rows]] = True
    wanted = np.array([columns.get(each.outcome, columns[RARE]) for each in seen])
    variances = np.where(np.arange(len(features)) < len(of_tasks), TASK_VARIANCE, STEP_VARIANCE)
    decay = (len(ROWS) * BATCH / len(seen) / variances).astype(np.float32)[:, None]
    rates = (RATE * np.sqrt(variances / TASK_VARIANCE)).astype(np.float32)[:, None]
    weights = np.zeros((len(features), len(outcomes)), np.float32)
    squares, mean, chance = np.ones_like(weights), np.zeros_like(weights), np.random.default_rng(0)
    for epoch in range(EPOCHS):
        for batch in np.array_split(chance.permutation(len(seen)), len(seen) // BATCH):
            given = inputs[batch].astype(np.float32)
            is_kept = chance.random((len(batch), len(of_tasks))) >= TASK_DROPOUT
            given[:, : len(of_tasks)] *= is_kept / (1 - TASK_DROPOUT)
            logits = given @ weights
            errors = np.exp(logits - logits.max(axis=1, keepdims=True))
            errors /= errors.sum(axis=1, keepdims=True)
            errors[np.arange(len(batch)), wanted[batch]] -= 1
            gradient = given.T @ errors + decay * weights
            squares += gradient * gradient
            weights -= rates * gradient / np.sqrt(squares)
            if epoch == EPOCHS - 1:
                mean += weights / (len(seen) // BATCH)
    return Softmax(features, outcomes, np.round(mean * BIT / math.log(2)).astype(np.int16))


def fit(seen: Sequence[Observation]) -> Model:
    return Model(*(_softmax([each for each in seen if each.head == head]) for head in Model._fields))
