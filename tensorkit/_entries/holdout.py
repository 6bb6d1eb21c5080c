"""Setting known entries aside, for a solver to judge its own choices on."""

from typing import Any, NamedTuple

import numpy as np

from tensorkit._entries.listing import Listing
from tensorkit._types import Array

_PARTS = 10
# More would cost time and sharpen no choice.
_MOST = 200_000


class Entries(NamedTuple):
    indices: Array
    values: Array


class Split(NamedTuple):
    """The entries to fit and those to judge on, each in the order given."""

    kept: Entries
    held: Entries


def folds(
    indices: Array, values: Array, rng: np.random.Generator, enough: int = 1, most: int = 1
) -> list[Split]:
    """Splits that each hold out another tenth, until there are `most` or `enough` entries are held.

    A single entry gives no split.
    """
    n, splits = len(values), []
    for chosen in rng.choice(n, _count_and_size(n, enough, most), replace=False):
        held = np.zeros(n, bool)
        held[chosen] = True
        splits.append(
            Split(*(Entries(indices.compress(s, axis=0), values[s]) for s in (~held, held)))
        )
    return splits


def listed_folds(
    entries: Listing, rng: np.random.Generator, enough: int, most: int
) -> list[tuple[Listing, Entries]]:
    """As `folds`. Each cell's lot is a hash of its indices, so any part can draw its own."""
    (count, size), seed = _count_and_size(entries.count, enough, most), int(rng.integers(2**63))
    lots = np.sort(np.concatenate(entries.collect(_lowest_lots, seed, count * size)))
    splits = []
    for low, high in lots[: count * size].reshape(count, size)[:, [0, -1]]:
        held = entries.mapped(_drawn, seed, low, high, True).collect(Entries)
        kept = entries.mapped(_drawn, seed, low, high, False)
        splits.append((kept, Entries(*map(np.concatenate, zip(*held, strict=True)))))
    return splits


def _count_and_size(n: int, enough: int, most: int) -> tuple[int, int]:
    size = min(max(n // _PARTS, 1), _MOST)
    return min(-(-enough // size), most, n // size) * (n > 1), size


def _lots(indices: Array, seed: int) -> Array:
    lots = np.full(len(indices), seed, np.uint64)
    for column in indices.T:
        lots += column.view(np.uint32)
        for _ in range(2):
            lots *= np.uint64(0x9E3779B97F4A7C15)
            lots ^= lots >> np.uint64(32)
    return lots


def _lowest_lots(indices: Array, _: Array, seed: int, n: int) -> Array:
    return np.sort(_lots(indices, seed))[:n].copy()


def _drawn(
    indices: Array, values: Array, seed: int, low: Any, high: Any, is_held: bool
) -> tuple[Array, Array]:
    lots = _lots(indices, seed)
    chosen = ((lots >= low) & (lots <= high)) == is_held
    return indices.compress(chosen, axis=0), values[chosen]
