"""`:learned`, `stlisp pin`, and the `evolve` that `:save` writes."""

import io
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import stlisp
from stlisp import cli
from stlisp.diagnostics import Error
from stlisp.pinning import edits_at
from stlisp.repl.shell import Shell
from stlisp.search.driver.search import Search
from stlisp.syntax.reader import as_source

QUICK = ":strategy montana :population 30 :evaluations 600"
DOUBLE = f"(evolve (f (x Int)) -> Int :examples [(1 => 2) (5 => 10)] :using (+) {QUICK})"
PRELUDE = """
(define-record Row (age Int))
(define bias 1)
(define (wanted x) "Twice." (+ x x))
(define-macro (gap a b) (abs (- a (wanted b))))
"""
INT, FLOAT = "(f (x Int)) -> Int", "(f (x Float)) -> Float"
NOISY_ROWS = ":data [(1.0 => 2.1) (2.0 => 3.9) (3.0 => 6.2)]"
CLASSES = (
    "(f (r Row)) -> Bool :data [((Row 1) => false) ((Row 2) => true) ((Row 3) => false) ((Row 9) => true)]"
)
CHANGED = "was not pinned for this"

# A specification, its body, an edit that the body survives, an edit that it does not, and what is said then.
KINDS = {
    "examples": (
        f"{INT} :examples [(1 => 2) (5 => 10)]",
        "(+ x x)",
        ("(5 => 10)", "(5 => 10) (6 => 12)"),
        ("(5 => 10)", "(5 => 6)"),
        "fails 1 of 2 examples, so the search starts from it\n  (f 5) gives 10, not 6",
    ),
    "errors": (
        '(f (xs (List t))) -> t :examples [([4 1] => 4) ("ab" => #\\a) ([] => (raise Bad-List-Element))]',
        "(car xs)",
        ("[4 1]", "[4 2]"),
        ("Bad-List-Element", "Division-By-Zero"),
        "fails 1 of 3 examples",
    ),
    "tolerance": (
        f"{FLOAT} :examples [(1.0 => 2.001)] :tolerance 0.01",
        "(+ x x)",
        ("0.01", "0.02"),
        (":tolerance 0.01", ""),
        "fails 1 of 1 example",
    ),
    "steps": (
        f"{INT} :examples [(40 => 780)] :step-limit 900",
        "(fold + 0 (range 0 x))",
        ("900", "800"),
        ("900", "3"),
        "Too-Much-Time",
    ),
    "inexact data": (f"{FLOAT} {NOISY_ROWS}", "(+ x x)", (":data", ":seed 4 :data"), ("6.2", "6.1"), CHANGED),
    "edited body": (
        f"{FLOAT} {NOISY_ROWS}",
        "(+ x x)",
        ("(+ x x)\n", "(+ x  x)\n"),
        ("(+ x x)\n", "x\n"),
        CHANGED,
    ),
    "exact data": (
        f"{FLOAT} :data [(1.0 => 0.3) (2.0 => 0.6)]",
        "(* 3.0 (* 0.1 x))",
        ("(2.0 => 0.6)", "(3.0 => 0.9)"),
        ("0.6", "0.61"),
        CHANGED,
    ),
    "data with a goal": (
        f"{FLOAT} {NOISY_ROWS} :goal 0.1",
        "(+ x x)",
        ("6.2", "6.3"),
        ("6.2", "7.0"),
        "scores 0.3",
    ),
    "weighted classes": (
        f"{CLASSES} :weights [1 1 2 1]",
        "(> (.age r) 5)",
        ("((Row 1) => false) ((Row 2) => true)", "((Row 2) => true) ((Row 1) => false)"),
        ("[1 1 2 1]", "[1 5 2 1]"),
        CHANGED,
    ),
    "score": (
        f"{INT} :minimize (gap (f 3) 4)",
        "(+ x x)",
        ("Twice.", "Double."),
        ('" (+ x x)', '" x'),
        CHANGED,
    ),
    "variable": (f"{INT} :maximize (* bias (f 3))", "x", ("bias", "tilt"), ("bias 1", "bias 2"), CHANGED),
    "goal": (
        f"{INT} :minimize (gap (f 3) 4) :goal 2",
        "(+ x x)",
        ("goal 2", "goal 3"),
        ("goal 2", "goal 1"),
        "scores 2",
    ),
    "noise": (
        f"{FLOAT} :minimize (abs (- (f 1.0) 2.0 (random))) :goal 0.6",
        "(+ x x)",
        ("0.6", "0.55"),
        ("0.6", "0.45"),
        "on 500 fresh draws",
    ),
    "front": (f"{INT} :minimize (tuple (f 1) (- 5 (f 2)))", "x", ("Twice.", ""), ("(- 5", "(- 6"), CHANGED),
    "like": (
        f"{INT} :like wanted",
        "(* 2 x)",
        ('" (+ x x)', '" (* x 2)'),
        ('" (+ x x)', '" (abs x)'),
        "the reference gives",
    ),
    "ensures": (
        f"{INT} :ensures (lambda (x y) (> y x))",
        "(+ x 1)",
        ("(> y x)", "(< x y)"),
        ("(> y x)", "(> y (abs x))"),
        "has a counterexample",
    ),
    "sketch": (
        f"{INT} :examples [(1 => 3)] :sketch (+ ? 1)",
        "(+ (+ x x) 1)",
        ("(+ ? 1)", "(+ ? ?)"),
        ("(+ ? 1)", "(+ 1 ?)"),
        "does not keep to :sketch, so the search starts afresh",
    ),
    "blocks": (
        f"{INT} :examples [(1 => 1)] :locals (Int) :using (+ * 1)",
        "(locals (Int) (with-steps 99 (* x 1)))",
        ("(+ * 1)", "(* 1)"),
        ("(+ * 1)", "(+ 1)"),
        "does not keep to :using",
    ),
}


