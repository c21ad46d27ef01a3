"""Advances islands on threads, or on a Dask cluster."""
