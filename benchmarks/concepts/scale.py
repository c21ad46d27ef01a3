"""Loading and learning from a generated table of 30 columns, in which 3% of the labels are wrong."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

SECONDS = 10
COLUMNS = "{:>10}{:>12}{:>16}{:>10}{:>10}"
COLOURS = np.array(["red", "green", "blue", "amber", "grey"])

FIELDS = " ".join([*(f"(f{i} Float) (n{i} Int)" for i in range(10)), *(f"(c{i} Colour)" for i in range(9))])
LOAD = f"""
(define-type Colour Red Green Blue Amber Grey)
(define-type Label Good Bad)
(define-record Row {FIELDS} (label Label))
(for (path (args)) (print (length (the (List Row) (read-data path)))))
"""


def write_table(path: Path, count: int) -> None:
    random = np.random.default_rng(0)
    table = {f"f{i}": random.normal(50, 20, count).round(3) for i in range(10)}
    table |= {f"n{i}": random.integers(0, 100, count) for i in range(10)}
    table |= {f"c{i}": random.choice(COLOURS, count) for i in range(9)}
    first = (table["f1"] > 61.37) & (table["c2"] == "red")
    second = (table["n3"] < 23) & (table["f4"] < 55.5) & (table["c0"] != "blue")
    table["label"] = np.where((first | second) ^ (random.random(count) < 0.03), "good", "bad")
    with path.open("w") as file:
        file.write(",".join(table) + "\n")
        file.writelines(",".join(map(str, row)) + "\n" for row in zip(*table.values(), strict=True))


def stlisp(*arguments: object) -> tuple[str, float, float]:
    """The command's output, CPU seconds, and peak megabytes."""
    command = [sys.executable, "-m", "stlisp", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        output = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return output, usage.ru_utime + usage.ru_stime, megabytes


def main(counts: list[int]) -> None:
    start_up = min(stlisp("-e", LOAD)[1] for _ in range(2))
    print("CPU seconds: of read-data alone, and of the whole learn command")
    print(COLUMNS.format("rows", "read-data", f"learn, {SECONDS} s", "peak MB", "held-out"))
    for count in counts:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "table.csv")
            write_table(path, count)
            loading = stlisp("-e", LOAD, path)[1] - start_up
            program, seconds, peak = stlisp("learn", path, "--target", "label", "--seconds", SECONDS)
        accuracy = re.search(r"held-out +\S+ +(\S+)", program)[1]
        print(
            COLUMNS.format(f"{count:,}", f"{loading:.1f} s", f"{seconds:.1f} s", f"{peak:,.0f}", accuracy),
            flush=True,
        )
