"""The types that generated programs use, and how the oracle keeps and compares their values.

Programs and types are nested tuples of strings and literals. As values, lists, tuples and vectors are
tuples, a matrix is its rows, an array is a list, and a constructor's value is its tag followed by its fields.
"""

from pathlib import Path

PRELUDE = Path(__file__).with_name("prelude.stl")
VOID = ()
STRING = ("List", "Char")
ITEM = "?any t"  # a variable is its kind and then its name
TREE = ("Tree", ITEM)
VARIANTS = {
    "Colour": {"Colour.Red": (), "Green": (), "Blue": ()},
    "Light": {"Light.Red": (), "Flashing": ("Int",)},
    "Shape": {"Dot": (), "Line": ("Float",), "Named": (STRING, "Shape")},
    "Tree": {"Leaf": (), "Node": (TREE, ITEM, TREE)},
    "Nest": {"Nest": (("Set", "Nest"),)},
    "Option": {"None": (), "Some": (ITEM,)},
    "Car": {"Car": ("Colour", "Int", ("List", "Float"))},
    "Error": {
        "Bad-List-Element": (),
        "Too-Much-Time": (),
        "Division-By-Zero": (),
        "Inversion-Of-Singular-Matrix": (),
        "Integer-Overflow": (),
        "Too-Much-Memory": (),
        "Failure": (STRING,),
    },
}
TAGS = {name: tag for variants in VARIANTS.values() for tag, name in enumerate(variants)}


class RaisedError(Exception):
    """An stlisp error on its way up. Its argument is the error's value."""


class UnsuitableError(Exception):
    """The program runs too long, makes too large a value, or depends on what the manual leaves open."""


class Effects:
    """Counts writes of any kind, which show the order in which a function was called."""

    count = 0


class Table(tuple):
    """A map as its sorted pairs. A set's values are all 0."""

    def __new__(cls, pairs=()):
        found = {}
        for key, value in pairs:
            if repr(found.get(rank(key), (key,))[0]) != repr(key):
                raise UnsuitableError  # either of the two zeros may be kept
            found[rank(key)] = key, value
        return super().__new__(cls, [found[each] for each in sorted(found)])

    def keys(self):
        return tuple(key for key, _ in self)

    def get(self, key):
        """The key's value as a tuple of one item, or of none."""
        return tuple(value for other, value in self if same(key, other))


def rank(value):
    """What Python orders as `sort` does the value."""
    if isinstance(value, float):
        return (0, value) if value == value else (1, 0.0)
    if isinstance(value, tuple | list):
        parts = tuple(map(rank, value))
        return (len(parts), parts) if isinstance(value, Table) else parts
    return value


def same(a, b):
    return rank(a) == rank(b)


def comparison(test):
    """A NaN by itself follows IEEE."""
    return lambda a, b: test(a, b) if isinstance(a, float) else test(rank(a), rank(b))


def fail(name, *text):
    raise RaisedError((TAGS[name], *map(tuple, text)))


def head(term):
    return term if isinstance(term, str) else term[0]


def fill(term, bindings):
    """`term` with its variables replaced."""
    return bindings.get(term, term) if isinstance(term, str) else tuple(fill(part, bindings) for part in term)


def variants_of(term):
    """Each constructor of the type, with the types of its fields."""
    bindings = {} if isinstance(term, str) else {ITEM: term[1]}
    return {name: fill(fields, bindings) for name, fields in VARIANTS[head(term)].items()}
