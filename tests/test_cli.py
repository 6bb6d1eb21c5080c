import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import tensorkit as tk
from tensorkit.cli import main
from tensorkit.cli.commands import METHODS
from tests.helpers import shared_file

TABLE = "sales.csv --modes shop city month --value sold --absent missing"
TRUTH = tk.outer([1, 2, 3], [1, 5], [2, 3, 4, 5])


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    cells = pd.MultiIndex.from_product([["007", "7", "NA"], ["Oslo", "Rome"], [1, 2, 3, 10]])
    sales = pd.Series(TRUTH.ravel(), cells.set_names(["shop", "city", "month"]), name="sold")
    sales.iloc[:-1].to_csv("sales.csv")

    def command(line):
        assert main([*line.split(), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return command


def test_from_a_table_to_answers(run, capsys):
    assert run(f"info {TABLE}")["unknown"] == 1
    assert run(f"fit {TABLE} --rank 1 --out model.npz")["relative_error"] < 1e-6
    assert run("info model.npz")["modes"] == ["shop", "city", "month"]
    assert run("predict model.npz --at 7 Rome 2")["prediction"] == pytest.approx([30])
    assert run("recommend model.npz NA Rome") == {"items": [10], "scores": [pytest.approx(75)]}
    pd.DataFrame({"Month": [10, 1], "city": "Oslo", "shop": 7}).to_csv("cells.csv", index=False)
    run("predict model.npz cells.csv --out answers.csv")
    assert pd.read_csv("answers.csv")["prediction"].tolist() == pytest.approx([10, 4])
    assert main(["recommend", "model.npz", "Oslo", "1", "--mode", "shop", "--include-known"]) == 0
    assert capsys.readouterr().out.split()[2::2] == ["NA", "7", "007"]
    with open(run(f"report model.npz --data {TABLE}")["out"], encoding="utf-8") as page:  # noqa: PTH123
        assert "month" in page.read()


def test_complete_keeps_the_known_rows_and_their_labels(run):
    run(f"complete {TABLE} --out filled.csv")
    filled = tk.load("filled.csv")
    assert filled["value"].tolist()[:-1] == TRUTH.ravel()[:-1].tolist()
    assert filled.iloc[-1].tolist() == ["NA", "Rome", 10, pytest.approx(75, rel=0.2)]


@pytest.mark.parametrize("method", METHODS)
def test_every_method_fits(run, method):
    is_matrix = method in ("svd", "em_svd", "grouplens")
    np.save("x.npy", TRUTH[:, 0] if is_matrix else TRUTH)
    rank = "" if method in ("complete", "grouplens", "trace_norm_completion") else "--rank 1"
    answer = run(f"fit x.npy --method {method} {rank} --out model.npz")
    assert tk.load("model.npz").relative_error == answer["relative_error"] < 0.5


def test_the_amino_acids(run):
    path = shared_file("amino.mat")
    assert run(f"fit {path} --rank 3 --out model.npz")["relative_error"] == pytest.approx(
        0.02505, abs=1e-5
    )
    assert run(f"rank {path} --ranks 2-4")["rank"] == 3


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("fit none.mat --rank 1", "no file none.mat"),
        ("fit sales.csv --rank 1", "--modes"),
        ("fit sales.csv --modes shop city --rank 1", "--absent"),
        ("fit sales.csv --modes shop city --value sold --absent missing --rank 1", "--duplicates"),
        (f"fit {TABLE}", "needs --rank"),
        (f"fit {TABLE} --rank 1 --method hooi --nonnegative", "takes no --nonnegative"),
        (f"fit {TABLE} --rank 1 --out no/model.npz", "folder does not exist"),
        (f"complete {TABLE} --out sales.csv", "would be lost"),
        ("predict sales.csv --at 1", "holds no result"),
    ],
)
def test_an_error_is_one_line_and_a_status(run, capsys, line, cause):
    assert main(line.split()) == 1
    out, err = capsys.readouterr()
    assert (out, err.count("\n"), cause in err) == ("", 1, True)


def test_as_a_module():
    done = subprocess.run(
        [sys.executable, "-m", "tensorkit", "fit"], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (f"complete {TABLE} --out a.npz --model a.npz", "same file"),
        ("predict model.npz --at 7 Rome 2 --out a.npy", "cannot hold a table"),
        ("info sales.csv --value sold", "--modes"),
    ],
)
def test_options_that_would_come_to_nothing_are_refused(run, capsys, line, cause):
    assert main(line.split()) == 1
    assert cause in capsys.readouterr().err
