"""A primitive set compiled for enumeration, on a machine of its own.

Every function here has the same registers: the arguments, and then room for a context's other leaves or for
an operation's operands. A block whose holes bind variables, and a recursive call, are left to evolution.
"""

from collections.abc import Hashable, Sequence
from functools import cache
from itertools import filterfalse

import numpy as np
from numpy.typing import NDArray

from stlisp.compiler.templates import Templates
from stlisp.search.enumerate import queries
from stlisp.search.enumerate.layout import (
    ENTRY,
    MOST_COST,
    MOST_OPERANDS,
    NONE,
    OPERATION,
    READS_CONTEXT,
    SCOPE,
    TYPE,
    Glue,
    Language,
    Numbers,
    new_scratch,
)
from stlisp.search.evaluate.harness import CODE_ROOM, Harness
from stlisp.search.evaluate.templates import template_for
from stlisp.search.grammar.anatomy import types_inside
from stlisp.search.grammar.expressions import head, measure
from stlisp.search.grammar.primitive_set import PrimitiveSet
from stlisp.search.kernels.arrays import Records
from stlisp.syntax.datum import Datum, Literal, Symbol, form
from stlisp.types.blocks import Block, check_block
from stlisp.types.evolve import uses_of
from stlisp.types.namespace import LIBRARY_PREFIX
from stlisp.types.productions import Production
from stlisp.types.scope import Scope
from stlisp.types.show import function_parts
from stlisp.types.terms import FLOAT, INT, LIST, VOID, Type, is_function, is_tensor, substitute
from stlisp.types.tree import Local, LocalReference, walk

SPARE_REGISTERS = 14
MOST_OTHER_LEAVES = SPARE_REGISTERS - 2  # a lambda's variables follow them
FRAME_UNITS = 64
LARGEST_BLOCK = 3  # a larger one counts as this, so that a size fits in a byte

_COMMUTATIVE = ("+", "*", "min", "max", "=", "!=", "and", "or", "gcd", "lcm", "vector-add", "matrix-add")
_MIRRORED = {">": "<", ">=": "<="}


def open_hole(scope: Scope, number: int) -> Datum:
    """Writes what stands in a hole until it is filled: an error that tells which hole was reached."""
    return form("raise", form(scope.library_name("Failure"), Literal("?" * (number + 1))))


