"""Setting known entries aside, for a solver to judge its own choices on."""

from typing import NamedTuple

import numpy as np

from tensorkit._types import Array

_PARTS = 10
# More would cost time and sharpen no choice.
_MOST = 200_000


class Entries(NamedTuple):
    indices: Array
    values: Array


class Split(NamedTuple):
    """The entries to fit and those to judge on, each in the order given."""

    kept: Entries
    held: Entries


def folds(
    indices: Array, values: Array, rng: "np.random.Generator", enough: int = 1, most: int = 1
) -> list[Split]:
    """Splits that each hold out another tenth, until there are `most` or `enough` entries are held.

    A single entry gives no split.
    """
    n = len(values)
    size = min(max(n // _PARTS, 1), _MOST)
    count = min(-(-enough // size), most, n // size) * (n > 1)
    splits = []
    for chosen in rng.choice(n, (count, size), replace=False):
        held = np.zeros(n, bool)
        held[chosen] = True
        splits.append(
            Split(*(Entries(indices.compress(s, axis=0), values[s]) for s in (~held, held)))
        )
    return splits
