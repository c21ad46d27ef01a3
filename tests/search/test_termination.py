"""The check that decides whether a learned loop needs a limit on its steps."""

import pytest

from stlisp.search.topdown import rules
from stlisp.search.topdown.rules import Node
from stlisp.search.topdown.termination import may_run_forever
from stlisp.types.terms import BOOL, INT, LIST

INTS = LIST(INT)
FRAME = rules.frame([INTS, INT], [], INT)
XS, N, _, REST = (Node(rules.VARIABLE, level=level) for level in (1, 2, 3, 4))


def call(symbol, types, *children):
    return Node(rules.call(symbol, types[-1], types[:-1]), children)


def loop(xs, n):
    return Node(rules.recursion(FRAME), [xs, n], 0)


def branch(test, then, otherwise):
    return call("if", [BOOL, INT, INT, INT], test, then, otherwise)


def match(step):
    return Node(rules.matches(INTS)[0], [N, step], XS.level)


POSITIVE, EMPTY = call("positive?", [INT, BOOL], N), call("empty?", [INTS, BOOL], XS)
LESS, MORE, TAIL = call("dec", [INT, INT], N), call("inc", [INT, INT], N), call("cdr", [INTS, INTS], XS)
ENDING = {
    "the rest of a list": match(loop(REST, MORE)),
    "a count that is positive": branch(POSITIVE, loop(XS, LESS), N),
    "the tail of a list that has one": branch(EMPTY, N, loop(TAIL, N)),
    "one parameter, or else the other": match(branch(POSITIVE, loop(XS, LESS), loop(REST, MORE))),
    "a call that takes stack": call("inc", [INT, INT], loop(XS, N)),
}
ENDLESS = {
    "nothing smaller": match(loop(XS, MORE)),
    "a count that may be negative": branch(POSITIVE, N, loop(XS, LESS)),
    "the tail of a list that may be empty": branch(POSITIVE, loop(TAIL, N), N),
    "each undoing the other": match(
        branch(POSITIVE, loop(call("cons", [INT, INTS, INTS], N, XS), LESS), loop(REST, MORE))
    ),
}


@pytest.mark.parametrize("body", ENDING.values(), ids=ENDING)
def test_a_loop_that_shrinks_something_needs_no_limit(body):
    assert not may_run_forever(Node(FRAME, [body]))


@pytest.mark.parametrize("body", ENDLESS.values(), ids=ENDLESS)
def test_any_other_loop_does(body):
    assert may_run_forever(Node(FRAME, [body]))
