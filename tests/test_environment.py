"""What the checker infers, and what lasts from one text to the next: redefinitions, imports and saving."""

import contextlib
import io
import random
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from stlisp.diagnostics import Error
from stlisp.session import Session, standard_library
from stlisp.syntax.printer import flat
from stlisp.syntax.reader import as_source, load, read_text
from stlisp.types.show import show_scheme
from stlisp.types.special import SPECIAL_FORMS
from stlisp.types.terms import Unknown
from stlisp.types.tree import Function, walk


def run(session, *texts):
    """The last value of the last text, as it is shown."""
    for text in texts:
        result = session.execute(as_source(text, "test"))
    return result and result.show()


def session_after(*texts):
    session = Session(output=io.StringIO())
    run(session, *texts)
    return session


def learn_f(session, body):
    """Binds a learned function as a search would, without searching."""
    (step,) = session.check(as_source("(evolve (f) -> Int :minimize (f))", "test"))
    step.scope.define(read_text(body)[0])
    return step.scope


@pytest.mark.parametrize(
    ("text", "scheme"),
    [
        ("(define (f x) (* x x))", "(-> a a) :where ((Num a))"),
        ("(define (f) 1)", "(-> Int)"),
        ("(define (f xs) (if (empty? xs) 0 (+ 1 (f (cdr xs)))))", "(-> (List a) Int)"),
        ("(define (f g h) (lambda (x) (g (h x))))", "(-> (-> a b) (-> c a) (-> c b))"),
        ("(define (f x y) (< [x] y))", "(-> a (List a) Bool) :where ((Ord a))"),
        ("(define (f a v) (mat-vec-mult a v))", "(-> (Matrix n m) (Vector m) (Vector n))"),
        ("(define (f (x a) y) (tuple y x))", "(-> a b (Tuple b a))"),
        ("(define f (lambda (x) (Some x)))", "(-> a (Option a))"),
        ("(define (f) (raise Too-Much-Time))", "(-> a)"),
        ("(define (f x) (g x)) (define (g y) (if true (f y) [y]))", "(-> a (List a))"),
        ("(define-type (Box t) (Box t)) (define (f x) (= (Box x) (Box x)))", "(-> a Bool) :where ((Ord a))"),
    ],
)
def test_the_most_general_type_is_inferred(text, scheme):
    session = Session()
    session.check(as_source(text, "test"))
    assert show_scheme(session.environment.function("f").scheme) == scheme


def test_a_type_that_is_used_often_is_found_in_a_few_steps():
    (step,) = Session().check(as_source("(let ((x 0)) " + "(set! x (+ x 1)) " * 100 + "x)", "test"))
    for node in walk(step.expression):
        term, links = node.type, 0
        while isinstance(term, Unknown):
            term, links = term.solution, links + 1
        assert links < 10


def test_a_text_with_an_error_changes_nothing():
    session = session_after("(define xs []) (define (f) 1)")
    with pytest.raises(Error):
        run(session, "(set! xs [1]) (define (f) 2) (define-type T A) (car 1)")
    assert run(session, '(set! xs ["a"]) (tuple xs (f))') == '(tuple ["a"] 1)'
    assert session.environment.lookup("A") is None


def test_a_text_that_stops_keeps_what_had_finished():
    session = session_after("(define b 1) (define (old) b)")
    with pytest.raises(Error, match="Bad-List-Element"):
        run(
            session,
            "(define a 5) (define b (+ 1 (car []))) (define c 1) "
            "(define (f) a) (define (g) b) (define-macro (m) b)",
        )
    assert run(session, "(tuple (f) b (old) (m))") == "(tuple 5 1 1 1)"
    assert [session.environment.lookup(name) for name in "gc"] == [None, None]


def test_a_stored_function_fixes_the_open_type_that_it_shows():
    session = session_after("(define xs [])", "(define shows [(lambda () (show xs))])")
    assert "now Int" in session.environment.notes[0]
    with pytest.raises(Error, match="must be Int"):
        run(session, '(set! xs ["a"])')


def test_redefining_at_the_same_type_updates_all_callers():
    session = session_after("(define (g x) [x])", "(define (f x) (g x)) (define (top) (f 1.5))")
    assert run(session, "(define (g y) [y y]) (top)") == "[1.5 1.5]"
    assert run(session, "(define (g y) (cdr [y]))", "(top)") == "[]"
    assert session.environment.notes == []


def test_a_redefinition_can_make_old_callers_mutually_recursive():
    session = session_after('(define (g (n Int)) "old") (define (f n) (if (= n 0) "done" (g (- n 1))))')
    assert run(session, "(define (g n) (f n))", "(f 5)") == '"done"'