class SearchedError(Exception):
    pass


@pytest.fixture
def no_search(monkeypatch):
    def refuse(self, observer):
        raise SearchedError

    monkeypatch.setattr(Search, "learn", refuse)


def numbered_forms(kinds):
    forms = [f"(evolve {spec} :learned {body})" for spec, body, *_ in map(KINDS.get, sorted(kinds))]
    return [each.replace("(f ", f"(f{number} ") for number, each in enumerate(forms)]


def pinned(command, text):
    Path("a.stl").write_text(text)
    status, _, errors = command("pin", "a.stl")
    assert status == 0, errors
    return Path("a.stl").read_text()


@pytest.mark.parametrize(("spec", "body", "harmless", "fatal", "said"), KINDS.values(), ids=KINDS)
def test_a_body_binds_until_it_no_longer_meets_its_specification(
    command, no_search, capsys, monkeypatch, spec, body, harmless, fatal, said
):
    text = pinned(command, f"{PRELUDE}(evolve {spec}\n  :learned {body})\n(print (source f))")
    assert (":checked" in text) == (spec not in [KINDS[each][0] for each in ("examples", "errors", "steps")])
    assert harmless[0] in text
    status, output, errors = command("-e", text.replace(*harmless))
    assert (status, errors) == (0, "") and output.endswith(f" {body})\n")
    with pytest.raises(SearchedError):
        command("-e", text.replace(*fatal))
    assert said in capsys.readouterr().err
    monkeypatch.setattr(Search, "of_pin", None)  # so even scoring would fail
    assert command("-e", text) == (0, output, "")


def test_a_pinned_file_imports_no_search(command):
    pinned(command, PRELUDE + "\n".join(numbered_forms(KINDS)))
    script = "import sys; from stlisp import cli; print(cli.run(['a.stl']), *sys.modules)"
    status, *modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    parts = {name.split(".")[2] for name in modules if name.startswith("stlisp.search.")}
    assert status == "0" and parts == {"checkpoints", "pins", "problem", "progress"}


