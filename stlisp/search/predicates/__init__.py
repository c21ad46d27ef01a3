"""Generates the tests that data suggests, for every search that needs one.

`scales` gives the tests on one column of values, and `bits` holds their truths as bit sets. The rest turns
structured rows into such columns for the learners of classes: `selectors` derives blocks from a type,
`features` runs them on the machine, `conditions` compares the results, and `unparse` writes a condition as
source.
"""
