"""Data on disk, under Dask and on a device must give the answers of data in memory."""

import copy
import tracemalloc

import array_api_strict
import dask.array as da
import dask.dataframe as dd
import h5py
import numpy as np
import pandas as pd
import pytest
import xarray
import zarr

import tensorkit as tk
from tensorkit._devices import to_host
from tensorkit._pieces import blocks, disk, frames, unfoldings
from tensorkit.data import elsewhere
from tests.helpers import cp_dense, normal, random_cp, with_holes

RNG = np.random.default_rng(0)
SHAPE = 23, 17, 40
X = cp_dense(*random_cp(RNG, SHAPE, 3)) + 0.1 * RNG.standard_normal(SHAPE)
HOLEY = with_holes(RNG, X, 0.8)
FIXED = {"tol": 0, "max_iter": 6, "rng": 0}
SOLVERS = {
    "cp_als": lambda x: tk.cp_als(x, 3, **FIXED),
    "cp": lambda x: tk.cp(x, 3, tol=1e-13, rng=0),
    "hooi": lambda x: tk.hooi(x, 3, **FIXED),
    "hosvd": lambda x: tk.hosvd(x, 3),
    "hosvd to an error": lambda x: tk.hosvd(x, max_error=0.3, sequential=False),
    "randomized": lambda x: tk.hosvd(x, 3, randomized=True, rng=0),
}
# On it, NumPy may not look at an array behind the array API's back.
DEVICE = array_api_strict.Device("device1")


