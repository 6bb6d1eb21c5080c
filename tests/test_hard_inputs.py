"""Awkward input, on the specialised solvers. `test_every_solver` has the general ones."""

import copy
import pickle
from functools import partial

import numpy as np
import pytest

import tensorkit as tk
from tensorkit.constraints import Nonnegative, Orthogonal
from tests.helpers import (
    LOW,
    NOISE,
    ONE,
    X,
    assert_close,
    cp_dense,
    error_on_known,
    peak_bytes,
    with_holes,
)

# Each is called as solve(x, rank, rng=...).
TAKE_HOLES = {
    "cp_nmu": tk.cp_nmu,
    "cp_opt": tk.cp_opt,
    "constrained_tucker": tk.constrained_tucker,
    "nonnegative constrained_tucker": partial(tk.constrained_tucker, constraints=Nonnegative()),
    "nonnegative_tucker": tk.nonnegative_tucker,
    "huber cp": partial(tk.cp, loss="huber"),
    "poisson cp": partial(tk.cp, loss="poisson"),
}
ITERATIVE = TAKE_HOLES | {
    "cp_apr": tk.cp_apr,
    "cp_apr mu": partial(tk.cp_apr, method="mu"),
    "cp_arls": tk.cp_arls,
    "cp_arls mixed": partial(tk.cp_arls, sampling="mixed"),
}
SOLVERS = ITERATIVE | {
    "cp_apr pqnr": partial(tk.cp_apr, method="pqnr"),
    "poisson cp_opt": partial(tk.cp_opt, loss="poisson"),
    "orthogonal cp": partial(tk.cp, constraints={0: Orthogonal()}),
    "dtld": lambda x, rank, rng: tk.dtld(x, rank),
    "symmetric_cp": tk.symmetric_cp,
}
CUBE = tk.outer(*[[3.0, 4.0]] * 3)


def each(solvers, but=()):
    chosen = {name: solve for name, solve in solvers.items() if not any(b in name for b in but)}
    return pytest.mark.parametrize("solve", chosen.values(), ids=chosen)


def changed(x, where, value):
    x = x.copy()
    x[where] = value
    return x


def brief(solve, x, rank=2, **options):
    return solve(x, rank, **{"tol": 0, "max_iter": 3, "rng": 0} | options)


@each(SOLVERS)
def test_zeros_give_the_zero_model(solve):
    for x in np.zeros((3, 3, 3)), tk.SparseTensor(np.empty((0, 3), int), [], (3, 3, 3)):
        result = solve(x, 2, rng=0)
        coefficients, factors = result.model
        assert result.relative_error == 0
        assert not coefficients.any()
        assert np.linalg.norm(factors, axis=1) == pytest.approx(1)


@each(SOLVERS)
@pytest.mark.parametrize(
    ("x", "rank"),
    [
        (np.ones((4, 4, 4), np.uint8) * 200, 3),
        ([[[True]]], 1),
        (tk.SparseTensor([[1, 1, 1]], [2], (3, 3, 3)), 2),
    ],
    ids=["too high a rank", "one cell", "one entry"],
)
def test_degenerate_data_is_fitted(solve, x, rank):
    fitted = solve(x, rank, rng=0).to_dense()
    assert fitted.dtype == np.float64
    assert_close(fitted, x.to_dense() if hasattr(x, "to_dense") else np.asarray(x, float), 1e-3)


@each(SOLVERS)
def test_extreme_scales(solve):
    has_a_range = getattr(solve, "keywords", {}).get("loss") and solve.func is tk.cp
    powers = [-60, -9, 45] if has_a_range else [-310, -200, -20, -9, 20, 45, 200]
    for power, dtype in [*((p, np.float64) for p in powers), (-25, np.float32), (25, np.float32)]:
        result = solve((CUBE * 10.0**power).astype(dtype), 1, rng=0)
        coefficients, factors = result.model
        assert tk.norm(coefficients) / 10.0**power == pytest.approx(125, rel=1e-3)
        assert result.relative_error < 1e-3
        assert {array.dtype for array in (coefficients, *factors)} == {np.dtype(dtype)}


def test_the_stochastic_rate_suits_any_scale():
    assert tk.cp_opt(CUBE * 1e9, 1, method="adam", rng=0).relative_error < 1e-6


@pytest.mark.parametrize("loss", ["gaussian", "poisson", "gamma", "rayleigh", "huber"])
def test_cp_opt_reports_its_objective_in_the_units_of_x(loss):
    x = with_holes(np.random.default_rng(0), 500 * LOW, 0.9)
    result = brief(tk.cp_opt, x, loss=loss)
    used = tk.losses.Huber(result.info["threshold"]) if loss == "huber" else result.loss
    losses = used.value(x, result.to_dense())
    assert result.info["objective"] == pytest.approx(np.nansum(losses), rel=1e-5)


