"""Works out what Python code may do besides giving a value, and so which code may change places.

stlisp runs operands from the left, once each. A Python idiom often does not, so it is used only where that
cannot be seen: not in output, not in a variable, and not in which error is raised.
"""

import ast
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import IntEnum

from stlisp.export.python.syntax import MARK, SAFE, Comprehension, children, function_name, number_in

# An effect is a set of these bits.
PURE, READS, WRITES, BAD_INDEX, BY_ZERO, FAILS = 0, 1, 2, 4, 8, 16
RAISES = BAD_INDEX | BY_ZERO | FAILS
ANYTHING = READS | WRITES | RAISES

# Any other builtin or method that the meanings use is pure, if its arguments are.
_BUILTINS = {
    **dict.fromkeys(["int", "round", "floor", "ceil"], FAILS),
    **dict.fromkeys(
        ["print", "append", "pop", "__setitem__", "read", "readline", "time", "exists"], ANYTHING
    ),
    "value": ANYTHING,  # a function inside a `Some` or a `Key`
}
_CALLED_ARGUMENT = {"takewhile": 0, "dropwhile": 0, "map": 0, "accumulate": 1}


class Runs(IntEnum):
    """Says how often a part of an expression runs."""

    ONCE = 0
    PERHAPS = 1
    OFTEN = 2
    LATER = 3


def clash(a: int, b: int) -> bool:
    """Tells whether the order of two effects can be seen. Two errors of one kind look alike."""
    if (a & WRITES and b) or (b & WRITES and a):
        return True
    return bool(a & RAISES and b & RAISES) and (a | b) & RAISES not in (BAD_INDEX, BY_ZERO)


def steps(node: ast.AST, runs: Runs = Runs.ONCE) -> Iterator[tuple[ast.AST, Runs]]:
    """Yields the parts of an expression in the order in which they finish."""
    first, others, then = children(node), [], Runs.PERHAPS
    if isinstance(node, ast.IfExp | ast.BoolOp):
        first, others = first[:1], first[1:]
    elif isinstance(node, ast.Lambda):
        first, others, then = [], [node.body], Runs.LATER
    elif isinstance(node, Comprehension):
        first, others, then = [node.generators[0].iter], [*node.generators[0].ifs, *first[1:]], Runs.OFTEN
    for child in first:
        yield from steps(child, runs)
    for child in others:
        yield from steps(child, max(runs, then))
    yield node, runs


@dataclass
class Facts:
    """Holds what is known of a module's names."""

    assigned: set[str] = field(default_factory=set)  # by `set!`
    changing: set[str] = field(default_factory=set)  # those, and the ones that hold an array
    calls: dict[str, int] = field(default_factory=dict)  # the effect of calling each function
    annotations: dict[str, ast.expr] = field(default_factory=dict)
    hints: dict[str, str] = field(default_factory=dict)  # a better stem for a variable
    caught: set[str] = field(default_factory=set)  # the errors that the program may catch
    void: set[str] = field(default_factory=set)  # the module's functions that give nothing
    labels: dict[tuple[str, str], str] = field(default_factory=dict)  # the values of enumerations' members

    def type_name(self, node: ast.expr) -> str | None:
        """Gives the type of a variable, if one word says it."""
        annotation = self.annotations.get(node.id) if isinstance(node, ast.Name) else None
        return annotation.id if isinstance(annotation, ast.Name) else None

    def label(self, node: ast.expr) -> str | None:
        """Gives the value of an enumeration's member."""
        match node:
            case ast.Attribute(value=ast.Name(id=owner), attr=member):
                return self.labels.get((owner, member))
        return None

    def effect(self, *nodes: ast.AST) -> int:
        found, pending = PURE, list(nodes)
        while pending and found != ANYTHING:
            if not isinstance(node := pending.pop(), ast.Lambda | ast.FunctionDef):
                found |= self._own(node)
                pending += children(node)
        return found

    def is_idle(self, *nodes: ast.AST) -> bool:
        """Tells whether code may be left out if its value is not needed."""
        return not self.effect(*nodes) & ~READS

    def is_stable(self, node: ast.AST) -> bool:
        """Tells whether an expression is so slight that it may be written any number of times, anywhere."""
        match node:
            case ast.Name(id=name):
                return name not in self.assigned
            case ast.Attribute(value=whole):
                return self.is_stable(whole)
            case ast.Subscript(value=whole, ctx=context):
                return context is SAFE and self.is_stable(whole)
        return isinstance(node, ast.Constant) or number_in(node) is not None

    def keeps_order(self, body: ast.expr, operands: Mapping[str, ast.expr]) -> bool:
        """Tells whether the operands can stand for their names in `body`, as if they had run before it."""
        effects = {name: self.effect(operand) for name, operand in operands.items()}
        uses: dict[str, list[Runs]] = {name: [] for name in operands}
        before = dict.fromkeys(operands, PURE)  # what runs before a use of each, though it should follow
        done, order = dict.fromkeys(operands, PURE), list(operands)
        for node, runs in steps(body):
            if isinstance(node, ast.Name) and node.id in operands:
                uses[node.id].append(runs)
                before[node.id] = done[node.id]
                overtaken, effect = order[: order.index(node.id)], effects[node.id]
            else:
                overtaken, effect = order, PURE if runs is Runs.LATER else self._own(node)
            done |= {name: done[name] | effect for name in overtaken}
        everything = self.effect(body, *operands.values())
        for name, operand in operands.items():
            if isinstance(operand, ast.Name) and not everything & WRITES and Runs.LATER not in uses[name]:
                continue
            allowed = [[Runs.ONCE]] if effects[name] else [[], [Runs.ONCE], [Runs.PERHAPS]]
            if uses[name] not in allowed or clash(effects[name], before[name]):
                return False
        return True

    def _own(self, node: ast.AST) -> int:
        match node:
            case ast.Name(id=name, ctx=context) if name in self.changing:
                return WRITES if isinstance(context, ast.Store) else READS
            case ast.Subscript(ctx=ast.Store()):
                return WRITES | BAD_INDEX
            case ast.Slice(lower=None, upper=None, step=None):  # a copy of an array
                return READS
            case ast.Subscript(slice=index, ctx=context):
                return PURE if context is SAFE or isinstance(index, ast.Slice) else BAD_INDEX
            case ast.BinOp(op=ast.Div() | ast.FloorDiv() | ast.Mod(), right=divisor):
                return PURE if number_in(divisor) else BY_ZERO
            case ast.Raise():
                return FAILS
            case ast.Call():
                return self._of_call(node)
        return PURE

    def _of_call(self, node: ast.Call) -> int:
        effect, name = self._of_calling(node.func), function_name(node)
        if name in ("min", "max") and len(node.args) == 1:
            effect |= FAILS
        if _CALLED_ARGUMENT.get(name, len(node.args)) < len(node.args):
            effect |= self._of_calling(node.args[_CALLED_ARGUMENT[name]])
        for keyword in node.keywords:
            effect |= self._of_calling(keyword.value) if keyword.arg == "key" else PURE
        return effect

    def _of_calling(self, function: ast.expr) -> int:
        match function:
            case ast.Lambda(body=body):
                return self.effect(body)
            case ast.Name(id=name) if MARK in name:
                return self.calls.get(name, ANYTHING)
            case ast.Name(id=name) | ast.Attribute(attr=name) if getattr(function, "ctx", None) is not SAFE:
                return _BUILTINS.get(name, PURE)
        return ANYTHING
