"""How the stochastic optimizers choose their cells."""

from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy as np

from tensorkit._checks import as_choice, as_integer
from tensorkit.data import Data
from tensorkit.solvers.gradient.samples import KINDS, Sampler, usual_counts


class Samplers(Enum):
    UNIFORM = "uniform"
    SEMISTRATIFIED = "semi-stratified"
    STRATIFIED = "stratified"


@dataclass
class StratifiedCount:
    num_zeros: int
    num_nonzeros: int


@dataclass
class GCPSampler:
    """The kind and size of the sample for the loss, and of those for the gradients.

    A size is a number, a pair of nonzeros and zeros, or a `StratifiedCount`. `data` and
    `over_sample_rate` change no result: cells are drawn until there are enough.
    """

    data: Any = None
    function_sampler: Any = None
    function_samples: Any = None
    gradient_sampler: Any = None
    gradient_samples: Any = None
    max_iters: int = 1000
    over_sample_rate: float = 1.1

    def for_data(self, data: Data) -> tuple[Sampler, Sampler]:
        return (
            _sampler(data, self.function_sampler, self.function_samples, None),
            _sampler(data, self.gradient_sampler, self.gradient_samples, self.max_iters),
        )


def _sampler(data: Data, kind: Any, size: Any, n_epochs: int | None) -> Sampler:
    kind = getattr(kind, "value", kind) or ("stratified" if data.is_sparse else "uniform")
    as_choice(kind, "sampler" if n_epochs else "fsampler", KINDS if n_epochs else KINDS[:2])
    if kind != "uniform" and not data.is_sparse:
        raise ValueError(f"The {kind} sampler needs a sparse tensor.")
    if size is None:
        return Sampler(data, kind, *usual_counts(data, kind, n_epochs))
    counts = (
        (size.num_nonzeros, size.num_zeros) if isinstance(size, StratifiedCount) else np.ravel(size)
    )
    stored, zeros = (as_integer(count, "A sample's size") for count in (counts[0], counts[-1]))
    return Sampler(data, kind, stored, zeros * (kind != "uniform" or len(counts) > 1))
