"""The models that solvers return."""

from tensorkit.models.base import Model
from tensorkit.models.cp import CPModel
from tensorkit.models.tucker import TuckerModel

__all__ = ["CPModel", "Model", "TuckerModel"]
