"""Lists the ways to learn from a table: `fill`, `learn`, `evolve` and the estimators."""

import inspect
import io
from collections.abc import Callable
from functools import partial
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.integrate import odeint
from workloads.interfaces import Interface, Workload, command, in_the_repl

import stlisp
from stlisp.sklearn import Classifier, Regressor

PATH, TARGET, EVALUATIONS = "table.csv", "result", 5_000
RULES = 200  # evaluations, each of which builds a whole rule
TYPES = {"f": "Float", "b": "Bool", "O": "String"}
HINTS = {"Float": float, "Bool": bool, "String": str}
TOWNS = ["Leeds", "York", "Bath", "Hull", "Derby", "Exeter", "Truro"]


class Table(NamedTuple):
    """Holds a frame that is also in the file `PATH`, and the types of the columns that a function takes."""

    frame: pd.DataFrame
    types: dict[str, str]
    result: str

    @classmethod
    def of(cls, columns: dict[str, object], result: object, **others: object) -> "Table":
        frame = pd.DataFrame({**columns, TARGET: result, **others})
        frame.to_csv(PATH, index=False)
        types = {name: TYPES[frame[name].dtype.kind] for name in (*columns, TARGET)}
        return cls(frame, types, types.pop(TARGET))

    def form(self, options: str) -> str:
        arguments = " ".join(f"({name} {kind})" for name, kind in self.types.items())
        return f'(evolve (f {arguments}) -> {self.result} {options} :target "{TARGET}")'

    def evolve(self, **options: object) -> stlisp.Function:
        def f(): ...

        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        f.__signature__ = inspect.Signature([inspect.Parameter(name, kind) for name in self.types])
        f.__annotations__ = {
            name: HINTS[each] for name, each in (self.types | {"return": self.result}).items()
        }
        return stlisp.evolve(f, target=TARGET, **options)


def bookings(rows: int, typed: int = 5, spare: int = 0) -> Table:
    """A line such as `York/2023-04-17/#48213` is to become `17 Apr, YORK`."""
    chance = np.random.default_rng(0)
    towns, numbers = chance.choice(TOWNS, rows), chance.integers(10**6, size=(1 + spare, rows))
    days = pd.to_datetime(chance.integers(18_000, 20_000, rows), unit="D")
    lines = [f"{town}/{day:%Y-%m-%d}/#{n}" for town, day, n in zip(towns, days, numbers[0], strict=True)]
    cells = [f"{day:%d %b}, {town.upper()}" for town, day in zip(towns[:typed], days, strict=False)]
    others = {f"code{at}": [f"K{n:x}" for n in each] for at, each in enumerate(numbers[1:])}
    return Table.of({"line": lines, **others}, cells + [None] * (rows - typed))


def hyphenated(rows: int) -> Table:
    """The three examples leave it open what to do with a later row's second hyphen."""
    chance = np.random.default_rng(0)
    counts = [2, 2, 2, *chance.integers(2, 4, rows - 3)]
    codes = ["-".join(f"{n:x}" for n in chance.integers(256, 10**6, count)) for count in counts]
    return Table.of({"code": codes}, [code.split("-")[1] for code in codes[:3]] + [None] * (rows - 3))


def correct_by_command(table: Table) -> None:
    with patch("sys.stdin", io.StringIO("\n")):  # which takes the first guess
        command("fill", PATH, "--target", TARGET, "--ask")


def correct_in_the_repl(table: Table) -> None:
    in_the_repl([table.form(f':examples "{PATH}" :confidence 0'), ":ask", ':example ("a1-b2-c3" => "b2-c3")'])


def correct_in_python(table: Table) -> None:
    f = table.evolve(examples=table.frame, confidence=0)
    f.doubts()
    f.refine([("a1-b2-c3", "b2-c3")])


def fill_in_python(table: Table) -> None:
    f = table.evolve(examples=table.frame, confidence=0)
    f.map(table.frame), f.doubts()


FILLING: dict[str, Interface] = {
    "Command": lambda _: command("fill", PATH, "--target", TARGET),
    "REPL": lambda table: in_the_repl([table.form(f':examples "{PATH}" :confidence 0')]),
    "Python": fill_in_python,
}
CORRECTING = {"Command": correct_by_command, "REPL": correct_in_the_repl, "Python": correct_in_python}


def measured(law: Callable[..., np.ndarray], rows: int, columns: int = 3, wild: float = 0) -> Table:
    """The law takes the first three columns. Its noise is 2%, and a share of `wild` rows are far off."""
    chance = np.random.default_rng(0)
    x = chance.uniform(1, 5, (columns, rows)).round(3)
    exact = law(*x[:3])
    noisy = exact * (1 + 0.02 * chance.standard_normal(rows)) * np.where(chance.random(rows) < wild, 3, 1)
    return Table.of({f"x{at}": each for at, each in enumerate(x)}, noisy.round(4))


def drag(density: np.ndarray, speed: np.ndarray, area: np.ndarray) -> np.ndarray:
    return 0.47 * density * speed**2 * area + 3.1 * speed


def tariff(base: np.ndarray, use: np.ndarray, _: np.ndarray) -> np.ndarray:
    return base + 4 * np.maximum(use - 2.5, 0)


def with_errors(rows: int) -> Table:
    table = measured(drag, rows)
    return Table.of(dict(table.frame[[*table.types]]), table.frame[TARGET], error=table.frame[TARGET] / 50)


