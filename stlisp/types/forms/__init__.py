"""Holds the handlers of the special forms. Importing this package fills the table in `special`."""

from stlisp.types.forms import binding, control, data, program, testing

__all__ = ["binding", "control", "data", "program", "testing"]
