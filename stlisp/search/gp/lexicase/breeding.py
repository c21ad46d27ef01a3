"""The loop of evolution on one island, all in compiled code: vary a tree, score it, and keep it if it is new.

A behaviour is a tree's errors and all that it wrote, so a tree that only sets a variable well is not crowded
out by those that score as it does.

The loop can stop after any tree and go on later, so its course does not depend on the length of an epoch.
"""

from typing import NamedTuple

from stlisp.limits import CANDIDATE_WORDS
from stlisp.machine.calls import mark, outcome, roll_back
from stlisp.machine.jit import entry, inline, kernel
from stlisp.machine.shapes import hash_into
from stlisp.machine.state import Machine, attach
from stlisp.machine.words import as_word, mix
from stlisp.search.enumerate.entries import ITEMS_PER_TICK
from stlisp.search.enumerate.layout import PURPOSE, Numbers
from stlisp.search.evaluate.distance import graded
from stlisp.search.evaluate.fingerprints import is_repeat
from stlisp.search.evaluate.running import ticks_of
from stlisp.search.evaluate.scoring import Errors, Score, Scoring, error_of, run_fitness, run_row
from stlisp.search.evaluate.templates import install
from stlisp.search.gp import trees
from stlisp.search.gp.island import Parameters, Setup, keep_if_best, meets_goal, next_seed
from stlisp.search.gp.lexicase.selection import LexicaseIsland, admit, select
from stlisp.search.gp.trees import Walk
from stlisp.search.grammar.tables import Tables, Tree
from stlisp.search.kernels.arrays import Records, copy_array
from stlisp.search.kernels.chance import RandomState, below
from stlisp.types.possibilities import GROW

SCORE_CASES = 32  # a score's cases beyond these are added to them in turn
ITEMS_HASHED = 2_000
PATIENCE = 10_000  # this many attempts in a row that give nothing new exhaust an island
TICKS_PER_NODE = 2
TRIES_TO_REUSE = 4

# Chances in a hundred. In the rest a tree is crossed with itself, and mostly loses a part, or repeats one.
REBUILD, MUTATION, CROSSOVER = 25, 35, 30


class Workspace(NamedTuple):
    walk: Walk
    child: Tree
    draft: Tree
    errors: Errors
    entrants: Numbers


@inline
def _reuse(
    tables: Tables, work: Workspace, random: RandomState, old: Tree, point: int, size: int, max_depth: int
) -> int:
    """Makes the child: the draft, with a part of `old` in place of a part of the new subtree at `point`."""
    draft, end = work.draft[:size], trees.subtree_end(tables, work.draft, point)
    for _ in range(TRIES_TO_REUSE):
        target = min(point + 1 + below(random, end - point - 1), end - 1)
        source = below(random, len(old)) * below(random, 2)
        if tables.nodes[draft[target]]["result"] == tables.nodes[old[source]]["result"]:
            place = trees.place_of(tables, work.walk, draft, target)
            count = trees.fitting_size(tables, work.walk, old[source:], place, max_depth)
            if target + count <= len(work.child):
                copy_array(old[source : source + count], work.child[target:])
                return trees.graft(tables, draft, target, count, work.child)
    return 0


@inline
def _rebuild(tables: Tables, work: Workspace, random: RandomState, parent: Tree, max_depth: int) -> int:
    """Grows a shallow subtree at a random node, around what was there or a part of it."""
    point = below(random, len(parent))
    place = trees.place_of(tables, work.walk, parent, point)
    size = trees.grow(
        tables, work.walk, random, place, 2 + below(random, 2), GROW, max_depth, work.draft[point:]
    )
    size = trees.graft(tables, parent, point, size, work.draft)
    old = parent[point : trees.subtree_end(tables, parent, point)]
    return _reuse(tables, work, random, old, point, size, max_depth) if size else 0


@inline
def _breed(tables: Tables, parameters: Parameters, island: LexicaseIsland, work: Workspace) -> int:
    random, number = island.random, select(island, work.entrants)
    parent, kind = island.trees[number, : island.members[number]["size"]], below(island.random, 100)
    if kind < REBUILD:
        return _rebuild(tables, work, random, parent, parameters.max_depth)
    if kind < REBUILD + MUTATION:
        depth = 1 + below(random, parameters.mutation_depth)
        return trees.mutate(tables, work.walk, random, parent, depth, parameters.max_depth, work.child)
    if kind < REBUILD + MUTATION + CROSSOVER:
        number = select(island, work.entrants)
    donor = island.trees[number, : island.members[number]["size"]]
    return trees.cross(tables, work.walk, random, parent, donor, parameters.max_depth, work.child)


