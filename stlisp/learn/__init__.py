"""Implements `stlisp learn`, which turns a data file into a program that predicts one of its columns."""

from stlisp.learn.options import parse


def main(arguments: list[str]) -> int:
    options = parse(arguments)
    if options is not None:
        from stlisp.learn.command import learn

        learn(options)
    return 0
