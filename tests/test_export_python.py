"""Exported Python, as its user meets it. `test_soundness.py` compares it with the machine more widely."""

import dataclasses
import inspect
import io
import sys
import types
from datetime import datetime

import numpy as np
import pandas as pd
import pytest

import stlisp
from stlisp import cli
from stlisp.diagnostics import Error
from stlisp.export.python.library import has_meaning
from stlisp.repl.shell import Shell
from stlisp.sklearn import Classifier
from stlisp.syntax.printer import literal_text
from stlisp.types.tree import Function, FunctionReference, walk

ODDS = "(define (sum-of-odds (xs (List Int))) -> Int (sum (filter odd? xs)))"
EXPORTED_ODDS = '''"""Exported from stlisp."""


def sum_of_odds(xs: list[int]) -> int:
    return sum(x for x in xs if x % 2 == 1)
'''
LARGEST = 2**62 - 1
TEXTS = ['"; raise SystemExit #', "'''", '"""', "{1 / 0}", "\\", "\\d'", "a\r\nb", "\0", "\u202e\u2028", "😀"]
NAMES = "print len sum math lambda_ class none? import a-b a_b a.b ﬁ fi x² x2 ++ -- __debug__ x·1"
HEADERS = ["class", "None", "len", "int", "self", "_order", "a+b", "a*b", "ﬁ", "2²", "x=1;y", "größe", "名前"]


@pytest.fixture
def export(tmp_path, monkeypatch):
    """Exports a program, and gives the module."""
    monkeypatch.chdir(tmp_path)

    def export(program):
        session = stlisp.Session()
        session.eval(program)
        return imported(session._core.export("python"), monkeypatch)

    return export


def imported(text, monkeypatch):
    module = types.ModuleType("exported")
    monkeypatch.setitem(sys.modules, module.__name__, module)  # dataclasses look for it
    exec(text, vars(module))
    module.__source__ = text
    return module


def test_functions_read_as_a_person_would_write_them(export):
    written = {
        "(x Float) (y Float)) (+ 1.5 (* -2.5 x) (/ (* -3 y) x))": "return 1.5 - 2.5 * x - 3 * y / x",
        "(a Int) (b Int) (c Int)) (min a b c)": "return min(a, b, c)",
        "(a Int) (b Int)) (or (and (> a 1) (odd? a) (!= b 3)) (= b 9) (< b a))": (
            "return (a > 1 and a % 2 == 1 and b != 3) or b == 9 or b < a"
        ),
        "(x Int)) (and (< 0 x) (< x 10))": "return 0 < x < 10",
        '(s String) (n Int)) (concat s ": " (show n))': 'return f"{s}: {n}"',
        '(s String)) (join "-" (map trim (words s)))': 'return "-".join(x.strip() for x in s.split())',
        "(xs (List Int))) (map (lambda (n) (* n n)) (filter even? xs))": (
            "return [n * n for n in xs if n % 2 == 0]"
        ),
        "(a Int) (b Int)) (if (= b 0) a (f7 b (mod a b)))": (
            "while b != 0:\n        a, b = b, a % b\n    return a"
        ),
        "(xs (List Int))) (reductions min xs)": "return list(itertools.accumulate(xs, min))",
        "(sales (List Int))) (scan + 0 sales)": "return list(itertools.accumulate(sales))",
        "(ports (List Int))) (all? (partial < 0) ports)": "return all(0 < port for port in ports)",
        "(xs (List Int))) (tuple (reverse (sort xs)) (last (sort xs)))": (
            "return sorted(xs, reverse=True), max(xs)"
        ),
        "(c Char) (n Int)) (and (or (= c #\\a) (= c #\\b)) (>= n 1) (< n 9))": (
            'return c in ("a", "b") and 1 <= n < 9'
        ),
        "(xs (List Int))) (any? identity (map (lambda (n) (> (div 1 n) 0)) xs))": (
            "return any(x for x in [1 // n > 0 for n in xs])"
        ),
        "(x Float) (n Int)) (/ x (int->float n))": "return x / n",
        "(x Float) (n Int)) (tuple (= x x) (<= n n) (if (> n 0) x x))": "return not math.isnan(x), True, x",
        "(a (Set Int)) (b (Set Int))) (not (subset? a b))": "return not a <= b",
        "(a (Option Int)) (b (Option String))) (or (= a None) (!= b None))": (
            "return a is None or b is not None"
        ),
    }
    text = export(" ".join(f"(define (f{n} {each})" for n, each in enumerate(written))).__source__
    assert [each.partition(":\n")[2].strip() for each in text.split("\ndef ")[1:]] == [*written.values()]


def test_a_rule_on_missing_values_is_one_condition(export):
    module = export(
        """(define-record Row (mass (Option Float)) (span (Option Float)))
        (define (light? (row Row))
          (and (match (.mass row) ((Some x) (<= x 4.5)) (_ false)) (!= (.span row) (Some 2.0))))"""
    )
    assert module.__source__.endswith("return row.mass is not None and row.mass <= 4.5 and row.span != 2.0\n")
    rows = [(4, None), (4, 2), (4, np.nan), (None, 1), (5, 1)]
    assert [module.light(module.Row(*row)) for row in rows] == [True, False, True, False, False]


