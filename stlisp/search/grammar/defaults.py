"""Lists the default building blocks and types, and what each block costs.

A cost says how seldom programs use a block: an argument costs 1, and a search that goes by cost meets the
common functions first. A topic's functions are left out when the problem has none of its types.
"""

from collections.abc import Iterator
from dataclasses import replace

from stlisp.machine.tables import is_map, is_set, variants_of
from stlisp.search.grammar.anatomy import is_recursive, types_inside
from stlisp.search.grammar.constants import is_separator, recurring_constants
from stlisp.search.grammar.costs import USUAL_COST
from stlisp.search.grammar.expressions import head, items, rebuilt
from stlisp.search.problem import Problem
from stlisp.syntax.datum import Brackets, Char, Datum, Literal, Symbol, form
from stlisp.syntax.printer import flat
from stlisp.syntax.reader import read_text
from stlisp.types.blocks import Block
from stlisp.types.namespace import Member, members_of
from stlisp.types.terms import (
    ARRAY,
    BOOL,
    CHAR,
    FLOAT,
    INT,
    LIST,
    MATRIX,
    OPTION,
    STRING,
    TUPLE,
    VECTOR,
    Applied,
    Type,
    TypeConstructor,
    is_a,
    is_function,
    parts,
)

RECURRING_COST = 3
LETTER_COST = 5
MOST_ARMS = 8
MOST_LISTED_ARGUMENTS = 6

_ALWAYS = {
    2: "0 1 [] + - * = < length sum map filter car cdr concat reverse",
    3: """2 3 true false if not and or != <= > >= div mod min max abs negate square inc dec even? odd?
        zero? positive? negative? nth last take drop cons append [?] empty? contains? sort maximum minimum
        count any? all? fold zip-with flatten range product digits""",
    4: """-1 4 5 10 second butlast distinct occurrences flat-map take-while drop-while sort-by max-by min-by
        repeat join split indices transpose chunks runs delete reductions gcd (show (the Int ?))
        (unwrap (index-of ? ?)) (range 0 ?) (range 1 (inc ?))""",
    5: """8 16 100 sign isqrt expt lcm factorial to-base from-base take-last drop-last rotate remove-at
        interpose interleave windows range-by take-nth dedupe cycle sorted? starts-with? ends-with? includes?
        replace remove map-indexed reduce scan tabulate (unwrap (last-index-of ? ?)) (unwrap (find ? ?))
        (unwrap (find-index ? ?)) (unwrap (parse-int ?))""",
    6: """quotient remainder binomial clamp bit-and bit-or bit-xor bit-count slice set-nth insert-at prefixes
        suffixes pad-left pad-right partition-by iterate iterate-while""",
}
_TOPICS = {
    "text": {
        2: '"" words',
        3: """split join (show (the Int ?)) unwords char->int char-upcase char-downcase string-upcase
            string-downcase char-alphabetic? char-numeric? char-upper-case? char-lower-case?
            char-whitespace?""",
        4: """format-int int->char capitalize lines trim char-alphanumeric? (unwrap (parse-int ?))
            (unwrap (digit-value ?))""",
        6: "trim-left trim-right remove-prefix remove-suffix unlines",
    },
    "floats": {
        2: "/ int->float",
        3: "mean sqrt",
        4: "0.5 round floor ceiling",
        5: "pi pow exp log sin cos median variance standard-deviation round-to float->int",
        6: "tan atan tanh log2 log10 hypot",
    },
    "options": {3: "unwrap-or some? none? find index-of", 4: "unwrap option-map keep find-index nth-option"},
    "decimals": {3: "format-float", 4: "(unwrap (parse-float ?))"},
    "arrays": {1: "array->list", 2: "array-ref array-length list->array"},
    "parsing": {4: "parse-int digit-value"},
    "pairs": {2: "fst snd", 3: "zip", 4: "swap unzip enumerate partition split-at cartesian-product"},
    "sets": {
        3: "list->set set->list set-contains? set-size union intersection difference",
        4: "empty-set set-add set-remove subset? set-map set-filter",
    },
    "maps": {
        3: "keys vals has-key? get-or frequencies (unwrap (get ? ?))",
        4: """empty-map get assoc dissoc map-size map-vals zipmap group-by merge merge-with filter-entries
            list->map map->list""",
    },
    "vectors": {2: "dot-product vector-add vector-subtract scalar-vec-mult", 4: "norm normalize vector-ref"},
    "matrices": {
        2: "mat-vec-mult mat-mat-mult matrix-transpose matrix-inverse",
        3: "matrix-add matrix-subtract scalar-mat-mult",
        5: "outer-product trace determinant",
    },
}


