"""The values that Montana's paper prints, or that follow from it."""

import re
from functools import cache
from math import prod
from pathlib import Path

import pytest

from stlisp.diagnostics import Error
from stlisp.syntax.reader import load, read_text
from stlisp.types.possibilities import FULL, GROW, possibilities
from stlisp.types.show import show_type

EXAMPLES = Path(__file__).parents[2] / "examples"
V2, V3, M23, M32 = "(Vector 2)", "(Vector 3)", "(Matrix 2 3)", "(Matrix 3 2)"


def types_by_depth(lab, arguments, blocks, method):
    call = f"(f {' '.join(arguments.values())})"
    header = " ".join(f"{name}" for name in arguments)
    run = lab.prepare(
        f"(evolve (f {header}) -> {V3} :using ({blocks}) :minimize (dot-product {call} {call}))"
    )
    form = run.problem.form
    productions = form.productions(form.using)
    depths = possibilities(productions.items, len(productions.types)).types[method, 0]
    names = list(map(show_type, productions.types))
    return [{name for name, bits in zip(names, depths, strict=True) if bits >> d & 1} for d in range(1, 7)]


@pytest.mark.parametrize("method", [GROW, FULL])
def test_example_3(lab, method):
    arguments = {f"(v1 {V3})": "(vector 1 2 3)", f"(v2 {V3})": "(vector 1 2 3)", f"(v3 {V2})": "(vector 1 2)"}
    tables = types_by_depth(lab, arguments, "dot-product vector-add scalar-vec-mult", method)
    assert tables == [{V2, V3}] + [{V2, V3, "Float"}] * 5


@pytest.mark.parametrize(
    ("method", "expected"),
    [(GROW, [{V3, M23, M32}] + [{V2, V3, M23, M32}] * 5), (FULL, [{V3, M23, M32}, {V2, M23, M32}] * 3)],
)
def test_example_4(lab, method, expected):
    arguments = {
        f"(m1 {M23})": "(matrix [1 2 3] [4 5 6])",
        f"(m2 {M32})": "(matrix [1 2] [3 4] [5 6])",
        f"(v1 {V3})": "(vector 1 2 3)",
    }
    assert types_by_depth(lab, arguments, "mat-vec-mult matrix-add", method) == expected


def count_trees(tables, method, depth):
    """From the very tables that generation reads."""

    @cache
    def count(wanted, depth):
        total = 0
        for number, node in enumerate(tables.nodes):
            if node["result"] == wanted and tables.depths[method, number] >> depth & 1:
                holes = tables.holes[node["first_hole"] :][: node["arity"]]
                total += prod(count(int(hole["type"]), depth - 1) for hole in holes)
        return total

    return count(tables.root, depth)


@pytest.mark.parametrize(
    ("function", "method", "counts"),
    [
        ("least-squares-2", GROW, [0, 0, 3, 164, 285756, 895039316646]),
        ("least-squares-2", FULL, [0, 0, 2, 60, 32406, 8013382124]),
        ("least-squares", GROW, [0, 0, 1, 2, 26, 3052]),
        ("least-squares", FULL, [0] * 6),
    ],
)
def test_figure_15(lab, function, method, counts):
    tables = lab.prepare(lab.example("least-squares.stl", function)).harness.grammar.tables
    assert [count_trees(tables, method, depth) for depth in range(1, 7)] == counts


@pytest.mark.parametrize(
    ("function", "types", "result"),
    [
        ("vector-add", ["(Vector n)", "(Vector n)"], "(Vector n)"),
        ("vector-add", ["(Vector n)", "(Vector 3)"], None),
        ("vector-add", ["(Vector n)", "(Vector m)"], None),
        ("vector-add", ["t", "t"], None),
        ("car", ["(List t)"], "t"),
        ("car", ["t"], None),
        ("if-then-else", ["Bool", "t", "t"], "t"),
    ],
)
def test_figure_12(lab, function, types, result):
    names = "abc"[: len(types)]
    arguments = " ".join(f"({name} {term})" for name, term in zip(names, types, strict=True))
    call = f"({function} {' '.join(names)})"
    gives = result or types[0]
    instance = re.sub(r"\b[mn]\b", "3", f"(-> {' '.join(types)} {gives})").replace(" t", " Int")
    score = f"(length [(the {instance} f)])"
    run = lab.prepare(f"(evolve (f {arguments}) -> {gives} :using ({function}) :minimize {score})")
    assert (run.harness.grammar.parse(read_text(call)[0]) is not None) == (result is not None)
    if result is None:
        with pytest.raises(Error, match="type error"):
            lab(f"(define (g {arguments}) {call})")


