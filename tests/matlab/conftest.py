import numpy as np
import pytest


@pytest.fixture(autouse=True)
def _seeded_stream():
    """As in MATLAB, this package draws from the global stream."""
    np.random.seed(0)  # noqa: NPY002
