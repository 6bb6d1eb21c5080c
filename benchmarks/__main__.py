import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from benchmarks import report
from benchmarks.cases import Sizes
from benchmarks.suites import SUITES

# On few cores, GenTen's sparse MTTKRP loses more to atomic updates than it gains from threads.
SETTINGS = {("sparse", "GenTen"): {"OMP_NUM_THREADS": "1"}}
# Peers with wheels for few platforms. A row with no peer installed is left out.
OPTIONAL = {"GenTen": "pygenten", "Surprise": "surprise"} | {
    name: name for name in ("cmfrec", "cornac", "myfm")
}


def run_suite(suite: str, seed: int, smoke: bool) -> Iterator[report.Row]:
    cases = list(SUITES[suite](Sizes(seed, smoke)))
    libraries = dict.fromkeys(library for case in cases for library in case.contenders)
    for library, module in OPTIONAL.items():
        if find_spec(module) is None:
            libraries.pop(library, None)
    for library in libraries:
        with tempfile.TemporaryDirectory() as folder:
            output = Path(folder, "measured.json")
            task = json.dumps([suite, library, seed, smoke, str(output)])
            command = [sys.executable, "-m", "benchmarks.worker", task]
            environment = os.environ | SETTINGS.get((suite, library), {})
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=environment)
            libraries[library] = json.loads(output.read_text())
    for number, case in enumerate(cases):
        measured = {name: rows[number] for name, rows in libraries.items() if rows[number]}
        if len(measured) > 1:
            yield report.compare(case, measured)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument(
        "--only", nargs="+", choices=SUITES, help="print these suites; write nothing"
    )
    parser.add_argument("--seed", type=int, default=2027, help="draws the shapes, ranks and data")
    parser.add_argument("--smoke", action="store_true", help="tiny inputs, to see that all runs")
    options = parser.parse_args()
    # Where these are set, they hold the peers' BLAS to older instructions.
    for name in "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE":
        os.environ.pop(name, None)
    os.environ["OMP_PROC_BIND"] = "false"
    rows = []
    for suite in options.only or SUITES:
        for row in run_suite(suite, options.seed, options.smoke):
            print(report.table_line(row), flush=True)
            rows.append(row)
    if not options.only:
        with tempfile.TemporaryDirectory() as scratch:
            report.write(rows, options.seed, Path(scratch) if options.smoke else report.DOCS)


if __name__ == "__main__":
    main()
