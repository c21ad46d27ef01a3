"""What the functions that generated programs call mean, in Python. Their types come from the library."""

import functools
import itertools
import math
import operator

from vocabulary import VOID, Effects, RaisedError, Table, UnsuitableError, comparison, fail, rank, same

from stlisp.limits import LARGEST_INT, SMALLEST_INT

LONGEST = 300


def number(value):
    return (
        value
        if isinstance(value, float) or SMALLEST_INT <= value <= LARGEST_INT
        else fail("Integer-Overflow")
    )


def arithmetic(operation):
    return lambda *values: functools.reduce(lambda a, b: number(operation(a, b)), values)


def dividing(operation):
    return lambda a, b: number(operation(a, b)) if b else fail("Division-By-Zero")


def rounding(function):
    return lambda x: number(function(x)) if math.isfinite(x) else fail("Integer-Overflow")


def short(items):
    items = tuple(items)
    if len(items) > LONGEST:
        raise UnsuitableError
    return items


def item(index, items):
    return items[index] if 0 <= index < len(items) else fail("Bad-List-Element")


def option(items):
    """The first of the items, if there is one."""
    return next(((1, each) for each in items), (0,))


def store(index, value, array):
    item(index, array)
    array[index] = value
    Effects.count += 1
    return VOID


def best(is_better, items):
    return functools.reduce(lambda a, b: b if is_better(rank(b), rank(a)) else a, items, item(0, items))


def starts(wanted, xs):
    return (i for i in range(len(xs) - len(wanted) + 1) if same(wanted, xs[i : i + len(wanted)]))


def split(separator, xs):
    if not separator:
        return tuple((x,) for x in xs)
    at = next(starts(separator, xs), None)
    return (xs,) if at is None else (xs[:at], *split(separator, xs[at + len(separator) :]))


def join(separator, parts):
    return short(x for i, part in enumerate(parts) for x in (*separator[: len(separator) * i], *part))


def paired(keys, items):
    return tuple(zip(keys, items, strict=False))


def runs(keys, items):
    groups = itertools.groupby(paired(keys, items), lambda pair: rank(pair[0]))
    return tuple(tuple(x for _, x in group) for _, group in groups)


def groups(keys, items):
    return Table((key, tuple(x for other, x in paired(keys, items) if same(key, other))) for key in keys)


def set_of(items):
    return Table((each, 0) for each in items)


def on_entries(function, table):
    """What the function gives for each entry. The order of the calls is open, and so must not show."""
    before = Effects.count
    try:
        return [function(key, value) for key, value in table]
    except RaisedError:
        Effects.count += 1
        raise
    finally:
        if Effects.count != before and len(table) > 1:
            raise UnsuitableError


def kept(test, table):
    return Table(itertools.compress(table, on_entries(test, table)))


def merge_with(function, a, b):
    values = on_entries(lambda key, new: function(*a.get(key), new) if a.get(key) else new, b)
    return Table((*a, *paired(b.keys(), values)))


def intersection(a, b):
    return Table(entry for entry in Table((*a, *b)) if a.get(entry[0]) and b.get(entry[0]))


def dot(u, v):
    return add(0.0, *map(operator.mul, u, v))


def columns(rows):
    return tuple(zip(*rows, strict=False))


def each(function):
    return lambda *lists: tuple(map(function, *lists))


add, subtract, multiply = map(arithmetic, (operator.add, operator.sub, operator.mul))
less, greater = comparison(operator.lt), comparison(operator.gt)

NUMBERS = {
    "+": add,
    "-": lambda *values: subtract(*values) if values[1:] else number(-values[0]),
    "*": multiply,
    "/": dividing(operator.truediv),
    "div": dividing(operator.floordiv),
    "mod": dividing(operator.mod),
    "negate": lambda x: number(-x),
    "abs": lambda x: number(abs(x)),
    "min": lambda a, b: b if b < a or b != b else a,
    "max": lambda a, b: b if b > a or b != b else a,
    "inc": lambda x: add(x, 1),
    "square": lambda x: multiply(x, x),
    "zero?": lambda x: x == 0,
    "odd?": lambda n: n % 2 == 1,
    "gcd": arithmetic(math.gcd),
    "bit-xor": operator.xor,
    "int->float": float,
    "floor": rounding(math.floor),
    "round": rounding(round),
    "sqrt": lambda x: math.nan if x < 0 else math.sqrt(x),
    "nan?": math.isnan,
    "not": operator.not_,
    "=": comparison(operator.eq),
    "!=": comparison(operator.ne),
    "<": less,
    "<=": comparison(operator.le),
    ">": greater,
    ">=": comparison(operator.ge),
    "compare": lambda a, b: (rank(a) > rank(b)) - (rank(a) < rank(b)),
}

