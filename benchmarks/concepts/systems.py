"""How many systems of differential equations `learn --ode` recovers from a noisy series, beside PySINDy."""

import io
import re
import tempfile
import time
import warnings
from collections.abc import Iterator
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
import pysindy
import sympy
from scipy.integrate import solve_ivp

from stlisp import cli

NAMES = "xyz"
NOISE = 0.01  # of each variable's standard deviation
TOLERANCE = 0.1  # of each constant
THRESHOLDS = np.geomspace(0.002, 2, 13)

# Each system's rates, first state, duration and rows. Both halves were listed before the search was written.
HALVES = {
    "tuning": {
        "logistic": ("0.8*x - 0.016*x^2", [2], 12, 100),
        "damped spring": ("y; -2*x - 0.3*y", [2, 0], 20, 300),
        "pendulum": ("y; -4.9*sin(x) - 0.2*y", [2.5, 0], 15, 300),
        "Lotka-Volterra": ("0.7*x - 0.5*x*y; 0.2*x*y - 0.6*y", [6, 1], 30, 300),
        "epidemic": ("-1.5*x*y; 1.5*x*y - 0.4*y", [0.99, 0.01], 20, 150),
        "Van der Pol": ("y; 2*y - x - 2*x^2*y", [0.5, 0], 25, 500),
        "Duffing": ("y; x - x^3 - 0.15*y", [2, 0], 30, 500),
        "Brusselator": ("1 - 4*x + x^2*y; 3*x - x^2*y", [1, 1], 20, 500),
        "Lorenz": ("10*y - 10*x; 28*x - y - x*z; x*y - 2.667*z", [-8, 7, 27], 10, 1000),
        "Rossler": ("-y - z; x + 0.2*y; 0.2 + x*z - 5.7*z", [5, -5, 0.1], 50, 1000),
    },
    "sealed": {
        "cooling": ("3.15 - 0.15*x", [90], 25, 60),
        "Gompertz": ("1.2*x - 0.3*x*log(x)", [1.5], 18, 100),
        "Michaelis-Menten": ("-2*x/(3 + x)", [12], 14, 100),
        "chain of decays": ("-0.9*x; 0.9*x - 0.3*y", [10, 0], 12, 100),
        "competition": ("x - 0.1*x^2 - 0.15*x*y; 0.6*y - 0.05*y^2 - 0.03*x*y", [1, 0.2], 25, 250),
        "cubic oscillator": ("-0.1*x^3 + 2*y^3; -2*x^3 - 0.1*y^3", [1.5, 0], 15, 600),
        "FitzHugh-Nagumo": ("x - 0.333*x^3 - y + 0.5; 0.08*x + 0.056 - 0.064*y", [-1, 1], 120, 600),
        "Selkov": ("-x + 0.08*y + x^2*y; 0.6 - 0.08*y - x^2*y", [1.5, 1.5], 40, 400),
        "Hopf": ("0.5*x - 2*y - x^3 - x*y^2; 2*x + 0.5*y - x^2*y - y^3", [0.05, 0], 20, 500),
        "Chen": ("35*y - 35*x; -7*x + 28*y - x*z; x*y - 3*z", [-10, 0, 37], 5, 1000),
    },
}


def constants(rate: Any) -> dict[Any, list[float]]:
    """Maps each term, with the numbers inside it masked, to its factor and those numbers."""
    found = {}
    for term in sympy.Add.make_args(sympy.expand(rate, deep=False)):
        factor, rest = term.as_coeff_Mul()
        inner = [each.as_coeff_Add()[0] for each in rest.atoms(sympy.Add)]
        shape = rest.replace(
            lambda each: each.is_Add, lambda each: each.as_coeff_Add()[1] + sympy.Symbol("k")
        )
        if factor:
            found[shape] = [float(factor), *map(float, inner)]
    return found


def is_recovered(found: list[Any], rates: list[Any]) -> bool:
    """Asks for exactly the true terms, with every constant close."""
    return all(
        ours.keys() == true.keys() and all(np.allclose(ours[key], true[key], TOLERANCE, 0) for key in true)
        for ours, true in zip(map(constants, found), map(constants, rates), strict=True)
    )


def learned(times: Any, states: Any) -> list[Any]:
    with tempfile.TemporaryDirectory() as folder:
        path, header = Path(folder, "series.csv"), ",".join(["t", *NAMES[: states.shape[1]]])
        np.savetxt(path, np.column_stack([times, states]), "%.9g", ",", header=header, comments="")
        with redirect_stdout(io.StringIO()) as output, redirect_stderr(io.StringIO()) as errors:
            if cli.run(["learn", str(path), "--ode", "t"]):
                raise SystemExit(errors.getvalue())
    return list(map(sympy.sympify, re.findall(r"(?m)^; \w' = (.*)", output.getvalue())))


def sindy(times: Any, states: Any, rates: list[Any]) -> Iterator[list[Any]]:
    """Gives PySINDy's systems at every threshold, from smoothed derivatives and from the weak form.

    Its library is the cubic polynomials, and any other term that the truth has.
    """
    symbols = sympy.symbols(list(NAMES[: len(rates)]))
    terms = {term.as_coeff_Mul()[1] for rate in rates for term in sympy.Add.make_args(rate)}
    terms = sorted(terms.union(sympy.itermonomials(symbols, 3)), key=str)
    functions = [sympy.lambdify(symbols, term) for term in terms]
    library = pysindy.CustomLibrary([_of_all(each, len(rates)) for each in functions])
    np.random.seed(0)  # the weak form draws its windows from this
    weak = pysindy.WeakPDELibrary(function_library=library, spatiotemporal_grid=times, K=200)
    smooth = pysindy.SmoothedFiniteDifference()
    for each in library, weak:
        for threshold in THRESHOLDS:
            model = pysindy.SINDy(pysindy.STLSQ(threshold, alpha=1e-6), each, smooth).fit(states, t=times)
            yield [sympy.Add(*(row * np.array(terms))) for row in model.coefficients()]


def _of_all(function: Any, count: int) -> Any:
    """PySINDy reads a function's arity from its code, and needs an array even of a constant."""
    return [
        lambda x: function(x) + 0 * x,
        lambda x, y: function(x, y) + 0 * x,
        lambda x, y, z: function(x, y, z) + 0 * x,
    ][count - 1]


def series(rates: list[Any], first: list[float], duration: float, rows: int) -> tuple[Any, Any]:
    slopes, times = sympy.lambdify([list(NAMES[: len(rates)])], rates), np.linspace(0, duration, rows)
    path = solve_ivp(
        lambda _, state: slopes(state), (0, duration), first, "DOP853", times, rtol=1e-10, atol=1e-12
    )
    return times, path.y.T


def main(half: str, draws: int) -> None:
    warnings.simplefilter("ignore")
    print(f"Recovered, of {draws} draws of the noise. PySINDy counts if any of its settings does it.")
    print(f"{'':<18}{'stlisp':>8}{'PySINDy':>9}{'seconds':>9}")
    for name, (text, *run) in HALVES[half].items():
        rates, results = list(map(sympy.sympify, text.split(";"))), []
        times, exact = series(rates, *run)
        for seed in range(draws):
            states = np.random.default_rng(seed).normal(exact, NOISE * exact.std(axis=0))
            began, found = time.process_time(), learned(times, states)
            seconds = time.process_time() - began
            theirs = any(is_recovered(each, rates) for each in sindy(times, states, rates))
            results.append([is_recovered(found, rates), theirs, seconds / draws])
        print("{:<18}{:>8.0f}{:>9.0f}{:>9.1f}".format(name, *np.sum(results, axis=0)), flush=True)
