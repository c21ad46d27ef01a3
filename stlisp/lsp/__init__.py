"""Serves editors by the Language Server Protocol. It checks texts, and runs one only to pin an `evolve`."""
