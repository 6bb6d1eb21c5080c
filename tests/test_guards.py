"""Every kernel, with its arrays flush against pages that kill the process when touched."""

import ctypes
import mmap
import signal
import subprocess
import sys
import threading
import warnings

import numpy as np
import pytest
from numpy.lib.array_utils import byte_bounds

import tensorkit as tk
from tensorkit import _kernels
from tensorkit._arrays import layout, mttkrp, norms, products
from tensorkit._entries import sorting, subspace
from tensorkit._kernels.jit import Kernel
from tensorkit._kernels.registers import REGISTER_BYTES
from tensorkit._kernels.tasks import SharedKernel
from tests.helpers import ROOT, random_cp, random_tucker, with_holes

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")

ROOM, PROT_NONE = 1 << 24, 0
KERNELS = {
    id(kernel): f"{module}.{name}"
    for module in _kernels.__all__
    for name, kernel in vars(getattr(_kernels, module)).items()
    if isinstance(kernel, Kernel) and not name.startswith("_")
}


def fenced_room():
    pages = np.frombuffer(mmap.mmap(-1, 3 * ROOM), np.uint8)
    for fence in pages[:ROOM], pages[-ROOM:]:
        start = ctypes.c_void_p(fence.ctypes.data)
        assert ctypes.CDLL(None).mprotect(start, ctypes.c_size_t(ROOM), PROT_NONE) == 0
    return pages[ROOM:-ROOM]


class Guard:
    """Moves each array of a kernel's call to one end of a room of its own, and back afterwards."""

    def __init__(self):
        self.at_end, self.reached = True, set()
        self._rooms, self._lock = [fenced_room() for _ in range(24)], threading.Lock()
        for kind in Kernel, SharedKernel:
            kind.__call__ = self._around(kind.__call__)

    def _around(self, call):
        def guarded(kernel, *arguments):
            if (name := KERNELS.get(id(kernel))) is None:
                return call(kernel, *arguments)
            with self._lock:
                self.reached.add(name)
                # This kernel is given one plane, and where the others lie from there.
                planes = arguments[1] * arguments[0].itemsize if name == "copy.copy_planes" else [0]
                moved = [self._moved(arguments[0], self._rooms[0], planes)]
                moved += map(self._moved, arguments[1:], self._rooms[1:], strict=False)
                before = [np.copy(argument) for argument in moved]
                result = call(kernel, *moved)
                for argument, new, old in zip(arguments, moved, before, strict=True):
                    if isinstance(new, np.ndarray) and new.tobytes() != old.tobytes():
                        argument[...] = new
                return result

        return guarded

    def _moved(self, array, room, shifts=(0,)):
        if not isinstance(array, np.ndarray):
            return array
        if not array.size:
            return np.ndarray(array.shape, array.dtype, room, ROOM * self.at_end)
        low, high = map(int, np.add(byte_bounds(array), (min(shifts), max(shifts))))
        start = (ROOM - (high - low)) * self.at_end
        assert high - low <= ROOM
        ctypes.memmove(room.ctypes.data + start, low, high - low)
        offset = start + array.ctypes.data - low
        return np.ndarray(array.shape, array.dtype, room, offset, array.strides)


