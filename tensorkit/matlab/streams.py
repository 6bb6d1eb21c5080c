"""Random numbers: from the global stream, as in MATLAB and pyttb, unless `state` is given."""

from typing import Any

import numpy as np


def stream(state: Any = None) -> Any:
    """`state` is a seed, or what ``numpy.random.get_state()`` gave."""
    if state is None:
        return np.random
    if isinstance(state, int | np.integer):
        return np.random.RandomState(state)
    replay = np.random.RandomState(0)
    try:
        replay.set_state(state)
    except (TypeError, ValueError, LookupError) as error:
        raise TypeError("state must be an integer, or the state of an earlier run.") from error
    return replay


def generator(source: Any) -> np.random.Generator:
    """For the engine, seeded from a stream."""
    return np.random.default_rng(source.randint(2**31 - 1, size=2))
