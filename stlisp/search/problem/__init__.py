"""Defines the problem, an `evolve` form with its rows and numbers evaluated: all that a strategy is told."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from stlisp.diagnostics import Span
from stlisp.machine.values import Value
from stlisp.search.progress import Candidate
from stlisp.syntax.datum import Datum
from stlisp.types.evolve import Evolve
from stlisp.types.needs import calls_python
from stlisp.types.options import STRATEGIES
from stlisp.types.terms import Parameter, Type, substitute

RESULT = "the result"  # among the names of arguments and fields, none of which has a space


@dataclass(frozen=True)
class Raises:
    """Stands as the result of a row that must raise this `Error`."""

    error: Any


class Row(NamedTuple):
    """Holds values as `machine.values` decodes them, at the types of `Problem.instances[instance]`."""

    arguments: tuple[Any, ...]
    result: Any
    instance: int = 0
    weight: float = 1.0  # finite and positive; only its ratio to the other rows' matters


def weights_of(rows: Sequence[Row]) -> NDArray[np.float64]:
    """Returns the rows' weights, scaled so that their mean is 1."""
    weights = np.fromiter((row.weight for row in rows), np.float64, len(rows))
    if len(rows):
        weights /= weights.max()  # so that the sum cannot overflow
        weights /= weights.mean()
    return weights


@dataclass(frozen=True)
class Settings:
    """Holds the options that are numbers, texts or choices. None leaves the value to the strategy."""

    target: str | None = None
    holdout: float | None = None
    tolerance: float = 1e-6
    confidence: float = 0.5
    goal: float | None = None  # an `int` only if no float equals it
    seconds: float | None = None
    evaluations: int | None = None
    generations: int | None = None
    seed: int = 0
    step_limit: int | None = None
    strategy: str = STRATEGIES[0]
    population: int | None = None
    parent_scalar: float | None = None
    initial_depth: int | None = None
    mutation_depth: int | None = None
    max_depth: int | None = None
    min_depth: int | None = None
    parsimony: float = 0.0
    depth_control: str = "depth"
    workers: int | None = None
    cluster: str | None = None
    checkpoint: Path | None = None
    log: Path | None = None
    units: Sequence[str] = ()


class Oracle(Protocol):
    """Stands for a `:like` reference or an `:ensures` property. It has a machine of its own."""

    @property
    def literals(self) -> Sequence[Value]:
        """Gives the numbers, characters and texts that are written in it."""

    def results(self, inputs: Sequence[tuple[Value, ...]]) -> list[Value | None]:
        """Gives the result for any inputs at `instances[0]`, or None where it knows of no one result."""

    def examined(self, candidate: Candidate, growth_limit: float) -> Candidate:
        """Tests a fit on fresh inputs. It comes back wrong if it fails one, or if its growth is too steep."""

    def complaint(self, body: Datum) -> str | None:
        """Words a counterexample to a program, if it has one."""


@dataclass(frozen=True, eq=False)
class Problem:
    """There are `examples`, an objective (`data` or `form.fitness`, never both), or both of those.

    With an `oracle`, a strategy is given rows that came from it, and only the driver's problem may have none.
    """

    form: Evolve
    settings: Settings
    examples: Sequence[Row]
    data: Sequence[Row]  # the rows to fit, without those held out
    holdout: Sequence[Row]
    instances: Sequence[Mapping[Parameter, Type]]  # the types at which the rows use the signature
    step_limit: int  # for one call of a candidate
    # The arguments that the function is meant for, at `instances[0]`. A search reads only a sample of them.
    inputs: Sequence[tuple[Value, ...]] = ()
    previous: Datum | None = None  # the body that a correction replaces
    is_corrected: bool = False  # whether the examples are no longer those of `form`
    has_spare_arguments: bool = False  # whether nobody chose them, so that it is no fault to ignore one
    places: Sequence[Span | str | None] = ()  # of the examples: in the source, or as "a.csv, row 7"
    units: Mapping[str, str] = field(default_factory=dict)  # of arguments, fields and `RESULT`, as written
    oracle: Oracle | None = None
    growth_limit: float = math.inf  # which a fit's `growth` must be under, once a slow one has been found
    draws: range = range(0)  # the random states over which a noisy score is averaged

    @cached_property
    def weights(self) -> NDArray[np.float64]:
        """Returns the weight of each row of `data`. Their mean is 1, and without `:weights` so is each."""
        return weights_of(self.data)

    @cached_property
    def main_instance(self) -> int:
        """Returns the instance of the inputs, or without them that of most examples."""
        if self.inputs or self.oracle:
            return 0
        return Counter(row.instance for row in self.examples).most_common(1)[0][0]

    @cached_property
    def threads(self) -> int | None:
        """Returns None for one on each core. Only `:workers` says that Python code is safe on several."""
        return self.settings.workers or (1 if calls_python(self.form) else None)

    @property
    def has_only_examples(self) -> bool:
        return bool(self.examples) and not self.data and self.form.fitness is None

    @property
    def rests_on_examples(self) -> bool:
        """Says whether the user's examples are all the evidence, so that a fit may be a coincidence."""
        return self.has_only_examples and self.oracle is None

    @property
    def is_judged(self) -> bool:
        """Says whether the likeliest fit wins. Without an oracle, it is bound only if it is likely enough."""
        return self.has_only_examples and self.settings.strategy == STRATEGIES[0]

    def types_of(self, row: Row) -> tuple[Type, ...]:
        """Returns the types of the row's arguments, then that of its result."""
        signature = (*(argument.type for argument in self.form.arguments), self.form.result)
        return tuple(substitute(part, self.instances[row.instance]) for part in signature)
