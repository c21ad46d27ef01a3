"""MAPCAR (Montana 1994, 3.5), with the factor of 10 that formula (19) omits."""

import lists
from deap import gp
from stgp import build, make_types

POPULATION, INITIAL_DEPTH, MAX_DEPTH, TARGET = 50000, 6, 8, 510
Elem1, Elem2, List1, List2, Int, Void = TYPES = make_types("Elem1 Elem2 List1 List2 Int Void")


def SET_VAR_2(a):
    def f():
        lists.var2 = a()

    return f


pset = gp.PrimitiveSetTyped("mapcar", [], List2)
pset.addTerminal(lists.L, List1, "L")
pset.addTerminal(lists.GET_VAR_1, List1, "GET_VAR_1")
pset.addTerminal(lambda: lists.var2, List2, "GET_VAR_2")
pset.addPrimitive(lists.DOTIMES, [Int, Void], Void)
pset.addPrimitive(lists.SET_VAR_1, [List1], Void)
pset.addPrimitive(SET_VAR_2, [List2], Void)
pset.addPrimitive(lambda a: a, [Elem1], Elem2, "FUNARG")
for i, (e, items) in enumerate([(Elem1, List1), (Elem2, List2)], 1):
    pset.addPrimitive(lists.CAR, [items], e, f"CAR__{i}")
    pset.addPrimitive(lists.CDR, [items], items, f"CDR__{i}")
    pset.addPrimitive(lists.LENGTH, [items], Int, f"LENGTH__{i}")
    pset.addPrimitive(lists.APPEND, [items, e], items, f"APPEND__{i}")
for t in TYPES:
    pset.addPrimitive(lists.EXECUTE_TWO, [Void, t], t, f"EXECUTE_TWO__{t.__name__}")

CASES = [(), (1,), tuple(range(1, 51))]


def score(tree):
    program, total = build(tree, pset), 0.0
    for case in CASES:
        got = lists.run(program, case)
        if got is None:
            total -= 10 + 2 * len(case)
            continue
        nearest = {}
        for position, e in enumerate(got, 1):
            d = abs(position - e)
            if d < nearest.get(e, 1 << 30):
                nearest[e] = d
        total += sum([10 * 0.5**d for d in nearest.values()]) - 2 * abs(len(case) - len(got))
    return total
