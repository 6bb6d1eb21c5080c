"""Drawing one column of a factor, in the way that suits its mode's labels."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from tensorkit._extras import require
from tensorkit._types import Array
from tensorkit.plot.canvas import BLUE, GREY, ORANGE, PALE, PLAIN, Axes, shortened, whole_ticks

_FEW_POSITIONS, _MOST_BARS, _N_STRONGEST, _MOST_STRETCHES = 10, 20, 6, 1000
# About how wide a letter is, in inches, and how many fit below a panel.
_LETTER, _LETTERS_ACROSS = 0.075, 36
_SECONDS = {"days": 86400, "hours": 3600, "minutes": 60, "seconds": 1}


class Chart(ABC):
    width, height, label_height = 2.9, 1.05, 0.3
    """In inches."""
    shares_labels = True
    """Whether every column has the same labels below it."""
    remark = ""
    """What follows the mode's name."""

    @abstractmethod
    def draw(self, axes: Axes, column: Array) -> None: ...


def chart_for(labels: Array | None, size: int) -> Chart:
    if labels is None:
        return (Bars if size <= _FEW_POSITIONS else Line)(np.arange(size))
    if labels.dtype.kind in "iufmM" and size > 3 and np.isfinite(labels).all():
        return Line(labels)
    if size <= _MOST_BARS:
        return Bars(labels)
    return Groups(labels) if len(set(labels.tolist())) <= _MOST_BARS else Strongest(labels)


class Line(Chart):
    """Over numbers, dates or durations."""

    def __init__(self, labels: Array) -> None:
        if labels.dtype.kind == "m":
            seconds = labels.astype("m8[us]") / np.timedelta64(1, "s")
            units = (unit for unit, length in _SECONDS.items() if np.ptp(seconds) > 2 * length)
            unit = next(units, "seconds")
            labels, self.remark = seconds / _SECONDS[unit], f" ({unit})"
        self.order = np.argsort(labels, kind="stable")
        self.places = labels[self.order]

    def draw(self, axes: Axes, column: Array) -> None:
        values = column[self.order]
        shown = _outline(values)
        marker, width = "o" if len(values) <= 30 else "", 1.4 if len(values) <= 300 else 0.6
        axes.plot(self.places[shown], values[shown], color=BLUE, lw=width, marker=marker, ms=2.5)
        _rule_zero(axes)
        if self.places.dtype.kind == "M":
            # A margin could reach past the year 9999, which Matplotlib refuses.
            axes.margins(x=0)
            dates = require("matplotlib.dates", "plot")
            axes.xaxis.set_major_locator(locator := dates.AutoDateLocator(minticks=2, maxticks=7))
            axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
        elif self.places.dtype.kind == "f":
            axes.locator_params(axis="x", nbins=5)
        else:
            whole_ticks(axes.xaxis, 6)


class Bars(Chart):
    """One for each of a few labels."""

    def __init__(self, labels: Array) -> None:
        self.names = [shortened(label) for label in labels]
        self.slant: dict[str, Any] = {}
        longest = max(map(len, self.names))
        if max(len(labels), 4) * (longest + 1) > _LETTERS_ACROSS:
            angle = 45 if len(labels) <= 12 else 90
            self.slant = {
                "rotation": angle,
                "rotation_mode": "anchor",
                "ha": "right",
                "va": "center",
            }
            self.label_height = _LETTER * (longest + 2)

    def draw(self, axes: Axes, column: Array) -> None:
        axes.bar(range(len(column)), column, 0.7, color=_by_sign(column))
        self._name_places(axes)

    def _name_places(self, axes: Axes) -> None:
        n = len(self.names)
        axes.set_xticks(range(n), self.names, **PLAIN, **self.slant)
        margin = max(0.6, (5 - n) / 2)
        axes.set_xlim(-margin, n - 1 + margin)
        _rule_zero(axes)


class Groups(Bars):
    """A few labels that repeat, such as the classes of samples: a dot for each, and the medians."""

    def __init__(self, labels: Array) -> None:
        groups: dict[str, list[int]] = {}
        for position, label in enumerate(labels):
            groups.setdefault(str(label), []).append(position)
        self.members = [np.array(positions) for positions in groups.values()]
        super().__init__(labels[[positions[0] for positions in self.members]])

    def draw(self, axes: Axes, column: Array) -> None:
        for place, members in enumerate(self.members):
            values = column[members]
            dots = values[_outline(values)]
            spread = np.linspace(-0.3, 0.3, len(dots) + 2)[1:-1]
            axes.plot(place + spread, dots, "o", color=BLUE, ms=2.5, mew=0, alpha=0.55)
            axes.hlines(np.median(values), place - 0.38, place + 0.38, ORANGE, lw=1.6, zorder=3)
        self._name_places(axes)


class Strongest(Chart):
    """The largest entries among many that have no order."""

    width, height, shares_labels = 3.3, 1.25, False

    def __init__(self, labels: Array) -> None:
        self.labels, self.remark = labels, f" (top {_N_STRONGEST} of {len(labels):,})"

    def draw(self, axes: Axes, column: Array) -> None:
        best = np.argsort(-np.abs(column), kind="stable")[:_N_STRONGEST]
        axes.barh(range(len(best)), column[best], 0.7, color=_by_sign(column[best]))
        axes.set_yticks(range(len(best)), [shortened(name) for name in self.labels[best]], **PLAIN)
        axes.tick_params(axis="y", length=0)
        axes.invert_yaxis()
        axes.axvline(0, color=PALE, lw=0.8)
        axes.locator_params(axis="x", nbins=4)


def _outline(values: Array) -> Array:
    """Where each stretch has its least and greatest value. Drawn, these look like the whole."""
    if len(values) <= 2 * _MOST_STRETCHES:
        return np.arange(len(values))
    length = -(-len(values) // _MOST_STRETCHES)
    stretches = np.pad(values, (0, -len(values) % length), "edge").reshape(-1, length)
    extremes = [stretches.argmin(axis=1), stretches.argmax(axis=1)]
    return np.unique(extremes + length * np.arange(len(stretches)))


def _by_sign(values: Array) -> list[str]:
    return [ORANGE if value < 0 else BLUE for value in values]


def _rule_zero(axes: Axes) -> None:
    axes.axhline(0, color=GREY, lw=0.5, alpha=0.6, zorder=1)
    axes.locator_params(axis="y", nbins=3)
