"""CPython's side of the cases that need more than an expression."""

from collections import defaultdict, deque
from collections.abc import Callable


def group_by(key: Callable[[str], int], items: list[str]) -> dict[int, list[str]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def tally(items: list[str]) -> dict[str, int]:
    counts: dict[str, int] = {}
    for item in items:
        counts[item] = counts.get(item, 0) + 1
    return counts


def discard_all(kept: set[int], items: list[int]) -> None:
    for item in items:
        kept.discard(item)


def histogram(numbers: list[int]) -> None:
    counts = [0] * len(numbers)
    for number in numbers:
        counts[number] += 1


def add_all(items: list[int]) -> None:
    kept = set()
    for item in items:
        kept.add(item)


def assign_all(keys: list[str]) -> None:
    table = {}
    for key in keys:
        table[key] = 0


def pop_all(table: dict[str, int], keys: list[str]) -> None:
    for key in keys:
        table.pop(key, None)


def pushed(items: deque[int], item: int) -> deque[int]:
    items.appendleft(item)
    return items


def appended(items: list[int]) -> None:
    grown = []
    for item in items:
        grown.append(item)


def interposed(separator: int, items: list[int]) -> None:
    spread = [separator] * (2 * len(items) - 1)
    spread[::2] = items


def count_down(number: int) -> None:
    found = []
    while number > 0:
        found.append(number)
        number -= 1


def to_base(base: int, number: int) -> list[int]:
    digits = []
    while number:
        number, digit = divmod(number, base)
        digits.append(digit)
    return digits[::-1] or [0]


def swap_all(cells: list[int], places: list[int]) -> None:
    for place in places:
        cells[0], cells[place] = cells[place], cells[0]


def append_text(path: str, text: str) -> None:
    with open(path, "a", encoding="utf-8") as file:
        file.write(text)