def test_cp_opt_refuses_a_scale_that_it_cannot_undo():
    with pytest.raises(ValueError, match=r"Huber.*Rescale x"):
        tk.cp_opt(LOW * 1e-20, 2, tk.losses.Huber(1e-21))


@each(SOLVERS | {"eigenpair": lambda x, _, rng: tk.eigenpair(x)})
def test_bad_data_is_refused(solve):
    for x, message in [
        (changed(CUBE, (1, 0, 1), np.inf), r"infinite at \(1, 0, 1\)"),
        (CUBE * np.nan, "no known entries"),
        ([["a", "b"]], "numbers"),
        ([[1, 2], [3]], "ragged"),
        ([1.0, 2.0], "at least 2 modes"),
        (np.ones((3, 0, 2)), "mode 1 .* has size 0"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            solve(x, 1, rng=0)


@each(SOLVERS, but=["dtld"])
def test_complex_data_and_bad_ranks_are_refused(solve):
    with pytest.raises((ValueError, TypeError), match="complex"):
        solve(CUBE * 1j, 1, rng=0)
    for rank in 0, -1, 2.5:
        with pytest.raises((ValueError, TypeError), match="rank"):
            solve(CUBE, rank, rng=0)


def test_dtld_fits_complex_data():
    assert_close(tk.dtld(LOW * (3 + 4j), np.int64(2)).to_dense(), LOW * (3 + 4j))


@each({name: SOLVERS[name] for name in ("cp_apr", "cp_arls", "dtld", "symmetric_cp")})
def test_holes_are_never_read_as_zeros(solve):
    with pytest.raises(ValueError, match="unknown"):
        solve(changed(CUBE, (0, 0, 0), np.nan), 1, rng=0)


@each(SOLVERS, but=["symmetric"])
def test_a_zero_slice_and_modes_of_size_one(solve):
    assert np.abs(solve(changed(LOW, np.s_[:, 3], 0), 1, rng=0).model.factors[1][3]) < 1e-6
    x = np.arange(1.0, 5).reshape(4, 1, 1)
    assert_close(solve(x, 1, rng=0).to_dense(), x, 1e-3)


@each(TAKE_HOLES)
def test_the_error_is_over_known_entries_whatever_a_mask_hides(solve):
    x = with_holes(np.random.default_rng(0), LOW + 10, 0.3)
    result = brief(solve, x)
    assert result.relative_error == pytest.approx(error_on_known(x, result.to_dense()))
    masked = np.ma.masked_array(np.nan_to_num(x, nan=np.inf), np.isnan(x))
    assert np.array_equal(brief(solve, masked).to_dense(), result.to_dense())
    assert np.array_equal(result.impute(x)[~masked.mask], masked.compressed())


@each(TAKE_HOLES)
def test_slices_with_no_entry_or_one(solve):
    x = changed(LOW, 2, np.nan)
    with pytest.warns(UserWarning, match="mode 0, index 2"):
        never = solve(x, 2, rng=0)
    for result in never, brief(solve, changed(x, (2, 1, 1), LOW[2, 1, 1]), 3, max_iter=100):
        assert np.isfinite(result.to_dense()).all()
        assert result.relative_error < 0.02


@pytest.mark.parametrize("solve", [tk.cp_opt, tk.cp_arls])
def test_diverging_components_are_reported(solve):
    w = changed(np.zeros((2, 2, 2)), ([0, 0, 1], [0, 1, 0], [1, 0, 0]), 1)
    with pytest.warns(tk.ConvergenceWarning, match="diverge"):
        assert solve(w, 2, rng=0).status == "degenerate"


@pytest.mark.parametrize("solve", [tk.cp_nmu, tk.nonnegative_tucker])
def test_negative_data_gives_the_zero_model(solve):
    assert solve(-LOW, 2, rng=0).relative_error == pytest.approx(1)


@each({name: SOLVERS[name] for name in ("cp_opt", "dtld", "constrained_tucker")})
def test_tiny_errors_are_resolved(solve):
    x = LOW + 1e-10 * NOISE
    result = solve(x, 2, rng=0)
    assert result.relative_error < 1e-9
    assert result.relative_error == pytest.approx(error_on_known(x, result.to_dense()), abs=1e-13)


@each(ITERATIVE)
def test_limits_and_ctrl_c_give_a_whole_model(solve):
    def interrupt(iteration):
        if iteration.n_iter == 2:
            raise KeyboardInterrupt

    x = np.abs(X)
    assert brief(solve, ONE, 1, max_iter=7).n_iter == 7
    for status, options in [
        ("max_iter", {"max_iter": 2}),
        ("max_time", {"max_time": 1e-9}),
        ("interrupted", {"callback": interrupt}),
    ]:
        with pytest.warns(tk.ConvergenceWarning, match=status):
            result = solve(x, 2, rng=0, **options)
        assert result.status == status
        assert result.relative_error == pytest.approx(error_on_known(x, result.to_dense()))


@each(ITERATIVE)
def test_a_start_is_left_alone_and_a_run_can_be_repeated(solve):
    start = brief(solve, 50 * LOW, rng=None, callback=lambda _: None)
    before = pickle.dumps(start.model)
    assert np.array_equal(copy.deepcopy(start).to_dense(), start.to_dense())
    again = getattr(tk, start.method)(50 * LOW, **start.options)
    assert np.array_equal(again.to_dense(), start.to_dense())
    once, twice = (brief(solve, 50 * LOW, init=start.model) for _ in range(2))
    assert np.array_equal(once.to_dense(), twice.to_dense())
    assert pickle.dumps(start.model) == before
    with pytest.raises(ValueError, match="init"):
        brief(solve, LOW, 3, init=start.model)


@pytest.mark.parametrize("solve", [tk.cp_apr, partial(tk.cp_opt, loss="poisson")])
def test_a_start_is_in_the_units_of_x(solve):
    x = 1e150 * LOW
    assert brief(solve, x, init=tk.cp(x, 2, nonnegative=True, rng=0).model).relative_error < 1e-5


@each({name: SOLVERS[name] for name in ("cp_nmu", "cp_apr", "cp_arls")})
def test_more_cells_than_a_64_bit_index_can_count(solve):
    indices = np.random.default_rng(0).integers(60_000, size=(1000, 4), dtype=np.int32)
    x = tk.SparseTensor(indices, np.ones(1000), (60_000,) * 4)
    assert peak_bytes(lambda: brief(solve, x, 1, max_iter=1)) < 100e6


@pytest.mark.parametrize("seed", [34, 37, 38, 40, 56])
def test_cp_arls_fits_exact_data_on_which_a_random_start_stalls(seed):
    rng = np.random.default_rng(seed)
    x = cp_dense(np.ones(2), [rng.random((size, 2)) for size in (6, 7, 8)])
    assert tk.cp_arls(x, 2, rng=seed).relative_error < 0.01


@pytest.mark.parametrize("largest", [True, False])
def test_eigenpair_finds_the_extreme_value(largest):
    x = cp_dense([3, 2, 1], [np.eye(4, 3)] * 3)
    for seed, scale in enumerate([1, 1, 1, 1e-200, 1e200]):
        value, _ = tk.eigenpair(x * scale, largest=largest, rng=seed)
        assert value / scale == pytest.approx(3 if largest else -3)
    assert tk.eigenpair(np.zeros((3, 3, 3))).value == 0
    assert tk.eigenpair(np.float32(x), rng=0).vector.dtype == np.float32


def test_npls_with_holes_in_few_samples():
    rng = np.random.default_rng(0)
    factors = [rng.random((size, 2)) for size in (28, 7, 8)]
    x, y = with_holes(rng, cp_dense([1, 1], factors), 0.8), factors[0] @ [1, -2]
    assert_close(tk.npls(x[:8], y[:8], 2).predict(x[8:]), y[8:], 0.05)


@pytest.mark.parametrize("seed", range(14))
def test_npls_with_holes_in_four_samples(seed):
    rng = np.random.default_rng(seed)
    draw = rng.random if seed % 2 else rng.standard_normal
    factors = [draw((size, 2)) for size in (24, 6, 5)]
    x, y = cp_dense([1, 1], factors), factors[0] @ [3, -1]
    assert_close(tk.npls(with_holes(rng, x[:4], 0.8), y[:4], 2).predict(x[4:]), y[4:], 0.02)


def test_npls_on_awkward_input():
    y = LOW[:, 0, 0]
    for x, given, rank in [
        (LOW * 1e200, y, 2),
        (LOW * 1e-200, y, 2),
        (LOW, y, 9),
        (LOW, changed(y, 2, np.nan), 2),
    ]:
        assert_close(tk.npls(x, given, rank).predict(x), y, 1e-9)
    assert not tk.npls(0 * LOW, y, 2).predict(LOW).any()
    for x, given, message in [
        (LOW * np.nan, y, "x has no known"),
        (LOW, y * np.nan, "y has no known"),
        (LOW * 1j, y, "complex"),
        (LOW, y * np.inf, "infinite"),
        (LOW, y[1:], "samples"),
    ]:
        with pytest.raises(ValueError, match=message):
            tk.npls(x, given, 2)
