"""Writes definitions, with the values that their variables have now, as a program that stands alone.

`save`, `:save` and Python's `Function.save` put that program in a file, and a pickle holds it.
"""
