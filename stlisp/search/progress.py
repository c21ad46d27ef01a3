"""Defines what a search tells those who watch it. Nothing here needs the machine."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from stlisp.syntax.datum import Datum

if TYPE_CHECKING:
    from numpy.typing import NDArray

RULES_STAGE = "rules"  # of the learner of rules
TOP_DOWN_STAGE = "top-down search"
TRANSFORMING_STAGES = "transformation", "variation"  # of the first choice of a pass, and of its others


@dataclass(frozen=True, eq=False)
class Candidate:
    """Holds a body that has been checked, compiled and scored as the source that it is."""

    body: Datum
    stage: str  # the part of the search that found it
    size: int
    depth: int
    literals: int
    wrong: int  # examples that do not hold
    miss: float  # how far off they are; 0 only if none is wrong
    loss: float  # the objective, smaller being better; 0 without one, infinite for a failure
    score: float  # as the user reads it: the objective, or without one the share of examples wrong
    holdout_score: float | None
    passed: int = 0  # the inputs on which an oracle has tried it, if it was right on all
    is_refuted: bool = False  # whether it fits the rows, and is wrong only for the oracle
    growth: int = 0  # under `:like`, the k for which it takes about n^k steps
    draws: int = 0  # the fresh draws of a noisy score on which it was tested
    standard_error: float = 0.0  # of its mean on those
    objectives: tuple[float, ...] = ()  # the losses of a score that is a tuple; `loss` is their sum


class Estimate(NamedTuple):
    """Holds one constant of a formula: as it is written, and as it is fitted, with its standard error."""

    written: float
    value: float
    error: float


class Units(NamedTuple):
    """Says how the units of a formula's inputs and result were read, by their names."""

    read: list[tuple[str, str]]
    unknown: list[tuple[str, str]]  # what stood in brackets after a column's name, and is no unit
    of_constants: list[tuple[float, str]]


class Appraisal(NamedTuple):
    """Says how sure a formula is. Its errors are mean squares, from cross-validation."""

    noise: str  # exact, rounding, absolute or relative
    noise_size: float  # a standard deviation, which for relative noise is a share of the result
    outliers: list[int]  # rows, as the harness numbers them
    estimates: list[Estimate]
    rivals: list[Candidate]  # formulas that the rows cannot tell from it
    error: float
    error_without_outliers: float
    units: Units


class Point(NamedTuple):
    """Describes the best program at one moment, and the population's means where there is a population."""

    generation: int
    evaluations: int
    seconds: float
    score: float
    size: int
    depth: int
    mean_size: float | None
    mean_depth: float | None


class Census(NamedTuple):
    """Holds a number for each member of a population."""

    misses: "NDArray[Any]"
    losses: "NDArray[Any]"
    sizes: "NDArray[Any]"
    depths: "NDArray[Any]"
    leader: Datum | None = None  # the best body, where the archive may not have heard of it yet


class Generation(NamedTuple):
    """Holds a line of a `:log`. A spread is an interquartile range. None is for want of a population."""

    generation: int
    evaluations: int
    seconds: float
    best_score: float
    median_score: float | None
    score_spread: float | None
    best_size: int
    median_size: float | None
    size_spread: float | None
    best_depth: int
    median_depth: float | None
    depth_spread: float | None
    diversity: float | None  # the number of different scores, over the number of members
    program: str


@dataclass(frozen=True)
class Progress:
    name: str
    stage: str
    best: Candidate | None
    examples: int
    maximize: bool
    goal: float | None
    evaluations: int
    generations: int
    seconds: float
    spent: float  # the share of the budget, from 0 to 1
    history: tuple[Point, ...]
    confidence: float | None = None  # of the best, once the search has ended


@dataclass(frozen=True)
class Report:
    """Holds the fields of `(report f)`."""

    score: float
    holdout_score: float | None
    evaluations: int
    generations: int
    seconds: float
    size: int
    depth: int
    seed: int
    stage: str
    confidence: float | None = None  # None unless examples alone specify the function
    passed: int = 0
    objectives: tuple[float, ...] = ()  # the parts of a score that is a tuple


def confidence_text(confidence: float) -> str:
    """Rounds down, so that a confidence never seems to reach a threshold that it misses."""
    return f"{round(1000 * confidence) // 10 / 100:.2f}"


class Observer(Protocol):
    """Watches a search. It is called only on the thread that started the search."""

    def update(self, progress: Progress) -> None:
        """Hears how the search stands, about ten times a second."""

    def finish(self, progress: Progress) -> None:
        """Hears of the search's end, once, however it ends, and before any note."""

    def note(self, text: str) -> None:
        """Leaves something on the screen, such as the `:evaluations` that repeats the run."""

    def warn(self, text: str) -> None:
        """Shows a note that matters even to someone who has not asked for progress."""


class Silent:
    def update(self, progress: Progress) -> None:
        pass

    def finish(self, progress: Progress) -> None:
        pass

    def note(self, text: str) -> None:
        pass

    def warn(self, text: str) -> None:
        self.note(text)
