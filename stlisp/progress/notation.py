"""A learned body as mathematics: in ordinary notation, for SymPy, or in LaTeX.

A field of a record stands for itself, conversions are left out, and a test that gives 1 or 0 is written in
Iverson's brackets. What is not a formula at all, such as a `match`, stays as source.
"""

import operator
import re
from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

from stlisp.extras import require
from stlisp.search.measure import head, items
from stlisp.syntax.datum import Datum, Form, Literal, Symbol
from stlisp.syntax.printer import flat, literal_text
from stlisp.types.namespace import LIBRARY_PREFIX

NOTATIONS = ("latex", "sympy")

TEST, SUM, PRODUCT, POWER, ATOM = range(5)  # how tightly each binds

# Each function that is written as a sign, and which of its operands are vectors or matrices.
_SIGNS = {
    **{name: (name, "") for name in "+-*/"},
    "pow": ("^", ""),
    **dict.fromkeys(("vector-add", "matrix-add"), ("+", "01")),
    **dict.fromkeys(("vector-subtract", "matrix-subtract"), ("-", "01")),
    **dict.fromkeys(("mat-mat-mult", "mat-vec-mult"), ("*", "01")),
    **dict.fromkeys(("scalar-vec-mult", "scalar-mat-mult"), ("*", "1")),
}
_SUFFIXES = {"square": "^2", "matrix-inverse": "^-1", "matrix-transpose": "'"}
_BINDS = {"+": SUM, "-": SUM, "*": PRODUCT, "/": PRODUCT, "^": POWER} | dict.fromkeys(
    ("=", "!=", "<", "<=", ">", ">="), TEST
)
_FORMS = ("lambda", "let", "match", "cond", "try", "locals", "with-steps")
_SYMPY_FUNCTIONS = {
    **{
        name: name
        for name in (
            "sqrt",
            "exp",
            "log",
            "sin",
            "cos",
            "tan",
            "asin",
            "acos",
            "atan",
            "sinh",
            "cosh",
            "tanh",
        )
    },
    "abs": "Abs",
    "min": "Min",
    "max": "Max",
    "matrix-transpose": "transpose",
}
_SYMPY_SIGNS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": operator.pow,
}


class Text(NamedTuple):
    text: str
    binding: int = ATOM

    def within(self, binding: int) -> str:
        return self.text if self.binding >= binding else f"({self.text})"


def formula_text(body: Datum, notation: str | None = None) -> str:
    """`notation` is one of NOTATIONS, which need SymPy, or None for the ordinary one."""
    if notation is None:
        return _ordinary(body).text
    sympy = require("sympy", "sympy", f"writing a formula for {notation}")
    expression = _symbolic(sympy, body, _gives_array(body))
    return str(sympy.latex(expression) if notation == "latex" else sympy.sstr(expression, full_prec=False))


def _gives_array(datum: Datum) -> bool:
    name, _ = _call(datum)
    return name in ("matrix-inverse", "matrix-transpose") or bool(_SIGNS.get(name, ("", ""))[1])


def _identifier(name: str) -> str:
    """A hyphen would read as a minus."""
    return re.sub(r"\W", "_", name.removeprefix(LIBRARY_PREFIX).removeprefix("."))


def _call(datum: Datum) -> tuple[str, tuple[Datum, ...]]:
    return (head(datum) or "").removeprefix(LIBRARY_PREFIX), items(datum)[1:]


def _plain(datum: Datum) -> Datum:
    """Without what only a type checker needs."""
    name, operands = _call(datum)
    if name in ("the", "int->float"):
        return _plain(operands[-1])
    is_field = "." in name and len(operands) == 1 and isinstance(operands[0], Symbol)
    return Symbol(name.rpartition(".")[2]) if is_field else datum


def _ordinary(datum: Datum) -> Text:
    datum = _plain(datum)
    name, operands = _call(datum)
    if isinstance(datum, Symbol):
        return Text(_identifier(datum.name))
    if isinstance(datum, Literal) and isinstance(datum.value, float):
        return Text(literal_text(datum.value).removesuffix(".0"), SUM if datum.value < 0 else ATOM)
    if not isinstance(datum, Form) or not name or name in _FORMS:
        return Text(flat(datum))
    parts = list(map(_ordinary, operands))
    sign = _SIGNS[name][0] if name in _SIGNS else name
    if sign in _BINDS and parts:
        return _infix(sign, parts)
    if name in _SUFFIXES and len(parts) == 1:
        return Text(parts[0].within(ATOM) + _SUFFIXES[name], POWER)
    if name == "if" and [part.text for part in parts[1:]] == ["1", "0"]:
        return Text(f"[{parts[0].text}]")
    return Text(f"{_identifier(name)}({', '.join(part.text for part in parts)})")


def _infix(sign: str, parts: list[Text]) -> Text:
    binding, (first, *others) = _BINDS[sign], parts
    if not others:
        return Text(f"-{first.within(PRODUCT)}", SUM)
    if sign == "^":
        return Text(f"{first.within(ATOM)}^{others[0].within(ATOM)}", POWER)
    is_signed = first.text.startswith("-") and not any(each in first.text for each in (" + ", " - "))
    text = first.text if is_signed else first.within(binding)
    for part in others:
        is_loose = sign in "+*" and not part.text.startswith("-")
        text += (sign if binding == PRODUCT else f" {sign} ") + part.within(binding + (not is_loose))
    return Text(text, SUM if is_signed else binding)


def _symbolic(sympy: Any, datum: Datum, is_array: bool) -> Any:
    """It is built from SymPy's own constructors, so no name is ever read as code."""
    datum = _plain(datum)
    name, operands = _call(datum)
    if isinstance(datum, Literal) and type(datum.value) in (int, float):
        text = literal_text(datum.value).removesuffix(".0")
        return sympy.Integer(text) if text.lstrip("-").isdigit() else sympy.Float(datum.value)
    sign, arrays = _SIGNS.get(name, ("", "0" if is_array else ""))
    if not name or name in (*_FORMS, "if") or (is_array and not sign and name not in _SUFFIXES):
        return _atom(sympy, _ordinary(datum).text, is_array)
    parts = [_symbolic(sympy, operand, str(index) in arrays) for index, operand in enumerate(operands)]
    if sign:
        return reduce(_SYMPY_SIGNS[sign], parts) if len(parts) > 1 else -parts[0]
    if name == "square" or is_array:
        return parts[0].T if name == "matrix-transpose" else parts[0] ** (-1 if is_array else 2)
    function = getattr(sympy, _SYMPY_FUNCTIONS[name]) if name in _SYMPY_FUNCTIONS else None
    return (function or sympy.Function(_identifier(name)))(*parts)


def _atom(sympy: Any, text: str, is_array: bool) -> Any:
    """Sizes do not show in print, so every vector and matrix is given the same ones."""
    name = re.sub("_+", "_", _identifier(text)).strip("_") or "x"
    if is_array:
        return sympy.MatrixSymbol(name, *[sympy.Symbol("n")] * 2)
    return sympy.pi if name == "pi" else sympy.Symbol(name)
