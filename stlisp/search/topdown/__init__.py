"""Learns recursions and loops from the top down, in the order of a model of how programmers write them.

A program with open holes is run on the rows, and only a hole that a row reaches is filled, as in Runciman,
Naylor and Lindblad's Lazy SmallCheck (2008). So a branch is sought only once all before it is right.

`rules` says what a node may be, `grammar` lists the rules of one problem, and `tables` puts them in arrays.
`trees` keeps a partial program, `features` describes a hole of it, and `choices` ranks the ways to fill that
under the `model`. `descent` searches from one program, and `search` says which, and for how long. `unparse`
writes what is found, and `termination` sees that it ends.
"""
