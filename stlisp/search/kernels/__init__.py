"""Holds what the search's kernels share: arrays, random numbers, and a clock that ignores compiling."""
