"""The functions that generated programs call, their types, and which types are instances of them."""

from vocabulary import PRELUDE, fill

from stlisp.session import Session
from stlisp.syntax.reader import as_source
from stlisp.types.namespace import Members
from stlisp.types.terms import Dimension, Parameter, resolve

ORDERED, NUMERIC = "t", "u"  # the rigid variables of generated definitions
NUMBERS = ("Int", "Float")
SIZES = ("1", "2", "3")
OF_THE_LIBRARY = """
    + - * / div mod negate abs min max inc square zero? odd? gcd bit-xor int->float floor round sqrt
    nan? not = != < <= > >= compare car nth last cdr cons append concat flatten join reverse take drop
    take-nth chunks set-nth interpose interleave suffixes transpose length empty? zip enumerate map
    zip-with flat-map filter keep fold fold-right reductions take-while any? all? count find sort
    sort-by minimum maximum index-of occurrences distinct runs partition-by search split replace words
    trim string-upcase char->int list->set set->list set-size set-contains? set-add set-remove union
    intersection difference subset? set-map set-filter list->map zipmap map->list keys vals get get-or
    assoc dissoc update merge merge-with map-vals filter-entries frequencies group-by unwrap option-map
    fst swap compose partial flip array-ref array-set! array-update! array-fill! array->list list->array
    vector-add vector-subtract scalar-vec-mult dot-product vector->list vector-map matrix-add
    matrix-transpose matrix-row matrix-column matrix-diagonal mat-vec-mult mat-mat-mult outer-product
""".split()  # noqa: SIM905
OF_THE_PRELUDE = """
    double-and-one twice sum-ints sum-floats few many tabulated reshuffled checked plus-zero deeply .colour
    .wheels .load
""".split()  # noqa: SIM905
NAMES = OF_THE_LIBRARY + OF_THE_PRELUDE


def is_variable(term):
    return isinstance(term, str) and term.startswith("?")


def kind_of(variable):
    return variable[1:].split()[0]


def variables_in(term):
    return (
        [term] * is_variable(term)
        if isinstance(term, str)
        else [v for part in term for v in variables_in(part)]
    )


def holds(constructors, term):
    return not isinstance(term, str) and (
        term[0] in constructors or any(holds(constructors, x) for x in term)
    )


def is_ordered(term):
    """An array has an order too, but one that a set holds could change."""
    return not holds(("->", "Array"), term)


def fits(pattern, term, bindings):
    """Whether `term` is an instance of `pattern`, whose variables go into `bindings`."""
    if is_variable(pattern):
        allowed = {"Num": term in (*NUMBERS, NUMERIC), "Ord": is_ordered(term)}.get(kind_of(pattern), True)
        return allowed and bindings.setdefault(pattern, term) == term
    if isinstance(pattern, str) or isinstance(term, str) or len(pattern) != len(term):
        return pattern == term
    return all(fits(part, other, bindings) for part, other in zip(pattern, term, strict=True))


def _written(term, numbers):
    term = resolve(term)
    if isinstance(term, Parameter):
        return f"?{term.kind.value} {numbers.setdefault(term, len(numbers))}"
    if isinstance(term, Dimension):
        return str(term.size)
    name = term.constructor.name
    return (name, *(_written(part, numbers) for part in term.arguments)) if term.arguments else name


def _keys_in(term):
    """The library leaves the keys open in a function that does not compare them."""
    if isinstance(term, str):
        return []
    return (variables_in(term[1]) if term[0] in ("Set", "Map") else []) + [
        v for x in term for v in _keys_in(x)
    ]


def _signatures():
    session = Session()
    session.check(as_source(PRELUDE.read_text(encoding="utf-8"), PRELUDE.name))
    for name in NAMES:
        entry = session.environment.lookup(name)
        term = _written((entry.members[0] if isinstance(entry, Members) else entry).scheme.type, {})
        yield name, fill(term, {key: key.replace("any", "Ord") for key in _keys_in(term)})


_NUMBER, _LIST = "?Num n", ("List", "?any t")
SIGNATURES = dict(_signatures())
FUNCTIONS = [
    *SIGNATURES.items(),
    ("+", ("->", _NUMBER, _NUMBER, _NUMBER, _NUMBER)),
    ("-", ("->", _NUMBER, _NUMBER)),
    ("concat", ("->", _LIST, _LIST, _LIST, _LIST)),
]
