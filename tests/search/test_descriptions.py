"""What the shortest description makes of noisy rows: the formula, the noise, and how sure both are."""

import json
import re
from datetime import datetime, timedelta

import numpy as np
import pytest

import stlisp
from stlisp import cli
from stlisp.search.kernels.numpy_settings import numpy_settings
from stlisp.search.regression.dataset import Dataset
from stlisp.search.regression.formula import Formula, fitted, make
from stlisp.search.regression.model_selection import ModelSelection
from stlisp.search.regression.noise import NoiseKind, NoiseModel, printed_resolution
from stlisp.search.regression.operators import INPUT, MULTIPLY
from stlisp.syntax.printer import flat


def learned(lab, columns, results, options="", evaluations=3000):
    rows = " ".join(f"(tuple {' '.join(map(str, row))})" for row in np.c_[*columns, results].tolist())
    arguments = " ".join(f"({name} Float)" for name in "xy"[: len(columns)])
    lab(f"(evolve (f {arguments}) -> Float :data [{rows}] :evaluations {evaluations} {options})")
    return lab.body("f")


def shape(body):
    return re.sub(r"-?[\d.]+(e[-+]?\d+)?", "c", body)


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.mark.parametrize(
    ("results", "units"),
    [([1.25, 30.55, 700.01], [0.01] * 3), ([1.234e-7, 5.678e9], [1e-10, 1e6]), ([0, 1], [0.25] * 2)],
)
def test_the_last_printed_digit_is_found(results, units):
    assert printed_resolution(np.array(results, float)) == pytest.approx(units, abs=0)


@pytest.mark.parametrize("outliers", [[], [3, 50, 51]])
@pytest.mark.parametrize("kind", [NoiseKind.ROUNDING, NoiseKind.ABSOLUTE, NoiseKind.RELATIVE])
def test_the_noise_and_its_outliers_are_inferred(random, kind, outliers):
    truth, errors = np.geomspace(10, 1e4, 80), random.normal(size=80)
    results = {"ROUNDING": truth.round(1), "ABSOLUTE": truth + errors, "RELATIVE": truth * (1 + errors / 50)}[
        kind.name
    ]
    results[outliers] *= 4
    noise = NoiseModel(results, np.ones(80), None, is_free=True).infer(truth)
    assert (noise.kind, noise.outliers.tolist()) == (kind, outliers)


@pytest.mark.parametrize(
    ("law", "wanted"),
    [
        (lambda x: 2.6 * x + 7.3, "(+ (* c x) c)"),
        (lambda x: 1.7 * np.exp(0.37 * x), "(* c (exp (* c x)))"),
        (lambda x: 14.3 + 0 * x, "c"),
    ],
)
def test_twelve_noisy_rows_give_no_term_that_the_law_lacks(lab, random, law, wanted):
    x = np.linspace(0.5, 10, 12).round(2)
    results = (law(x) * random.normal(1, 0.02, 12)).round(3)
    assert shape(learned(lab, [x], results, evaluations=14_000)) == wanted


@pytest.mark.parametrize("scale", [1e-150, 1e150])
def test_noisy_rows_at_an_extreme_scale_give_the_same_formula(lab, random, scale):
    x = random.uniform(1, 5, 40)
    assert shape(learned(lab, [x], scale * x * random.normal(1.3, 0.01, 40), evaluations=15_000)) == "(* c x)"


def test_a_slight_correction_is_written_in_closed_form(lab, random):
    x, y = np.exp(random.uniform(0, 4, (2, 100)))
    body = learned(lab, [x, y], y * np.tanh(1.37e-4 * x / y), evaluations=40_000)
    assert body == "(* y (tanh (/ (* 0.000137 x) y)))"


def test_a_product_of_functions_is_found_beside_the_inputs(lab, random):
    x, y = random.uniform(0.2, 3, (2, 60))
    body = learned(
        lab, [x, y], x + y + 2.3 * np.sqrt(x) * np.log(x) * np.exp(y) * np.cos(y), evaluations=13_000
    )
    assert body == "(+ (* 2.3 (sqrt x) (exp y) (log x) (cos y)) x y)"


