"""Turns trees into source, and source into trees.

A tree is a flat prefix sequence of production numbers, in which a bound variable is the i-th innermost of
its type. In source, a block's variable keeps its name unless that would capture another; one whose name
starts with `_` is named after its type.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from stlisp.search.grammar import naming
from stlisp.search.grammar.expressions import head, items, rebuilt
from stlisp.syntax.datum import Datum, Form, Literal, Symbol, form
from stlisp.syntax.macros import symbols
from stlisp.types.blocks import Block
from stlisp.types.productions import Production
from stlisp.types.show import type_datum
from stlisp.types.terms import CHAR, FLOAT, Applied, Type, is_dimension, is_function, parts, substitute
from stlisp.types.tree import FunctionReference, Hole, LocalReference, VariableReference, walk


class BoundVariable(NamedTuple):
    name: str
    type: int


Variables: TypeAlias = tuple[BoundVariable, ...]  # outermost first


def _binder_names(block: Block) -> set[str]:
    return {local.name for bound in block.bound for local in bound}


def _outer_references(block: Block) -> list[Symbol]:
    """Returns the block's symbols that mean something outside it, or that no hole can see."""
    binders = _binder_names(block)
    if not binders:
        return symbols(block.datum)
    places = {
        node.span
        for node in walk(block.expression)
        if isinstance(node, FunctionReference | VariableReference)
        or (isinstance(node, LocalReference) and node.local in block.ambient)
        if node.span.text in binders
    }
    return [symbol for symbol in symbols(block.datum) if symbol.name not in binders or symbol.span in places]


def _accumulates(hole: Hole) -> bool:
    """Says whether the hole is for a function such as `fold` takes, from a running value to the next."""
    type_ = substitute(hole.type, {})
    if not isinstance(type_, Applied) or not is_function(type_):
        return False
    return len(type_.arguments) > 2 and type_.arguments[0] == type_.arguments[-1] != type_.arguments[1]


def _needs_annotation(node: Production, block: Block) -> bool:
    """Says whether a node is a generic leaf, such as `[]`, whose type matters and may be left unsettled.

    The simplifier takes the annotation away where it is not needed.
    """
    if node.operands or is_function(block.result) or isinstance(block.datum, Literal):
        return False
    chosen = [part for each in block.parameters for part in parts(node.bindings[each])]
    return any(
        part in (FLOAT, CHAR)
        or is_dimension(part)
        or (isinstance(part, Applied) and part.constructor.variants)
        for part in chosen
    )


def substituted(datum: Datum, replacements: Mapping[Datum, Datum]) -> Datum:
    if inside := items(datum):
        return rebuilt(datum, tuple(substituted(item, replacements) for item in inside))
    return replacements.get(datum, datum)


def filled(block: Block, fillings: Sequence[Datum]) -> Datum:
    """Returns the block with these fillings in its holes."""
    return substituted(
        block.datum, {hole.symbol: each for hole, each in zip(block.holes, fillings, strict=True)}
    )


def _entered(variables: Variables, production: Production, index: int, names: Mapping[str, str]) -> Variables:
    """Returns the variables in scope in one hole of the production."""
    assert production.block is not None
    bound = zip(production.block.bound[index], production.operands[index].binds, strict=True)
    return (*variables, *(BoundVariable(names.get(local.name, ""), number) for local, number in bound))


class Unparser:
    """Writes the source of one tree."""

    def __init__(self, nodes: Sequence[Production], types: Sequence[Type]) -> None:
        self._nodes: Iterator[Production] = iter(nodes)
        self._types = types
        self._outer = {node.block: _outer_references(node.block) for node in nodes if node.block}
        self._reserved = {symbol.name for references in self._outer.values() for symbol in references}
        self._reserved |= {local.name for block in self._outer for local in block.ambient}

    def unparse(self, variables: Variables = (), accumulates: bool = False) -> Datum:
        node = next(self._nodes)
        block = node.block
        if block is None:
            names = [variable.name for variable in variables if variable.type == node.result]
            return Symbol(names[-1 - node.variable])
        if isinstance(block.datum, Literal) and substitute(block.result, node.bindings) == FLOAT:
            return Literal(float(block.datum.value))
        if _needs_annotation(node, block):
            return form("the", type_datum(self._types[node.result]), block.datum)
        renamed = self._names(node, block, variables, accumulates)
        replacements: dict[Datum, Datum] = {
            symbol: Symbol(renamed[symbol.name])
            for symbol in symbols(block.datum)
            if symbol.name in renamed and symbol not in self._outer[block]
        }
        for index, hole in enumerate(block.holes):
            replacements[hole.symbol] = self.unparse(
                _entered(variables, node, index, renamed), _accumulates(hole)
            )
        return substituted(block.datum, replacements)

    def _names(
        self, node: Production, block: Block, variables: Variables, accumulates: bool
    ) -> dict[str, str]:
        taken = self._reserved | {variable.name for variable in variables}
        renamed: dict[str, str] = {}
        for bound, operand in zip(block.bound, node.operands, strict=True):
            for local, number in zip(bound, operand.binds, strict=True):
                if local.name in renamed:
                    continue
                if not local.name.startswith("_"):
                    renamed[local.name] = naming.unused((local.name,), taken)
                elif accumulates and not renamed:
                    renamed[local.name] = naming.unused(("acc",), taken)
                else:
                    renamed[local.name] = naming.name_for(self._types[number], taken)
                taken.add(renamed[local.name])
        return renamed


