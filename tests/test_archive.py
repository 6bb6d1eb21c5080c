import json

import numpy as np
import pytest

import tensorkit as tk
from tests.helpers import LOW, X

RESULTS = {
    "float32": lambda: tk.cp_als(LOW.astype(np.float32), 2),
    "complex": lambda: tk.hosvd(X * 1j, max_error=0.5),
    "from a model": lambda: tk.hooi(X, 2, init=tk.hosvd(X, 2).model),
    "with info": lambda: tk.trace_norm_completion(X, penalty=1.0),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.tk"


@pytest.mark.parametrize("fit", RESULTS.values(), ids=RESULTS)
def test_a_result_comes_back_whole(fit, path):
    result = fit()
    tk.save(path, result)
    loaded = tk.load(path)
    assert np.array_equal(loaded.to_dense(), result.to_dense())
    assert loaded.model.dtype == result.model.dtype
    assert loaded.status is result.status
    assert (loaded.history, loaded.info) == (result.history, result.info)
    assert np.array_equal(loaded.history.seconds, result.history.seconds)
    assert repr(loaded.options) == repr(result.options)
    with np.load(path, allow_pickle=False) as archive:
        assert not any(archive[name].dtype.hasobject for name in archive)


def test_a_failed_save_leaves_the_old_file(path, monkeypatch):
    tk.save(path, X)

    def fill_the_disk(file, **_):
        file.write(b"half")
        raise OSError("No space left on device")

    monkeypatch.setattr(np, "savez", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        tk.save(path, LOW)
    assert np.array_equal(tk.load(path), X)
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("obj", [object(), np.array([None]), np.ma.masked_less(X, 0)])
def test_what_would_not_come_back_is_refused(obj, path):
    with pytest.raises(TypeError, match=r"(?i)save"):
        tk.save(path, obj)
    assert not path.exists()


@pytest.mark.parametrize("kept", [0, 0.1, 0.5, 0.99])
def test_a_cut_off_file_is_refused(path, kept):
    tk.save(path, tk.hosvd(X, 2))
    content = path.read_bytes()
    path.write_bytes(content[: int(kept * len(content))])
    with pytest.raises(ValueError, match="cut off"):
        tk.load(path)


def test_other_and_newer_archives_are_refused(tmp_path):
    np.savez(tmp_path / "other.npz", x=X)
    with pytest.raises(ValueError, match="did not save"):
        tk.load(tmp_path / "other.npz")
    np.savez(tmp_path / "newer.npz", tensorkit=json.dumps({"format_version": 99}))
    with pytest.raises(ValueError, match="version 99, which is newer"):
        tk.load(tmp_path / "newer.npz")
