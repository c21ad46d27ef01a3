"""Implements `stlisp fill`, which completes a column of a CSV file from the cells that it already has.

`learning` finds the function, and `filling` decides which of its results to write. They know only texts.
`command` reads and writes the files, and `dialogue` does the talking.
"""

from stlisp.fill.options import parse


def main(arguments: list[str]) -> int:
    options = parse(arguments)
    if options is not None:
        from stlisp.fill.command import fill_file

        fill_file(options)
    return 0
