"""Top-down deduction from examples.

`specs` says what an expression must give. The `inverses` and `tactics`, which `rules` declares, turn a `goal`
into `terms` with holes, and the `solver` fills those. `schemes` are loops and recursions, for `filling`.
`deduction` runs all that in rounds, as a strategy.
"""
