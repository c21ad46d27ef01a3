"""Bottom-up enumeration under observational equivalence."""