PUSH = "(set-var-2 (append get-var-2 (f (car get-var-1))))"
POP = "(set-var-1 (cdr get-var-1))"
PUSH_FIRST = "(set-var-2 (append get-var-2 (f (car items))))"
LAST = "(append get-var-2 (f (car get-var-1)))"


def loop(count, body, result):
    return f"(execute-two (dotimes (execute-two (set-var-1 items) {count}) {body}) {result})"


@pytest.mark.parametrize(
    ("body", "score", "depth", "size"),
    [
        (loop("(length items)", f"(execute-two {PUSH} {POP})", "get-var-2"), 510, 8, 18),
        (loop("(length (cdr items))", f"(execute-two {PUSH} {POP})", LAST), 500, 8, 23),
        (LAST, -132, 4, 5),
        ("(append get-var-2 (f (car items)))", -88, 4, 5),
        (f"(execute-two (dotimes (length items) {PUSH_FIRST}) get-var-2)", 20, 7, 11),
        (loop("(length (cdr items))", f"(execute-two {POP} {PUSH})", "get-var-2"), 241, 8, 19),
    ],
)
def test_mapcar_scores(lab, body, score, depth, size):
    scored = lab.prepare(lab.example("mapcar.stl", "mapcar")).verifier.score(read_text(body)[0], "paper")
    assert (scored.score, scored.depth, scored.size) == (score, depth, size)


@pytest.mark.parametrize(
    ("function", "count", "score", "depth", "size"),
    [
        ("nth-1", "n", 530, 5, 11),
        ("nth-2", "(- n 1)", 530, 5, 13),
        ("nth-3", "(- (min n (length items)) 1)", 270, 7, 16),
        ("nth-2", "n", 275, 5, 11),
        ("nth-3", "(- n 1)", 210, 5, 13),
    ],
)
def test_nth_scores(lab, function, count, score, depth, size):
    [body] = read_text(loop(count, POP, "(car get-var-1)"))
    scored = lab.prepare(lab.example("nth.stl", function)).verifier.score(body, "paper")
    assert (scored.score, scored.depth, scored.size) == (score, depth, size)


def kalman_tree(first, second):
    surprise = "(vector-subtract y (mat-vec-mult c x))"
    gain = f"(mat-vec-mult (mat-mat-mult p {first}) (mat-vec-mult {second} {surprise}))"
    return read_text(f"(vector-add (mat-vec-mult a x) {gain})")[0]


def test_the_printed_kalman_tree_is_refused_and_the_mended_one_reaches_the_goal(lab):
    run = lab.prepare(lab.example("kalman.stl", "kalman"))
    printed = kalman_tree("(matrix-inverse r)", "(matrix-transpose c)")
    with pytest.raises(Error, match="type error"):
        run.verifier.score(printed, "paper")
    assert run.harness.grammar.parse(printed) is None

    mended = run.propose(kalman_tree("(matrix-transpose c)", "(matrix-inverse r)"), "paper")
    assert (mended.depth, mended.size, run.solved) == (6, 17, True)
    assert 0.0028 < mended.score < 0.0057


@pytest.mark.parametrize(
    ("file", "lines"),
    [
        ("least-squares.stl", ["[180 80] [180 80]"]),
        ("nth.stl", ["autumn summer winter"]),
        ("mapcar.stl", ["[8 5 4]", "[109 116]"]),
        ("kalman.stl", ["(vector 10.0 4.0) (vector 10.0 4.0)"]),
        ("ant.stl", ["89 of 89"]),
    ],
)
@pytest.mark.slow
def test_example_learns_and_uses_its_function(lab, file, lines):
    lab.session.execute(load(EXAMPLES / file))
    assert set(lines) <= set(lab.output.getvalue().splitlines())
