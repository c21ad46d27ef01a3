"""Every notation, read back and evaluated, equals the program."""

import math
import random
import re

import lark
import numpy as np
import pytest
import sympy

from stlisp.diagnostics import Error
from stlisp.progress.formula import FUNCTIONS
from stlisp.progress.notation import formula_text
from stlisp.repl.shell import Shell
from stlisp.session import Session
from stlisp.syntax.reader import as_source, read_text

TYPES = """(define-type Grade A A+ A-) (define-record P (x Float) (cost-$ Float) (cost-% Float))
           (define-record Row (arm-length Float) (pi Float) (grade Grade) (gap (Option Float)))
           (define (gamma (x Float)) x) (define k 2.0)"""


def written(arguments, body, result="Float"):
    """Gives a function from a notation to the body's text in it."""
    text = f"{TYPES} (evolve (f {arguments}) -> {result} :minimize (let ((_ f)) 0))"
    evolve = Session().check(as_source(text, "test"))[-1]
    return lambda notation: formula_text(evolve, evolve.scope.to_private(read_text(body)[0]), notation)


@pytest.mark.parametrize(
    ("body", "ordinary", "for_sympy", "latex"),
    [
        (
            "(/ (- a (- b k)) (* 2 pi))",
            "(a - (b - k))/(2*pi)",
            "(a - b + k)/(2*pi)",
            r"\frac{a - b + k}{2 \pi}",
        ),
        ("(- (square (- a)))", "-(-a)^2", "-a**2", "- a^{2}"),
        ("(* -1.5 (.arm-length r))", "-1.5*arm_length", "-1.5*arm_length", r"- 1.5 \mathrm{arm\_length}"),
        ("(* pi (.pi r))", "pi*`pi`", "pi*Symbol('pi')", r"\pi \mathrm{pi}"),
        ("(if (= (.grade r) A+) 1 0)", "[grade = A+]", "Symbol('[grade = A+]')", r"\mathrm{[grade\ =\ A+]}"),
        ("(gamma a)", "gamma(a)", "Function('gamma')(a)", r"\mathtt{gamma}{\left(a \right)}"),
        ("(let ((s (+ a b))) (* s s))", "(a + b)*(a + b)", "(a + b)**2", r"\left(a + b\right)^{2}"),
    ],
)
def test_each_notation(body, ordinary, for_sympy, latex):
    text = written("(a Float) (b Float) (r Row)", body)
    assert [text(None), text("sympy"), text("latex")] == [ordinary, for_sympy, latex]


@pytest.mark.parametrize(
    ("body", "result"),
    [
        ('(concat s "!")', "String"),
        ("s", "String"),
        ("(inc (length s))", "Int"),
        ('(if (< s "a") 1 2)', "Int"),
        ("(match (.gap r) (None 1.0) ((Some x) x))", "Float"),
    ],
)
def test_what_is_no_formula_is_said_to_be_none(body, result):
    for notation in None, "sympy", "latex":
        with pytest.raises(Error, match="f is no formula"):
            written("(s String) (r Row)", body, result)(notation)


def test_the_repl_says_so(capsys):
    shell = Shell()
    shell.submit(
        '(evolve (f (s String)) -> String :examples [("a" => "a")] :strategy random)\n:formula sympy'
    )
    assert "f is no formula" in "".join(capsys.readouterr())


def value_of(text):
    return Session().execute(as_source(f"{TYPES} {text}", "test")).value()


# Each input as the program writes it, with its name in ordinary notation, for SymPy and in LaTeX.
INPUTS = {
    "pi": ("`pi`", "pi", r"\mathrm{pi}"),
    "lambda": ("lambda", "lambda", r"\lambda"),
    "gamma": ("gamma", "gamma", r"\gamma"),
    "E": ("E", "E", "E"),
    "e": ("e", "e", r"\mathtt{e}"),
    "x1": ("x1", "x1", "x_{1}"),
    "x_1": ("x_1", "x_1", r"\mathrm{x\_1}"),
    "a-b": ("`a-b`", "a-b", r"\mathrm{a-b}"),
    "a_b": ("a_b", "a_b", r"\mathrm{a\_b}"),
    "µ²": ("`µ²`", "µ²", r"\mathrm{µ²}"),
    "x": ("x", "x", "x"),
    "(.x p)": ("p_x", "p_x", r"\mathrm{p\_x}"),
    "(.x q)": ("q_x", "q_x", r"\mathrm{q\_x}"),
    "(.cost-$ p)": ("`p_cost_$`", "p_cost_$", r"\mathrm{p\_cost\_\$}"),
    "(.cost-% p)": ("`p_cost_%`", "p_cost_%", r"\mathrm{p\_cost\_\%}"),
    "(if (= g A+) 1 0)": ("[g = A+]", "[g = A+]", r"\mathrm{[g\ =\ A+]}"),
    "(if (= g A-) 1 0)": ("[g = A-]", "[g = A-]", r"\mathrm{[g\ =\ A-]}"),
}
NUMBERS = [name for name in INPUTS if "(" not in name]
ARGUMENTS = " ".join(f"({name} Float)" for name in NUMBERS) + " (p P) (q P) (g Grade)"
SHAPES = [
    *("(+ ? ?)", "(- ? ?)", "(* ? ?)", "(* ? ? ?)", "(- ?)", "(/ ? (+ 3 (sin ?)))", "(square ?)", "(inc ?)"),
    *("(exp (cos ?))", "(sqrt (abs ?))", "(pow (+ 2 (cos ?)) (sin ?))", "(/ ? -4)"),
]
LATEX = lark.Lark(
    r"""
    ?sum: product | "-" product -> negative | sum "+" product -> add | sum "-" product -> subtract
    ?product: power | product "\\cdot"? power -> multiply
    ?power: atom | atom "^" group -> power
    ?group: "{" sum "}"
    ?atom: NUMBER -> number | "@" DIGITS ";" -> input | "\\pi" -> pi | "e" -> e | group
         | "\\left(" sum "\\right)" | "\\left|" sum "\\right|" -> abs | "\\frac" group group -> divide
         | "\\sqrt" group -> sqrt | "\\sqrt[" sum "]" group -> root | WAVE ["^" group] group -> wave
    WAVE: "\\sin" | "\\cos"
    NUMBER: /[0-9.]+/
    DIGITS: /[0-9]+/
    %ignore " "
    """,
    start="sum",
    parser="lalr",
)
LATEX_MEANINGS = {
    "negative": lambda a: -a,
    "add": lambda a, b: a + b,
    "subtract": lambda a, b: a - b,
    "multiply": lambda a, b: a * b,
    "divide": lambda a, b: a / b,
    "power": pow,
    "number": float,
    "pi": lambda: math.pi,
    "e": lambda: math.e,
    "abs": abs,
    "sqrt": math.sqrt,
    "root": lambda degree, a: a ** (1 / degree),
    "wave": lambda name, power, a: getattr(math, name[1:])(a) ** (power or 1),
}


