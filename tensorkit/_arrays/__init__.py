"""Arithmetic on dense arrays that have been checked. It chooses between NumPy and a kernel."""
