"""Each page runs in a folder of its own, which holds the data files that it names."""

import re
import shutil
import sys
from pathlib import Path

import pytest

DATA = Path(__file__).parents[2] / "shared" / "data"
OUTSIDE_FILES = re.compile(r'"((?:amino|birmingham|enron|flights|hangzhou)\w*\.[a-z.]+)"')


@pytest.fixture(autouse=True)
def folder(request, tmp_path, monkeypatch):
    examples = "".join(example.source for example in request.node.dtest.examples)
    for name in set(OUTSIDE_FILES.findall(examples)):
        if not (DATA / name).exists():
            pytest.skip(f"{name} is outside data, which is not in ../shared/data.")
        shutil.copy(DATA / name, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
