"""The names of a tensor's modes, and of the positions along them."""

import datetime
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tensorkit._checks import as_choice, as_mode
from tensorkit._types import Array, Shape


class Labels:
    """A name for each mode and a label for each position. ``labels["city"]`` gives one mode's.

    Parameters
    ----------
    names : sequence of str
    values : one array of labels for each mode: numbers, text, dates or durations
    library : "pandas", "polars" or "pyarrow"
        Whose frames to make from them.
    """

    def __init__(
        self, names: Sequence[str], values: Iterable[ArrayLike], library: str = "pandas"
    ) -> None:
        self.names = tuple(map(str, names))
        if len(set(self.names)) < len(self.names):
            raise ValueError(f"The modes {self.names} must all have different names.")
        self.values = tuple(map(as_label_array, values, self.names, strict=False))
        if len(self.values) != len(self.names):
            raise ValueError(f"There are {len(self.values)} arrays of labels for {self.names}.")
        self.library = as_choice(library, "library", ("pandas", "polars", "pyarrow"))
        self._lookups: dict[int, dict[Any, int]] = {}

    def __repr__(self) -> str:
        return f"Labels({dict(zip(self.names, self.shape, strict=True))})"

    def __getitem__(self, mode: int | str) -> Array:
        return self.values[self.mode(mode)]

    def __eq__(self, other: object) -> bool:
        same_names = isinstance(other, Labels) and self.names == other.names
        return same_names and all(map(_same, self.values, other.values, strict=False))  # type: ignore[attr-defined]

    __hash__ = None  # type: ignore[assignment]

    @property
    def shape(self) -> Shape:
        return tuple(map(len, self.values))

    def mode(self, mode: int | str) -> int:
        """The number of a mode that is given by name or by number."""
        if isinstance(mode, str):
            return self.names.index(as_choice(mode, "mode", self.names))
        return as_mode(mode, self.shape)

    def of(self, index: Iterable[int]) -> tuple[Any, ...]:
        """The labels of one entry."""
        return tuple(_plain(labels[i]) for labels, i in zip(self.values, index, strict=True))

    def positions(self, mode: int, labels: Array) -> Array:
        """Where labels lie along a mode. One that is not there is refused."""
        own = self.values[mode]
        lookup = self._lookup(mode)
        if own.dtype.kind in "mM" or labels.dtype.kind in "mM":
            # As Python objects, times are integers in some units and not in others.
            comparable = own.dtype.kind == labels.dtype.kind
            converted = labels.astype(own.dtype) if comparable else labels
            keys = converted.astype(object)
            keys[(converted != labels) | (not comparable)] = None
        else:
            keys = labels
        found = np.array([lookup.get(key, -1) for key in keys.tolist()], np.int64)
        if (found < 0).any():
            raise ValueError(
                f"Mode {self.names[mode]!r} has no label {_plain(labels[found.argmin()])!r}. "
                f"Its labels are like {_plain(own[0])!r}."
            )
        return found

    def _lookup(self, mode: int) -> dict[Any, int]:
        if mode not in self._lookups:
            lookup = {label: i for i, label in enumerate(self.values[mode].tolist())}
            if len(lookup) < len(self.values[mode]):
                raise ValueError(f"Mode {self.names[mode]!r} repeats a label, so use positions.")
            self._lookups[mode] = lookup
        return self._lookups[mode]


def numbered(shape: Shape) -> Labels:
    """For data that has no labels of its own."""
    return Labels([f"mode_{mode}" for mode in range(len(shape))], map(np.arange, shape))


def mode_number(mode: int | str, shape: Shape, labels: Labels | None) -> int:
    """The number of a mode that a user gives by name or by number."""
    return labels.mode(mode) if labels else as_mode(mode, shape)


def _same(a: Array, b: Array) -> bool:
    return np.array_equal(a, b, equal_nan=a.dtype.kind == b.dtype.kind != "O")


def _plain(label: Any) -> Any:
    if isinstance(label, np.datetime64 | np.timedelta64):
        return str(label)
    return label.item() if isinstance(label, np.generic) else label


def _in_utc(time: Any) -> np.datetime64:
    time = time.astimezone(datetime.UTC).replace(tzinfo=None) if time.tzinfo else time
    # pandas' own times hold nanoseconds, which NumPy's conversion would drop.
    return time.to_datetime64() if hasattr(time, "to_datetime64") else np.datetime64(time)


def as_label_array(labels: ArrayLike, name: str) -> Array:
    """Numbers and times in their own dtype; text, and anything else by its text, as objects."""
    array = np.asarray(labels)
    if array.ndim != 1:
        raise ValueError(
            f"The labels of {name!r} must be a flat array, not of shape {array.shape}."
        )
    if array.dtype.kind in "biufmM":
        return array.astype(np.float32) if array.dtype == np.float16 else array
    items = array.tolist()
    kinds = set(map(type, items))
    if kinds <= {str}:
        return array.astype(object, copy=False)
    if all(issubclass(kind, datetime.datetime) for kind in kinds):
        return np.array([_in_utc(time) for time in items])
    if all(issubclass(kind, datetime.timedelta) for kind in kinds):
        return np.array([getattr(span, "asm8", None) or np.timedelta64(span) for span in items])
    if kinds == {datetime.date}:
        return np.array(items, "datetime64[D]")
    if all(issubclass(kind, Real) for kind in kinds):
        numbers = np.array(items)
        if numbers.dtype != object and numbers.tolist() == items:
            return numbers
    if len(kinds) > 1 and not all(issubclass(kind, str) for kind in kinds):
        raise TypeError(
            f"The labels of {name!r} mix {' and '.join(sorted(kind.__name__ for kind in kinds))}. "
            "Convert them to one type."
        )
    return np.fromiter(map(str, items), object, len(items))
