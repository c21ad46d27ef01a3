"""Finds what translating one function must know of the whole program."""

from collections.abc import Iterator, Sequence

from stlisp.export.python.library import OVERFLOW, has_meaning, mentions
from stlisp.export.python.tail_calls import callee_of, is_standard
from stlisp.export.selection import Exportable
from stlisp.types import tree
from stlisp.types.demands import FOR_ALL
from stlisp.types.open_types import holds_function
from stlisp.types.references import needed_by, reachable
from stlisp.types.terms import (
    ERROR,
    Parameter,
    arguments_of,
    is_dimension,
    is_tensor,
    parts,
    resolve,
    substitute,
)
from stlisp.types.tree import Expression, Function, Variable, walk

_ERRORS = [variant.name for variant in ERROR.constructor.variants]


def _code(definition: Function | Variable) -> Expression | None:
    return definition.code() if isinstance(definition, Function) else definition.initial


def _nodes(definitions: Sequence[Function | Variable]) -> Iterator[Expression]:
    for definition in definitions:
        if not definition.in_library and (code := _code(definition)):
            yield from walk(code)


class Survey:
    """`caught` holds the errors that a `try` or a `for-all` may meet. They must be the machine's."""

    def __init__(self, definitions: Sequence[Exportable]) -> None:
        nodes = [*_nodes(needed_by(definitions))]
        self.assigned = {node.target for node in nodes if isinstance(node, tree.Assign)}
        self.counts_steps = any(isinstance(node, tree.WithSteps) for node in nodes)
        self.caught = {error for node in nodes if isinstance(node, tree.Try) for error in _caught(node)}
        checks = [
            node.arguments[-1]
            for node in nodes
            if isinstance(node, tree.Call) and is_standard(callee_of(node), FOR_ALL)
        ]
        self.caught.update(*map(_possible, checks))
        self._passed: dict[Function, list[Parameter]] = {}

    def sizes_passed(self, function: Function) -> list[Parameter]:
        """Lists the dimensions that a function needs and no argument shows. They follow its arguments."""
        if function not in self._passed:
            sizes = [each for each in function.scheme.parameters if is_dimension(each)]
            *taken, _ = arguments_of(substitute(function.scheme.type, {}))
            shown = {size for type_ in taken if is_tensor(type_) for size in arguments_of(type_)}
            self._passed[function] = [
                each for each in sizes if each not in shown and _needs(function, each, set())
            ]
        return self._passed[function]


def _caught(node: tree.Try) -> Iterator[str]:
    for pattern, _ in node.arms:
        if isinstance(pattern, tree.Destructure) and pattern.variant:
            yield pattern.variant.name
        else:
            yield from _possible(node.body)


def _possible(body: Expression) -> list[str]:
    return [error for error in _ERRORS if error != OVERFLOW or _may_overflow(body)]


def _may_overflow(body: Expression) -> bool:
    """Tells whether the code does any arithmetic, or may call a function that was made elsewhere."""
    reached = reachable(body, into_library=False)
    for node in (*walk(body), *_nodes(reached)):
        if isinstance(node, tree.LocalReference | tree.VariableReference) and holds_function(node.type):
            return True
    library = [each for each in reached if isinstance(each, Function) and each.in_library]
    return any(
        not has_meaning(each) or any(mentions(each, word) for word in ("bounded", "checked", "..."))
        for each in library
    )


def _needs(function: Function, size: Parameter, seen: set[tuple[Function, Parameter]]) -> bool:
    if has_meaning(function):
        return mentions(function, f"dimension[{size.name}]")
    if (function, size) in seen or not (code := function.code()):
        return False
    seen.add((function, size))
    for node in walk(code):
        match node:
            case tree.FunctionReference(function=callee, instance=instance):
                pairs = zip(callee.scheme.parameters, instance, strict=True)
                if any(resolve(type_) is size and _needs(callee, each, seen) for each, type_ in pairs):
                    return True
            case tree.Zero(type=type_) if size in parts(type_):
                return True
            case tree.LocalReference(instance=instance) if size in map(resolve, instance):
                return True
    return False
