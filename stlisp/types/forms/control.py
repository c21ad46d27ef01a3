"""Checks the forms for choice, sequence, loops and errors."""

from collections.abc import Sequence

from stlisp.diagnostics import Error, Span, Stage
from stlisp.syntax.datum import Datum, Form, Symbol
from stlisp.syntax.macros import is_word
from stlisp.syntax.printer import flat
from stlisp.types.calls import check_arguments
from stlisp.types.checker import Checker, special
from stlisp.types.demands import demand
from stlisp.types.forms.body import check_body
from stlisp.types.mismatch import Expected
from stlisp.types.patterns import bind_certain, bind_pattern, require_coverage, subject_of, unreachable_arms
from stlisp.types.special import SPECIAL_FORMS, chained, items_of
from stlisp.types.terms import BOOL, ERROR, INT, LIST, VOID
from stlisp.types.tree import (
    Constant,
    Do,
    Expression,
    For,
    If,
    Match,
    Pattern,
    Raise,
    Repeat,
    Try,
    While,
    WithSteps,
    failure,
)
from stlisp.types.unify import is_flexible


class Alike:
    """Holds what is expected of several expressions of one type.

    If nothing else decides it, the first does.
    """

    def __init__(self, expected: Expected, noun: str) -> None:
        self.expected = expected
        self._noun = noun if is_flexible(expected.type) else None

    def saw(self, node: Expression) -> Expression:
        if self._noun:
            reason = f"to match the first {self._noun}"
            self.expected = Expected(self.expected.type, f"this {self._noun}", node.span, reason)
            self._noun = None
        return node


def _test(checker: Checker, form: Form, datum: Datum) -> Expression:
    return checker.check(datum, Expected(BOOL, f"the test of {flat(form.items[0])}"))


def _nothing(span: Span) -> Expression:
    return Do(VOID, span, [])


def _void_body(checker: Checker, form: Form, expected: Expected, hint: str = "") -> Expression:
    role = f"the body of {flat(form.items[0])}"
    body = check_body(checker, form.items[2:], form, Expected(VOID, role, hint=hint))
    checker.expect(VOID, expected, form.span)
    return body


@special("(if-then-else test then otherwise)", operands=3, is_value=True)
@special("(if test then otherwise)", operands=3)
def _if(checker: Checker, form: Form, expected: Expected) -> Expression:
    """Runs one of two branches, which have the same type. For one branch, there is `when`."""
    test = _test(checker, form, form.items[1])
    branches = Alike(expected, "branch")
    then = branches.saw(checker.check(form.items[2], expected))
    return If(expected.type, form.span, test, then, checker.check(form.items[3], branches.expected))


@special("(when test body ...)", operands=2)
def _when(checker: Checker, form: Form, expected: Expected) -> Expression:
    """Runs the body if the test is true. Void."""
    test = _test(checker, form, form.items[1])
    body = _void_body(checker, form, expected, "to choose between two values, use if")
    return If(VOID, form.span, test, body, _nothing(form.span))


@special("(cond (test body ...) ...)")
def _cond(checker: Checker, form: Form, expected: Expected) -> Expression:
    """Runs the first clause whose test is true. Without a last `else` clause it is Void."""
    clauses = list(chained(form))
    last = clauses.pop() if clauses and is_word(items_of(clauses[-1])[0], "else") else None
    hint = "to give a value, end the cond with (else ...)"
    branches = Alike(
        expected if last else Expected(VOID, "a clause of a cond with no else", hint=hint), "clause"
    )
    arms = []
    for clause in clauses:
        test, *body = items_of(clause)
        if is_word(test, "else"):
            raise Error.at(Stage.SYNTAX, "else must be the last clause", test.span)
        arms.append(
            (_test(checker, form, test), branches.saw(check_body(checker, body, clause, branches.expected)))
        )
    node = check_body(checker, items_of(last)[1:], last, branches.expected) if last else _nothing(form.span)
    checker.expect(node.type, expected, form.span)
    for condition, then in reversed(arms):
        node = If(node.type, form.span, condition, then, node)
    return node


@special("(or first second more ...)", operands=2, is_value=True)
@special("(and first second more ...)", operands=2, is_value=True)
def _connective(checker: Checker, form: Form, expected: Expected) -> Expression:
    """Tests from the left, and stops as soon as the answer is known."""
    head, data = form.items[0], chained(form)
    *tests, node = check_arguments(checker, flat(head), data, [BOOL] * len(data))
    checker.expect(BOOL, expected, form.span)
    is_or = checker.head_of(form) is SPECIAL_FORMS["or"]
    for test in reversed(tests):
        known = Constant(BOOL, form.span, is_or)
        node = If(BOOL, form.span, test, known, node) if is_or else If(BOOL, form.span, test, node, known)
    return node


@special("(do body ...)", operands=2)
def _do(checker: Checker, form: Form, expected: Expected) -> Expression:
    """Runs expressions in order, and gives the last one's value. `(do)` is Void."""
    if len(form.items) > 1:
        return check_body(checker, form.items[1:], form, expected)
    checker.expect(VOID, expected, form.span)
    return _nothing(form.span)


