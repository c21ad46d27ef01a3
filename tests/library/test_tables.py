"""Sets and maps beside Python's, and their one spelling for each value."""

import itertools
import random
import struct

import pytest

from stlisp.machine import tries


def flipped(number, *bits):
    (word,) = struct.unpack("Q", struct.pack("d", number))
    return struct.unpack("d", struct.pack("Q", word ^ sum(1 << bit for bit in bits)))[0]


def colliding_keys():
    """The hash turns a flip of one word's sign into flips of bits 63 and 34, which the next word can undo."""
    pairs = [(1.5, 2.5), (-1.5, flipped(2.5, 63, 34))]
    return [sum(parts, ()) for parts in itertools.product(pairs, repeat=5)]


KEYS = {
    "Int": list(range(-100, 100)),
    "String": [f"{n**3:b}".lstrip("0") for n in range(60)],
    "(List Float)": colliding_keys() + [(float(n),) for n in range(6)],
}


def test_the_colliding_keys_do_collide(bench):
    keys = " ".join(f"[{' '.join(map(repr, key))}]" for key in colliding_keys())
    table, runtime = bench.run(f"(list->set [{keys}])"), bench.session.compiler.runtime
    size, trie = runtime.items(table.pinned.word)
    while len(node := runtime.items(trie)) == tries.BRANCH_WORDS:
        (trie,) = filter(None, node[tries.FIRST_CHILD :])
    assert (size, len(set(runtime.items(node[tries.HASHES])))) == (32, 1)
    assert size > tries.LEAF_ROWS


@pytest.mark.parametrize("key_type", KEYS)
def test_a_map_follows_its_edits_and_forgets_their_order(bench, key_type):
    edit = bench.function(f"""
      (lambda ((edits (List (Tuple {key_type} Int))))
        (let ((step (lambda (m edit)
                      (if (< (snd edit) 0) (dissoc (fst edit) m) (assoc (fst edit) (snd edit) m))))
              (history (scan step (empty-map) edits)))
          (tuple history
                 (map (lambda (edit) (get-or (fst edit) -1 (last history))) edits)
                 (all? (lambda (m) (= m (list->map (shuffle (map->list m))))) history))))""")
    chance = random.Random(0)
    for removals in (0.2, 0.5, 0.8):
        edits = [(chance.choice(KEYS[key_type]), -1 if chance.random() < removals else n) for n in range(300)]
        wanted = [{}]
        for key, value in edits:
            wanted.append({k: v for k, v in (wanted[-1] | {key: value}).items() if v >= 0})
        assert edit(edits) == (wanted[1:], [wanted[-1].get(key, -1) for key, _ in edits], True)


@pytest.mark.parametrize("key_type", KEYS)
def test_set_algebra_agrees_with_python(bench, key_type):
    algebra = bench.function(f"""
      (lambda ((a (Set {key_type})) b)
        (tuple (union a b) (intersection a b) (difference a b) (subset? a b) (= (union a b) (union b a))))""")
    chance = random.Random(0)
    for _ in range(60):
        a, b = (set(chance.choices(KEYS[key_type], k=chance.choice([0, 1, 3, 40, 300]))) for _ in "ab")
        assert algebra(a, b) == (a | b, a & b, a - b, a <= b, True)


def sorted_parts(value):
    """The order that the manual gives: the smaller table first, and then by sorted items."""
    if isinstance(value, frozenset | dict):
        return len(value), sorted(map(sorted_parts, value.items() if isinstance(value, dict) else value))
    return [*map(sorted_parts, value)] if isinstance(value, list | tuple) else value


def small_set(chance):
    return frozenset(chance.sample(range(-2, 2), chance.randint(1, 2)))


@pytest.mark.parametrize(
    ("term", "make"),
    [
        ("(Set Int)", lambda chance: frozenset(chance.sample(range(-20, 20), 37))),
        ("(Set (Set Int))", lambda chance: frozenset(small_set(chance) for _ in range(3))),
        (
            "(Map String (Set Int))",
            lambda chance: {key: small_set(chance) for key in chance.sample("abc", 2)},
        ),
        (
            "(List (Tuple (Set Int) Int))",
            lambda chance: [(frozenset([1]), chance.randrange(3)), (small_set(chance), 0)],
        ),
    ],
)
def test_tables_are_ordered_by_size_and_then_by_their_sorted_items(bench, term, make):
    values = [make(random.Random(seed)) for seed in range(60)]
    assert bench.function(f"(lambda ((xs (List {term}))) (sort xs))")(values) == sorted(
        values, key=sorted_parts
    )


def test_more_distinct_keys_than_are_usual(bench):
    assert bench.value("(set-size (list->set (concat (repeat 9 0) (range 0 1100000))))") == 1100000


def test_merging_agrees_with_python(bench):
    merge = bench.function("(lambda ((a (Map Int Int)) b) (tuple (merge a b) (merge-with - a b)))")
    chance = random.Random(0)
    for _ in range(40):
        a, b = ({chance.randrange(30): n for n in range(chance.choice([0, 2, 30]))} for _ in "ab")
        assert merge(a, b) == (a | b, a | {key: a[key] - n if key in a else n for key, n in b.items()})


def test_zeros_are_one_key_and_so_are_nans(bench):
    assert bench.value("(vals (frequencies [0.0 -0.0 +nan.0 (sqrt -1) 1]))") == [2, 1, 2]


def test_a_table_survives_collections_while_it_is_built(bench):
    groups = bench.value("(group-by (lambda (n) (show (mod n 1000))) (range 0 100000))")
    assert groups == {str(key): list(range(key, 100000, 1000)) for key in range(1000)}


def test_python_sees_keys_that_it_can_hash_and_in_order(bench):
    assert bench.value('(list->set [(tuple [1] (vector 2) (frequencies "aa"))])') == {
        ((1,), (2.0,), (("a", 2),))
    }
    assert list(bench.value("(frequencies (reverse (range 0 50)))")) == list(range(50))
