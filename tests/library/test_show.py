"""What is shown reads back, can be cut short, and is paid for in steps."""

import pytest

TYPES = "(define-type (Tree t) Leaf (Node (Tree t) t (Tree t))) (define-record Pet (name String) (legs Int))"


@pytest.mark.parametrize(
    "text",
    [
        "[0 -7 4611686018427387903 -4611686018427387904]",
        "[0.1 -0.0 1e+22 1e-07 5e-324 +inf.0 -inf.0 +nan.0]",
        r"(tuple #\a #\space #\newline #\" #\\ #\( #\é #\u{7f} #\u{a0})",
        r'["" "a b" "é😀" "\"" "\\" "a\nb" "\u{200b}"]',
        "(tuple true false (do) [] [[]] None (Some (Some 1)))",
        '(tuple Too-Much-Time (Failure "no"))',
        '(Node Leaf (Pet "Rex" 4) (Node Leaf (Pet "" 0) Leaf))',
        "(tuple (vector) (vector 1.0) (matrix [1.0 +nan.0] [2.0 3.0]))",
        "(tuple (the (Matrix 0 3) (zero-matrix)) (the (Matrix 2 0) (zero-matrix)))",
        "(tuple (list->array []) (list->array [1 2]))",
        '(list->set ["" "a" "ab" "b"])',
        "(list->map [(tuple -1 (list->set [])) (tuple 2 (list->set [false true]))])",
    ],
)
def test_text_reads_back_as_itself(bench, text):
    assert bench.run(f"{TYPES} {text}").show() == bench.value(f"(show {text})") == text


def test_a_type_of_the_users_is_not_taken_for_the_librarys(bench):
    assert bench.run("(define-type Set (Game Int)) (Game 6)").show() == "(Game 6)"


def test_a_constructor_that_types_share_is_qualified(bench):
    bench.run("(define-type Sign Stop (Speed Int)) (define (signs) (show [Sign.Stop (Speed 30)]))")
    assert bench.value("(signs)") == "[Stop (Speed 30)]"
    bench.run("(define-type Light Stop Go)")
    assert bench.value("(signs)") == "[Sign.Stop (Speed 30)]"
    assert bench.run(text := "(tuple Light.Stop Go Sign.Stop)").show() == text
    bench.run("(define-type Light Red Go)")
    assert bench.value("(signs)") == "[Stop (Speed 30)]"


def test_a_dimension_known_only_at_run_time(bench):
    assert bench.value("(with-dim (n 2) (show [(the (Vector n) (zero-vector))]))") == "[(vector 0.0 0.0)]"


def test_a_deep_value(bench):
    deep = f"{TYPES} (fold (lambda (tree n) (Node tree 0 Leaf)) Leaf (range 0 200000))"
    assert bench.run(deep).show() == "(Node " * 200000 + "Leaf" + " 0 Leaf)" * 200000


def test_a_huge_value_is_cut_short_or_runs_out_of_steps(bench):
    bench.run(f"{TYPES} (define huge (fold (lambda (tree n) (Node tree 0 tree)) Leaf (range 0 100)))")
    assert bench.run("(repeat 1000000 huge)").show(14) == "[(Node (Node ( ..."
    assert bench.run(r"(repeat 1000000 #\a)").show(4) == '"aaa ...'
    assert bench.value('(try (with-steps 1000 (show huge)) (Too-Much-Time "late"))') == "late"
