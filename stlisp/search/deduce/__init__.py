"""Top-down deduction from examples."""
