"""Linear algebra beside NumPy, at the sizes that have code of their own and around them."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

SINGULAR = "Inversion-Of-Singular-Matrix"


def on_square(bench, size, form):
    return bench.function(f"(lambda ((a (Matrix {size} {size}))) {form})")


def test_products_sums_and_transposes(bench):
    chance = np.random.default_rng(0)
    for m, k, n in [*itertools.product(range(4), repeat=3), (5, 4, 1), (7, 11, 37), (3, 70, 2), (50, 70, 60)]:
        function = bench.function(f"""
          (lambda ((a (Matrix {m} {k})) (b (Matrix {k} {n})) v)
            (tuple (mat-mat-mult a b) (mat-vec-mult a v) (matrix-transpose a) (dot-product v v)
                   (matrix-subtract a (matrix-add a (scalar-mat-mult 3 a)))
                   (vector-subtract v (vector-add v (scalar-vec-mult 3 v)))))""")
        a, b, v = chance.normal(size=(m, k)), chance.normal(size=(k, n)), chance.normal(size=k)
        for found, wanted in zip(function(a, b, v), (a @ b, a @ v, a.T, v @ v, -3 * a, -3 * v), strict=True):
            assert_allclose(found, wanted, atol=1e-12, strict=True)


@pytest.mark.parametrize("size", [0, 1, 3, 70])
def test_functions_of_one_vector_at_any_scale(bench, size):
    function = bench.function(f"""
      (lambda ((v (Vector {size})) (w (Vector 2)))
        (tuple (norm v) (normalize v) (outer-product v w) (outer-product w v) (diagonal-matrix v)
               (trace (diagonal-matrix v)) (the (Matrix {size} {size}) (identity-matrix))))""")
    v, w = np.random.default_rng(size).normal(size=size), np.array([2.0, -3.0])
    for scale in 1e-200, 1.0, 1e200:
        u, norm = v * scale, np.linalg.norm(v)
        wanted = norm * scale, v / norm, np.outer(u, w), np.outer(w, u), np.diag(u), u.sum(), np.eye(size)
        for pair in zip(function(u, w), wanted, strict=True):
            assert_allclose(*pair, rtol=1e-12, strict=True)


def test_a_zero_vector_has_no_direction(bench):
    assert bench.function("(lambda () (normalize (vector 0 -0.0)))")() == "Division-By-Zero"


@pytest.mark.parametrize("size", [4, 60])
def test_infinities_and_nans_in_a_matrix_are_no_error(bench, size):
    function = on_square(
        bench, size, "(tuple (determinant a) (trace (mat-mat-mult a a)) (trace (matrix-inverse a)))"
    )
    for special in np.nan, np.inf:
        found = function(np.full((size, size), special))
        assert found == SINGULAR or not np.isfinite(found[1:]).any()


@pytest.mark.parametrize("size", [0, 1, 2, 3, 4, 25, 45])
def test_inverse_determinant_and_solution_at_any_scale(bench, size):
    inverse, determinant = (
        on_square(bench, size, f"({name} a)") for name in ("matrix-inverse", "determinant")
    )
    solution = on_square(bench, size, "(matrix-solve a (build-vector int->float))")
    chance = np.random.default_rng(size)
    for scale in [1.0] * 20 + [1e-200, 1e-110, 1e-20, 1e20, 1e110, 1e200]:
        a = chance.normal(size=(size, size))
        assert_allclose(inverse(a * scale) * scale, np.linalg.inv(a), rtol=1e-9, atol=1e-11)
        assert_allclose(
            solution(a * scale) * scale, np.linalg.solve(a, np.arange(size)), rtol=1e-9, atol=1e-11
        )
        assert determinant(a) == pytest.approx(np.linalg.det(a))


@pytest.mark.parametrize("size", [1, 2, 3, 4, 10, 45])
@pytest.mark.parametrize("form", ["(matrix-inverse a)", "(matrix-solve a (build-vector int->float))"])
def test_lost_rank_is_singular_at_any_scale(bench, size, form):
    inverse, chance = on_square(bench, size, form), np.random.default_rng(size)
    for rank, scale, _ in itertools.product({0, size // 2, size - 1}, [1e-30, 1.0, 1e30], range(100)):
        found = inverse(chance.normal(size=(size, rank)) @ chance.normal(size=(rank, size)) * scale)
        assert isinstance(found, str) and found == SINGULAR


def test_a_large_singular_system_is_refused_even_if_it_has_solutions(bench):
    a = np.random.default_rng(0).normal(size=(45, 44))
    assert on_square(bench, 45, "(matrix-solve a (matrix-column 0 a))")(a @ a.T) == SINGULAR


@pytest.mark.parametrize("size", [2, 3, 4, 7])
def test_a_small_system_is_refused_if_its_inverse_is(bench, size):
    inverse, chance = on_square(bench, size, "(matrix-inverse a)"), np.random.default_rng(size)
    solution = on_square(bench, size, "(matrix-solve a (matrix-column 0 a))")
    for _ in range(1000):
        a = chance.normal(size=(size, size - 1)) @ chance.normal(size=(size - 1, size))
        assert isinstance(solution(a), str) == isinstance(inverse(a), str)


def test_an_ill_conditioned_matrix_still_has_its_inverse(bench):
    diagonal = np.array([1, 1e-12, 1e-12])
    assert_allclose(on_square(bench, 3, "(matrix-inverse a)")(np.diag(diagonal)), np.diag(1 / diagonal))
    hilbert = 1 / (np.arange(8) + np.arange(8)[:, None] + 1)
    assert_allclose(on_square(bench, 8, "(matrix-inverse a)")(hilbert), np.linalg.inv(hilbert), rtol=1e-5)


def test_a_list_of_the_wrong_shape_is_refused(bench):
    matrix = bench.function("(lambda (rows) (row-count (the (Matrix 2 1) (list->matrix rows))))")
    vector = bench.function(
        "(lambda (n xs) (with-dim (m n) (vector-length (the (Vector m) (list->vector xs)))))"
    )
    assert [matrix(rows) for rows in ([[1], [2]], [[1]], [[1], [2, 3]])] == [2, "Failure", "Failure"]
    assert [vector(n, [1, 2]) for n in (1, 2, 3)] == ["Failure", 2, "Failure"]


def test_a_product_too_large_to_count_is_refused(bench):
    product = bench.function("""
      (lambda (size)
        (with-dim (n size)
          (let ((a (the (Matrix n 0) (zero-matrix)))) (row-count (mat-mat-mult a (matrix-transpose a))))))""")
    assert [product(size) for size in (3, 2**32, 2**61)] == [3, "Too-Much-Memory", "Too-Much-Memory"]
