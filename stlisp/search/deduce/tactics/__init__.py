"""Searches for what no inverse can see in the rows. Importing a module declares its own."""

from stlisp.search.deduce.tactics import cases, decision_lists, totals

__all__ = ["cases", "decision_lists", "totals"]
