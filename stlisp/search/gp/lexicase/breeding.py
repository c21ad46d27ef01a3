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
from stlisp.search.arrays import Records, copy_array
from stlisp.search.chance import RandomState, below
from stlisp.search.enumerate.entries import ITEMS_PER_TICK, ticks_of
from stlisp.search.enumerate.layout import PURPOSE, Numbers
from stlisp.search.evaluate.distance import graded
from stlisp.search.evaluate.fingerprints import Probes, is_repeat
from stlisp.search.evaluate.scoring import Errors, Score, Scoring, error_of, run_fitness, run_row
from stlisp.search.evaluate.templates import Stencils, install
from stlisp.search.gp import trees
from stlisp.search.gp.lexicase.selection import Island, Plan, admit, is_best, select
from stlisp.search.gp.trees import Tree, Walk
from stlisp.search.grammar.tables import Tables
from stlisp.types.possibilities import GROW

SCORE_CASES = 32  # a score's cases beyond these are added to them in turn
ITEMS_HASHED = 2_000
PATIENCE = 10_000  # this many attempts in a row that give nothing new exhaust an island
TICKS_PER_NODE = 2
TRIES_TO_REUSE = 4

# Chances in a hundred. In the rest a tree is crossed with itself, and mostly loses a part, or repeats one.
REBUILD, MUTATION, CROSSOVER = 25, 35, 30


class Habitat(NamedTuple):
    """What all the islands of a problem share."""

    tables: Tables
    stencils: Stencils
    scoring: Scoring
    probes: Probes
    plan: Plan


class Bench(NamedTuple):
    """Working space."""

    walk: Walk
    child: Tree
    draft: Tree
    errors: Errors
    rivals: Numbers


@inline
def _reuse(
    tables: Tables, bench: Bench, random: RandomState, old: Tree, point: int, size: int, max_depth: int
) -> int:
    """Makes the child: the draft, with a part of `old` in place of a part of the new subtree at `point`."""
    draft, end = bench.draft[:size], trees.subtree_end(tables, bench.draft, point)
    for _ in range(TRIES_TO_REUSE):
        target = min(point + 1 + below(random, end - point - 1), end - 1)
        source = below(random, len(old)) * below(random, 2)
        if tables.nodes[draft[target]]["result"] == tables.nodes[old[source]]["result"]:
            place = trees.place_of(tables, bench.walk, draft, target)
            count = trees.fitting_size(tables, bench.walk, old[source:], place, max_depth)
            if target + count <= len(bench.child):
                copy_array(old[source : source + count], bench.child[target:])
                return trees.graft(tables, draft, target, count, bench.child)
    return 0


@inline
def _rebuild(tables: Tables, bench: Bench, random: RandomState, parent: Tree, max_depth: int) -> int:
    """Grows a shallow subtree at a random node, around what was there or a part of it."""
    point = below(random, len(parent))
    place = trees.place_of(tables, bench.walk, parent, point)
    size = trees.grow(
        tables, bench.walk, random, place, 2 + below(random, 2), GROW, max_depth, bench.draft[point:]
    )
    size = trees.graft(tables, parent, point, size, bench.draft)
    old = parent[point : trees.subtree_end(tables, parent, point)]
    return _reuse(tables, bench, random, old, point, size, max_depth) if size else 0


@inline
def _breed(tables: Tables, plan: Plan, island: Island, bench: Bench) -> int:
    random, number = island.random, select(island, bench.rivals)
    parent, kind = island.trees[number, : island.members[number]["size"]], below(island.random, 100)
    if kind < REBUILD:
        return _rebuild(tables, bench, random, parent, plan.max_depth)
    if kind < REBUILD + MUTATION:
        depth = 1 + below(random, plan.mutation_depth)
        return trees.mutate(tables, bench.walk, random, parent, depth, plan.max_depth, bench.child)
    if kind < REBUILD + MUTATION + CROSSOVER:
        number = select(island, bench.rivals)
    donor = island.trees[number, : island.members[number]["size"]]
    return trees.cross(tables, bench.walk, random, parent, donor, plan.max_depth, bench.child)


@inline
def _make_child(tables: Tables, plan: Plan, island: Island, bench: Bench) -> int:
    state = island.state[0]
    if state["seeded"] < len(island.seeds):
        seed = island.seeds[state["seeded"] : trees.subtree_end(tables, island.seeds, state["seeded"])]
        state["seeded"] += len(seed)
        copy_array(seed, bench.child)
        return len(seed)
    if state["members"] and (state["evaluations"] >= len(island.members) or 2 * state["failures"] > PATIENCE):
        return _breed(tables, plan, island, bench)
    depth, root = 1 + below(island.random, plan.initial_depth), trees.root_of(tables)
    return trees.grow(tables, bench.walk, island.random, root, depth, GROW, plan.max_depth, bench.child)


@kernel
def _finish_call(m: Machine, state: Records, behaviour: int) -> int:
    """Adds what was written to the behaviour, and undoes it."""
    for logged in range(m.state.undo_log, m.state.undo_log + min(m.state.logged, ITEMS_HASHED), 2):
        address = m.heap[logged]
        behaviour, items = hash_into(m, mix(behaviour, address), m.heap[address], ITEMS_HASHED)
        state["ticks"] += items // ITEMS_PER_TICK
    state["ticks"] += ticks_of(m)
    roll_back(m)
    return behaviour


@inline
def _assess(m: Machine, scoring: Scoring, island: Island, errors: Errors) -> tuple[Score, int, int]:
    """The score, the behaviour and the number of cases, whose errors are in `errors`."""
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
def advance(address: int, habitat: Habitat, bench: Bench, island: Island, allowance: int) -> int:
    """Gives the evaluations done."""
    tables, stencils, scoring, probes, plan = habitat
    m, state, done = attach(address), island.state[0], 0
    mark(m, CANDIDATE_WORDS)
    while done < allowance and state["failures"] < PATIENCE and not m.state.stop:
        child = bench.child[: _make_child(tables, plan, island, bench)]
        digest = trees.digest_of(child)
        slot = digest & (len(island.seen) - 1)
        state["ticks"] += TICKS_PER_NODE * (4 + len(child))
        if len(child) == 0 or island.seen[slot] == digest or not install(m, stencils, scoring, child):
            state["failures"] += 1
            continue
        if is_repeat(m, scoring, probes, island.seen, len(child)):
            island.seen[slot], state["failures"] = digest, state["failures"] + 1
            continue
        result, behaviour, cases = _assess(m, scoring, island, bench.errors)
        if m.state.stop:
            break
        island.seen[slot], state["failures"] = digest, 0
        done, state["evaluations"] = done + 1, state["evaluations"] + 1
        admit(plan, island, child, result, behaviour, bench.errors[:cases])
        if is_best(island, child, result) and result.miss == 0 and result.loss <= plan.goal:
            break
    return done


@entry(PURPOSE)
def is_tree(tables: Tables, walk: Walk, nodes: Tree) -> bool:
    return trees.is_tree(tables, walk, nodes)
