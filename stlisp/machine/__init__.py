"""Implements the one register machine: memory, primitives, the loop, and Python values in and out."""