def test_a_digest_is_the_same_in_every_release(command, no_search):
    spec = f"{INT} :examples [(1 => 2)] :minimize (+ bias (gap (f (.age (Row 3))) 4)) :using (+ wanted)"
    assert ':checked "d5391a9b430e"' in pinned(command, f"{PRELUDE}(evolve {spec} :learned (wanted x))")


def test_a_function_that_was_assigned_counts_by_its_present_value(command, no_search):
    assigned = "(define g (the (-> Int Int) inc)) (set! g (partial + 2))"
    text = pinned(command, f"{assigned} (evolve {INT} :minimize (g (f 1)) :learned x)")
    with pytest.raises(SearchedError):
        command("-e", text.replace("+ 2", "+ 3"))


def test_checking_a_body_leaves_no_trace(command, no_search):
    body = '(do (print "ran") (set! calls (+ calls 1)) x)'
    text = f"(define calls 0) (evolve {INT} :examples [(1 => 1)] :learned {body}) calls"
    assert command("-e", text) == (0, "0\n", "")


def test_a_stale_body_is_replaced_and_then_stays(command):
    text = pinned(command, DOUBLE).replace("(1 => 2) (5 => 10)", "(1 => 3) (5 => 15)")
    again = pinned(command, text)
    assert again.count(":learned") == again.count(":checked") == 1
    assert command("-e", f"{again} (f 7)") == (0, "21\n", "")
    assert command("pin", "a.stl") == (0, "", "a.stl: nothing to pin\n")


def test_a_pinned_function_has_a_report(command, no_search):
    text = pinned(command, f"(evolve {FLOAT} :data [(1.0 => 2.5) (2.0 => 4.5)] :learned (+ x x))")
    shown = "(let ((r (report f))) (tuple (.score r) (.evaluations r) (.size r) (.stage r)))"
    assert command("-e", text + shown)[1] == '(tuple 0.25 0 3 "pinned")\n'


def test_python_can_refine_a_pinned_function():
    session = stlisp.Session()
    session.eval(f"(evolve {INT} :examples [(0 => 0) (1 => 2)] {QUICK} :learned (+ x x))")
    assert session["f"].report.stage == "pinned"
    assert session["f"].refine([(1, 1), (4, 4)])(9) == 9


LAYOUTS = [
    ("(evolve H\n    OPTIONS) ; why", "(evolve H\n    OPTIONS\n    NEW) ; why"),
    (
        "; é\n\n(evolve H\n\tOPTIONS ; why\n\t; more )\n)\n",
        "; é\n\n(evolve H\n\tOPTIONS ; why\n\t; more )\n\tNEW\n)\n",
    ),
    ("(do (evolve H OPTIONS ))\n", "(do (evolve H OPTIONS\n      NEW ))\n"),
    ("(evolve H :learned ; old\n  x OPTIONS)", "(evolve H :learned ; old\n  (+ x x) OPTIONS)"),
    (
        '(evolve H :learned\n  (+ x ; one\n (length ";") ; two\n) OPTIONS)',
        "(evolve H :learned\n  ; one\n  ; two\n  (+ x x) OPTIONS)",
    ),
]


@pytest.mark.parametrize(("before", "after"), LAYOUTS)
@pytest.mark.parametrize(
    ("mark", "line_end", "encoding"), [("", "\n", "utf-8"), ("\ufeff", "\r\n", "utf-16-le")]
)
def test_every_other_byte_stays(command, monkeypatch, before, after, mark, line_end, encoding):
    def content(text):
        options = ":examples [(1 => 2) (5 => 10)] :start ((+ x x)) :strategy random :evaluations 1"
        text = text.replace("H", INT).replace("OPTIONS", options).replace("NEW", ":learned (+ x x)")
        return (mark + text.replace("\n", line_end if "\n" in before else "\n")).encode(encoding)

    Path("a.stl").write_bytes(content(before))
    assert command("pin", "a.stl")[0] == 0
    assert Path("a.stl").read_bytes() == content(after)