@special("(execute-two first second)", operands=2, is_value=True)
def _execute_two(checker: Checker, form: Form, expected: Expected) -> Expression:
    """Runs a Void expression, and then gives the value of another."""
    first = checker.check(form.items[1], Expected(VOID, "argument 1 of execute-two"))
    return Do(expected.type, form.span, [first, checker.check(form.items[2], expected)])


@special("(dotimes count body ...)", operands=2)
def _dotimes(checker: Checker, form: Form, expected: Expected) -> Expression:
    """Runs the body `count` times, or not at all if that is negative. Void."""
    match form.items[1]:
        case Form(items=[Symbol() as name, _], span=span) if checker.meaning(name) is None:
            hint = f"if you meant to name a counter, write (for ({name.name} (range 0 n)) ...)"
            (problem,) = checker.undefined(name).diagnostics
            raise Error.at(Stage.TYPE, problem.message, span, problem.hint or hint)
    count = checker.check(form.items[1], Expected(INT, "the count of dotimes"))
    return Repeat(VOID, form.span, count, _void_body(checker, form, expected))


@special("(for (pattern items) body ...)")
def _for(checker: Checker, form: Form, expected: Expected) -> Expression:
    """Runs the body for each item of a list. Void."""
    target, source = items_of(form.items[1])
    item = checker.fresh()
    items = checker.check(source, Expected(LIST(item), "what for goes through"))
    with checker.scope():
        pattern = bind_certain(checker, target, item, items.span)
        body = _void_body(checker, form, expected, "to collect a value for each item, use map")
    return For(VOID, form.span, pattern, items, body)


@special("(while test body ...)", operands=2)
def _while(checker: Checker, form: Form, expected: Expected) -> Expression:
    """Runs the body for as long as the test is true. Void."""
    return While(VOID, form.span, _test(checker, form, form.items[1]), _void_body(checker, form, expected))


def _arms(
    checker: Checker, data: Sequence[Datum], subject: Expected, results: Alike
) -> list[tuple[Pattern, Expression]]:
    arms = []
    for arm in data:
        written, *body = items_of(arm)
        with checker.scope():
            pattern = bind_pattern(checker, written, subject)
            arms.append((pattern, results.saw(check_body(checker, body, arm, results.expected))))
    if (warnings := checker.warnings) is not None:
        found = unreachable_arms([pattern for pattern, _ in arms], data)
        checker.last_checks.append(lambda: warnings.extend(found))  # by when each constructor is known
    return arms


@special("(match subject (pattern body ...) ...)")
def _match(checker: Checker, form: Form, expected: Expected) -> Expression:
    """Runs the first arm whose pattern fits. The arms must cover every value."""
    subject = checker.infer(form.items[1])
    matched = subject_of(subject.type, subject.span)
    arms = _arms(checker, form.items[2:], matched, Alike(expected, "arm"))
    checker.last_checks.append(lambda: require_coverage([pattern for pattern, _ in arms], form.span))
    return Match(expected.type, form.span, subject, arms)


@special("(raise error)", operands=1, is_value=True)
def _raise(checker: Checker, form: Form, expected: Expected) -> Expression:
    """Leaves with an `Error`, for the nearest `try` that matches it."""
    wanted = Expected(ERROR, "what is raised", hint='for an error of your own, raise (Failure "message")')
    return Raise(expected.type, form.span, checker.check(form.items[1], wanted))


@special("(try expression (pattern body ...) ...)")
def _try(checker: Checker, form: Form, expected: Expected) -> Expression:
    """Gives the expression's value, or runs the first arm that matches its error. Other errors go on up."""
    results = Alike(expected, "outcome")
    body = results.saw(checker.check(form.items[1], expected))
    caught = Expected(ERROR, "this pattern", hint="the arms of try match errors")
    return Try(expected.type, form.span, body, _arms(checker, form.items[2:], caught, results))


@special("(with-steps limit body ...)", operands=2)
def _with_steps(checker: Checker, form: Form, expected: Expected) -> Expression:
    """Raises `Too-Much-Time` if the body takes more than `limit` loop passes and calls."""
    limit = checker.check(form.items[1], Expected(INT, "the limit of with-steps"))
    return WithSteps(expected.type, form.span, limit, check_body(checker, form.items[2:], form, expected))


@special("(assert test)", operands=1, is_value=True)
def _assert(checker: Checker, form: Form, expected: Expected) -> Expression:
    """Raises a `Failure` that quotes the test, if it is false. Void."""
    span = form.span
    test = _test(checker, form, form.items[1])
    checker.expect(VOID, expected, span)
    if checker.in_test:
        return demand(checker, test)
    error = failure(f"assertion failed: {flat(form.items[1])}", span)
    return If(VOID, span, test, _nothing(span), Raise(VOID, span, error))


@special("(->> value step ...)")
def _thread(checker: Checker, form: Form, expected: Expected) -> Expression:
    """Passes a value to each step as its last argument: `(->> xs (map f) sum)` is `(sum (map f xs))`."""
    value, *steps = chained(form)
    for step in steps:
        is_call = isinstance(step, Form) and step.items and not is_word(step.items[0], "lambda")
        value = Form((*(items_of(step) if is_call else [step]), value), step.span)
    return checker.check(value, expected)