def given_types(problem: Problem) -> list[Type]:
    """Returns the types of the signature, the locals and the user's blocks, and their parts."""
    evolve = problem.form
    blocks = [*evolve.also, *filter(None, [evolve.sketch])]
    named = [
        type_
        for block in blocks
        for type_ in (block.result, *block.inner_types)
        if not any(part in block.parameters for part in parts(type_))
    ]
    given = types_inside(
        *(local.type for local in (*evolve.arguments, *evolve.locals)), evolve.result, *named
    )
    return [*given, FLOAT] if _has(given, VECTOR, MATRIX) and FLOAT not in given else given


def default_types(problem: Problem) -> list[Type]:
    types = [*given_types(problem), INT, BOOL, CHAR, STRING, LIST(STRING)]
    return list(dict.fromkeys([*types, *map(LIST, types)]))


def default_blocks(problem: Problem) -> list[Block]:
    return list(default_costs(problem))


def default_costs(problem: Problem) -> dict[Block, int]:
    types = given_types(problem)
    written = [
        *_library(problem, types),
        *((datum, USUAL_COST) for type_ in types for datum in _of_type(problem, type_)),
        *((datum, RECURRING_COST) for datum in _of_arguments(problem)),
        *((datum, _constant_cost(datum.value)) for datum in recurring_constants(problem)),
    ]
    cheapest = {flat(datum): (datum, cost) for datum, cost in sorted(written, key=lambda pair: -pair[1])}
    return {
        _block(problem, datum): cost for datum, cost in sorted(cheapest.values(), key=lambda pair: pair[1])
    }


def _constant_cost(value: object) -> int:
    """Returns a constant's cost.

    Some letter recurs in any texts, and tells some from the others by chance.
    """
    if is_separator(value):
        return USUAL_COST
    return LETTER_COST if isinstance(value, Char) and value.isalpha() else RECURRING_COST


def _has(types: list[Type], *constructors: TypeConstructor) -> bool:
    return any(is_a(type_, *constructors) for type_ in types)


def _library(problem: Problem, types: list[Type]) -> Iterator[tuple[Datum, int]]:
    wanted = {
        "text": CHAR in types,
        "floats": FLOAT in types,
        "decimals": FLOAT in types and CHAR in types,
        "arrays": _has(types, ARRAY),
        "options": _has(types, OPTION),
        "parsing": _has(types, OPTION) and CHAR in types,
        "pairs": _has(types, TUPLE),
        "sets": any(map(is_set, types)),
        "maps": any(map(is_map, types)),
        "vectors": _has(types, VECTOR),
        "matrices": _has(types, MATRIX),
    }
    for table in (*(_TOPICS[topic] for topic in _TOPICS if wanted[topic]), _ALWAYS):
        for cost, text in table.items():
            yield from ((_renamed(problem, datum), cost) for datum in read_text(text, "<defaults>"))


def _renamed(problem: Problem, datum: Datum) -> Datum:
    if isinstance(datum, Symbol):
        return Symbol(problem.form.scope.library_name(datum.name))
    return (
        datum
        if isinstance(datum, Literal)
        else rebuilt(datum, tuple(_renamed(problem, i) for i in items(datum)))
    )


def _block(problem: Problem, datum: Datum) -> Block:
    """Makes a block of the tables, in which a `the` narrows the type and is no part of the program."""
    block = problem.form.block(datum)
    if any(head(part) == "the" for part in items(datum)):
        inside = tuple(items(part)[-1] if head(part) == "the" else part for part in items(datum))
        return replace(block, datum=rebuilt(datum, inside))
    return block


def _of_type(problem: Problem, type_: Type) -> Iterator[Datum]:
    """Gives the blocks of a type: its constructors, its fields and `match`."""
    if not isinstance(type_, Applied):
        return
    if type_.constructor is TUPLE:
        yield form("tuple", *"?" * len(type_.arguments))
        if len(type_.arguments) > 2:
            yield form("match", "?", form(form("tuple", *_binders(0, len(type_.arguments))), "?"))
    variants, scope = variants_of(type_), problem.form.scope
    if variants:
        yield from (Symbol(scope.name_for(member)) for member in members_of(type_.constructor))
    if 0 < len(variants) <= MOST_ARMS and variants[0].field_names is None:
        arms, used = [], 0
        for variant in variants:
            name, count = Symbol(scope.name_for(Member(variant))), len(variant.fields)
            arms.append(form(form(name, *_binders(used, count)) if count else name, "?"))
            used += count
        yield form("match", "?", *arms)


def _binders(used: int, count: int) -> list[str]:
    return [f"_{used + number + 1}" for number in range(count)]


def _of_arguments(problem: Problem) -> Iterator[Datum]:
    """Gives the list of three or more arguments of one type, and recursion over a recursive type."""
    evolve = problem.form
    for type_ in dict.fromkeys(argument.type for argument in evolve.arguments):
        alike = [Symbol(argument.name) for argument in evolve.arguments if argument.type == type_]
        if 2 < len(alike) <= MOST_LISTED_ARGUMENTS and not is_function(type_):
            yield Brackets(tuple(alike))
        if is_recursive(type_) and evolve.function.name not in evolve.function.argument_names:
            yield Symbol(evolve.scope.own_name)
