"""How long a user waits: for the command, the prompt, an answer in the REPL, and `stlisp check`.

python benchmarks/startup.py
python benchmarks/startup.py --cold    with an empty cache of compiled code; about three minutes
"""

import compileall
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import pexpect

import stlisp

STLISP = [sys.executable, "-m", "stlisp"]
FIRST_EXAMPLE = Path(__file__).parents[1] / "examples" / "first.stl"
RUNS = 9
LINES_IN_A_UNIT = 10
UNIT = """\
(define-record Item{n} (name{n} String) (price{n} Float))
(define-type Offer{n} Plain{n} (Discount{n} Float))
(define (cost{n} item offer)
  (match offer
    (Plain{n} (.price{n} item))
    ((Discount{n} share) (* (.price{n} item) (- 1 share)))))
(define (total{n} items)
  (let ((named (filter (lambda (item) (not (empty? (.name{n} item)))) items)))
    (sum (map (lambda (item) (cost{n} item (Discount{n} 0.1))) named))))
(assert (< (total{n} [(Item{n} "tea" {n}.5)]) {n}.5))
"""


def program(lines: int) -> str:
    return "".join(UNIT.format(n=n) for n in range(lines // LINES_IN_A_UNIT))


def command_seconds(command: list[str]) -> tuple[float, float]:
    """By the clock, and of CPU time, which other work on the machine inflates less."""
    before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    after, ended = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    return ended - began, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def repl_seconds(folder: str) -> tuple[float, float]:
    """Until the first prompt; and the median from Enter to the answer, once the machine has loaded."""
    environment = os.environ | {"TERM": "xterm", "XDG_STATE_HOME": folder}
    began = time.perf_counter()
    repl = pexpect.spawn(STLISP[0], STLISP[1:], env=environment)
    repl.delaybeforesend = None
    repl.expect("stlisp>")
    prompt, answers = time.perf_counter() - began, []
    for number in range(RUNS):
        repl.send(f"(sum (map inc [{number} 7000]))")
        time.sleep(0.1)
        began = time.perf_counter()
        repl.send("\r")
        repl.expect(str(7002 + number))
        answers.append(time.perf_counter() - began)
        repl.expect("stlisp>")
    repl.close(force=True)
    return prompt, statistics.median(answers)


def show(what: str, clock: Sequence[float], cpu: Sequence[float] = ()) -> None:
    least_cpu = f"{min(cpu):.3f}" if cpu else ""
    print(f"| {what} | {statistics.median(clock):.3f} | {min(clock):.3f} | {least_cpu} |", flush=True)


def show_command(what: str, command: list[str], runs: int = RUNS) -> None:
    show(what, *zip(*(command_seconds(command) for _ in range(runs)), strict=True))


def cold() -> None:
    print("| Seconds, with an empty cache | On all cores | With `STLISP_COMPILERS=1` |\n|---|---|---|")
    for name, argument in (("examples/first.stl", str(FIRST_EXAMPLE)), ("compile", "compile")):
        seconds = []
        for compilers in ("", "1"):
            with tempfile.TemporaryDirectory() as folder:
                os.environ.update(STLISP_CACHE=folder, STLISP_COMPILERS=compilers)
                seconds.append(command_seconds([*STLISP, argument])[0])
        print(f"| `stlisp {name}` | {seconds[0]:.1f} | {seconds[1]:.1f} |", flush=True)


def main() -> None:
    compileall.compile_dir(Path(stlisp.__file__).parent, quiet=1)  # as installing does
    if "--cold" in sys.argv:
        cold()
        return
    command_seconds([*STLISP, str(FIRST_EXAMPLE)])  # fills the cache of compiled code
    print("| Seconds | Median | Best | Best CPU time |\n|---|---|---|---|")
    show_command("Python importing Numba, for scale", [sys.executable, "-c", "import numba, os; os._exit(0)"])
    show_command("`stlisp -e '(+ 1 2)'`", [*STLISP, "-e", "(+ 1 2)"])
    show_command("`stlisp examples/first.stl`", [*STLISP, str(FIRST_EXAMPLE)])
    with tempfile.TemporaryDirectory() as folder:
        prompts, answers = zip(*(repl_seconds(folder) for _ in range(RUNS)), strict=True)
        show("The first prompt", prompts)
        show("Enter to the answer, for a small form", answers)
        pinned = shutil.copy(Path(__file__).with_name("ten-kinds.stl"), folder)
        command_seconds([*STLISP, "pin", pinned])
        show_command("A pinned file of ten `evolve`s, of as many kinds", [*STLISP, pinned])
        for lines in (5_000, 50_000):
            path = Path(folder, "long.stl")
            path.write_text(program(lines))
            show_command(f"`stlisp check`, {lines:,} lines", [*STLISP, "check", str(path)], runs=3)


if __name__ == "__main__":
    main()
