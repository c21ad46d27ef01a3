"""Keeps the state of one function's translation: its variables, and the block that is being written."""

import ast
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from stlisp.export.python.classes import Classes
from stlisp.export.python.effects import Facts
from stlisp.export.python.idioms import GENERATED, Idioms
from stlisp.export.python.representation import contents, is_scalar
from stlisp.export.python.syntax import (
    LOAD,
    STORE,
    Block,
    assignment,
    changed,
    fresh,
    identifier,
    load,
    store,
)
from stlisp.types.terms import ARRAY, INT, Applied, Parameter, Type, Unknown, is_a, substitute
from stlisp.types.tree import Local

Result = TypeVar("Result")


def as_target(place: ast.expr) -> ast.expr:
    return changed(place, ctx=STORE)


def settled(type_: Type) -> Type:
    """Puts `Int` for what inference left open, as the compiler does."""
    if isinstance(type_, Applied):
        return Applied(type_.constructor, tuple(map(settled, type_.arguments)))
    return INT if isinstance(type_, Unknown) else type_


@dataclass
class Scope:
    """`captured` holds the locals that a lambda takes from outside itself."""

    facts: Facts
    idioms: Idioms
    classes: Classes
    bindings: Mapping[Parameter, Type]
    captured: set[Local]

    def __post_init__(self) -> None:
        self.block: Block = []
        self.places: dict[Local, ast.expr] = {}
        self.is_in_loop = False
        self._cells: Block = []

    def concrete(self, type_: Type) -> Type:
        return settled(substitute(type_, self.bindings))

    def emit(self, *statements: ast.stmt) -> None:
        self.block += statements

    def apart(self, translate: Callable[[], Result]) -> tuple[Block, Result]:
        """Gives the statements that a translation adds, in place of adding them."""
        outer, self.block = self.block, []
        result = translate()
        inner, self.block = self.block, outer
        return inner, result

    @contextmanager
    def nested(self, is_in_loop: bool | None = None) -> Iterator[Block]:
        """Collects the statements of an inner block."""
        outer = self.block, self.is_in_loop
        self.block, self.is_in_loop = [], self.is_in_loop if is_in_loop is None else is_in_loop
        yield self.block
        self.block, self.is_in_loop = outer

    def variable(self, stem: str, type_: Type, is_assigned: bool = False) -> str:
        """Makes a variable of a concrete type."""
        self.facts.annotations[name := fresh(stem)] = self.classes.annotation(type_)
        if is_assigned:
            self.facts.assigned.add(name)
        if is_assigned or any(is_a(each, ARRAY) for each in contents(type_)):
            self.facts.changing.add(name)
        return name

    def declare(self, local: Local) -> str:
        """Makes the variable that a local's first value goes in. `open_cells` must follow that.

        Python has one variable for all the passes of a loop. So where closures share one that each pass
        should have anew, it is kept in a list of one item.
        """
        stem = (
            GENERATED + "x"
            if local.name == "_" or " " in local.name
            else identifier(local.name.removeprefix("get-"))
        )
        needs_cell = local.assigned and self.is_in_loop and local in self.captured
        name = self.variable(stem, self.concrete(local.type), local.assigned and not needs_cell)
        self.places[local] = load(name)
        if needs_cell:
            cell = self.variable(f"{stem}_cell", ARRAY(self.concrete(local.type)))
            self._cells.append(
                ast.AnnAssign(store(cell), self.facts.annotations[cell], ast.List([load(name)], LOAD), 1)
            )
            self.places[local] = ast.Subscript(load(cell), ast.Constant(0), LOAD)
        return name

    def open_cells(self) -> None:
        self.emit(*self._cells)
        self._cells = []

    def announce(self, name: str, type_: Type) -> None:
        """States a variable's type. `tidying` drops the statement if the value makes the type plain."""
        if not is_scalar(type_):
            self.emit(ast.AnnAssign(store(name), self.facts.annotations[name], None, 1))

    def held(self, value: ast.expr, type_: Type, stem: str = GENERATED + "value") -> ast.expr:
        """Computes a value now, unless it can just as well be read later."""
        if self.facts.is_stable(value):
            return value
        self.announce(name := self.variable(stem, type_), type_)
        self.emit(assignment(store(name), value))
        return load(name)
