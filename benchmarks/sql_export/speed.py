"""Times the export through each interface, and the exported functions in a query, in seconds of CPU."""

import contextlib
import io
import resource
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import stlisp
from stlisp.repl.shell import Shell

QUERIED = """
(define (decision (x Float) (n Int)) (if (and (> x 0.5) (< n 40000)) "grant" "refuse"))
(define (formula (x Float) (n Int)) (* 2 pi (sqrt (/ x (+ 9.81 (int->float n))))))
(define (surname (name String)) (string-upcase (last (words name))))
(define (iso (day String)) (format-date "%F" (unwrap (parse-date "%d/%m/%Y" day))))
(define (price (amount String)) (format-number "#,##0.00" (unwrap (parse-number #\\. amount))))
"""
CALLS = "decision(x, n)", "formula(x, n)", "surname(name)", "iso(day)", "price(amount)"
TABLE = """CREATE TABLE timed AS SELECT n, CAST(n % 97 AS DOUBLE PRECISION) / 97 AS x, 'Ann Lee' || n AS name,
    1 + n % 28 || '/3/2021' AS day, '$' || n || '.5' AS amount FROM generate_series(1, {}) AS t(n)"""


def programs(size):
    clauses = " ".join(f"((and (> x {n}.5) (< n {n})) {n})" for n in range(size))
    terms = " ".join(f"(* {n}.25 (sin (+ x {n})))" for n in range(size))
    yield f"A rule of {size} clauses", f"(define (f (x Float) (n Int)) (cond {clauses} (else 0)))"
    yield f"A formula of {size} terms", f"(define (f (x Float)) (+ {terms}))"
    steps = (f'(define (g{n} (s String)) (nth-field {n} "," (trim s)))' for n in range(size))
    calls = " ".join(f"(g{n} s)" for n in range(size))
    yield f"{size} functions of text", f"{' '.join(steps)} (define (f (s String)) (concat {calls}))"


def _timed(action, clock=time.process_time):
    start = clock()
    action()
    return f"{clock() - start:.2f}"


def _children():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def _export_times(program, target):
    command = [sys.executable, "-m", "stlisp", "export", "-", "--to", target, "f"]
    session, shell = stlisp.Session(), Shell()
    session.eval(program)
    session["f"].export(target)  # the first export of a process reads the restated library
    with contextlib.redirect_stdout(io.StringIO()):
        shell.submit(program)
        in_repl = _timed(lambda: shell.submit(f":export {target} f"))
    by_command = _timed(
        lambda: subprocess.run(command, input=program, text=True, check=True, capture_output=True), _children
    )
    return f"command {by_command}, REPL {in_repl}, Python {_timed(lambda: session['f'].export(target))}"


def _clock(database):
    """PostgreSQL's is that of its process, which must be on this computer."""
    if database.target == "duckdb":
        return time.process_time
    path = Path(f"/proc/{database.connection.info.backend_pid}/schedstat")
    return lambda: int(path.read_text().split()[0]) / 1e9


def measure(_, databases):
    session = stlisp.Session()
    session.eval(QUERIED)
    for database in databases:
        for size in 30, 300:
            for title, program in programs(size):
                print(f"{database.target}: {title}: {_export_times(program, database.target)}")
        for call in CALLS:
            database.run(session[call.partition("(")[0]].export(database.target))
        for rows in 10_000, 100_000:
            database.run(f"DROP TABLE IF EXISTS timed; {TABLE.format(rows)}")
            for call in CALLS:
                seconds = _timed(partial(database.run, f"SELECT max({call}) FROM timed"), _clock(database))
                print(f"{database.target}: {call} on {rows:,} rows: {seconds}")