def applicants(rows: int, columns: int = 5) -> Table:
    """The class is rare, and has no crisp rule."""
    chance = np.random.default_rng(0)
    x = chance.standard_normal((columns, rows)).round(2)
    risk = x[0] - 0.8 * x[1] + 1.5 * (x[2] > 0.5) + chance.logistic(size=rows) / 2
    return Table.of({f"x{at}": each for at, each in enumerate(x)}, risk > 2)


def fitting(
    flags: str = "", options: str = "", after: str = "", budget: int = EVALUATIONS, **keywords: object
) -> dict[str, Interface]:
    """Learns the target, with these options in each interface's words. `after` has commands for the REPL."""

    def estimate(table: Table) -> None:
        frame, is_rule = table.frame, table.result == "Bool"
        given = {name: value for name, value in keywords.items() if name != "sigma"}
        model = (Classifier if is_rule else Regressor)(evaluations=budget, options=given)
        weights = frame[keywords["sigma"]] ** -2 if "sigma" in keywords else None
        model.fit(inputs := frame[[*table.types]], frame[TARGET], sample_weight=weights)
        (model.predict_proba if is_rule else model.predict)(inputs)

    return {
        "Command": lambda _: command(
            "learn", PATH, *f"--target {TARGET} --evaluations {budget} {flags}".split()
        ),
        "REPL": lambda table: in_the_repl(
            [table.form(f':data "{PATH}" :evaluations {budget} {options}'), *after.splitlines()]
        ),
        "Python": lambda table: table.evolve(data=table.frame, evaluations=budget, **keywords),
        "Estimator": estimate,
    }


def predicting(rows: int) -> tuple[Regressor, Classifier, pd.DataFrame, pd.DataFrame]:
    models = []
    for model, table in ((Regressor(), measured(drag, 300)), (Classifier(), applicants(300))):
        models.append(
            model.set_params(evaluations=RULES).fit(table.frame[[*table.types]], table.frame[TARGET])
        )
    return *models, *(table.frame[[*table.types]] for table in (measured(drag, rows), applicants(rows)))


def predict(given: tuple[Regressor, Classifier, pd.DataFrame, pd.DataFrame]) -> None:
    formula, rule, measures, people = given
    formula.predict(measures), rule.predict(people), rule.predict_proba(people)


def two_results(rows: int) -> str:
    return f"""
    (define (row _)
      (let ((a (+ 1 (random))) (b (+ 1 (random))))
        (tuple a b (tuple (+ (* 1.3 a a b) (* 0.01 (random-normal))) (/ a (+ b 2))))))
    (evolve (f (a Float) (b Float)) -> (Tuple Float Float)
      :data (tabulate row {rows}) :evaluations {EVALUATIONS})"""


def outbreak(rows: int) -> None:
    def rates(state: np.ndarray, _: float) -> list[float]:
        well, ill = state
        return [0.05 - 0.9 * well * ill, 0.9 * well * ill - 0.3 * ill]

    days = np.linspace(0, 40, rows)
    states = odeint(rates, [1, 0.05], days) * (1 + 0.01 * np.random.default_rng(0).standard_normal((rows, 2)))
    pd.DataFrame({"day": days, "well": states[:, 0], "ill": states[:, 1]}).round(5).to_csv(PATH, index=False)


UNITS = ["x0=kg/m^3", "x1=m/s", "x2=m^2", "result=N"]
WITH_UNITS = fitting(
    " ".join(f"--units {each}" for each in UNITS), f""":units ["{'" "'.join(UNITS)}"]""", units=UNITS
)
SKETCH = "(+ (* ? x0 x1 x1 x2) (* ? x1))"
SKETCHED = fitting("", f":sketch {SKETCH}", sketch=SKETCH)
del SKETCHED["Command"]

WORKLOADS = [
    Workload("Filling: rows", 10_000, bookings, FILLING),
    Workload("Filling: examples", 50, lambda n: bookings(1_000, typed=n), FILLING),
    Workload("Filling: spare columns", 2, lambda n: bookings(1_000, spare=n), FILLING),
    Workload("A question and a correction: rows", 2_000, hyphenated, CORRECTING),
    Workload(
        "A formula, with its report: rows", 2_000, partial(measured, drag), fitting(after=":front\n:formula")
    ),
    Workload("A formula: columns", 4, partial(measured, drag, 300), fitting()),
    Workload("A formula with outliers: rows", 500, partial(measured, drag, wild=0.05), fitting()),
    Workload("A formula in pieces: rows", 500, partial(measured, tariff), fitting()),
    Workload(
        "A formula with known errors: rows",
        500,
        with_errors,
        fitting("--sigma error", ':sigma "error"', sigma="error"),
    ),
    Workload("A formula with units: rows", 500, partial(measured, drag), WITH_UNITS),
    Workload("A formula from a sketch: rows", 500, partial(measured, drag), SKETCHED),
    Workload("A formula of two results: rows", 500, two_results),
    Workload(
        "Differential equations: rows",
        200,
        outbreak,
        {"Command": lambda _: command("learn", PATH, "--ode", "day")},
    ),
    Workload("A rule, with probabilities: rows", 2_000, applicants, fitting("--chance true", budget=RULES)),
    Workload(
        "Predicting numbers, classes and probabilities: rows", 20_000, predicting, {"Estimator": predict}
    ),
    Workload("A rule: columns", 5, partial(applicants, 1_000), fitting(budget=RULES)),
]
