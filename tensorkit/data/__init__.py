"""What a solver may ask of data, and each kind of data's way of answering."""

from tensorkit.data.complete import CompleteData
from tensorkit.data.convert import (
    as_complete_data,
    as_data,
    as_data_in_memory,
    as_ratings,
    as_real_data,
    require_complete,
    require_real,
)
from tensorkit.data.protocol import CPProblem, Data, Estimate, TuckerProblem

__all__ = [
    "CPProblem",
    "CompleteData",
    "Data",
    "Estimate",
    "TuckerProblem",
    "as_complete_data",
    "as_data",
    "as_data_in_memory",
    "as_ratings",
    "as_real_data",
    "require_complete",
    "require_real",
]
