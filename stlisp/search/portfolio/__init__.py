"""Implements the default search: an algorithm portfolio, with a fixed schedule for each kind of problem.

`schedules` says what runs when, `stages` sets up the strategies that it names, and `phases` runs them.
"""
