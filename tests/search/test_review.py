"""Which results are doubted on the inputs that a function is meant for, and which of those are asked."""

from string import ascii_lowercase

from stlisp.search.confidence.patterns import patterns, shape_of
from stlisp.search.confidence.reading import ROWS_AT_ONCE, Failed
from stlisp.search.confidence.review import review
from stlisp.syntax.reader import read_text
from stlisp.types.terms import STRING

SURNAMES = """(evolve (f (s String)) -> String
  :examples [("Ada Lovelace" => "Lovelace") ("Sam Smith" => "Smith") ("Grace Hopper" => "Hopper")
             ("Tim Lee" => "Lee") ("Edsger Dijkstra" => "Dijkstra") ("Barbara Liskov" => "Liskov")])"""
WORDS = "river stone window garden mountain lamp umbrella quiet"


def reviewed(lab, text, bodies, inputs):
    run = lab.prepare(text)
    fits = [run.propose(*read_text(body), "test") for body in bodies]
    return review(run.problem, run.judge, fits[0], fits, [(each,) for each in inputs])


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


def test_more_inputs_than_one_batch_keep_their_order(lab):
    inputs = [f"Al {number}" for number in range(ROWS_AT_ONCE + 100)]
    assert reviewed(lab, SURNAMES, ["(last (words s))"], inputs).results == [each[3:] for each in inputs]
