"""python benchmarks/fill_scale.py [ROWS ...]: the whole `stlisp fill` command on generated tables.

Each table has an id, a name, a time and an amount, and five examples. Nearly all its inputs are distinct.
"""

import csv
import random
import string
import sys
import tempfile
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

from concepts.scale import stlisp

EXAMPLES = 5
TARGETS = {
    "names": lambda name, time, amount: f"{name.split()[1]}, {name[0]}.",
    "dates": lambda name, time, amount: f"{time:%Y-%m-%d}",
    "amounts": lambda name, time, amount: f"${amount:,.2f}",
}


def rows(count: int) -> Iterator[tuple[str, datetime, float]]:
    chance = random.Random(0)
    for _ in range(count):
        words = ("".join(chance.choices(string.ascii_lowercase, k=chance.randint(3, 9))) for _ in range(2))
        time = datetime(2015, 1, 1) + timedelta(minutes=chance.randrange(5_000_000))
        yield " ".join(words).title(), time, chance.randrange(10**5, 10**8) / 100


def write_table(path: Path, target: str, count: int) -> list[str]:
    """Gives the cells that the target should have."""
    wanted = []
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "name", "time", "amount", "target"])
        for number, (name, time, amount) in enumerate(rows(count)):
            wanted.append(cell := TARGETS[target](name, time, amount))
            writer.writerow([number, name, f"{time:%d %b %Y %H:%M}", amount, cell * (number < EXAMPLES)])
    return wanted


def main(counts: list[int]) -> None:
    print("| Target | Rows | CPU seconds | Peak MB | Written | Wrong |\n|---" + "|--:" * 5 + "|")
    with tempfile.TemporaryDirectory() as folder:
        for count, target in ((count, target) for count in counts for target in TARGETS):
            wanted = write_table(path := Path(folder, "table.csv"), target, count)
            _, seconds, peak = stlisp("fill", path, "--target", "target", "--output", path)
            with path.open(newline="") as file:
                cells = zip((row["target"] for row in csv.DictReader(file)), wanted, strict=True)
                right = [cell == truth for cell, truth in cells if cell]
            counted = f"{len(right) / count:.1%} | {right.count(False):,}"
            print(f"| {target} | {count:,} | {seconds:.1f} | {peak:,.0f} | {counted} |", flush=True)


if __name__ == "__main__":
    main([*map(int, sys.argv[1:])] or [100_000, 1_000_000])
