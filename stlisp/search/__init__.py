"""Everything behind `evolve`."""
