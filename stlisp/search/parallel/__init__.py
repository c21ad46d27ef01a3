"""Where islands are advanced: on threads, or on a Dask cluster."""
