"""Every format of `load` and `save` but tensorkit's own and tables."""

import io
import zipfile

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse
import xarray

import tensorkit as tk
from tests.helpers import shared_file

RNG = np.random.default_rng(0)
DENSE = RNG.standard_normal((3, 4, 5))
SPARSE = tk.SparseTensor([[0, 1, 2], [1, 0, 0]], [1.5, -1 / 3], (3, 4, 5))
SUFFIXES = ["npy", "npz", "mat", "tns", "tns.gz", "h5", "nc"]


def dense(x):
    return x.to_dense() if hasattr(x, "to_dense") else np.asarray(x)


@pytest.mark.parametrize("suffix", [*SUFFIXES, "NPY"])
@pytest.mark.parametrize(
    "x", [DENSE, DENSE.T, np.where(DENSE > 1, np.nan, DENSE), DENSE[..., :1], SPARSE]
)
def test_tensors_come_back_to_the_bit(tmp_path, suffix, x):
    tk.save(tmp_path / f"x.{suffix}", x)
    np.testing.assert_array_equal(dense(tk.load(tmp_path / f"x.{suffix}")), dense(x), strict=True)
    assert [path.name for path in tmp_path.iterdir()] == [f"x.{suffix}"]


@pytest.mark.parametrize("suffix", ["mtx", "mtx.gz"])
@pytest.mark.parametrize("x", [DENSE[0], tk.SparseTensor([[0, 1]], [1 / 3], (3, 4))])
def test_matrix_market_agrees_with_scipy(tmp_path, suffix, x):
    tk.save(path := tmp_path / f"x.{suffix}", x)
    theirs = scipy.io.mmread(path, spmatrix=False)
    np.testing.assert_array_equal(
        theirs if x is DENSE[0] or not hasattr(theirs, "nnz") else theirs.toarray(), dense(x)
    )
    assert type(tk.load(path)) is type(x)


@pytest.mark.parametrize(("suffix", "solver"), [("mat", tk.cp), ("tns", tk.cp), ("mat", tk.hosvd)])
def test_models_travel_as_toolbox_objects(tmp_path, suffix, solver):
    model = solver(tk.outer([1, 2], [3, 4], [5, 6]), 1).model
    tk.save(tmp_path / f"m.{suffix}", model)
    back = tk.load(tmp_path / f"m.{suffix}")
    assert type(back) is type(model)
    np.testing.assert_allclose(back.to_dense(), model.to_dense())


def test_frostt_has_no_header_and_may_hold_ratings(tmp_path):
    tk.save(path := tmp_path / "x.tns", SPARSE, format="frostt")
    assert np.loadtxt(path)[0].tolist() == [1, 2, 3, 1.5]
    assert isinstance(tk.load(path, absent="missing"), tk.ObservedTensor)


def test_netcdf_keeps_labels(tmp_path):
    days = np.array(["2024-01-01", "2024-01-02"], "M8[ns]")
    x = xarray.DataArray(DENSE[:2, :2, 0], {"shop": ["007", "NA"], "day": days})
    tk.save(tmp_path / "x.nc", x)
    back = tk.load(tmp_path / "x.nc")
    assert back.sel(shop="007", day=days[1]) == x[0, 1]
    assert tk.hosvd(back, 1).labels["shop"].tolist() == ["007", "NA"]
    x.to_netcdf(tmp_path / "classic.nc", engine="scipy")
    np.testing.assert_array_equal(tk.load(tmp_path / "classic.nc"), x)


def test_the_tensor_is_found_among_other_variables(tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"y": DENSE[0], "set": {"X": DENSE}, "note": "text"})
    np.savez(tmp_path / "a.npz", y=DENSE[0], X=DENSE)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["y"], file["deep/X"] = DENSE[0], DENSE
    for path in tmp_path.iterdir():
        np.testing.assert_array_equal(tk.load(path, "X" if path.suffix == ".npz" else None), DENSE)
        np.testing.assert_array_equal(tk.load(path, "y"), DENSE[0])
        with pytest.raises(ValueError, match=r"no variable 'z'.*y \(4, 5\)"):
            tk.load(path, "z")
    scipy.io.savemat(tmp_path / "two.mat", {"a": DENSE, "b": DENSE})
    with pytest.raises(ValueError, match=r"a \(3, 4, 5\), b"):
        tk.load(tmp_path / "two.mat")


