"""The Tensor Toolbox's text files, and FROSTT's lists of entries. See docs/files.md."""

import math
import warnings
from collections.abc import Iterator
from io import TextIOWrapper
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple, NoReturn

import numpy as np

from tensorkit._types import Array, Shape
from tensorkit.io.atomic import replacing
from tensorkit.io.zipped import DAMAGE, open_bytes

KINDS = "tensor", "matrix", "sptensor", "ktensor"
_ROWS_AT_ONCE = 1 << 16


class Entries(NamedTuple):
    """As they stand in a file: in any order, perhaps repeated, and counted from 0."""

    indices: Array
    values: Array
    shape: Shape


def read(path: Path, index_base: int = 1) -> tuple[str, Any]:
    """The kind, and an array, `Entries`, or the weights and factors."""
    try:
        return _read(path, index_base)
    except DAMAGE as error:
        raise ValueError(f"{path} is cut off or damaged: {error}") from error


def _read(path: Path, index_base: int) -> tuple[str, Any]:
    with _open(path) as file:
        lines = _Lines(file, path)
        first = lines.words("a tensor")
        kind = first[0].lower()
        if kind == "sptensor":
            shape = lines.shape()
            return kind, lines.entries(
                shape, lines.integers("the number of entries", 1)[0], index_base
            )
        if kind == "ktensor":
            return kind, _components(lines)
        if kind in KINDS:
            shape = lines.shape(2 if kind == "matrix" else None)
            return kind, lines.table(1, math.prod(shape)).reshape(shape, order="F")
        if not first[0].isdigit() or len(first) < 2:
            lines.refuse(f"expected one of {', '.join(KINDS)} or an entry, but found {first[0]!r}")
    with _open(path) as file:
        return "sptensor", _Lines(file, path).entries((None,) * (len(first) - 1), None, index_base)


def _open(path: Path) -> IO[str]:
    return TextIOWrapper(open_bytes(path), "utf-8-sig", "replace")


def _components(lines: _Lines) -> tuple[Array, list[Array]]:
    shape, (rank,) = lines.shape(), lines.integers("the number of components", 1)
    weights, factors = lines.numbers("the weights", rank), []
    for size in shape:
        if [word.lower() for word in lines.words("a factor")] != ["matrix"]:
            lines.refuse("expected the word matrix, which starts a factor")
        if (found := lines.shape(2)) != (size, rank):
            lines.refuse(f"expected a factor of shape {(size, rank)}, but found {found}")
        factors.append(np.array([lines.numbers("a factor's row", rank) for _ in range(size)]))
    if lines.next_words():
        lines.refuse("expected the end of the file")
    return weights, factors


