"""Montana's experiments as `examples/` has them, run with a given seed and checked on fresh inputs."""

import resource
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from stlisp.diagnostics import Error
from stlisp.search.grammar.expressions import head, items
from stlisp.session import Session
from stlisp.syntax.printer import flat
from stlisp.syntax.reader import as_source, load, read

EXAMPLES = Path(__file__).parents[2] / "examples"
EVALUATIONS = 600_000
PAPERS_PARAMETERS = (":population", ":parent-scalar", ":initial-depth", ":max-depth")

FRESH_INPUTS = """
(define letters "abcdefghijklm")
(define (randoms count) (map (lambda (_) (random-normal)) (range 0 count)))
(define (random-rows rows columns) (map (lambda (_) (randoms columns)) (range 0 rows)))
(define (near? u v)
  (let ((gap (vector-subtract u v))) (<= (dot-product gap gap) (* 1e-12 (dot-product v v)))))
(define (positive-definite m) (mat-mat-mult (matrix-transpose m) m))
(define (is-nth? f place)
  (all? (lambda (n) (= (try (Some (f n letters)) (Bad-List-Element None))
                       (if (< (place n) 13) (Some (nth (place n) letters)) None)))
        (range 0 20)))
"""
LEAST_SQUARES = """
(let ((a (the (Matrix 9 4) (list->matrix (random-rows 9 4)))) (b (list->vector (randoms 9))))
  (near? (mat-vec-mult (positive-definite a) (NAME a b)) (mat-vec-mult (matrix-transpose a) b)))
"""
KALMAN = """
(let ((a (the (Matrix 5 5) (list->matrix (random-rows 5 5))))
      (c (the (Matrix 3 5) (list->matrix (random-rows 3 5))))
      (r (positive-definite (the (Matrix 8 3) (list->matrix (random-rows 8 3)))))
      (p (positive-definite (the (Matrix 12 5) (list->matrix (random-rows 12 5)))))
      (y (list->vector (randoms 3)))
      (x (list->vector (randoms 5))))
  (near? (NAME a c r p y x) (equation-7 a c r p y x)))
"""
MAPCAR = "(all? (lambda (n) (= (NAME (range 0 n) show) (map show (range 0 n)))) (range 0 70))"
NTH_2 = "(is-nth? NAME (lambda (n) (max 0 (- n 1))))"


class Experiment(NamedTuple):
    file: str
    function: str
    check: str  # true if the function is right on inputs that the search never saw
    paper: str
    strategy: str = "montana"


EXPERIMENTS = {
    "least-squares-1": Experiment("least-squares.stl", "least-squares", LEAST_SQUARES, "10, within 50"),
    "least-squares-2": Experiment("least-squares.stl", "least-squares-2", LEAST_SQUARES, "10, within 2,000"),
    "kalman": Experiment("kalman.stl", "kalman", KALMAN, "10, 92,800"),
    "nth-1": Experiment("nth.stl", "nth-1", "(is-nth? NAME (lambda (n) n))", "10, 1,335"),
    "nth-2": Experiment("nth.stl", "nth-2", NTH_2, "10, 2,435"),
    "nth-2-random": Experiment("nth.stl", "nth-2", NTH_2, "2 of 2, 54,900", "random"),
    "nth-3": Experiment(
        "nth.stl", "nth-3", "(is-nth? NAME (lambda (n) (max 0 (min 12 (- n 1)))))", "9, 35,280"
    ),
    "mapcar": Experiment("mapcar.stl", "mapcar", MAPCAR, "8, 204,000"),
}


class Outcome(NamedTuple):
    solved: bool
    evaluations: int
    cpu_seconds: float  # of the whole evolve: set-up, search and simplifier


def cpu_seconds() -> float:
    """Counts the processes that compile native code too, once they have ended."""
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def _texts(experiment: Experiment, changes: dict[str, object]) -> tuple[str, str]:
    """The example's definitions, and its evolve with some options changed or, by None, left out."""
    forms = read(load(EXAMPLES / experiment.file))
    definitions = [flat(form) for form in forms if head(form) in ("define", "define-record")]
    evolve = next(items(f) for f in forms if head(f) == "evolve" and head(items(f)[1]) == experiment.function)
    written = list(map(flat, evolve))
    options = dict(zip(written[4::2], written[5::2], strict=True)) | changes
    words = [*written[:4], *(f"{name} {value}" for name, value in options.items() if value is not None)]
    return "\n".join(definitions), f"({' '.join(words)})"


def run(experiment: Experiment, seed: int, evaluations: int = EVALUATIONS) -> Outcome:
    changes = {":seed": seed, ":evaluations": evaluations, ":strategy": experiment.strategy, ":workers": 1}
    if experiment.strategy == "random":
        changes[":parent-scalar"] = None
    if experiment.strategy == "auto":
        changes |= dict.fromkeys(PAPERS_PARAMETERS)
    definitions, evolve = _texts(experiment, changes)
    session = Session()
    session.execute(as_source(definitions + FRESH_INPUTS, experiment.file))
    began, solved = cpu_seconds(), False
    try:
        session.execute(as_source(evolve, experiment.file))
    except Error:
        if session.last_search is None:
            raise
    seconds = cpu_seconds() - began
    with suppress(Error):
        solved = session.execute(
            as_source(experiment.check.replace("NAME", experiment.function), "check")
        ).value()
    return Outcome(solved, session.last_search.progress().evaluations, seconds)