def test_redefining_at_another_type_names_the_callers_that_keep_the_old():
    session = session_after("(define (g) 1) (define (f) (g)) (define (h) (g))", '(define (g) "new")')
    assert session.environment.notes == ["f, h keep the old g, as the new one has another type"]
    assert run(session, "(tuple (f) (g))") == '(tuple 1 "new")'


def test_redefining_a_variable_updates_its_users():
    session = session_after("(define n 1) (define (next) (+ n 1)) (define (reset) (set! n 0))")
    assert run(session, "(define n (+ n 10))", "(define n (next))", "(next)") == "13"
    assert run(session, "(reset) n") == "0"


def test_shadowing_a_standard_name_changes_no_earlier_caller():
    session = session_after("(define (f) (reverse [1 2]))", "(define (reverse (xs (List t))) xs)")
    assert run(session, "(tuple (f) (reverse [1 2]))") == "(tuple [2 1] [1 2])"
    assert flat(session.environment.source_of("f")) == "(define (f) (library.reverse [1 2]))"


def test_a_macro_follows_a_redefinition_and_sees_later_definitions():
    session = session_after("(define (g) 1) (define-macro (m) (+ (g) (later)))")
    assert run(session, "(define (g) 2)", "(define (later) 10)", "(m)") == "12"


def test_a_redefined_type_is_a_new_type():
    session = session_after("(define-type T A B) (define old A)", "(define-type T A C)")
    assert run(session, "(match A (A 1) (C 2))") == "1"
    with pytest.raises(Error, match="there are two types named T"):
        run(session, "(= old A)")
    with pytest.raises(Error, match="B is not defined"):
        run(session, "B")


def test_a_learned_function_keeps_what_it_was_scored_with():
    session = session_after("(define (g) 1) (define (middle) (g)) (define-macro (m) (g))")
    scope = learn_f(session, "(+ (middle) (m))")
    run(session, "(define (user) (f))", "(define (g) 100)")
    assert any(note.startswith("f keeps the old") for note in session.environment.notes)
    use = "(tuple (user) (middle) (m))"
    assert (
        run(session, use)
        == run(session_after(session.environment.program_text()), use)
        == "(tuple 2 100 100)"
    )
    assert session.environment.relearn(scope, read_text("(- (g))")[0]).learned
    assert run(session, "(user)") == "-1"


@pytest.mark.parametrize(
    "texts",
    [
        ["(define (g) 1) (define (f) (g))", '(define (g) "s") (define (main) (tuple (f) (g)))'],
        ["(define (f) (sum [1 2]))", "(define (sum x) x) (define (main) (sum (f)))"],
        ["(define (f) (when true (do)))", "(define when 1) (define (main) (f) when)"],
        ["(define (f) (Some 1))", "(define-type Option Some) (define (main) (tuple (f) Some))"],
        ["(define-type A X Y) (define a X)", "(define-type B X) (define (main) (tuple a B.X))"],
        [
            "(define-record R (n Int)) (define (f) (.n (R 1)))",
            '(define-record R (n String)) (define (main) (tuple (f) (.n (R "a"))))',
        ],
        ["(define n 1)", "(define n (+ n 1)) (define (main) n)"],
        ["(define (g) 1) (define (main) (g))", "(define (g) 2)"],
        ["(define-macro (m x) (not x))", "(define (not x) 7) (define (main) (tuple (m true) (not 1)))"],
        ["(define-macro (m) 1) (define (f) (m))", "(define-macro (m) 2) (define (main) [(f) (m)])"],
        [
            "(define-macro (adder name x) (define k 1) (define (name x) (let ((y 10)) (+ x y k))))",
            "(adder f y) (adder g k) (define k 5) (define (main) [(f 1) (g 2) k])",
        ],
    ],
)
def test_saved_text_means_what_the_definitions_meant(texts):
    session = session_after(*texts)
    wanted, environment = run(session, "(main)"), session.environment
    for saved in (environment.program_text(), environment.program_text([environment.function("main")])):
        assert run(session_after(saved), "(main)") == wanted


def test_a_file_is_imported_once_until_it_changes(tmp_path):
    (tmp_path / "main.stl").write_text('(import "middle.stl") (f)')
    (tmp_path / "middle.stl").write_text('(import "base.stl")')
    (tmp_path / "base.stl").write_text('(write "ran ") (define (f) 1)')
    session = Session(output=io.StringIO())
    assert [session.execute(load(tmp_path / "main.stl")).show() for _ in range(2)] == ["1", "1"]
    (tmp_path / "base.stl").write_text('(write "again") (define (f) 2)')
    assert session.execute(load(tmp_path / "main.stl")).show() == "2"
    assert session.world.output.getvalue() == "ran again"


