from pathlib import Path

import h5py
import numpy as np
import pytest
from scipy.io import loadmat

import tensorkit.matlab as ttb
from tensorkit.io import mat

SAMPLES = Path(__file__).parent / "toolbox"
X = ttb.tensor(np.arange(1, 25) / 4, (2, 3, 4))
S = ttb.sptensor([[0, 0, 0], [0, 2, 1], [1, 2, 0], [3, 1, 1]], [1.5, 7, -2, 0.001], (4, 3, 5))
K = ttb.ktensor(
    [[[1, 2], [3, 4], [5, 6]], [[7, 8], [9, 10]], [[-1, 0], [0.25, 1], [2, 3], [4, 5]]], [2, 0.5]
)
OBJECTS = {"X": X, "S": S, "K": K, "P": ttb.ttensor(ttb.tensor(range(1, 9), (2, 2, 2)), K.U)}
OBJECTS |= {"M": X.to_tenmat(1), "SM": S.to_sptenmat(1)}


@pytest.mark.parametrize(
    ("name", "value", "options"),
    [
        ("tensor", X, {}),
        ("sptensor", S, {}),
        ("sptensor_fmt", S, {"fmt_data": "%g"}),
        ("ktensor", K, {}),
        ("matrix", np.array([[1.0, 2, 3], [4, 5, 6]]), {}),
    ],
)
def test_text_files_are_the_toolboxs_own(name, value, options, tmp_path):
    sample = SAMPLES / f"{name}.tns"
    read = ttb.import_data(sample)
    assert np.array_equal(read, value) if name == "matrix" else read.isequal(value)
    ttb.export_data(value, tmp_path / "out", **options)
    written, expected = (
        [line.split() for line in p.read_text().splitlines()] for p in (tmp_path / "out", sample)
    )
    assert written == expected


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("", 1),
        ("tensors\n1\n2\n", 1),
        ("tensor\n2\n2\n1\n2\n", 3),
        ("tensor\n1\n3\n1\n\nx\n3\n", 6),
        ("tensor\n1\n2\n1\n2\n3\n", 6),
        ("tensor\n3\n99999 99999 99999\n1\n", 4),
        ("sptensor\n2\n2 2\n2\n1 1 5\n3 1 5\n", 6),
        ("sptensor\n2\n2 2\n1\n0 1 5\n", 5),
        ("sptensor\n2\n2 2\n2\n1 1 5\n1 5\n", 6),
        ("ktensor\n1\n2\n1\n1\nmatrix\n2\n3 1\n", 8),
    ],
)
def test_a_malformed_text_file_is_refused_with_its_line(text, line, tmp_path):
    (tmp_path / "bad.tns").write_text(text)
    with pytest.raises(ValueError, match=f"line {line}:"):
        ttb.import_data(tmp_path / "bad.tns")


def test_objects_that_octave_saved():
    read = ttb.load(SAMPLES / "objects_octave.mat")
    assert all(read[name].isequal(value) for name, value in OBJECTS.items())


def test_objects_are_saved_with_the_toolboxs_fields(tmp_path):
    more = {
        "thin": ttb.tenones((3, 1, 1)),
        "line": ttb.tenones(3),
        "none": S - S,
        "sum": ttb.sumtensor([S, S]),
    }
    more |= {
        "A": ttb.symtensor(np.eye(3)),
        "B": ttb.symktensor([1], [[1], [2]], 3),
        "Q": ttb.ttensor(S, [np.eye(n) for n in S.shape]),
    }
    ttb.save(tmp_path / "all.mat", OBJECTS, **more, nest={"cell": [K, "text"]})
    read = ttb.load(tmp_path / "all.mat")
    assert all(read[name].isequal(value) for name, value in (OBJECTS | more).items())
    assert (read["nest"]["cell"][0].isequal(K), read["nest"]["cell"][1]) == (True, "text")
    ours, theirs = loadmat(tmp_path / "all.mat"), loadmat(SAMPLES / "objects_octave.mat")
    for name in OBJECTS:
        assert ours[name].classname == theirs[name].classname
        assert set(ours[name].dtype.names) <= set(theirs[name].dtype.names)
    assert np.array_equal(ours["S"]["subs"][0, 0], theirs["S"]["subs"][0, 0])


def test_a_bad_field_is_named(tmp_path):
    fields = {"subs": np.array([[1, 5]]), "vals": 1.0, "size": np.array([[2, 2]], np.uint8)}
    mat.write(tmp_path / "bad.mat", {"S": mat.Object("sptensor", fields)}, lambda x: x)
    with pytest.raises(ValueError, match=r"variable S: field 'subs'"):
        ttb.load(tmp_path / "bad.mat")


def write_format_73(path):
    """A tensor and a ktensor, laid out as MATLAB documents it."""
    with h5py.File(path, "w", userblock_size=512) as file:

        def put(name, value, kind="double"):
            node = (
                file.create_group(name)
                if value is None
                else file.create_dataset(name, data=np.transpose(value))
            )
            node.attrs["MATLAB_class"] = np.bytes_(kind)
            return node.ref

        put("X", None, "tensor"), put("X/data", X.data), put("X/size", [X.shape])
        put("K", None, "ktensor"), put("K/lambda", K.weights[:, None])
        put(
            "K/u",
            np.array([[put(f"#refs#/{n}", f)] for n, f in enumerate(K.U)], h5py.ref_dtype),
            "cell",
        )
        put("note", np.array([[ord(letter) for letter in "hi"]], np.uint16), "char")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def test_format_73(tmp_path):
    write_format_73(tmp_path / "new.mat")
    read = ttb.load(tmp_path / "new.mat")
    assert (read["X"].isequal(X), read["K"].isequal(K), read["note"]) == (True, True, "hi")


@pytest.mark.parametrize(
    ("classname", "fields", "named"),
    [
        ("tenmat", {"tsize": [2, 2], "rindices": 3, "cindices": 1, "data": np.eye(2)}, "rindices"),
        ("tenmat", {"tsize": [2, 2], "rindices": 2, "cindices": 1, "data": np.eye(3)}, "data"),
        ("sptenmat", {"tsize": [2, 2], "rdims": 1, "cdims": 1, "subs": [], "vals": []}, "rdims"),
        ("ttensor", {"core": "text", "u": [np.eye(2)]}, "core"),
        ("sumtensor", {"part": [np.eye(2)]}, "part"),
        ("symtensor", {"val": np.ones(2), "m": 2, "n": 2}, "val"),
        ("symktensor", {"lambda": np.ones(2), "u": np.eye(3), "m": 2}, "u"),
        ("symktensor", {"lambda": np.ones(2), "u": np.eye(2), "m": 0}, "m"),
    ],
)
def test_fields_that_disagree_are_named(tmp_path, classname, fields, named):
    ttb.save(tmp_path / "a.mat", X=mat.Object(classname, fields))
    with pytest.raises(ValueError, match=f"field '{named}' of the {classname}"):
        ttb.load(tmp_path / "a.mat")


@pytest.mark.parametrize("name", ["tensor", "sptensor", "tenmat", "sptenmat"])
def test_empty_objects_come_back(tmp_path, name):
    ttb.save(tmp_path / "a.mat", X=(empty := getattr(ttb, name)()))
    assert ttb.load(tmp_path / "a.mat")["X"].isequal(empty)


def test_a_bad_format_is_named(tmp_path):
    with pytest.raises(ValueError, match="fmt_data"):
        ttb.export_data(X, tmp_path / "a.tns", fmt_data="g")
