"""Compares exported Python with the machine, and checks the modules with Ruff and mypy.

    python benchmarks/export_python corpus     every function of benchmarks/corpus
    python benchmarks/export_python library    every function of the library, at several types
    python benchmarks/export_python timing     how long an export takes
    python benchmarks/export_python kept --keep FOLDER    only checks the modules in a folder

The generated programs are in tests/soundness. Of a sealed task, nothing is shown but that it disagreed, or
the codes of the checkers' rules that it breaks.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path += [
    str(Path(__file__).parents[2] / folder) for folder in ("tests/soundness", "benchmarks/synthesis")
]
import cases
import timing
from agreement import compare
from exported import exported

from stlisp.export.python import RUFF_PASSES
from stlisp.recursion import deep_recursion

CHECKS = (
    ("ruff", "check", "--isolated", "--no-cache", "--output-format=concise"),
    ("mypy", "--strict", "--config-file="),
)
RULE = re.compile(r"(?<=\d: )[A-Z]+\d+|(?<=  \[)[a-z-]+(?=\]$)")  # as Ruff and mypy name one


def finish(folder):
    """Does to a folder of modules what `export` does to each."""
    for command in RUFF_PASSES:
        subprocess.run([*command, folder], check=True)


def complaints(folder, checks=CHECKS):
    """Gives what each checker says, by the module that it is said of."""
    found = {}
    for tool, *arguments in checks:
        done = subprocess.run(
            [sys.executable, "-m", tool, *arguments, "."], cwd=folder, capture_output=True, text=True
        )
        lines = [line for line in done.stdout.splitlines() if ".py:" in line and ": note:" not in line]
        assert bool(lines) == bool(done.returncode), done.stdout + done.stderr
        for line in lines:
            found.setdefault(line.partition(":")[0], []).append(f"{tool}: {line}")
    return found


def report_complaints(folder):
    finish(folder)
    found = complaints(folder).values()
    print(*(line for lines in found for line in lines), sep="\n")
    for tool, *_ in CHECKS:
        print(f"{tool} faults {sum(any(line.startswith(tool) for line in lines) for lines in found)} modules")


def run(chosen, folder, checks):
    counts, files = Counter(), {}
    for number, case in enumerate(chosen):
        file, text = (
            f"{'sealed' if case.is_sealed else 'm'}{number}.py",
            exported(case.session, [case.function]),
        )
        files[file] = case
        (folder / file).write_text(text, encoding="utf-8")
        reports = list(compare(case, text, counts))
        counts["functions"] += 1
        counts["functions with no rows"] += not case.rows
        if reports:
            print(
                "a sealed task disagrees" if case.is_sealed else f"{file}, {case.title}: {reports[0][:600]}"
            )
    finish(folder)
    for file, lines in complaints(folder, checks).items():
        counts["modules with complaints"] += 1
        codes = sorted({code for line in lines for code in RULE.findall(line)})
        print(f"a sealed task breaks {', '.join(codes)}" if files[file].is_sealed else "\n".join(lines))
    return counts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("suite", choices=["corpus", "library", "timing", "kept"])
    parser.add_argument("--rows", type=int, default=40)
    parser.add_argument("--every", type=int, default=1, help="take one case in so many")
    parser.add_argument("--keep", type=Path, help="a folder for the modules")
    parser.add_argument("--no-mypy", action="store_true")
    options = parser.parse_args()
    if options.suite == "timing":
        sys.exit(timing.report())
    if options.suite == "kept":
        sys.exit(report_complaints(options.keep or parser.error("kept needs --keep")))
    with tempfile.TemporaryDirectory() as temporary, deep_recursion():
        chosen = getattr(cases, f"of_the_{options.suite}")(options.rows, options.every)
        counts = run(chosen, options.keep or Path(temporary), CHECKS[: 2 - options.no_mypy])
    print(", ".join(f"{count:,} {what}" for what, count in counts.items()))
    sys.exit(bool(counts["disagreements"] or counts["modules with complaints"]))