LISTS = {
    "car": functools.partial(item, 0),
    "nth": item,
    "last": lambda xs: item(len(xs) - 1, xs),
    "cdr": lambda xs: xs[1:],
    "cons": lambda x, xs: short((x, *xs)),
    "append": lambda xs, x: short((*xs, x)),
    "concat": lambda *lists: join((), lists),
    "flatten": lambda lists: join((), lists),
    "join": join,
    "reverse": lambda xs: xs[::-1],
    "take": lambda n, xs: xs[: max(n, 0)],
    "drop": lambda n, xs: xs[max(n, 0) :],
    "take-nth": lambda n, xs: xs[::n] if n > 0 else (),
    "chunks": lambda n, xs: tuple(xs[i : i + n] for i in range(0, len(xs), n)) if n > 0 else (),
    "set-nth": lambda i, x, xs: (item(i, xs), (*xs[:i], x, *xs[i + 1 :]))[1],
    "interpose": lambda x, xs: join((x,), split((), xs)),
    "interleave": lambda xs, ys: join((), paired(xs, ys)),
    "suffixes": lambda xs: tuple(xs[i:] for i in range(len(xs))),
    "transpose": columns,
    "length": len,
    "empty?": operator.not_,
    "zip": paired,
    "enumerate": lambda xs: tuple(enumerate(xs)),
    "map": lambda f, xs: each(f)(xs),
    "zip-with": lambda f, xs, ys: each(f)(xs, ys),
    "flat-map": lambda f, xs: join((), each(f)(xs)),
    "filter": lambda p, xs: tuple(filter(p, xs)),
    "keep": lambda f, xs: tuple(x for found in map(f, xs) for x in found[1:]),
    "fold": lambda f, start, xs: functools.reduce(f, xs, start),
    "fold-right": lambda f, start, xs: functools.reduce(lambda a, x: f(x, a), xs[::-1], start),
    "reductions": lambda f, xs: tuple(itertools.accumulate(xs, f)),
    "take-while": lambda p, xs: tuple(itertools.takewhile(p, xs)),
    "any?": lambda p, xs: any(map(p, xs)),
    "all?": lambda p, xs: all(map(p, xs)),
    "count": lambda p, xs: sum(map(p, xs)),
    "find": lambda p, xs: option(filter(p, xs)),
    "sort": lambda xs: tuple(sorted(xs, key=rank)),
    "sort-by": lambda f, xs: tuple(
        x for _, x in sorted(paired(map(rank, each(f)(xs)), xs), key=lambda p: p[0])
    ),
    "minimum": functools.partial(best, operator.lt),
    "maximum": functools.partial(best, operator.gt),
    "index-of": lambda x, xs: option(starts((x,), xs)),
    "occurrences": lambda x, xs: sum(same(x, y) for y in xs),
    "distinct": lambda xs: tuple(x for i, x in enumerate(xs) if next(starts((x,), xs)) == i),
    "runs": lambda xs: runs(xs, xs),
    "partition-by": lambda f, xs: runs(each(f)(xs), xs),
    "search": lambda wanted, xs: option(starts(wanted, xs)),
    "split": split,
    "replace": lambda old, new, xs: join(new, split(old, xs)),
    "words": lambda text: each(tuple)("".join(text).split()),
    "trim": lambda text: tuple("".join(text).strip()),
    "string-upcase": lambda text: tuple("".join(text).upper()),
    "char->int": ord,
}

