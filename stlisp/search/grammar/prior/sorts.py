"""Groups types into the few sorts that the prior tells apart, so that it carries over to users' own types."""

from collections.abc import Iterable
from functools import lru_cache

from stlisp.machine.tables import variants_of
from stlisp.search.grammar.anatomy import is_list, is_recursive, item_type
from stlisp.types.terms import Applied, Type, is_function

_LISTS = {"Char": "String", "Int": "Ints", "Float": "Floats", "String": "Strings"}
_LISTS |= dict.fromkeys(["Ints", "Floats", "Strings", "Lists", "Items"], "Lists")
_BY_NAME = ("Int", "Float", "Bool", "Char", "Option", "Tuple", "Set", "Map", "Date", "Rounding", "Time-Unit")
FOREIGN = "Foreign"  # an array, a vector or a matrix, of which the corpus has none


@lru_cache(maxsize=1024)
def sort_of(type_: Type) -> str:
    """A function has the sort of its result, and a type variable that of the commonest item, `Int`."""
    if not isinstance(type_, Applied):
        return "Int"
    if is_function(type_):
        return sort_of(type_.arguments[-1])
    if is_list(type_):
        return _LISTS.get(sort_of(item_type(type_)), "Items")
    owner, variants = type_.constructor, variants_of(type_)
    if variants and not owner.in_library:
        return "Tree" if is_recursive(type_) else "Record" if len(variants) == 1 else "Choice"
    return owner.name if owner.name in _BY_NAME else FOREIGN


def has_foreign(types: Iterable[Type]) -> bool:
    """Says whether one of the types is unknown to the prior. Its functions then count as the user's own."""
    return any(sort_of(each) == FOREIGN for each in types)
