"""From tables and xarray to labelled results."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr

import tensorkit as tk
from tests.helpers import LOW, assert_close, shared_file, with_holes

frames = pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
DAYS = [datetime.date(2026, 1, day) for day in (3, 1)]
SALES = {
    "shop": [10, 500, 7, 10, 500, 7],
    "code": ["NA", "NA", "NA", "007", "007", "007"],
    "day": [DAYS[0]] * 3 + [DAYS[1]] * 3,
    "sold": [2.0, 3.0, 1.0, 20.0, 30.0, 10.0],
}


def fit_sales(frame):
    return tk.cp_als(tk.from_table(frame(SALES), ["shop", "code", "day"], "sold", absent="zero"), 2)


@frames
def test_labels_are_sorted_and_absent_decides_the_type(frame):
    x = tk.from_table(frame(SALES), ["shop", "day"], "sold", absent="missing")
    assert isinstance(x, tk.ObservedTensor)
    assert (x.labels["shop"].tolist(), x.labels["day"].tolist()) == ([7, 10, 500], DAYS[::-1])
    assert x.to_dense().tolist() == [[10, 1], [20, 2], [30, 3]]
    counts = tk.from_table(frame(SALES), ["code", "day"], absent="zero")
    assert counts.to_dense().tolist() == [[3, 0], [0, 3]]
    assert tk.train_test_split(x, 2)[1].labels == x.labels


@frames
def test_frames_hold_labels_and_arrays_hold_positions(frame, tmp_path):
    tk.save(tmp_path / "fit.npz", fit_sales(frame))
    shuffled = dict(reversed(SALES.items()))
    for result in fit_sales(frame), tk.load(tmp_path / "fit.npz"):
        for other in pd.DataFrame, pl.DataFrame, pa.table:
            assert result.predict(other(shuffled)) == pytest.approx(SALES["sold"])
        assert result.predict([[2, 0, 0]]) == pytest.approx(30)
        for name in "shop", "code", "day":
            assert isinstance(result.factor_frame(name), type(frame(SALES)))
        column = np.asarray(result.factor_frame("shop")["component_0"])
        assert column == pytest.approx(np.array([1, 2, 3]) / 14**0.5)


def test_in_pandas_the_labels_are_the_index():
    assert fit_sales(pd.DataFrame).factor_frame(1).loc["007", "component_0"] == pytest.approx(1)


@frames
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"shop": ["7"]}, "'shop' has no label '7'"),
        ({"shop": [8]}, "'shop' has no label 8"),
        ({"code": [7]}, "'code' has no label 7"),
        ({"day": ["2026-01-03"]}, "'day' has no label"),
        ({"day": [datetime.datetime(2026, 1, 3, 12)]}, "'day' has no label"),
    ],
)
def test_an_unknown_label_is_refused(frame, change, message):
    with pytest.raises(ValueError, match=message):
        fit_sales(frame).predict(frame({"shop": [7], "code": ["NA"], "day": DAYS[:1]} | change))


@frames
def test_bad_tables_are_refused(frame):
    with pytest.raises(TypeError, match="absent"):
        tk.from_table(frame(SALES), ["shop", "day"])
    for change, value, message in [
        ({"shop": [1, None, 2, 3, 4, 5]}, "sold", "'shop' has a null label in row 1"),
        ({"shop": [1.0, 1, np.nan, 3, 4, 5.0]}, "sold", "'shop' has a null label in row 2"),
        ({"sold": [1, 1, 1, None, 1, 1]}, "sold", "'sold' has no value in row 3"),
        ({}, "code", "'code' must hold numbers"),
        ({}, "price", "no column 'price'"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            tk.from_table(frame(SALES | change), ["shop", "day"], value, absent="zero")
    with pytest.raises(ValueError, match=r"duplicate index \('007', '2026-01-01'\)"):
        tk.from_table(frame(SALES), ["code", "day"], "sold", absent="missing")


def test_categories_keep_their_order_and_mixed_labels_are_refused():
    sizes = pd.Categorical(["L", "S", "L"], ["S", "M", "L"], ordered=True)
    table = pd.DataFrame({"size": sizes, "plain": sizes.as_unordered(), "mixed": [1, "1", 2]})
    x = tk.from_table(table, ["size", "plain"], absent="zero")
    assert [labels.tolist() for labels in x.labels.values] == [["S", "L"], ["L", "S"]]
    with pytest.raises(TypeError, match="mix int and str"):
        tk.from_table(table, ["size", "mixed"], absent="zero")


def test_xarray_goes_in_and_comes_back():
    holey = with_holes(np.random.default_rng(0), LOW, 0.8)
    x = xr.DataArray(holey, {"site": list("abcdef"), "nm": np.arange(7) * 0.5}, ["site", "nm", "t"])
    result = tk.cp_als(x, 2)
    entry = pd.DataFrame({"site": ["c"], "nm": [1.5], "t": [4]})
    assert result.predict(entry) == pytest.approx(LOW[2, 3, 4], abs=1e-6)
    assert_close(result.impute(x).sel(site="c"), LOW[2], 1e-5)
    with pytest.raises(ValueError, match="other labels"):
        result.impute(x[::-1])


def test_labelled_tensors_are_saved(tmp_path):
    for absent in "zero", "missing":
        x = tk.from_table(pd.DataFrame(SALES), ["shop", "code", "day"], "sold", absent=absent)
        tk.save(tmp_path / "x.npz", x)
        loaded = tk.load(tmp_path / "x.npz")
        assert (type(loaded), loaded.labels) == (type(x), x.labels)
        assert np.array_equal(loaded.to_dense(), x.to_dense(), equal_nan=True)


def test_flights():
    table = pd.read_csv(shared_file("flights_counts.csv.gz"))
    x = tk.from_table(table, ["tailnum", "dest", "date"], "flights", absent="zero")
    assert (x.shape, x.values.sum()) == ((4043, 104, 365), 334_264)
    leaders = tk.cp_als(x, 10, tol=1e-6).factor_frame("dest").idxmax()
    assert {"LAX", "ORD"} & set(leaders)


def test_times_with_a_zone_are_held_in_utc():
    times = pd.date_range("2026-01-01 12:00", periods=3, tz="Europe/Paris")
    columns = (
        times,
        pd.Categorical(times),
        pd.Categorical(times, ordered=True),
        times.astype(object),
    )
    tensors = [
        tk.from_table(
            pd.DataFrame({"t": pd.Series(c, dtype=c.dtype), "n": 1}), ["t", "n"], absent="zero"
        )
        for c in columns
    ]
    for x in *tensors, xr.DataArray(np.ones((3, 1)), {"t": times, "n": [1]}):
        result = tk.cp_als(x, 1)
        assert result.labels["t"][0] == np.datetime64("2026-01-01T11:00")
        assert result.predict(pd.DataFrame({"t": times, "n": 1})) == pytest.approx([1, 1, 1])


@pytest.mark.parametrize(
    ("table", "first"),
    [
        (pd.DataFrame({"a": [Decimal(10), Decimal(9)], "b": 1}), "9"),
        (pd.DataFrame({"a": [10**30, 9 * 10**29], "b": 1}), str(9 * 10**29)),
        (pd.DataFrame({"a": [pd.Interval(10, 11), pd.Interval(9, 10)], "b": 1}), "(9, 10]"),
        (pd.DataFrame({"a": np.array([np.str_("y"), "x"], object), "b": 1}), "x"),
        (pd.DataFrame({"a": np.float16([2, 1]), "b": 1}), 1),
        (pd.DataFrame([[2, 1, 0, 0], [1, 1, 0, 0]], columns=["a", "b", "c", "c"]), 1),
        (pl.DataFrame({"a": pl.Series([2, 1], dtype=pl.Int128), "b": [1, 1]}), 1),
        (pa.table({"a": pa.array(["y", "x"], pa.string_view()), "b": [1, 1]}), "x"),
    ],
)
def test_unusual_columns(table, first):
    result = tk.cp_als(tk.from_table(table, ["a", "b"], absent="zero"), 1)
    assert result.labels["a"][0] == first
    assert len(result.factor_frame("a")) == 2
    assert result.predict(table) == pytest.approx([1, 1])


def test_numbers_as_column_names_and_huge_integers_as_values():
    table = pd.DataFrame([[5, 6, 2.0], [7, 6, 3.0]])
    result = tk.cp_als(tk.from_table(table, [0, 1], 2, absent="zero"), 1)
    assert result.factor_frame("0").index.tolist() == [5, 7]
    assert result.predict(table) == pytest.approx([2, 3])
    huge = pa.table({"a": [1], "n": [2**60 + 1]})
    assert tk.from_table(huge, ["a"], "n", absent="zero").values.tolist() == [2.0**60]


def test_odd_coordinates_do_not_block_a_fit():
    coordinates = {"a": [0.5, np.nan], "b": np.array([1, "x"], object)}
    x = xr.DataArray([[1.0, 2.0], [3.0, np.nan]], coordinates, ["a", "b"])
    assert tk.cp_als(x, 1).impute(x)[1, 1] == pytest.approx(6, abs=1e-3)


@frames
def test_a_frame_is_not_read_as_a_matrix(frame):
    with pytest.raises(TypeError, match="from_table"):
        tk.cp_als(frame({"user": [1, 2], "item": [3, 4], "rating": [5, 1]}), 1)
    with pytest.raises(TypeError, match="collect"):
        tk.from_table(pl.LazyFrame(SALES), ["shop"], absent="zero")
