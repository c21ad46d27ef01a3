"""Times an export through each interface, small and at ten times the size, in seconds of CPU."""

import io
import os
import subprocess
import sys
from contextlib import redirect_stdout

import stlisp
from stlisp.repl.shell import Shell

FUNCTION = """
(define (f{n} (xs (List Int)) (s String)) -> String
  (let ((total (sum (filter odd? (map (lambda (x) (* x {n})) xs)))))
    (cond ((> total 100) (join ", " (map string-upcase (words s))))
          ((empty? xs) (f{before} [total] s))
          (else (concat s ": " (show total))))))"""
PROGRAMS = {
    "functions": lambda size: (
        "".join(FUNCTION.format(n=n, before=max(n - 1, 0)) for n in range(size))
        + f"(define (main) (f{size - 1} [] (show 1)))"
    ),
    "clauses of a cond": lambda size: (
        "(define (main (x Int)) (cond "
        + " ".join(f"((= (mod x {n + 2}) 1) {n})" for n in range(size))
        + " (else 0)))"
    ),
    "numbers of a variable": lambda size: f"(define xs (repeatedly {size} random)) (define (main) (sum xs))",
}
SIZES = {"functions": 20, "clauses of a cond": 100, "numbers of a variable": 2000}


def seconds(work):
    before = os.times()
    work()
    return sum(os.times()[:4]) - sum(before[:4])


def command(*arguments, text):
    subprocess.run(
        [sys.executable, "-m", "stlisp", *arguments], input=text, text=True, check=True, capture_output=True
    )


def in_the_repl(text):
    shell = Shell()
    with redirect_stdout(io.StringIO()):
        assert shell.submit(text)
        return seconds(lambda: shell.submit(":export python main") or sys.exit("the export failed"))


def report():
    print("| Program | Running it | `stlisp export` | `:export` | `Function.export` |\n|---|---|---|---|---|")
    in_the_repl("(define (main) 1)")  # loads the exporter
    for title, write in PROGRAMS.items():
        for size in (SIZES[title], 10 * SIZES[title]):
            text, session = write(size), stlisp.Session()
            session.eval(text)
            times = [
                seconds(lambda text=text: command("-", text=text)),
                seconds(lambda text=text: command("export", "-", "--to", "python", "main", text=text)),
                in_the_repl(text),
                seconds(session["main"].export),
            ]
            print(f"| {size:,} {title} | " + " | ".join(f"{each:.2f}" for each in times) + " |", flush=True)
