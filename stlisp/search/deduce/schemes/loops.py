"""Drafts the loops of `schemes.stl` for a signature."""

from collections.abc import Iterator
from functools import partial
from itertools import product

from stlisp.machine.tables import variants_of
from stlisp.search.deduce.schemes.drafting import UNLIKELY_COST, Draft, conditionals, declared, names_of
from stlisp.search.deduce.schemes.scheme import RecursionScheme
from stlisp.search.deduce.schemes.structural import by_item, has_kinds_of_item, match
from stlisp.search.enumerate.context import HIDDEN
from stlisp.search.grammar.anatomy import is_list, item_type
from stlisp.search.grammar.defaults import MOST_ARMS
from stlisp.search.grammar.primitive_set import PrimitiveSet
from stlisp.syntax.datum import Datum, Symbol, form
from stlisp.syntax.macros import symbol_names
from stlisp.types.show import type_datum
from stlisp.types.terms import BOOL, FLOAT, INT, Type

# The variables of `schemes.stl`.
_RESULTS = "acc", "a", "b", "c", "next", "total", "values"
_ITEMS = "item", "other"
_PLAIN = "loop", "left", "previous", "run", "before", "after", "steps", "real"
_UNSEEN = "pair", "items", "rest", "cut"


def usual(primitives: PrimitiveSet, subject: int) -> Iterator[RecursionScheme]:
    evolve = primitives.problem.form
    type_ = evolve.arguments[subject].type
    for [sketch] in (
        declared("usual", *names_of(type_)) if is_list(type_) or len(evolve.arguments) == 1 else ()
    ):
        names = symbol_names(sketch)
        for is_split in dict.fromkeys([False, "??" in names]):
            if is_split or "sum" not in names:  # the tactic for totals finds a plain sum sooner
                draft = Draft(primitives, subject)
                if "recur" in names:
                    draft.costs.clear()
                yield from draft.finished(_instance(draft, sketch, evolve.result, is_split))


def general(primitives: PrimitiveSet, subject: int) -> Iterator[RecursionScheme]:
    """Drafts each loop for each type that its state may have."""
    evolve = primitives.problem.form
    type_ = evolve.arguments[subject].type
    item = item_type(type_) if is_list(type_) else type_
    numbers: list[Type] = [FLOAT] if FLOAT in (item, evolve.result) else [INT]
    first_number = next((each for each in evolve.arguments if each.type in (INT, FLOAT)), None)
    kinds = [*names_of(type_), *["Numbers"] * (first_number is evolve.arguments[subject])]
    has_kinds = has_kinds_of_item(Draft(primitives, subject))
    for [sketch] in declared("general", *kinds):
        names, states = symbol_names(sketch), numbers
        if "state" in names:
            states = [*numbers, *([evolve.result] if evolve.result != BOOL else [])]
            states += [type_] * (evolve.result == BOOL and is_list(type_))
        may_split = "by-item" in names and has_kinds
        for state, is_split in product(dict.fromkeys(states), dict.fromkeys([False, may_split])):
            if is_split or not (may_split and variants_of(item)):
                draft = Draft(primitives, subject)
                draft.costs[draft.subject.name] = UNLIKELY_COST + 1 if is_list(type_) else 1
                yield from draft.finished(_instance(draft, sketch, state, is_split), conditionals(primitives))


def _instance(draft: Draft, sketch: Datum, state: Type, is_split: bool) -> Datum:
    names, type_ = symbol_names(sketch), draft.subject.type
    item = item_type(type_) if is_list(type_) else type_
    own = {name: draft.variable(type_, name) for name in (*_RESULTS, *_PLAIN, *_UNSEEN) if name in names}
    own |= {name: draft.variable(item) for name in _ITEMS if name in names}
    draft.results |= {own[name] for name in _RESULTS if name in own}
    draft.costs |= {own[name]: HIDDEN for name in _UNSEEN if name in own}
    parts: dict[str, Datum] = {name: Symbol(new) for name, new in own.items()}
    parts |= {"subject": Symbol(draft.subject.name)} | dict.fromkeys(("state", "number"), type_datum(state))
    if is_split and "by-item" in names:
        draft.arms = partial(by_item, draft, own["item"])
    elif is_split and 1 < len(variants_of(item)) <= MOST_ARMS:
        parts["??"] = match(draft, own["item"], item, lambda _: Symbol("?"))
    else:
        parts["??"] = form("if", "?", "?", "?") if is_split else Symbol("?")
    return draft.written(sketch, parts)
