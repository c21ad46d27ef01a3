"""Lists the default building blocks and types.

A topic's functions are left out when the problem has none of its types. The prior says what each block costs.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from stlisp.machine.tables import is_map, is_set, variants_of
from stlisp.search.grammar.anatomy import is_recursive, types_inside
from stlisp.search.grammar.constants import recurring_constants
from stlisp.search.grammar.expressions import head, items, rebuilt
from stlisp.search.problem import Problem
from stlisp.syntax.datum import Brackets, Datum, Literal, Symbol, form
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

MOST_ARMS = 8
MOST_LISTED_ARGUMENTS = 6

_ALWAYS = """0 1 2 3 4 5 8 10 12 16 60 100 -1 true false [] [?] if not and or = != < <= > >= + - * div mod
    min max abs negate square inc dec sign even? odd? zero? positive? negative? gcd lcm isqrt expt factorial
    binomial quotient remainder clamp digits to-base from-base bit-and bit-or bit-xor bit-count length car
    cdr second last butlast nth take drop take-last drop-last slice cons append concat reverse empty?
    contains? occurrences sort sorted? maximum minimum sum product flatten range range-by repeat indices
    distinct dedupe delete list-difference transpose chunks windows runs prefixes suffixes rotate remove-at
    set-nth insert-at interpose interleave take-nth cycle join split replace starts-with? ends-with?
    includes? pad-left pad-right map filter remove count any? all? fold reduce scan reductions zip-with
    flat-map map-indexed take-while drop-while sort-by max-by min-by partition-by tabulate iterate
    iterate-while (show (the Int ?)) (range 0 ?) (range 1 (inc ?)) (unwrap (index-of ? ?))
    (unwrap (last-index-of ? ?)) (unwrap (find ? ?)) (unwrap (find-index ? ?)) (unwrap (parse-int ?))"""
_TOPICS = {
    "text": """ "" words unwords lines unlines trim trim-left trim-right remove-prefix remove-suffix
        capitalize string-upcase string-downcase char-upcase char-downcase char->int int->char format-int
        char-alphabetic? char-numeric? char-alphanumeric? char-upper-case? char-lower-case? char-whitespace?
        (unwrap (digit-value ?))""",
    "floats": """0.5 pi / int->float float->int round floor ceiling round-to mean median variance
        standard-deviation sqrt pow exp log log2 log10 sin cos tan atan tanh hypot""",
    "options": "unwrap unwrap-or some? none? option-map keep find find-index index-of nth-option",
    "decimals": "format-float (unwrap (parse-float ?))",
    "arrays": "array->list list->array array-ref array-length",
    "parsing": "parse-int digit-value",
    "pairs": "fst snd swap zip unzip enumerate partition split-at cartesian-product",
    "sets": """empty-set list->set set->list set-contains? set-size set-add set-remove union intersection
        difference subset? set-map set-filter""",
    "maps": """empty-map list->map map->list keys vals has-key? get get-or (unwrap (get ? ?)) assoc dissoc
        map-size map-vals zipmap frequencies group-by merge merge-with filter-entries""",
    "vectors": "dot-product vector-add vector-subtract scalar-vec-mult norm normalize vector-ref",
    "matrices": """mat-vec-mult mat-mat-mult matrix-transpose matrix-inverse matrix-add matrix-subtract
        scalar-mat-mult outer-product trace determinant""",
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
    types = given_types(problem)
    written = [
        *_of_arguments(problem),
        *(datum for type_ in types for datum in _of_type(problem, type_)),
        *recurring_constants(problem),
        *_library(problem, types),
    ]
    return [_block(problem, datum) for datum in {flat(datum): datum for datum in written}.values()]


def _has(types: list[Type], *constructors: TypeConstructor) -> bool:
    return any(is_a(type_, *constructors) for type_ in types)


def _library(problem: Problem, types: list[Type]) -> Iterator[Datum]:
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
    for text in (_ALWAYS, *(_TOPICS[topic] for topic in _TOPICS if wanted[topic])):
        yield from (_renamed(problem, datum) for datum in _read(text))


@cache
def _read(text: str) -> list[Datum]:
    return read_text(text, "<defaults>")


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
