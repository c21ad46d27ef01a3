"""Advances islands on threads, in helper processes, or on a Dask cluster."""
