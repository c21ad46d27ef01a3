"""NTH-3 (Montana 1994, 3.4)."""

import lists
from deap import gp
from stgp import build, make_types

POPULATION, INITIAL_DEPTH, MAX_DEPTH, TARGET = 15000, 6, 8, 270
Elem, List, Int, Void = TYPES = make_types("Elem List Int Void")

pset = gp.PrimitiveSetTyped("nth3", [], Elem)
pset.addTerminal(lambda: lists.n, Int, "N")
pset.addTerminal(lambda: 1, Int, "ONE")
pset.addTerminal(lists.L, List, "L")
pset.addTerminal(lists.GET_VAR_1, List, "GET_VAR_1")
pset.addPrimitive(lists.CAR, [List], Elem)
pset.addPrimitive(lists.CDR, [List], List)
pset.addPrimitive(lists.LENGTH, [List], Int)
pset.addPrimitive(lists.DOTIMES, [Int, Void], Void)
pset.addPrimitive(lists.SET_VAR_1, [List], Void)
pset.addPrimitive(lambda a, b: lambda: a() + b(), [Int, Int], Int, "PLUS")
pset.addPrimitive(lambda a, b: lambda: a() - b(), [Int, Int], Int, "MINUS")
pset.addPrimitive(lambda a, b: lambda: min(a(), b()), [Int, Int], Int, "MIN")
for t in TYPES:
    pset.addPrimitive(lists.EXECUTE_TWO, [Void, t], t, f"EXECUTE_TWO__{t.__name__}")

LIST = tuple(range(1, 21))
CASES = [(n, min(max(n, 1), 20)) for n in range(27)]


def score(tree):
    program, total = build(tree, pset), 0.0
    for n, want in CASES:
        got = lists.run(program, LIST, n)
        if got is not None:
            total += 10 * 0.5 ** abs(got - want)
    return total
