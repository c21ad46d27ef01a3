"""What the search's compiled code shares: arrays, random numbers, and a clock that ignores compiling."""
