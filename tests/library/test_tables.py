"""Sets and maps beside Python's, and their one spelling for each value."""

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
    return [(*a, *b, *c) for a in pairs for b in pairs for c in pairs]


KEYS = {
    "Int": list(range(-40, 40)),
    "String": [f"{n:b}".lstrip("0") for n in range(60)],
    "(List Float)": colliding_keys() + [(float(n),) for n in range(6)],
}


def test_the_colliding_keys_do_collide(bench):
    keys = " ".join(f"[{' '.join(map(repr, key))}]" for key in colliding_keys())
    table, runtime = bench.run(f"(list->set [{keys}])"), bench.session.compiler.runtime
    size, trie = runtime.items(table.pinned.word)
    assert (size, len(runtime.items(trie))) == (8, tries.ENTRY_WORDS)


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
        a, b = (set(chance.choices(KEYS[key_type], k=chance.choice([0, 1, 3, 40]))) for _ in "ab")
        assert algebra(a, b) == (a | b, a & b, a - b, a <= b, True)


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
