"""Rules for tuples and users' types: making a value part by part, and taking one apart with `match`."""

from collections.abc import Iterator, Sequence
from itertools import islice

from stlisp.machine.tables import variants_of
from stlisp.machine.values import has_tag
from stlisp.search.deduce.rules.conditions import branch
from stlisp.search.deduce.rules.growth import solve_parts
from stlisp.search.deduce.solver import Task
from stlisp.search.deduce.writer import combined
from stlisp.search.enumerate.context import HIDDEN, Goal, Term
from stlisp.search.enumerate.values import Column, Frozen, is_error, variant_of
from stlisp.search.grammar.anatomy import is_recursive, is_tuple
from stlisp.search.grammar.defaults import USUAL_COST
from stlisp.syntax.datum import Datum, Literal, Symbol, form
from stlisp.syntax.printer import flat
from stlisp.types.namespace import Member
from stlisp.types.terms import BOOL, Applied, Type, Variant

MATCH_COST = 3
DEAREST_SUBJECT = 6
SUBJECTS_TRIED = 3
SUBJECTS_READ = 8

Groups = dict[Variant | None, list[int]]  # the rows that have each constructor; tuples have None


def is_structure(term: Type) -> bool:
    return is_tuple(term) or any(variant.fields for variant in variants_of(term))


def by_variant(term: Type, values: Column) -> Groups:
    """In the order of the type's definition."""
    found = [variant_of(term, value) for value in values]
    variants: list[Variant | None] = [*variants_of(term), None]
    return {
        each: [row for row, variant in enumerate(found) if variant is each]
        for each in variants
        if each in found
    }


def fields_of(variant: Variant | None, values: Sequence[Frozen]) -> list[Column]:
    """A column for each field. Without a variant, the values are tuples."""
    if variant and not variant.fields:
        return []
    return list(zip(*values, strict=True))[bool(variant and has_tag(variant)) :]


def _signature(task: Task, term: Type, variant: Variant | None) -> tuple[str, Sequence[Type]]:
    assert isinstance(term, Applied)
    if variant is None:
        return "tuple", term.arguments
    return task.solver.vocabulary.problem.form.scope.name_for(Member(variant)), variant.fields_at(term)


def constructed(task: Task) -> Iterator[Term]:
    """With two constructors, a test chooses between them."""
    goal = task.goal
    groups = by_variant(*goal)
    share, made = 1 / 4 if is_recursive(goal.type) else 1 / len(groups), list[Term]()
    for variant, rows in groups.items() if len(groups) <= 2 else ():
        if not (term := _construction(task, variant, rows, share, sum(each.cost for each in made))):
            return
        made.append(term)
    if len(made) == 1:
        yield made[0]
    elif made and task.write.has("if"):
        chosen = set(next(iter(groups.values())))
        labels = tuple([int(row in chosen) for row in range(len(goal.values))])
        if test := task.solve(BOOL, labels, share, 3 + made[0].cost + made[1].cost):
            yield branch(task, test, *made)


def _construction(
    task: Task, variant: Variant | None, rows: list[int], share: float, spent: int
) -> Term | None:
    name, types = _signature(task, task.goal.type, variant)
    if name not in task.solver.vocabulary.primitives.reserved:
        return None
    goals = [
        Goal(*pair) for pair in zip(types, fields_of(variant, task.goal.select(rows).values), strict=True)
    ]
    parts = solve_parts(task, rows, goals, share, spent + USUAL_COST)
    if parts is None:
        return None
    return combined(form(name, *(part.datum for part in parts)) if parts else Symbol(name), USUAL_COST, parts)


def matched(task: Task) -> Iterator[Term]:
    """On a cheap value of a type with several constructors, or on a tuple; each arm is a goal."""
    if task.solver.vocabulary.primitives.allows("match"):
        for rank, (entry, term) in enumerate(islice(_subjects(task), SUBJECTS_TRIED)):
            yield from _match(task, entry, term, 1 / (2 << 2 * rank) / (4 if is_recursive(term) else 1))


def _subjects(task: Task) -> Iterator[tuple[int, Type]]:
    """The cheapest first. One that was just built from its parts is not worth taking apart."""
    bank, bound, found = task.bank, min(DEAREST_SUBJECT + 1, task.bound - 5), list[tuple[int, Type]]()
    for term in task.solver.vocabulary.types:
        if is_tuple(term) or len(variants_of(term)) > 1:
            entries = bank.variable(bank.entries(term, task.effort // 16, bound))
            found += [(entry, term) for entry in entries[:SUBJECTS_READ].tolist()]
    for entry, term in sorted(found, key=lambda pair: bank.cost(pair[0])):
        values = bank.column(entry)
        if (
            not any(map(is_error, values))
            and bank.head(entry) != "tuple"
            and (is_tuple(term) or len(by_variant(term, values)) > 1)
        ):
            yield entry, term


def _match(task: Task, entry: int, term: Type, share: float) -> Iterator[Term]:
    subject, values = task.bank.term(entry), task.bank.column(entry)
    hidden = "" if is_recursive(term) else flat(subject.datum)
    outer = task.context.with_leaves(
        leaf._replace(cost=HIDDEN) if flat(leaf.datum) == hidden else leaf for leaf in task.context.leaves
    )
    groups, arms, parts = by_variant(term, values), list[Datum](), [subject]
    for variant, rows in groups.items():
        name, types = _signature(task, term, variant)
        columns = fields_of(variant, [values[row] for row in rows])
        variables = task.variables(*((each, column, "") for each, column in zip(types, columns, strict=True)))
        context, spent = (
            outer.select(rows).extended(*variables),
            MATCH_COST + sum(part.cost for part in parts),
        )
        if not (body := task.solve_in(context, task.goal.select(rows), share, spent)):
            return
        parts.append(body)
        arms.append(form(form(name, *(each.datum for each in variables)) if variables else name, body.datum))
    if len(groups) < len(variants_of(term)):
        arms.append(_for_the_unseen())
    yield combined(form("match", subject.datum, *arms), MATCH_COST, parts)


def _for_the_unseen() -> Datum:
    """Nothing says what to give for a constructor that no row has, so the program says that."""
    return form("_", form("raise", form("Failure", Literal("no example had this constructor"))))
