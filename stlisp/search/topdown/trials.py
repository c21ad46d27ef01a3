"""Kernels that run a partial program on rows, and keep the programs that explain most of them.

A program's score is its description length: its bits, less those that its right rows would take to list.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stlisp.compiler.templates import TemplateTable
from stlisp.machine.calls import roll_back
from stlisp.machine.jit import inline, kernel
from stlisp.machine.state import Machine
from stlisp.machine.words import mix
from stlisp.search.enumerate.layout import Numbers
from stlisp.search.enumerate.queries import FIRST_OPEN, RIGHT, WRONG, hole_reached
from stlisp.search.evaluate.harness import CODE_ROOM
from stlisp.search.evaluate.scoring import Scoring, error_of, run_row
from stlisp.search.evaluate.splicing import splice
from stlisp.search.grammar.prior.softmax import BIT
from stlisp.search.kernels.arrays import Records, record
from stlisp.search.topdown import layout
from stlisp.search.topdown.choices import DEAREST, Chooser, choices_for
from stlisp.search.topdown.layout import MOST_HOLES, MOST_NODES, NODE_ROOM, NONE, OPEN, Tables, Tree
from stlisp.search.topdown.trees import push_children, store

STEP_GROWTH = 12  # a row may take this many times the steps of the longest that was right
TRUSTED_ROWS = 8  # right, with none wrong, after which a program has the problem's own limit on steps
MARGIN = 8 * BIT  # by which a program may fall behind and still be run on more rows

ROW = record(number=np.int32, steps=np.int32, worth=np.int32, penalty=np.int32)
TALLY = record(  # of one descent
    ticks=np.int64,
    runs=np.int64,
    surveying=np.int64,  # the ticks that went to surveys
    bar=np.int64,  # a program is surveyed if it passes more rows than these
    holes=np.int64,  # of the candidate
)
FIND = record(digest=np.int64, score=np.int64, size=np.int64, visits=np.int64, ticks=np.int64)
VACANT = 1 << 40  # the score of no program


class Code(NamedTuple):
    """Holds the templates. Those of variables go by depth, and those of open holes by their order."""

    templates: TemplateTable
    frame: int
    variables: int
    holes: int
    address: int
    prefix: Numbers  # the templates of the program that was last written
    open_nodes: Numbers  # and its holes


class Pool(NamedTuple):
    """Holds the cheapest fits in its first places, and then the best program of each niche.

    A niche has one frame and one list of verdicts, and its programs either all recur or all do not.
    """

    finds: Records
    programs: Records
    verdicts: NDArray[np.int8]
    fits: int
    latest: NDArray[np.int8]


class Bench(NamedTuple):
    scoring: Scoring
    rows: Records  # the smallest first
    code: Code
    pool: Pool
    tally: Records


@kernel
def install(m: Machine, tables: Tables, tree: Tree, bench: Bench) -> bool:
    """Makes the tree the candidate. Returns False if it is too large."""
    code, top, size, holes = bench.code, 1, 0, 0
    tree.pending[0] = 0
    while top:
        number = tree.pending[top - 1]
        node, top = tree.nodes[number], push_children(tables, tree, number, top - 1)
        if size > 2 * MOST_NODES or holes == MOST_HOLES:
            return False
        if number and tables.operands[node["operand"]]["wrapper"] != NONE:
            code.prefix[size], size = tables.operands[node["operand"]]["wrapper"], size + 1
        if node["production"] == OPEN:
            code.prefix[size], code.open_nodes[holes] = code.holes + holes, number
            size, holes = size + 1, holes + 1
            continue
        if node["production"] != layout.VARIABLE:
            code.prefix[size], size = tables.productions[node["production"]]["template"], size + 1
        if node["variable"] != NONE:
            code.prefix[size], size = code.variables + node["scope_size"] - 1 - node["variable"], size + 1
    bench.tally[0]["holes"] = holes
    bench.tally[0]["runs"] += 1
    bench.tally[0]["ticks"] += size
    return splice(m, code.templates, code.frame, code.prefix[:size], code.address, CODE_ROOM) != 0


@kernel
def verdict_on(m: Machine, bench: Bench, place: int, longest: int) -> tuple[int, int]:
    """Runs the candidate on a row. Also gives the most steps that a right row has taken, with this one."""
    row, usual = bench.rows[place], bench.scoring
    limit = min(max(row["steps"], STEP_GROWTH * longest), usual.step_limit)
    scoring = Scoring(
        usual.arguments, usual.rows, 0, 0, usual.functions, limit, usual.tolerance, usual.fitness
    )
    status = run_row(m, scoring, row["number"])
    is_right = error_of(m, scoring, row["number"], status, m.state.result) == 0
    hole, steps = hole_reached(m, status), min(m.state.steps, limit)
    roll_back(m)
    bench.tally[0]["ticks"] += 2 + steps
    hole = hole if hole < bench.tally[0]["holes"] else NONE
    if is_right:
        return RIGHT, max(longest, steps)
    return WRONG if hole == NONE else FIRST_OPEN + hole, longest


@kernel
def price(tables: Tables, tree: Tree, chooser: Chooser) -> int:
    """Returns the bits of the program, with what is set aside for its holes."""
    tree.pending[0], top, total = 0, 1, 0
    while top:
        number = tree.pending[top - 1]
        node, top = tree.nodes[number], push_children(tables, tree, number, top - 1)
        if node["production"] == OPEN:
            total += tables.operands[node["operand"]]["reserve"]
            continue
        if node["bits"] == NONE:
            first, end, _ = choices_for(tables, tree, chooser, number, 2 * DEAREST, NODE_ROOM)
            node["bits"] = DEAREST
            for each in chooser.choices[first:end]:
                if each["production"] == node["production"] and each["variable"] == node["variable"]:
                    node["bits"] = each["bits"]
                    break
        total += node["bits"]
    return total


@inline
def _keep(tables: Tables, tree: Tree, pool: Pool, first: int, end: int, digest: int, score: int) -> None:
    """Puts the tree in the place of its like, or else of the worst in the range, if it is better."""
    place = first
    for other in range(first, end):
        if pool.finds[other]["digest"] == digest:
            place = other
            break
        if pool.finds[other]["score"] > pool.finds[place]["score"]:
            place = other
    find = pool.finds[place]
    if score < find["score"]:
        find["digest"], find["score"], find["visits"], find["ticks"] = digest, score, 0, 0
        find["size"] = store(tables, tree, pool.programs[place])
        for row in range(len(pool.latest)):
            pool.verdicts[place, row] = pool.latest[row]


@inline
def _recurs(tables: Tables, tree: Tree) -> bool:
    tree.pending[0], top = 0, 1
    while top:
        number = tree.pending[top - 1]
        production, top = tree.nodes[number]["production"], push_children(tables, tree, number, top - 1)
        if production != OPEN and tables.productions[production]["kind"] == layout.RECURSION:
            return True
    return False


@kernel
def survey(m: Machine, tables: Tables, tree: Tree, bench: Bench, bits: int, worst: int) -> None:
    """Runs the candidate on every row, unless it falls too far behind the pace for a score of `worst`."""
    pool, total, seen, gained, longest, right, digest = bench.pool, 0, 0, 0, 0, 0, 1
    digest = mix(mix(digest, tree.nodes[0]["production"] + 2), _recurs(tables, tree))
    for row in bench.rows:
        total += row["worth"]
    for place in range(len(bench.rows)):
        is_trusted = right == place >= TRUSTED_ROWS
        verdict, steps = verdict_on(
            m, bench, place, bench.scoring.step_limit // STEP_GROWTH if is_trusted else longest
        )
        longest = longest if is_trusted else steps
        row, pool.latest[place] = bench.rows[place], min(verdict, FIRST_OPEN)
        seen, right, digest = seen + row["worth"], right + (verdict == RIGHT), mix(digest, pool.latest[place])
        gained += row["worth"] if verdict == RIGHT else -row["penalty"] if verdict == WRONG else 0
        if right <= place and (gained + MARGIN) * total < max(bits - worst, 0) * seen:
            return
    if right == len(bench.rows):
        _keep(tables, tree, pool, 0, pool.fits, bits, bits)
    if bits - gained < worst or right == len(bench.rows):
        _keep(tables, tree, pool, pool.fits, len(pool.finds), digest, bits - gained)
