"""Python's interface to stlisp.

Whatever Python adds to a session, be it a class, a value, a function or an `evolve`, is turned into ordinary
source and goes through the checker. `from_python` and `to_python` marshal values, `foreign` lets the machine
call Python, and `pickling` moves a function between sessions.
"""
