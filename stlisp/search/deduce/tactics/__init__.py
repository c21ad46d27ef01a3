"""Searches for what no inverse can see in the rows. They are tried in the order of these imports."""

from stlisp.search.deduce.tactics import cases, decision_lists, radices, series, totals  # noqa: F401
