"""stlisp from Python.

Whatever Python adds to a session, be it a class, a value, a function or an `evolve`, is turned into ordinary
source and goes through the checker. Values cross in `inward`, which checks them, and `outward`.
"""
