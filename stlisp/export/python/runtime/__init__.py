"""Holds the helpers that exported modules may need. Each module gets a copy of those that it reaches.

These files are read as text, and never imported. A helper exists only where Python's own function would give
another value or another error than the machine's. Docstrings are copied, and comments are not.
"""

# In the order of an exported module, in which a definition needs only those before it.
PARTS = (
    "types",
    "errors",
    "ordering",
    "arithmetic",
    "text",
    "regexes",
    "dates",
    "randomness",
    "matrices",
    "files",
    "data_writing",
    "data_reading",
    "checks",
)
