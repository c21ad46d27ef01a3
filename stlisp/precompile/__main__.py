"""Runs as a process that `machine.compilers` starts.

python -m stlisp.precompile beside PURPOSE    compiles what goes with that purpose, on all cores but one
python -m stlisp.precompile only NAME ...     compiles those of these parts that no other process has taken
"""

import gc
import os
import sys

from filelock import FileLock

from stlisp.background import end_with_parent
from stlisp.files import cache_folder
from stlisp.machine import compilers

_ALLOCATIONS_BETWEEN_COLLECTIONS = 200_000


def _compile(mode: str, names: list[str]) -> None:
    from stlisp.precompile import sharing
    from stlisp.precompile.parts import all_parts

    limit = sharing.most_compilers()
    os.environ[compilers.MOST] = "1"  # or each part that is compiled here would enlist more processes
    if mode == "only":
        sharing.share([all_parts()[name] for name in names], 1)
    elif limit > 1:
        sharing.share(sharing.companions(*names), limit - 1)


def main() -> None:
    mode, *names = sys.argv[1:]
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    end_with_parent()
    if mode == "only":
        _compile(mode, names)
    else:  # of several first runs that share a cache, such as a cluster's workers, only one gets help
        with FileLock(cache_folder() / "compilers.lock", blocking=False, fallback_to_soft=False):
            _compile(mode, names)
    os._exit(0)  # Numba makes Python's teardown slow


if __name__ == "__main__":
    main()
