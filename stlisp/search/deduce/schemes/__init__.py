"""Learns the usual loops and recursions, whose steps the examples do not show, by running them.

`loops` and `structural` draft schemes for a signature: whole bodies with holes. `choices` lists what a hole
may hold, and `programs` runs a scheme with many fillings at once. `filling` fills one hole after another.
"""