def test_standard_input_keeps_its_encoding_too(monkeypatch, capsysbinary):
    text = f"\ufeff; é\r\n(print 1) (evolve {INT} :examples [(1 => 2)] :using (+) :learned (+ x x))"
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode("utf-16-be"))))
    assert cli.run(["pin", "-"]) == 0
    output = capsysbinary.readouterr().out.decode("utf-16-be")
    assert re.fullmatch(re.escape(text[:-1]) + r'\r\n +:checked "\w+"\)', output)


def test_an_imported_file_is_pinned_before_its_importer(command):
    Path("lib.stl").write_text(DOUBLE)
    Path("a.stl").write_text(f'(import "lib.stl") {DOUBLE.replace("(f ", "(g ")}')
    errors = command("pin", "a.stl", "lib.stl")[2]
    assert errors.index("lib.stl: pinned f") < errors.index("a.stl: pinned g") and "to pin" not in errors


def test_links_and_permissions_stay_and_what_follows_the_last_evolve_is_not_run(command):
    Path("real.stl").write_text(f'(print (args)) {DOUBLE} (print "main")')
    Path("real.stl").chmod(0o750)
    Path("a.stl").symlink_to("real.stl")
    assert command("pin", "a.stl", "--", "-x")[:2] == (0, '["-x"]\n')
    assert Path("a.stl").is_symlink() and os.stat("real.stl").st_mode & 0o777 == 0o750
    assert ":learned (+ x x)" in Path("real.stl").read_text()


def test_a_search_that_falls_short_leaves_the_whole_file_alone(command):
    text = DOUBLE + DOUBLE.replace("(f ", "(g ").replace("10", "11")
    Path("a.stl").write_text(text)
    status, _, errors = command("pin", "a.stl")
    assert status == 1 and "no program for g" in errors and Path("a.stl").read_text() == text
    assert "f is not pinned, but would have had\n  at line 1: :learned (+ x x)\n" in errors


def test_a_file_that_changed_meanwhile_is_left_alone(command):
    Path("a.stl").write_text(f'(write-file "a.stl" "edited") {DOUBLE}')
    status, _, errors = command("pin", "a.stl")
    assert status == 1 and "has changed" in errors and ":learned (+ x x)" in errors
    assert Path("a.stl").read_text() == "edited"


def test_an_interrupted_search_is_not_pinned(command, monkeypatch):
    def interrupt(self, progress):
        raise KeyboardInterrupt

    monkeypatch.setattr("stlisp.progress.Lines.update", interrupt)
    Path("a.stl").write_text(
        text := f"(evolve {INT} :minimize (f 1) :using (+) :start (x) :strategy montana)"
    )
    assert command("pin", "a.stl")[0] == 130 and Path("a.stl").read_text() == text


def test_what_is_out_of_reach_is_named(command):
    Path("lib.stl").write_text(DOUBLE)
    macro = f"(define-macro (learn name) {DOUBLE.replace('(f ', '(name ')})"
    text = pinned(command, f'(import "lib.stl") {macro} (learn g) {DOUBLE.replace("(f ", "(h ")}')
    assert text.count(":learned") == 1 and Path("lib.stl").read_text() == DOUBLE
    errors = command("pin", "a.stl")[2]
    assert "g cannot be pinned, since a macro" in errors and "to pin f, run stlisp pin lib.stl" in errors


@pytest.mark.parametrize("head", ["evolve", "keyword"])
def test_an_evolve_that_a_macro_takes_apart_is_left_alone(command, head):
    text = f"(define-macro (seeded (keyword part ...)) ({head} part ... :seed 1)) (seeded {DOUBLE})"
    assert pinned(command, text) == text


