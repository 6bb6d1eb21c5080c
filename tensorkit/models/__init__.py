"""The models that solvers return."""

from tensorkit.models.base import Model
from tensorkit.models.blend import BlendModel, GridModel, SquaredModel
from tensorkit.models.cp import CPModel
from tensorkit.models.factor import FactorModel
from tensorkit.models.neighbours import NeighbourModel
from tensorkit.models.posterior import GaussianModel, SampledModel
from tensorkit.models.predictor import NewSlices, Predictor
from tensorkit.models.tucker import TuckerModel

__all__ = [
    "BlendModel",
    "CPModel",
    "FactorModel",
    "GaussianModel",
    "GridModel",
    "Model",
    "NeighbourModel",
    "NewSlices",
    "Predictor",
    "SampledModel",
    "SquaredModel",
    "TuckerModel",
]
