import gzip
from datetime import time

import numpy as np
import openpyxl
import pandas as pd
import pytest

import tensorkit as tk

CLEAN = "shop,day,sold\n007,2024-01-13,1.5\nNA,2024-02-01,1200.25\nZürich,2024-01-13,-3\n"
ASKED = {"modes": ["shop", "day"], "value": "sold", "absent": "missing"}
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


def dated(first, second):
    return CLEAN.replace("2024-01-13", first).replace("2024-02-01", second)


def read(tmp_path, text, **options):
    (path := tmp_path / "sales [1].csv").write_bytes(text.encode(options.get("encoding", "utf-8")))
    return tk.load(path, **ASKED | options)


def assert_is_clean(x):
    assert x.labels["shop"].tolist() == ["007", "NA", "Zürich"]
    assert x.labels["day"].astype(str).tolist() == ["2024-01-13", "2024-02-01"]
    np.testing.assert_array_equal(x.to_dense(), [[1.5, np.nan], [np.nan, 1200.25], [-3, np.nan]])


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        SEMICOLONS,
        SEMICOLONS.replace("1200", "1.200"),
        CLEAN.replace("1200.25", '"1,200.25"'),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("shop,day,sold", "Shop,DAY, Sold"),
        CLEAN.replace("\nNA", "\n\n,,\nNA") + "\n,,\n",
        CLEAN.replace("\nNA", "\n  \nNA").replace("ü", "u\u0308"),
        "Sales in 2024\n\n" + CLEAN,
        "Sales,,\n,,\n" + CLEAN,
        "Sales, by shop\n" + SEMICOLONS,
        CLEAN + "NA,2024-01-13,n/a\n",
        dated("13/01/2024", "01/02/2024"),
        dated("1/13/24", "2/1/24"),
        dated("13.01.2024", "1.2.2024"),
        dated("13 JAN 2024", "1 Feb 2024"),
        dated('"January 13, 2024"', '"February 1, 2024"'),
        dated("2024-01-13 00:00:00", "2024-02-01T00:00:00"),
    ],
)
def test_a_table_as_people_save_it_reads_like_a_clean_one(tmp_path, text):
    assert_is_clean(read(tmp_path, text))


@pytest.mark.parametrize(
    ("text", "cause", "remedy"),
    [
        (dated("01/02/2024", "03/04/2024"), "day or the month", {"dates": "%d/%m/%Y"}),
        ("shop;day;sold\na;1;1.200\nb;1;5\n", "decimals or thousands", {"decimal": ","}),
        ('shop,day,sold\na,1,"1,200"\nb,1,5\n', "decimals or thousands", {"decimal": "."}),
        (CLEAN + "ZÜRICH,2024-02-01,2\n", "letter case", {"case": "merge"}),
        (CLEAN + "NA,2024-02-01,2\n", "duplicate", {"duplicates": "sum"}),
    ],
)
def test_an_ambiguous_table_is_refused_until_an_option_settles_it(tmp_path, text, cause, remedy):
    with pytest.raises(ValueError, match=cause):
        read(tmp_path, text)
    assert read(tmp_path, text, **remedy).values.max() >= 1200


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("sold", "price"), "no column 'sold'.*'price'"),
        (CLEAN.replace("-3", "three"), "'three', which is no number"),
        (CLEAN.replace("NA", ""), "'shop' has a null label"),
        ("shop,day,sold\n", "no rows"),
        ("", "empty"),
        (CLEAN + "a,2024-01-13,1,5\n", "line 5"),
        (CLEAN + "a,5\nb,2024-01-13,1\n", "line 5"),
    ],
)
def test_a_bad_table_names_its_fault(tmp_path, text, cause):
    with pytest.raises(ValueError, match=cause):
        read(tmp_path, text)


@pytest.mark.parametrize("encoding", ["utf-16", "latin-1"])
def test_another_encoding_is_named_by_the_user(tmp_path, encoding):
    assert_is_clean(read(tmp_path, CLEAN, encoding=encoding))
    with pytest.raises(ValueError, match="encoding="):
        tk.load(tmp_path / "sales [1].csv", **ASKED)


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["10", "9"], [9, 10]),
        (["10.5", "9"], [9, 10.5]),
        (["1.1", "1.10"], ["1.1", "1.10"]),
        (["1e3", "true"], ["1e3", "true"]),
        (["1.2.10", "1.2.11"], ["1.2.10", "1.2.11"]),
        (["Feb 2024", "Jan 2024"], ["2024-01", "2024-02"]),
        (["12345678901234567890", "1"], ["1", "12345678901234567890"]),
    ],
)
def test_labels_are_numbers_only_where_nothing_is_lost(tmp_path, texts, expected):
    rows = "".join(f"{text},1,1\n" for text in texts)
    assert read(tmp_path, "shop,day,sold\n" + rows).labels["shop"].tolist() == expected


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "tsv", "parquet", "xlsx"])
def test_a_labelled_tensor_comes_back(tmp_path, suffix):
    tk.save(path := tmp_path / f"x.{suffix}", read(tmp_path, CLEAN))
    assert_is_clean(tk.load(path, **ASKED | {"value": "value"}))
    assert tk.load(path)["value"].tolist() == [1.5, 1200.25, -3]
    if suffix == "csv.gz":
        assert "Zürich" in gzip.decompress(path.read_bytes()).decode()