class _Fit:
    """Tries to see a datum as a block, and notes what its holes hold and what its variables are called."""

    def __init__(self, block: Block, variables: Variables) -> None:
        self.fills: dict[Datum, Datum] = {}
        self.names: dict[str, str] = {}
        self._holes = {hole.symbol for hole in block.holes}
        self._outer = _outer_references(block)
        self._shadowed = {variable.name for variable in variables}

    def fits(self, pattern: Datum, datum: Datum) -> bool:
        if pattern in self._holes:
            self.fills[pattern] = datum
            return True
        match pattern, datum:
            case Symbol(name=wanted), Symbol(name=name):
                if pattern in self._outer:
                    return name == wanted and name not in self._shadowed
                return self.names.setdefault(wanted, name) == name
            case Literal(value=wanted_value), Literal(value=value):
                return value == wanted_value and type(wanted_value) in (type(value), int)
        if type(pattern) is not type(datum) or len(items(pattern)) != len(items(datum)):
            return False
        return all(map(self.fits, items(pattern), items(datum)))


def is_made_by(block: Block, datum: Datum) -> bool:
    """Says whether the datum is the block with something in each hole."""
    return _Fit(block, ()).fits(block.datum, datum)


class Parser:
    """Finds a tree whose source is a given well-typed body, trying each production that looks like it."""

    def __init__(self, productions: Sequence[Production]) -> None:
        self._productions = productions
        self._by_look: dict[tuple[int, str | None], list[int]] = {}
        for number, production in enumerate(productions):
            look = head(production.block.datum) if production.block else None
            self._by_look.setdefault((production.result, None if look == "?" else look), []).append(number)
        self._known: dict[tuple[Datum, int, Variables], list[int] | None] = {}

    def parse(self, datum: Datum, wanted: int, variables: Variables = ()) -> list[int] | None:
        key = datum, wanted, variables
        if key not in self._known:
            self._known[key] = next(filter(None, self._readings(datum, wanted, variables)), None)
        return self._known[key]

    def _readings(self, datum: Datum, wanted: int, variables: Variables) -> Iterator[list[int] | None]:
        name, inside = head(datum), items(datum)
        for look in dict.fromkeys([name, None]):
            for number in self._by_look.get((wanted, look), ()):
                yield self._as_production(number, datum, variables)
        if name == "the":
            yield self.parse(inside[2], wanted, variables)
        elif name is not None and len(inside) > 3 and self._is_binary(name, wanted):
            yield self.parse(Form((inside[0], Form(inside[:-1]), inside[-1])), wanted, variables)

    def _is_binary(self, name: str, wanted: int) -> bool:
        """Says whether a name takes two arguments, so that a call with more folds from the left."""
        blocks = (self._productions[number].block for number in self._by_look.get((wanted, name), ()))
        return any(block and len(block.holes) == 2 == len(items(block.datum)) - 1 for block in blocks)

    def _as_production(self, number: int, datum: Datum, variables: Variables) -> list[int] | None:
        production = self._productions[number]
        if production.block is None:
            return [number] if _is_variable(datum, production, variables) else None
        fit = _Fit(production.block, variables)
        if not fit.fits(production.block.datum, datum):
            return None
        tree = [number]
        for index, hole in enumerate(production.block.holes):
            inner = _entered(variables, production, index, fit.names)
            part = self.parse(fit.fills[hole.symbol], production.operands[index].type, inner)
            if part is None:
                return None
            tree += part
        return tree


def _is_variable(datum: Datum, production: Production, variables: Variables) -> bool:
    inner = 0
    for variable in reversed(variables):
        if isinstance(datum, Symbol) and variable.name == datum.name:
            return variable.type == production.result and inner == production.variable
        inner += variable.type == production.result
    return False
