"""Weighs the programs that fit the examples, and says how likely the best is to be the one that was meant.

`sampling` picks from the problem's inputs and `probes` makes up others. `reading` runs a fit on those, and
`conduct` measures how it does. `evidence` measures what the examples tell, and `reluctance` what a
correction changes. `judge` turns all that into a choice, a confidence and a question.
"""