def random_formula(chance, depth):
    if not depth or chance.random() < 0.1:
        return chance.choice([*INPUTS, "library.pi", "2.0", "-1.5", "1.25e-7", "0.3333333333333333"])
    return re.sub(r"\?", lambda _: random_formula(chance, depth - 1), chance.choice(SHAPES))


def with_inputs_as(text, column, template):
    """Replaces each input's name in one notation by its number."""
    numbers = {names[column]: number for number, names in enumerate(INPUTS.values())}
    any_name = "|".join(map(re.escape, sorted(numbers, key=len, reverse=True)))
    return re.sub(rf"(?<![\w\\])(?:{any_name})(?!\w)", lambda found: template.format(numbers[found[0]]), text)


def latex_value(node, values):
    if not isinstance(node, lark.Tree):
        return node
    operands = [latex_value(child, values) for child in node.children]
    return values[int(operands[0])] if node.data == "input" else LATEX_MEANINGS[node.data](*operands)


@pytest.mark.parametrize("seed", range(40))
def test_a_random_formula_with_awkward_names_reads_back(seed):
    chance = random.Random(seed)
    body = f"(+ (exp (sin e)) {random_formula(chance, 4)})"
    numbers = " ".join(str(chance.uniform(-2, 2)) for _ in NUMBERS)
    call = f"(f {numbers} (P 0.3 -0.7 1.1) (P 1.9 0 0) {chance.choice(['A+', 'A-'])})"
    wanted, *values = value_of(f"(define (f {ARGUMENTS}) [{body} {' '.join(INPUTS)}]) {call}")
    text = written(ARGUMENTS, body)
    ordinary = with_inputs_as(text(None), 0, "inputs[{}]").replace("^", "**")
    by_symbol = {sympy.Symbol(names[1]): value for names, value in zip(INPUTS.values(), values, strict=True)}
    read_back = [
        eval(ordinary, vars(math) | {"inputs": values}),
        float(sympy.sympify(text("sympy")).xreplace(by_symbol)),
        latex_value(LATEX.parse(with_inputs_as(text("latex"), 2, "@{};")), values),
    ]
    assert read_back == pytest.approx([wanted] * 3, rel=1e-9)


SCALAR_CALLS = [
    *(
        f"({name} x)"
        for name in FUNCTIONS[FUNCTIONS.index("sqrt") : FUNCTIONS.index("tanh") + 1]
        if name != "atan2"
    ),
    *("(atan2 x -1)", "(hypot x 2)", "(sign (- x))", "(min x 0.1)", "(max x 0.1)", "(expt x n)"),
    *(f"(int->float ({call}))" for call in ("div -20 n", "mod -20 n", "floor x", "ceiling x", "factorial n")),
    "(int->float (binomial n 2))",
    "(cond ((and (< x 1) (not (zero? n))) 5) ((or (= n 4) (> x 2)) 6) (else 7))",
    *(
        "(dot-product v (mat-vec-mult a v))",
        "(norm v)",
        "(determinant a)",
        "(vector-ref 1 v)",
        "(matrix-ref 0 1 a)",
    ),
    "(trace (mat-mat-mult (scalar-mat-mult (+ x 1) (matrix-inverse a)) (matrix-transpose a)))",
    "(trace (mat-mat-mult a (matrix-subtract a (outer-product v v))))",
]


@pytest.mark.parametrize("body", SCALAR_CALLS)
def test_each_function_means_the_same_to_sympy(body):
    arguments = "(x Float) (n Int) (v (Vector 2)) (a (Matrix 2 2))"
    wanted = value_of(f"(define (f {arguments}) {body}) (f 0.4 3 (vector 1 2) (matrix [1 2] [4 3]))")
    expression = sympy.sympify(written(arguments, body)("sympy"))
    matrices = {"v": [[1], [2]], "a": [[1, 2], [4, 3]]}
    values = {
        sympy.MatrixSymbol(name, *np.shape(rows)): sympy.ImmutableMatrix(rows)
        for name, rows in matrices.items()
    }
    assert float(expression.subs(values | {"x": 0.4, "n": 3}).doit()) == pytest.approx(wanted)