def test_digits_that_cancel_leave_a_fit_exact():
    truth = np.geomspace(1, 1e4, 80)
    results = truth * np.r_[np.ones(79), 1 + 1e-9]
    assert NoiseModel(results, np.ones(80), None, is_free=True).infer(truth).kind is NoiseKind.EXACT
    assert NoiseModel(results, np.ones(80), 1e-10, is_free=False).infer(truth).kind is not NoiseKind.EXACT


@pytest.mark.parametrize("is_smooth", [True, False])
def test_the_worst_misses_of_an_approximation_are_told_from_gross_errors(lab, random, is_smooth):
    x = np.linspace(1, 2, 400)
    errors = 1e-3 * (x / 2) ** 120 if is_smooth else np.where(x > 1.92, 5, random.normal(0, 1e-3, 400))
    rows = " ".join(f"({a} => {b})" for a, b in np.c_[x, 3 * x + errors].tolist())
    run = lab.prepare(f"(evolve (f (x Float)) -> Float :data [{rows}])")
    selection = ModelSelection(run, Dataset(run), run)
    with numpy_settings():
        selection.offer([make(MULTIPLY, fitted(3.0), Formula(INPUT, number=0))])
    assert len(selection.front.best.noise.outliers) > 15
    assert selection.is_approximation(selection.front.best) == is_smooth


def test_pi_needs_evidence(lab, random):
    x, y = random.uniform(1, 9, (2, 60))
    assert shape(learned(lab, [x, y], 9.85 * x * y * random.normal(1, 0.02, 60))) == "(* c x y)"


def test_the_errors_are_those_of_least_squares(lab, random):
    x = np.linspace(0, 10, 40)
    results = 2.3 * x + 7.3 + random.normal(0, 0.5, 40)
    learned(lab, [x], results)
    [appraisal], (line, covariance) = lab.session.last_search.appraisals, np.polyfit(x, results, 1, cov=True)
    assert [each.value for each in appraisal.estimates] == pytest.approx(line)
    assert [each.error for each in appraisal.estimates] == pytest.approx(covariance.diagonal() ** 0.5)
    assert 1 < lab("(unwrap (.holdout-score (report f)))") / lab("(.score (report f))") < 1.5


def test_a_formula_that_fits_as_well_is_named(lab, random):
    x = np.linspace(1, 9, 30)
    learned(lab, [x, x + random.normal(0, 0.001, 30)], 3.7 * x + random.normal(0, 0.1, 30))
    [appraisal] = lab.session.last_search.appraisals
    assert {lab.body("f"), flat(appraisal.rivals[0].body)} == {"(* 3.704 x)", "(* 3.704 y)"}


def test_the_holes_of_a_sketch_stay_constants(lab, random):
    x = np.linspace(5, 75, 10)
    results = (60 / (1 + np.exp(3 - 0.09 * x)) + random.normal(0, 1, 10)).round(2)
    sketch = "(/ ? (+ 1.0 (exp (- ? (* ? x)))))"
    assert shape(learned(lab, [x], results, f":sketch {sketch}", 14_000)) == shape(sketch).replace("?", "c")


@pytest.mark.parametrize(
    ("law", "wanted"),
    [
        (lambda x, y: np.where(x > 3, 2 * y + 5, y**2), "(if (> x 3.0) (+ (* 2.0 y) 5.0) (square y))"),
        (
            lambda x, y: np.select([x > 4, x > 2], [20, 7], y),
            "(cond ((> x 4.0) 20.0) ((> x 2.0) 7.0) (else y))",
        ),
        (lambda x, y: np.minimum(x * y, 12), "(min (* x y) 12.0)"),
    ],
)
def test_a_law_in_pieces_is_written_in_pieces(lab, random, law, wanted):
    columns = random.uniform(1, 5, (2, 90))
    assert learned(lab, columns, law(*columns), evaluations=40_000) == wanted


def report(capsys, tmp_path, columns, *options):
    path = tmp_path / "rows.csv"
    np.savetxt(
        path, np.column_stack(list(columns.values())), "%.6f", ",", header=",".join(columns), comments=""
    )
    status = cli.run(["learn", str(path), "--target", "y", "--evaluations", "6000", *options])
    captured = capsys.readouterr()
    return captured.err if status else captured.out


