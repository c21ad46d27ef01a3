"""This made the files here with stlisp 0.2. They stand for what users have, and are never regenerated."""

import lzma
import os
import pickle
import subprocess
import sys
from contextlib import chdir, nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from users_module import SEARCH, Order, grow, triple

import stlisp
from stlisp.search.checkpoints.resuming import Checkpoint
from stlisp.sklearn import Classifier, Regressor

BUDGETS = {"examples": 500_000, "score": 3000, "rules": 300, "formulas": 3000}


def write_tables():
    chance = np.random.default_rng(0)
    home, income = chance.choice(["owns", "rents", "family"], 40), chance.integers(10, 80, 40) * 1000
    years = pd.array(chance.integers(0, 12, 40), "Int64")
    years[::7] = None
    decision = np.where((home == "owns") | (income > 45_000), "grant", "refuse")
    loans = pd.DataFrame({"Home": home, "Income": income, "Years": years, "Decision": decision})
    loans.to_csv("programs/loans.csv", index=False)
    loans.loc[[3, 11], "Decision"] = np.where(decision[[3, 11]] == "grant", "refuse", "grant")
    loans.to_csv("searches/loans.csv", index=False)
    mass, speed = chance.uniform(1, 5, (2, 30)).round(1)
    energies = pd.DataFrame({"mass": mass, "speed": speed, "energy": (mass * speed**2 / 2).round(4)})
    energies.to_csv("programs/energies.csv", index=False)
    energies["measured"] = (energies.pop("energy") + chance.normal(0, 0.3, 30)).round(2)
    energies.to_csv("searches/energies.csv", index=False)


def write_programs(session):
    with chdir("programs"):
        session.eval('(save "saved.stl" sum-of-odds label priced tree-sort twice)')
        for name, table, target in ("rule", "loans.csv", "decision"), ("formula", "energies.csv", "energy"):
            with open(f"{name}.stl", "w") as program:
                command = [sys.executable, "-m", "stlisp", "learn", table, "--target", target]
                subprocess.run([*command, "--evaluations", "3000"], stdout=program, check=True)


def keep(name, value):
    Path("pickles", f"{name}.pickle").write_bytes(pickle.dumps(value))


def raised(action):
    try:
        action()
    except stlisp.Error as error:
        return error


def write_functions(session):
    session["triple"], session["Order"] = triple, Order
    session["stock"] = pd.DataFrame({"Name": ["tea", "jam"], "Count": [2, 5]})
    session.eval("""
        (define counts (range 0 4))
        (set! rate 5)
        (define (plain (x Int) (y Float)) (+ (* 2 y) (int->float x)))
        (define (with-variables i) (* rate (nth i counts)))
        (define (with-python x) (+ 1 (triple x)))
        (define (doubled (order Order)) (Order Extra-Large (* 2 (.unit-price order))))
        (define (in-stock n) (filter (lambda (row) (> (.count row) n)) stock))""")
    names = ["plain", "twice", "tree-sort", "label", "priced", "sum-of-odds", "reverse"]
    names += ["with-variables", "with-python", "doubled", "in-stock"]
    keep("functions", {name: session[name] for name in names})
    values = {
        "report": session["sum-of-odds"].report,
        "report-record": session.eval("(report sum-of-odds)"),
        "member": session.eval("Dark-Blue"),
        "record": session.eval('(Item "lid" Red (Some (Ring 2)))'),
        "tree": session.eval("(insert 1 (insert 2 Leaf))"),
        "nested-option": session.eval("(Some (Some 1))"),
        "error-value": session.eval('(Failure "no")'),
    }
    keep("values", values)
    other = stlisp.Session()
    errors = {
        "type": raised(lambda: other.eval('(+ 1 "a")')),
        "failure": raised(lambda: other.eval("(define (f x) (div 1 x)) (f 0)")),
        "wrong-value": raised(lambda: other["inc"]("a")),
        "undefined": raised(lambda: other["nothing-here"]),
    }
    keep("errors", errors)


def write_estimators():
    X = np.random.default_rng(0).uniform(1, 5, (60, 2))
    frame = pd.DataFrame(
        {
            "sky": ["sun", "rain", None, "light cloud"] * 15,
            "wind": np.where(np.arange(60) % 7 == 0, np.nan, X[:, 0]),
            "open": np.arange(60) % 3 > 0,
            "grade": pd.Categorical([1, 2] * 30),
            "hours": X[:, 1],
        }
    )
    play = np.where((frame.sky == "rain") | frame.wind.isna(), "no", "yes")
    cost = X[:, 0] * X[:, 1] + 10 * (frame.sky == "rain")
    estimators = {
        "classifier-of-array": Classifier(evaluations=500).fit(X, (X[:, 1] > 3).astype(int)),
        "regressor-of-array": Regressor(evaluations=3000).fit(X, 3 * X[:, 0] / X[:, 1]),
        "classifier-of-frame": Classifier(evaluations=500).fit(frame, play),
        "regressor-of-frame": Regressor(evaluations=5000).fit(frame, cost),
    }
    keep("estimators", estimators)
    for name, estimator in estimators.items():
        print(name, estimator.source_, estimator._medians)


def compress(checkpoint, name):
    checkpoint.with_name(f"{name}.checkpoint.xz").write_bytes(lzma.compress(checkpoint.read_bytes()))
    checkpoint.unlink()


def write_checkpoints(program):
    """A search that never records its end leaves the file that a crash would."""
    for state, ending in ("finished", nullcontext()), ("unfinished", patch.object(Checkpoint, "finish")):
        session = stlisp.Session()
        session["budget"] = BUDGETS.get(program.stem, 2000)
        with ending:
            session.load(program)
        compress(program.with_name("f.checkpoint"), f"{program.stem}-{state}")
        print(program.stem, state, session["f"].source, session["f"].report)


if __name__ == "__main__":
    os.chdir(Path(__file__).parent)
    write_tables()
    definitions = stlisp.Session()
    definitions.eval(Path("definitions.stl").read_text())
    write_programs(definitions)
    write_functions(definitions)
    write_estimators()
    for each in sorted(Path("searches").glob("*.stl")):
        write_checkpoints(each)
    stlisp.evolve(grow, **SEARCH, checkpoint="searches/python.checkpoint")
    compress(Path("searches/python.checkpoint"), "python-finished")
