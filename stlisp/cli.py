"""Implements the `stlisp` command. Each way of running imports only what it needs."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NoReturn

from stlisp.diagnostics import Error, Source, Stage
from stlisp.files import cache_folder, reason, write_atomically
from stlisp.terminal import report

DONE, FAILED, REFUSED, INTERRUPTED = 0, 1, 2, 130

HELP = """\
stlisp: a strongly typed Lisp in which a function can be learned instead of written

usage:
  stlisp                             start the REPL, or run standard input if it is not a terminal
  stlisp FILE [ARG ...]              check a program, then run it
  stlisp -e FORMS [ARG ...]          the same for text, and show the last value
  stlisp check FILE ...              check syntax and types only
  stlisp fmt [--check] FILE ...      format files in place, or list those that would change
  stlisp pin FILE ... [-- ARG ...]   run the searches, and write each result into its evolve
  stlisp test PATH ...               run the tests in files and folders; see stlisp test --help
  stlisp learn DATA --target COLUMN  learn a function from a table; see stlisp learn --help
  stlisp learn DATA --ode TIME       learn differential equations from a series
  stlisp fill DATA --target COLUMN   fill a column from the cells that it has; see stlisp fill --help
  stlisp export FILE --to TARGET     print definitions as Python or SQL; see stlisp export --help
  stlisp lsp                         serve an editor, on standard input and output
  stlisp compile                     compile every part now, so that no later run stops to do so
  stlisp --help | --version

A FILE or DATA of - is standard input.
Exit status: 0 done, 1 run-time error, 2 syntax, type or usage error, 130 interrupted."""

_ALLOCATIONS_BETWEEN_COLLECTIONS = 500_000  # imports and checking make many objects and little garbage


def main() -> NoReturn:
    """Runs as the whole process, and ends it without Python's teardown, which Numba makes slow."""
    status = FAILED
    atexit.register(lambda: os._exit(status))  # registered first, so it runs after all other handlers
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy's threads would only spin as it loads
    nowhere = open(os.devnull, "w")  # noqa: SIM115
    sys.stdout, sys.stderr = sys.stdout or nowhere, sys.stderr or nowhere  # either may have been closed
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True)
    status = run(sys.argv[1:])
    os.dup2(nowhere.fileno(), sys.stdout.fileno())  # what could not be written must not fail a second time
    sys.exit(status)


def run(arguments: Sequence[str]) -> int:
    """Does what a command line asks, and gives the exit status."""
    try:
        try:
            return _dispatch(list(arguments))
        finally:
            print(end="", flush=True)
    except Error as error:
        return _fail(error)
    except SystemExit:  # argparse has printed a subcommand's help
        return DONE
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        return DONE  # the reader has all that it wants
    except OSError as error:
        return _fail(Error.at(Stage.RUN, reason(error)))
    except MemoryError:
        return _fail(Error.at(Stage.RUN, "out of memory"))


def _fail(error: Error) -> int:
    with suppress(OSError):
        report(error, sys.stderr)
    return FAILED if error.diagnostics[0].stage is Stage.RUN else REFUSED


def _misuse(message: str) -> Error:
    return Error.at(Stage.USAGE, message, hint="see stlisp --help")


def _dispatch(arguments: list[str]) -> int:
    match arguments:
        case [] if sys.stdin is not None and sys.stdin.isatty():
            from stlisp.repl.editor import converse

            converse()
        case []:
            _execute(_source("-"), [])
        case ["-h" | "--help", *_] | ["check" | "compile" | "fmt" | "lsp" | "pin", "-h" | "--help"]:
            print(HELP)
        case ["-V" | "--version"]:
            print(f"stlisp {version()}")
        case ["-e"]:
            raise _misuse("-e needs the forms to run")
        case ["-e", text, *rest]:
            from stlisp.syntax.reader import as_source

            _execute(as_source(text, "<-e>"), rest, show_last=True)
        case [name, *rest] if name in _SUBCOMMANDS:
            return _SUBCOMMANDS[name](rest)
        case [file, *rest]:
            _execute(_source(file), rest)
    return DONE


