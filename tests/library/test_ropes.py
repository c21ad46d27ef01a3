"""Long lists that share their items: they hold what they should, and growing them takes linear steps."""

import random

import pytest

from stlisp.machine.words import is_slice
from stlisp.types.terms import INT, LIST

# Each makes a list from the lists `a` and `b` and the number `n`.
EDITS = [
    ("(cons n a)", lambda a, b, n: [n, *a]),
    ("(append a n)", lambda a, b, n: [*a, n]),
    ("(cons n (cdr a))", lambda a, b, n: [n, *a[1:]]),
    ("(append (butlast a) n)", lambda a, b, n: [*a[:-1], n]),
    ("(concat (range 0 n) (drop n a))", lambda a, b, n: [*range(n), *a[n:]]),
    ("(concat (drop-last n a) (take n b))", lambda a, b, n: a[: max(len(a) - n, 0)] + b[:n]),
    ("(take 900 (drop n (concat a b)))", lambda a, b, n: (a + b)[n : n + 900]),
    (
        "(match a ((cons x (cons y rest)) (cons y (cons x rest))) (_ b))",
        lambda a, b, n: a[1::-1] + a[2:] if a[1:] else b,
    ),
    ("(cons (nth (mod (* n n) (length a)) a) b)", lambda a, b, n: [a[n * n % len(a)], *b]),
]

# `(rope)` is a new rope with the items of `plain`.
PRELUDE = """
(define plain (range 0 4000))
(define (rope) (append (cons 0 (butlast (cdr plain))) 3999))
(define text (repeat 4000 #\\a))
(define floats (repeat 4000 1.0))
"""


def prepare(bench):
    bench.run(PRELUDE)
    bench.session.compiler.runtime.state.credit_used = 1 << 40  # so that no long list is copied


def test_random_edits_of_shared_lists_agree_with_python(bench):
    chance, pool = random.Random(0), [[*range(500)] for _ in range(4)]
    arms = " ".join(f"({index} {form})" for index, (form, _) in enumerate(EDITS))
    bench.run("(define pool (make-array 4 (range 0 500)))")
    run = bench.function(f"""
      (lambda ((script (List (Tuple Int Int Int Int Int))))
        (for ((tuple edit i j k n) script)
          (let ((a (array-ref i pool)) (b (array-ref j pool)))
            (array-set! k (match edit {arms} (_ a)) pool)))
        (array->list pool))""")
    for _ in range(60):
        script = []
        for _ in range(300):
            edit, (i, j, k), n = (
                chance.randrange(len(EDITS)),
                chance.choices(range(4), k=3),
                chance.randrange(70),
            )
            k = i if chance.random() < 0.9 else k
            pool[k] = EDITS[edit][1](pool[i], pool[j], n)
            script.append((edit, i, j, k, n))
        assert run(script) == pool
    assert bench.session.compiler.runtime.state.has_ropes


@pytest.mark.parametrize(
    "form",
    [
        "xs",
        "(tuple (car xs) (last xs) (length xs) (empty? xs) (nth 2000 xs) (take 3 xs) (drop 3997 xs))",
        "(try (nth 4000 xs) (Bad-List-Element -1))",
        "(tuple (sum xs) (fold - 0 xs) (index-of 3999 xs))",
        "(reverse xs)",
        "(array->list (list->array xs))",
        "(join [0] [xs xs])",
        "(tuple (= xs plain) (= xs (cdr plain)))",
        "(= [(Some xs)] [(Some plain)])",
        "(tuple (compare [xs] [plain]) (< plain xs))",
        "(map length (sort [(append plain 1) xs [1]]))",
        "(set-size (list->set [xs plain]))",
        "(set-size (list->set [[xs] [plain]]))",
        "(get xs (zipmap [plain] [1]))",
        "(split [xs] [[1] plain [2] plain [3]])",
        "(search [xs] [[1] plain])",
        "(map (lambda (each) (tuple each 1)) (repeat 70 xs))",
        "(show xs)",
    ],
)
def test_a_rope_gives_what_a_slice_does(bench, form):
    prepare(bench)
    assert not is_slice.py_func(bench.run("(rope)").pinned.word)
    assert bench.value(f"(let ((xs (rope))) {form})") == bench.value(f"(let ((xs plain)) {form})")


def test_ropes_become_vectors_and_text(bench):
    prepare(bench)
    assert (
        bench.value("(norm (the (Vector 4002) (list->vector (cons 3.0 (append floats 0.0)))))") == 4009**0.5
    )
    assert bench.value(r"(string-upcase (cons #\b text))") == "B" + "A" * 4000
    bench.run(r"(write (cons #\b text))")
    assert bench.session.world.output.getvalue() == "b" + "a" * 4000


def test_a_sandbox_is_given_slices(bench):
    prepare(bench)
    held = bench.run("(cons (rope) (repeat 99 (rope)))")
    sandbox = bench.session.compiler.fork().runtime
    word = sandbox.heap_words[held.pinned.slot]
    assert all(map(is_slice.py_func, [word, *sandbox.items(word)]))
    assert sandbox.decode(LIST(LIST(INT)), word) == [[*range(4000)]] * 100


def test_a_search_can_call_the_functions_in_a_rope(bench):
    prepare(bench)
    bench.run("""
      (define steps (cons (lambda (n) (* n 7)) (repeat 99 inc)))
      (define (stepped (n Int)) -> Int ((car steps) n))
      (evolve (f (n Int)) -> Int :examples [(1 => 49)] :using (stepped) :strategy random :evaluations 200)""")
    assert bench.value("(f 2)") == 98


def test_a_search_leaves_alone_the_ropes_that_it_does_not_reach(bench):
    prepare(bench)
    bench.run("""
      (define branches (let ((tail (range 0 100000))) (map (lambda (x) (cons x tail)) tail)))
      (define reached (rope))
      (define (item (n Int)) -> Int (nth (+ n 1) reached))
      (evolve (f (n Int)) -> Int :examples [(1 => 3)] :using (item) :strategy random :evaluations 200)""")
    assert bench.value("(tuple (f 3997) (car (last branches)))") == (3999, 99999)


@pytest.mark.parametrize(
    ("step", "growth"),
    [
        ("(cdr (cons i (cons i s)))", 1),
        ("(butlast (append (append s i) i))", 1),
        ("(cdr (append (append s i) i))", 1),
        ("(cons (+ (car s) (second s)) (cons i (drop 1 (cons 0 s))))", 2),
        ("(match s ((cons top rest) (concat [i top] (cons (second s) rest))) (_ s))", 2),
        ("(cdr (butlast (append (append (cons i (cons i s)) i) i)))", 2),
        ("(cons (last s) (cdr (cons i (cons i s))))", 2),
        ("(cons (nth (mod (* i i) (length s)) s) (cdr (cons i s)))", 1),
        ("(do (set! branch (cons 0 s)) (cons i s))", 1),
        ("(do (set! branch (append s 0)) (append s i))", 1),
    ],
)
def test_pushing_after_a_pop_takes_linear_steps(bench, step, growth):
    bench.session.compiler.runtime.state.credit_used = 0
    bench.run("(define branch [0])")
    form = f"(with-steps 3000000 (length (fold (lambda (s i) {step}) [0 0] (range 0 50000))))"
    assert bench.value(form) == 2 + 50000 * growth


def test_lists_that_are_all_kept_share_their_tail(bench):
    assert bench.value("""
      (let ((tail (range 0 100000)))
        (with-steps 2000000 (sum (map car (map (lambda (x) (cons x tail)) tail)))))""") == sum(range(100000))
