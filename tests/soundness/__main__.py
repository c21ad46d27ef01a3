"""Runs generated programs on the machine, and compares what they do with what the oracle says.

    python tests/soundness FIRST-SEED COUNT

With STLISP_CHECKED=1 the machine checks every access and collects at every allocation. With
STLISP_NATIVE=always it runs every routine as native code.
"""

import argparse
import io
import random
import sys
import tempfile
from pathlib import Path

from generator import Generator
from oracle import Oracle, text
from vocabulary import PRELUDE, UnsuitableError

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


def source_of(forms):
    return "\n".join(map(text, [("import", literal_text(str(PRELUDE))), *forms]))


def imported(definitions, path):
    path.write_text(source_of(definitions), encoding="utf-8")
    return [("import", literal_text(str(path)))]


def run(seeds, folder):
    """How many programs were compared, and how many of those disagreed."""
    compared = failed = 0
    for seed in seeds:
        definitions, prints = Generator(random.Random(seed), f"p{seed}").program()
        try:
            wanted = Oracle().run([*definitions, *prints])
        except UnsuitableError:
            continue
        if compared % PROGRAMS_PER_SESSION == 0:
            session = Session(output=io.StringIO())
        compared += 1
        first = definitions if seed % IMPORTING else imported(definitions, Path(folder, f"{seed}.stl"))
        if report := disagreement(session, source_of([*first, *prints]), *wanted):
            failed += 1
            print(f"; seed {seed}\n{source_of([*definitions, *prints])}\n{report}\n", flush=True)
    return compared, failed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("first", type=int)
    parser.add_argument("count", type=int)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        compared, failed = run(range(options.first, options.first + options.count), folder)
    print(f"{compared} programs compared, {failed} disagreed")
    sys.exit(bool(failed))
