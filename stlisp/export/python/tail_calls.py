"""Finds the calls that are in tail position, and so the functions that are loops."""

from collections.abc import Iterator

from stlisp.compiler.analysis import locals_used
from stlisp.types import tree
from stlisp.types.tree import Expression, Function, Local


def callee_of(node: Expression) -> Local | Function | None:
    match node:
        case tree.Call(function=tree.LocalReference(local=callee) | tree.FunctionReference(function=callee)):
            return callee
    return None


def is_standard(callee: Local | Function | None, name: str) -> bool:
    return isinstance(callee, Function) and callee.in_library and callee.name == name


def tails(node: Expression, loops: int) -> Iterator[Expression]:
    """Yields what is in tail position, looking into at most so many nested loops."""
    match node:
        case tree.If():
            inside = [node.then, node.otherwise]
        case tree.Let(body=body) | tree.WithDimension(body=body) | tree.Do(steps=[*_, body]):
            inside = [body]
        case tree.Match() | tree.Try():
            inside = [body for _, body in node.arms]
        case tree.Call(function=tree.Lambda() as code) if loops and is_loop(code):
            inside, loops = [code.body], loops - 1
        case _:
            inside = []
            yield node
    for each in inside:
        yield from tails(each, loops)


def uses_of_itself(code: tree.Lambda) -> int:
    return sum(local is code.itself for local in locals_used(code.body)) if code.itself else 0


def is_loop(code: tree.Lambda) -> bool:
    """Tells whether a lambda names itself only in tail calls, so that it need not be a function at all."""
    calls = [callee_of(each) for each in tails(code.body, 0)] if code.itself else []
    return uses_of_itself(code) == calls.count(code.itself)
