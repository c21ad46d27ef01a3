"""`:strategy steps`: its operators, its bit sets, and its depth controls."""

import pytest

from stlisp.diagnostics import Error
from stlisp.search.gp import steps
from stlisp.search.gp.steps.alphabet import alphabet_for
from stlisp.search.grammar.expressions import expressions, head, items, measure
from stlisp.syntax.macros import symbols
from stlisp.syntax.printer import flat

NESTED = """
(define-type Colour Red None)
(define-record Box (colour Colour) (sizes (List Int)) (lid (Option (List Colour))))
(evolve (f (boxes (List Box)) (n Int)) -> Colour
  :examples [([(Box Red [1 2] (Some [Red]))] 1 => Red) ([] 2 => None) ([(Box None [] None)] 1 => Red)
             ([(Box Red [3] None) (Box None [2 2] (Some [None Red]))] 3 => None)])
"""


def with_options(text, options):
    return f"{text.rstrip()[:-1]} :strategy steps {options})"


def bred(run, generations):
    """The last generation: each member's source, and its record. Its members must be unique."""
    strategy = steps.start(run)
    while run.generations < generations:
        strategy.step()
    saved = strategy.save()
    trees = [saved["parents-pool"][each["start"] :][: each["nodes"]] for each in saved["parents"]]
    assert run.problem.settings.depth_control == "gp" or len(set(map(bytes, trees))) == len(trees)
    return list(zip(map(alphabet_for(run.harness).grammar.datum, trees), saved["parents"], strict=True))


@pytest.mark.parametrize("control", ["depth", "basic", "gp"])
def test_members_are_consistent_and_their_records_are_those_of_their_source(lab, control):
    run = lab.prepare(with_options(NESTED, f":population 150 :depth-control {control}"))
    members, lambdas = bred(run, 2), 0
    for body, record in members:
        candidate = run.verifier.score(body, "test")  # which checks its types and its scopes
        assert (candidate.wrong, candidate.size, candidate.depth) == record[["miss", "size", "depth"]].item()
        for _, part in expressions(body):
            if head(part) == "lambda":
                lambdas += 1
                assert head(items(part)[1]) in [symbol.name for symbol in symbols(items(part)[2])], flat(body)
    assert lambdas


def test_under_too_small_a_limit_depth_solves_what_gp_cannot(lab):
    animals = lab.example("animals.stl", "class")
    lab(with_options(animals, ":max-depth 4 :generations 200"))
    history = [point for point in lab.session.last_search.progress().history if point.mean_depth]
    assert history[-1].depth > 4
    assert max(point.mean_depth for point in history) < 6.5
    with pytest.raises(Error, match="200 generations"):
        lab(with_options(animals, ":max-depth 4 :generations 200 :depth-control gp"))


def test_gp_keeps_to_the_limit(lab):
    run = lab.prepare(
        with_options(
            lab.example("tennis.stl", "play").replace(":confidence 0", ""), ":max-depth 5 :depth-control gp"
        )
    )
    assert max(measure(body).depth for body, _ in bred(run, 10)) == 5


def test_parsimony_and_min_depth_move_the_population(lab):
    def mean(field, options):
        run = lab.prepare(
            with_options(
                lab.example("tennis.stl", "play").replace(":confidence 0", ""), f":population 100 {options}"
            )
        )
        return sum(record[field] for _, record in bred(run, 12)) / 100

    assert mean("size", ":parsimony 1") < mean("size", "") / 1.5
    assert mean("depth", ":parsimony 1 :min-depth 12") > mean("depth", ":parsimony 1") + 0.5


def test_a_bool_result_is_a_condition_and_data_may_be_noisy(lab):
    label = "(or (= n 0) (and (> (mod n 5) 2) (< (mod n 7) 3)))"
    rows = f"(map (lambda (n) (tuple (mod n 5) (mod n 7) {label})) (range 0 70))"
    lab(f"(evolve (f (a Int) (b Int)) -> Bool :data {rows} :holdout 0 :strategy steps :generations 20)")
    assert lab("[(f 3 2) (f 3 3) (f 2 2)]") == [True, False, False]


def test_it_takes_other_blocks_and_other_results(lab):
    lab("(evolve (f (x Int)) -> Int :minimize (abs (- (f 3) 10)) :goal 0 :using (+ * 1) :strategy steps)")
    assert lab("(f 3)") == 10
    lab(
        "(evolve (g (x Int)) -> Bool :examples [(1 => true) (2 => false)] :using (not even?) :strategy steps)"
    )
    assert lab.body("g") == "(not (even? x))"
