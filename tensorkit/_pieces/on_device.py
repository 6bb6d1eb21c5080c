"""An array on a GPU, as a single block."""

from collections.abc import Collection
from typing import Any, Self

from tensorkit._arrays import device
from tensorkit._devices import dtype_of
from tensorkit._pieces.base import Job, LocalPieces, Pieces
from tensorkit._pieces.blocks import Blocks
from tensorkit._types import Array, DType


class OnDevice(Blocks):
    arithmetic = device
    few_cells = 1 << 12
    room = float("inf")

    def __init__(self, array: Any) -> None:
        array = device.prepared(array)
        super().__init__(array, dtype_of(array))
        self._region = tuple(map(range, self.shape))

    def _cut(self, spanned: Collection[int]) -> Pieces:
        return LocalPieces([self._region], lambda _: self.array)

    def whole(self) -> Any:
        return self.array

    def mapped(self, step: Job, dtype: DType | None = None) -> Self:
        return type(self)(step(self._region)(self.array))

    def contracted(self, basis: Array, mode: int) -> Blocks:
        return self.mapped(self.contraction(basis, mode))
