import os
import signal
import subprocess
import sys

import numpy as np
import pytest
import zarr
from distributed import Client, LocalCluster

import tensorkit as tk
from tensorkit.cli import main
from tests.test_elsewhere import HOLEY, X, assert_same, both_ways, table, uneven

FIXED = {"tol": 0, "max_iter": 12}
RUNS = {
    "cp_als": lambda **options: tk.cp_als(X * 1e200, 4, init="random", **FIXED | options),
    "hooi": lambda **options: tk.hooi(HOLEY, 4, init="random", **FIXED | options),
    "als": lambda **options: tk.matrix_factorization(HOLEY[0], 2, **FIXED | options),
    "variational": lambda **options: tk.pmf(HOLEY, 2, **FIXED | options),
    "map": lambda **options: tk.pmf(HOLEY, 2, "map", **FIXED | options),
}


def stop_at(n_iter):
    def callback(iteration):
        if iteration.n_iter == n_iter:
            raise StopIteration

    return callback


@pytest.mark.parametrize("run", RUNS.values(), ids=RUNS)
@pytest.mark.parametrize("n_iter", [1, 7])
def test_a_resumed_run_has_the_iterates_of_a_whole_one(tmp_path, run, n_iter):
    path, seen = tmp_path / "run.npz", []
    first = run(checkpoint=path, callback=stop_at(n_iter))
    assert_same(tk.load(path), first)
    resumed, whole = run(checkpoint=path, callback=seen.append), run(rng=first.options["rng"])
    assert [iteration.n_iter for iteration in seen] == [*range(n_iter + 1, 13)]
    assert_same(resumed, whole)
    np.testing.assert_allclose(resumed.history, whole.history)
    assert_same(run(checkpoint=path, callback=pytest.fail), whole)


@pytest.mark.parametrize("options", [{}, {"nonnegative": [0]}])
def test_cp_resumes_to_the_same_optimum(tmp_path, options):
    options = {"rank": 3, "tol": 1e-13, "rng": 0, **options}
    _, (first, *others) = tk.cp(X, 3).model
    x = tk.CPModel(None, [abs(first), *others]).to_dense() + 1e-3 * X
    tk.cp(x, checkpoint=tmp_path / "run.npz", callback=stop_at(2), **options)
    assert_same(tk.cp(x, checkpoint=tmp_path / "run.npz", **options), tk.cp(x, **options), 1e-5)


def test_no_other_file_is_written_over(tmp_path):
    tk.cp_als(X, 2, checkpoint=(path := tmp_path / "run.npz"))
    saved = path.read_bytes()
    for call, cause in [
        (lambda: tk.cp_als(X, 3, checkpoint=path), "differs in rank"),
        (lambda: tk.cp_als(X + 1, 2, checkpoint=path), "differs in data"),
        (lambda: tk.cp(X, 2, checkpoint=path), "method"),
    ]:
        with pytest.raises(ValueError, match=cause):
            call()
    assert path.read_bytes() == saved
    tk.save(path, X)
    with pytest.raises(ValueError, match="is no checkpoint"):
        tk.cp_als(X, 2, checkpoint=path)


def test_a_killed_driver_resumes(tmp_path):
    np.save(tmp_path / "x.npy", X)
    code = (
        "import os, tensorkit as tk\n"
        "tk.cp_als(tk.load('x.npy'), 4, tol=0, max_iter=12, rng=0, checkpoint='run.npz',"
        " callback=lambda i: i.n_iter == 5 and os.kill(os.getpid(), 9))"
    )
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode
    assert 1 <= tk.load(tmp_path / "run.npz").n_iter <= 5
    resumed = tk.cp_als(X, 4, checkpoint=tmp_path / "run.npz", **FIXED)
    assert_same(resumed, tk.cp_als(X, 4, rng=0, **FIXED))


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as own,
    ):
        yield own


@pytest.mark.parametrize("kind", ["blocks", "partitions"])
def test_a_killed_worker_changes_no_bit(client, kind):
    def kill(iteration):
        if iteration.n_iter == 2:
            busiest = max((held := client.has_what()), key=lambda worker: len(held[worker]))
            os.kill(client.run(os.getpid)[busiest], signal.SIGKILL)

    client.wait_for_workers(2)
    x, whole = (
        (uneven(X), X) if kind == "blocks" else both_ways(table((90, 120, 12), 7000), "missing")
    )
    options = {"rank": 3, "init": "random", "tol": 0, "max_iter": 4, "rng": 0}
    calm, shaken = tk.cp_als(x, **options), tk.cp_als(x, callback=kill, **options)
    assert calm.history == shaken.history
    assert_same(shaken, tk.cp_als(whole, **options))


def test_the_other_solvers_and_the_command_line_on_a_cluster(client, tmp_path):
    client.wait_for_workers(2)
    assert_same(tk.hooi(uneven(X), 3), tk.hooi(X, 3))
    spread, whole = both_ways(table((90, 120, 12), 7000), "zero")
    assert_same(tk.hosvd(spread, 2), tk.hosvd(whole, 2))
    zarr.save_array(tmp_path / "x.zarr", X)
    line = f"fit {tmp_path}/x.zarr --rank 3 --out {tmp_path}/m.npz --checkpoint {tmp_path}/c.npz"
    assert main([*line.split(), "--scheduler", client.scheduler.address]) == 0
    assert_same(tk.load(tmp_path / "m.npz"), tk.cp(X, 3, rng=0), 1e-6)
