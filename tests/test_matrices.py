"""The truncated SVD, its EM form, and trace-norm completion in factored form."""

import numpy as np
import pytest
import scipy.sparse

import tensorkit as tk
from tensorkit.solvers.trace_norm import completion
from tests.helpers import (
    DTYPES,
    assert_close,
    error_on_known,
    normal,
    peak_bytes,
    skewed_entries,
    with_holes,
)


def truncated(x, rank):
    u, s, vt = np.linalg.svd(x, full_matrices=False)
    return u[:, :rank] * s[:rank] @ vt[:rank]


def low_rank(rng, shape, rank):
    return normal(rng, (shape[0], rank)) @ normal(rng, (rank, shape[1]))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("shape", "rank"), [((7, 5), 5), ((40, 300), 6), ((700, 800), 4)])
def test_svd_of_dense_and_sparse_matrices(shape, rank, dtype):
    rng = np.random.default_rng(0)
    x = normal(rng, shape, dtype) * (rng.random(shape) < max(0.05, 5 / min(shape)))
    values = np.linalg.svd(x.astype(complex), compute_uv=False)
    for form in x, scipy.sparse.csr_array(x):
        result = tk.svd(form, rank)
        assert result.model.dtype == dtype
        assert_close(result.model.weights, values[:rank])
        assert_close(result.to_dense(), truncated(x, rank), np.finfo(dtype).eps ** 0.5)
        assert result.relative_error == pytest.approx(tk.norm(values[rank:]) / tk.norm(x), abs=1e-5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tk.svd([[1, np.nan], [1, 1]], 1), "em_svd"),
        (lambda: tk.svd(np.ones((3, 2)), 3), "mode 1, which is 2"),
        (lambda: tk.em_svd(np.ones((3, 2, 2)), 1), "takes a matrix"),
        (lambda: tk.em_svd(np.eye(2) * 1j, 1), "complex"),
        (lambda: tk.trace_norm_completion(np.eye(2), biases=True), "penalty or a radius"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


@pytest.mark.parametrize("shape", [(30, 20), (150, 200)])
def test_em_refills_the_holes_from_the_last_model(shape):
    rng, seen = np.random.default_rng(0), []
    x = with_holes(rng, low_rank(rng, shape, 3) + 0.3 * normal(rng, shape), 0.5)
    result = tk.em_svd(x, 3, tol=0, max_iter=3, callback=seen.append)
    filled = np.where(np.isnan(x), seen[1].model.to_dense(), x)
    assert_close(result.to_dense(), truncated(filled, 3), 1e-5)
    assert result.relative_error == pytest.approx(error_on_known(x, result.to_dense()), abs=1e-13)


@pytest.mark.parametrize("scale", [1, 1e-200])
@pytest.mark.parametrize(("shape", "known"), [((30, 20), 0.6), ((200, 150), 0.2), ((9, 8), 1)])
def test_em_recovers_exact_data(shape, known, scale):
    rng = np.random.default_rng(0)
    truth = low_rank(rng, shape, 2) * scale
    assert_close(tk.em_svd(with_holes(rng, truth, known), 2, rng=0).to_dense(), truth, 1e-4)


def test_em_stops_before_it_overfits():
    rng = np.random.default_rng(0)
    truth = low_rank(rng, (150, 120), 2)
    x = with_holes(rng, truth + normal(rng, truth.shape), 0.2)
    stopped, overrun = tk.em_svd(x, 6, rng=0), tk.em_svd(x, 6, tol=0, max_iter=300)
    assert stopped.converged
    assert tk.norm(stopped.to_dense() - truth) < 0.9 * tk.norm(overrun.to_dense() - truth)


@pytest.fixture
def factored(monkeypatch):
    """Complete even a small matrix in factored form."""

    def complete(x, **options):
        with monkeypatch.context() as patch:
            patch.setattr(completion, "is_large", lambda data: True)
            return tk.trace_norm_completion(x, **options)

    return complete


@pytest.mark.parametrize("shape", [(12, 7), (60, 250), (300, 200)])
@pytest.mark.parametrize(
    "form", [{"penalty": 0.4}, {"radius": 20.0}, {"penalty": 0.2, "weights": (1, 5)}]
)
def test_the_factored_form_finds_the_dense_optimum(factored, shape, form):
    rng = np.random.default_rng(0)
    x = with_holes(rng, low_rank(rng, shape, 4) + 0.5 * normal(rng, shape), 0.4) / 10
    x[:, 0] = x[0] = 0.1
    dense, result = tk.trace_norm_completion(x, tol=1e-7, **form), factored(x, tol=1e-6, **form)
    assert result.info["lower_bound"] <= dense.info["objective"] * (1 + 1e-12)
    assert result.info["objective"] == pytest.approx(dense.info["objective"], rel=2e-6, abs=1e-9)
    if dense.relative_error > 1e-3:
        assert_close(result.to_dense(), dense.to_dense(), 5e-3)
    assert result.relative_error == pytest.approx(error_on_known(x, result.to_dense()), abs=1e-12)


@pytest.mark.parametrize(
    ("form", "error"), [({"penalty": 1e6}, 1), ({"radius": 0}, 1), ({"radius": 1e9}, 0)]
)
def test_the_factored_form_at_its_extremes(factored, form, error):
    rng = np.random.default_rng(0)
    x = with_holes(rng, low_rank(rng, (60, 50), 2), 0.5)
    assert factored(x, **form).relative_error == pytest.approx(error, abs=1e-3)
    assert factored(x * 0, **form).relative_error == 0


def test_biases_are_taken_off_and_added_back():
    rng = np.random.default_rng(0)
    truth = 50 + 3 * normal(rng, (100, 1)) + 3 * normal(rng, 80) + low_rank(rng, (100, 80), 2)
    x = with_holes(rng, truth + normal(rng, truth.shape), 0.2)
    plain, biased = (tk.trace_norm_completion(x, 6, biases=biases) for biases in (False, True))
    assert tk.norm(biased.to_dense() - truth) < tk.norm(plain.to_dense() - truth)
    assert_close(biased.fold_in(x[:3]).to_dense(), biased.to_dense()[:3], 0.05)
    assert biased.relative_error == pytest.approx(error_on_known(x, biased.to_dense()), abs=1e-13)


@pytest.mark.parametrize(("penalty", "noise"), [(10, 0.5), (1e-2, 0)])
def test_a_thin_sample_of_a_large_matrix(penalty, noise):
    rng = np.random.default_rng(0)
    truth = low_rank(rng, (900, 800), 4)
    x = with_holes(rng, truth + noise * normal(rng, truth.shape), 0.06)
    result = tk.trace_norm_completion(x, penalty)
    residual = np.nan_to_num(x - result.to_dense())
    assert np.linalg.norm(residual, 2) == pytest.approx(penalty, rel=1e-3)
    assert tk.norm(result.to_dense() - truth) < (0.6 * noise + 1e-3) * tk.norm(truth)


@pytest.mark.filterwarnings("ignore:x has no known entry")
def test_nothing_dense_is_formed():
    shape = 20_000, 10_000
    x = tk.ObservedTensor(*skewed_entries(np.random.default_rng(0), shape, 50_000), shape, "last")
    for fit in tk.trace_norm_completion, tk.em_svd:
        assert peak_bytes(lambda fit=fit: fit(x, 10, tol=0, max_iter=2)) < np.prod(shape)
