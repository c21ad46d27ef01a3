"""`test`, `for-all` and `stlisp test`."""

from pathlib import Path

import pytest

from stlisp.syntax.formatter import format_source
from stlisp.syntax.reader import as_source

PRELUDE = """
(define-type Tree Leaf (Node Tree Int Tree))
(define (depth t) (match t (Leaf 0) ((Node l _ r) (+ 1 (max (depth l) (depth r))))))
(define (slug s) (if (= s "admin") "" s))
(define (spin n) (if (= n 0) 0 (spin n)))
(define calls 0)
(define (next) (set! calls (+ calls 1)) calls)
(define-macro (same a b) (= a b))
"""


@pytest.fixture
def outcome(command):
    def run(checks, *options):
        Path("a.stl").write_text(f'{PRELUDE}(test "it" {checks})')
        return command("test", "a.stl", *options)

    return run


@pytest.mark.parametrize(
    ("checks", "shown"),
    [
        ("(= (+ 1 2) 4)", "(= 3 4)"),
        ("(= 1 1) (define x 2.5) (< x 1.0) true", "(< 2.5 1.0)"),
        ("(= (next) (next))", "(= 1 2)"),
        ('(same "a" (slug "admin"))', '(= "a" "")'),
        ("(and (= 1 1) (= 2 3) (= 4 5))", "(= 2 3)"),
        ("(or (= 1 2) (= 3 4))", "(= 3 4)"),
        ("(not (or (= 1 2) (contains? 2 [1 2])))", "(not (contains? 2 [1 2]))"),
        ("(not (and (= 1 1) (< 1 2)))", "(not (< 1 2))"),
        ("(let ((t Leaf)) (match t (Leaf (= t (Node t 1 t))) (_ true)))", "(= Leaf (Node Leaf 1 Leaf))"),
        ("(cond ((= 1 2) true) (else (with-steps 999 (> 1 2))))", "(> 1 2)"),
        ("(for (x [1 2 3]) (assert (< x 3)))", "(< 3 3)"),
        ("(all? even? [2 3])", "(all? even? [2 3])"),
        ("(define (check a b) (assert (= a b))) (check 1 1) (check [1.5] [])", "(= [1.5] [])"),
        ("(define (check xs) (assert (empty? xs))) (check [inc])", "(empty? xs)"),
        (
            "(with-dim (n 1) (!= (the (Vector n) (zero-vector)) (zero-vector)))",
            "(!= (vector 0.0) (vector 0.0))",
        ),
        (
            "(= (range 0 99) (append (range 0 98) 7))",
            "(=\n    ... 92 93 94 95 96 97 98]\n    ... 92 93 94 95 96 97 7])",
        ),
    ],
)
def test_a_failed_check_shows_the_values_that_decided_it(outcome, checks, shown):
    status, output, _ = outcome(checks)
    assert status == 1 and f"assertion failed: {shown}" in output and output.endswith("0 passed, 1 failed\n")


def test_a_check_fails_just_when_it_is_false(command):
    atoms = {"true": True, "false": False, "(= 1 1)": True, "(= 1 2)": False}
    checks = {f"(not {a})": not x for a, x in atoms.items()}
    for (a, x), (b, y) in ((first, second) for first in atoms.items() for second in atoms.items()):
        checks |= {f"(and {a} {b})": x and y, f"(or {a} {b})": x or y, f"(if {a} {b} false)": x and y}
        checks |= {f"(if {a} false {b})": y and not x, f"(if {a} {b} true)": y or not x}
    checks |= {f"(not {text})": not truth for text, truth in checks.items()}
    Path("a.stl").write_text("\n".join(f'(test "{text}" {text})' for text in checks))
    output = command("test", "a.stl")[1]
    assert {text: f'test "{text}" failed' not in output for text in checks} == checks


@pytest.mark.parametrize(
    ("check", "counterexample", "cause"),
    [
        ("(for-all ((xs (List Int))) (= (reverse xs) xs))", "xs = [0 1]", "(= [1 0] [0 1])"),
        ("(for-all ((n Int) (m Int)) (or (< n 100) (< m 7)))", "n = 100, m = 7", "(< 7 7)"),
        ("(for-all ((t Tree)) (< (depth t) 2))", "t = (Node Leaf 0 (Node Leaf 0 Leaf))", "(< 2 2)"),
        ("(for-all ((s String)) (= (slug s) s))", 's = "admin"', '(= "" "admin")'),
        ("(for-all ((n Int)) (= n (* (div n n) n)))", "n = 0", "Division-By-Zero"),
        ("(for-all ((n Int)) (= 0 (spin n)))", "n = 1", "Too-Much-Time"),
        ("(for-all ((a Int)) (for-all ((b Bool)) (or (< a 40) (not b))))", "a = 40", "for b = true"),
        ("(let ((holds (for-all ((n Int)) (< n 9)))) holds)", "n = 9", "it printed"),
        ("(for-all ((n Int)) (!= (next) 3))", "n = -1", "(!= 3 3)"),
    ],
)
def test_a_counterexample_is_shrunk(outcome, monkeypatch, check, counterexample, cause):
    monkeypatch.setattr("stlisp.assertions.FOR_ALL_STEPS", 10_000)
    status, output, _ = outcome(check)
    assert status == 1 and f" for {counterexample}\n" in output and cause in output


