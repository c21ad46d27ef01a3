"""Reads a checked function as a formula: numbers, inputs, and mathematical functions of them.

An input is an argument, a field of one, or a variable of the user's. Names are settled from the whole
signature, so an input has the same name in every formula of a search, and no two inputs share one.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from stlisp.data.units import without_unit
from stlisp.search.grammar.numeric_inputs import float_count
from stlisp.syntax.printer import literal_text
from stlisp.types import tree
from stlisp.types.terms import BOOL, FLOAT, INT, Applied, Kind, Parameter, Type, is_tensor, substitute
from stlisp.types.tree import Expression, Function, Local, Variable

COMPARISONS = ("=", "!=", "<", "<=", ">", ">=")
FUNCTIONS = (
    *("abs", "sign", "min", "max", "floor", "ceiling", "div", "mod", "factorial", "binomial", "hypot"),
    *("sqrt", "exp", "log", "log2", "log10"),
    *("sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh"),
    *("dot-product", "outer-product", "norm", "trace", "determinant", "unwrap-or"),
)
_OPERATORS = {
    **{name: name for name in (*"+-*/", "not", *COMPARISONS, *FUNCTIONS)},
    **dict.fromkeys(("pow", "expt"), "^"),
    **dict.fromkeys(("vector-add", "matrix-add"), "+"),
    **dict.fromkeys(("vector-subtract", "matrix-subtract", "negate"), "-"),
    **dict.fromkeys(("mat-mat-mult", "mat-vec-mult", "scalar-vec-mult", "scalar-mat-mult"), "*"),
    **dict.fromkeys(("vector-ref", "matrix-ref"), "item"),
    "matrix-transpose": "transpose",
}
# Each of these library functions is an operator with a constant for its second operand.
_WITH_CONSTANT = {
    "inc": ("+", 1),
    "dec": ("-", 1),
    "square": ("^", 2),
    "matrix-inverse": ("^", -1),
    "zero?": ("=", 0),
    "positive?": (">", 0),
    "negative?": ("<", 0),
}
_DEEPEST_FIELD = 6

Path: TypeAlias = tuple[str, ...]  # an argument's name, and then those of fields


@dataclass(frozen=True)
class Input:
    name: str
    type: Type


@dataclass(frozen=True)
class Category:
    """A category tests that an input has a value which is no number, such as `Red` or `None`."""

    subject: Input
    value: str


@dataclass(frozen=True)
class Operation:
    """An operation applies an operator, one of `FUNCTIONS`, `if`, `and`, `or`, `pi` or a user's function."""

    name: str
    operands: tuple["Formula", ...] = ()
    is_users: bool = False


Formula: TypeAlias = bool | int | float | Input | Category | Operation


class NoFormulaError(Exception):
    """Holds the part of a function that is no mathematics."""


def read_formula(code: tree.Lambda, argument_names: Sequence[str], units: Mapping[str, str]) -> Formula:
    """Reads the body. Several results, in a tuple, a record or a vector, are the operands of `tuple`."""
    reader, body = _Reader(dict(zip(code.parameters, argument_names, strict=True)), units), code.body
    if isinstance(body, tree.Build | tree.Construct) and float_count(substitute(body.type, {})):
        return Operation("tuple", tuple(map(reader.read, tree.children(body))))
    return reader.read(body)


def _paths(path: Path, value_type: Type) -> Iterator[Path]:
    """Gives the paths to the parts of a value that are not records themselves."""
    variants = value_type.constructor.variants if isinstance(value_type, Applied) else []
    names = variants[0].field_names if variants and len(path) <= _DEEPEST_FIELD else None
    if not names or not isinstance(value_type, Applied):
        yield path
        return
    for name, field_type in zip(names, variants[0].fields_at(value_type), strict=True):
        yield from _paths((*path, name), field_type)


def _spellings(path: Path, unit: str) -> list[str]:
    """Lists an input's possible names, plainest first. A hyphen would read as a minus."""
    own = [name.replace("-", "_") for name in (without_unit(path[-1], unit), path[-1])]
    return [*own, path[-1], "_".join(path).replace("-", "_"), ".".join(path)]


def _is_mathematical(value_type: Type) -> bool:
    is_number = isinstance(value_type, Parameter) and value_type.kind is Kind.NUM
    return is_number or value_type in (INT, FLOAT, BOOL) or is_tensor(value_type)


def _value_text(node: Expression) -> str | None:
    """Writes a constant such as `(Some Red)`, and gives None for any other expression."""
    if isinstance(node, tree.Constant):
        return literal_text(node.value)
    if not isinstance(node, tree.Construct):
        return None
    fields = [text for field in node.fields if (text := _value_text(field))]
    if len(fields) < len(node.fields):
        return None
    return f"{node.variant.name}({', '.join(fields)})" if fields else node.variant.name


