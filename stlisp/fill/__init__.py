"""Implements `stlisp fill`, which completes a column of a CSV file from the cells that it already has.

`learning` finds the function, and `filling` decides which of its results to write. They know only texts.
`command` reads and writes the files, and `dialogue` does the talking.
"""

from stlisp.fill.options import parse


def main(arguments: list[str]) -> int:
    options = parse(arguments)
    from stlisp.fill.command import fill_file  # only now, so that help and mistakes are answered at once

    fill_file(options)
    return 0
