"""Drafts the loops of `schemes.stl` for a signature."""

from collections.abc import Iterator

from stlisp.machine.tables import variants_of
from stlisp.search.deduce.schemes.drafting import Draft, declared, names_of
from stlisp.search.deduce.schemes.scheme import RecursionScheme
from stlisp.search.deduce.schemes.structural import match
from stlisp.search.grammar.anatomy import is_list, item_type
from stlisp.search.grammar.defaults import MOST_ARMS
from stlisp.search.grammar.primitive_set import PrimitiveSet
from stlisp.syntax.datum import Datum, Symbol, form
from stlisp.syntax.macros import symbol_names
from stlisp.types.show import type_datum

# The variables of `schemes.stl`.
_RESULTS, _PLAIN = ("acc", "a", "b"), ("loop", "left")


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
                yield from draft.finished(_instance(draft, sketch, is_split))


def _instance(draft: Draft, sketch: Datum, is_split: bool) -> Datum:
    names, type_ = symbol_names(sketch), draft.subject.type
    item = item_type(type_) if is_list(type_) else type_
    own = {name: draft.variable(type_, name) for name in (*_RESULTS, *_PLAIN) if name in names}
    own |= {"item": draft.variable(item)} if "item" in names else {}
    draft.results |= {own[name] for name in _RESULTS if name in own}
    parts: dict[str, Datum] = {name: Symbol(new) for name, new in own.items()}
    parts |= {"subject": Symbol(draft.subject.name), "state": type_datum(draft.evolve.result)}
    if is_split and 1 < len(variants_of(item)) <= MOST_ARMS:
        parts["??"] = match(draft, own["item"], item, lambda _: Symbol("?"))
    else:
        parts["??"] = form("if", "?", "?", "?") if is_split else Symbol("?")
    return draft.written(sketch, parts)
