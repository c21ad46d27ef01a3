"""Writes a learned function as mathematics: in ordinary notation, for SymPy, or in LaTeX.

In ordinary notation, a test that gives 1 or 0 stands in Iverson's brackets, and a name that would read as
something else stands in backquotes, which no name can hold.
"""

from collections.abc import Mapping
from typing import NamedTuple

from stlisp.diagnostics import Error, Stage
from stlisp.extras import require
from stlisp.progress.formula import (
    COMPARISONS,
    FUNCTIONS,
    Category,
    Formula,
    Input,
    NoFormulaError,
    Operation,
    indicated,
    read_formula,
)
from stlisp.search.problem import Problem
from stlisp.syntax.datum import Datum
from stlisp.syntax.printer import flat
from stlisp.types.evolve import Evolve

NOTATIONS = ("latex", "sympy")

EITHER, BOTH, NEGATION, TEST, SUM, PRODUCT, POWER, ATOM = range(8)  # each binds more tightly than the last

_PRECEDENCE = {"or": EITHER, "and": BOTH, "+": SUM, "-": SUM, "*": PRODUCT, "/": PRODUCT}
_PRECEDENCE |= dict.fromkeys(COMPARISONS, TEST)
_ASSOCIATIVE = ("or", "and", "+", "*")
_RESERVED = frozenset(["pi", "inf", "nan", "true", "false", "if", "and", "or", "not"])
_FUNCTION_NAMES = {name: name.replace("-", "_") for name in (*FUNCTIONS, "if")}


class _Text(NamedTuple):
    text: str
    precedence: int = ATOM

    def within(self, precedence: int) -> str:
        return self.text if self.precedence >= precedence else f"({self.text})"


def formula_text(
    evolve: Evolve, body: Datum, notation: str | None = None, units: Mapping[str, str] = {}
) -> str:
    """Writes a body in one of `NOTATIONS`, or by default the ordinary one. Raises if it is no formula.

    A name that ends in the unit that `units` has for it is written without that.
    """
    name = evolve.function.name
    try:
        formula = read_formula(
            evolve.scope.body(evolve.with_locals(body)), evolve.function.argument_names, units
        )
    except NoFormulaError:
        hint = f"its body is {flat(evolve.scope.to_public(body))}"
        raise Error.at(Stage.USAGE, f"{name} is no formula", hint=hint) from None
    if notation is None:
        return _ordinary(formula).text
    require("sympy", "sympy", f"writing a formula for {notation}")
    from stlisp.progress import symbolic

    return symbolic.latex_text(formula) if notation == "latex" else symbolic.sympy_text(formula)


def formula_or_source(problem: Problem, body: Datum) -> str:
    try:
        return formula_text(problem.form, body, units=problem.units)
    except Error:
        return flat(problem.form.scope.to_public(body))


def _quoted(name: str, is_reserved: bool) -> str:
    return name if name.isidentifier() and not is_reserved else f"`{name}`"


def _ordinary(formula: Formula) -> _Text:
    match formula:
        case bool():
            return _Text(str(formula).lower())
        case int() | float():
            text = repr(formula).removesuffix(".0")
            return _Text(text, SUM if text.startswith("-") else ATOM)
        case Input(name):
            return _Text(_quoted(name, name in _RESERVED))
        case Category(subject, "true"):
            return _ordinary(subject)
        case Category(subject, value):
            return _Text(f"{_ordinary(subject).text} = {value}", TEST)
    if (test := indicated(formula)) is not None:
        return _Text(f"[{_ordinary(test).text}]")
    return _operation(formula, [_ordinary(operand) for operand in formula.operands])


def _operation(operation: Operation, parts: list[_Text]) -> _Text:
    name, listed = operation.name, ", ".join(part.text for part in parts)
    if operation.is_users:
        return _Text(f"{_quoted(name, name in _RESERVED or name in _FUNCTION_NAMES.values())}({listed})")
    match name, parts:
        case "pi", []:
            return _Text(name)
        case "tuple", _:
            return _Text(f"({listed})")
        case "-", [operand]:
            return _Text(f"-{operand.within(PRODUCT)}", SUM)
        case "not", [operand]:
            return _Text(f"not {operand.within(ATOM)}", NEGATION)
        case "transpose", [operand]:
            return _Text(f"{operand.within(ATOM)}'", POWER)
        case "^", [base, exponent]:
            return _Text(
                f"{base.within(ATOM)}^{'-1' if exponent.text == '-1' else exponent.within(ATOM)}", POWER
            )
        case "item", [*indexes, whole]:
            return _Text(f"{whole.within(ATOM)}[{', '.join(index.text for index in indexes)}]")
        case _, [left, right] if name in _PRECEDENCE:
            return _infix(name, left, right)
    return _Text(f"{_FUNCTION_NAMES[name]}({listed})")


def _infix(operator: str, left: _Text, right: _Text) -> _Text:
    """Joins two operands. A product may start with a minus, and then binds as loosely as a sum."""
    precedence = _PRECEDENCE[operator]
    is_signed = precedence == PRODUCT and left.text.startswith("-") and " " not in left.text
    may_regroup = operator in _ASSOCIATIVE and not right.text.startswith("-")
    return _Text(
        (left.text if is_signed else left.within(precedence))
        + (operator if precedence == PRODUCT else f" {operator} ")
        + right.within(precedence + (not may_regroup)),
        SUM if is_signed else precedence,
    )
