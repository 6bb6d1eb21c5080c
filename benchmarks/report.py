"""The table and the chart in docs/performance.md."""

import os
import platform
import re
from importlib.metadata import distributions
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.cases import OURS, Case

DOCS = Path(__file__).parents[1] / "docs"
_HEADER = (
    "| Job | Input | tensorkit | Fastest peer | Ratio | Goal | Error: ours, peer's "
    "| Memory: ours, peer's |\n|---|---|--:|---|--:|--:|---|---|"
)
_TICKS = 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 200
_PACKAGES = (
    *("numpy", "numba", "tensorly", "pyttb", "pytensorlab", "pygenten"),
    *("scikit-surprise", "cmfrec", "cornac", "myfm"),
)


class Row(NamedTuple):
    case: Case
    ours: dict[str, Any]
    peer_name: str
    peer: dict[str, Any]

    @property
    def ratio(self) -> float:
        return self.peer["seconds"] / self.ours["seconds"]


def compare(case: Case, measured: dict[str, dict[str, Any]]) -> Row:
    fastest = min((name for name in measured if name != OURS), key=lambda n: measured[n]["seconds"])
    return Row(case, measured[OURS], fastest, measured[fastest])


def _duration(seconds: float) -> str:
    unit, factor = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{seconds * factor:.3g} {unit}"


def table_line(row: Row) -> str:
    case, ours, name, peer = row
    memories = [ours["memory"], peer["memory"]]
    cells = [
        case.job,
        case.label,
        _duration(ours["seconds"]),
        f"{name}, {_duration(peer['seconds'])}",
        f"{row.ratio:.2f}×" if row.ratio < 2 else f"{row.ratio:.1f}×",
        f"{case.goal:g}×" * (case.goal > 0) + " **missed**" * (row.ratio < case.goal),
        "" if ours["error"] is None else f"{ours['error']:.5g}, {peer['error']:.5g}",
        ", ".join("–" if m is None else f"{m:.2f}" for m in memories) if ours["memory"] else "",
    ]
    return f"| {' | '.join(cells)} |"


def _machine(seed: int) -> str:
    from llvmlite.binding import get_host_cpu_name

    from tensorkit._kernels.registers import REGISTER_BYTES

    installed = {package.name.lower(): package.version for package in distributions()}
    versions = ", ".join(f"{name} {installed[name]}" for name in _PACKAGES if name in installed)
    return (
        f"Seed {seed}, on {os.cpu_count()} cores ({get_host_cpu_name()}, {8 * REGISTER_BYTES}-bit "
        f"vectors), with Python {platform.python_version()}, {versions}."
    )


def write(rows: list[Row], seed: int, folder: Path) -> None:
    table = "\n".join([_machine(seed), "", _HEADER, *map(table_line, rows)])
    page = (DOCS / "performance.md").read_text(encoding="utf-8")
    page = re.sub(r"(?s)(?<=<!-- table -->\n).*(?=<!-- end -->)", lambda _: f"{table}\n", page)
    (folder / "performance.md").write_text(page, encoding="utf-8")
    _draw(rows, folder / "performance.png")


def _verdict(row: Row) -> str:
    if not row.case.goal:
        return "no goal"
    return "goal met" if row.ratio >= row.case.goal else "goal missed"


def _draw(rows: list[Row], path: Path) -> None:
    from matplotlib.figure import Figure

    jobs = list(dict.fromkeys(row.case.job for row in rows))
    figure = Figure(figsize=(8, 1.3 + 0.3 * len(jobs)), layout="constrained")
    axes = figure.subplots()
    for label, colour in ("goal met", "tab:blue"), ("goal missed", "tab:red"), ("no goal", "grey"):
        chosen = [row for row in rows if _verdict(row) == label]
        ratios = [min(max(row.ratio, _TICKS[0]), _TICKS[-1]) for row in chosen]
        heights = [jobs.index(row.case.job) for row in chosen]
        axes.scatter(ratios, heights, color=colour, alpha=0.7, label=label)
    axes.axvline(1, color="black", linewidth=1)
    axes.set(xscale="log", xlabel="Speed relative to the fastest peer; one dot for each input")
    axes.set_yticks(range(len(jobs)), jobs)
    first, *middle, last = (f"{tick:g}×" for tick in _TICKS)
    axes.set_xticks(_TICKS, [f"≤ {first}", *middle, f"≥ {last}"])
    axes.invert_yaxis()
    axes.grid(alpha=0.3)
    figure.legend(loc="outside upper right", ncols=3, frameon=False)
    figure.savefig(path, dpi=110)
