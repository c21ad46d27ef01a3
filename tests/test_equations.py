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

    def run(rows, *options, status=0, header=None, style="%.9g"):
        header = header or ",".join("txyabcdefg"[: rows.shape[1]])
        np.savetxt("series.csv", rows, style, ",", header=header, comments="")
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
        (spring(TIMES), ["--units", "x=blorp"], 2, 'Pint knows no unit "blorp", given for x'),
        (spring(TIMES), ["--holdout", "0"], 2, "--holdout has no use with --ode"),
    ],
)
def test_what_cannot_be_learned_is_explained(learn, rows, options, status, message):
    assert message in learn(rows, *options, status=status)


def test_units_name_those_of_the_constants(learn):
    program = learn(spring(TIMES), "--units", "y=m/s", header="t (s),x (m),y")
    assert "; x' = y - 0.1*x\n" in program and "x in meter, y in meter/second, t in second" in program
    assert [line.split()[-1] for line in program.splitlines()[6:10]] == ["1/s", "1", "1/s^2", "1/s"]


def test_only_a_pure_number_has_a_sine(learn):
    rows = np.column_stack([TIMES, 2 * np.arctan(0.01 * np.exp(TIMES))])
    assert "x' = sin(x)" in learn(rows, header="t,x (rad)")
    assert "sin(" not in learn(rows, header="t,x (kg)")


@pytest.mark.parametrize(("options", "rate"), [([], "-0.1*x"), (["--units", "t=week"], "-0.7*x")])
def test_dates_are_times(learn, capsys, options, rate):
    rows = np.array([(f"2024-01-{day} 09:00", np.exp(-0.1 * day)) for day in range(10, 30)], object)
    program = learn(rows, *options, style="%s")
    assert f"x' = {rate}\n" in program
    Path("decay.stl").write_text(program, encoding="utf-8")
    Path("start.csv").write_text("t,x\n2025-02-27,1\n2025-03-01 12:00,\n", encoding="utf-8")
    assert cli.run(["decay.stl", "start.csv"]) == 0
    assert float(capsys.readouterr().out.split(",")[-1]) == pytest.approx(np.exp(-0.25), 1e-4)
    assert '"kg" is no unit of time' in learn(rows, "--units", "t=kg", style="%s", status=1)
    rows[0, 0] = "10/01/2024"
    assert "row 2, column t: --ode takes dates only in the form" in learn(rows, style="%s", status=1)
