"""python benchmarks/concepts paper | accuracy --data DIR | tables HALF | systems HALF | scale"""

import argparse
from pathlib import Path

import accuracy
import paper
import scale
import systems
import tables


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parts = parser.add_subparsers(dest="part", required=True)
    runs = parts.add_parser("paper", help=paper.__doc__)
    runs.add_argument("--runs", type=int, default=30)
    runs.add_argument("--figure", type=Path, help="also draw Figure 3 in this image file")
    scores = parts.add_parser("accuracy", help=accuracy.__doc__)
    scores.add_argument("--data", type=Path, required=True, help="the folder that holds steps/ and concepts/")
    scores.add_argument("--seconds", type=float, default=10)
    scores.add_argument("names", nargs="*", metavar="NAME", help="only the rows whose names start so")
    real = parts.add_parser("tables", help=tables.__doc__)
    real.add_argument("half", choices=tables.HALVES)
    real.add_argument("--seconds", type=float, default=5)
    real.add_argument("names", nargs="*", metavar="NAME", help="only the tables whose names start so")
    equations = parts.add_parser("systems", help=systems.__doc__)
    equations.add_argument("half", choices=systems.HALVES)
    equations.add_argument("--draws", type=int, default=3)
    sizes = parts.add_parser("scale", help=scale.__doc__)
    sizes.add_argument("rows", nargs="*", type=int, default=[100_000, 1_000_000])
    options = parser.parse_args()
    if options.part == "paper":
        paper.main(options.runs, options.figure)
    elif options.part == "accuracy":
        accuracy.main(options.data, options.seconds, tuple(options.names) or ("",))
    elif options.part == "tables":
        tables.main(options.half, options.seconds, tuple(options.names) or ("",))
    elif options.part == "systems":
        systems.main(options.half, options.draws)
    else:
        scale.main(options.rows)


main()
