"""The judge: which fit is chosen, whether it is bound, and what is asked."""

import itertools
import math
import random
import re
from contextlib import suppress

import pytest

import stlisp
from stlisp.diagnostics import Error
from stlisp.recursion import deep_recursion
from stlisp.search.confidence import judge
from stlisp.search.confidence.evidence import bits_by_row
from stlisp.search.confidence.texts import shape, text_like
from stlisp.search.driver.doubt import inputs_to_ask
from stlisp.search.problem import Row
from stlisp.syntax.reader import read_text

BUDGET = ":evaluations 300000"
COINCIDENCE = "(evolve (f (n Int)) -> Int :examples [(17 => 4) (230 => 7) (41 => 2)]"
TOTAL = """(evolve (f (xs (List Int))) -> Int
             :examples [([3 9 4] => 16) ([20 -5] => 15) ([7] => 7) ([] => 0) ([11 2 8 30] => 51)]"""


def proposed(run, *bodies):
    return [run.propose(*read_text(body), "test") for body in bodies]


def test_a_plain_function_is_bound_with_a_high_confidence_and_no_question(lab):
    assert lab(f"{TOTAL} {BUDGET}) (.confidence (report f))") > judge.SURE
    assert (lab.body("f"), lab.notes) == ("(sum xs)", [])


@pytest.mark.parametrize("examples", ["([1 2 3] => 3) ([4 5 6 7] => 7)", "([2 7 9] => 2) ([4 8] => 4)"])
def test_an_end_or_an_extreme_of_sorted_lists_is_not_guessed(lab, examples):
    with pytest.raises(Error, match="do not settle f"):
        lab(f"(evolve (f (xs (List Int))) -> Int :examples [{examples}] :evaluations 50000)")


def test_a_coincidence_is_not_bound_until_it_is_kept(lab):
    with pytest.raises(Error, match=r"(?s)do not settle f: .* confidence 0\.[0-4].*add one for \(\d+ => "):
        lab(f"{COINCIDENCE} {BUDGET})")
    with pytest.raises(Error, match="f is not defined"):
        lab("(f 17)")
    lab.session.adopt(lab.session.last_search.keep())
    assert lab("(tuple (f 17) (< (.confidence (report f)) 0.5))") == (4, True)


def test_the_threshold_is_an_option(lab):
    assert lab(f"{COINCIDENCE} {BUDGET} :confidence 0) (f 230)") == 7
    with pytest.raises(Error, match="under 1\n"):
        lab(f"{TOTAL} :evaluations 20000 :confidence 1)")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (":examples [(1 => 2)] :confidence 1.5", "must be at most 1"),
        (":data [(1 => 2)] :confidence 0.5", "cannot go with :data"),
        (":examples [(1 => 2)] :minimize (f 1) :confidence 0.5", "cannot go with :minimize"),
        (":examples [(1 => 2)] :strategy montana :confidence 0.5", "montana would ignore it"),
    ],
)
def test_a_threshold_that_would_mean_nothing_is_refused(lab, options, message):
    with pytest.raises(Error, match=message):
        lab(f"(evolve (f (n Int)) -> Int {options})")


def test_the_papers_strategies_bind_any_fit_and_report_its_confidence(lab):
    options = ":using (even? not) :strategy montana :evaluations 2000"
    assert (
        0
        < lab(f"(evolve (f (n Int)) -> Bool :examples [(2 => true)] {options}) (.confidence (report f))")
        < 0.8
    )


def test_a_score_has_no_confidence(lab):
    evolve = "(evolve (f (n Int)) -> Int :minimize (abs (- (f 3) 6)) :goal 0 :using (+) :evaluations 500)"
    assert math.isnan(lab(f"{evolve} (.confidence (report f))"))


def test_examples_of_every_input_leave_no_doubt(lab):
    pairs = itertools.product(["true", "false"], repeat=2)
    rows = " ".join(f"({a} {b} => {'true' if a != b else 'false'})" for a, b in pairs)
    assert (
        lab(f"(evolve (f (a Bool) (b Bool)) -> Bool :examples [{rows}] {BUDGET}) (.confidence (report f))")
        == 1
    )


def confidence_of(lab, rows, body, options=""):
    run = lab.prepare(f"(evolve (f (xs (List Int))) -> Int :examples [{rows}] {options})")
    return run.confidence(*proposed(run, body))