def test_the_count_and_the_seed_choose_the_inputs(outcome):
    check = "(for-all ((s (Set Int)) (d Date) (v (Vector 2))) (print s d v)) false"
    first, again, other = (outcome(check, "--count", "30", "--seed", seed)[1] for seed in "112")
    assert first == again != other and first.count("(vector") == 30


def test_for_all_is_a_bool_outside_a_test(command):
    assert command("-e", "(for-all ((b Bool)) (or b (not b)))") == (0, "true\n", "")
    status, output, errors = command("-e", "(for-all ((n Int)) (< n 5))")
    assert (status, output) == (0, "false\n") and "for n = 5" in errors


def test_only_the_command_runs_tests_and_only_those_of_the_files_that_it_is_given(command):
    Path("lib.stl").write_text('(define (f) 1) (test "in lib" (print "ran") false)')
    Path("a.stl").write_text('(import "lib.stl") (test "uses f" (= (f) late)) (define late 1) (print "main")')
    assert command("a.stl") == (0, "main\n", "")
    assert command("test", "a.stl") == (0, "1 passed\n", "")


def test_a_folder_is_searched_and_one_bad_file_hides_no_other(command):
    twice = '(define-macro (twice c) (do (test "one" c) (test "two" c))) (twice true)'
    files = {
        "s/a.STL": twice,
        "b.stl": '(print "up") (car [1]) (car []) (test "three" true)',
        ".h/c.stl": "((",
        "venv/pyvenv.cfg": "",
        "venv/lists.stl": "((",
    }
    for name, text in (files | {"script.stl": '(write-file "ran" "")'}).items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    status, output, _ = command("test", ".", "s/a.STL")
    assert (
        status == 1 and "printed:\n    up" in output and output.endswith("2 passed, 1 file with an error\n")
    )
    assert not Path("ran").exists()
    assert command("test", ".", "--only", "two")[:2] == (0, "1 passed\n")
    assert [
        command("test", *each)[0] for each in ([".h"], ["no.stl"], ["script.stl"], ["s", "--count", "0"])
    ] == [2] * 4


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('(test "a" 1)', "a check must be Bool"),
        ("(test a true)", "test is written"),
        ('(test "a")', "test is written"),
        ('(print (test "a" true))', "only at the top level"),
        ("(for-all () true)", "for-all is written"),
        ("(for-all ((x Int) (x Int)) true)", "appears twice"),
        ("(for-all ((x (List t))) true)", "has a variable"),
        ("(for-all ((f (-> Int Int))) true)", "is or holds a function"),
        ("(define-type S (S S)) (for-all ((x S)) true)", "has no finite value"),
    ],
)
def test_a_malformed_test_is_an_error_at_its_place(command, text, said):
    status, _, errors = command("-e", text)
    assert status and said in errors and errors.startswith("<-e>:1:")


@pytest.mark.parametrize("name", ["test", "for-all"])
@pytest.mark.parametrize(
    "text",
    [
        '(NAME "a" 1) (define (NAME s n) (print n))',
        '(define (NAME s n) (print n)) (do (NAME "a" 1) (do))',
        "(define NAME 1) (print NAME)",
        "(define (f NAME) (NAME 1)) (f (lambda (x) (print x)))",
        "(define-macro (NAME a b) (define a b)) (NAME x 1) (print x)",
        "(define-macro (make n) (define-macro (n a) (define a 1))) (make NAME) (NAME x) (print x)",
        '(import "lib.stl") (NAME "a" 1)',
        "(evolve (f (NAME Int)) -> Int :examples [(2 => 2)] :using (+) :strategy random) (print (f 1))",
    ],
)
def test_a_program_may_have_these_names_for_its_own(command, name, text):
    Path("lib.stl").write_text(f"(define ({name} s n) (print n))")
    assert command("-e", text.replace("NAME", name))[:2] == (0, "1\n")


def test_a_test_is_indented_as_a_body_unless_the_name_is_the_programs():
    for text in '(test "a"\n  true)\n', '(define (test a b) b)\n(test "a"\n      true)\n':
        assert format_source(as_source(text, "a.stl")) == text


def test_endless_recursion_through_a_for_all_fails_only_its_own_test(command):
    program = """(define (again) -> Bool (for-all ((n Int)) (again)))
                 (test "endless" (again)) (test "later" (for-all ((n Int)) (= n n)))"""
    Path("a.stl").write_text(program)
    status, output, _ = command("test", "a.stl")
    assert "a.stl:1:25: error: this for-all runs inside 50 others" in output
    assert status == 1 and output.endswith("1 passed, 1 failed\n")


def test_try_catches_a_for_all_that_had_to_hold(outcome):
    caught = '(try (do (assert (for-all ((n Int)) (< n 5))) "") ((Failure why) why))'
    status, output, _ = outcome(f'(= {caught} "assertion failed: (for-all ((n Int)) (< n 5))")')
    assert (status, output) == (0, "1 passed\n")
