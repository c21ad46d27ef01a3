"""The default learner of classes: each kind of concept is found, and is right on rows that it never saw."""

import random
from collections import deque

import numpy as np
import pytest

from stlisp.search import classify
from stlisp.search.classify.decision_list import Clause, DecisionList, unparse
from stlisp.search.classify.pool import Pool
from stlisp.search.predicates.bits import as_truths
from stlisp.search.predicates.columns import computed
from stlisp.search.predicates.conditions import neighbours
from stlisp.search.predicates.features import FeatureExtractor
from stlisp.search.predicates.scales import Scale
from stlisp.search.predicates.unparse import ConditionWriter
from stlisp.syntax.datum import Literal
from stlisp.syntax.printer import flat

WORLD = """
(define-type Kind Book Toy Food)
(define-type Payment Cash (Card Int) (Split Float Kind))
(define-record Item (kind Kind) (price Float) (codes (List Int)))
(define-record Order (age (Option Int)) (payment Payment) (tags (Set Kind)) (note String)
  (place (Tuple Int Int Int)) (a Bool) (b Bool) (c Bool) (d Bool) (items (List Item)))
(define (below n) (floor (* (random) (int->float n))))
(define (pick xs) (nth (below (length xs)) xs))
(define (kind) (pick [Book Toy Food]))
(define (coin) (pick [true false]))
(define (some make) (repeatedly (below 4) make))
(define (item) (Item (kind) (int->float (below 10)) (some (lambda () (below 4)))))
(define (order)
  (Order (pick [None (Some (below 10)) (Some (below 10))])
         (pick [Cash (Card (below 4)) (Split (pick [0.5 1.5 +nan.0]) (kind))])
         (list->set (some kind)) (pick ["ring twice" "no ring" "\\"(at) the door"])
         (tuple (below 3) (below 3) (below 3)) (coin) (coin) (coin) (coin) (some item)))
"""


def evolve(concept, rows=400, result="Bool", options=""):
    return f"""{WORLD} (define (concept o) {concept})
      (evolve (f (o Order)) -> {result}
        :data (map (lambda (o) (tuple o (concept o))) (repeatedly {rows} order)) {options})"""


def mistakes(lab):
    return lab("(count (lambda (o) (!= (f o) (concept o))) (repeatedly 500 order))")


@pytest.mark.parametrize(
    "concept",
    [
        "(any? (lambda (i) (and (= (.kind i) Toy) (> (.price i) 3.5) (contains? 2 (.codes i)))) (.items o))",
        "(and (.a o) (all? (lambda (i) (or (= (.kind i) Food) (< (.price i) 6.5))) (.items o)))",
        "(>= (count (lambda (i) (!= (.kind i) Book)) (.items o)) 2)",
        "(any? (lambda (i) (= (.price i) 4.0)) (.items o))",
        "(> (sum (map .price (.items o))) 9.5)",
        "(any? (lambda (p) (= (map .kind p) [Toy Book])) (windows 2 (.items o)))",
        "(match (tuple (.age o) (.payment o)) ((tuple (Some n) (Card _)) (> n 4)) (_ false))",
        '(or (set-contains? Toy (.tags o)) (contains? "ring" (words (.note o))))',
        "(let (((tuple x _ z) (.place o))) (= x z))",
        "(let (((tuple x y _) (.place o))) (= (abs (- x y)) 1))",
        "(= 2 (count identity [(.a o) (not (.b o)) (.c o) (.d o) (none? (.age o))]))",
    ],
)
@pytest.mark.slow
def test_it_learns(lab, concept):
    lab(evolve(concept, options=":evaluations 400"))
    assert mistakes(lab) == 0, lab.body("f")


def test_noise_is_not_learned(lab):
    concept = "(cond ((.a o) Book) ((and (.b o) (.c o)) Toy) (else Food))"
    text = evolve(concept, 600, "Kind", ":evaluations 200")
    lab(text.replace("(tuple o (concept o))", "(tuple o (if (< (random) 0.15) (kind) (concept o)))"))
    assert lab("(.score (report f))") > 0.05
    assert mistakes(lab) == 0, lab.body("f")


def test_also_adds_selectors_and_without_takes_them_away(lab):
    concept = "(any? (lambda (i) (odd? (floor (.price i)))) (.items o))"
    lab(evolve(concept, options=":also ((odd? (floor (.price ?)))) :evaluations 100"))
    assert lab.body("f") == concept
    lab(evolve("(.a o)", rows=60, options=":without (.a) :evaluations 30"))
    assert ".a " not in lab.body("f")


@pytest.mark.parametrize(
    ("file", "function", "size"),
    [("tennis", "play", 22), ("trains", "direction", 15), ("animals", "class", 14)],
)
def test_the_examples_get_rules_no_longer_than_the_known_ones(lab, file, function, size):
    lab(lab.example(f"{file}.stl", function))
    assert lab(f"(.size (report {function}))") <= size