def test_labels_in_a_spreadsheet_stay_text(tmp_path):
    names = sorted(["=1+1", "{=2}", "@SUM(1)", "-x", "'=y", "http://a.b", "007"])
    frame = pd.DataFrame({"=who": names, "day": [1, 2, 1, 1, 1, 1, 1]})
    x = tk.from_table(frame, ["=who", "day"], absent="zero")
    tk.save(tmp_path / "x.xlsx", x)
    cells = openpyxl.load_workbook(tmp_path / "x.xlsx").active["A"]
    assert [(c.value, c.data_type, c.hyperlink) for c in cells] == [
        (n, "s", None) for n in ["=who", *names]
    ]
    tk.save(tmp_path / "x.csv", x)
    assert not any(t[0] in "=+-@" for t in pd.read_csv(tmp_path / "x.csv", header=None)[0])
    for name in ("x.csv", "x.xlsx"):
        assert tk.load(tmp_path / name, modes=["=who", "day"], absent="zero").labels == x.labels


def test_the_sheet_is_found_below_its_title(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("data")
    days = pd.to_datetime(["2024-01-13", "2024-02-01"])
    rows = ["007", days[0], 1.5], [], ["NA", days[1], 1200.25], ["Zürich", days[0], -3]
    for row in (["Sales"], [], ["Shop", "Day", "Sold"], *rows):
        sheet.append(row)
    book.save(tmp_path / "x.xlsx")
    assert_is_clean(tk.load(tmp_path / "x.xlsx", **ASKED))


def sheet(tmp_path, rows, **options):
    book = openpyxl.Workbook()
    for row in (["shop", "day", "sold"], *rows):
        book.active.append(row)
    book.save(tmp_path / "x.xlsx")
    return tk.load(tmp_path / "x.xlsx", **ASKED | options)


def test_a_sheet_keeps_its_digits_and_its_times_of_day(tmp_path):
    x = sheet(tmp_path, [[1e-10, time(9), 1.25e-12], [2e-10, time(9), 0.12345678901234]])
    assert x.values.tolist() == [1.25e-12, 0.12345678901234]
    assert [own.tolist() for own in x.labels.values] == [[1e-10, 2e-10], ["09:00:00"]]


def test_a_true_number_in_a_sheet_has_no_thousands(tmp_path):
    with pytest.raises(ValueError, match="mixes"):
        sheet(tmp_path, [["a", 1, "1,5"], ["b", 1, 1.234]])


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["1.000", "500"], ["1.000", "500"]),
        (["250,125", "3"], [3, 250.125]),
        (["1e-05", "0,001"], [1e-5, 0.001]),
    ],
)
def test_labels_follow_the_decimal_mark(tmp_path, texts, expected):
    rows = "".join(f"{text};1;1\n" for text in texts)
    assert read(tmp_path, "shop;day;sold\n" + rows).labels["shop"].tolist() == expected


def test_spaces_stand_only_between_thousands_and_are_no_label(tmp_path):
    assert_is_clean(read(tmp_path, CLEAN.replace("1200", "1 200") + " , , \n"))
    with pytest.raises(ValueError, match="no number"):
        read(tmp_path, CLEAN.replace("1200", "12 00"))
    with pytest.raises(ValueError, match="blank label"):
        read(tmp_path, CLEAN.replace("NA", "  "))


def test_a_given_date_format_is_not_overruled(tmp_path):
    with pytest.raises(ValueError, match="'13/01/2024', which is no date"):
        read(tmp_path, dated("13/01/2024", "01/02/2024"), dates="%m/%d/%Y")


def test_a_frame_keeps_its_header_codes_and_numbers(tmp_path):
    text = "Title,,,\n,code,id,v\na,007,9007199254740993,1e-3\nb,,,NA\n"
    (tmp_path / "x.csv").write_text(text)
    frame = tk.load(tmp_path / "x.csv")
    assert list(frame) == ["column_0", "code", "id", "v"]
    assert frame.iloc[0].tolist() == ["a", "007", 2**53 + 1, 0.001]
    assert frame.iloc[1, 1:].isna().all()
    with pytest.raises(ValueError, match="modes"):
        tk.load(tmp_path / "x.csv", value="v")


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_row_labels_periods_and_truth_values_survive(tmp_path, suffix):
    months = pd.period_range("2024-01", periods=2, freq="M")
    frame = pd.DataFrame({"day": months, "sold": [True, False]}, ["a", "b"])
    tk.save(path := tmp_path / f"x.{suffix}", frame)
    x = tk.load(path, **ASKED | {"modes": ["index", "day"]})
    assert [own.tolist() for own in x.labels.values] == [["a", "b"], ["2024-01", "2024-02"]]
    assert x.values.tolist() == [1, 0]


def test_parquet_keeps_the_order_of_categories(tmp_path):
    shops = pd.Categorical(["high", "low"], ["low", "middle", "high"], ordered=True)
    pd.DataFrame({"shop": shops, "day": 1, "sold": 2}).to_parquet(tmp_path / "x.parquet")
    assert tk.load(tmp_path / "x.parquet", **ASKED).labels["shop"].tolist() == ["low", "high"]


def test_only_double_quotes_quote_however_late_they_come(tmp_path):
    late = "shop,day,sold\n" + "x,1,1\n" * 30_000 + '"x",1,1\n"y, ""z""",1,1\n'
    assert read(tmp_path, late, absent="zero").labels["shop"].tolist() == ["x", 'y, "z"']
    x = read(tmp_path, "shop,day,sold\n'y,1,1\n5\" x,1,1\nz',1,1\n")
    assert x.labels["shop"].tolist() == ["'y", '5" x', "z'"]
