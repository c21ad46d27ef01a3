"""Many values at once cross into and out of the machine as each does alone."""

import pytest

from stlisp.machine.bulk import FEWEST_IN_BULK, Records, decode_all, encode_all
from stlisp.session import Session
from stlisp.syntax.reader import as_source

TYPES = """
(define-type Tree Leaf (Node Tree Int Tree))
(define-type Wrapped (Wrapped Float))
(define-record Nothing)
(define-record Point (x Int) (name String))
"""


@pytest.mark.parametrize(
    "items",
    [
        "(tuple -1 0.5 true #\\é) (tuple 2 +inf.0 false #\\a)",
        '(Point 1 "") (Point 2 "né")',
        '"" "né😀" "a"',
        "[0.5 -1.0] [] [2.0]",
        '[["a" ""] []] [] [["né"]]',
        "(Some (Some 1.5)) None (Some None)",
        "Leaf (Node (Node Leaf 1 Leaf) 2 Leaf)",
        "(tuple (Wrapped 1.0) (Nothing) [[1] []])",
        '(tuple (list->set [1 2]) (list->map [(tuple "a" 1)]))',
    ],
)
def test_many_values_cross_as_each_does_alone(items):
    session = Session()
    result = session.execute(as_source(f"{TYPES} (cycle {FEWEST_IN_BULK} [{items}])", "test"))
    runtime, (term,) = session.compiler.runtime, result.type.arguments
    decode = runtime.codecs[term].decode
    values = list(map(decode, runtime.items(result.pinned.word)))
    words = encode_all(runtime.codecs, term, values)
    assert list(map(decode, words.tolist())) == values == decode_all(runtime.codecs, term, words)


def test_records_are_a_sequence_of_their_rows():
    points = Session().execute(as_source(f'{TYPES} [(Point 1 "a") (Point 2 "b")]', "test")).value()
    records = Records(points[0].variant, [[1, 2], ["a", "b"]], 2)
    assert (list(records), records[-1], list(records[:1])) == (points, points[1], points[:1])
