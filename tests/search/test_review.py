"""Which results are doubted on the inputs that a function is meant for, and which of those are asked."""

from functools import partial
from string import ascii_lowercase

from stlisp.search.confidence.patterns import patterns, shape_of
from stlisp.search.confidence.reading import ROWS_AT_ONCE, Failed
from stlisp.search.confidence.review import review
from stlisp.search.driver.impossible_dates import impossible_dates
from stlisp.syntax.reader import read_text
from stlisp.types.terms import STRING

SURNAMES = """(evolve (f (s String)) -> String
  :examples [("Ada Lovelace" => "Lovelace") ("Sam Smith" => "Smith") ("Grace Hopper" => "Hopper")
             ("Tim Lee" => "Lee") ("Edsger Dijkstra" => "Dijkstra") ("Barbara Liskov" => "Liskov")])"""
WORDS = "river stone window garden mountain lamp umbrella quiet"


def reviewed(lab, text, bodies, inputs):
    run = lab.prepare(text)
    fits = [run.propose(*read_text(body), "test") for body in bodies]
    rows = [(each,) for each in inputs]
    return review(run.problem, run.judge, fits[0], fits, rows, partial(impossible_dates, run.verifier))


def test_a_pattern_keeps_signs_cases_and_widths():
    found = patterns(STRING, ["Ann O'Neil, 07/120", "", "ÉLAN\0x", "Bo A'Bé, 01/300"])
    assert (found.keys, found.of.tolist()) == (["Aa A'Aa, 09/999", "", "AA\1a"], [0, 1, 2, 0])
    assert shape_of(found.keys[0]) == "Aa A'Aa, 9/9"


def test_failures_and_new_shapes_are_doubted_and_the_largest_group_is_asked_first(lab):
    inputs = ["Cher", "Alan Turing", "Smith, Jo", "Lee, Al", "Alan Turing", *["Lee, Al"] * 3]
    found = reviewed(lab, SURNAMES, ["(nth 1 (words s))"], inputs)
    assert found.results == [Failed, "Turing", "Jo", "Al", "Turing", *["Al"] * 3]
    assert found.doubtful[:5].tolist() == [True, False, True, True, False]
    assert [inputs[index] for index in found.questions] in (["Smith, Jo", "Cher"], ["Lee, Al", "Cher"])


def test_rows_on_which_a_likely_rival_differs_are_doubted(lab):
    rows = (f'("{word[:2]}-{word[2:]}-{word[2:]}" => "{word[2:]}")' for word in WORDS.split())
    text = f"(evolve (f (s String)) -> String :examples [{' '.join(rows)}])"
    bodies = ['(nth 1 (split "-" s))', '(last (split "-" s))']
    inputs = [f"x-y{letter}-y{other}" for letter in ascii_lowercase for other in "ab"]
    chances = reviewed(lab, text, bodies, inputs).chances
    assert chances[0] == chances[3] > 0.5 > max(chances[1:3].max(), chances[4:].max())


def dated(lab, rows, body, inputs):
    examples = " ".join(f'("{text}" => "{result}")' for text, result in rows)
    return reviewed(lab, f"(evolve (f (s String)) -> String :examples [{examples}])", [body], inputs)


def test_numbers_that_are_equal_in_every_example_are_not_told_apart_on_a_guess(lab):
    days, inputs = ["01/01/2020", "05/05/2021", "11/11/2019"], ["03/04/2021", "07/07/2022"]
    month = dated(lab, [(each, each[:2]) for each in days], "(take 2 s)", inputs).chances
    year = dated(lab, [(each, each[6:]) for each in days], "(take-last 4 s)", inputs).chances
    assert month[0] <= 0.5 < min(month[1], *year)


def test_an_impossible_date_is_a_failure_though_the_function_only_moves_digits(lab):
    rows = [("05/06/2021", "2021-06-05"), ("09/12/2018", "2018-12-09")]
    inputs = ["29/02/2024", "29/02/2023", "07/25/2022", "25/07/2022"]
    found = dated(lab, rows, '(join "-" (reverse (split "/" s)))', inputs)
    assert found.results == ["2024-02-29", Failed, Failed, "2022-07-25"]


def test_a_number_of_a_new_width_is_doubted_where_the_examples_agree_on_one(lab):
    rows = [(f"{each:.2f}", f"{each:,.2f}") for each in (337223.91, 84590.24, 321264.87, 8254.16)]
    found = dated(lab, rows, '(concat (drop-last 6 s) "," (take-last 6 s))', ["155819.81", "155819.8"])
    assert found.doubtful[1]
    assert found.chances[0] > found.chances[1]


def test_more_inputs_than_one_batch_keep_their_order(lab):
    inputs = [f"Al {number}" for number in range(ROWS_AT_ONCE + 100)]
    assert reviewed(lab, SURNAMES, ["(last (words s))"], inputs).results == [each[3:] for each in inputs]
