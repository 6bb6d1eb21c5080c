"""A fresh process that imports a library and fits a 30×30×30 tensor."""

import os
import subprocess
import sys
import tempfile

from benchmarks.cases import OURS, Case, Entry

DATA = "import numpy as np; x = np.random.default_rng(0).random((30, 30, 30)); "
OUR_FIT = DATA + "import tensorkit as tk; tk.cp_als(x, 5, tol=0, max_iter=20)"
THEIR_FIT = DATA + "from tensorly.decomposition import parafac; parafac(x, 5, 20, tol=0)"


def python(code, **environment):
    subprocess.run([sys.executable, "-c", code], check=True, env=os.environ | environment)


def cold():
    with tempfile.TemporaryDirectory() as empty:
        python(OUR_FIT, NUMBA_CACHE_DIR=empty)


def cases(sizes):
    tensorly = {"TensorLy": lambda _: Entry(lambda: python(THEIR_FIT))}
    warm = {OURS: lambda _: Entry(lambda: python(OUR_FIT))}
    yield Case("First use", "kernels cached", 0.5, lambda rng: (None,), warm | tensorly)
    first = {OURS: lambda _: Entry(cold)}
    yield Case("First use", "compiling; the goal is 10 s", 0, lambda rng: (None,), first | tensorly)
