"""Which results are doubted on the inputs that a function is meant for, and which of those are asked."""

from stlisp.search.confidence.patterns import patterns, shape_of
from stlisp.search.confidence.reading import ROWS_AT_ONCE, Failed
from stlisp.search.confidence.review import review
from stlisp.syntax.reader import read_text
from stlisp.types.terms import STRING

SURNAMES = """(evolve (f (s String)) -> String
  :examples [("Ada Lovelace" => "Lovelace") ("Sam Smith" => "Smith") ("Grace Hopper" => "Hopper")])"""


def reviewed(lab, text, bodies, inputs):
    run = lab.prepare(text)
    fits = [run.propose(*read_text(body), "test") for body in bodies]
    return review(run.judge, fits[0], fits, [(each,) for each in inputs])


def test_a_pattern_keeps_signs_cases_and_widths():
    found = patterns(STRING, ["Ann O'Neil, 07/120", "", "ÉLAN\0x", "Bo A'Bé, 01/300"])
    assert (found.keys, found.of.tolist()) == (["Aa A'Aa, 09/999", "", "AA\1a"], [0, 1, 2, 0])
    assert shape_of(found.keys[0]) == "Aa A'Aa, 9/9"


def test_failures_and_new_shapes_are_doubted_and_the_largest_group_is_asked_first(lab):
    inputs = ["Cher", "Alan Turing", "Smith, Jo", "Lee, Al", "Alan Turing"]
    found = reviewed(lab, SURNAMES, ["(nth 1 (words s))"], inputs)
    assert found.results == [Failed, "Turing", "Jo", "Al", "Turing"]
    assert (found.doubtful.tolist(), found.questions) == ([True, False, True, True, False], [2, 0])


def test_rows_on_which_a_likely_rival_differs_are_doubted(lab):
    text = '(evolve (f (s String)) -> String :examples [("aa-bb-bb" => "bb") ("c-de-de" => "de")])'
    bodies = ['(nth 1 (split "-" s))', '(last (split "-" s))']
    assert reviewed(lab, text, bodies, ["x-yz-yz", "x-yz-uv"]).doubtful.tolist() == [False, True]


def test_more_inputs_than_one_batch_keep_their_order(lab):
    inputs = [f"Al {number}" for number in range(ROWS_AT_ONCE + 100)]
    assert reviewed(lab, SURNAMES, ["(last (words s))"], inputs).results == [each[3:] for each in inputs]
