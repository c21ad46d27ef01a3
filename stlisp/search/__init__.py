"""Holds everything behind `evolve`."""
