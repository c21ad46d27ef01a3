"""Implements `stlisp learn`, which turns a data file into a program that predicts one of its columns."""

from stlisp.learn.options import parse


def main(arguments: list[str]) -> int:
    options = parse(arguments)
    from stlisp.learn.command import learn  # only now, so that help and mistakes are answered at once

    learn(options)
    return 0
