"""Reading and writing files."""

from tensorkit.io.archive import load, save

__all__ = ["load", "save"]
