"""Ranks the fits of one problem, and estimates the chance that the best is right on new inputs.

Both are linear models that `benchmarks/synthesis/fit.py` fits to the search's own right and wrong results.
Their features are rounded, so that the last digit of a logarithm decides nothing.
"""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, cached_property
from importlib.resources import files

from stlisp.search.confidence import features
from stlisp.search.confidence.features import Features
from stlisp.search.confidence.probes import domain_size
from stlisp.search.confidence.reading import Reader, Reading, key_of
from stlisp.search.evaluate.verifier import Verifier
from stlisp.search.grammar.prior.softmax import BIT
from stlisp.search.progress import Candidate
from stlisp.syntax.datum import Datum
from stlisp.syntax.printer import flat
from stlisp.types.terms import FLOAT

SURE = 0.8  # the confidence at which a search stops, and asks nothing
PLAIN_BITS_PER_NODE = 4
SNAPPED = 1e-4
DECIMALS = 3
LEAST_CHANCE = 100  # in bits, so that none is 0


@cache
def fitted() -> dict[str, Features]:
    weights: dict[str, Features] = json.loads(files(__package__).joinpath("weights.json").read_text("utf-8"))
    return weights


def _weighed(weights: Mapping[str, float], values: Features) -> float:
    return math.fsum(weights.get(name, 0) * round(value, DECIMALS) for name, value in values.items())


class Judge:
    def __init__(self, verifier: Verifier) -> None:
        self._verifier, self._problem = verifier, verifier.problem
        self._readings: dict[str, Reading] = {}
        self._surprisals: dict[Candidate, float] = {}
        self._mutants: dict[str, list[tuple[Datum, int]]] = {}

    @cached_property
    def reader(self) -> Reader:
        return Reader(self._verifier)

    def reading(self, fit: Candidate) -> Reading:
        if (text := flat(fit.body)) not in self._readings:
            self._readings[text] = self.reader.read(fit.body)
        return self._readings[text]

    def surprisal(self, fit: Candidate) -> float:
        """Returns the bits by which a fit is unlikely to be meant. Only differences between fits count."""
        if fit not in self._surprisals:
            self._surprisals[fit] = _weighed(fitted()["surprisal"], features.of_fit(self.reading(fit)))
        return self._surprisals[fit]

    def agree(self, first: Candidate, second: Candidate) -> bool:
        """Allows floats to differ as they do when a fitted constant gives way to the exact one."""
        pairs = zip(self.reading(first).behaviour, self.reading(second).behaviour, strict=True)
        apart = [pair for pair in pairs if pair[0] != pair[1]]
        return all(
            self.reader.result == FLOAT
            and isinstance(a, str)
            and isinstance(b, str)
            and math.isclose(float(a), float(b), rel_tol=SNAPPED)
            for a, b in apart
        )

    def is_plain(self, fit: Candidate) -> bool:
        """Says whether a fit's nodes are about as likely as those of the corpus's programs."""
        length = self.reading(fit).length
        return length.structure <= PLAIN_BITS_PER_NODE * BIT * length.nodes

    def chances(self, fits: Iterable[Candidate]) -> dict[Candidate, float]:
        """Gives the likeliest fit of each behaviour, the likeliest first, with its share of their chance."""
        distinct: dict[object, Candidate] = {}
        for fit in sorted(fits, key=self.surprisal):
            distinct.setdefault(self.reading(fit).behaviour, fit)
        least = min(map(self.surprisal, distinct.values()))
        weights = {fit: 2 ** max(least - self.surprisal(fit), -LEAST_CHANCE) for fit in distinct.values()}
        return {fit: weight / sum(weights.values()) for fit, weight in weights.items()}

    def mutants(self, fit: Candidate) -> list[tuple[Datum, int]]:
        if (text := flat(fit.body)) not in self._mutants:
            self._mutants[text] = list(self.reader.mutants(fit.body))
        return self._mutants[text]

    def confidence(self, best: Candidate, fits: Sequence[Candidate]) -> float:
        if best.wrong:
            return 0.0
        if self._leaves_no_input:
            return 1.0
        likeliest_form = min((each for each in (best, *fits) if self.agree(each, best)), key=self.surprisal)
        logit = _weighed(fitted()["confidence"], self.features_of(likeliest_form, fits))
        return round((1 + math.tanh(logit / 2)) / 2, DECIMALS)

    def features_of(self, best: Candidate, fits: Sequence[Candidate]) -> Features:
        reading, chances = self.reading(best), self.chances([best, *fits])
        by_behaviour = {self.reading(fit).behaviour: chance for fit, chance in chances.items()}
        return {
            **self._of_examples,
            **features.of_best(reading, self.reader.rows, [spoilt for _, spoilt in self.mutants(best)]),
            **features.of_rivals(reading, by_behaviour),
        }

    @cached_property
    def _of_examples(self) -> Features:
        return features.of_examples(self._problem, self.reader)

    @cached_property
    def _leaves_no_input(self) -> bool:
        """Says whether the examples have every input that there is, as a table of truths may."""
        size, examples = math.prod(map(domain_size, self.reader.types)), self._problem.examples
        is_small = size <= len(examples) and not self._problem.form.function.scheme.parameters
        return is_small and len({key_of(row.arguments) for row in examples}) == size
