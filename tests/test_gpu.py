"""PyTorch's and CuPy's arrays, on whichever devices are at hand."""

import numpy as np
import pytest

import tensorkit as tk
from tensorkit._devices import to_host
from tests.helpers import cp_dense, normal, random_cp, with_holes

RNG = np.random.default_rng(0)
X = cp_dense(*random_cp(RNG, (23, 17, 40), 3)) + 0.1 * normal(RNG, (23, 17, 40))
HOLEY = with_holes(RNG, X, 0.8)
FIXED = {"tol": 0, "max_iter": 6, "rng": 0}
RUNS = {
    "cp_als": lambda put: tk.cp_als(put(X), 3, **FIXED),
    "complex": lambda put: tk.cp_als(put(X + 1j * X[::-1]), 3, **FIXED),
    "float32": lambda put: tk.hooi(put(X.astype(np.float32)), 3, **FIXED),
    "cp": lambda put: tk.cp(put(X), 3, tol=1e-13, rng=0),
    "hosvd": lambda put: tk.hosvd(put(X), max_error=0.3),
    "randomized": lambda put: tk.hosvd(put(X), 3, randomized=True, rng=0),
    "cp_als with holes": lambda put: tk.cp_als(put(HOLEY), 3, **FIXED),
    "hooi with holes": lambda put: tk.hooi(put(HOLEY), 3, **FIXED),
    "completion": lambda put: tk.trace_norm_completion(put(HOLEY), **FIXED),
}


@pytest.fixture(params=["cpu", "cuda", "cupy"])
def put(request):
    if request.param == "cupy":
        return pytest.importorskip("cupy").asarray
    torch = pytest.importorskip("torch")
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("There is no CUDA device.")
    return lambda x: torch.tensor(x, device=request.param)


def assert_beside(found, expected, put):
    assert type(found) is type(put(X))
    assert found.device == put(X).device
    tolerance = 1e-3 if expected.dtype == np.float32 else 1e-7
    np.testing.assert_allclose(to_host(found), expected, atol=tolerance * np.abs(expected).max())


@pytest.mark.parametrize("run", RUNS.values(), ids=RUNS)
def test_solvers_give_the_answers_of_numpy(put, run):
    assert_beside(run(put).to_dense(), run(np.asarray).to_dense(), put)


def test_operations_give_the_answers_of_numpy(put):
    factors = random_cp(RNG, X.shape, 2)[1]
    for operation in [
        lambda put: tk.fold(tk.unfold(put(X), 1), 1, X.shape),
        lambda put: tk.multi_mode_product(put(X), factors, transpose=True),
        lambda put: tk.mttkrp(put(X), [*map(put, factors)], 1),
        lambda put: tk.khatri_rao(*map(put, factors)),
        lambda put: tk.outer(put(factors[0]), factors[1]),
        lambda put: tk.cp_als(put(HOLEY), 3, **FIXED).impute(put(HOLEY)),
    ]:
        assert_beside(operation(put), operation(np.asarray), put)
    assert tk.inner(put(X), put(X)) == pytest.approx(tk.norm(put(X)) ** 2)