def test_rows_and_a_sketch_or_blocks_each_narrow_the_doubt(lab):
    few, body = "([3 8 5] => 34)", "(sum (map square (filter odd? xs)))"
    alone = confidence_of(lab, few, body)
    assert confidence_of(lab, f"{few} ([1 2] => 1) ([7 9 4] => 130) ([6] => 0)", body) > alone
    assert confidence_of(lab, few, body, ":sketch (sum (map square (filter ? xs)))") > alone
    assert confidence_of(lab, few, body, ":using (sum map square filter odd?)") > alone


def test_a_rival_lowers_the_confidence_and_the_question_tells_the_two_apart(lab):
    run = lab.prepare(
        "(evolve (f (xs (List Int))) -> Int :examples [([1 2 7] => 7) ([4 9] => 9) ([0 3 8] => 8)])"
    )
    [last] = proposed(run, "(last xs)")
    alone = run.confidence(last)
    proposed(run, "(maximum xs)")
    [xs] = inputs_to_ask(run, run.archive.best)
    assert run.confidence(last) < alone and lab(f"(!= (last {xs}) (maximum {xs}))")


@pytest.mark.parametrize(
    ("header", "rows", "natural", "odd"),
    [
        (
            "(s String)) -> String",
            '("Ada Ito" => "Ito") ("Bo Li" => "Li")',
            "(last (words s))",
            "(maximum (words s))",
        ),
        ("(xs (List Int))) -> Int", "([1 2] => 2) ([] => 0)", "(length xs)", "(+ (length xs) 0)"),
        ("(a Int) (b Int)) -> Int", "(3 3 => 6) (5 5 => 10)", "(+ a b)", "(+ a a)"),
    ],
)
def test_the_natural_fit_wins_whichever_is_found_first(lab, header, rows, natural, odd):
    for order in (natural, odd), (odd, natural):
        run = lab.prepare(f"(evolve (f {header} :examples [{rows}])")
        assert proposed(run, *order)[order.index(natural)] is run.archive.best


def test_a_block_that_the_user_hands_over_is_used(lab):
    lab("(define (tax (n Int)) -> Int (div n 5))")
    lab(f"(evolve (f (n Int)) -> Int :examples [(10 => 12) (52 => 62) (99 => 118)] :also (tax) {BUDGET})")
    assert "(tax n)" in lab.body("f")


def test_no_needless_call_makes_a_fit_likelier():
    assert min(judge.fitted()["surprisal"].values()) >= 0


@pytest.mark.parametrize("seed", range(3))
def test_results_that_are_dealt_out_at_random_bind_nothing(lab, seed):
    chance = random.Random(seed)
    rows = " ".join(
        f"([{a} {b} {c}] => {d})" for a, b, c, d in (chance.sample(range(30), 4) for _ in range(4))
    )
    with pytest.raises(Error, match=r"do not settle|no program"):
        lab(f"(evolve (f (xs (List Int))) -> Int :examples [{rows}] :evaluations 100000)")


@pytest.mark.parametrize(
    ("texts", "pattern"),
    [
        (["2021-03-07", "1999-12-25", "2030-06-01"], r"(19|20)\d\d-(0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-5])"),
        (["7 red apples", "12 old maps", "150 tall trees"], r"\d{1,3}( (red|old|tall|apples|maps|trees))+"),
        (["ada@example.com", "bo.li@mail.test"], r"[a-z.]+@[a-z.]+"),
        (["3 Mar 2021", "14 Jul 1999"], r"\d\d? [A-Z][a-z]{2} \d{4}"),
    ],
)
def test_a_question_about_a_text_has_the_examples_own_words_and_shape(texts, pattern):
    chance = random.Random(0)
    made = {text_like(texts, chance) for _ in range(200)}
    assert len(made) > 2 * len(texts) and not [each for each in made if not re.fullmatch(pattern, each)]
    assert sum(shape(each) in map(shape, texts) for each in made) > len(made) / 3