def test_learn_names_the_outliers_by_their_rows(capsys, tmp_path, random):
    x = random.uniform(0, 10, 60)
    y = 2 * x + 1 + random.normal(0, 0.1, 60)
    y[[0, 17]] = 999, -300
    text = report(capsys, tmp_path, {"x": x, "y": y})
    assert "y = 2*x + 1\n" in text and "outliers: rows 2, 19\n" in text


def test_known_errors_weigh_the_rows(capsys, tmp_path, random):
    x, sigma = random.uniform(0.2, 10, 60), np.tile([0.05, 15.0], 30)
    columns = {"x": x, "sigma": sigma, "y": 15 * x / (2 + x) + random.normal(0, sigma)}
    found = re.search(r"y = (.*)\*x/\(x \+ (.*)\)\n", report(capsys, tmp_path, columns, "--sigma", "sigma"))
    assert list(map(float, found.groups())) == pytest.approx([15, 2], rel=0.01)
    sigma[1] = 0
    assert re.search("row 3.*not a known error", report(capsys, tmp_path, columns, "--sigma", "sigma"))


def test_sigma_gives_the_weights_of_evolve(lab):
    evolve = "(evolve (f (x Float)) -> Float :data [(1 => 1) (2 => 5)] :sigma {})"
    assert lab.prepare(evolve.format("[1 2]")).problem.weights.tolist() == pytest.approx([1.6, 0.4])
    with pytest.raises(stlisp.Error, match="above zero, but known error 2 is 0"):
        lab.prepare(evolve.format("[1 0]"))


@pytest.mark.parametrize(
    ("result", "maker"), [("(Tuple Float Float)", "tuple"), ("(Vector 2)", "vector"), ("Pair", "Pair")]
)
def test_several_results_get_a_formula_each(lab, result, maker):
    lab(f"""(define-record Pair (area Float) (gap Float))
      (define (row _)
        (let ((a (+ 1 (random))) (b (+ 1 (random))))
          (tuple a b ({maker} (* 1.7 a b) (+ (- a (* 2.3 b)) (* 0.01 (random-normal)))))))
      (evolve (f (a Float) (b Float)) -> {result} :data (map row (range 0 40)) :evaluations 5000)""")
    assert shape(lab.body("f")) == f"({maker} (* c a b) (- a (* c b)))"
    assert lab("(.score (report f))") < 1e-4
    assert [each.noise for each in lab.session.last_search.appraisals] == ["exact", "absolute"]


@pytest.mark.parametrize(("step", "unit"), [(timedelta(days=7), "days"), (timedelta(hours=7), "hours")])
def test_a_date_is_the_time_since_the_first(capsys, tmp_path, step, unit):
    rows = (f"{datetime(2023, 1, 1) + n * step},{100 + 17.5 * n}\n" for n in range(12))
    (tmp_path / "rows.csv").write_text("when,y\n" + "".join(rows))
    assert cli.run(["learn", str(tmp_path / "rows.csv"), "--target", "y", "--evaluations", "5000"]) == 0
    assert f"y = 2.5*`{unit} from 2023-01-01 to when` + 100\n" in capsys.readouterr().out


def test_learn_gives_a_formula_for_each_item_of_an_array(capsys, tmp_path, random):
    rows = ({"a": a, "y": [1.7 * a, a + 2]} for a in random.uniform(1, 5, 12).tolist())
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert cli.run(["learn", str(tmp_path / "rows.jsonl"), "--target", "y", "--evaluations", "5000"]) == 0
    text = capsys.readouterr().out
    assert "; y = (1.7*a, a + 2)\n" in text and "; result 2  rows" in text


def test_a_rough_fit_neither_hides_its_misses_nor_takes_noise_for_relative(random):
    truth = random.uniform(15, 30, 300)
    results = truth * (1 + random.normal(0, 0.2, 300))
    results[0] = truth[0] + 27
    noise = NoiseModel(results, np.ones(300), None, is_free=True).infer(truth)
    assert (noise.kind, noise.outliers.tolist()) == (NoiseKind.ABSOLUTE, [])


def test_a_rough_fit_does_not_divide_by_a_count_that_may_be_zero(lab, random):
    x = np.r_[1, 2, 2, random.integers(3, 12, 57)].astype(float)
    learned(lab, [x], 20 + 40 / x + random.normal(0, 4, 60), evaluations=14_000)
    assert 20 < lab("(f 0.0)") < 200
