"""Kernels that ask questions of a bank: which entry has these values, and what does one do on other rows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stlisp.compiler.templates import TemplateTable
from stlisp.limits import CANDIDATE_WORDS
from stlisp.machine.calls import mark, roll_back
from stlisp.machine.jit import entry, inline, kernel
from stlisp.machine.memory import item, tag_of
from stlisp.machine.shapes import equal
from stlisp.machine.state import FOREVER, RAISED, Machine, attach
from stlisp.machine.words import Word, is_error_word, is_slice, length, mix
from stlisp.search.enumerate.entries import behaviour_of, first_digest, write_tree
from stlisp.search.enumerate.lambdas import draw
from stlisp.search.enumerate.layout import NONE, PURPOSE, Numbers, Scratch, Setting, Store, Words
from stlisp.search.evaluate.distance import distance
from stlisp.search.evaluate.harness import CODE_ROOM
from stlisp.search.evaluate.running import ticks_of
from stlisp.search.evaluate.scoring import Scoring, error_of, run_row
from stlisp.search.evaluate.splicing import splice
from stlisp.search.kernels.arrays import Records, copy_array, slot_of
from stlisp.types.terms import FAILURE

# How one list may lie in another.
PREFIX, SUFFIX, INFIX, SUBSEQUENCE = range(4)


@entry(PURPOSE)
def look_up(
    address: int, store: Store, type_number: int, is_float: bool, wanted: Words, found: Numbers
) -> None:
    """Finds for each row of `wanted` the entry that has those values, or NONE."""
    m = attach(address)
    for index in range(len(wanted)):
        digest = first_digest(type_number, 0)
        for word in wanted[index]:
            digest = mix(digest, behaviour_of(m, word, is_float, FOREVER)[0])
        slot = slot_of(store.digests, digest)
        found[index] = store.owners[slot] if store.digests[slot] else NONE


@entry(PURPOSE)
def compare(
    address: int,
    values: Words,
    starts: Numbers,
    wanted: Words,
    shape: int,
    tolerance: float,
    agree: NDArray[np.bool_],
) -> None:
    """Marks where each series that starts in `values` matches `wanted`. Floats need a `shape`."""
    m = attach(address)
    for index in range(len(starts)):
        for row in range(len(wanted)):
            got = values[starts[index] + row]
            if shape == NONE or is_error_word(got) or is_error_word(wanted[row]):
                agree[index, row] = equal(m, got, wanted[row], FOREVER)[0]
            else:
                agree[index, row] = distance(m, shape, got, wanted[row], tolerance) == 0


@kernel
def _matched(m: Machine, short: Word, long: Word, offset: int, skips: bool) -> bool:
    found = 0
    while found < length(short) and offset < length(long):
        if equal(m, item(m, short, found), item(m, long, offset), FOREVER)[0]:
            found += 1
        elif not skips:
            break
        offset += 1
    return found == length(short)


@inline
def _lies_in(m: Machine, short: Word, long: Word, relation: int) -> bool:
    room = length(long) - length(short)
    if room < 0 or is_error_word(short) or is_error_word(long):
        return False
    offset, last = room * (relation == SUFFIX), room * (relation in (SUFFIX, INFIX))
    while offset <= last and not _matched(m, short, long, offset, relation == SUBSEQUENCE):
        offset += 1
    return offset <= last


@entry(PURPOSE)
def relate(
    address: int,
    values: Words,
    starts: Numbers,
    wanted: Words,
    relation: int,
    is_part: bool,
    holds: NDArray[np.bool_],
) -> None:
    """Says whether each series of lists lies in `wanted` on every row or, unless `is_part`, holds it."""
    m = attach(address)
    for index in range(len(starts)):
        row = 0
        while row < len(wanted):
            got = values[starts[index] + row]
            if not _lies_in(m, got if is_part else wanted[row], wanted[row] if is_part else got, relation):
                break
            row += 1
        holds[index] = row == len(wanted)


@entry(PURPOSE)
def sample(
    address: int, types: Records, store: Store, setting: Setting, type_number: int, drawn: Words
) -> None:
    """Draws values for a variable, at the bank's rows in turn."""
    for point in range(len(drawn)):
        drawn[point] = draw(attach(address), types, store, setting, type_number, point % len(setting.inputs))


# The verdict on a row. If the program reached an open hole, it is `FIRST_OPEN` plus that hole's number.
WRONG, RIGHT, FIRST_OPEN = range(3)
_FAILURE_TAG, _HOLE_MARK = FAILURE.tag, ord("?")


class Programs(NamedTuple):
    """Each program is the frame and the blocks in `head`, and then the trees of a row of `fillings`."""

    templates: TemplateTable
    entries: Records
    children: Numbers
    head: Numbers
    fillings: Numbers
    address: int  # where each is written


class Trial(NamedTuple):
    scoring: Scoring
    rows: Numbers
    most_ticks: int


@inline
def _install(m: Machine, programs: Programs, scratch: Scratch, index: int) -> int:
    """Writes one program's code. Returns the size of its tree, or 0 if the code is too long."""
    size = len(programs.head) - 1
    copy_array(programs.head[1:], scratch.tree)
    for filling in programs.fillings[index]:
        size = write_tree(programs.entries, programs.children, filling, scratch.tree, size, scratch.pending)
    return (
        size
        if splice(m, programs.templates, programs.head[0], scratch.tree[:size], programs.address, CODE_ROOM)
        else 0
    )


@inline
def hole_reached(m: Machine, status: int) -> int:
    """An open hole raises a `Failure` whose text is as long as the hole's number, and one more."""
    error = m.state.result
    if status != RAISED or not is_slice(error) or tag_of(m, error) != _FAILURE_TAG:
        return NONE
    text = item(m, error, 1)
    return length(text) - 1 if length(text) and item(m, text, 0) == _HOLE_MARK else NONE


@entry(PURPOSE)
def try_programs(
    address: int, programs: Programs, scratch: Scratch, trial: Trial, verdicts: NDArray[np.int8]
) -> tuple[int, int]:
    """Fills in the verdicts by program and row. Returns the number of programs done, and their ticks."""
    m, ticks = attach(address), 0
    mark(m, CANDIDATE_WORDS)
    for index in range(len(programs.fillings)):
        size = _install(m, programs, scratch, index)
        for place in range(len(trial.rows) if size else 0):
            status = run_row(m, trial.scoring, trial.rows[place])
            is_right = error_of(m, trial.scoring, trial.rows[place], status, m.state.result) == 0
            hole, ticks = hole_reached(m, status), ticks + ticks_of(m)
            roll_back(m)
            verdicts[index, place] = RIGHT if is_right else WRONG if hole == NONE else FIRST_OPEN + hole
            if verdicts[index, place] == WRONG:
                break
        if m.state.stop or ticks > trial.most_ticks:
            return index, ticks
        ticks += size
    return len(programs.fillings), ticks