def test_an_absent_truth_is_not_false(export):
    module = export(
        """(define (answers (c Bool))
          [(if c (Some true) None) (if c None (Some false))
           (car (map (lambda (other) (if c (Some true) other)) [None]))
           ((compose (lambda (other) (if c other (Some false))) (constantly None)) 0)])"""
    )
    assert (module.answers(True), module.answers(False)) == ([True, None, True, None], [None, False] * 2)


def test_types_become_classes_and_variables_keep_their_values(export):
    module = export(
        """(define-type Colour Red Dark-Blue) (define-type Shape Dot (Polygon Int))
        (define-record Car (colour Colour) (shape Shape) (built (Option Date)))
        (define cars [(Car Red Dot None)])
        (set! cars (cons (Car Dark-Blue (Polygon 4) (Some (date "2024-01-31"))) cars))
        (define tally (make-array 1 0)) (define alias tally)
        (define (bump) (array-set! 0 7 tally) (array-ref 0 alias))"""
    )
    variables = {name.lower(): value for name, value in vars(module).items()}
    assert variables["cars"] == [
        module.Car(module.Colour.DARK_BLUE, module.Polygon(4), datetime(2024, 1, 31)),
        module.Car(module.Colour.RED, module.Dot(), None),
    ]
    assert module.bump() == 7


