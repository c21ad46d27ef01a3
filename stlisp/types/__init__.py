"""Datums to typed trees: types, inference and match checking."""
