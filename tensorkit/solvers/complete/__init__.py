"""The best prediction of the unknown entries, by a blend of whatever predicts held-out ones."""

from tensorkit.solvers.complete.front import complete

__all__ = ["complete"]
