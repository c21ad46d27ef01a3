"""Writes a system as a program that simulates it."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from stlisp.learn.ode.shooting import System
from stlisp.learn.ode.terms import Function, Term
from stlisp.search.grammar.calls import joined
from stlisp.syntax.datum import Datum, Literal, Symbol, form
from stlisp.syntax.printer import flat
from stlisp.syntax.reader import read_text

STATE = "state"

_SIMULATION = """
(define (runge-kutta (state State) (time Float)) -> State
  (let ((a (rates state))
        (b (rates (moved state a (/ time 2))))
        (c (rates (moved state b (/ time 2))))
        (d (rates (moved state c time))))
    (moved state (moved (moved (moved a b 2) c 2) d 1) (/ time 6))))

(define (advanced (state State) (time Float)) -> State
  (let ((steps (max 1 (ceiling (/ (abs time) {step})))))
    (dotimes steps (set! state (runge-kutta state (/ time (int->float steps)))))
    state))
"""


def state_type(names: Sequence[str]) -> Datum:
    return form("define-record", "State", *(form(name, "Float") for name in names))


def rate(system: System, equation: int, names: Sequence[str]) -> Datum:
    """Writes one variable's rate, with the terms that add before those that subtract."""
    pairs = sorted(
        zip(system.terms, system.constants.tolist(), strict=True), key=lambda p: (len(p[0].factors), p[0])
    )
    own = [(term, constant) for term, constant in pairs if term.equation == equation and constant]
    added = [product(term, constant, names) for term, constant in own if constant > 0]
    taken = [(term, constant) for term, constant in own if constant < 0]
    if not added:
        added = [product(*taken.pop(0), names) if taken else Literal(0.0)]
    return joined("-", [joined("+", added), *(product(term, -constant, names) for term, constant in taken)])


def product(term: Term, constant: float, names: Sequence[str]) -> Datum:
    variables = [_field(name, STATE) for name in names]
    factors: list[Datum] = []
    for index, repeats in groupby(term.factors):
        variable, power = variables[index], len(list(repeats))
        factors.append(variable if power == 1 else form("expt", variable, Literal(power)))
    if term.function not in (Function.NONE, Function.SATURATION):
        argument = variables[term.argument]
        if term.function == Function.SQRT:  # the last step of an emptying tank may overshoot
            argument = form("max", argument, Literal(0.0))
        factors.append(form(term.function.name.lower(), argument))
    if factors and constant == -1:
        written: Datum = form("-", joined("*", factors))
    else:
        written = joined("*", factors if factors and constant == 1 else [Literal(constant), *factors])
    if term.function == Function.SATURATION:
        return form("/", written, form("+", Literal(term.shift), variables[term.argument]))
    return written


def definitions(system: System, names: Sequence[str], step: float) -> Iterator[Datum]:
    state = form(STATE, "State")
    rates = (rate(system, equation, names) for equation in range(len(names)))
    yield form("define", form("rates", state), "->", "State", form("State", *rates))
    moves = (form("+", _field(name, STATE), form("*", "time", _field(name, "by"))) for name in names)
    header = form("moved", state, form("by", "State"), form("time", "Float"))
    yield form("define", header, "->", "State", form("State", *moves))
    yield from read_text(_SIMULATION.format(step=flat(Literal(step))), "<simulation>")


def application(time: str, names: Sequence[str], rows: Datum, date_unit: float | None) -> Iterator[Datum]:
    """Writes the loop that simulates from each file's first row to the times of the others.

    If those are dates, `date_unit` gives the milliseconds in one unit of time.
    """
    before, after = _field(time, "before"), _field(time, "row")
    elapsed = form("-", after, before)
    if date_unit:
        milliseconds = form("int->float", form("date-difference", "Milliseconds", before, after))
        elapsed = form("/", milliseconds, Literal(date_unit))
    start = form("State", *(form("unwrap", _field(name, "before")) for name in names))
    state = form(STATE, form("advanced", start, elapsed))
    row = form("Row", after, *(form("Some", _field(name, STATE)) for name in names))
    header = form("following", form("before", "Row"), form("row", "Row"))
    yield form("define", header, "->", "Row", form("let", form(state), row))
    path = form("scan", "following", form("first", "rows"), "rows")
    each_file = form("let", form(form("rows", rows)), form("write-data", Literal("-"), path))
    yield form("for", form("path", form("args")), each_file)


def _field(name: str, record: str) -> Datum:
    return form(f".{name}", Symbol(record))