@inline
def _make_child(tables: Tables, parameters: Parameters, island: LexicaseIsland, work: Workspace) -> int:
    state = island.state[0]
    if state["seeded"] < len(island.seeds):
        return next_seed(tables, state, island.seeds, work.child)
    if state["members"] and (state["evaluations"] >= len(island.members) or 2 * state["failures"] > PATIENCE):
        return _breed(tables, parameters, island, work)
    depth, root = 1 + below(island.random, parameters.initial_depth), trees.root_of(tables)
    return trees.grow(tables, work.walk, island.random, root, depth, GROW, parameters.max_depth, work.child)


@kernel
def _finish_call(m: Machine, state: Records, behaviour: int) -> int:
    """Hashes what the call wrote into the behaviour, and undoes the writes."""
    for logged in range(m.state.undo_log, m.state.undo_log + min(m.state.logged, ITEMS_HASHED), 2):
        address = m.heap[logged]
        behaviour, items = hash_into(m, mix(behaviour, address), m.heap[address], ITEMS_HASHED)
        state["ticks"] += items // ITEMS_PER_TICK
    state["ticks"] += ticks_of(m)
    roll_back(m)
    return behaviour


@inline
def _assess(m: Machine, scoring: Scoring, island: LexicaseIsland, errors: Errors) -> tuple[Score, int, int]:
    """Returns the score, the behaviour and the number of cases, and leaves their errors in `errors`."""
    miss, loss, behaviour, state, cases = 0.0, 0.0, 1, island.state[0], len(island.rows)
    for case in range(cases):
        row = island.rows[case]
        status = run_row(m, scoring, row)
        errors[case] = error = error_of(m, scoring, row, status, m.state.result)
        behaviour = _finish_call(m, state, hash_into(m, behaviour, outcome(m, status), ITEMS_HASHED)[0])
        if row < scoring.examples_end:
            miss += graded(error)
        else:
            loss += (error if scoring.rows[row]["floats"] else error > 0) / cases
    if scoring.fitness.function:
        loss, count = run_fitness(m, scoring.fitness, errors[cases:])
        behaviour = _finish_call(m, state, behaviour)
        for case in range(min(count, len(errors) - cases)):
            behaviour = mix(behaviour, as_word(errors[cases + case]))
            errors[cases + case % SCORE_CASES] += errors[cases + case] * (case >= SCORE_CASES)
        cases += min(count, SCORE_CASES)
    return Score(miss, loss), behaviour, cases


@entry(PURPOSE)
def advance(address: int, setup: Setup, work: Workspace, island: LexicaseIsland, allowance: int) -> int:
    """Breeds the island for at most `allowance` evaluations, and returns the number done."""
    tables, templates, scoring, probes, parameters = setup
    m, state, done = attach(address), island.state[0], 0
    mark(m, CANDIDATE_WORDS)
    while done < allowance and state["failures"] < PATIENCE and not m.state.stop:
        child = work.child[: _make_child(tables, parameters, island, work)]
        digest = trees.digest_of(child)
        slot = digest & (len(island.seen) - 1)
        state["ticks"] += TICKS_PER_NODE * (4 + len(child))
        if len(child) == 0 or island.seen[slot] == digest or not install(m, templates, scoring, child):
            state["failures"] += 1
            continue
        if is_repeat(m, scoring, probes, island.seen, len(child)):
            island.seen[slot], state["failures"] = digest, state["failures"] + 1
            continue
        result, behaviour, cases = _assess(m, scoring, island, work.errors)
        if m.state.stop:
            break
        island.seen[slot], state["failures"] = digest, 0
        done, state["evaluations"] = done + 1, state["evaluations"] + 1
        admit(parameters, island, child, result, behaviour, work.errors[:cases])
        if (result.miss, result.loss) < (state["best_miss"], state["best_loss"]):
            state["improved"] = state["evaluations"]
        if keep_if_best(state, island.best, child, len(child), result) and meets_goal(parameters, result):
            break
    return done
