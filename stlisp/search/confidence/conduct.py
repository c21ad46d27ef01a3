"""Measures how fits behave on the probes: where they fail, and how unlike the examples' their results are.

Only the problem's own inputs count towards the second, since an odd result is no surprise on a made-up one.
"""

import math
from collections.abc import Hashable, Sequence
from functools import cached_property

from stlisp.search.confidence import traits
from stlisp.search.confidence.features import Features
from stlisp.search.confidence.reading import FAILED, Answer, Reader, Reading
from stlisp.search.confidence.sampling import shapes_of
from stlisp.search.problem import Raises

MOST_ODDITIES = 7
# The features that a few odd inputs raise, though the fit may be right on all the others.
ODDITIES = "new input shapes", "input failures", "broken invariants", "new result shapes"


class Conduct:
    def __init__(self, reader: Reader) -> None:
        self._reader, self._given = reader, len(reader.inputs)
        self._features: dict[tuple[Hashable, ...], Features] = {}
        self._breaches: dict[tuple[int, Hashable], traits.Traits] = {}  # by an input's index and its result

    def of_problem(self) -> Features:
        strange = self._is_familiar.count(False) / self._given if self._given else 0
        return {
            "inputs": self._given / (len(self._reader.probes) or 1),
            "new input shapes": math.sqrt(strange),
        }

    def of_fit(self, reading: Reading) -> Features:
        if reading.behaviour not in self._features:
            self._features[reading.behaviour] = self._failures(reading.answers) | self._oddities(
                reading.answers
            )
        return self._features[reading.behaviour]

    def _failures(self, answers: Sequence[Answer]) -> Features:
        """A failure on an input of a new shape tells less, since that input may be a stray."""
        given, fails = self._given, [each is FAILED and not self._reader.may_fail for each in answers]
        return {
            "failures": math.sqrt(sum(fails[given:]) / (len(fails) or 1)),
            "input failures": math.sqrt(sum(fails[:given]) / (given or 1)),
            "fails on a known shape": given > 0 and any(map(min, fails, self._is_familiar)),
        }

    def _oddities(self, answers: Sequence[Answer]) -> Features:
        sound = {index: each for index, each in enumerate(answers[: self._given]) if each is not FAILED}
        broken = set[object]().union(*(self._broken(*pair) for pair in sound.items()))
        results = [(each.value,) for each in sound.values()]
        shapes = set(shapes_of([self._reader.result], results)) - self._result_shapes if results else set()
        return {
            "broken invariants": math.log2(1 + min(len(broken), MOST_ODDITIES)),
            "new result shapes": math.log2(1 + min(len(shapes), MOST_ODDITIES)),
        }

    def _broken(self, index: int, answer: Answer) -> traits.Traits:
        if (key := (index, answer.key)) not in self._breaches:
            self._breaches[key] = self._invariants - traits.of_result(
                self._reader.inputs[index], answer.value
            )
        return self._breaches[key]

    @cached_property
    def _invariants(self) -> traits.Traits:
        return traits.invariants(self._reader.rows)

    @cached_property
    def _result_shapes(self) -> set[str]:
        results = [(row.result,) for row in self._reader.rows if not isinstance(row.result, Raises)]
        return set(shapes_of([self._reader.result], results))

    @cached_property
    def _is_familiar(self) -> list[bool]:
        """Says of each input whether an example has its shape."""
        reader = self._reader
        known = set(shapes_of(reader.types, [row.arguments for row in reader.rows]))
        return [shape in known for shape in shapes_of(reader.types, reader.inputs)]
