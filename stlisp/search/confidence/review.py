"""Runs the best fit on the inputs that it is meant for, and says which results to doubt and what to ask.

Each result's chance of being right is a logistic regression on its `suspicions`, which
`benchmarks/synthesis/filling.py --fit` fits.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import islice, repeat

import numpy as np

from stlisp.machine.bulk import across
from stlisp.machine.values import Value, is_word
from stlisp.search.confidence.coincidences import toss_ups
from stlisp.search.confidence.columns import Columns, places_read
from stlisp.search.confidence.judge import DECIMALS, LAST_PLACE, Judge
from stlisp.search.confidence.patterns import Indexes, combined, grouped
from stlisp.search.confidence.reading import Failed, Inputs, Reader, key_of
from stlisp.search.confidence.suspicions import (
    Findings,
    Flags,
    Numbers,
    Side,
    log_odds,
    outline_of,
    suspicions,
)
from stlisp.search.grammar.expressions import head
from stlisp.search.problem import Problem, Raises
from stlisp.search.progress import TRANSFORMING_STAGES, Candidate
from stlisp.syntax.datum import Datum
from stlisp.syntax.printer import flat
from stlisp.types.terms import FLOAT, STRING

TRUSTED = 0.97  # the least chance of a result that is not doubted
RIVALS, TWINS, LEAST_SHARE = 6, 4, 0.002
TOSS_UP = 0.25  # a share of the rivals that no other evidence outweighs
ROWS_COMPARED = 3_000  # a rival that agrees on so many rows of a large table is run on no more
MOST_QUESTIONS = 5
WEIGHTS = "review.json"


@dataclass(frozen=True)
class Review:
    results: list[Value]  # for each input, its result or `Failed`
    chances: Numbers  # that each result is right
    questions: list[int]  # an input for each large group of doubtful ones, the most useful first

    @property
    def doubtful(self) -> Flags:
        return self.chances < TRUSTED


@cache
def fitted() -> dict[str, float]:
    weights: dict[str, float] = json.loads(files(__package__).joinpath(WEIGHTS).read_text("utf-8"))
    return weights


def review(
    problem: Problem,
    judge: Judge,
    best: Candidate,
    fits: Sequence[Candidate],
    inputs: Sequence[Inputs],
    impossible: Callable[[Side], Flags],
) -> Review:
    """`impossible` says which arguments or results cannot be right. Those count as failures."""
    if not inputs:
        return Review([], np.zeros(0), [])
    results, found, of_row = examine(problem, judge, best, fits, inputs)
    fails = np.any([found.fails, *map(impossible, (*found.sources, found.results))], axis=0)
    for index in np.flatnonzero(fails).tolist():
        results[index] = Failed
    logits = _logits(found := found._replace(fails=fails))
    chances, questions = _chances(found, logits), _questions(found, logits, of_row)
    return Review(list(map(results.__getitem__, of_row.tolist())), chances[of_row], questions)


def _logits(found: Findings) -> Numbers:
    logits = np.full(len(found.fails), fitted()["bias"], np.float64)
    for name, values in suspicions(found):
        logits += fitted()[name] * values
    return logits


def _chances(found: Findings, logits: Numbers) -> Numbers:
    # However likely the fit is otherwise, a toss-up between it and a rival stays one.
    chances = np.minimum(
        (1 + np.tanh(logits / 2)) / 2, np.where(found.dissent < TOSS_UP, 1, 1 - found.dissent)
    )
    return np.where(found.fails, 0, chances.round(DECIMALS))


def examine(
    problem: Problem, judge: Judge, best: Candidate, fits: Sequence[Candidate], inputs: Sequence[Inputs]
) -> tuple[list[Value], Findings, Indexes]:
    """Runs the fits on each distinct input. Also gives the best one's results, and each row's input."""
    reader, rivals = judge.reader, _rivals(judge, best, fits)
    mutants = [body for body, spoilt in judge.mutants(best) if not spoilt]
    distinct, of_row = _distinct(reader, Columns.of(inputs), places_read(problem, [best.body, *rivals]))
    results = reader.results(best.body, distinct)
    rows = [row for row in reader.rows if not isinstance(row.result, Raises)] or reader.rows
    sources = {
        at: Side(reader.types[at], [row.arguments[at] for row in rows], [each[at] for each in distinct])
        for at in places_read(problem, [best.body])
    }
    fails = np.fromiter((each is Failed for each in results), bool, len(results))
    seen = [row.result for row in rows]
    given = Side(reader.result, seen, [seen[0] if each is Failed else each for each in results])
    groups = combined([side.patterns.of for side in (*sources.values(), given)])
    dissent, loose = np.zeros(len(distinct)), np.zeros(len(distinct), bool)
    for body, share in rivals.items():
        dissent += share * _differs(reader, body, distinct, results, groups)
    for place, side in sources.items():
        dissent = np.maximum(dissent, toss_ups(reader, best.body, place, side, distinct, results) / 2)
    for body in mutants:
        loose |= _differs(reader, body, distinct, results, groups)
    counts, confidence = np.bincount(of_row), judge.base_confidence(best, fits)
    is_table = best.stage in TRANSFORMING_STAGES and head(best.body) == "match"
    of_fit = confidence, judge.reading(best).cases > 0, is_table
    found = Findings([*sources.values()], given, counts, fails, dissent, loose, *of_fit)
    return results, found, of_row


def _rivals(judge: Judge, best: Candidate, fits: Sequence[Candidate]) -> dict[Datum, float]:
    """Gives the likeliest other fits, with their shares of the chance.

    Some agree with the best on the judge's few probes, since they may still differ on a rare input.
    """
    shares = judge.chances([best, *fits])
    own = sum(share for fit, share in shares.items() if judge.agree(fit, best))
    rivals = {fit.body: share for fit, share in shares.items() if not judge.agree(fit, best)}
    forms = {flat(fit.body): fit for fit in (*fits, best) if judge.agree(fit, best)}
    twins = sorted((fit for fit in forms.values() if fit is not best), key=judge.surprisal)
    odds = {fit.body: 2 ** min(judge.surprisal(best) - judge.surprisal(fit), 0) for fit in twins[:TWINS]}
    rivals = dict(islice(rivals.items(), RIVALS))
    rivals |= {body: own * each / (1 + sum(odds.values())) for body, each in odds.items()}
    return {body: share for body, share in rivals.items() if share >= LEAST_SHARE}


def _distinct(reader: Reader, inputs: Columns, places: Sequence[int]) -> tuple[list[Inputs], Indexes]:
    """Merges the inputs that are equal at these places. At the others, they get values that cost little."""
    typed = zip(reader.types, reader.rows[0].arguments, strict=True)
    others = ["" if type_ == STRING else value for type_, value in typed]
    columns = [
        inputs.column(at) if at in places else repeat(each, len(inputs)) for at, each in enumerate(others)
    ]
    rows = zip(*columns, strict=True) if columns else across([], len(inputs))
    if all(is_word(type_) or type_ in (STRING, FLOAT) for type_ in reader.types):
        return grouped(rows)
    return list(rows), np.arange(len(inputs))


def _differs(
    reader: Reader, body: Datum, inputs: list[Inputs], results: list[Value], groups: Indexes
) -> Flags:
    """Says where a rival gives another result. It runs on a whole group only if a sample is divided."""

    def compare(indexes: Indexes) -> None:
        chosen = indexes.tolist()
        others = reader.results(body, list(map(inputs.__getitem__, chosen)))
        pairs = zip(map(results.__getitem__, chosen), others, strict=True)
        differs[indexes] = [b is not Failed and (a is Failed or key_of(a) != key_of(b)) for a, b in pairs]

    differs, is_sampled = np.zeros(len(inputs), bool), np.zeros(len(inputs), bool)
    is_sampled[np.random.default_rng(0).permutation(len(inputs))[:ROWS_COMPARED]] = True
    is_sampled[np.unique(groups, return_index=True)[1]] = True
    compare(np.flatnonzero(is_sampled))
    share = (np.bincount(groups, differs) / np.bincount(groups, is_sampled))[groups]
    differs |= share == 1
    compare(np.flatnonzero((share > 0) & (share < 1) & ~is_sampled))
    return differs


def _questions(found: Findings, logits: Numbers, of_row: Indexes) -> list[int]:
    """Groups the doubtful inputs, and takes one from each of the groups with most errors to expect.

    Those are counted as if the fit were otherwise sure, since a row like the examples would teach little.
    """
    sides = (*found.sources, found.results)
    reasons = [found.fails, found.dissent > 0, found.loose]
    groups = combined(
        [*(side.new(outline_of) for side in sides), *(each.astype(np.intp) for each in reasons)]
    )
    if_sure = _chances(found, logits + fitted()["confidence"] * (log_odds(1) - log_odds(found.confidence)))
    errors = np.where(_chances(found, logits) < TRUSTED, np.sqrt(1 + LAST_PLACE - if_sure), 0)
    totals = np.bincount(groups, errors * found.counts)
    largest = [group for group in np.argsort(-totals, kind="stable")[:MOST_QUESTIONS] if totals[group]]
    return [int(np.argmax(of_row == np.argmax(errors * (groups == group)))) for group in largest]
