"""Every tree that the search makes is a well-typed program, and means the same spliced as compiled.

The score is a checksum of what a candidate gives or raises, so the members of a population, which were
spliced, can be compared with their own source. Such a score also keeps every kind of tree alive.
"""

import pytest

from stlisp.search.driver.strategies import STRATEGIES
from stlisp.search.grammar.expressions import measure
from stlisp.syntax.printer import flat

POPULATION = 100
DEPTH = 6
PRELUDE = """
(define-type Shape Dot (Line Int) (Box Int Int))
(define counter 0)
(define (tick) (set! counter (+ counter 1)))
(define (twice f x) (f (f x)))
(define (checksum text) (fold (lambda (sum c) (mod (+ (* sum 131) (char->int c)) 1000003)) 0 text))
(define-macro (outcome call) (checksum (try (show (tuple call counter)) (error (show error)))))
"""
OPEN_TYPES = "leaves whose types are open"  # so one source may be several trees
PROBLEMS = {
    "locals and loops": """(evolve (f (n Int) (xs (List t))) -> (List t)
        :maximize [(outcome (f 3 [1 2 3])) (outcome (f 0 "")) (outcome (f 40 "ab"))]
        :locals ((List t) Int)
        :using (car cdr append length execute-two dotimes + - 1 if < tick counter)""",
    "loops that fall idle, under every step limit": """(evolve (f (n Int) (xs (List Int))) -> (List Int)
        :maximize (map (lambda (limit) (outcome (with-steps limit (f 6 (range 0 9))))) (range 1 120))
        :sketch (do (dotimes n ?) ?)
        :locals ((List Int) Int)
        :using (cdr append length dotimes do min 2 tick counter (random-int 0 2) (try ? (_ ?))
                (with-steps n ?))""",
    "lambdas": """(evolve (f (x Int) (xs (List Int))) -> (List Int)
        :maximize [(outcome (f 2 [3 1 2])) (outcome (f -1 []))]
        :locals (Int)
        :using (map filter fold twice odd? + div 0 < cons do (let ((x ?)) ?) (lambda (y) (* y ?)))""",
    "patterns and errors": """(evolve (f (s Shape) (xs (List Shape))) -> Int
        :maximize [(outcome (f Dot [(Line 1) (Box 2 3)])) (outcome (f (Box 4 5) []))]
        :using (Line Box 1 * do (match ? (Dot ?) ((Line n) ?) ((Box w h) ?)) (for (x ?) ?) (set! counter ?)
                (match ? ([] ?) ((cons x rest) ?)) (try ? (Too-Much-Time ?) (_ ?))
                (raise (Failure "no")))""",
    "recursion at two types": """(evolve (f (x t) (xs (List t))) -> t :where ((Num t))
        :maximize [(outcome (f 2 [3 4])) (outcome (f 0.5 [1.5 2.5]))]
        :using (f car cdr empty? if + * 1 sum max)""",
    "types that only variables give": """(evolve (f (pairs (List (Tuple a Int))) (g (-> a Int))) -> Int
        :maximize (outcome (f [(tuple "ab" 1) (tuple "c" 5)] length))
        :sketch (let ((count (length pairs)))
                  (+ count ? (sum (map (lambda (p) (let (((tuple a x) p)) ?)) pairs))))
        :using (count - < map fst sum)""",
    OPEN_TYPES: """(evolve (f (x Float) (v (Vector n))) -> String
        :maximize (outcome (f 2.5 (vector 3 4)))
        :using (show concat sum norm zero-vector [] cons)""",
    "dimensions": """(evolve (f (a (Matrix m n)) (v (Vector n))) -> (Vector m)
        :maximize [(outcome (f (matrix [1 2]) (vector 3 4))) (outcome (f (matrix [1] [2]) (vector 5)))]
        :locals ((Vector n))
        :using (mat-vec-mult mat-mat-mult matrix-transpose matrix-inverse dot-product
                scalar-vec-mult do 2)""",
}


def trees_and_scores(island):
    members = island["members"][: island["counts"]["members"][0]]
    return {tuple(island["pool"][m["start"] :][: m["size"]].tolist()): m["loss"] for m in members}


@pytest.mark.parametrize("problem", PROBLEMS)
def test_generated_mutated_and_crossed_trees(lab, problem):
    options = (
        f":strategy montana :population {POPULATION} :initial-depth 4 :max-depth {DEPTH} :step-limit 200"
    )
    run = lab.prepare(f"{PRELUDE} {PROBLEMS[problem]} {options})")
    search, grammar, trees = STRATEGIES["montana"](run), run.harness.grammar, {}
    while run.evaluations < 4 * POPULATION:
        search.step()
        trees |= trees_and_scores(search.save())
    assert len(trees) > 1.2 * POPULATION

    for tree, spliced in trees.items():
        body = grammar.datum(tree)
        assert run.verifier.score(body, "test").loss == spliced, flat(body)
        again = grammar.datum(grammar.parse(body))
        assert flat(again) == flat(body) or (problem == OPEN_TYPES and measure(again) == measure(body))


def test_the_population_is_ranked_distinct_and_within_the_depth(lab):
    run = lab.prepare(f"{PRELUDE} {PROBLEMS['locals and loops']} :population 300 :max-depth {DEPTH})")
    search = STRATEGIES["montana"](run)
    while run.evaluations < 20_000:
        search.step()
    trees = trees_and_scores(search.save())
    assert len(trees) == 300
    assert list(trees.values()) == sorted(trees.values())
    assert max(run.verifier.score(run.harness.grammar.datum(tree), "test").depth for tree in trees) == DEPTH


@pytest.mark.parametrize("name", ["montana", "random"])
def test_a_saved_search_goes_on_as_it_would_have_and_a_damaged_one_is_refused(lab, name):
    run = lab.prepare(f"{PRELUDE} {PROBLEMS['lambdas']} :population 200 :step-limit 200)")
    search, resumed = STRATEGIES[name](run), STRATEGIES[name](run)
    while run.evaluations < 500:
        search.step()
    saved, evaluations = {key: array.copy() for key, array in search.save().items()}, run.evaluations
    with pytest.raises(ValueError, match="does not fit"):
        resumed.load({key: array.copy() for key, array in saved.items()} | {"best": saved["best"] + 10**6})
    with pytest.raises(ValueError, match="does not fit"):
        resumed.load(saved | {"members": saved["members"][1:]})

    resumed.load(saved)
    for each in search, resumed:
        run.restore_counts(evaluations, 0)
        each.step()
    assert trees_and_scores(resumed.save()) == trees_and_scores(search.save())
    assert resumed.save()["random"] == search.save()["random"]


@pytest.mark.parametrize("forged", ["best", "parents-pool", "seeds"])
def test_a_saved_steps_search_with_a_forged_tree_is_refused(lab, forged):
    options = ":using (+ * 1) :start ((+ x 1)) :population 20"
    run = lab.prepare(f"(evolve (f (x Int)) -> Int :minimize (abs (- (f 3) 1000)) {options})")
    search, resumed = STRATEGIES["steps"](run), STRATEGIES["steps"](run)
    search.step()
    saved = search.save()
    resumed.load(saved)
    with pytest.raises(ValueError, match="does not fit"):
        resumed.load(saved | {forged: saved[forged] + 10**6})