class CompiledGrammar:
    def __init__(
        self, harness: Harness, primitives: PrimitiveSet, instance: int, sketches: Sequence[Block]
    ) -> None:
        """`sketches` are whole bodies with holes, which `self.sketches` gives templates for."""
        self.harness, self.primitives, self.problem = harness, primitives, harness.problem
        self.instance, self.tolerance = harness.instances[instance], self.problem.settings.tolerance
        self.candidate = harness.addresses[instance]
        self.compiler = harness.compiler.fork()
        self.runtime = self.compiler.runtime
        self.productions = self._usable(primitives)
        self.types = primitives.productions.types
        self.numbers = {type_: number for number, type_ in enumerate(self.types)}
        self.costs_with_if, self.costs = self._costs()
        self.parities = np.flatnonzero(self._are_calls("even?", "odd?"))
        self.lambdas = {
            each.result: each for each in primitives.productions.items if self._is_lambda(each.block)
        }
        arguments = self.problem.form.arguments
        self._registers = [*arguments, *(Local("_", VOID) for _ in range(SPARE_REGISTERS))]
        self._templates = Templates(self.compiler, self._registers, [], False, harness.links)
        self.hole = self._block(Symbol("?"))
        self._shapes = {type_: self.compiler.shape(type_) for type_ in filter(_has_floats, self.types)}
        self.bound_leaves: dict[Local, int] = {}
        self.sketches: dict[Block, int] = {}
        self.open_holes: list[int] = []
        self._compile(sketches)
        self.language = self._language()
        self.scratch = new_scratch(0)
        self.spare_code = self.runtime.reserve_code(CODE_ROOM)
        self._write_operations()
        self.lambda_code = self.runtime.reserve_code(len(self.runtime.code) // 2)
        self.lambda_code_end = self.runtime.code_used

    def shape(self, type_: Type) -> int:
        """Returns what comparing values of the type needs, which is nothing unless they hold floats."""
        return self._shapes.get(type_, NONE)

    def install(
        self, head: Sequence[int], address: int, entries: Records, children: Numbers, *filling: int
    ) -> None:
        """Writes the function whose body is these templates and then the trees of some entries."""
        nodes, fillings = np.array([self.language.glue.frame, *head], np.int32), np.array([filling], np.int32)
        programs = queries.Programs(self.language.templates, entries, children, nodes, fillings, address)
        no_trial = queries.Trial(self.harness.scoring, np.zeros(0, np.int32), 0)
        queries.try_programs(
            self.runtime.address, programs, self.scratch, no_trial, np.zeros((1, 0), np.int8)
        )

    def _usable(self, primitives: PrimitiveSet) -> list[Production]:
        """Lists the operations by result type. Of two mirrored comparisons, one is enough."""
        every, types = primitives.productions.items, primitives.productions.types
        skipped = {primitives.name(name) for name, mirror in _MIRRORED.items() if primitives.cost_of(mirror)}
        blocks = {each.block for each in every if each.block}
        blocks = {block for block in blocks if head(block.datum) not in skipped and self._is_operation(block)}
        usable = [each for each in every if each.block in blocks and types[each.result] != VOID]
        return sorted(filterfalse(primitives.is_far_fetched, usable), key=lambda each: each.result)

    def _is_operation(self, block: Block) -> bool:
        """Arguments are leaves, and a function's name is made of a call."""
        evolve = self.problem.form
        is_leaf = block.is_function_name or isinstance(block.expression, LocalReference)
        is_plain = not any(block.bound) and len(block.holes) <= MOST_OPERANDS and block is not evolve.sketch
        return is_plain and not is_leaf and not uses_of(evolve.function, block.expression)

    def _costs(self) -> tuple[Numbers, Numbers]:
        """Returns the costs with `if`, and without it: a decision list finds one far sooner."""
        costs = np.array([self.primitives.production_cost(each) for each in self.productions], np.int32)
        is_barred = self._are_calls("if") & self.primitives.is_default
        return costs, np.where(is_barred, MOST_COST, costs).astype(np.int32)

    def _are_calls(self, *standard: str) -> NDArray[np.bool_]:
        """Says of each operation whether it calls one of these functions."""
        names = list(map(self.primitives.name, standard))
        return np.array(
            [each.block and head(each.block.datum) in names for each in self.productions], np.bool_
        )

    def _is_lambda(self, block: Block | None) -> bool:
        return block is not None and block not in self.primitives.costs and head(block.datum) == "lambda"

    def _block(self, datum: Datum) -> Block:
        return check_block(self.problem.form.scope, datum, ())

    def _generic(self, datum: Datum) -> int:
        """Compiles a block whose code is the same at every type."""
        block = self._block(datum)
        return self._templates.add(
            block.expression, block.holes, dict.fromkeys(block.parameters, INT), lambda _: 0
        )

    def _compile(self, sketches: Sequence[Block]) -> None:
        """Each variable that a sketch binds gets a template in `bound_leaves`."""
        for block in sketches:
            bound = enumerate(dict.fromkeys(sum(block.bound, ())), len(self.bound_leaves))
            numbers = {local: -3 - index for index, local in bound}
            self.bound_leaves.update(
                {local: self._templates.add_bound(numbers[local], 0) for local in numbers}
            )
            types = {**dict.fromkeys(block.parameters, INT), **self.instance}
            self.sketches[block] = self._templates.add(
                block.expression, block.holes, types, numbers.__getitem__
            )
            new = range(len(self.open_holes), len(block.holes))
            self.open_holes += (self._generic(open_hole(self.problem.form.scope, each)) for each in new)

    def _binder(self, datum: Datum) -> int:
        """Compiles a form that binds variables, of which `_d` is that of the scope of depth d."""
        block = self._block(datum)
        return self._templates.add(block.expression, block.holes, {}, lambda local: -int(local.name[1:]))

    def _glue(self) -> Glue:
        templates, span = self._templates, self.problem.form.span
        frame = templates.add(self.hole.expression, self.hole.holes, {}, lambda _: 0, frame=True)
        bind = self._binder(form("let", form(form("_1", "?"), form("_2", "?")), "?"))
        registers = [
            templates.add(LocalReference(local.type, span, local), (), {}, lambda _: 0)
            for local in self._registers
        ]
        variables = [templates.add_bound(-depth, 0) for depth in (1, 2)]
        lambdas = [
            self._binder(form("lambda", form(*names), "?")) for names in (["_1"], ["_2"], ["_1", "_2"])
        ]
        return Glue(frame, bind, registers[0], variables[0], lambdas[0])

    def _language(self) -> Language:
        operations, operand_types = self._operations()
        types, glue = self._types(), self._glue()
        table, arguments = self._templates.table(), len(self.problem.form.arguments)
        return Language(operations, operand_types, types, *self._scopes(types), table, glue, arguments)

    def _operations(self) -> tuple[Records, Numbers]:
        made: dict[Hashable, int] = {}
        traits = cache(self._traits)
        operations, operand_types = [], np.zeros((len(self.productions), MOST_OPERANDS), np.int32)
        for number, each in enumerate(self.productions):
            assert each.block is not None
            template = template_for(self._templates, each, self.instance, made)
            operations.append((template, 0, len(each.operands), *traits(each.block)))
            operand_types[number, : len(each.operands)] = [operand.type for operand in each.operands]
        return np.array(operations, OPERATION), operand_types

    def _traits(self, block: Block) -> tuple[int, int, bool]:
        """Returns what the block reads, its size, and whether it commutes."""
        locals_read = {node.local for node in walk(block.expression) if isinstance(node, LocalReference)}
        reads = 0 if locals_read.isdisjoint(self.problem.form.arguments) else READS_CONTEXT
        name = (head(block.datum) or "").removeprefix(LIBRARY_PREFIX)
        commutes = (
            name in _COMMUTATIVE and head(block.datum) == self.primitives.name(name) and len(block.holes) == 2
        )
        size = min(measure(block.datum).size - len(block.holes), LARGEST_BLOCK)
        return reads, size, commutes and size == 1

    def _types(self) -> Records:
        results = np.array([each.result for each in self.productions], np.int32)
        bounds = np.searchsorted(results, np.arange(len(self.types) + 1)).tolist()
        records = []
        for number, type_ in enumerate(self.types):
            function = [NONE] * 3
            if number in self.lambdas and 1 < len(parts := function_parts(type_)) <= 3:
                *parameters, body = (self.numbers[part] for part in parts)
                function = [body, *parameters, NONE][:3]
            lists = self.numbers.get(LIST(type_), NONE)
            records.append((bounds[number], bounds[number + 1], lists, *function, type_ == FLOAT))
        return np.array(records, TYPE)

    def _scopes(self, types: Records) -> tuple[Records, Numbers]:
        """Makes scope 0, one for each list of parameters of a lambda, and one for the first of two."""
        scopes, numbers = [(NONE, NONE, 0)], {}
        for first, second in dict.fromkeys(types[["first_parameter", "second_parameter"]].tolist()):
            scope = 0
            for depth, added in enumerate((first, second), 1):
                if added != NONE and (scope, added) not in numbers:
                    numbers[scope, added] = len(scopes)
                    scopes.append((scope, added, depth))
                scope = numbers.get((scope, added), NONE)
        inner = np.full((len(scopes), len(types)), NONE, np.int32)
        for place, number in numbers.items():
            inner[place] = number
        return np.array(scopes, SCOPE), inner

    def _write_operations(self) -> None:
        language = self.language
        entries, children = np.zeros(0, ENTRY), np.zeros((0, MOST_OPERANDS), np.int32)
        first, addresses = language.glue.register + language.arguments, {}
        for template, arity in dict.fromkeys(language.operations[["template", "arity"]].tolist()):
            units = int(language.templates.blocks[template]["units"]) + FRAME_UNITS
            addresses[template] = self.runtime.reserve_code(units)
            self.install([template, *range(first, first + arity)], addresses[template], entries, children)
        language.operations["address"] = [
            addresses[each] for each in language.operations["template"].tolist()
        ]


def _has_floats(type_: Type) -> bool:
    inside = [] if is_function(type_) else types_inside(substitute(type_, {}))
    return any(part == FLOAT or is_tensor(part) for part in inside)