class _Lines:
    """A file's lines, less comments and blank ones, and the number of the last one read."""

    def __init__(self, file: IO[str], path: Path) -> None:
        self._file, self._path, self._number = file, path, 0

    def refuse(self, problem: str) -> NoReturn:
        raise ValueError(f"{self._path}, line {max(self._number, 1)}: {problem}.")

    def next_words(self) -> list[str]:
        while line := self._file.readline():
            self._number += 1
            if words := line.partition("#")[0].split():
                return words
        return []

    def words(self, what: str) -> list[str]:
        return self.next_words() or self.refuse(f"the file ends before {what}")

    def numbers(self, what: str, count: int) -> Array:
        return self._parsed(self.words(what), what, count)

    def _parsed(self, words: list[str], what: str, count: int) -> Array:
        if len(words) != count:
            self.refuse(f"expected {count} numbers for {what}, but found {len(words)}")
        try:
            return np.array(words, float)
        except ValueError as error:
            self.refuse(f"expected {what}, but {str(error)[:100]}")

    def integers(self, what: str, count: int) -> list[int]:
        numbers = self.numbers(what, count)
        if not ((numbers >= 0) & (numbers <= 2**53) & (numbers == np.floor(numbers))).all():
            self.refuse(f"{what} must be whole, from 0 to 2⁵³")
        return [int(number) for number in numbers]

    def shape(self, order: int | None = None) -> Shape:
        (found,) = self.integers("the order", 1)
        if not 1 <= found <= 64 or order not in (None, found):
            self.refuse(f"the order must be {order or 'from 1 to 64'}, but is {found}")
        return tuple(self.integers("the sizes", found))

    def table(self, width: int, count: int | None) -> Array:
        """The rest of the file. Memory follows what is there, never what a header claims."""
        self._start = self._file.tell(), self._number
        try:
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # No rows.
                table = np.loadtxt(self._file, ndmin=2)
            if count in (None, len(table)) and (table.shape[1] == width or not table.size):
                return table.reshape(-1, width)
        except ValueError:
            pass
        return self._find_fault(width, count)

    def _find_fault(self, width: int, count: int | None) -> NoReturn:
        """NumPy does not say on which line it failed."""
        n_rows = 0
        for n_rows, words in enumerate(self._again(), 1):
            self._parsed(words, "an entry", width)
            if count is not None and n_rows > count:
                self.refuse(f"expected the end of the file after {count} entries")
        self.refuse(f"only {n_rows} of the {count} entries that the header promises can be read")

    def entries(self, shape: tuple[int | None, ...], count: int | None, base: int) -> Entries:
        table = self.table(len(shape) + 1, count)
        indices = np.subtract(table[:, :-1], base, order="F")
        limits = [2**53 if size is None else size for size in shape]
        good = (indices >= 0) & (indices < limits) & (indices == np.floor(indices))
        if not good.all():
            row, mode = np.argwhere(~good)[0]
            word = next(islice(self._again(), row, None))[mode]
            self.refuse(
                f"subscript {word} is not a whole number from {base} to {limits[mode] - 1 + base}"
            )
        indices = indices.astype(np.int64)
        sizes = (
            int(i.max()) + 1 if size is None else size
            for i, size in zip(indices.T, shape, strict=True)
        )
        return Entries(indices, table[:, -1].copy(), tuple(sizes))

    def _again(self) -> Iterator[list[str]]:
        position, self._number = self._start
        self._file.seek(position)
        return iter(self.next_words, [])


def write(
    path: Path,
    kind: str,
    content: Any,
    number_format: str = "%.16e",
    weight_format: str = "%.16e",
    index_base: int = 1,
) -> None:
    """The reverse of `read`. The kind "frostt" is a list of entries with no header."""
    with replacing(path) as draft, open_bytes(draft, "wb") as file:
        for text in _text(kind, content, number_format, weight_format, index_base):
            file.write(text.encode())


def _text(kind: str, content: Any, number: str, weight: str, base: int) -> Iterator[str]:
    if kind == "ktensor":
        weights, factors = content
        yield _header(kind, tuple(map(len, factors))) + f"{len(weights)}\n"
        yield from _rows([weight] * len(weights), weights[:, None])
        for factor in factors:
            yield _header("matrix", factor.shape)
            yield from _rows([number] * len(weights), factor.T)
    elif isinstance(content, Entries):
        indices, values, shape = content
        yield (_header(kind, shape) + f"{len(values)}\n") * (kind != "frostt")
        yield from _rows(["%d"] * len(shape) + [number], [*(indices.T + np.int64(base)), values])
    else:
        yield _header(kind, content.shape)
        yield from _rows([number], [content.ravel("F")])


def _header(kind: str, shape: Shape) -> str:
    return f"{kind}\n{len(shape)}\n{' '.join(map(str, shape))}\n"


def _rows(formats: list[str], columns: Any) -> Iterator[str]:
    if any(map(np.iscomplexobj, columns)):
        raise TypeError("A .tns file cannot hold complex numbers. Use .mat or .npz.")
    line = " ".join(formats) + "\n"
    for first in range(0, len(columns[0]), _ROWS_AT_ONCE):
        block = np.array([column[first : first + _ROWS_AT_ONCE] for column in columns], object)
        yield line * block.shape[1] % tuple(block.T.flat)
