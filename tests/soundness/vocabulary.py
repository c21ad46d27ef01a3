"""The types that generated programs use, and how the oracle keeps and compares their values.

Programs and types are nested tuples of strings and literals. As values, lists, tuples and vectors are
tuples, a matrix is its rows, an array is a list, and a constructor's value is its tag followed by its fields.
Sets and maps are as the exported library makes them.
"""

from pathlib import Path

from stlisp.syntax.printer import literal_text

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


def text(form):
    """The source of a generated form."""
    if isinstance(form, tuple | list):
        return ("({})" if isinstance(form, tuple) else "[{}]").format(" ".join(map(text, form)))
    return form if type(form) is str else literal_text(form)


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
