"""The kernel that tries every way to finish a program within a budget of bits, depth first.

It fills the holes that are sure to be evaluated, and runs the program on the rows in turn. It goes on at the
first hole that a row reaches, and backs up at a wrong row unless it can pay to pass that. A hole may also
take a copy of a part of the program that it began from.
"""

from typing import NamedTuple

import numpy as np

from stlisp.limits import CANDIDATE_WORDS
from stlisp.machine.calls import mark
from stlisp.machine.jit import entry, inline, kernel
from stlisp.machine.state import Machine, attach
from stlisp.search.enumerate.layout import Numbers
from stlisp.search.enumerate.queries import FIRST_OPEN, RIGHT, WRONG
from stlisp.search.grammar.prior.softmax import BIT
from stlisp.search.kernels.arrays import Records, record
from stlisp.search.topdown import layout, trees
from stlisp.search.topdown.choices import DEAREST, Chooser, choices_for
from stlisp.search.topdown.layout import NODE_ROOM, NONE, OPEN, PURPOSE, Tables, Tree
from stlisp.search.topdown.trials import Bench, install, price, survey, verdict_on

PARDON = 2 * BIT  # the price of going on past a wrong row, since a near miss may fail on a small one
SURVEY_SHARE = 0.2
TICKS_PER_LIST, TICKS_PER_COPY = 100, 8
OWN_COPY, OTHER_COPY = 3 * BIT // 2, 9 * BIT // 2  # of what is being replaced, and of any other part

LEVEL = record(  # of the search: a hole, the choices that are left for it, and what holds when one is taken
    hole=np.int32,
    donor=np.int32,
    choice=np.int32,
    choice_end=np.int32,
    budget=np.int32,
    nodes=np.int32,
    bindings=np.int32,
    passed=np.int32,  # how many rows are right
    longest=np.int64,
)


class Errand(NamedTuple):
    """Says how to search from a program: by filling its holes, or by replacing each node in turn."""

    program: Records
    replaces: bool
    order: Numbers  # of the rows
    budget: int
    worst: int  # the score that a program must beat to be kept
    most_ticks: int
    most_runs: int


class Work(NamedTuple):
    m: Machine
    tables: Tables
    tree: Tree
    chooser: Chooser
    bench: Bench
    errand: Errand
    levels: Records


@inline
def _consider(w: Work, passed: int) -> None:
    """Surveys a program that has passed enough rows. That bar moves, to keep surveys to their share."""
    tally = w.bench.tally[0]
    before, is_over_share = tally["ticks"], tally["surveying"] > SURVEY_SHARE * tally["ticks"]
    if passed > tally["bar"] or passed == len(w.errand.order):
        survey(w.m, w.tables, w.tree, w.bench, price(w.tables, w.tree, w.chooser), w.errand.worst)
        tally["surveying"] += tally["ticks"] - before
        tally["bar"] += is_over_share
    elif not is_over_share:
        tally["bar"] -= 1


@kernel
def _run(w: Work, passed: int, longest: int, budget: int) -> tuple[int, int, int, int]:
    """Runs the rows that are not yet passed. Gives the hole that one reaches or NONE, and the new counts."""
    if not install(w.m, w.tables, w.tree, w.bench):
        return NONE, passed, longest, budget
    order, verdict, has_gained = w.errand.order, RIGHT, False
    while passed < len(order):
        verdict, longest = verdict_on(w.m, w.bench, order[passed], longest)
        if verdict == WRONG and passed and budget >= PARDON:
            budget -= PARDON
        elif verdict != RIGHT:
            break
        passed, has_gained = passed + 1, has_gained or verdict == RIGHT
    if has_gained:
        _consider(w, passed)
    hole = NONE if verdict < FIRST_OPEN else w.bench.code.open_nodes[verdict - FIRST_OPEN]
    return hole, passed, longest, budget


@inline
def _open(w: Work, depth: int, hole: int, budget: int, passed: int, longest: int) -> bool:
    if depth == NODE_ROOM or not trees.enter(w.tables, w.tree, hole):
        return False
    level, tops = w.levels[depth], w.tree.tops[0]
    budget += w.tables.operands[w.tree.nodes[hole]["operand"]]["reserve"] if hole else 0
    level["choice"], level["choice_end"], is_new = choices_for(
        w.tables, w.tree, w.chooser, hole, budget, depth
    )
    level["hole"], level["donor"], level["budget"] = hole, 1, budget
    level["nodes"], level["bindings"] = tops["nodes"], tops["bindings"]
    level["passed"], level["longest"] = passed, longest
    w.bench.tally[0]["ticks"] += 1 + TICKS_PER_LIST * is_new
    return True


