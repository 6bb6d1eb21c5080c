"""Inputs, and references that owe nothing to tensorkit."""

import os
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import strategies as st

ROOT = Path(__file__).parents[1]
LETTERS = "abcdefgh"
DTYPES = [np.float64, np.float32, np.complex128, np.complex64]
LAYOUTS = ["C", "F", "permuted", "strided", "read-only", "byte-swapped"]

seeds = st.integers(0, 2**32)
dtypes = st.sampled_from(DTYPES)
layouts = st.sampled_from(LAYOUTS)
small_shapes = st.lists(st.integers(1, 5), min_size=2, max_size=6).map(tuple)
# Large enough to reach the kernels and their threads.
large_shapes = st.one_of(
    st.tuples(*[st.integers(200, 600)] * 2),
    st.tuples(*[st.integers(33, 75)] * 3),
    st.tuples(*[st.integers(13, 24)] * 4),
    st.permutations([2, 3, 20_011]).map(tuple),
    st.permutations([1, 3, 151, 260]).map(tuple),
)
shapes = st.one_of(small_shapes, large_shapes)


def normal(rng, shape, dtype=np.float64):
    x = rng.standard_normal(shape)
    if np.dtype(dtype).kind == "c":
        x = x + 1j * rng.standard_normal(shape)
    return x.astype(dtype)


def laid_out(x, layout):
    """The same entries, lying differently in memory."""
    if layout == "permuted":
        return np.moveaxis(np.moveaxis(x, 0, -1).copy(), -1, 0)
    if layout == "strided":
        return np.repeat(x[::-1], 2, axis=-1)[::-1, ..., ::2]
    if layout == "byte-swapped":
        return x.astype(x.dtype.newbyteorder())
    x = np.array(x, order="F" if layout == "F" else "C")
    x.flags.writeable = layout != "read-only"
    return x


def assert_close(actual, expected, tolerance=None):
    """Equal in shape, and in value relative to the largest entry."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert actual.shape == expected.shape
    tolerance = tolerance or 500 * np.finfo(actual.dtype).eps
    assert np.abs(actual - expected).max() <= tolerance * np.abs(expected).max()


def cp_dense(weights, factors):
    modes = LETTERS[: len(factors)]
    inputs = ",".join(f"{mode}r" for mode in modes)
    return np.einsum(f"r,{inputs}->{modes}", weights, *factors, optimize=True)


def tucker_dense(core, factors):
    modes = LETTERS[: len(factors)]
    inputs = ",".join(mode + mode.upper() for mode in modes)
    return np.einsum(f"{modes.upper()},{inputs}->{modes}", core, *factors, optimize=True)


def random_cp(rng, shape, rank, dtype=np.float64):
    return rng.uniform(1, 2, rank), [normal(rng, (size, rank), dtype) for size in shape]


def random_tucker(rng, shape, ranks, dtype=np.float64):
    pairs = zip(shape, ranks, strict=True)
    return normal(rng, ranks, dtype), [np.linalg.qr(normal(rng, pair, dtype))[0] for pair in pairs]


def unfolding(x, mode):
    return np.moveaxis(x, mode, 0).reshape(x.shape[mode], -1)


def error_on_known(x, fitted):
    known = ~np.isnan(x)
    difference = x[known].astype(np.complex128) - fitted[known]
    return np.linalg.norm(difference) / np.linalg.norm(x[known].astype(np.complex128))


def with_holes(rng, x, known):
    return np.where(rng.random(x.shape) < known, x, np.nan)


def shared_file(name):
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"{name} is outside data, expected in ../shared/data")
    return path


def run_python(code, **environment):
    """What a fresh interpreter prints."""
    done = subprocess.run(
        [sys.executable, "-c", code],
        capture_output=True,
        text=True,
        cwd=ROOT,
        env=os.environ | environment,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def standard_inputs():
    """A random tensor, an exact one of rank 2, noise of that one's norm, and one of rank 1."""
    rng = np.random.default_rng(7)
    low = cp_dense(np.ones(2), [rng.uniform(0.1, 1, (size, 2)) ** 2 for size in (6, 7, 8)])
    noise = normal(rng, low.shape)
    one = np.einsum("i,j,k->ijk", [3.0, 4.0], [1.0, 2.0, 2.0], [0.0, 2.0])
    arrays = normal(rng, (4, 5, 6)), low, noise * np.linalg.norm(low) / np.linalg.norm(noise), one
    return [laid_out(array, "read-only") for array in arrays]


X, LOW, NOISE, ONE = standard_inputs()


def skewed_entries(rng, shape, n_entries, dtype=np.float64):
    """Indices, some repeated, of which a few rows hold most; and values."""
    indices = np.stack([(size * rng.random(n_entries) ** 3).astype(int) for size in shape], axis=1)
    return indices, normal(rng, n_entries, dtype)


def summed(indices, values, shape):
    dense = np.zeros(shape, values.dtype)
    np.add.at(dense, tuple(indices.T), values)
    return dense


def peak_bytes(call):
    call()  # Compiling takes memory of its own.
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak
