"""The reader, the printer and the formatter."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stlisp.diagnostics import Error, Stage, UnfinishedError
from stlisp.limits import LARGEST_INT, NESTING, SMALLEST_INT
from stlisp.syntax.datum import Brackets, Char, Form, Literal, Symbol
from stlisp.syntax.formatter import format_source
from stlisp.syntax.printer import flat, pretty
from stlisp.syntax.reader import as_source, load, read, read_text, tokens

quick = settings(derandomize=True, deadline=None, database=None, max_examples=150)


def plain(datum):
    """A datum as something that compares by content."""
    match datum:
        case Symbol(name):
            return name
        case Literal(value):
            return type(value), repr(value)
    return type(datum), [plain(item) for item in datum.items]


def error_in(text):
    with pytest.raises(Error) as caught:
        read_text(text, "f.stl")
    return caught.value


def formatted(text, width=40):
    return format_source(as_source(text, "f.stl"), width)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("42", 42),
        ("-007", -7),
        (str(LARGEST_INT), LARGEST_INT),
        (str(SMALLEST_INT), SMALLEST_INT),
        ("2e6", 2e6),
        ("1e+22", 1e22),
        ("-.5", -0.5),
        ("-0.0", -0.0),
        ("-inf.0", -math.inf),
        ("+nan.0", math.nan),
        ("false", False),
        (r"#\a", Char("a")),
        (r"#\(", Char("(")),
        (r"#\;", Char(";")),
        (r"#\space", Char(" ")),
        (r"#\u{e9}", Char("é")),
        (r'"\\n"', "\\n"),
        (r'"a\n\"\u{1f600}"', 'a\n"😀'),
        ('";("', ";("),
        ('"two\r\nlines"', "two\nlines"),
    ],
)
def test_literals(text, value):
    assert [plain(datum) for datum in read_text(text)] == [plain(Literal(value))]


@pytest.mark.parametrize(
    "name", ["nan", "inf", "-", "+", "...", ".wheels", "->>", ":seed", "true?", "x'", "λ"]
)
def test_names(name):
    assert [plain(datum) for datum in read_text(name)] == [name]


@pytest.mark.parametrize(
    ("text", "first_line"),
    [
        ("(+ 12abc 1)", "f.stl:1:4: syntax error: bad number"),
        ("1.2.3", "f.stl:1:1: syntax error: bad number"),
        (str(LARGEST_INT + 1), "f.stl:1:1: syntax error: this number is too large for an Int"),
        (str(SMALLEST_INT - 1), "f.stl:1:1: syntax error: this number is too large for an Int"),
        pytest.param("9" * 9999, "f.stl:1:1: syntax error: this number is too large for an Int", id="long"),
        ("1e999", "f.stl:1:1: syntax error: this number is too large for a Float"),
        ("(a))", "f.stl:1:4: syntax error: this ) closes nothing"),
        ("(a\n [b)", "f.stl:2:4: syntax error: expected ] but found )"),
        ("'(1 2)", "f.stl:1:1: syntax error: stlisp has no quoting"),
        ("[1, 2]", "f.stl:1:2: syntax error: unexpected comma"),
        ("(f \u201cx\u201d)", "f.stl:1:4: syntax error: curly quotation mark"),
        ("a\u200bb", "f.stl:1:1: syntax error: invisible character"),
        (r'"C:\data"', "f.stl:1:4: syntax error: unknown escape in a string"),
        (r'"\u{110000}"', "f.stl:1:2: syntax error: unknown escape in a string"),
        (r"#\ab", "f.stl:1:1: syntax error: unknown character"),
        ("\ufeff; note\r\n\r\n  12abc ; end", "f.stl:3:3: syntax error: bad number"),
    ],
)
def test_mistakes_are_located_and_final(text, first_line):
    error = error_in(text)
    assert str(error).splitlines()[0] == first_line
    assert len(error.diagnostics) == 1
    assert not isinstance(error, UnfinishedError)


@pytest.mark.parametrize(("text", "place"), [("1\n(+ 1\n (f)", "2:1"), ('(f "ab', "1:4"), ('"ab\\"', "1:1")])
def test_unfinished_text_points_at_the_opener(text, place):
    error = error_in(text)
    assert isinstance(error, UnfinishedError)
    assert error.diagnostics[0].span.place == f"f.stl:{place}"


def test_nesting_on_each_side_of_the_limit():
    deepest = "(f " * NESTING + "1" + ")" * NESTING
    [datum] = read_text(deepest)
    assert flat(read_text(pretty(datum))[0]) == flat(read_text(formatted(deepest))[0]) == deepest
    assert f"nested more than {NESTING} deep" in str(error_in("(" * (NESTING + 1)))


def test_files_as_people_save_them(tmp_path):
    path = tmp_path / "mon café.stl"
    path.write_bytes("\ufeff#!/usr/bin/env stlisp\r\n(é 1)\r\n; no final newline".encode())
    [datum] = read(load(path))
    assert (flat(datum), datum.span.line, datum.span.column) == ("(é 1)", 2, 1)


def test_a_file_that_cannot_be_read(tmp_path):
    path = tmp_path / "f.stl"
    with pytest.raises(Error, match="no such file") as caught:
        load(path)
    assert caught.value.diagnostics[0].stage is Stage.USAGE
    path.write_bytes('1\n"café"'.encode("cp1252"))
    with pytest.raises(Error, match=r"f\.stl:2:5: syntax error: this is not UTF-8 text"):
        load(path)


@quick
@given(st.text("()[]\"\\;#'.,+-e1 \nax{}\0é"))
def test_any_text_has_tokens_and_reads_or_is_refused_at_a_place(text):
    covered = "".join(text[start:end] for _, start, end in tokens(text))
    assert "".join(covered.split()) == "".join(text.split())
    try:
        read_text(text)
    except Error as error:
        assert error.diagnostics[0].span.text


values = st.one_of(
    st.booleans(), st.integers(SMALLEST_INT, LARGEST_INT), st.floats(), st.characters().map(Char), st.text()
)
names = st.sampled_from(["define", "if", "let", "cond", "evolve", "->", "=>", ":seed", "x", "a-long-name"])
data = st.recursive(
    names.map(Symbol) | values.map(Literal),
    lambda inner: st.builds(
        lambda kind, items: kind(tuple(items)), st.sampled_from([Form, Brackets]), st.lists(inner)
    ),
    max_leaves=25,
)


@quick
@given(data, st.integers(10, 60))
def test_what_is_printed_reads_back_equal_and_is_already_formatted(datum, width):
    text = pretty(datum, width)
    assert [plain(again) for again in read_text(text)] == [plain(datum)]
    assert formatted(text, width) == text + "\n"


gaps = st.sampled_from([" ", " ", " ", "   ", "\n", "\n\n\n", "  ; note \n", "\n;; (\n"])
texts = st.recursive(
    names | st.just('"two\n lines"'),
    lambda inner: st.builds(
        lambda pair, parts, end: pair[0] + "".join(gap + part for gap, part in parts) + end + pair[1],
        st.sampled_from(["()", "[]"]),
        st.lists(st.tuples(gaps, inner)),
        gaps,
    ),
    max_leaves=25,
)


@quick
@given(texts, gaps, st.integers(10, 60))
def test_formatting_keeps_every_token_and_is_idempotent(form, gap, width):
    def words(text):
        return [text[start:end].rstrip() for _, start, end in tokens(text)]

    text = gap + form + gap + form
    once = formatted(text, width)
    assert words(once) == words(text)
    assert formatted(once, width) == once


def test_the_style_of_long_forms():
    text = "(define (size (t Tree)) -> Int (if (leaf? t) 0 (+ (size (left t)) (size (right t)) 1)))"
    assert pretty(read_text(text)[0], 40).splitlines() == [
        "(define (size (t Tree)) -> Int",
        "  (if (leaf? t)",
        "      0",
        "      (+ (size (left t))",
        "         (size (right t))",
        "         1)))",
    ]


def test_formatting_keeps_comments_breaks_and_spellings():
    text = ";; Title\n\n\n\n(define  (f x)   ; why\n(g 2e6\nx\n)\n) (f 1)"
    assert formatted(text) == ";; Title\n\n(define (f x)   ; why\n  (g 2e6\n     x))\n(f 1)\n"


def test_a_macro_with_a_body_is_indented_as_one():
    macros = "(define-macro (until test body ...) 0)\n(define-macro (pair a b) 0)\n"
    formatted = format_source(as_source(macros + "(until a\nb)\n(pair a\nb)", "test"))
    assert formatted == macros + "(until a\n  b)\n(pair a\n      b)\n"