def test_an_argument_may_hide_a_form_that_the_body_needs(command, no_search):
    body = "(map (library.lambda (x) (+ x lambda)) xs)"
    header = "(f (lambda Int) (xs (List Int))) -> (List Int)"
    text = pinned(command, f"(evolve {header} :examples [(1 [1] => [2])] :without (sort) :learned {body})")
    assert body in text and command("-e", f"{text} (f 2 [3])")[1] == "[5]\n"


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (":learned (+ y 1)", "to search for f afresh, delete :learned"),
        (":learned (+ ? 1)", "this hole needs"),
        (':learned "a"', "the result of f"),
        (":learned (helper x)", "helper uses f"),
        (":learned x :checked 7", ":checked takes the text"),
    ],
)
def test_a_faulty_pin_is_an_error_before_anything_runs(command, options, said):
    text = f"(define (helper x) (f x)) (print 1) (evolve {INT} :examples [(1 => 1)] {options})"
    status, output, errors = command("-e", text)
    assert (status, output) == (2, "") and said in errors


def test_an_editor_gets_the_edits_of_one_form():
    first = f"(evolve {INT.replace('(f ', '(g ')} :examples [(1 => 1)] :using (+) :learned x)\n"
    source = as_source(f"{first}{DOUBLE}\n(car [])", "a.stl")
    [edit] = edits_at(source, len(first) + 9)
    assert source.text[edit.start :] == ")\n(car [])" and edit.text.startswith("\n  :learned (+ x x)\n")
    with pytest.raises(Error, match="no evolve here"):
        edits_at(source, len(source.text))


@pytest.fixture
def ask(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shell = Shell()

    def ask(*entries):
        for entry in entries:
            capsys.readouterr()
            shell.submit(entry)
        return "".join(capsys.readouterr())

    return ask


def test_save_writes_each_kind_so_that_it_binds_at_once(ask, command, no_search, monkeypatch):
    ask(PRELUDE, *numbered_forms(KINDS.keys() - {"like", "ensures"}))
    assert ask("(define (wanted x) 0) (define bias 5) (define (abs x) x)", ":save a.stl") == "; saved a.stl\n"
    text = Path("a.stl").read_text()
    assert text.count(":learned") == len(KINDS) - 2 and "library.abs" in text and "bias-1" in text
    monkeypatch.setattr(Search, "of_pin", None)
    assert command("a.stl") == (0, "", "")


@pytest.mark.parametrize(
    "rows", ["[(0 => 0) ((+ 0 1) => 2)]", "[(tuple 0 0) (tuple 1 2)]", '"r.csv" :header 1']
)
def test_save_keeps_corrections_and_a_loaded_function_can_be_corrected(ask, rows):
    Path("r.csv").write_text("x,y\n0,0\n1,2\n")
    ask(
        f"(evolve {INT} :examples {rows} :using (+ *) {QUICK} :learned (+ x x))", ":save a.stl", ":load a.stl"
    )
    ask(":example (1 => 1) (3 => (* 3 3))", ":save a.stl")
    assert ":examples [(0 => 0) (1 => 1) (3 => (* 3 3))]" in Path("a.stl").read_text()
    assert ask(":load a.stl", "(tuple (f 5) (.stage (report f)))").startswith('(tuple 25 "pinned")')


def test_save_keeps_the_way_to_a_data_file(ask, command, no_search):
    Path("out").mkdir()
    Path("r.csv").write_text("x,y\n1,2.5\n2,4.1\n")
    ask(f'(evolve {FLOAT} :data "r.csv" :learned (+ x x))', ":save out/a.stl")
    assert '"../r.csv"' in Path("out/a.stl").read_text() and command("out/a.stl") == (0, "", "")


@pytest.mark.parametrize(
    ("entries", "why"),
    [
        ([DOUBLE.replace("(5 => 10)", "(5 => 10) (6 => 1)"), ":keep"], "fell short"),
        ([f"(evolve {INT} :data [(tuple 1 (random-int 0 9))] :learned (+ x x))"], "other rows each time"),
        (["(define g (the (-> Int Int) inc))", DOUBLE, "(set! g f)"], "would not check"),
    ],
)
def test_save_writes_a_define_where_loading_would_not_give_the_same_function(ask, command, entries, why):
    assert why in ask(*entries, ":save a.stl")
    assert "\n; (evolve (f (x Int))" in Path("a.stl").read_text()
    assert command("-e", '(import "a.stl") (f 4)') == (0, "8\n", "")
