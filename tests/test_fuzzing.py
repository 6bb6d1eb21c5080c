"""Damaged files load as something consistent or are refused; none crashes or hangs the process.

For a longer run: ``python -m tests.test_fuzzing FOLDER N_COPIES SEED``.
"""

import contextlib
import faulthandler
import io
import random
import re
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse

import tensorkit as tk
from tensorkit import matlab
from tensorkit._entries.rows import Prior
from tensorkit.models import FactorModel, NeighbourModel

WORDS = b'0 -1 1 2 7 1.5 1e9 99999999999 1e400 nan inf x # " [] {} null true \n \0 \xff'.split(b" ")
ASKED = {"modes": ["a", "b"], "value": "v", "absent": "missing"}
RATINGS = [
    NeighbourModel(np.array([[0, 1], [1, 2]]), np.ones(2), (2, 3), 0, None, 0.0),
    FactorModel(
        [np.ones((2, 1)), np.ones((3, 1))], 1, 0, 1, [Prior(np.eye(1), np.ones((2, 1)))] * 2, "f8"
    ),
]


def samples(folder):
    dense = np.arange(12.0).reshape(2, 3, 2)
    sparse = tk.SparseTensor([[0, 1, 1], [1, 2, 0]], [1.5, -2], dense.shape)
    model = tk.CPModel([2, 1], [np.ones((size, 2)) for size in dense.shape])
    result = tk.hosvd(dense, 2)
    for suffix in ("tns", "mat", "npz"):
        for name, content in {"dense": dense, "sparse": sparse, "cp": model}.items():
            tk.save(folder / f"{name}.{suffix}", content)
    tk.save(folder / "frostt.tns", sparse, format="frostt")
    tk.save(folder / "tucker.mat", result.model)
    tk.save(folder / "result.npz", result)
    tk.save(folder / "ratings.npz", RATINGS)
    (folder / "table.csv").write_text("a;b;v\n007;13.01.2024;1.200,5\nx;01.02.2024;-2e3\n")
    tk.save(folder / "table.npz", tk.load(folder / "table.csv", **ASKED))
    matrix = scipy.sparse.csc_array(dense[0])
    scipy.io.savemat(folder / "matrix.mat", {"S": matrix, "about": {"text": "abc", "z": 1j}})
    with h5py.File(folder / "hdf5.mat", "w", userblock_size=512) as root:
        root["S/data"], root["S/ir"], root["S/jc"] = matrix.data, matrix.indices, matrix.indptr
        root["S"].attrs["MATLAB_sparse"] = 3
    with (folder / "hdf5.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    return sorted(folder.iterdir())


def with_other_word(text, rng):
    found = rng.choice([*re.finditer(r"[\w.+-]+", text)])
    return text[: found.start()] + rng.choice(WORDS).decode("latin-1") + text[found.end() :]


def mutated(data, suffix, rng):
    if suffix == ".npz" and rng.random() < 0.9:  # Inside the archive, or the checksum refuses all.
        arrays = dict(np.load(io.BytesIO(data)))
        array = arrays[name := rng.choice([*arrays, *["tensorkit"] * 3])]
        if name == "tensorkit":
            arrays[name] = with_other_word(array.item(), rng)
        else:
            others = array[1:], array.T, array[None], array.ravel(), array.astype(str)
            arrays[name] = rng.choice(
                [*others, array + 99, rng.choice(others[:4]).astype("i1") - 9]
            )
        np.savez(file := io.BytesIO(), **arrays)
        return file.getvalue()
    if suffix in (".tns", ".csv") and rng.random() < 0.7:
        return with_other_word(data.decode(), rng).encode("latin-1")
    start = rng.randrange(128 * (suffix == ".mat"), len(data))
    byte = bytes([rng.choice([0, 1, 2, 5, 14, 127, 255, rng.randrange(256)])])
    return data[:start] + rng.choice([b"", *[byte + data[start + 1 :]] * 8, data[start + 8 :]])


def check(x):
    """What the kernels, which check no bounds, rely on."""
    if isinstance(x, tk.Decomposition):
        assert not x.labels or x.labels.shape == x.model.shape
        check(x.model)
    elif isinstance(x, tk.CPModel | tk.TuckerModel):
        ranks = x.core.shape if isinstance(x, tk.TuckerModel) else x.weights.shape * x.ndim
        assert [factor.shape for factor in x.factors] == [*zip(x.shape, ranks, strict=True)]
    elif isinstance(x, tk.SparseTensor | tk.ObservedTensor):
        assert x.indices.shape == (*x.values.shape, x.ndim)
        assert ((x.indices >= 0) & (x.indices < x.shape)).all()
        assert not x.labels or x.labels.shape == x.shape
    elif isinstance(x, NeighbourModel):
        assert x.indices.shape == (*x.values.shape, 2)
        assert ((x.indices >= 0) & (x.indices < x.sizes)).all()
    elif isinstance(x, FactorModel):
        assert {rows.shape[1:] for rows in x.rows} == {(x.rank,)}
    elif isinstance(x, list | dict):
        for item in x.values() if isinstance(x, dict) else x:
            check(item)
    elif scipy.sparse.issparse(x):
        x.tocsc().check_format()


def fuzz(folder, n_copies, seed):
    import resource

    resource.setrlimit(resource.RLIMIT_DATA, (4 << 30, 4 << 30))
    rng = random.Random(seed)
    for sample in samples(folder):
        path = folder / f"copy{sample.suffix}"
        readers = {
            ".tns": [tk.load, matlab.import_data],
            ".mat": [tk.load, matlab.load],
            ".npz": [tk.load],
            ".csv": [lambda path: tk.load(path, **ASKED)],
        }[sample.suffix]
        for i in range(n_copies):
            path.write_bytes(mutated(sample.read_bytes(), sample.suffix, rng))
            print(sample.name, i, flush=True)
            faulthandler.dump_traceback_later(10, exit=True)
            for read in readers:
                with contextlib.suppress(ValueError, TypeError, MemoryError):
                    check(read(path))


@pytest.mark.skipif(sys.platform != "linux", reason="The cap on memory needs Linux.")
def test_damaged_files_load_or_are_refused(tmp_path):
    command = [sys.executable, "-m", "tests.test_fuzzing", str(tmp_path), "30", "0"]
    root = Path(__file__).parents[1]
    child = subprocess.run(command, capture_output=True, text=True, cwd=root, timeout=120)
    assert child.returncode == 0, child.stdout[-40:] + child.stderr[-2000:]


if __name__ == "__main__":
    fuzz(Path(sys.argv[1]), *map(int, sys.argv[2:]))
