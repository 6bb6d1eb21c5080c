"""Data that is never in memory at once: on disk, or spread over Dask's workers."""
