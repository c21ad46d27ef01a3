"""Top-down deduction from examples.

`specs` says what an expression must give. The `inverses` and `tactics`, which `rules` declares, turn a `goal`
into `terms` with holes, and the `solver` fills those. `schemes` learns loops and recursions.
`deduction` runs all that in rounds, as a strategy.
"""
