"""Vector kernels at every remainder size, between guards that show a stray read or write."""

import itertools

import numpy as np
import pytest

from tensorkit import _kernels
from tensorkit._arrays.layout import contiguous_copy
from tests.helpers import DTYPES, assert_close, normal, run_python

GUARD = 64
SIZES = [*range(1, 19), 23, 24, 25, 33, 47, 49, 65]


class Guarded:
    """An array with NaN on both sides: a stray read spreads it, and a stray write removes it."""

    def __init__(self, values):
        self._buffer = np.full(values.size + 2 * GUARD, np.nan, values.dtype)
        self.array = self._buffer[GUARD:-GUARD].reshape(values.shape)
        self.array[...] = values

    def check(self, expected):
        assert np.isnan(self._buffer[:GUARD]).all()
        assert np.isnan(self._buffer[-GUARD:]).all()
        assert_close(self.array, expected)


@pytest.fixture(params=DTYPES)
def draw(request):
    rng = np.random.default_rng(0)
    return lambda *shape: Guarded(normal(rng, shape, request.param) + 3)


def test_matmul(draw):
    for rows, columns in itertools.product(SIZES[:10], [*SIZES, 193]):
        depth = (rows * columns) % 19 + 1
        a, b, out = (
            draw(2, depth, rows).array.mT,
            draw(2, depth, columns).array,
            draw(2, rows, columns),
        )
        for right in (b, b[:1], np.asfortranarray(b), b.mT.copy().mT):
            _kernels.matmul.matmul(a, right, out.array, 1 + rows % 3)
            out.check(np.einsum("bik,bkj->bij", a, right))


def test_matmul_deeper_than_a_panel(draw):
    for a in (draw(1, 700, 3300).array, draw(1, 3300, 700).array.mT):
        b, out = draw(1, 3300, 5).array, draw(1, 700, 5)
        _kernels.matmul.matmul(a, b, out.array, 3)
        out.check(a @ b)


def test_gram(draw):
    for size, rows in itertools.product(SIZES, [1, 7, 9, 200]):
        for x in (draw(3, rows, size).array, draw(3, size, rows).array.mT):
            wide = x.astype(np.promote_types(x.dtype, float))
            parts, out = np.empty((2, size, size), wide.dtype), Guarded(wide[0, :1].repeat(size, 0))
            _kernels.gram.partial_grams(x, parts, 2)
            _kernels.gram.total_gram(parts, out.array)
            out.check(np.einsum("bki,bkj->ij", wide.conj(), wide))


def test_reduce_to_mode_and_khatri_rao(draw):
    for rank, (before, after) in itertools.product(SIZES, [(1, 3), (35, 1), (2, 2)]):
        partial, left, right = draw(before * 5 * after, rank), draw(before, rank), draw(after, rank)
        out = draw(5, rank)
        _kernels.cp.reduce_to_mode(partial.array, left.array, right.array, out.array, 2)
        cube = partial.array.reshape(before, 5, after, rank)
        out.check(np.einsum("ijkr,ir,kr->jr", cube, left.array, right.array))
        out = draw(before * after, rank)
        _kernels.khatri_rao.pair(left.array, right.array, out.array, 2)
        out.check(np.einsum("ir,kr->ikr", left.array, right.array).reshape(-1, rank))


def test_transposing_copy(draw):
    for rows, columns in itertools.product(SIZES, SIZES):
        x = draw(2, rows, columns).array.transpose(2, 0, 1)
        assert np.array_equal(contiguous_copy(x), x)


NARROW_HOST = """
import numpy as np, tensorkit as tk
from tensorkit._kernels.registers import REGISTER_BYTES
x = np.random.default_rng(0).standard_normal((61, 62, 63))
print(REGISTER_BYTES, tk.cp_als(x, 11, tol=0, max_iter=3).relative_error)
"""


def test_kernels_follow_the_vector_width_of_the_host(tmp_path):
    width, error = run_python(
        NARROW_HOST, NUMBA_CPU_NAME="generic", NUMBA_CACHE_DIR=str(tmp_path)
    ).split()
    assert width == "16"
    assert float(error) == pytest.approx(float(run_python(NARROW_HOST).split()[1]), abs=1e-12)
