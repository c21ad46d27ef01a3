"""What stlisp 0.2 wrote opens whole, and gives the values that it gave then."""

import json
import lzma
import pickle
import shutil
import subprocess
import sys
import zipfile
from dataclasses import astuple
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import stlisp

FILES = Path(__file__).parent / "0.2"
SEARCHES = ["examples", "score", "rules", "formulas", "montana", "random", "steps"]
ITEM = {"name": "lid", "colour": "Red", "shape": None}


@pytest.fixture
def users_module(monkeypatch):
    monkeypatch.syspath_prepend(FILES)
    return import_module("users_module")


def unpickled(name):
    return pickle.loads((FILES / "pickles" / f"{name}.pickle").read_bytes())


def test_a_saved_program():
    session = stlisp.Session()
    session.load(FILES / "programs/saved.stl")
    assert session.eval('(tuple (sum-of-odds [11 12 13]) (twice "ab") (tree-sort [3 1 2]))') == (
        24,
        "abab",
        [1, 2, 3],
    )
    assert session.eval('(label (Item "lid" Red (Some (Ring 2))))') == "lid12.0"
    assert session["priced"]('naïve "tea"') == (3, 2.5)


@pytest.mark.parametrize(("name", "table", "read"), [("rule", "loans", str), ("formula", "energies", float)])
def test_a_program_from_learn(name, table, read):
    command = [sys.executable, "-m", "stlisp", f"{name}.stl", f"{table}.csv"]
    printed = subprocess.run(command, cwd=FILES / "programs", capture_output=True, text=True, check=True)
    wanted = pd.read_csv(FILES / "programs" / f"{table}.csv").iloc[:, -1].tolist()
    assert list(map(read, printed.stdout.split())) == pytest.approx(wanted)


def test_pickled_functions(users_module):
    functions, order, size = unpickled("functions"), users_module.Order, users_module.Size
    for each in functions, pickle.loads(pickle.dumps(functions)):
        assert each["plain"](1, y=2.5) == 6.0
        assert (each["twice"]([1]), each["twice"]("ab"), each["reverse"]("ab")) == ([1, 1], "abab", "ba")
        assert each["tree-sort"](["b", "c", "a"]) == ["a", "b", "c"]
        assert each["label"](ITEM) == "lid"
        assert each["priced"]("jam") == (5, 4.0)
        assert each["with-variables"](3) == 15
        assert each["with-python"](2) == 7
        assert each["doubled"](order(size.SMALL, 1.5)) == order(size.EXTRA_LARGE, 3.0)
        assert each["in-stock"](3).to_dict("list") == {"Name": ["jam"], "Count": [5]}
        assert each["sum-of-odds"]([11, 12, 13]) == 24
        assert (each["sum-of-odds"].report.seed, each["sum-of-odds"].report.size) == (7, 4)


def test_pickled_values(users_module):
    values = unpickled("values")
    for report in values["report"], values["report-record"]:
        assert (report.score, report.holdout_score, report.size, report.seed) == (0.0, None, 4, 7)
    assert values["member"].value == "Dark-Blue"
    assert unpickled("functions")["label"](values["record"]) == "lid12.0"
    assert (values["tree"]._1, values["tree"]._0._1) == (2, 1)
    assert astuple(values["nested-option"]) == (1,)
    assert astuple(values["error-value"]) == ("no",)


def test_pickled_errors():
    errors = unpickled("errors")
    assert all(isinstance(error, stlisp.Error) for error in errors.values())
    assert '(+ 1 "a")' in str(errors["type"])
    assert isinstance(errors["failure"], stlisp.Failure) and errors["failure"].kind == "Division-By-Zero"
    assert "in f, at <eval>:1:15" in str(errors["failure"])
    assert isinstance(errors["wrong-value"], TypeError) and isinstance(errors["undefined"], KeyError)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_pickled_estimators():
    frame = pd.DataFrame(
        {
            "sky": ["rain", "sun", None, "hail", "light cloud"],
            "wind": [2.0, 3.0, 4.0, 5.0, np.nan],
            "open": True,
            "grade": pd.Categorical([1, 2, 1, 2, 1]),
            "hours": 2.0,
        }
    )
    estimators = unpickled("estimators")
    for each in estimators, pickle.loads(pickle.dumps(estimators)):
        assert each["classifier-of-array"].predict([[1, 2], [1, 4]]).tolist() == [0, 1]
        assert each["classifier-of-array"].predict_proba([[1, 4]])[0] == pytest.approx([0, 1], abs=0.05)
        assert each["regressor-of-array"].predict([[1, 2], [4, 3]]) == pytest.approx([1.5, 4])
        assert each["classifier-of-frame"].predict(frame).tolist() == ["no", "yes", "yes", "yes", "no"]
        assert each["regressor-of-frame"].predict(frame[:4]) == pytest.approx([14, 6, 8, 10])
        with pytest.warns(UserWarning, match="gaps in wind stand for its median"):
            assert each["regressor-of-frame"].predict(frame[4:]) == pytest.approx([2 * 3.11724864])
        assert each["regressor-of-array"].function_(1, 2) == 1.5
        assert "(!= sky Rain)" in each["classifier-of-frame"].source_


def restored(name, folder):
    """Puts a checkpoint where its search looks for it. Gives its evaluations, and its best program."""
    path = folder / "f.checkpoint"
    path.write_bytes(lzma.decompress((FILES / "searches" / f"{name}.checkpoint.xz").read_bytes()))
    with zipfile.ZipFile(path) as archive:
        stored = json.loads(archive.read("search.json"))
    return stored["effort"]["evaluations"], stored["programs"][0]


def searched(name, folder, budget):
    shutil.copytree(FILES / "searches", folder, dirs_exist_ok=True)
    session = stlisp.Session()
    session["budget"] = budget
    session.load(folder / f"{name}.stl")
    return session["f"]


@pytest.mark.parametrize("name", SEARCHES)
def test_a_finished_search_binds_its_result_at_once(name, tmp_path):
    evaluations, best = restored(f"{name}-finished", tmp_path)
    learned = searched(name, tmp_path, evaluations)
    assert best["body"] in " ".join(learned.source.split())
    assert (learned.report.evaluations, learned.report.score) == (evaluations, pytest.approx(best["score"]))


@pytest.mark.parametrize("name", SEARCHES)
def test_an_unfinished_search_keeps_its_count_and_goes_on_from_its_programs(name, tmp_path, caplog):
    evaluations, best = restored(f"{name}-unfinished", tmp_path)
    report = searched(name, tmp_path, evaluations + 10).report
    assert f"going on from {evaluations:,} evaluations" in caplog.text
    assert evaluations <= report.evaluations <= evaluations + 10
    assert abs(report.score) <= abs(best["score"]) + 1e-9  # 0 is the best score of each


def test_a_search_with_python_functions_is_still_the_same_search(users_module, tmp_path, caplog):
    evaluations, _ = restored("python-finished", tmp_path)
    grow = stlisp.evolve(users_module.grow, **users_module.SEARCH, checkpoint=tmp_path / "f.checkpoint")
    assert "had finished" in caplog.text
    assert (grow(100), grow.report.evaluations) == (901, evaluations)
