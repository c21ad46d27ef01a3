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
from stlisp.search.confidence.conduct import ODDITIES, Conduct
from stlisp.search.confidence.features import Features
from stlisp.search.confidence.probes import domain_size
from stlisp.search.confidence.reading import Failed, Reader, Reading, key_of
from stlisp.search.confidence.reluctance import Reluctance
from stlisp.search.evaluate.verifier import Verifier
from stlisp.search.grammar.prior.softmax import BIT
from stlisp.search.problem import Row
from stlisp.search.progress import RULES_STAGE, TRANSFORMING_STAGES, Candidate
from stlisp.syntax.datum import Datum
from stlisp.syntax.printer import flat
from stlisp.types.terms import FLOAT

SURE = 0.8  # the confidence at which a search stops, and asks nothing
PLAIN_BITS_PER_NODE = 4
CONFLICTING = 0.25  # the share of made-up probes on which two fits must differ for one to be surely wrong
FEW_EXAMPLES, NEARLY = 3, 1 / 2  # the latter as a ratio of two fits' chances
ROWS_FOR_CASES = 20  # past so many examples, the borders between cases come to be fixed
SNAPPED = 1e-4
DECIMALS, LAST_PLACE = 3, 0.001
FEWEST_FOR_A_SLIP, SLIP_BITS = 6, 4  # examples, and the surprisal that the odd one must add to a fit
LEAST_CHANCE = 100  # in bits, so that none is 0


@cache
def fitted() -> dict[str, Features]:
    weights: dict[str, Features] = json.loads(files(__package__).joinpath("weights.json").read_text("utf-8"))
    return weights


def _weighed(weights: Mapping[str, float], values: Features) -> float:
    return math.fsum(weights.get(name, 0) * round(value, DECIMALS) for name, value in values.items())


def _chance(values: Features) -> float:
    return round((1 + math.tanh(_weighed(fitted()["confidence"], values) / 2)) / 2, DECIMALS)


