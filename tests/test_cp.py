"""`cp` by least squares: the right answer from any seed."""

import numpy as np
import pytest
from tensorly.datasets import load_kinetic

import tensorkit as tk
from benchmarks.problems import collinear_factor, random_problem
from tests.helpers import (
    DTYPES,
    LOW,
    NOISE,
    ONE,
    X,
    assert_close,
    cp_dense,
    error_on_known,
    random_cp,
    shared_file,
    with_holes,
)


@pytest.mark.filterwarnings("ignore::tensorkit.ConvergenceWarning")
def test_random_problems_reach_the_noise_floor():
    problems = (random_problem(np.random.default_rng(seed)) for seed in range(500, 550))
    assert sum(tk.cp(x, rank, rng=0).relative_error > floor for x, rank, floor in problems) <= 1


@pytest.mark.parametrize("known", [1, 0.9, 0.3, 0.08])
@pytest.mark.parametrize("dtype", DTYPES)
def test_collinear_components_are_recovered(dtype, known):
    rng = np.random.default_rng(0)
    factors = [collinear_factor(rng, size, 4, 0.9) for size in (40, 45, 50)]
    if np.dtype(dtype).kind == "c":
        factors = [factor * np.exp(1j * rng.random((len(factor), 1))) for factor in factors]
    weights = np.array([4.0, 3.0, 2.0, 1.0])
    result = tk.cp(with_holes(rng, cp_dense(weights, factors), known).astype(dtype), 4, rng=0)
    assert result.converged
    assert result.model.dtype == dtype
    assert result.n_iter < 100
    assert_close(result.model.weights, weights, 1e5 * np.finfo(dtype).eps)


def test_sparse_data_gives_the_fit_of_its_dense_copy():
    rng = np.random.default_rng(0)
    weights, factors = random_cp(rng, (150, 160, 170), 4)
    x = cp_dense(weights, [factor * (rng.random(factor.shape) < 0.1) for factor in factors])
    x += (rng.random(x.shape) < 0.001) * 0.1
    assert_close(
        tk.cp(tk.SparseTensor.from_dense(x), 4, rng=0).to_dense(), tk.cp(x, 4).to_dense(), 1e-6
    )


def test_amino_acids_from_every_seed():
    x = np.load(shared_file("amino.npz"))["X"]
    explained = {
        round(100 * (1 - tk.cp(x, 3, rng=seed).relative_error ** 2), 3) for seed in range(100)
    }
    assert explained == {99.937}


def test_kinetic_data_nonnegative_with_its_holes():
    kinetic = load_kinetic()
    x = np.where(kinetic.missing_values_position, np.nan, kinetic.tensor)
    result = tk.cp(x, 4, nonnegative=True, rng=0)
    assert 1 - error_on_known(x, result.to_dense()) ** 2 > 0.999
    assert min(factor.min() for factor in result.model.factors) >= 0


def test_diverging_components_are_named():
    w = np.zeros((2, 2, 2))
    w[0, 0, 1] = w[0, 1, 0] = w[1, 0, 0] = 1
    for seed in range(5):
        with pytest.warns(tk.ConvergenceWarning, match="diverge"):
            assert tk.cp(w, 2, rng=seed).status == "degenerate"
    assert tk.cp(w, 2, constraints=tk.constraints.Ridge(0.01), rng=0).converged


@pytest.mark.parametrize("nonnegative", [False, True])
@pytest.mark.parametrize("x", [ONE, np.ones((3, 4, 5)), LOW, np.diag([4.0, 3.0])])
def test_too_high_a_rank(x, nonnegative):
    for seed in range(3):
        assert tk.cp(x, 4, nonnegative=nonnegative, rng=seed).relative_error < 1e-6


def test_tiny_noise_is_reached():
    x = LOW + 1e-10 * NOISE
    result = tk.cp(x, 2)
    assert result.relative_error == pytest.approx(error_on_known(x, result.to_dense()), abs=1e-13)
    assert result.relative_error < 1e-10


@pytest.mark.parametrize("options", [{}, {"nonnegative": True}, {"loss": "poisson"}])
def test_controls_repeating_and_continuing(options, tmp_path):
    x = np.abs(X)
    assert tk.cp(ONE, 1, tol=0, max_iter=7, **options).n_iter == 7
    for limit in {"max_iter": 2}, {"max_time": 1e-9}:
        with pytest.warns(tk.ConvergenceWarning):
            result = tk.cp(x, 2, **limit, **options)
        assert result.relative_error == pytest.approx(error_on_known(x, result.to_dense()))
    result = tk.cp(x, 2, rng=1, **options)
    tk.save(tmp_path / "fit.npz", result)
    assert tk.cp(x, **tk.load(tmp_path / "fit.npz").options).history == result.history
    resumed = tk.cp(x, 2, init=result.model, tol=0, max_iter=1, **options)
    assert_close(resumed.to_dense(), result.to_dense(), 1e-2)


def test_a_matrix_gets_its_svd():
    assert_close(tk.cp(X[0], 3).model.weights, np.linalg.svd(X[0])[1][:3], 1e-6)