class _Reader:
    def __init__(self, arguments: dict[Local, str], units: Mapping[str, str]) -> None:
        self._arguments = arguments
        self._shared: dict[Local, Formula] = {}  # what each variable of a `let` stands for
        self._names: dict[object, str] = {}
        self._taken: set[str] = set()
        paths = [
            path for local, name in arguments.items() for path in _paths((name,), substitute(local.type, {}))
        ]
        for spellings in zip(*(_spellings(path, units.get(path[-1], "")) for path in paths), strict=True):
            claims = Counter(spellings)
            for path, name in zip(paths, spellings, strict=True):
                if path not in self._names and claims[name] == 1 and name not in self._taken:
                    self._name(path, name)

    def _name(self, meaning: object, wish: str) -> str:
        if meaning not in self._names:
            while wish in self._taken:
                wish += "_"
            self._taken.add(wish)
            self._names[meaning] = wish
        return self._names[meaning]

    def read(self, node: Expression) -> Formula:
        value_type = substitute(node.type, {})
        if not _is_mathematical(value_type):
            raise NoFormulaError(node)
        if found := self._input(node):
            return Category(found, "true") if value_type == BOOL else found
        match node:
            case tree.Constant(value=int(value) | float(value)):
                return float(value) if value_type == FLOAT else value
            case tree.LocalReference(local=local) if local in self._shared:
                return self._shared[local]
            case tree.VariableReference(variable=Variable(name="pi", in_library=True)):
                return Operation("pi")
            case tree.Call(function=tree.FunctionReference(function=function)):
                return self._call(node, function)
            case tree.If():
                return self._choice(*map(self.read, tree.children(node)))
            case tree.WithSteps():
                return self.read(node.body)
            case tree.Let():
                for pattern, shared in node.bindings:
                    if not isinstance(pattern, Local) or pattern.assigned:
                        raise NoFormulaError(node)
                    self._shared[pattern] = self.read(shared)
                return self.read(node.body)
        raise NoFormulaError(node)

    def _input(self, node: Expression) -> Input | None:
        value_type = substitute(node.type, {})
        if isinstance(node, tree.VariableReference) and not node.variable.in_library:
            return Input(self._name(node.variable, node.variable.name.replace("-", "_")), value_type)
        path = self._path(node)
        return Input(self._name(path, ".".join(path)), value_type) if path else None

    def _path(self, node: Expression) -> Path | None:
        if isinstance(node, tree.LocalReference) and node.local in self._arguments:
            return (self._arguments[node.local],)
        if not isinstance(node, tree.Field) or not (path := self._path(node.record)):
            return None
        record = substitute(node.record.type, {})
        assert isinstance(record, Applied)
        return *path, (record.constructor.variants[0].field_names or ())[node.index]

    @staticmethod
    def _choice(test: Formula, then: Formula, otherwise: Formula) -> Formula:
        """Recovers `and` and `or`, which the checker has turned into `if`."""
        if otherwise is False:
            return Operation("and", (test, then))
        return (
            Operation("or", (test, otherwise)) if then is True else Operation("if", (test, then, otherwise))
        )

    def _call(self, call: tree.Call, function: Function) -> Formula:
        name, arguments = function.name, call.arguments
        if not function.in_library:
            operands = tuple(self._input(each) or self.read(each) for each in arguments)
            return Operation(self._name(function, name.replace("-", "_")), operands, is_users=True)
        if name == "int->float":
            return self.read(arguments[0])
        if name == "date-difference":
            return self._elapsed(call)
        if name == "unwrap-or" and (optional := self._input(arguments[1])):
            return Operation(name, (self.read(arguments[0]), optional))
        if name in COMPARISONS and substitute(arguments[0].type, {}) not in (INT, FLOAT):
            return self._category(call, name)
        if name in _WITH_CONSTANT:
            operator, constant = _WITH_CONSTANT[name]
            return Operation(operator, (self.read(arguments[0]), constant))
        if name not in _OPERATORS:
            raise NoFormulaError(call)
        return Operation(_OPERATORS[name], tuple(map(self.read, arguments)))

    def _elapsed(self, call: tree.Call) -> Formula:
        """Reads the time from a fixed day to an input as an input of its own."""
        match call.arguments:
            case [unit, tree.Call(function=tree.FunctionReference(function=maker), arguments=parts), end]:
                texts, subject = [_value_text(each) for each in (unit, *parts)], self._input(end)
                if maker.in_library and maker.name == "make-date" and all(texts) and subject:
                    units, *day = map(str, texts)
                    name = f"{units.lower()} from {'-'.join(each.zfill(2) for each in day)} to {subject.name}"
                    return Input(self._name(name, name), INT)
        raise NoFormulaError(call)

    def _category(self, call: tree.Call, comparison: str) -> Formula:
        for subject, constant in call.arguments, call.arguments[::-1]:
            found, value = self._input(subject), _value_text(constant)
            if found and value and comparison in ("=", "!="):
                return (
                    Category(found, value)
                    if comparison == "="
                    else Operation("not", (Category(found, value),))
                )
        raise NoFormulaError(call)


def indicated(formula: Formula) -> Formula | None:
    """Gives the test of a formula that is 1 where the test holds and 0 elsewhere."""
    match formula:
        case Operation("if", (test, 1, 0), False) if not isinstance(formula.operands[1], bool):
            return test
    return None
