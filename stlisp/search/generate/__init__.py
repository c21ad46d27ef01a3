"""Makes up values of a type, and shrinks them. Nothing here needs a search, or a machine."""