@pytest.mark.parametrize("name", ["amino.mat", "amino_tensor_toolbox.mat"])
def test_the_amino_acids_load_from_each_of_their_files(name):
    np.testing.assert_array_equal(
        tk.load(shared_file(name)), np.load(shared_file("amino.npz"))["X"]
    )


@pytest.mark.parametrize("suffix", [*SUFFIXES, "mtx", "csv", "xlsx", "parquet"])
def test_a_failed_save_leaves_the_old_file(tmp_path, suffix):
    (path := tmp_path / f"x.{suffix}").write_text("old")
    with pytest.raises((TypeError, ValueError)):
        tk.save(path, object())
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("suffix", [*SUFFIXES, "mtx", "xlsx", "parquet"])
def test_a_cut_off_file_is_refused_by_name(tmp_path, suffix):
    tk.save(path := tmp_path / f"x.{suffix}", DENSE[0])
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(ValueError, match=path.name):
        tk.load(path)


def test_absurd_sizes_are_refused_at_once(tmp_path):
    header = io.BytesIO()
    claim = {"descr": "<f8", "fortran_order": False, "shape": (10**5,) * 3}
    np.lib.format.write_array_header_1_0(header, claim)
    (tmp_path / "x.npy").write_bytes(header.getvalue())
    with zipfile.ZipFile(tmp_path / "x.npz", "w") as archive:
        archive.writestr("X.npy", header.getvalue())
    (tmp_path / "x.tns").write_text("tensor\n3\n100000 100000 100000\n1\n")
    (tmp_path / "x.mtx").write_text(
        "%%MatrixMarket matrix array real general\n9999999 9999999\n1\n"
    )
    for name in ("x.h5", "x.nc"):
        with h5py.File(tmp_path / name, "w") as file:
            file.create_dataset("X", (10**5,) * 3, "f8", chunks=(9, 9, 9))
    for path in tmp_path.iterdir():
        with pytest.raises(ValueError, match=r"memory|cut off|promises|damaged"):
            tk.load(path)


def test_what_a_format_would_lose_is_refused(tmp_path):
    with pytest.raises(TypeError, match=r"needs \.npz"):
        tk.save(tmp_path / "x.mat", tk.hosvd(DENSE, 1))
    with pytest.raises(TypeError, match="reads as zero"):
        tk.save(tmp_path / "x.tns", tk.ObservedTensor.from_dense(DENSE))
    with pytest.raises(ValueError, match="modes does not apply"):
        tk.load(tmp_path / "x.npy", modes=["a"])


def test_netcdf_neither_repacks_new_values_nor_reads_unwritten_ones(tmp_path):
    packed = xarray.DataArray([[1.5, 2, 3]])
    packed.encoding = {"dtype": "i2", "scale_factor": 0.5, "_FillValue": -99}
    tk.save(tmp_path / "x.nc", packed.copy(data=[[1.2345, 1e6, 9.969209968386869e36]]))
    np.testing.assert_array_equal(tk.load(tmp_path / "x.nc"), [[1.2345, 1e6, np.nan]])


def test_an_empty_matrix_market_file_is_refused(tmp_path):
    (tmp_path / "x.mtx").write_text("%%MatrixMarket matrix array real general\n0 3\n")
    with pytest.raises(ValueError, match="empty"):
        tk.load(tmp_path / "x.mtx")


@pytest.mark.parametrize("is_compressed", [False, True])
def test_a_mat_file_is_checked_before_scipy_reads_it(tmp_path, is_compressed):
    scipy.io.savemat(path := tmp_path / "x.mat", {"X": DENSE}, do_compression=is_compressed)
    np.testing.assert_array_equal(tk.load(path), DENSE)
    scipy.io.savemat(path, {"X": DENSE})
    path.write_bytes((data := path.read_bytes())[:184] + b"\0" + data[185:])
    with pytest.raises(ValueError, match="unknown type"):
        tk.load(path)
