"""Bottom-up enumeration under observational equivalence.

Python uses a `bank`, grown over a `context` with a `compiled_grammar`. Its arrays are in `layout`, and its
kernels in `bottom_up`, `entries`, `lambdas` and `queries`.
"""
