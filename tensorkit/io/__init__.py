"""Reading and writing files."""

from tensorkit.io.formats import load, save

__all__ = ["load", "save"]
