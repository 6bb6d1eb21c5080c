"""Setting known entries aside, for a solver to judge its own choices on."""

from typing import NamedTuple

import numpy as np

from tensorkit._types import Array

_SHARE = 0.1
# More would cost time and sharpen no choice.
_MOST = 200_000


class Entries(NamedTuple):
    indices: Array
    values: Array


def hold_out(indices: Array, values: Array, rng: "np.random.Generator") -> tuple[Entries, Entries]:
    """The entries to fit and those to judge on, in the order given. The second may be empty."""
    held = np.zeros(len(values), bool)
    held[rng.choice(len(values), min(int(_SHARE * len(values)), _MOST), replace=False)] = True
    kept, aside = (Entries(indices.compress(side, axis=0), values[side]) for side in (~held, held))
    return kept, aside