def test_integers_grow_unless_the_program_can_catch_their_overflow(export):
    double = "(define (double (n Int)) (* 2 n))"
    assert export(double).double(LARGEST) == 2 * LARGEST
    module = export(double + "(define (safely n) (try (double n) (Integer-Overflow -1)))")
    assert (module.safely(LARGEST // 2), module.safely(LARGEST // 2 + 1)) == (LARGEST - 1, -1)
    with pytest.raises(OverflowError):
        module.double(LARGEST)


def test_recursion_past_pythons_limit_is_never_taken_for_the_programs_own_error(export):
    module = export(
        "(define (depth (n Int)) -> Int (if (= n 0) 0 (inc (depth (dec n)))))"
        "(define (safely n) (try (depth n) (_ -1)))"
    )
    assert module.safely(100) == 100
    with pytest.raises(RecursionError):
        module.safely(100_000)


def test_texts_stay_texts(export):
    uses = '(tuple {0} (concat {0} s {0}) (split {0} (concat "x" {0} s)) (match s ({0} 1) (_ 0)))'
    module = export(
        " ".join(
            f"(define (f{n} (s String)) {text} {uses.format(text)})"
            for n, text in enumerate(map(literal_text, TEXTS))
        )
    )
    for n, text in enumerate(TEXTS):
        function = getattr(module, f"f{n}")
        assert function("y") == (text, f"{text}y{text}", ["x", "y"], 0)
        assert function(text)[-1] == 1
        assert inspect.getdoc(function).split() == text.split()


def test_names_stay_names(export):
    names = NAMES.split()
    functions = " ".join(f"(define ({name} ({name} Int)) (+ {name} {n}))" for n, name in enumerate(names))
    calls = " ".join(f"({name} 100)" for name in names)
    module = export(f"{functions} (define (main) (tuple [{calls}] (length [pi]) (library.sum [pi])))")
    assert module.main() == ([100 + n for n in range(len(names))], 1, 3.141592653589793)


def test_a_field_is_not_taken_for_the_function_of_its_name(export):
    module = export(
        "(define-record Tool (map (-> Int)) (accumulate (-> Int Int)))"
        "(define (use tool) (+ ((.map tool)) ((.accumulate tool) 2)))"
    )
    assert module.use(module.Tool(lambda: 1, lambda n: 10 * n)) == 21


def test_the_headers_and_cells_of_a_table_stay_what_they_are(monkeypatch):
    rows = [[text + header for header in HEADERS] for text in TEXTS]
    session = stlisp.Session()
    session["table"] = pd.DataFrame(rows, columns=HEADERS)
    session.eval("(define (rows) table)")
    module = imported(session["rows"].export(), monkeypatch)
    assert [list(dataclasses.astuple(row)) for row in module.rows()] == rows


def test_files_input_and_functions_that_give_functions(export, monkeypatch):
    module = export(
        """(define (main)
          (write-file "a.txt" "é\\r\\n") (append-file "a.txt" (car (args)))
          (tuple (read-lines "a.txt") (file-exists? "b") (list-directory ".") (read-line) (read-input)
                 (try (read-file "b") ((Failure why) why)) (> (current-seconds) 0)
                 (map (compose (partial - 10) (constantly 3)) [0]) ((flip div) 2 9) ((complement odd?) 2)))"""
    )
    monkeypatch.setattr(sys, "argv", ["program", "word"])
    monkeypatch.setattr(sys, "stdin", io.StringIO("one\r\ntwo\n"))
    absent = "cannot read b: no such file or directory"
    assert module.main() == (["é", "word"], False, ["a.txt"], "one", "two\n", absent, True, [7], 4, True)


def test_every_primitive_that_a_program_can_reach_has_a_meaning():
    library = stlisp.Session()._core.environment.library
    pending = [library.lookup(name) for name in library.names() if not name.startswith("%")]
    reached = set()
    while pending:
        if isinstance(each := pending.pop(), Function) and each not in reached and not has_meaning(each):
            reached.add(each)
            nodes = walk(each.code()) if each.code() else []
            pending += [node.function for node in nodes if isinstance(node, FunctionReference)]
    assert {each.name for each in reached if each.builtin} == {"read-data", "write-data"}


@pytest.mark.parametrize(
    ("body", "report"),
    [
        ("(source f)", ":1:13: .* source needs stlisp itself"),
        ('(the (List Row) (read-data "a" :skip 2))', "only tidy files, so it cannot take this :skip"),
        (r'(regex-find "\\p{Lu}\\P{Greek}" "a")', r":1:14: .* Python has no class \\P\{Greek\}"),
        ("(dotimes 2 " * 21 + "(print 1)" + ")" * 21, "nested more deeply than Python allows"),
    ],
)
def test_what_python_cannot_do_is_refused(export, body, report):
    with pytest.raises(Error, match=report):
        export(f"(define (f) {body}) (define-record Row (a Int))")


def test_the_command_prints_only_the_module(tmp_path, capsys):
    (path := tmp_path / "odds.stl").write_text(f'{ODDS} (define (other) 1) (print "running")')
    assert cli.run(["export", str(path), "--to", "python", "sum-of-odds"]) == 0
    assert capsys.readouterr() == (EXPORTED_ODDS, "running\n")
    assert cli.run(["export", str(path), "--to", "python", "sum-of-odd"]) == 2
    output, errors = capsys.readouterr()
    assert not output and "sum-of-odd is not defined" in errors and "running" not in errors


def test_the_users_settings_for_ruff_do_not_reach_an_export(export, monkeypatch, tmp_path):
    (report := tmp_path / "report.txt").write_text("earlier findings")
    monkeypatch.setenv("RUFF_OUTPUT_FILE", str(report))
    monkeypatch.setenv("RUFF_OUTPUT_FORMAT", "of another release")
    assert (export(ODDS).__source__, report.read_text()) == (EXPORTED_ODDS, "earlier findings")


def test_the_repl_exports_what_is_defined(capsys):
    shell = Shell()
    shell.submit(ODDS)
    capsys.readouterr()
    shell.submit(":export python")
    assert capsys.readouterr().out == EXPORTED_ODDS
    for entry, report in [
        (":export", "TARGET"),
        (":export c", "choose from"),
        (":export python map", "yours"),
    ]:
        shell.submit(entry)
        assert report in capsys.readouterr().err


@pytest.mark.parametrize(
    ("body", "lookups"),
    [
        ("(cond ((= sky Sun) Yes) ((contains? sky [Ra-In]) No) (else (if (< ? 9) Yes No)))", 0),
        ("(nth (match sky (Sun 0) (_ (if (and (!= sky Ra-In) (< ? 9)) 0 1))) [Yes No])", 2),
    ],
    ids=["compared", "looked up"],
)
def test_an_estimator_is_exported_with_the_labels_of_its_table(body, lookups, monkeypatch):
    table = pd.DataFrame({"sky": ["sun", 'ra"in', "fog"] * 6, "unused": 1.0, "wind": np.arange(18.0)})
    labels = np.where((table.sky == "sun") | ((table.sky == "fog") & (table.wind < 9)), "yes", "no")
    text = Classifier(evaluations=100, options={"sketch": body}).fit(table, labels).export()
    predict = imported(text, monkeypatch).predict
    assert [*map(predict, table.sky, table.wind)] == [*labels]
    assert (predict("unseen", 0.0), text.count("(Enum)")) == ("yes", lookups)


def test_an_estimator_takes_nan_and_na_for_a_gap_as_predict_does(monkeypatch, capsys):
    table = pd.DataFrame(
        {
            "mass": [1.0, np.nan] * 12,
            "floor": pd.Categorical([1, 2, None] * 8),
            "sold": [True, False, False, True] * 6,
        }
    )
    labels = (table.mass.isna() | table.floor.isna()) & table.sold
    body = "(and (or (none? mass) (= floor Missing)) (match sold (True true) (False false) (_ ?)))"
    model = Classifier(evaluations=20, options={"sketch": f"(if {body} Class.True Class.False)"}).fit(
        table, labels
    )
    capsys.readouterr()
    module = imported(model.export(), monkeypatch)
    assert "(mass: float | None, floor: int | None, sold: bool)" in module.__source__
    assert [*map(module.predict, table.mass, table.floor, table.sold)] == [*labels]
    nullable = table.astype({"mass": "Float64", "floor": "Int64"})
    assert nullable.mass[1] is nullable.floor[2] is pd.NA
    assert [*map(module.predict, nullable.mass, nullable.floor, table.sold)] == [*labels]
    assert (module.predict(None, 1, True), capsys.readouterr().err) == (True, "")
