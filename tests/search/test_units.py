"""Units come from titles, a row of units or an option, and make a formula sound in its dimensions."""

import numpy as np
import pandas as pd
import pytest

import stlisp
from stlisp import cli
from stlisp.data.units import read_unit, unit_in
from stlisp.diagnostics import Source
from stlisp.search.problem.from_form import problem_from
from stlisp.search.regression import takes_every_row
from stlisp.sklearn import Regressor

A, B, C = np.random.default_rng(0).uniform(1, 5, (3, 30))


@pytest.fixture
def table(tmp_path):
    def write(header, *columns):
        np.savetxt(tmp_path / "rows.csv", np.column_stack(columns), "%.17g", ",", header=header, comments="")
        return (tmp_path / "rows.csv").as_posix()

    return write


@pytest.fixture
def learn(capsys):
    def run(path, *options):
        status = cli.run(["learn", path, "--target", "y", "--evaluations", "3000", *options])
        captured = capsys.readouterr()
        return captured.err if status else captured.out

    return run


@pytest.mark.parametrize(
    ("title", "name"),
    [
        ("speed (m/s)", "meter/second"),
        ("speed [m s-1]", "meter/second"),
        ("density (kg/m3)", "kilogram/meter^3"),
        ("g (m/s²)", "meter/second^2"),
        ("heat (J/(kg K))", "joule/kelvin/kilogram"),
        ("速度\uff08m/s\uff09", "meter/second"),
        ("air (°C)", "degree_Celsius"),
        *((f"x ({text})", None) for text in ("USD", "2020", "9**9**9", "m**1e999", "(m", "m+s", "$", " ")),
    ],
)
def test_a_unit_is_read_from_a_title(title, name):
    assert getattr(read_unit(unit_in(title)), "name", None) == name


def test_a_dash_in_a_row_of_units_leaves_the_unit_of_the_title(table, learn):
    assert "units: a in meter, b in second, the result in gram\n" in learn(
        table("a (m),b,y\n-,s,g", A, B, A * B)
    )


def test_the_units_of_titles_are_read_before_the_clock_starts(lab, table):
    path = table("a (m),y (s)", A, B)
    [step] = lab.session.check(Source("test.stl", f'(evolve (y (a Float)) -> Float :data "{path}")'))
    read_unit.cache_clear()
    problem_from(step, lab.session.compiler, takes_every_row)
    assert read_unit.cache_info().currsize == 2


def test_a_few_numbers_with_a_unit_are_not_called_identifiers(tmp_path, learn):
    (tmp_path / "rows.csv").write_text("a,t,y\n" + "".join(f"{n},{n}.5 s,{2 * n}\n" for n in range(2, 14)))
    assert "left out column t: its numbers are written with a unit" in learn(str(tmp_path / "rows.csv"))


def test_learn_gives_the_units_of_the_constants(table, learn):
    text = learn(table("M (kg),r (km),cost (USD),y (N)", A, B, C, 6.7 * A / B**2))
    assert "; y = 6.7*m/r^2\n" in text and "constants with units: 6.7 N*km^2/kg\n" in text
    assert '"USD" for cost\n' in text
    assert "(r-km Float)" in text  # so that a later file in miles is refused


def test_a_row_of_units_counts_and_an_option_overrules_it(table, learn):
    path = table("x,y\nm,m s-1", A, 2.5 * A + 7)
    assert "constants with units: 2.5 1/s, 7 m/s\n" in learn(path)
    assert "constants with units: 2.5 m/kg/s, 7 m/s\n" in learn(path, "--units", "x=kg")


@pytest.mark.parametrize(
    ("units", "results", "body"),
    [
        ("x (m),t (m),y (m)", A + B, "(+ x t)"),
        ("x (m),t (s),y (m)", A + B, "(+ x (* 1.0 t))"),
        ("x (m),t (km),y (m)", A + B, "(+ x (* 1.0 t))"),
        ("x (m),t,y (m)", A + B, "(+ x t)"),
        ("x (kg),t (m/s^2),y (N)", A * B, "(* x t)"),
        ("x (m),t (rad),y (m)", A * np.sin(B), "(* x (sin t))"),
        ("x (m),t (s),y (m)", A * np.sin(B), "(* x (sin (* 1.0 t)))"),
    ],
)
def test_a_formula_is_sound_in_its_units(lab, table, units, results, body):
    lab(f'(evolve (f (x Float) (t Float)) -> Float :data "{table(units, A, B, results)}" :evaluations 3000)')
    assert lab.body("f") == body


@pytest.mark.parametrize(("units", "body"), [('"x=m" "t=s"', "x"), ('"x=s" "t=m"', "t")])
def test_units_choose_between_inputs_that_fit_alike(lab, table, units, body):
    path = table("x,t,y", A, A + B / 1e3, A + C / 10 - 0.3)
    lab(f'(evolve (f (x Float) (t Float)) -> Float :data "{path}" :units [{units} "y=m"] :evaluations 3000)')
    assert lab.body("f") == body


def test_given_blocks_still_fit_where_they_cannot_carry_a_unit(lab, table):
    path = table("x (m),t (s),y (m)", A, B, A + B)
    lab(f'(evolve (f (x Float) (t Float)) -> Float :data "{path}" :using (+ sin) :evaluations 3000)')
    assert lab.body("f") == "(+ x t)"


def test_products_without_dimension_are_tried_first():
    def law(a: float, b: float, c: float, d: float, e: float) -> float: ...

    a, b, c, d, e = columns = np.random.default_rng(1).uniform(1, 2, (5, 40))
    rows = np.column_stack([*columns, a * np.log(1 + b * c / (d * e))])
    units = {"a": "kg", "b": "m", "c": "A", "d": "s", "e": "m*A/s", "result": "kg"}
    assert stlisp.evolve(law, data=rows, units=units, evaluations=2000).report.score < 1e-20


def test_an_estimator_reads_the_units_of_a_frame():
    frame = pd.DataFrame({"x (m)": A, "t (s)": B, "cost (USD)": C})
    model = Regressor(evaluations=2000).fit(frame, pd.Series(A + B, name="y (m)"))
    assert "(+ x-m (* 1.0 t-s))" in model.source_


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (':units "x=florins"', 'Pint knows no unit "florins", given for x'),
        (':units "z=m"', "neither an input nor the result"),
        (':units "m"', "names no input"),
        (':units "x=m" :strategy montana', ":units is for formulas"),
    ],
)
def test_a_bad_unit_is_refused(lab, options, message):
    with pytest.raises(stlisp.Error, match=message):
        lab(f"(evolve (f (x Float)) -> Float :data [(1 => 1) (2 => 5)] {options})")
