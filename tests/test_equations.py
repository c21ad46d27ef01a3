"""`stlisp learn --ode`, and the programs that it prints."""

import io
import re
from pathlib import Path

import numpy as np
import pytest

from stlisp import cli

TIMES = np.linspace(0, 12, 120)


def spring(times, phase=0.0):
    """Solves x' = -0.1x + y, y' = -x - 0.1y."""
    return np.column_stack([times, *(np.exp(-0.1 * times) * f(times + phase) for f in (np.sin, np.cos))])


def noisy(rows):
    return np.random.default_rng(0).normal(rows, 0.01 * rows.std(axis=0) * (np.arange(rows.shape[1]) > 0))


@pytest.fixture
def learn(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(rows, *options, status=0):
        header = ",".join("txyabcdefg"[: rows.shape[1]])
        np.savetxt("series.csv", rows, "%.9g", ",", header=header, comments="")
        assert cli.run(["learn", "series.csv", "--ode", "t", *options]) == status
        return capsys.readouterr()[bool(status)]

    return run


def terms(program):
    rates = re.findall(r"(?m)^; \w' = (.*)", program)
    return [sorted(re.split(" [-+] ", re.sub(r"^-|[\d.]+\*", "", rate))) for rate in rates]


def test_the_program_simulates_the_true_system(learn, capsys):
    program = learn(noisy(spring(TIMES)))
    assert terms(program) == [["x", "y"]] * 2 and "pattern" not in program
    Path("spring.stl").write_text(program, encoding="utf-8")
    Path("start.csv").write_text("t,x,y\n0,0,1\n0.5,,\n9,,\n", encoding="utf-8")
    assert cli.run(["spring.stl", "start.csv"]) == 0
    path = np.loadtxt(io.StringIO(capsys.readouterr().out), delimiter=",", skiprows=1)
    assert path == pytest.approx(spring(np.array([0, 0.5, 9])), abs=0.01)


@pytest.mark.parametrize(
    "rows",
    [
        spring(np.random.default_rng(0).uniform(0, 12, 90)),
        spring(np.repeat(TIMES[::3], 2)),
        spring(np.r_[TIMES[:50], TIMES[:50] + 15]),
        np.vstack([spring(TIMES[:40]), spring(TIMES[:30], phase=3)]),
        spring(np.linspace(0, 12, 4500)),
    ],
    ids=["uneven and shuffled", "repeated", "a break", "two runs", "long"],
)
def test_times_as_people_have_them(learn, rows):
    assert terms(learn(noisy(rows))) == [["x", "y"]] * 2


def test_a_constant_in_a_divisor_is_fitted(learn):
    amounts = np.geomspace(20, 0.1, 50)
    times = (20 - amounts + 5 * np.log(20 / amounts)) / 4
    assert "x' = -4*x/(5 + x)\n" in learn(np.column_stack([times, amounts]))


def test_noise_gets_no_terms_and_a_misfit_is_named(learn):
    assert terms(learn(np.column_stack([TIMES, np.random.default_rng(0).normal(size=120)]))) == [["0"]]
    assert "the errors in x follow a pattern" in learn(noisy(spring(TIMES))[:, :2])


def test_columns_that_add_nothing_are_left_out(learn):
    program = learn(np.column_stack([rows := noisy(spring(TIMES)), rows[:, 1], np.ones(120)]))
    assert "column a: it repeats x" in program and "column b: it never changes" in program


@pytest.mark.parametrize(
    ("rows", "options", "status", "message"),
    [
        (spring(TIMES[:7]), [], 1, "at least 8 different values of t"),
        (spring(np.repeat(TIMES[::-1], 2)), [], 1, "sort the rows"),
        (np.random.default_rng(0).random((9, 10)), [], 1, "at most 8 variables, but there are 9"),
        (spring(TIMES) * [1, 1e200, 1], [], 1, "column x has a range of"),
        (spring(TIMES), ["--holdout", "0"], 2, "--holdout has no use with --ode"),
    ],
)
def test_what_cannot_be_learned_is_explained(learn, rows, options, status, message):
    assert message in learn(rows, *options, status=status)


def test_dates_are_not_taken_for_missing_times(tmp_path, capsys):
    path = tmp_path / "days.csv"
    path.write_text("day,x\n" + "".join(f"2024-01-{day},{day**2}\n" for day in range(10, 30)))
    assert cli.run(["learn", str(path), "--ode", "day"]) == 1
    assert "row 2, column day: --ode needs times that are numbers" in capsys.readouterr().err