def uneven(x):
    cuts = (np.diff(sorted({0, 1, size // 3, size - 2 * (size > 2), size})) for size in x.shape)
    return da.from_array(x, [tuple(sizes.tolist()) for sizes in cuts])


def on_device(x):
    return array_api_strict.asarray(x, device=DEVICE)


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    for module in (disk, elsewhere):
        monkeypatch.setattr(module, "COPIED_CELLS", 1500)
    monkeypatch.setattr(disk, "_VIEWED_CELLS", 6000)
    monkeypatch.setattr(disk, "_THICKNESS", 4)
    monkeypatch.setattr(blocks.Blocks, "few_cells", 1000)
    monkeypatch.setattr(frames, "PIECE_ENTRIES", 2500)
    monkeypatch.setattr(frames, "_ENTRIES_PER_ROW", 50)


@pytest.fixture(params=["memmap", "fortran", "hdf5", "chunked hdf5", "zarr", "dask", "device"])
def move(request, tmp_path):
    def moved(x):
        kind, path = request.param, tmp_path / f"{len([*tmp_path.iterdir()])}.npy"
        if kind in ("memmap", "fortran"):
            np.save(path, np.asarray(x, order="F" if kind == "fortran" else "C"))
            return np.load(path, mmap_mode="r")
        if "hdf5" in kind:
            with h5py.File(path, "w") as file:
                file.create_dataset("X", data=x, chunks=kind != "hdf5" or None)
            return h5py.File(path)["X"]
        if kind == "zarr":
            return zarr.array(x, chunks=[max(size // 2, 1) for size in x.shape])
        return uneven(x) if kind == "dask" else on_device(x)

    return moved


def assert_same(found, expected, tolerance=1e-9):
    fitted, wanted = to_host(found.to_dense()), expected.to_dense()
    assert fitted.dtype == wanted.dtype
    np.testing.assert_allclose(fitted, wanted, atol=tolerance * np.abs(wanted).max())
    assert found.relative_error == pytest.approx(expected.relative_error, abs=tolerance)


@pytest.mark.parametrize("solver", SOLVERS)
def test_blocks_give_the_iterates_of_an_array(move, solver):
    assert_same(SOLVERS[solver](move(X)), SOLVERS[solver](X))


@pytest.mark.parametrize("solver", ["cp_als", "hooi"])
def test_unknown_entries_in_blocks(move, solver):
    found, expected = SOLVERS[solver](move(HOLEY)), SOLVERS[solver](HOLEY)
    assert_same(found, expected)
    np.testing.assert_allclose(to_host(found.impute(move(HOLEY))), expected.impute(HOLEY))


@pytest.mark.parametrize("move", [uneven, on_device])
@pytest.mark.parametrize("solver", ["cp_als", "hooi", "hosvd"])
@pytest.mark.parametrize(
    "x",
    [
        normal(RNG, (300, 4, 5)),
        normal(RNG, (40, 30)),
        normal(RNG, (5, 6, 4, 7)),
        normal(RNG, (8, 9, 7), np.complex128),
        X * 1e200,
        (100 * X).astype(np.int16),
        X.astype(np.float32),
    ],
    ids=["tall", "matrix", "order 4", "complex", "huge", "integers", "float32"],
)
def test_other_shapes_and_types(move, solver, x):
    tolerance = 1e-3 if x.dtype == np.float32 else 1e-9
    assert_same(SOLVERS[solver](move(x)), SOLVERS[solver](x), tolerance)


def test_tiny_singular_values_and_long_modes(move, monkeypatch):
    low = cp_dense(*random_cp(RNG, SHAPE, 2)) + 1e-10 * X
    assert tk.hosvd(move(low), max_error=1e-9).model.ranks == (2, 2, 2)
    monkeypatch.setattr(unfoldings, "_LARGEST_GRAM", 32)
    matrix = X.reshape(-1, 85)
    assert_same(tk.svd(move(matrix), 2), tk.svd(matrix, 2))


def test_bad_blocks_are_refused(move):
    bad = X.copy()
    bad[20, 9, 33] = np.inf
    with pytest.raises(ValueError, match=r"infinite at \(20, 9, 33\)"):
        tk.cp(move(bad), 2)
    with pytest.raises(ValueError, match="no known entries"):
        tk.cp(move(X * np.nan), 2)
    with pytest.raises(ValueError, match="hosvd needs every entry"):
        tk.hosvd(move(HOLEY), 2, randomized=True)


def test_passes_over_the_disk_are_counted(monkeypatch):
    cells, read, stored = [], zarr.Array.__getitem__, zarr.array(X, chunks=(12, 9, 20))
    monkeypatch.setattr(
        zarr.Array, "__getitem__", lambda *a: cells.append((b := read(*a)).size) or b
    )
    for call, n_passes in [
        (lambda: tk.hosvd(stored, 3, randomized=True), 2),
        (lambda: tk.cp_als(stored, 3, init="random", accelerate=False, **FIXED), 1 + 1.5 * 6),
        (lambda: tk.hooi(stored, 2, init="random", **FIXED), 1 + 1.5 * 6),
    ]:
        cells.clear()
        call()
        assert sum(cells) == n_passes * X.size


def test_the_randomized_hosvd_is_exact_at_the_true_ranks_and_feeds_cp():
    truth = tk.CPModel(*random_cp(RNG, SHAPE, 3))
    compressed = tk.hosvd(uneven(truth.to_dense()), 3, randomized=True)
    assert compressed.relative_error < 1e-13
    assert tk.factor_match_score(tk.cp(compressed.model, 3), truth) > 1 - 1e-9
    noisy = tk.hosvd(X, 3, randomized=True, rng=1)
    assert noisy.relative_error == pytest.approx(tk.norm(X - noisy.to_dense()) / tk.norm(X))
    assert noisy.relative_error < 1.5 * tk.hosvd(X, 3).relative_error


def test_a_file_is_never_read_whole(tmp_path, monkeypatch):
    monkeypatch.undo()
    stored = np.lib.format.open_memmap(tmp_path / "x.npy", "w+", np.uint8, (400, 400, 400))
    stored[:] = np.arange(400) % 7
    tk.hosvd(X, 1)
    tracemalloc.start()
    assert tk.hosvd(stored, 1).relative_error < 1e-12
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * stored.size / 3


def test_results_are_lazy_or_on_the_device():
    labelled = xarray.DataArray(uneven(HOLEY), dims=["a", "b", "c"])
    result = tk.cp(labelled, 3, nonnegative=[])
    assert result.to_dense().chunks == result.impute(labelled).data.chunks == labelled.chunks
    assert result.labels.names == ("a", "b", "c")
    placed = copy.deepcopy(tk.cp(on_device(X), 3))
    weights, factors = placed.model
    assert {a.device for a in (weights, *factors, placed.to_dense())} == {DEVICE}
    assert tk.factor_match_score(placed, tk.cp(X, 3)) == pytest.approx(1)
    assert tk.cp_als(on_device(X), 3, init=placed.model).n_iter <= 3


@pytest.mark.parametrize(
    "options", [{}, {"penalty": 2.0}, {"radius": 300.0}, {"penalty": 2.0, "norm": "latent"}]
)
@pytest.mark.parametrize("x", [HOLEY[:9, :8, :10], HOLEY.reshape(-1, 2, 4)[:60], HOLEY[0]])
def test_completion_on_a_device(x, options):
    found, expected = (tk.trace_norm_completion(y, **options, **FIXED) for y in (on_device(x), x))
    assert found.model.core.device == DEVICE
    assert_same(found, expected, 1e-7)


@pytest.mark.parametrize("move", [uneven, on_device])
@pytest.mark.parametrize("mode", [0, 1, -1])
def test_operations_leave_arrays_where_they_are(move, mode):
    x, model = normal(RNG, (5, 6, 7), np.complex128), tk.CPModel(*random_cp(RNG, (5, 6, 7), 2))
    a, b, _ = factors = model.factors
    for operation in [
        lambda put: tk.unfold(put(x), mode),
        lambda put: tk.fold(put(tk.unfold(x, mode, "C")), mode, x.shape, "C"),
        lambda put: tk.mode_product(put(x), put(factors[mode] * 1j), mode, transpose=True),
        lambda put: tk.multi_mode_product(put(x), [b[:, 0], a.T], [1, 0]),
        lambda put: tk.outer(put(a), b[0]),
        lambda put: tk.khatri_rao(put(a), put(b)),
    ]:
        assert type(operation(move)) is type(move(x))
        np.testing.assert_allclose(to_host(operation(move)), operation(np.asarray))
    np.testing.assert_allclose(
        to_host(tk.mttkrp(move(x), factors, mode)), tk.mttkrp(x, factors, mode)
    )
    assert tk.norm(move(x * 1e200)) == pytest.approx(1e200 * np.linalg.norm(x))
    for other in (x.conj(), model, tk.hosvd(x, 2).model):
        assert tk.inner(move(x), other) == pytest.approx(tk.inner(x, other))


def table(shape, n_rows, seed=0):
    rng = np.random.default_rng(seed)
    cells = rng.integers(0, shape, (n_rows, len(shape)))
    values = tk.CPModel(None, [rng.random((size, 2)) for size in shape]).predict(cells)
    frame = pd.DataFrame(cells, columns=[*"abc"[: len(shape)]])
    return frame.assign(a=frame["a"].map("u{}".format), v=values + 0.05 * rng.random(n_rows))


def both_ways(frame, absent):
    asked = [*frame.columns[:-1]], "v"
    options = {"absent": absent, "duplicates": "sum" if absent == "zero" else "mean"}
    return [tk.from_table(f, *asked, **options) for f in (dd.from_pandas(frame, 3), frame)]


@pytest.fixture(scope="module")
def cache():
    return {}


@pytest.mark.parametrize(
    ("absent", "solver"),
    [("zero", name) for name in SOLVERS] + [("missing", "cp_als"), ("missing", "hooi")],
)
def test_partitions_give_the_iterates_of_a_list(cache, absent, solver):
    if absent not in cache:
        cache[absent] = both_ways(table((90, 120, 12), 7000), absent)
    found, expected = map(SOLVERS[solver], cache[absent])
    assert_same(found, expected, 1e-6 if solver == "cp" else 1e-9)
    assert found.labels == expected.labels


@pytest.mark.parametrize("shape", [(400, 150), (90, 120, 12)])
@pytest.mark.parametrize(
    ("solver", "options"),
    [(tk.matrix_factorization, {}), (tk.pmf, {}), (tk.pmf, {"inference": "map"})],
)
def test_ratings_in_partitions(cache, shape, solver, options):
    if shape not in cache:
        cache[shape] = both_ways(table(shape, 5000), "missing")
    (spread, whole), row = cache[shape], ["u3", 5][: len(shape) - 1]
    found, expected = (solver(x, 2, **options, **FIXED) for x in (spread, whole))
    assert_same(found, expected)
    assert found.recommend(row)[0].tolist() == expected.recommend(row)[0].tolist()
    np.testing.assert_allclose(found.impute(spread).compute(), expected.impute(whole))


@pytest.mark.parametrize("lazy", [False, True, "dask"])
@pytest.mark.parametrize("name", ["x.npy", "x.h5", "x.nc", "x.zarr", "packed.zarr"])
def test_files_that_stay_on_disk(tmp_path, name, lazy):
    x, path = np.asfortranarray(HOLEY.round(2)), tmp_path / name
    if name == "packed.zarr":
        packing = {"X": {"dtype": "int16", "scale_factor": 0.01, "_FillValue": -9999}}
        xarray.Dataset({"X": ([*"abc"], x)}).to_zarr(path, encoding=packing, consolidated=False)
    else:
        (zarr.save_array if name == "x.zarr" else tk.save)(path, x)
    loaded = tk.load(path, lazy=lazy)
    inner = loaded.data if isinstance(loaded, xarray.DataArray) else loaded
    assert (type(inner) is np.ndarray) == (not lazy)
    assert isinstance(inner, da.Array) or lazy != "dask"
    assert_same(SOLVERS["cp_als"](loaded), SOLVERS["cp_als"](x))


def test_a_result_on_a_device_can_be_judged_drawn_and_saved(tmp_path):
    found, expected = SOLVERS["cp"](on_device(X)), SOLVERS["cp"](X)
    assert tk.core_consistency(X, found) == pytest.approx(tk.core_consistency(X, expected))
    np.testing.assert_allclose(tk.project(found, X[:2]), tk.project(expected, X[:2]), atol=1e-6)
    for result in found, tk.hosvd(on_device(X), 2):
        tk.plot.report(result, tmp_path / "report.html", x=X)
        tk.save(tmp_path / "result.npz", result)
        assert_same(result, tk.load(tmp_path / "result.npz"))


def test_a_folder_of_parquet_files(tmp_path):
    frame = table((30, 20), 500)
    dd.from_pandas(frame, 3).to_parquet(tmp_path / "parts")
    x = tk.load(tmp_path / "parts", modes=["a", "b"], value="v", absent="zero")
    expected = tk.from_table(frame, ["a", "b"], "v", absent="zero")
    np.testing.assert_allclose(x.compute().to_dense(), expected.to_dense())
    assert tk.norm(x) == pytest.approx(tk.norm(expected))
    with pytest.raises(ValueError, match="duplicate index"):
        tk.cp(tk.from_table(tmp_path / "parts", ["a", "b"], "v", absent="missing"), 1)


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (tk.complete, "complete"),
        (tk.trace_norm_completion, "trace_norm_completion"),
        (tk.grouplens, "grouplens"),
        (lambda x: tk.cp(x, 1, "poisson"), "cp with another loss"),
        (lambda x: tk.cp_nmu(x, 1), "cp_nmu"),
        (lambda x: tk.pmf(x, 1, "gibbs"), "pmf by Gibbs"),
        (lambda x: tk.matrix_factorization(x, 1, "sgd"), "by SGD"),
    ],
)
def test_what_needs_memory_is_refused_by_name(call, name):
    for x in (uneven(X[0]), both_ways(table((5, 4), 30), "missing")[0]):
        with pytest.raises(TypeError, match=rf"{name}.*compute\(\)"):
            call(x)
