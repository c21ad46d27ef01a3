"""Rows of extreme and degenerate values may have no function, but must never upset a rule of deduction."""

import random
import re

import pytest

from stlisp.diagnostics import Error

ATOMS = {
    "Int": [
        "0",
        "1",
        "-1",
        "7",
        "60",
        "1000",
        "4611686018427387903",
        "-4611686018427387904",
        "9007199254740993",
    ],
    "Float": [
        "0.0",
        "-0.0",
        "1.5",
        "0.1",
        "2.25",
        "1e300",
        "-1e-300",
        "5e-324",
        "+inf.0",
        "-inf.0",
        "+nan.0",
    ],
    "Bool": ["true", "false"],
    "Char": ["#\\a", "#\\space", "#\\é", "#\\0"],
    "String": [
        '""',
        '" "',
        '"007"',
        '"1.50"',
        '"-0.0"',
        '"1e999"',
        '"a, b"',
        '"é-9\\nx"',
        '"99999999999999999999"',
    ],
}
WRAPPERS = ["{}", "{}", "{}", "(List {})", "(List (List {}))", "(Option {})", "(Tuple {} Int)", "(Set {})"]


def value(wrapper, atoms, chance):
    def some(inner):
        return f"[{' '.join(value(inner, atoms, chance) for _ in range(chance.randrange(4)))}]"

    return {
        "{}": lambda: chance.choice(atoms),
        "(List {})": lambda: some("{}"),
        "(List (List {}))": lambda: some("(List {})"),
        "(Option {})": lambda: chance.choice(["None", f"(Some {chance.choice(atoms)})"]),
        "(Tuple {} Int)": lambda: f"(tuple {chance.choice(atoms)} {chance.randrange(3)})",
        "(Set {})": lambda: f"(list->set {some('{}')})",
    }[wrapper]()


def evolve(seed):
    chance, columns = random.Random(seed), []
    for _ in range(2):
        wrapper, atom = chance.choice(WRAPPERS), chance.choice(list(ATOMS))
        atoms = chance.sample(ATOMS[atom], chance.randint(2, len(ATOMS[atom])))
        columns.append((wrapper.format(atom), [value(wrapper, atoms, chance) for _ in range(12)]))
    (argument, inputs), (result, outputs) = columns
    rows = " ".join(
        f"({inputs[row]} {3 * row} => {outputs[row]})" for row in range(chance.choice([1, 3, 7, 12]))
    )
    return (
        f"(evolve (f (a {argument}) (n Int)) -> {result} :examples [{rows}] :evaluations 150000 :workers 1)"
    )


@pytest.mark.parametrize("seed", range(16))
@pytest.mark.slow
def test_a_search_binds_a_fit_or_falls_short(lab, seed):
    try:
        lab(evolve(seed))
    except Error as error:
        assert re.search("no program for f that fits the examples|do not settle f", str(error))
    else:
        assert lab("(.score (report f))") == 0
