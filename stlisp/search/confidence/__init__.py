"""Weighs the programs that fit the examples, and says how likely the best is to be the one that was meant.

`probes` makes new inputs like the examples', `reading` runs a fit on them, and `evidence` measures what the
results tell. `judge` turns all that into a choice, a confidence and a question.
"""