def _source(file: str) -> Source:
    from stlisp.syntax.reader import decode, load

    if file == "-":
        return decode(sys.stdin.buffer.read() if sys.stdin else b"", "<stdin>")
    if file.startswith("-"):
        raise _misuse(f"unknown option {file}")
    return load(file)


def _execute(source: Source, arguments: list[str], show_last: bool = False) -> None:
    if not source.text.strip():
        return
    from stlisp.background import in_background
    from stlisp.progress import display
    from stlisp.session import Result, Session
    from stlisp.types.terms import VOID

    session, last = Session(arguments, observer=display()), None
    for outcome in session.run(source, checked=lambda: in_background(session.warm_up).result()):
        last = outcome
    if show_last and isinstance(last, Result) and last.type != VOID:
        print(last.show())


def _for_each(files: Sequence[str], command: str, handle: Callable[[Source], int]) -> int:
    """Handles each file, even after one that fails, and returns the worst status."""
    if not files:
        raise _misuse(f"{command} needs at least one file")
    status = DONE
    for file in files:
        try:
            status = max(status, handle(_source(file)))
        except Error as error:
            status = max(status, _fail(error))
    return status


def _check(files: list[str]) -> int:
    def check_one(source: Source) -> int:
        from stlisp.progress import display
        from stlisp.session import Session

        Session(observer=display()).check(source)
        return DONE

    return _for_each(files, "check", check_one)


def _format(arguments: list[str]) -> int:
    from stlisp.syntax.formatter import format_source

    def rewrite(source: Source) -> int:
        text = format_source(source)
        if source.path is None:
            print(text, end="")
        elif text != source.text:
            write_atomically(source.path, text)
        return DONE

    def compare(source: Source) -> int:
        if format_source(source) == source.text:
            return DONE
        print(source.name)
        return FAILED

    files = _without_options([argument for argument in arguments if argument != "--check"])
    return _for_each(files, "fmt", compare if "--check" in arguments else rewrite)


def _pin(arguments: list[str]) -> int:
    from stlisp.pinning import imports_first, pin_file
    from stlisp.progress import display
    from stlisp.session import Session

    cut = arguments.index("--") if "--" in arguments else len(arguments)

    def pin_one(source: Source) -> int:
        output = sys.stdout if source.path else sys.stderr  # the pinned program goes to standard output
        pin_file(source, Session(arguments[cut + 1 :], output, display()))
        return DONE

    return _for_each(imports_first(_without_options(arguments[:cut])), "pin", pin_one)


def _without_options(files: list[str]) -> list[str]:
    """Refuses an unknown option before any file is changed."""
    if unknown := [file for file in files if file.startswith("-") and file != "-"]:
        raise _misuse(f"unknown option {unknown[0]}")
    return files


def _test(arguments: list[str]) -> int:
    from stlisp.testing import main as test

    return test(arguments, _source)


def _learn(arguments: list[str]) -> int:
    from stlisp.learn import main as learn

    return learn(arguments)


def _fill(arguments: list[str]) -> int:
    from stlisp.fill import main as fill

    return fill(arguments)


def _export(arguments: list[str]) -> int:
    from stlisp.exporting import main as export

    return export(arguments, _source)


def _compile(arguments: list[str]) -> int:
    if arguments:
        raise _misuse("compile takes no arguments")
    from stlisp.precompile.sharing import compile_all

    print(f"All {compile_all()} parts are compiled, in {cache_folder()}")
    return DONE


def _serve(arguments: list[str]) -> int:
    if arguments not in ([], ["--stdio"]):  # which VS Code's client may add
        raise _misuse("lsp takes no arguments")
    from stlisp.extras import require

    require("pygls", "pygls", "stlisp lsp")
    from stlisp.lsp.server import serve

    serve(version())
    return DONE


def version() -> str:
    from importlib.metadata import version

    return version("stlisp")


_SUBCOMMANDS: dict[str, Callable[[list[str]], int]] = {
    "check": _check,
    "compile": _compile,
    "fmt": _format,
    "lsp": _serve,
    "pin": _pin,
    "test": _test,
    "learn": _learn,
    "fill": _fill,
    "export": _export,
}
