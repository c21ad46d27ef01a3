"""Compiles a grammar's productions to templates, and installs a tree as the candidate."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NamedTuple

from stlisp.compiler.templates import Templates, TemplateTable
from stlisp.machine.jit import inline
from stlisp.machine.native.copying import copy_and_patch
from stlisp.machine.state import Machine
from stlisp.search.evaluate.harness import CODE_ROOM, Harness
from stlisp.search.evaluate.scoring import Scoring
from stlisp.search.evaluate.splicing import splice
from stlisp.search.grammar.grammar import Grammar
from stlisp.search.grammar.tables import Tree
from stlisp.syntax.datum import Symbol
from stlisp.types.blocks import check_block
from stlisp.types.productions import Production
from stlisp.types.terms import VOID, Kind, Parameter, Type, substitute
from stlisp.types.tree import Expression, Lambda, Local, walk


class GrammarTemplates(NamedTuple):
    """Holds, for each instance of the signature in turn, a template for each production and the frame's."""

    table: TemplateTable
    frame: int


def compile_templates(
    harness: Harness, grammar: Grammar, around: Callable[[Expression], Expression] = lambda body: body
) -> GrammarTemplates:
    """Compiles the templates, before the harness's image is taken. `around` adds to what a candidate does."""
    evolve = harness.problem.form
    blocks = {production.block for production in grammar.productions if production.block}
    closures = any(isinstance(node, Lambda) for block in blocks for node in walk(block.expression))
    templates = Templates(harness.compiler, evolve.arguments, evolve.locals, closures, harness.links)
    frame = check_block(evolve.scope, harness.framed(Symbol("?")), evolve.locals, evolve.result)
    numbers: list[int] = []
    made: dict[Hashable, int] = {}
    for instance in harness.instances:
        for production in grammar.productions:
            harness.refuse_if_stopped()
            numbers.append(template_for(templates, production, instance, made))
        numbers.append(
            templates.add(around(frame.expression), frame.holes, instance, lambda _: 0, frame=True)
        )
    table = templates.table()
    return GrammarTemplates(table._replace(blocks=table.blocks[numbers]), len(grammar.productions))


def template_for(
    templates: Templates,
    production: Production,
    instance: Mapping[Parameter, Type],
    made: dict[Hashable, int],
    order: Sequence[int] = (),
) -> int:
    """Productions share a template if they differ only in types that do not change code.

    `order` gives the holes as a tree lists them, if that is not as they are written.
    """
    block = production.block
    if block is None:
        return templates.add_bound(production.result, production.variable)
    bindings = production.bindings
    if instance:
        bindings = {**instance, **{each: substitute(type_, instance) for each, type_ in bindings.items()}}
    changing = [type_ == VOID if each.kind is Kind.ANY else type_ for each, type_ in bindings.items()]
    key = block, *changing, *(operand.binds for operand in production.operands)
    if key not in made:
        type_numbers: dict[Local, int] = {}
        for bound, operand in zip(block.bound, production.operands, strict=True):
            type_numbers.update(zip(bound, operand.binds, strict=True))
        holes = [block.holes[index] for index in order] or block.holes
        made[key] = templates.add(block.expression, holes, bindings, type_numbers.__getitem__)
    return made[key]


@inline
def install(m: Machine, templates: GrammarTemplates, scoring: Scoring, tree: Tree) -> bool:
    """Makes the tree the candidate. Returns False if its code is too long."""
    whole = templates.table
    for instance in range(len(scoring.functions)):
        blocks = whole.blocks[instance * (templates.frame + 1) :]
        table = TemplateTable(blocks, whole.segments, whole.units, whole.bindings)
        units = splice(m, table, templates.frame, tree, scoring.functions[instance], CODE_ROOM)
        if not units:
            return False
        if instance == 0:  # a machine has room for one native candidate
            copy_and_patch(m, scoring.functions[instance], units)
    return True