TABLES = {
    "list->set": set_of,
    "set->list": Table.keys,
    "set-size": len,
    "set-contains?": lambda x, s: bool(s.get(x)),
    "set-add": lambda x, s: Table((*s, (x, 0))),
    "set-remove": lambda x, s: Table(entry for entry in s if not same(x, entry[0])),
    "union": lambda a, b: Table((*a, *b)),
    "intersection": intersection,
    "difference": lambda a, b: Table(entry for entry in a if not b.get(entry[0])),
    "subset?": lambda a, b: all(map(b.get, a.keys())),
    "set-map": lambda f, s: set_of(on_entries(lambda x, _: f(x), s)),
    "set-filter": lambda p, s: kept(lambda x, _: p(x), s),
    "list->map": Table,
    "zipmap": lambda keys, values: Table(paired(keys, values)),
    "map->list": tuple,
    "keys": Table.keys,
    "vals": each(operator.itemgetter(1)),
    "get": lambda key, m: option(m.get(key)),
    "get-or": lambda key, default, m: (*m.get(key), default)[0],
    "assoc": lambda key, value, m: Table((*m, (key, value))),
    "dissoc": lambda key, m: Table(entry for entry in m if not same(key, entry[0])),
    "update": lambda key, default, f, m: Table((*m, (key, f((*m.get(key), default)[0])))),
    "merge": lambda a, b: Table((*a, *b)),
    "merge-with": merge_with,
    "map-vals": lambda f, m: Table(paired(m.keys(), on_entries(lambda _, value: f(value), m))),
    "filter-entries": kept,
    "frequencies": lambda xs: Table((key, len(group)) for key, group in groups(xs, xs)),
    "group-by": lambda f, xs: groups(each(f)(xs), xs),
}

OTHERS = {
    "unwrap": lambda found: found[1] if found[0] else fail("Failure", "expected a value, but found None"),
    "option-map": lambda f, found: option(map(f, found[1:])),
    "fst": operator.itemgetter(0),
    "swap": lambda pair: pair[::-1],
    "compose": lambda f, g: lambda x: f(g(x)),
    "partial": functools.partial,
    "flip": lambda f: lambda y, x: f(x, y),
    "array-ref": item,
    "array-set!": store,
    "array-update!": lambda i, f, array: store(i, f(item(i, array)), array),
    "array-fill!": lambda x, array: (VOID, [store(i, x, array) for i in range(len(array))])[0],
    "array->list": tuple,
    "list->array": list,
    "vector-add": each(add),
    "vector-subtract": each(subtract),
    "scalar-vec-mult": lambda k, v: tuple(k * x for x in v),
    "dot-product": dot,
    "vector->list": tuple,
    "vector-map": lambda f, v: each(f)(v),
    "matrix-add": each(each(add)),
    "matrix-transpose": columns,
    "matrix-row": item,
    "matrix-column": lambda j, rows: item(j, columns(rows)),
    "matrix-diagonal": lambda rows: tuple(row[i] for i, row in enumerate(rows)),
    "mat-vec-mult": lambda rows, v: tuple(dot(row, v) for row in rows),
    "mat-mat-mult": lambda a, b: tuple(tuple(dot(row, column) for column in columns(b)) for row in a),
    "outer-product": lambda u, v: tuple(tuple(x * y for y in v) for x in u),
}

OF_THE_PRELUDE = {
    "double-and-one": lambda x: add(x, x, 1),
    "twice": lambda f, x: f(f(x)),
    "sum-ints": lambda xs: add(0, *xs),
    "sum-floats": lambda xs: add(0.0, *xs),
    "few": lambda n: tuple(range(n % 7, n % 53)),
    "many": lambda f: set_of(each(f)(range(40))),
    "tabulated": lambda f: Table(enumerate(each(f)(range(40)))),
    "reshuffled": lambda xs: tuple(enumerate(xs)),
    "checked": lambda ok: VOID if ok else fail("Failure", "assertion failed: ok"),
    "plus-zero": each(lambda x: x + 0.0),
    "deeply": lambda _, x: x,
    ".colour": operator.itemgetter(1),
    ".wheels": operator.itemgetter(2),
    ".load": operator.itemgetter(3),
}

MEANINGS = NUMBERS | LISTS | TABLES | OTHERS | OF_THE_PRELUDE
