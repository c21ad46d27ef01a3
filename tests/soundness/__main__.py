"""Runs generated programs on the machine, and compares what they do with what the oracle says.

    python tests/soundness FIRST-SEED COUNT [--export [FOLDER]]

With --export, each is also exported to Python and run there. The modules are kept in FOLDER.
With STLISP_CHECKED=1 the machine checks every access and collects at every allocation. With
STLISP_NATIVE=always it runs every routine as native code.
"""

import argparse
import gc
import io
import random
import sys
import tempfile
from pathlib import Path

from exported import EXACT, error_name, loaded, module_text, outcome
from generator import Generator
from oracle import Oracle
from vocabulary import PRELUDE, UnsuitableError, text

from stlisp.diagnostics import Error, Stage
from stlisp.session import Session
from stlisp.syntax.printer import literal_text
from stlisp.syntax.reader import as_source

PROGRAMS_PER_SESSION = 50
IMPORTING = 4  # one program in so many has its definitions in another file


def disagreement(session, source, wanted_output, wanted_error):
    session.world.output.seek(0)
    session.world.output.truncate()
    try:
        session.execute(as_source(source, "generated.stl"))
    except Error as error:
        first = error.diagnostics[0]
        if first.stage is not Stage.RUN or not wanted_error or wanted_error not in str(error):
            return f"expected {wanted_error or 'no error'}, but got\n{error}"
    else:
        if wanted_error:
            return f"expected {wanted_error}, but got no error"
    output = session.world.output.getvalue()
    return None if output == wanted_output else f"expected {wanted_output!r}, but got {output!r}"


def export_disagreement(session, definitions, prints, path, wanted_output, wanted_error):
    source = source_of([*definitions, ("define", ("main",), *prints)])
    module = module_text(session, source + EXACT * (wanted_error == "Integer-Overflow"))
    path.write_text(module, encoding="utf-8")
    output, _, error = outcome(lambda: loaded(module).main())
    if output == wanted_output and (error_name(error) == wanted_error if wanted_error else error is None):
        return None
    return f"expected {wanted_output!r} and {wanted_error}, but {path.name} gave {output!r} and {error!r}"


def source_of(forms):
    return "\n".join(map(text, [("import", literal_text(str(PRELUDE))), *forms]))


def imported(definitions, path):
    path.write_text(source_of(definitions), encoding="utf-8")
    return [("import", literal_text(str(path)))]


def run(seeds, folder, modules):
    """How many programs were compared, and how many of those disagreed."""
    compared = failed = 0
    for seed in seeds:
        definitions, prints = Generator(random.Random(seed), f"p{seed}").program()
        try:
            wanted = Oracle().run([*definitions, *prints])
        except UnsuitableError:
            continue
        if compared % PROGRAMS_PER_SESSION == 0:
            session, unrun = Session(output=io.StringIO()), Session()
        compared += 1
        first = definitions if seed % IMPORTING else imported(definitions, Path(folder, f"{seed}.stl"))
        report = disagreement(session, source_of([*first, *prints]), *wanted)
        if modules and not report:
            report = export_disagreement(unrun, definitions, prints, Path(modules, f"p{seed}.py"), *wanted)
        if report:
            failed += 1
            print(f"; seed {seed}\n{source_of([*definitions, *prints])}\n{report}\n", flush=True)
    return compared, failed


if __name__ == "__main__":
    gc.set_threshold(500_000)  # as the command does
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("first", type=int)
    parser.add_argument("count", type=int)
    with tempfile.TemporaryDirectory() as folder:
        parser.add_argument("--export", nargs="?", const=folder, metavar="FOLDER")
        options = parser.parse_args()
        compared, failed = run(range(options.first, options.first + options.count), folder, options.export)
    print(f"{compared} programs compared, {failed} disagreed")
    sys.exit(bool(failed))
