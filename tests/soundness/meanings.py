"""What the functions that generated programs call mean, in Python.

The library's are those that `stlisp export` writes. Each is exported at a type that suits any value, with its
arguments and result converted as far as its signature spells them out.
"""

import functools

import numpy as np
from exported import EXACT, error_name, loaded, module_text
from signatures import OF_THE_LIBRARY, SIGNATURES, is_variable, kind_of, variables_in
from vocabulary import STRING, VOID, Effects, UnsuitableError, fail, fill, head, text

from stlisp.session import Session

LONGEST = 300
UNORDERED = ("set-map", "set-filter", "merge-with", "map-vals", "filter-entries")  # in their calls
STANDS_FOR = {"any": "Anything", "Ord": "Anything", "Num": "Int", "dimension": "n{}"}


def short(items):
    items = tuple(items)
    if len(items) > LONGEST:
        raise UnsuitableError
    return items


def converted(value, term, is_outward):
    """Converts one of the oracle's values to Python's, or back."""

    def each(items, terms):
        return [converted(item, part, is_outward) for item, part in zip(items, terms, strict=True)]

    match term:
        case ("List", item):
            items = short(each(value, [item] * len(value)))
            return ("".join if term == STRING else list)(items) if is_outward else items
        case ("Tuple", *parts):
            return tuple(each(value, parts))
        case ("Option", item) if is_outward:
            return converted(value[1], item, True) if value[0] else None
        case ("Option", item):
            return (0,) if value is None else (1, converted(value, item, False))
        case ("Map", _, item):
            return dict(zip(value, each(value.values(), [item] * len(value)), strict=True))
        case ("Vector" | "Matrix", *_) if is_outward:
            return np.array(value)
        case ("Vector" | "Matrix", *_):
            return tuple(tuple(row) if isinstance(row, list) else row for row in value.tolist())
        case ("->", *taken, result):
            return lambda *values: converted(
                value(*(converted(x, part, not is_outward) for x, part in zip(values, taken, strict=True))),
                result,
                is_outward,
            )
    return VOID if term == "Void" else value


def has_float_version(signature):
    """Whether its arguments are all of one type that may be `Float`, which has comparisons of its own."""
    return is_variable(signature[1]) and kind_of(signature[1]) != "any" and len(set(signature[1:-1])) == 1


def definitions():
    yield ("define-type", "Anything", ("Anything", "Float"))
    for number, name in enumerate(OF_THE_LIBRARY):
        signature = SIGNATURES[name]
        usual = {each: STANDS_FOR[kind_of(each)].format(each[-1]) for each in variables_in(signature)}
        for version, types in enumerate([usual, {signature[1]: "Float"}][: 1 + has_float_version(signature)]):
            arguments = [(f"a{index}", term) for index, term in enumerate(fill(signature, types)[1:-1])]
            yield ("define", (f"f{number}v{version}", *arguments), (name, *map(head, arguments)))


def meaning(number, name):
    signature = SIGNATURES[name]
    versions = [getattr(LIBRARY, f"f{number}v{version}", None) for version in range(2)]
    usual, on_floats = (converted(each or versions[0], signature, False) for each in versions)

    def call(*values):
        if len(values) > len(signature) - 2:
            return functools.reduce(call, values)
        before, Effects.count = Effects.count, Effects.count + name.endswith("!")
        try:
            with np.errstate(all="ignore"):
                return (on_floats if isinstance(values[0], float) else usual)(*values)
        except Exception as error:
            Effects.count += name in UNORDERED
            if kind := error_name(error):
                fail(kind, *[error.why] if kind == "Failure" else [])
            raise
        finally:
            if name in UNORDERED and Effects.count != before and len(values[-1]) > 1:
                raise UnsuitableError

    return call


def same_key(a, b, is_same):
    if is_same(a, b) and repr(a) != repr(b) and "-0.0" in repr((a, b)):
        raise UnsuitableError  # either of the two zeros may be kept
    return is_same(a, b)


LIBRARY = loaded(module_text(Session(), "\n".join([*map(text, definitions()), EXACT])))
LIBRARY.Key.__eq__ = functools.partialmethod(same_key, is_same=LIBRARY.Key.__eq__)
MEANINGS = {name: meaning(number, name) for number, name in enumerate(OF_THE_LIBRARY)}
add, subtract, each = MEANINGS["+"], MEANINGS["-"], MEANINGS["map"]
MEANINGS |= {
    "-": lambda *values: subtract(*values) if values[1:] else MEANINGS["negate"](*values),
    # These are the prelude's.
    "double-and-one": lambda x: add(x, x, 1),
    "twice": lambda f, x: f(f(x)),
    "sum-ints": lambda xs: functools.reduce(add, xs, 0),
    "sum-floats": lambda xs: functools.reduce(add, xs, 0.0),
    "few": lambda n: tuple(range(n % 7, n % 53)),
    "many": lambda f: MEANINGS["list->set"](each(f, range(40))),
    "tabulated": lambda f: MEANINGS["zipmap"](range(40), each(f, range(40))),
    "reshuffled": lambda xs: tuple(enumerate(xs)),
    "checked": lambda ok: VOID if ok else fail("Failure", "assertion failed: ok"),
    "plus-zero": lambda v: tuple(x + 0.0 for x in v),
    "deeply": lambda _, x: x,
    ".colour": lambda car: car[1],
    ".wheels": lambda car: car[2],
    ".load": lambda car: car[3],
}
