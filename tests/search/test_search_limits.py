"""Each limit of a search, from both sides."""

import pytest

from stlisp import limits
from stlisp.diagnostics import Error
from stlisp.syntax.reader import as_source, read_text

EVOLVE = "(evolve (f (x Int)) -> Int :examples [(1 => 1)] {})"


def score(lab, evolve, body):
    return lab.prepare(evolve).verifier.score(read_text(body)[0], "test")


@pytest.mark.parametrize(
    ("option", "most"),
    [
        (":population", limits.POPULATION),
        (":workers", limits.WORKERS),
        (":max-depth", limits.PROGRAM_DEPTH),
        (":initial-depth", limits.PROGRAM_DEPTH),
    ],
)
def test_an_option_may_be_its_limit_and_no_more(lab, option, most):
    assert lab.session.check(as_source(EVOLVE.format(f"{option} {most}"), "test"))
    with pytest.raises(Error, match=f"{option} must be at most {most:,}"):
        lab(EVOLVE.format(f"{option} {most + 1}"))


def test_a_tree_may_have_the_most_nodes_and_no_more(lab):
    def body(size):
        if size < 3:
            return "x" if size == 1 else "(inc x)"
        return f"(+ {body(size // 2)} {body(size - 1 - size // 2)})"

    grammar = lab.prepare(EVOLVE.format(":using (+ inc)")).harness.grammar
    bodies = read_text(body(limits.PROGRAM_SIZE) + body(limits.PROGRAM_SIZE + 1))
    assert list(map(len, grammar.parse_all(bodies))) == [limits.PROGRAM_SIZE]


def test_a_candidate_may_allocate_up_to_its_limit(lab):
    def is_right(words):
        body = f"(min 1 (length (range 0 {words})))"
        return not score(lab, EVOLVE.format(f":step-limit {10 * words}"), body).wrong

    assert is_right(limits.CANDIDATE_WORDS - 100) and not is_right(limits.CANDIDATE_WORDS + 1)


def test_the_default_step_limit_follows_the_rows_up_to_its_limit(lab):
    def step_limit(items):
        evolve = f"(evolve (f (xs (List Int))) -> Int :examples [(tuple (range 0 {items}) 0)])"
        return lab.prepare(evolve).problem.step_limit

    assert 0.9 * limits.DEFAULT_STEP_LIMIT < step_limit(150_000) < limits.DEFAULT_STEP_LIMIT
    assert step_limit(160_000) == limits.DEFAULT_STEP_LIMIT


def test_a_score_may_take_its_steps_and_no_more(lab):
    def loss(steps):
        evolve = (
            f"(evolve (f (x Int)) -> Int :minimize (let ((n 0)) (dotimes {steps} (set! n (+ n 1))) (f 1)))"
        )
        return score(lab, evolve, "x").loss

    assert (loss(limits.FITNESS_STEPS - 10), loss(limits.FITNESS_STEPS + 1)) == (1, float("inf"))


def test_a_block_may_have_the_most_instances_and_no_more(lab, monkeypatch):
    evolve = as_source(EVOLVE.format(":using (not (let ((a ?) (b ?)) 0))"), "test")
    monkeypatch.setattr("stlisp.types.instances.BLOCK_INSTANCES", 4)
    assert lab.session.check(evolve)
    monkeypatch.setattr("stlisp.types.instances.BLOCK_INSTANCES", 3)
    with pytest.raises(Error, match="more than 3 combinations of types"):
        lab.session.check(evolve)


def test_a_default_block_with_too_many_instances_is_left_out(lab, monkeypatch):
    monkeypatch.setattr("stlisp.types.instances.BLOCK_INSTANCES", 50)
    grammar = lab.prepare(EVOLVE.format("")).harness.grammar
    blocks = {each.block.text for each in grammar.productions if each.block}
    assert "(map ? ?)" in blocks and "(zip-with ? ? ?)" not in blocks