def test_a_name_that_two_imports_define_is_an_error_only_if_it_is_used(tmp_path):
    (tmp_path / "a.stl").write_text("(define (helper) 1) (define (a) (helper))")
    (tmp_path / "b.stl").write_text("(define (helper) 2) (define (b) (helper))")
    imports = '(import "a.stl") (import "b.stl") '
    assert Session().execute(as_source(imports + "[(a) (b)]", "main", tmp_path / "main")).show() == "[1 2]"
    with pytest.raises(Error, match=r"helper is ambiguous(?s:.*)a\.stl(?s:.*)b\.stl"):
        Session().check(as_source(imports + "(helper)", "main", tmp_path / "main"))


def test_an_error_in_an_import_is_placed_in_that_file(tmp_path):
    (tmp_path / "bad.stl").write_text("\n(car 1)")
    with pytest.raises(Error, match=r"bad\.stl:2:6: type error"):
        Session().check(as_source('(import "bad.stl")', "main", tmp_path / "main"))


def test_the_type_of_an_expression_is_general_and_settles_nothing():
    session = session_after("(define xs [])")
    shown = [session.environment.type_of(read_text(text)[0]) for text in ("+", "(cons 1 xs)", "(map car [])")]
    assert shown == ["(-> a a a) :where ((Num a))", "(List Int)", "(List a)"]
    assert run(session, '(cons "a" xs)') == '["a"]'


def test_functions_are_found_by_type_in_any_order_of_arguments():
    environment = session_after("(define (mine (c Char) (n Int)) [c])").environment
    assert environment.find(read_text("(-> Char Int String)")[0])[0][0] == "mine"
    assert "show" not in dict(environment.find(read_text("(-> (List t) t)")[0]))
    assert {"cons", "append"} <= dict(environment.find(read_text("(-> a (List a) (List a))")[0])).keys()


def test_every_kind_of_name_is_described():
    session = session_after(
        '(define-record P "A point." (x Int)) (define (f p) "Gives x." (.x p)) (define v 1)'
    )
    described = [
        found for name in ("P", ".x", "f", "v", "if") for found in session.environment.describe(name)
    ]
    assert [(found.kind, found.signature) for found in described] == [
        ("constructor", "(P (x Int)) -> P"),
        ("type", "(define-record P (x Int))"),
        ("field", "(.x P) -> Int"),
        ("function", "(f (p P)) -> Int"),
        ("variable", "v : Int"),
        ("form", "(if test then otherwise)"),
    ]
    assert [described[1].doc, described[3].doc] == ["A point.", "Gives x."]
    assert all(form.doc for form in SPECIAL_FORMS.values())


def test_a_library_function_is_checked_only_when_it_is_needed():
    standard_library.cache_clear()
    session = Session()
    written = [
        entry for entry in map(session.environment.lookup, ("map", "filter")) if isinstance(entry, Function)
    ]
    run(session, "(map car [[1]])")
    assert [function.body is not None for function in written] == [True, False]


def random_definition(chance):
    """Of one of a few names, which include standard ones, so that they often collide."""

    def term():
        return chance.choice(
            ["1", "2", "(f)", "(g)", "(sum)", "(m)", "v", "w", "(car [])", "(sum [3])", "(.n (R 4))"]
        )

    value = f"(+ {term()} {term()})"
    function, variable = chance.choice(["f", "g", "sum"]), chance.choice("vw")
    return chance.choice(
        [f"(define ({function}) {value})", f"(define {variable} (with-steps 100 {value}))"] * 3
        + [f'(define ({function}) "text")', f"(define-macro (m) {value})", "(define-record R (n Int))"]
    )


def outcomes(session):
    def outcome(text):
        try:
            return run(session, f"(with-steps 100 {text})")
        except Error as error:
            return error.diagnostics[0].stage

    return [outcome(text) for text in ("(f)", "(g)", "(sum)", "v", "w")]


@pytest.mark.parametrize("seed", range(10))
def test_any_history_of_redefinitions_is_saved_faithfully(seed):
    chance = random.Random(seed)
    session = session_after("(define (f) 1) (define (g) 2) (define v 3) (define w 4) (define-macro (m) 5)")
    for _ in range(25):
        with contextlib.suppress(Error):
            run(session, " ".join(random_definition(chance) for _ in range(chance.choice([1, 1, 2, 3]))))
    saved = session.environment.program_text()
    assert outcomes(session_after(saved)) == outcomes(session), saved


def test_sessions_on_several_threads_load_the_library_together():
    def answer(_):
        return run(Session(), "(max-by negate (distinct (flatten (windows 2 (sort-by inc [3 1 2])))))")

    standard_library.cache_clear()
    standard_library()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(3) as pool:
            assert set(pool.map(answer, range(3))) == {"1"}
    finally:
        sys.setswitchinterval(interval)


def test_what_one_session_adds_to_its_library_is_not_in_another():
    first, second = Session().environment, Session().environment
    assert first.lookup("map") is second.lookup("map")
    assert first.library.lookup("%save") is not second.library.lookup("%save")