@pytest.mark.parametrize(
    ("type_", "values"),
    [
        ("(Tree Float)", "Leaf (Node Leaf 1.5 (Node Leaf 2.25 Leaf))"),
        (
            "(Map String (Set Int))",
            '(zipmap ["a"] [(list->set [1 2])]) (zipmap ["b" "c"] [(empty-set) (empty-set)])',
        ),
        ("(Tuple Char (Option (List Bool)))", "(tuple #\\a None) (tuple #\\7 None)"),
        ("(List (List Int))", "[] [[] [4611686018427387903 -4611686018427387904]]"),
        ("(List Float)", "[+nan.0 1e308] [-1e308 +inf.0 5e-324]"),
        ("Date", '(date "0001-01-01") (date "2024-02-29T10:15:00")'),
        ("(Vector 2)", "(vector 1 2) (vector 3 4)"),
        ("String", '"" "٣²\\n"'),
    ],
)
def test_a_question_of_any_type_reads_back(lab, type_, values):
    rows = " ".join(f"({value.span.text} {n} => {n})" for n, value in enumerate(read_text(values)))
    tree = "(define-type (Tree t) Leaf (Node (Tree t) t (Tree t)))"
    run = lab.prepare(f"{tree} (evolve (f (a {type_}) (n Int)) -> Int :examples [{rows}])")
    inputs = inputs_to_ask(run, *proposed(run, "n"))
    assert lab(f"((lambda ((a {type_}) (n Int)) n) {' '.join(inputs)})") == int(inputs[1])


def test_a_function_cannot_be_written_out_so_no_question_has_one(lab):
    run = lab.prepare("(evolve (f (g (-> Int Int)) (n Int)) -> Int :examples [(inc 1 => 2) (dec 5 => 4)])")
    [fit] = proposed(run, "(g n)")
    assert inputs_to_ask(run, fit) is None and run.confidence(fit) > 0.5


def test_a_result_that_is_copied_from_its_arguments_tells_less_than_a_new_one():
    copied, new = (
        sum(bits_by_row([Row(("river stone paper",), each)])) for each in ("stone paper", "quick jumbo")
    )
    assert copied < new / 4


def test_python_has_the_confidence_and_the_threshold():
    def f(n: int) -> int: ...

    rows = [(17, 4), (230, 7), (41, 2)]
    with pytest.raises(stlisp.Error, match="confidence=0 binds"):
        stlisp.evolve(f, examples=rows, evaluations=100_000)
    learned = stlisp.evolve(f, examples=rows, evaluations=100_000, confidence=0)
    assert learned.confidence == learned.report.confidence < 0.5


def test_a_python_block_that_raises_on_a_probe_costs_no_result():
    def rank(word: str) -> int:
        return ["gold", "silver", "bronze"].index(word) + 1

    def f(medal: str) -> int: ...

    rows = [("gold", 1), ("silver", 2), ("bronze", 3)]
    assert stlisp.evolve(f, examples=rows, using=[rank], confidence=0, evaluations=1_000)("silver") == 2


def test_huge_and_deep_examples_are_judged_from_a_little_of_them(lab):
    lab("(define-type Chain End (Link Int Chain)) (define (chain n) (fold (flip Link) End (range 0 n)))")
    rows = "(map (lambda (n) (tuple (chain n) (range 0 n) n)) [300 6000])"
    with deep_recursion():
        run = lab.prepare(f"(evolve (f (c Chain) (xs (List Int))) -> Int :examples {rows})")
        [fit] = proposed(run, "(length xs)")
        assert 0 < run.confidence(fit) < 1 and len(inputs_to_ask(run, fit)) == 2


def test_a_checkpoint_keeps_a_doubt_and_gives_its_fit_under_a_lower_threshold(lab, tmp_path):
    evolve, messages = f'{COINCIDENCE} {BUDGET} :checkpoint "{tmp_path / "run"}"', []
    for _ in range(2):
        with pytest.raises(Error, match="do not settle") as error:
            lab(f"{evolve})")
        messages.append(str(error.value))
    assert messages[0] == messages[1] and lab(f"{evolve} :confidence 0) (f 17)") == 4


def test_more_goes_on_with_a_fit_in_doubt(lab):
    with pytest.raises(Error, match="do not settle"):
        lab(f"{COINCIDENCE} :evaluations 60000)")
    search = lab.session.last_search
    before = search.progress().evaluations
    with suppress(Error):
        search.more(1, lab)
    assert search.progress().evaluations > before and not search.progress().best.wrong