def use_everything(n, dtype):
    """With `n` as the rank, as the last size, and as the remainder of the number of entries."""
    rng, shape, brief = np.random.default_rng(n), (3, n + 1, n), {"tol": 0, "max_iter": 1, "rng": 0}
    x = rng.uniform(1, 2, shape).astype(dtype)
    holey, ranks = with_holes(rng, x, 0.8), (2, n, n)
    holey[0, 0, 0], holey[-1, -1, -1] = np.nan, 1
    large = (40, 40, 40)
    cells = np.append(rng.choice(np.prod(large) - 2, 95 + n, replace=False) + 1, [0, 40**3 - 1])
    entries = np.transpose(np.unravel_index(cells, large)), rng.uniform(1, 2, 97 + n).astype(dtype)
    sparse, observed = tk.SparseTensor(*entries, large), tk.ObservedTensor(*entries, large)
    for data in x, x.T, holey, sparse, observed:
        yield tk.cp_als(data, n, init="random", **brief).relative_error
    for data in x, holey, sparse, observed:
        yield tk.hooi(data, ranks, init="random", **brief).relative_error
    yield tk.hosvd(x, (1, n, 1)).relative_error
    for bases in {}, {1: rng.random((40, n))}:
        gram = subspace.SparseGram(sparse.indices, sparse.values, large, 0, bases)
        yield tk.norm(gram.times(rng.random((gram.size, n))))
    yield tk.norm(tk.unfold(x, 1))
    factors = [factor.astype(dtype) for factor in random_cp(rng, large, n)[1]]
    yield tk.norm(tk.mttkrp(sparse, factors, 2))
    yield tk.inner(sparse, tk.TuckerModel(*random_tucker(rng, large, (n, 2, n), dtype)))
    positive = tk.CPModel(None, [rng.random((size, n)) for size in shape])
    yield tk.cp(x, n, nonnegative=True, init=positive, **brief).relative_error
    yield tk.trace_norm_completion(holey, **brief).relative_error
    if dtype is np.float32:  # The kernels of the others work in double precision.
        return
    for method in "mu", "pdnr", "pqnr":
        yield tk.cp_apr(sparse, n, method=method, **brief).relative_error
    yield tk.cp_opt(observed, n, **brief).relative_error
    column, starts = np.sort(sparse.indices[:, 1]), np.empty(n + 1, np.int64)
    _kernels.sorting.find_starts(column, np.arange(40 - n, 40, dtype=np.int32), starts)
    yield starts.sum()
    unimodal = {2: tk.constraints.Unimodal()}
    yield tk.cp(x, n, constraints=unimodal, init=positive, **brief).relative_error
    ratings = with_holes(rng, rng.uniform(1, 5, (n + 4, n + 3)), 0.8)
    yield tk.matrix_factorization(ratings, n, method="sgd", penalty=1, **brief).relative_error
    yield tk.pmf(ratings, n, **brief).relative_error
    neighbours = tk.grouplens(ratings, k=n).model
    yield tk.norm(neighbours.to_dense())
    yield tk.norm(neighbours._similarities(0, n))
    if n == 1:
        yield tk.cp_opt(x, n, method="adam", **brief).relative_error


def run_guarded():
    warnings.filterwarnings("ignore", "x has no known entry")
    # Small inputs then take the way of large ones.
    products._KERNEL_WORK = products._KERNEL_SIZE = norms._KERNEL_SIZE = mttkrp._TREE_WORK = 0
    layout._TILED_COPY_SIZE = sorting._KERNEL_ENTRIES = 0
    _kernels.tasks._WORK_FOR_A_SECOND_THREAD, _kernels.tasks._WORK_PER_TASK = 0, 20_000
    cases = [
        (n, dtype)
        for dtype in (np.float64, np.float32)
        for n in range(1, 2 * REGISTER_BYTES // np.dtype(dtype).itemsize + 2)
    ]
    plain = [list(use_everything(*case)) for case in cases]
    guard = Guard()
    for case, expected in zip(cases, plain, strict=True):
        for guard.at_end in False, True:
            print(*case, "at the end" if guard.at_end else "at the start", flush=True)
            np.testing.assert_allclose(list(use_everything(*case)), expected, 1e-3, 1e-3, False)
    assert guard.reached == set(KERNELS.values()), set(KERNELS.values()) - guard.reached


def overrun(beyond):
    """Read the only row of a table, and then the one `beyond` it."""
    Guard().at_end = beyond > 0
    for row in 0, beyond:
        _kernels.sampled.values(np.ones((1, 1)), np.full((1, 1), row, np.int32), np.empty(1))
        print("read", row, flush=True)


def in_a_child(call):
    no_core = "import resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0))"
    code = f"{no_core}; from tests.test_guards import *; {call}"
    command = [sys.executable, "-X", "faulthandler", "-c", code]
    return subprocess.run(command, capture_output=True, text=True, cwd=ROOT, timeout=600)


def test_no_kernel_leaves_its_arrays():
    done = in_a_child("run_guarded()")
    assert done.returncode == 0, done.stdout[-100:] + done.stderr


@pytest.mark.parametrize("beyond", [-1, 1])
def test_the_guard_catches_an_overrun_of_one_number(beyond):
    done = in_a_child(f"overrun({beyond})")
    assert done.stdout == "read 0\n"
    assert -done.returncode in (signal.SIGSEGV, signal.SIGBUS)
