"""python benchmarks/language [PART ...]: stlisp beside CPython, and the memory of a long run."""

import argparse

import library
import memory
import programs

PARTS = ("programs", "library", "memory")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}")
    parser.add_argument("--size", type=int, default=10_000, help="items for each library function")
    parser.add_argument("--only", default="", help="the library cases whose family or form matches")
    parser.add_argument("--seconds", type=float, default=60, help="of the loop that allocates")
    options = parser.parse_args()
    parts = options.parts or PARTS
    if unknown := set(parts) - set(PARTS):
        parser.error(f"no part is called {', '.join(unknown)}")
    if "memory" in parts:  # first, since it reads the peak size of the process
        memory.report(options.seconds)
    if "programs" in parts:
        programs.report()
    if "library" in parts:
        library.report(options.size, options.only)


if __name__ == "__main__":
    main()
