"""Leading singular vectors of an unfolding of a sparse tensor, some of whose modes are projected.

The projected tensor is never formed. Entries that agree in every mode that is neither projected nor
unfolded make a group, and the Gram matrix is a sum over the groups.
"""

import math
from collections.abc import Mapping

import numpy as np

from tensorkit import _kernels
from tensorkit._arrays.eigen import Spectrum
from tensorkit._arrays.krylov import EXACT, ROUGH, block_width, dominant_eigenvectors
from tensorkit._arrays.layout import slabs
from tensorkit._arrays.products import double
from tensorkit._arrays.subspace import Subspace, complete_basis
from tensorkit._entries.sorting import ENTRY_WORK, Groups, group_by_modes
from tensorkit._entries.table import pack, padded, padded_zeros
from tensorkit._memory import require_memory
from tensorkit._types import Array, Shape

# Up to this size, or this many blocks, forming the Gram matrix beats iterating with it.
_EXPLICIT_SIZE, _EXPLICIT_BLOCKS = 400, 12
_COLUMNS_AT_ONCE = 64
_FIRST_RANK = 13


class SparseGram:
    """The Gram matrix of one unfolding, over the rows that hold an entry, in double precision.

    `own_weight` multiplies each entry's product with itself. For a random sample of a tensor, the
    share that was sampled makes the matrix an unbiased estimate, up to scale, of the whole one's.
    """

    def __init__(
        self,
        indices: Array,
        values: Array,
        shape: Shape,
        mode: int,
        bases: Mapping[int, Array],
        own_weight: float = 1.0,
    ) -> None:
        self.dtype, self._result_dtype = double(values.dtype), values.dtype
        self._n_rows = shape[mode]
        others = [other for other in range(len(shape)) if other != mode and other not in bases]
        values, indices, starts = group_by_modes(indices, values, shape, others, [*bases, mode])[1]
        values = values.astype(self.dtype, copy=False)
        occupied = np.bincount(indices[:, -1], minlength=shape[mode]) > 0
        self._rows = np.flatnonzero(occupied)
        self.size = len(self._rows)
        indices[:, -1] = (np.cumsum(occupied) - 1)[indices[:, -1]]

        # An entry alone in its group adds to the diagonal only. In very sparse data most are.
        lengths = np.diff(starts)
        shared, starts = (
            np.repeat(lengths > 1, lengths),
            np.append(0, np.cumsum(lengths[lengths > 1])),
        )
        del lengths
        self._diagonal = np.zeros(self.size)
        for part in slabs(len(values), len(values)):
            squares = np.abs(values[part]) ** 2 * (own_weight - shared[part])
            for column, basis in zip(indices[part].T, bases.values(), strict=False):
                squares *= np.sum(np.abs(basis.astype(self.dtype)) ** 2, axis=1)[column]
            self._diagonal += np.bincount(indices[part, -1], squares, self.size)
        if not shared.all():
            values, indices = values[shared], indices.compress(shared, axis=0)
        self._groups = Groups(values, indices, starts)
        self._factors = pack([basis.conj() for basis in bases.values()], self.dtype)
        self._length = math.prod(basis.shape[1] for basis in bases.values())

    def times(self, block: Array) -> Array:
        rows, n_entries = padded(block, self.dtype), len(self._groups.values)
        work = n_entries * (ENTRY_WORK + 2 * self._length * rows.shape[1])
        # Each task adds into a matrix of its own, which must not outweigh its entries.
        n_tasks = _kernels.tasks.task_count(work, min(8, max(2, n_entries // (16 * self.size))))
        parts = padded_zeros((n_tasks, *block.shape), self.dtype)
        _kernels.sparse.gram_times(
            *self._groups, *self._factors, self._length, rows, parts, n_tasks
        )
        return parts.sum(axis=0)[:, : block.shape[1]] + self._diagonal[:, None] * block

    def times_over(self, rows: Array, block: Array) -> Array:
        """`times`, for a block over sorted rows that include this matrix's own."""
        out, places = np.zeros_like(block), np.searchsorted(rows, self._rows)
        if self.size:
            out[places] = self.times(block[places])
        return out

    def __sizeof__(self) -> int:
        """Dask goes by this when it decides what to move to disk."""
        return sum(array.nbytes for array in (*self._groups, self._diagonal, self._factors[0]))

    def captured(self, basis: Array) -> float:
        """The squared norm of the data's part in an orthonormal basis."""
        rows = basis[self._rows].astype(self.dtype)
        return float(np.vdot(rows, self.times(rows)).real) if self.size else 0.0

    def leading_subspace(
        self, rank: int | None, budget: float = 0.0, total: float = 0.0, rough: bool = False
    ) -> Subspace:
        """As `_arrays.subspace.leading_subspace`; `total` is the trace."""
        if not self.size:
            return Subspace(np.eye(self._n_rows, rank or 1, dtype=self._result_dtype), 0.0)
        wanted = rank or _FIRST_RANK
        while True:
            require_memory((self.size, 12 * wanted), self.dtype, "The SVD", "Ask for lower ranks.")
            width = block_width(wanted)
            most = 5 * width if rough else max(_EXPLICIT_SIZE, _EXPLICIT_BLOCKS * width)
            explicit = self.size <= most
            if explicit:
                spectrum = Spectrum(self._whole())
                values = spectrum.values
            else:
                values, vectors = dominant_eigenvectors(
                    self.times, self.size, wanted, self.dtype, ROUGH if rough else EXACT
                )
            # The margin covers the rounding in a difference from the total.
            enough = total * (1 + 1e-13) - np.cumsum(values) <= budget
            if rank or explicit or enough.any():
                break
            wanted *= 2
        rank = rank or (int(enough.argmax()) + 1 if enough.any() else len(values))
        found = min(rank, len(values))
        basis = np.zeros((self._n_rows, found), self.dtype)
        basis[self._rows] = spectrum.vectors(found) if explicit else vectors[:, :found]
        discarded = max(total - float(values[:found].sum()), 0.0)
        basis = complete_basis(basis, rank) if found < rank else basis
        return Subspace(basis.astype(self._result_dtype, copy=False), discarded)

    def _whole(self) -> Array:
        starts = range(0, self.size, _COLUMNS_AT_ONCE)
        blocks = (np.eye(self.size, min(_COLUMNS_AT_ONCE, self.size - at), -at) for at in starts)
        return np.hstack([self.times(block) for block in blocks])
