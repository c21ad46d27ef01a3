"""What the learners of classes share: the conditions that a type and its data give rise to.

`selectors` derives blocks with holes from a type. `levels` runs them on the machine, once, to get a column
for each part of the rows and of the items of their lists. `conditions` compares those columns, and keeps each
truth as a bit set. `wording` writes a condition as source.
"""
