"""Montana's equation 8, the Kalman filter's covariance update: from examples, and from tracking error."""

import time
from pathlib import Path

import numpy as np

import stlisp
from stlisp.progress.notation import formula_or_source
from stlisp.session import Session
from stlisp.syntax.printer import flat
from stlisp.syntax.reader import as_source, load, read, read_text

HEADER = """(rate (a (Matrix n n)) (b (Matrix n m)) (c (Matrix k n))
  (p (Matrix n n)) (q (Matrix m m)) (r (Matrix k k))) -> (Matrix n n)"""
TRACKING = Path(__file__).with_name("tracking.stl")
SYSTEM = Path(__file__).parents[2] / "examples" / "kalman.stl"
EXAMPLES = 8
SECONDS = 30
TRACKING_EVALUATIONS = 100_000
OTHER_SIZES = (5, 3, 4), (2, 1, 1), (4, 4, 2)


def arguments(random: np.random.Generator, n: int, k: int, m: int) -> list[np.ndarray]:
    roots = (random.normal(size=(size, size)) for size in (n, m, k))
    covariances = [root @ root.T + np.eye(len(root)) for root in roots]
    return [*(random.normal(size=shape) for shape in ((n, n), (n, m), (k, n))), *covariances]


def equation_8(a, b, c, p, q, r) -> np.ndarray:
    return a @ p + p @ a.T - p @ c.T @ np.linalg.inv(r) @ c @ p + b @ q @ b.T


def is_equation_8(function, random: np.random.Generator) -> bool:
    trials = [arguments(random, *sizes) for sizes in OTHER_SIZES]
    try:
        return all(np.allclose(function(*each), equation_8(*each), rtol=1e-8) for each in trials)
    except stlisp.Error:
        return False


def written(matrix: np.ndarray) -> str:
    return "(matrix " + " ".join(f"[{' '.join(map(repr, row))}]" for row in matrix.tolist()) + ")"


def formula(learned: stlisp.Function) -> str:
    """Writes a learned `rate` as mathematics. That needs its types, so it is read as an `evolve`'s body."""
    example = f"({'(matrix [1]) ' * 6}=> (matrix [2]))"
    (evolve,) = Session().check(as_source(f"(evolve {HEADER} :examples [{example}])", "rate"))
    return formula_or_source(evolve, read_text(learned.source)[0].items[-1])


def from_examples(seeds: int) -> None:
    for seed in range(seeds):
        random, session = np.random.default_rng(seed), stlisp.Session()
        rows = [arguments(random, 3, 2, 2) for _ in range(EXAMPLES)]
        text = " ".join(f"({' '.join(map(written, row))} => {written(equation_8(*row))})" for row in rows)
        cpu = time.process_time()
        try:
            session.eval(f"(evolve {HEADER} :examples [{text}] :seconds {SECONDS} :seed {seed} :workers 1)")
        except stlisp.Error:
            print(f"seed {seed}: not found")
            continue
        cpu, report = time.process_time() - cpu, session["rate"].report
        verdict = "right" if is_equation_8(session["rate"], random) else "wrong"
        times = f"{report.seconds:.2f} s ({cpu:.2f} s of CPU)"
        print(f"seed {seed}: {times}, size {report.size}, {verdict} at other dimensions")
        print("  " + formula(session["rate"]), flush=True)


def tracking_session() -> stlisp.Session:
    """With the definitions of the example, a second track called `fresh`, and the score."""
    session = stlisp.Session()
    texts = [flat(datum) for datum in read(load(SYSTEM))]
    session.eval(" ".join(text for text in texts if text.startswith("(define")))
    session.eval(next(text for text in texts if text.startswith("(define track ")).replace("track", "fresh"))
    session.load(TRACKING)
    return session


def from_tracking_error(seeds: int) -> None:
    for seed in range(seeds):
        session = tracking_session()
        session.eval(f"""(evolve {HEADER} :minimize (covariance-error track rate)
          :using (mat-mat-mult matrix-inverse matrix-transpose matrix-add matrix-subtract)
          :evaluations {TRACKING_EVALUATIONS} :seed {seed} :workers 1)""")
        learned, report = session["rate"], session["rate"].report
        for name in ("equation-8", "rate"):
            seen, fresh = (
                session.eval(f"(try (covariance-error {t} {name}) (_ +inf.0))") for t in ("track", "fresh")
            )
            print(f"seed {seed}: {name:10} scores {seen:.6f}, and {fresh:.6f} on a fresh track")
        verdict = "is" if is_equation_8(learned, np.random.default_rng(seed)) else "is not"
        print(f"  after {report.seconds:.0f} s, size {report.size}; it {verdict} equation 8:")
        print("  " + formula(learned), flush=True)
