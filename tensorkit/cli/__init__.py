"""The command line: argument parsing and printing, nothing else."""

import argparse
from collections.abc import Sequence

from tensorkit.cli.demo import demo


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="tensorkit", description="Low-rank structure in data.")
    commands = parser.add_subparsers(required=True, metavar="command")
    commands.add_parser("demo", help="run the four core solvers on real data").set_defaults(
        run=demo
    )
    parser.parse_args(arguments).run()