@inline
def _may_donate(w: Work, donor: int, hole: int) -> bool:
    node = w.tree.nodes[donor]
    if node["type"] != w.tree.nodes[hole]["type"] or node["production"] == OPEN:
        return False
    while hole != NONE and hole != donor:
        hole = w.tree.nodes[hole]["parent"]
    return hole == NONE and w.tables.productions[node["production"]]["arity"] > 0


@inline
def _advance(w: Work, depth: int, donors: int, replaced: int) -> int:
    """Takes a level's next choice. Returns the budget that is left, or NONE if no choice is."""
    level, tops = w.levels[depth], w.tree.tops[0]
    hole = level["hole"]
    while True:
        w.tree.nodes[hole]["production"], tops["nodes"], tops["bindings"] = (
            OPEN,
            level["nodes"],
            level["bindings"],
        )
        donor = level["donor"]
        if level["budget"] < OTHER_COPY:
            donor = max(donor, donors - 1)
        if donor < donors:
            level["donor"], is_own = donor + 1, replaced != NONE and donor == donors - 1
            left = level["budget"] - (OWN_COPY if is_own else OTHER_COPY)
            if left >= 0 and not (is_own and hole == replaced) and _may_donate(w, donor, hole):
                w.bench.tally[0]["ticks"] += TICKS_PER_COPY
                if trees.copy(w.tables, w.tree, donor, hole):
                    return int(left)
            continue
        choice = w.chooser.choices[level["choice"]]
        if level["choice"] == level["choice_end"] or choice["key"] > level["budget"]:
            return NONE
        level["choice"] += 1
        if trees.expand(w.tables, w.tree, hole, choice["production"], choice["variable"]):
            w.tree.nodes[hole]["bits"] = choice["bits"]
            return int(level["budget"] - choice["key"])


@inline
def _is_spent(w: Work) -> bool:
    tally = w.bench.tally[0]
    return bool(
        w.m.state.stop or tally["ticks"] >= w.errand.most_ticks or tally["runs"] >= w.errand.most_runs
    )


@kernel
def _descend(w: Work, replaced: int) -> None:
    """The nodes that the tree has so far are the donors. The last is what was replaced, if anything was."""
    donors, is_empty = w.tree.tops[0]["nodes"], w.tree.nodes[0]["production"] == OPEN
    hole, passed, longest, _ = (0, 0, 0, 0) if is_empty else _run(w, 0, 0, 0)
    depth = 0 if hole != NONE and _open(w, 0, hole, w.errand.budget, passed, longest) else NONE
    while depth != NONE and not _is_spent(w):
        level, left = w.levels[depth], _advance(w, depth, donors, replaced)
        if left == NONE:
            depth -= 1
            continue
        hole, passed, longest = (
            trees.next_strict(w.tables, w.tree, level["hole"]),
            level["passed"],
            level["longest"],
        )
        if hole == NONE:
            hole, passed, longest, left = _run(w, passed, longest, left)
        if hole != NONE and _open(w, depth + 1, hole, left, passed, longest):
            depth += 1


@entry(PURPOSE)
def search_from(
    address: int, tables: Tables, tree: Tree, chooser: Chooser, bench: Bench, errand: Errand, levels: Records
) -> None:
    w = Work(attach(address), tables, tree, chooser, bench, errand, levels)
    mark(w.m, CANDIDATE_WORDS)
    if not trees.load(tables, tree, errand.program):
        return
    if not errand.replaces:
        _descend(w, NONE)
        return
    price(tables, tree, chooser)
    tops = tree.tops[0]
    size, bindings = tops["nodes"], tops["bindings"]
    for node in range(1, size if size < NODE_ROOM else 1):
        if tree.nodes[node]["production"] != OPEN and not _is_spent(w):
            tree.nodes[size], tops["nodes"], tops["bindings"] = tree.nodes[node], size + 1, bindings
            tree.nodes[node]["production"] = OPEN
            _descend(w, node)
            tree.nodes[node] = tree.nodes[size]


@entry(PURPOSE)
def finish(tables: Tables, tree: Tree, chooser: Chooser, program: Records, out: Records) -> int:
    """Fills the holes that no row reached with the likeliest leaves. Returns the size, or 0 if it cannot."""
    trees.load(tables, tree, program)
    node = 0
    while node < tree.tops[0]["nodes"]:
        if tree.nodes[node]["production"] == OPEN:
            if not trees.enter(tables, tree, node):
                return 0
            first, end, _ = choices_for(tables, tree, chooser, node, 2 * DEAREST, 0)
            best, least = NONE, layout.MOST_NODES
            for place in range(first, end):
                record = tables.productions[chooser.choices[place]["production"]]
                if record["arity"] < least and record["kind"] < layout.RECURSION:
                    best, least = place, record["arity"]
            choice = chooser.choices[max(best, 0)]
            if best == NONE or not trees.expand(tables, tree, node, choice["production"], choice["variable"]):
                return 0
        node += 1
    return trees.store(tables, tree, out)