class Judge:
    def __init__(self, verifier: Verifier) -> None:
        self._verifier, self._problem = verifier, verifier.problem
        self._readings: dict[str, Reading] = {}
        self._readings_by_fit: dict[Candidate, Reading] = {}
        self._surprisals: dict[Candidate, float] = {}
        self._mutants: dict[str, list[tuple[Datum, int]]] = {}

    @cached_property
    def reader(self) -> Reader:
        return Reader(self._verifier)

    def reading(self, fit: Candidate) -> Reading:
        if fit not in self._readings_by_fit:
            if (text := flat(fit.body)) not in self._readings:
                self._readings[text] = self.reader.read(fit.body)
            self._readings_by_fit[fit] = self._readings[text]
        return self._readings_by_fit[fit]

    def surprisal(self, fit: Candidate) -> float:
        """Returns the bits by which fits are ranked. Only differences between fits count."""
        reluctance = self._reluctance
        return self._unlikelihood(fit) + (reluctance.bits(self.reading(fit).behaviour) if reluctance else 0)

    def _unlikelihood(self, fit: Candidate) -> float:
        """Returns the bits by which a fit is unlikely to be meant."""
        if fit not in self._surprisals:
            self._surprisals[fit] = _weighed(fitted()["surprisal"], self.features_of_fit(fit))
        return self._surprisals[fit]

    @cached_property
    def _reluctance(self) -> Reluctance | None:
        verifier, examples = self._verifier, self._problem.examples
        if (previous := self._problem.previous) is None:
            return None
        verifier.loss_of(previous)
        right, wrong = list[Row](), list[Row]()
        for row, error in zip(examples, verifier.errors.tolist(), strict=False):
            (wrong if error else right).append(row)
        return Reluctance(self.reader, previous, right, wrong)

    def agree(self, first: Candidate, second: Candidate) -> bool:
        """Allows floats to differ as they do when a fitted constant gives way to the exact one."""
        one, other = self.reading(first).behaviour, self.reading(second).behaviour
        if one == other or self.reader.result != FLOAT:
            return one == other
        return all(
            isinstance(a, str) and isinstance(b, str) and math.isclose(float(a), float(b), rel_tol=SNAPPED)
            for a, b in zip(one, other, strict=True)
            if a != b
        )

    def is_plain(self, fit: Candidate) -> bool:
        """Says whether a fit's nodes are about as likely as those of the corpus's programs."""
        length = self.reading(fit).length
        return length.structure <= PLAIN_BITS_PER_NODE * BIT * length.nodes

    def chances(self, fits: Iterable[Candidate]) -> dict[Candidate, float]:
        """Gives the likeliest fit of each behaviour, the likeliest first, with its share of their chance."""
        distinct: dict[object, Candidate] = {}
        for fit in sorted(fits, key=self._unlikelihood):
            if self.reader.result != FLOAT or not any(self.agree(fit, each) for each in distinct.values()):
                distinct.setdefault(self.reading(fit).behaviour, fit)
        least = min(map(self._unlikelihood, distinct.values()))
        weights = {fit: 2 ** max(least - self._unlikelihood(fit), -LEAST_CHANCE) for fit in distinct.values()}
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
        return self._estimate(best, fits)

    def base_confidence(self, best: Candidate, fits: Sequence[Candidate]) -> float:
        """Gives the confidence as if no input were odd, for a caller that judges each input by itself."""
        if best.wrong or self._leaves_no_input:
            return self.confidence(best, fits)
        return _chance(self.features_of(self._likeliest_form(best, fits), fits) | dict.fromkeys(ODDITIES, 0))

    def slip(self, candidates: Sequence[Candidate], fit: Candidate | None) -> Candidate | None:
        """Finds a near fit, wrong on just one example of many, that is far likelier than any fit."""
        near = [each for each in candidates if each.wrong == 1]
        if not near or len(self._problem.examples) < FEWEST_FOR_A_SLIP:
            return None
        likeliest = min(near, key=self._unlikelihood)
        if fit and self._unlikelihood(fit) - self._unlikelihood(likeliest) < SLIP_BITS:
            return None
        return likeliest if self._estimate(likeliest, near) >= SURE else None

    def _estimate(self, best: Candidate, fits: Sequence[Candidate]) -> float:
        form = self._likeliest_form(best, fits)
        return min(_chance(self.features_of(form, fits)), self._ceiling(form, fits))

    def _likeliest_form(self, best: Candidate, fits: Sequence[Candidate]) -> Candidate:
        return min((each for each in (best, *fits) if self.agree(each, best)), key=self._unlikelihood)

    def _ceiling(self, best: Candidate, fits: Sequence[Candidate]) -> float:
        """Bounds the confidence by the best fit's share of the chance, among fits that cannot both be right.

        It stays just under that share, so that a toss-up never reaches a half. With few examples, a rival
        that is as short and nearly as likely makes a toss-up too, however seldom the probes tell it apart.
        """
        chances = self.chances([best, *fits])
        own = sum(chance for fit, chance in chances.items() if not self._conflict(fit, best))
        least = NEARLY * max(chance for fit, chance in chances.items() if self.agree(fit, best))
        is_tied = any(chance > least and self._is_peer(fit, best) for fit, chance in chances.items())
        return max(0, round(min(own, 1 / 2 if is_tied else 1) - LAST_PLACE, DECIMALS))

    def _is_peer(self, rival: Candidate, best: Candidate) -> bool:
        is_as_short = self.reading(rival).length.nodes <= self.reading(best).length.nodes
        is_scant = len(self._problem.examples) <= FEW_EXAMPLES and not self.reader.inputs
        return is_as_short and is_scant and self._share_apart(rival, best) > 0

    def _share_apart(self, first: Candidate, second: Candidate) -> float:
        """Gives the share of the probes on which two fits both give results, and those differ."""
        if self.agree(first, second):
            return 0
        pairs = [*zip(self.reading(first).behaviour, self.reading(second).behaviour, strict=True)]
        return sum(a != b and Failed not in (a, b) for a, b in pairs) / len(pairs)

    def _conflict(self, first: Candidate, second: Candidate) -> bool:
        """Says whether two fits differ on an input, or without inputs give other results on many probes."""
        if given := len(self.reader.inputs):
            one, other = (self.reading(each).behaviour[:given] for each in (first, second))
            return one != other and not self.agree(first, second)
        return self._share_apart(first, second) >= CONFLICTING

    def features_of_fit(self, fit: Candidate) -> Features:
        reading = self.reading(fit)
        return (
            features.of_fit(reading) | self._conduct.of_fit(reading) | features.of_stage(fit.stage, reading)
        )

    def features_of(self, best: Candidate, fits: Sequence[Candidate]) -> Features:
        reading, chances = self.reading(best), self.chances([best, *fits])
        own = next(fit for fit in chances if self.agree(fit, best))
        by_behaviour = {self.reading(best if x is own else x).behaviour: p for x, p in chances.items()}
        is_transformed = best.stage in TRANSFORMING_STAGES
        scarcity = min(1, ROWS_FOR_CASES / len(self._problem.examples))
        return {
            **self._of_examples,
            "transformed rows": is_transformed * self._of_examples["log rows"],
            "transformed evidence": is_transformed * self._of_examples["log evidence"],
            "untransformed cases": (not is_transformed and best.stage != RULES_STAGE)
            * min(reading.cases, 3)
            * scarcity,
            **features.of_support(reading, self.reader.rows, self._of_examples["log evidence"]),
            **features.of_best(reading, self.reader.rows, [spoilt for _, spoilt in self.mutants(best)]),
            **self._conduct.of_fit(reading),
            **features.of_stage(best.stage, reading),
            **features.of_rivals(reading, by_behaviour),
        }

    @cached_property
    def _of_examples(self) -> Features:
        return features.of_examples(self._problem, self.reader) | self._conduct.of_problem()

    @cached_property
    def _conduct(self) -> Conduct:
        return Conduct(self.reader)

    @cached_property
    def _leaves_no_input(self) -> bool:
        """Says whether the examples have every input that there is, as a table of truths may."""
        size, examples = math.prod(map(domain_size, self.reader.types)), self._problem.examples
        is_small = size <= len(examples) and not self._problem.form.function.scheme.parameters
        return is_small and len({key_of(row.arguments) for row in examples}) == size
