"""Random numbers, files and input, the cost of work in steps, and the examples that use no search."""

import io
import itertools
import statistics
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from stlisp import cli
from stlisp.diagnostics import Error
from stlisp.limits import LARGEST_INT, SMALLEST_INT
from stlisp.machine import loop
from stlisp.session import Session
from stlisp.syntax.reader import as_source

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_random_numbers_have_their_distributions(bench):
    uniform, normal = (bench.value(f"(repeatedly 20000 {name})") for name in ("random", "random-normal"))
    assert statistics.quantiles(uniform) == pytest.approx([0.25, 0.5, 0.75], abs=0.015)
    assert statistics.quantiles(normal) == pytest.approx([-0.674, 0, 0.674], abs=0.04)
    assert statistics.correlation(uniform[1:], uniform[:-1]) == pytest.approx(0, abs=0.03)
    orders = Counter(bench.value('(repeatedly 6000 (lambda () (shuffle "abc")))'))
    assert list(orders.values()) == pytest.approx([1000] * 6, abs=120)


def test_random_ints_are_even_over_the_widest_ranges(bench):
    for low, high in (0, 3 * 2**60), (-(2**62), -1), (-5, -2):
        drawn = bench.value(f"(repeatedly 3000 (lambda () (random-int {low} {high})))")
        thirds = Counter(3 * (number - low) // (high - low) for number in drawn)
        assert thirds == pytest.approx({0: 1000, 1: 1000, 2: 1000}, abs=110)


def test_a_program_starts_at_seed_zero_and_seeds_differ(bench):
    first = type(bench)().value("(random)")
    draws = [bench.value(f"(do (set-random-seed! {seed}) (random))") for seed in (0, 1, -1)]
    assert draws[0] == first
    assert len(set(draws)) == 3


def test_a_file_reads_the_same_however_it_was_saved(bench, tmp_path):
    read = bench.function("read-lines")
    for content in "é\nb\n", "é\r\nb", "\ufeffé\r\nb\r\n":
        (tmp_path / "text").write_bytes(content.encode())
        assert read(str(tmp_path / "text")) == ["é", "b"]


@pytest.mark.parametrize(
    ("form", "message"),
    [
        ('(read-file "absent")', "cannot read absent: no such file"),
        ('(read-file "latin")', "cannot read latin: it is not UTF-8"),
        (r'(read-file "a\0b")', "cannot read"),
        ('(write-file "absent/x" "")', "cannot write absent/x"),
        ('(append-file "absent/x" "")', "cannot write absent/x"),
        ('(list-directory "latin")', "cannot read latin"),
    ],
)
def test_a_bad_file_is_a_failure_that_can_be_caught(bench, tmp_path, monkeypatch, form, message):
    monkeypatch.chdir(tmp_path)
    Path("latin").write_bytes(b"caf\xe9")
    with pytest.raises(Error, match=f"Failure: {message}"):
        bench.run(form)
    assert bench.value(f'(try (show {form}) ((Failure _) "caught"))') == "caught"


def test_input_comes_a_line_at_a_time_or_all_at_once(bench, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("a\r\n\nb\nc"))
    read = bench.run("(tuple (read-line) (read-line) (read-input) (read-line))")
    assert read.show() == r'(tuple (Some "a") (Some "") "b\nc" None)'


@pytest.mark.parametrize(
    "form",
    [
        *[f"({name} numbers)" for name in ("reverse", "sum", "sort", "list->set", "list->array", "show")],
        *[f"({name} blanks)" for name in ("words", "trim", "string-upcase", "parse-int", "parse-float")],
        "(contains? -1 numbers)",
        "(includes? [-1 -2] numbers)",
        '(contains? "x" pieces)',
        '(includes? ["x"] pieces)',
        "(flatten pieces)",
        "(repeat 100000 0)",
        "(set-add numbers (empty-set))",
        "(mat-mat-mult grid grid)",
        "(matrix-inverse grid)",
    ],
)
def test_work_on_many_items_counts_as_steps(bench, form):
    assert bench.value(rf"""
      (let ((numbers (range 0 100000)) (blanks (repeat 100000 #\space)) (pieces (repeat 100000 ""))
            (grid (the (Matrix 50 50) (identity-matrix))))
        (try (with-steps 1000 (let ((result {form})) false)) (Too-Much-Time true)))""")


def test_the_plain_examples(tmp_path, capsys):
    (tmp_path / "text").write_text("To be, or not to be: été, Été, ÉTÉ.", encoding="utf-8")
    for name, *arguments in ("word-frequencies", tmp_path / "text"), ("expressions",), ("primes", 30):
        assert cli.run([str(each) for each in (EXAMPLES / f"{name}.stl", *arguments)]) == 0
    assert [line.strip() for line in capsys.readouterr().out.splitlines()] == [
        *["3 été", "2 be", "2 to", "1 not", "1 or"],
        *["(x + 3.0) * x * y = 5.0", "(x * y + (x + 3.0) * y) = 3.5"],
        *["10 primes are below 30", "the last of them are [13 17 19 23 29]"],
    ]


def test_random_int_covers_the_whole_range_of_int(bench):
    drawn = bench.value(f"(repeatedly 400 (lambda () (random-int {SMALLEST_INT} {LARGEST_INT})))")
    assert {(number >> 60, number & 1) for number in drawn} == set(itertools.product(range(-4, 4), range(2)))


def test_the_first_draws_of_small_seeds_are_like_any_others(bench):
    firsts = np.array(bench.value("(tabulate (lambda (seed) (set-random-seed! seed) (random)) 1000)"))
    assert firsts[0] == Session().execute(as_source("(random)", "test")).value()
    assert firsts.min() > 1e-9
    assert np.abs(np.sort(firsts) - np.linspace(0, 1, 1000)).max() < 0.06  # Kolmogorov and Smirnov's test
    assert abs(np.corrcoef(firsts[1:], firsts[:-1])[0, 1]) < 0.1


def test_a_small_sample_is_the_start_of_a_shuffle(bench):
    few, every = (bench.value(f"(set-random-seed! 1) (sample {n} (range 0 99999))") for n in (380, 99999))
    assert few == every[:380]


@pytest.mark.parametrize("form", ["(sort numbers)", "(mat-mat-mult grid grid)", "(matrix-inverse grid)"])
def test_one_long_instruction_gives_way_to_a_stop(bench, form):
    bench.run(
        "(define numbers (range-by -1 200000 0)) (define grid (the (Matrix 300 300) (identity-matrix)))"
    )
    work, runtime = bench.run(f"(lambda () {form})"), bench.session.compiler.runtime
    loop.tidy(runtime.address)  # or the pause for a collection would notice the stop
    runtime.interrupt()
    with pytest.raises(KeyboardInterrupt):
        runtime.call(work.pinned.word)
    runtime.state.stop = 0


def test_a_search_through_repeats_takes_linear_steps(bench):
    assert (
        bench.value(r"""
      (let ((wanted (cons #\b (repeat 10000 #\a))) (text (concat (repeat 100000 #\a) wanted)))
        (with-steps 100000 (unwrap (search wanted text))))""")
        == 100000
    )
