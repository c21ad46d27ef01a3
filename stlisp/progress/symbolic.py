"""Writes a formula for SymPy, or in LaTeX. Importing this needs SymPy.

The expression is built with SymPy's constructors, so no name is ever read as code. Its text reads back with a
bare `sympify`: a name that SymPy would take for something else is written as `Symbol('gamma')`.
"""

import builtins
import keyword
import math
import operator
import re
from collections.abc import Callable
from typing import Any

import sympy
from sympy.printing.latex import LatexPrinter, greek_letters_set
from sympy.printing.str import StrPrinter

from stlisp.diagnostics import Error, Stage
from stlisp.progress.formula import FUNCTIONS, Category, Formula, Input, indicated
from stlisp.types.show import show_type
from stlisp.types.terms import Applied, Dimension, is_tensor

_LARGEST_EXACT_POWER = 1000  # SymPy works out the power of a whole number, however long that takes

_MEANINGS: dict[str, Callable[..., Any]] = {
    "pi": lambda: sympy.pi,
    "tuple": sympy.Tuple,
    "+": operator.add,
    "-": lambda a, b=None: -a if b is None else a - b,
    "*": operator.mul,
    "/": operator.truediv,
    "^": lambda a, b: a ** (sympy.Float(b) if b.is_Integer and abs(b) > _LARGEST_EXACT_POWER else b),
    "=": sympy.Eq,
    "!=": sympy.Ne,
    "<": sympy.Lt,
    "<=": sympy.Le,
    ">": sympy.Gt,
    ">=": sympy.Ge,
    "and": sympy.And,
    "or": sympy.Or,
    "not": sympy.Not,
    "if": lambda test, then, otherwise: sympy.Piecewise((then, test), (otherwise, True)),
    "abs": sympy.Abs,
    "min": sympy.Min,
    "max": sympy.Max,
    "div": lambda a, b: sympy.floor(a / b),
    "mod": sympy.Mod,
    "hypot": lambda a, b: sympy.sqrt(a**2 + b**2),
    "log2": lambda a: sympy.log(a, 2),
    "log10": lambda a: sympy.log(a, 10),
    "item": lambda row, *rest: rest[-1][row, rest[0] if len(rest) > 1 else 0],
    "transpose": lambda a: a.T,
    "dot-product": lambda a, b: sympy.Trace(a.T * b),
    "outer-product": lambda a, b: a * b.T,
    "norm": lambda a: sympy.sqrt(sympy.Trace(a.T * a)),
    "trace": sympy.Trace,
    "determinant": sympy.Determinant,
    "unwrap-or": sympy.Function("unwrap_or"),
}
_MEANINGS |= {name: getattr(sympy, name) for name in FUNCTIONS if name not in _MEANINGS}

_GREEK = (greek_letters_set - {"pi", "omicron"}) | {
    "Gamma",
    "Delta",
    "Theta",
    "Lambda",
    "Phi",
    "Psi",
    "Omega",
}
_LATEX_ESCAPES = {mark: "\\" + mark for mark in "#$%&_{}"} | {
    " ": r"\ ",
    "^": r"\hat{}",
    "~": r"\sim{}",
    "\\": r"\backslash{}",
}


def sympy_text(formula: Formula) -> str:
    return str(_TextPrinter().doprint(_checked_expression(formula)))


def latex_text(formula: Formula) -> str:
    expression = _checked_expression(formula)
    return str(_LatexPrinter(has_euler_number=expression.has(sympy.exp, sympy.E)).doprint(expression))


def _checked_expression(formula: Formula) -> Any:
    try:
        return _expression(formula)
    except (TypeError, ValueError, IndexError, ArithmeticError) as error:  # such as the larger of 1 and NaN
        raise Error.at(Stage.USAGE, f"SymPy cannot hold this formula: {error}") from None


def _expression(formula: Formula) -> Any:
    match formula:
        case float() if math.isfinite(formula) and repr(formula).endswith(".0"):
            return sympy.Integer(int(formula))
        case bool() | int() | float():
            return sympy.sympify(formula)
        case Input(name, Applied(_, sizes) as input_type) if is_tensor(input_type):
            shape = [
                each.size if isinstance(each, Dimension) else sympy.Symbol(show_type(each)) for each in sizes
            ]
            return sympy.MatrixSymbol(name, *[*shape, 1][:2])
        case Input(name):
            return sympy.Symbol(name, real=True)  # or SymPy would write real and imaginary parts
        case Category():
            return sympy.Eq(_indicator(formula), 1)
    if isinstance(test := indicated(formula), Category):
        return _indicator(test)
    meaning = sympy.Function(formula.name) if formula.is_users else _MEANINGS[formula.name]
    return meaning(*map(_expression, formula.operands))


def _indicator(category: Category) -> Any:
    """Makes the symbol that is 1 or 0 for a category. Its brackets keep it apart from every input."""
    name = category.subject.name
    return sympy.Symbol(
        f"[{name}]" if category.value == "true" else f"[{name} = {category.value}]", real=True
    )


def _reads_as_itself(name: str) -> bool:
    is_taken = keyword.iskeyword(name) or hasattr(sympy, name) or hasattr(builtins, name)
    return name.isascii() and name.isidentifier() and not is_taken


class _TextPrinter(StrPrinter):  # type: ignore[misc]
    def _print_Symbol(self, symbol: Any) -> str:
        return symbol.name if _reads_as_itself(symbol.name) else f"Symbol({symbol.name!r})"

    def _print_MatrixSymbol(self, matrix: Any) -> str:
        return f"MatrixSymbol({matrix.name!r}, {self.stringify(matrix.shape, ', ')})"

    def _print_AppliedUndef(self, call: Any) -> str:
        function = call.name if _reads_as_itself(call.name) else f"Function({call.name!r})"
        return f"{function}({self.stringify(call.args, ', ')})"

    def _print_Float(self, number: Any) -> str:
        return repr(float(number))


def _escaped(name: str) -> str:
    return "".join(_LATEX_ESCAPES.get(char, char) for char in name)


class _LatexPrinter(LatexPrinter):  # type: ignore[misc]
    """Keeps names apart.

    SymPy's own printer writes `x1` and `x_1` alike, and an input `pi` as the constant.
    """

    def __init__(self, has_euler_number: bool) -> None:
        super().__init__()
        self._has_euler_number = has_euler_number

    def _print_Symbol(self, symbol: Any, style: str = "plain") -> str:
        if symbol.name == "e" and self._has_euler_number:
            return r"\mathtt{e}"
        stem, number = re.split(r"(?=[0-9]*$)", symbol.name, maxsplit=1)
        if stem in _GREEK or re.fullmatch("[A-Za-z]", stem):
            return "\\" * (stem in _GREEK) + stem + (f"_{{{number}}}" if number else "")
        return rf"\mathrm{{{_escaped(symbol.name)}}}"

    def _print_AppliedUndef(self, call: Any, exp: str | None = None) -> str:
        name = rf"\mathtt{{{_escaped(call.name)}}}" + (f"^{{{exp}}}" if exp else "")
        return rf"{name}{{\left({', '.join(map(self._print, call.args))} \right)}}"
