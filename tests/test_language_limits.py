"""Each limit of the reader and the checker, from both sides; and large programs that meet none."""

import io
import re
from pathlib import Path

import pytest

from stlisp import limits
from stlisp.diagnostics import Error
from stlisp.session import Session
from stlisp.syntax.reader import as_source, load


def check(text):
    return Session().check(as_source(text, "test"))


def shown(text):
    return Session().execute(as_source(text, "test")).show()


def nested(depth):
    return "(- " * depth + "1" + ")" * depth


def operands(count):
    return f"(and {'true ' * count})"


def macro_chain(depth):
    macros = [f"(define-macro (m{n}) (m{n + 1}))" for n in range(1, depth)]
    return f"{' '.join(macros)} (define-macro (m{depth}) 1) (print (m1))"


def deep_macro_uses(count):
    depth = limits.SHALLOW_MACROS + 1
    return f"(define-macro (m x) x) (length {'(m ' * depth} [{'(m 1) ' * count}] {')' * depth})"


def macro_output(size):
    """The list and its 999 items are copied size / 1000 times, and then dropped."""
    copies = "x " * (size // 1000)
    return f"(define-macro (drop x ...) 0) (define-macro (m x) (drop {copies})) (m [{'1 ' * 999}])"


def wide_type(size):
    return f"(define x (tuple {'true ' * (size - 1)}))"


def deep_type(depth):
    return f"(->> true {'list ' * depth})"


def intricate_match(width):
    """Each pair of columns doubles the cases."""
    arms = [["_"] * 2 * width for _ in range(2 * width)]
    for index, arm in enumerate(arms):
        arm[index // 2] = arm[width + index // 2] = "true" if index % 2 else "false"
    arms += [["_"] * (2 * width - 1) + [truth] for truth in ("true", "false")]
    return f"(lambda (x) (match x {' '.join('((tuple ' + ' '.join(arm) + ') 0)' for arm in arms)}))"


@pytest.mark.parametrize(
    ("program", "within", "beyond", "message"),
    [
        (nested, limits.NESTING, limits.NESTING + 1, "nested more than"),
        (operands, limits.OPERANDS, limits.OPERANDS + 1, "more than 10,000 parts"),
        (macro_chain, limits.MACRO_DEPTH, limits.MACRO_DEPTH + 1, "macros deep"),
        (deep_macro_uses, limits.DEEP_MACRO_USES, limits.DEEP_MACRO_USES + 1, "deep inside other macros"),
        (macro_output, limits.MACRO_OUTPUT, limits.MACRO_OUTPUT + 1000, "makes more than"),
        (wide_type, limits.TYPE_SIZE, limits.TYPE_SIZE + 1, "more than 10,000 parts"),
        (deep_type, limits.TYPE_DEPTH, limits.TYPE_DEPTH + 1, "nested more than 500 deep"),
        (intricate_match, 8, 24, "too intricate"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_a_limit_is_met_and_then_passed(program, within, beyond, message):
    assert check(program(within))
    with pytest.raises(Error, match=message):
        check(program(beyond))


def forward_chain(length):
    return " ".join(f"(define (f{n}) (f{n + 1}))" for n in range(length)) + f" (define (f{length}) 0) (f0)"


def computed_values(count):
    """The list is one of them, and so is the first operand of the last sum."""
    return f"[{'(+ 1 1) ' * (count - 2)}]"


def instances(count):
    uses = " ".join(f"(same (tuple {'true ' * width}))" for width in range(1, count + 1))
    return f"(define (same x) (= x x)) [{uses}]"


@pytest.mark.parametrize(
    ("constant", "program", "message"),
    [
        ("types.groups.FORWARD_CHAIN", forward_chain, "chain of more than 20 definitions"),
        ("compiler.emitter.FRAME_REGISTERS", computed_values, "more than 20 computed values"),
        ("compiler.symbol_table.INSTANCES", instances, "more than 20 different types"),
    ],
)
def test_a_limit_that_is_lowered_is_met_and_then_passed(monkeypatch, constant, program, message):
    """Meeting these at their true size takes seconds each."""
    monkeypatch.setattr(f"stlisp.{constant}", 20)
    assert shown(program(20))
    with pytest.raises(Error, match=rf"test:1:\d+: .*{message}"):
        shown(program(21))


def test_the_last_global_slot_can_be_used_and_no_more():
    session = Session()
    session.compiler.runtime.state.globals_used = limits.GLOBAL_SLOTS - 2
    session.execute(as_source("(define a 1)", "test"))
    assert session.execute(as_source("a", "test")).show() == "1"  # the result takes the other
    with pytest.raises(Error, match="Too-Much-Memory"):
        session.execute(as_source("(define b 2) (define c 3)", "test"))


def test_the_last_unit_of_code_can_be_used_and_no_more():
    session = Session()
    runtime, source = session.compiler.runtime, as_source("(define (f) 7) (f)", "test")
    before = runtime.code_used
    session.execute(source)
    needed = runtime.code_used - before
    runtime.code_used = limits.CODE_UNITS - needed
    assert session.execute(source).value() == 7
    runtime.code_used = limits.CODE_UNITS - needed + 1
    with pytest.raises(Error, match="Too-Much-Memory"):
        session.execute(source)


def test_calls_fill_the_stack_to_its_last_frame(monkeypatch):
    """Each call holds its 1,000 arguments, and a word or two besides."""
    monkeypatch.setattr(limits, "STACK_WORDS", 1 << 20)
    names = " ".join(f"x{n}" for n in range(999))
    session = Session()
    session.execute(as_source(f"(define (f n {names}) (if (= n 0) 0 (inc (f (- n 1) {names}))))", "test"))

    def descend(frame_words):
        depth = limits.STACK_WORDS // frame_words
        return depth - session.execute(as_source(f"(f {depth} {'0 ' * 999})", "test")).value()

    assert descend(1003) == 0
    with pytest.raises(Error, match="Too-Much-Memory"):
        descend(1000)


def test_forms_that_have_run_keep_no_code_or_constants():
    session = Session(output=io.StringIO())
    compiler, sizes = session.compiler, []
    for number in range(3):
        session.execute(as_source(f'(print [{number} 2] "text {number}" (file-exists? "x"))', "test"))
        runtime = compiler.runtime
        sizes.append(
            (len(compiler.routines), runtime.code_used, runtime.state.globals_used, len(runtime.sites))
        )
    assert sizes[1] == sizes[2]


def test_imports_nest_up_to_their_limit(tmp_path):
    for number in range(limits.IMPORT_DEPTH + 1):
        (tmp_path / f"{number}.stl").write_text(f'(import "{number + 1}.stl")')
    (tmp_path / f"{limits.IMPORT_DEPTH + 1}.stl").write_text("1")
    assert Session().check(load(tmp_path / "1.stl"))
    with pytest.raises(Error, match="imports are nested more than"):
        Session().check(load(tmp_path / "0.stl"))


@pytest.mark.parametrize("mistakes", [limits.REPORTED_ERRORS, limits.REPORTED_ERRORS + 1])
def test_errors_are_reported_up_to_their_limit(mistakes):
    with pytest.raises(Error) as raised:
        check("(not 1) " * mistakes)
    assert len(raised.value.diagnostics) == limits.REPORTED_ERRORS


def test_a_cycle_of_imports_is_named(tmp_path):
    (tmp_path / "a.stl").write_text('(import "b.stl")')
    (tmp_path / "b.stl").write_text('(import "a.stl")')
    with pytest.raises(Error, match=r"a\.stl imports b\.stl imports a\.stl"):
        Session().check(load(tmp_path / "a.stl"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(define-macro (m x) (m x)) (m 1)", "macros deep"),
        ("(define-macro (m f) (f f)) (print (m m))", "macros deep"),
        ("(define-macro (m x) (m [x x])) (m 1)", "makes more than"),
        ("(define-macro (m) (m) (m)) (print (m))", "macros deep"),
        ("(let ((a 1) " + "(a (tuple a a)) " * 60 + ") a)", "parts"),
        ("(define (f x) (tuple x x)) (let (" + "(f (lambda (x) (f (f x)))) " * 20 + ") 1)", "parts"),
        (
            f"(lambda ({' '.join(f'a{n}' for n in range(61))}) "
            f"[{' '.join(f'(= a{n} (tuple a{n + 1} a{n + 1}))' for n in range(60))}])",
            "parts",
        ),
    ],
    ids=["recursion", "self-application", "doubling", "branching", "values", "functions", "late"],
)
def test_what_would_never_end_is_refused(text, message):
    with pytest.raises(Error, match=message):
        check(text)


@pytest.mark.parametrize(
    ("text", "within", "beyond", "error"),
    [
        ("(+ {} 1)", limits.LARGEST_INT - 1, limits.LARGEST_INT, "Integer-Overflow"),
        ("(- {} 1)", limits.SMALLEST_INT + 1, limits.SMALLEST_INT, "Integer-Overflow"),
        ("(length (range 0 {}))", limits.LONGEST_LIST, limits.LONGEST_LIST + 1, "Too-Much-Memory"),
    ],
)
def test_a_limit_of_the_machine_is_met_and_then_passed(text, within, beyond, error):
    assert abs(int(shown(text.format(within))) - within) <= 1
    with pytest.raises(Error, match=error):
        shown(text.format(beyond))


def layers(first, layer, use):
    return lambda count: " ".join(
        [first, *(layer.format(n=n + 1, m=n) for n in range(count)), use.format(n=count)]
    )


@pytest.mark.parametrize(
    ("program", "message"),
    [
        (
            layers("(define (f0 x) (= x x))", "(define (f{n} x) (or true (f{m} (tuple x x))))", "(f{n} 1)"),
            "parts",
        ),
        (
            layers(
                "(define (f0 x) (= [x] []))",
                "(define (f{n} x) (or true (f{m} [x]) (f{m} (Some x))))",
                "(f{n} 1)",
            ),
            "different types",
        ),
        (
            layers(
                "(let ((f (lambda (x) (< x x)))",
                "(f (lambda (x) (or true (f [x]) (f (Some x)))))",
                ") (f 1))",
            ),
            "different types",
        ),
        (
            layers(
                "(define-type (T0 t) (A t))",
                "(define-type (T{n} t) End (More (T{m} (Tuple t t))))",
                "(< (the (T{n} Int) End) (the (T{n} Int) End)) true",
            ),
            "parts",
        ),
    ],
    ids=["larger types", "more types", "local functions", "data types"],
)
def test_layers_of_generic_code_cannot_grow_without_bound(program, message):
    assert shown(program(6)) == "true"
    with pytest.raises(Error, match=message):
        shown(program(40))


def test_a_literal_may_have_200_000_items():
    assert shown(f"(length [{'1 ' * 200_000}])") == "200000"


@pytest.mark.parametrize(
    "text",
    [
        "(let ((x 2999)) (cond " + " ".join(f"((= x {n}) {n + 1})" for n in range(3000)) + " (else 0)))",
        "(match 2999 " + " ".join(f"({n} {n + 1})" for n in range(3000)) + " (_ 0))",
        "(let ((x 0)) " + "(set! x (+ x 1)) " * 3000 + "x)",
        "(->> 0 " + "(+ 1) " * 3000 + ")",
        "(+ " + "1 " * 3000 + ")",
        " ".join(f"(define (f{n}) (+ 1 (f{n + 1})))" for n in range(3000)) + " (define (f3000) 0) (f0)",
    ],
    ids=["cond", "match", "body", "pipeline", "sum", "chain of functions"],
)
def test_a_form_may_have_3000_parts(text):
    assert shown(text) == "3000"


def test_the_manual_states_every_limit():
    page = (Path(__file__).parents[1] / "docs/reference/limits.md").read_text(encoding="utf-8")
    stated = {
        name: int(value.replace(",", "")) for name, value in re.findall(r"`(\w+)` \| ([\d,]+) \|", page)
    }
    constants = {name: value for name, value in vars(limits).items() if name.isupper()}
    assert stated == {name: value for name, value in constants.items() if not name.endswith("EST_INT")}
