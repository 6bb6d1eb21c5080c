"""The values in toolbox/golden.json, which the MATLAB Tensor Toolbox 3.6 computed."""

import json
from pathlib import Path

import numpy as np
import pytest

import tensorkit.matlab as ttb
from tests.matlab.translations import PYTHON

GOLDEN = json.loads((Path(__file__).parent / "toolbox" / "golden.json").read_text())


def numbers(values, shape=-1):
    return np.array(values, float).reshape(shape, order="F")


def built(value):
    match value["type"]:
        case "array":
            return numbers(value["data"], value["size"])
        case "tensor":
            return ttb.tensor(numbers(value["data"]), value["size"])
        case "subs":
            return np.array(value["subs"])
        case "sptensor":
            return ttb.sptensor(value["subs"], numbers(value["vals"]), value["size"])
        case "ktensor":
            return ttb.ktensor([*map(built, value["U"])], value["lambda"])
    return ttb.ttensor(built(value["core"]), [*map(built, value["U"])])


def evaluated(code):
    names = {name: built(value) for name, value in GOLDEN["inputs"].items()}
    names |= {"np": np, "ttb": ttb}
    names |= {f"{letter}s": [names[f"{letter}{n}"] for n in (1, 2, 3)] for letter in "vMU"}
    *statements, last = code.split("; ")
    exec("\n".join(statements), names)
    return eval(last, names)


def scattered(subs, vals, shape):
    assert len(set(map(tuple, np.asarray(subs).tolist()))) == len(subs)
    dense = np.zeros(shape)
    dense[tuple(np.reshape(subs, (-1, len(shape))).astype(int).T)] = np.ravel(vals)
    return dense


def check_array(actual, expected, tol):
    scale = max(1, np.abs(expected[np.isfinite(expected)]).max(initial=0))
    np.testing.assert_allclose(np.asarray(actual, float), expected, 0, tol * scale, strict=True)


def check(actual, expected, tol, by_values=False):
    kind = expected["type"]
    if kind == "list":
        for item, wanted in zip(actual, expected["items"], strict=True):
            check(item, wanted, tol)
        return
    if kind == "array":
        assert not hasattr(actual, "double")
        check_array(actual, numbers(expected["data"], expected["size"]), tol)
        return
    actual = actual.full() if by_values else actual
    assert type(actual) is getattr(ttb, kind)
    if "tsize" in expected:
        layout = [np.array(x).tolist() for x in (actual.tshape, actual.rdims, actual.cdims)]
        assert layout == [expected["tsize"], expected["rdims"], expected["cdims"]]
    if "U" in expected:
        check(actual.factor_matrices, {"type": "list", "items": expected["U"]}, tol)
    if kind == "ktensor":
        check_array(actual.weights, numbers(expected["lambda"]), tol)
    elif kind == "ttensor":
        check(actual.core, expected["core"], tol)
    elif "subs" in expected:
        assert actual.nnz == len(expected["vals"])
        wanted = scattered(expected["subs"], numbers(expected["vals"]), expected["size"])
        check_array(scattered(actual.subs, actual.vals, actual.shape), wanted, tol)
    else:
        check_array(actual.data, numbers(expected["data"], expected["size"]), tol)


@pytest.mark.parametrize("case", GOLDEN["cases"], ids=lambda case: case["id"])
def test_matches_the_toolbox(case):
    if case["expect"]["type"] == "error":
        with pytest.raises(ValueError, match=r"\d"):
            evaluated(PYTHON[case["id"]])
    else:
        tol = case.get("tol", GOLDEN["tol"])
        check(evaluated(PYTHON[case["id"]]), case["expect"], tol, "compare" in case)
