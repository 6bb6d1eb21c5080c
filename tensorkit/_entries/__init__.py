"""Arithmetic on checked lists of entries: an (n, ndim) array of indices, and n values."""
