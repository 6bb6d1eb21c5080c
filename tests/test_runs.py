"""The iteration loop, and living in a process with others."""

import copy
import os
import pickle
import random
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import tensorkit as tk
from tensorkit import _kernels
from tensorkit._threads import thread_count
from tensorkit.cli import main
from tests.helpers import ONE, X, error_on_known, normal, run_python, with_holes

HOLEY = with_holes(np.random.default_rng(0), X, 0.8)
LARGE = normal(np.random.default_rng(0), (70, 80, 90))
SOLVERS = {
    "cp_als": (partial(tk.cp_als, rank=3, init="random"), X),
    "hooi": (partial(tk.hooi, ranks=2, init="random"), X),
    "trace_norm": (tk.trace_norm_completion, HOLEY),
}
every_solver = pytest.mark.parametrize(("solve", "x"), SOLVERS.values(), ids=SOLVERS)


def assert_error_is_true(result, x):
    assert result.relative_error == pytest.approx(error_on_known(x, result.to_dense()), abs=1e-13)
    assert result.history[-1] == result.relative_error


@every_solver
def test_tol_zero_runs_every_iteration_without_a_warning(solve, x):
    result = solve(ONE, tol=0, max_iter=7)
    assert result.n_iter == len(result.history.seconds) == 7
    assert np.all(np.diff(result.history.seconds) > 0)


@every_solver
@pytest.mark.parametrize(("limit", "value", "n_iter"), [("max_iter", 2, 2), ("max_time", 1e-9, 1)])
def test_a_limit_gives_a_whole_model_and_a_warning(solve, x, limit, value, n_iter):
    with pytest.warns(tk.ConvergenceWarning, match=limit) as caught:
        result = solve(x, rng=0, **{limit: value})
    assert caught[0].filename == __file__
    assert (result.status, result.converged, result.n_iter) == (limit, False, n_iter)
    assert_error_is_true(result, x)


@every_solver
def test_a_callback_sees_each_iteration_and_can_stop_the_run(solve, x):
    seen = []

    def callback(iteration):
        seen.append(iteration)
        if iteration.n_iter == 3:
            raise StopIteration

    result = solve(x * 1e200, rng=0, callback=callback)
    assert result.status == "stopped"
    assert [iteration.n_iter for iteration in seen] == [1, 2, 3]
    for iteration in seen:
        true_error = error_on_known(x, iteration.model.to_dense() / 1e200)
        assert iteration.relative_error == pytest.approx(true_error)


@every_solver
def test_ctrl_c_in_mid_sweep_returns_the_last_finished_model(solve, x, monkeypatch):
    countdown = [np.inf]

    def interrupting(call):
        def interrupted(*arguments):
            countdown[0] -= 1
            if countdown[0] == 0:
                raise KeyboardInterrupt
            return call(*arguments)

        return interrupted

    def arm(iteration):
        if iteration.n_iter == 2:
            countdown[0] = 3

    kernel = _kernels.tasks.SharedKernel
    monkeypatch.setattr(kernel, "__call__", interrupting(kernel.__call__))
    with pytest.warns(tk.ConvergenceWarning, match="interrupted"):
        result = solve(x, rng=0, callback=arm)
    assert result.status == "interrupted"
    assert np.array_equal(result.to_dense(), solve(x, rng=0, tol=0, max_iter=2).to_dense())


@every_solver
@pytest.mark.parametrize("rng", [None, 3, np.random.default_rng(3)])
def test_options_repeat_the_run_and_global_states_are_untouched(solve, x, rng):
    def states():
        return pickle.dumps((np.random.get_state(), random.getstate()))  # noqa: NPY002

    before = states()
    result = solve(x, rng=rng, tol=0, max_iter=4)
    assert states() == before
    np.random.seed(1)  # noqa: NPY002
    again = getattr(tk, result.method)(x, **result.options)
    assert np.array_equal(again.to_dense(), result.to_dense())


@every_solver
def test_results_survive_pickle_and_deepcopy(solve, x):
    result = solve(x, tol=0, max_iter=3, callback=lambda _: None)
    for twin in pickle.loads(pickle.dumps(result)), copy.deepcopy(result):
        assert np.array_equal(twin.to_dense(), result.to_dense())
        assert np.array_equal(twin.history.seconds, result.history.seconds)
        assert repr(twin) == repr(result)


@every_solver
@pytest.mark.parametrize(
    "bad", [{"tol": -1}, {"max_iter": 0}, {"max_time": "1"}, {"rng": "a"}, {"callback": 1}]
)
def test_bad_controls_are_refused_by_name(solve, x, bad):
    with pytest.raises((ValueError, TypeError), match=next(iter(bad))):
        solve(x, **bad)


def test_progress_is_shown_only_when_asked_for(capsys):
    tk.cp_als(X, 2, tol=0, max_iter=5)
    assert capsys.readouterr() == ("", "")
    tk.cp_als(X, 2, tol=0, max_iter=5, progress=True)
    assert "5/5" in capsys.readouterr().err


def fit_large(seed):
    return tk.cp_als(LARGE, 9, init="random", rng=seed, tol=0, max_iter=6).to_dense()


def test_threads_fitting_at_once_get_the_answers_of_running_alone():
    alone = [fit_large(seed) for seed in range(4)]
    limits = threadpool_info()
    with ThreadPoolExecutor(4) as executor:
        assert np.array_equal(list(executor.map(fit_large, range(4))), alone)
    assert threadpool_info() == limits


def test_a_thread_limit_is_respected_and_changes_no_bit():
    expected = fit_large(0)
    with threadpool_limits(1):
        assert thread_count() == 1
        assert np.array_equal(fit_large(0), expected)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_can_fit():
    code = """
import multiprocessing
from tests.test_runs import fit_large
expected = fit_large(0)
with multiprocessing.get_context("fork").Pool(1) as pool:
    print((pool.apply(fit_large, [0]) == expected).all())
"""
    assert run_python(code).strip() == "True"


def test_fits_work_where_no_cache_can_be_written():
    code = """
from numba.core import caching
def refuse(self):
    raise PermissionError
caching._CacheLocator.ensure_cache_path = refuse
import tensorkit as tk
print(tk.hosvd([[3.0, 0.0], [0.0, 4.0]], 1).relative_error)
"""
    assert float(run_python(code)) == pytest.approx(0.6)


def test_import_loads_nothing_heavy():
    loaded = run_python("import sys, tensorkit; print(*sys.modules)").split()
    assert not {"numba", "scipy", "tensorly", "tqdm"} & set(loaded)


def test_demo_reports_all_four_solvers(capsys):
    main(["demo"])
    printed = capsys.readouterr().out
    for solver in "cp_als", "hosvd", "hooi", "trace_norm_completion":
        assert f"\n{solver}: " in printed
