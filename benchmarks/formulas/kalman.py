"""Montana's equation 8, the Kalman filter's covariance update: from examples, and from tracking error."""

import time
from pathlib import Path

import numpy as np

import stlisp
from stlisp.progress.notation import formula_or_source
from stlisp.search.problem.from_form import problem_from
from stlisp.session import Session
from stlisp.syntax.reader import as_source, read_text

HEADER = """(rate (a (Matrix n n)) (b (Matrix n m)) (c (Matrix k n))
  (p (Matrix n n)) (q (Matrix m m)) (r (Matrix k k))) -> (Matrix n n)"""
TRACKING = Path(__file__).with_name("tracking.stl")
EXAMPLES = 8
SECONDS = 30
BLOCKS = "(mat-mat-mult matrix-inverse matrix-transpose matrix-add matrix-subtract)"
SUM = "(matrix-subtract (matrix-add (matrix-add {} {}) {}) {})"
TERMS = {
    "A P": "(mat-mat-mult a p)",
    "P A'": "(mat-mat-mult p (matrix-transpose a))",
    "B Q B'": "(sandwich b q)",
    "P C' R^-1 C P": "(sandwich (mat-mat-mult p (matrix-transpose c)) (matrix-inverse r))",
}
NEW_SYSTEMS = 10_000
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
    session = Session()
    (evolve,) = session.check(as_source(f"(evolve {HEADER} :examples [{example}])", "rate"))
    return formula_or_source(problem_from(evolve, session.compiler), read_text(learned.source)[0].items[-1])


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


def tracking_errors(session: stlisp.Session, function: str) -> np.ndarray:
    """On systems that no search has met, the same for every function."""
    error = f"(set-random-seed! (- i)) (try (log-tracking-error {function}) (_ +inf.0))"
    return np.array(session.eval(f"(map (lambda (i) {error}) (range 1 {NEW_SYSTEMS + 1}))"))


def track(title: str, seed: int, options: str, start: str = "") -> None:
    session, cpu = stlisp.Session(), time.process_time()
    session.load(TRACKING)
    session.eval(f"""(evolve {HEADER} :minimize (do {start} (log-tracking-error rate)) :using {BLOCKS}
                       {options} :seed {seed} :workers 1)""")
    best = tracking_errors(session, f"(lambda (a b c p q r) {SUM.format(*TERMS.values())})")
    excess = tracking_errors(session, "rate") - best
    verdict = "is" if is_equation_8(session["rate"], np.random.default_rng(seed)) else "is not"
    print(f"{title}, seed {seed}: {verdict} equation 8, after {time.process_time() - cpu:.0f} s of CPU")
    print(
        f"  {np.exp(np.median(excess)):.2f} times its median error; diverges on {np.isinf(excess).mean():.1%}"
    )
    print("  " + formula(session["rate"]), flush=True)


def from_tracking_error(seeds: int) -> None:
    for seed in range(seeds):
        track("One track", seed, ":evaluations 100000", f"(set-random-seed! {seed})")
        for missing in TERMS:
            sketch = SUM.format(*("?" if name == missing else term for name, term in TERMS.items()))
            track(f"Only {missing}", seed, f":sketch {sketch} :evaluations 300000")
        track("The whole", seed, ":evaluations 4000000")
