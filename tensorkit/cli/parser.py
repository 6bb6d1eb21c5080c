"""The commands' arguments."""

import argparse
import re
from typing import Any, NoReturn

from tensorkit import __version__
from tensorkit.cli import commands, queries
from tensorkit.io.formats import NAMES
from tensorkit.losses import BY_NAME

_FLAGS = "absent|duplicates|decimal|case|dates|encoding|variable|format|max_iter|max_time|rank"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see --help)\n")


def as_flags(message: str) -> str:
    """A message about Python's keyword arguments, in the command line's spelling."""
    message = message.replace("dates=False", "--no-dates").replace("lazy=True", "--lazy")
    message = message.replace("exclude_known=False", "--include-known")
    message = re.sub(r"\b(as|give) (variable|format|modes)\b", r"\1 --\2", message)
    return re.sub(rf"\b({_FLAGS})=", lambda found: f"--{found[1].replace('_', '-')} ", message)


def parser() -> argparse.ArgumentParser:
    main = _Parser(prog="tensorkit", description="Low-rank structure in data.")
    main.add_argument("--version", action="version", version=__version__)
    subparsers = main.add_subparsers(required=True, metavar="command")

    def command(run: Any, *groups: Any) -> Any:
        each = subparsers.add_parser(run.__name__, help=run.__doc__, description=run.__doc__)
        each.set_defaults(run=run)
        each.add_argument("--json", action="store_true", help="print the answer as JSON")
        for add in groups:
            add(each)
        return each.add_argument

    command(commands.info, _data, _reading)

    add = command(commands.fit, _data, _reading, _running, _model_kind)
    add("--method", choices=commands.METHODS, default="cp", help="the solver (default: cp)")
    add("--rank", "--ranks", type=int, nargs="+", help="one number or, for Tucker, one a mode")
    add("--max-error", type=float, help="for hosvd, in place of --rank")
    add("--penalty", type=float, help="for the solvers that have one")
    add("--tol", type=float)
    add("--max-iter", type=int)
    add(
        "--randomized", action="store_const", const=True, help="for hosvd: two passes over the data"
    )
    add("--checkpoint", metavar="FILE", help="write the run's state there, and resume from it")
    add("--scheduler", metavar="ADDRESS", help="a Dask cluster, whose workers read the data")
    add("--out", help="where to save the result (.npz), or its model alone (.mat, .tns)")

    add = command(commands.complete, _data, _reading, _running)
    add("--out", help="where to save the data with its holes filled")
    add("--model", help="where to save the result (.npz), for predict")

    add = command(commands.rank, _data, _reading, _running, _model_kind)
    add("--ranks", type=_ranks, nargs="+", default=[range(1, 9)], help="such as 1-6, or 2 4 8")
    add("--out", help="where to save the chosen fit")

    add = command(queries.predict, _result, _spelling)
    add("cells", nargs="?", help="a table with a column for each mode")
    add("--at", nargs="+", metavar="LABEL", help="one cell: a label or position for each mode")
    add("--out", help="where to save the table of predictions")

    add = command(queries.recommend, _result)
    add("row", nargs="+", help="a label or position in each mode but the one to choose from")
    add("-n", "--n", "--top", type=int, default=10, help="how many (default: 10)")
    add("--mode", default="-1", help="the mode to choose from (default: the last)")
    add("--include-known", action="store_true", help="also what the data already holds")

    add = command(commands.report, _result, _reading)
    add("--data", help="the file that was fitted, for core consistency and outliers")
    add("--out", help="the HTML file (default: beside the result)")

    command(commands.demo)
    return main


def _data(each: Any) -> None:
    each.add_argument("data", help="a tensor's file, or a table with a row for each entry")


def _result(each: Any) -> None:
    each.add_argument("result", help="a file that fit saved")


def _reading(each: Any) -> None:
    add = each.add_argument_group("reading the data").add_argument
    add("--variable", help="the variable, data set or sheet, where the file has several")
    add("--modes", nargs="+", metavar="COLUMN", help="a table's columns of labels")
    add("--value", metavar="COLUMN", help="its column of numbers (default: count the rows)")
    add("--absent", choices=["zero", "missing"], help="what an entry with no row is")
    add("--duplicates", choices=["mean", "sum", "last"], help="how to combine repeated entries")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    add("--case", choices=["keep", "merge"], help="of labels that differ in letter case alone")
    add("--format", choices=NAMES, help="in place of what the suffix says")
    add("--lazy", action="store_true", help="leave the data on disk, and read it in pieces")
    _spelling(each)


def _spelling(each: Any) -> None:
    add = each.add_argument_group("reading text").add_argument
    add("--dates", default=True, metavar="FORMAT", help="such as %%d/%%m/%%Y")
    add("--no-dates", dest="dates", action="store_false", help="keep dates as text")
    add("--encoding", default="utf-8", choices=["utf-8", "utf-16", "latin-1"])


def _running(each: Any) -> None:
    each.add_argument("--rng", "--seed", type=int, default=0, help="the seed (default: 0)")
    each.add_argument("--max-time", type=float, metavar="SECONDS")


def _model_kind(each: Any) -> None:
    each.add_argument("--nonnegative", action="store_const", const=True)
    each.add_argument("--loss", choices=BY_NAME)


def _ranks(text: str) -> range:
    if not (found := re.fullmatch(r"(\d+)(?:(?:-|:|\.\.)(\d+))?", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is neither a number nor a range such as 1-6")
    first, last = sorted([int(found[1]), int(found[2] or found[1])])
    return range(first, last + 1)
