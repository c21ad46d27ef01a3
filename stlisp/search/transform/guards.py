"""Makes the tests that may tell cases apart: of a text's signs, words and size, and of a number's value."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import combinations, pairwise, product

from stlisp.search.grammar.literals import roundest
from stlisp.search.predicates.scales import TOKEN
from stlisp.search.transform.arithmetic import LARGEST, plain
from stlisp.search.transform.meanings import CLASSES
from stlisp.search.transform.operations import STRINGS
from stlisp.search.transform.pool import Node, Pool, cheapest
from stlisp.types.terms import BOOL, FLOAT, INT, STRING

PARTS_TESTED, LISTS_TESTED, ARGUMENTS_COMPARED, MOST_TOKENS = 6, 4, 6, 16

_USUAL_THRESHOLDS = 0, 1, 12, 60, *(10**power for power in range(1, 10))


def guards(
    pool: Pool, delimiters: Sequence[str], numbers: Iterable[Node], read: Sequence[Node]
) -> list[Node]:
    """Returns them cheapest first.

    Besides the arguments, it tests the `numbers`, and compares the numbers and dates that were `read`.
    """
    before, texts = pool.applications, pool.arguments_of(STRING)
    for text in texts:
        _of_tokens(pool, text, delimiters)
    for part in (*texts, *cheapest(pool.of(STRING), len(texts) + PARTS_TESTED)):
        pool.make("(blank? ?)", BOOL, part)
        for value in (each for each, times in Counter(filter(None, part.values)).items() if times > 1):
            pool.make("(= ? $)", BOOL, value, part)
    for first, second in combinations(dict.fromkeys([*pool.arguments[:ARGUMENTS_COMPARED], *read]), 2):
        for name in ("=" if first.type == STRING else "=<>") * (first.type == second.type):
            pool.make(f"({name} ? ?)", BOOL, first, second)
    sizes = [
        pool.make("(length ?)", INT, each) for each in (*texts, *cheapest(pool.of(STRINGS), LISTS_TESTED))
    ]
    for number in dict.fromkeys([*sizes, *pool.arguments_of(INT), *pool.arguments_of(FLOAT), *numbers]):
        _of_number(pool, number)
    pool.spend(pool.applications - before)
    return cheapest(pool.of(BOOL))


def _of_tokens(pool: Pool, text: Node, delimiters: Sequence[str]) -> None:
    counts = Counter(token for value in text.values for token in dict.fromkeys(TOKEN.findall(value)))
    common = [token for token, _ in counts.most_common() if not token.isdecimal()][:MOST_TOKENS]
    for token, name in product(
        dict.fromkeys([*delimiters, *common]), ("starts-with?", "ends-with?", "includes?")
    ):
        pool.make(f"({name} $ ?)", BOOL, token, text)
    for digit, times in Counter(value[0] for value in text.values if value[:1].isdecimal()).items():
        if times > 2 or digit == "0":
            pool.make("(starts-with? $ ?)", BOOL, digit, text)
    for test, template in product(CLASSES, ("(any? {} ?)", "({} (first ?))", "({} (last ?))")):
        pool.make(template.format(test), BOOL, text)


def _of_number(pool: Pool, number: Node) -> None:
    points = sorted({each for each in number.values if each is not None and abs(each) < LARGEST})
    is_whole = number.type == INT
    for below, above in pairwise(points):
        for threshold in (*_USUAL_THRESHOLDS, roundest(below + is_whole, above, is_whole)):
            if below < threshold <= above:
                pool.make("(< ? $)", BOOL, plain(threshold), number)
    for point in points if is_whole else [0] * (0 in points):
        pool.make("(= ? $)", BOOL, point, number)
