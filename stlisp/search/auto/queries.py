"""Kernels that ask questions of a bank: which entry has these values, and what does one do on other rows."""

import numpy as np
from numpy.typing import NDArray

from stlisp.compiler.templates import TemplateTable
from stlisp.limits import CANDIDATE_WORDS
from stlisp.machine.calls import call, keep, mark, outcome, set_argument
from stlisp.machine.jit import entry, inline, kernel
from stlisp.machine.memory import item
from stlisp.machine.shapes import equal
from stlisp.machine.state import FOREVER, STOPPED, Machine, attach
from stlisp.machine.words import Word, is_error_word, length, mix
from stlisp.search.auto.entries import behaviour_of, draw, first_digest, ticks_of, write_tree
from stlisp.search.auto.layout import NONE, Desk, Numbers, Setting, Store, Words
from stlisp.search.distance import distance
from stlisp.search.population import slot_of
from stlisp.search.scoring import Scoring, row_error
from stlisp.search.splice import splice
from stlisp.search.tables import Records
from stlisp.search.workshop import CODE_ROOM

PURPOSE = "the default search"

# How one list may lie in another.
PREFIX, SUFFIX, INFIX, SUBSEQUENCE = range(4)


@entry(PURPOSE)
def look_up(
    address: int, store: Store, type_number: int, is_float: bool, wanted: Words, found: Numbers
) -> None:
    """For each row of `wanted`, the entry that has those values, or NONE."""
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
    """For each series that starts in `values`, where it matches `wanted`. A `shape` is needed for floats."""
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
    """For each series of lists, whether on every row it lies in `wanted` or, unless `is_part`, the reverse."""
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
    """Values for a variable, at the bank's rows in turn."""
    for point in range(len(drawn)):
        drawn[point] = draw(attach(address), types, store, setting, type_number, point % len(setting.inputs))


@entry(PURPOSE)
def run_rows(address: int, function: int, inputs: Words, step_limit: int, results: Words) -> int:
    """Keeps the results, and gives the ticks that they took."""
    m, ticks = attach(address), 0
    mark(m, CANDIDATE_WORDS)
    m.state.held = 1
    for row in range(len(inputs)):
        for index in range(inputs.shape[1]):
            set_argument(m, index, inputs[row, index])
        status = call(m, function, 0, step_limit)
        if status == STOPPED:
            break
        m.stack[0] = outcome(m, status)
        ticks += ticks_of(m)
        keep(m, CANDIDATE_WORDS)
        results[row] = m.stack[0]
    m.state.held = 0
    return ticks


@entry(PURPOSE)
def try_programs(
    address: int,
    templates: TemplateTable,
    entries: Records,
    children: Numbers,
    desk: Desk,
    head: Numbers,
    fillings: Numbers,
    target: int,
    scoring: Scoring,
    rows: Numbers,
    mistakes: int,
    passed: Numbers,
) -> tuple[int, int]:
    """Writes at `target` each program made of the frame and blocks in `head` and a row of entries.

    Counts the `rows` that it gets right, until it has made more than so many `mistakes`. Gives the number of
    programs done, and their ticks.
    """
    m, ticks = attach(address), 0
    mark(m, CANDIDATE_WORDS)
    for size in range(1, len(head)):
        desk.tree[size - 1] = head[size]
    for index in range(len(fillings)):
        size = len(head) - 1
        for filling in fillings[index]:
            size = write_tree(entries, children, filling, desk.tree, size, desk.pending)
        right = tried = 0
        if splice(m, templates, head[0], desk.tree[:size], target, CODE_ROOM):
            while tried < len(rows) and tried - right <= mistakes:
                right += row_error(m, scoring, rows[tried]) == 0
                tried += 1
                ticks += ticks_of(m)
        if m.state.stop:
            return index, ticks
        passed[index] = right
        ticks += size
    return len(fillings), ticks