def test_only_classes_of_tables_and_of_the_users_types_suit(lab):
    def suits(header, rows):
        return classify.suits(lab.prepare(f"(define-record P (x Int)) (evolve {header} {rows})").problem)

    assert suits("(f (p P)) -> Bool", ":examples [((P 1) => true)]")
    assert suits("(f (x Int)) -> Int", ":data (map (lambda (x) (tuple x (mod x 3))) (range 0 30))")
    assert not suits("(f (x Int)) -> Int", ":data (map (lambda (x) (tuple x x)) (range 0 30))")
    assert not suits("(f (xs (List Int))) -> Bool", ":examples [([1] => true)]")
    assert not suits("(f (p P)) -> Bool", ":examples [((P 1) => true)] :without (or)")


def test_bit_sets_agree_with_the_machine_running_their_source(lab):
    harness = lab.prepare(evolve("(.a o)", rows=70, options=":holdout 0")).harness
    extractor = FeatureExtractor(harness, np.arange(70), is_thorough=True)
    deque(extractor.run(), maxlen=0)
    pool, writer, chance = Pool(extractor.root), ConditionWriter(harness), random.Random(0)
    deque(pool.fill(), maxlen=0)
    inputs = [(harness.problem.form.arguments[0], harness.scoring.arguments[:, 0])]

    def truths(datum):
        return computed(harness, datum, inputs, np.ones(70, bool))[1].astype(bool).tolist()

    plain = pool.conditions[:150]
    others = chance.sample(pool.conditions, 150)
    for condition in (*plain, *others, *(near for each in others[:10] for near in neighbours(each))):
        datum = writer.condition(condition)
        assert truths(datum) == as_truths(condition.bits, 70).tolist(), flat(datum)
    for _ in range(100):
        few = plain[(first := chance.randrange(140)) : first + 10]
        clauses = [
            Clause(tuple(chance.choices(few, k=chance.randint(1, 3))), chance.random() < 0.7)
            for _ in range(5)
        ]
        wanted = [next((c.label for c in clauses if c.bits >> row & 1), False) for row in range(70)]
        datum = unparse(DecisionList(tuple(clauses), 0), [Literal(False), Literal(True)], writer)
        assert truths(datum) == wanted, flat(datum)


@pytest.mark.parametrize(
    ("below", "above", "wanted"),
    [
        (1.9, 3.0, 2.5),
        (3, 4, 3),
        (-4, -3, -4),
        (38_211, 41_900, 40_000),
        (-0.3, 0.4, 0.0),
        (1.0, np.nextafter(1, 2), 1.0),
        (5.0, np.inf, 5.0),
    ],
)
def test_a_threshold_is_a_round_number_in_the_gap(below, above, wanted):
    assert repr(Scale(np.array([below, above])).threshold(0, margin=0.2)) == repr(wanted)


def test_a_few_noisy_rows_of_a_rare_class_get_no_clause(lab):
    chance = np.random.default_rng([1, 0])
    table = np.hstack([chance.integers(end, size=(400, count)) for end, count in ((100, 4), (5, 4), (2, 2))])
    labels = ((table[:, 0] > 80) & (table[:, 4] == 1)) ^ (chance.random(400) < 0.01)
    rows = (
        f"({' '.join(map(str, row))} => {str(label).lower()})"
        for row, label in zip(table, labels, strict=True)
    )
    arguments = " ".join(f"(x{index} Int)" for index in range(10))
    lab(f"(evolve (f {arguments}) -> Bool :data [{' '.join(rows)}] :evaluations 800)")
    assert lab("(.size (report f))") == 7


def test_a_rule_follows_the_heavy_rows(lab):
    lab(f"""{WORLD} (define orders (repeatedly 400 order))
      (evolve (f (o Order)) -> Bool :evaluations 100
        :data (map (lambda (o) (tuple o (if (.d o) (and (.a o) (.b o)) (.c o)))) orders)
        :weights (map (lambda (o) (if (.d o) 500.0 1.0)) orders))""")
    assert lab.body("f") in ("(and (.a o) (.b o))", "(and (.b o) (.a o))")


@pytest.mark.parametrize(("flipped", "size"), [(0.5, 1), (0.05, 4)])
def test_a_later_stage_replaces_a_constant_only_if_it_pays_its_way(lab, flipped, size):
    lab(f"""(define (row)
        (let ((a (floor (* 900 (random)))) (b (floor (* 900 (random)))))
          (tuple a b (!= (even? (+ a b)) (< (random) {flipped})))))
      (evolve (f (a Int) (b Int)) -> Bool :data (repeatedly 100 row) :holdout 0 :evaluations 30000)""")
    assert lab("(.size (report f))") == size, lab.body("f")


def test_a_score_must_be_shorter_than_a_constant(lab):
    lab("""(define (row) (tuple (random) (random) (random) (random) (< (random) 0.5)))
      (evolve (f (a Float) (b Float) (c Float) (d Float)) -> Bool :data (repeatedly 60 row)
        :holdout 0 :evaluations 300)""")
    assert lab.body("f") in ("true", "false")


def test_one_noisy_condition_is_not_written_as_a_score(lab):
    lab("""(define (row) (let ((a (< (random) 0.5))) (tuple a (random) (and a (< (random) 0.8)))))
      (evolve (f (a Bool) (b Float)) -> Bool :data (repeatedly 200 row) :evaluations 100)""")
    assert lab.body("f") == "a"
