"""Runs one `evolve`: starts its strategy, keeps the time, and finishes or refuses the result."""
