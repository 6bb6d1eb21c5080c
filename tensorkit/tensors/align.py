"""Matching new data to the positions of a fitted model."""

from typing import Any, NamedTuple

import numpy as np

from tensorkit._types import Array, Shape
from tensorkit.tensors.convert import as_tensor, labels_of
from tensorkit.tensors.entries import EntryTensor, ObservedTensor
from tensorkit.tensors.labels import Labels


class Aligned(NamedTuple):
    tensor: Array | EntryTensor
    labels: Labels | None

    def entries(self) -> tuple[Array, Array]:
        """The known cells or, of a sparse tensor, the listed ones."""
        x = self.tensor
        listed = ObservedTensor.from_dense(x) if isinstance(x, np.ndarray) else x
        if not len(listed.values):
            raise ValueError("The data has no known entries.")
        return listed.indices, listed.values


def aligned_tensor(
    x: Any, name: str, shape: Shape, labels: Labels | None, free_mode: int | None = None
) -> Aligned:
    """x at a model's positions, in all modes but the free one.

    Where both have labels, modes are matched by name and positions by label.
    """
    tensor, own = as_tensor(x, name), labels_of(x)
    if own and not labels and not isinstance(tensor, np.ndarray):
        raise ValueError(
            f"{name} has labels, but the data that was fitted had none to match them to. If the "
            "positions agree, pass ObservedTensor(x.indices, x.values, x.shape)."
        )
    if own and labels and own != labels:
        tensor = _relabelled(tensor, name, own, labels, free_mode)
    fixed = [mode for mode in range(len(shape)) if mode != free_mode]
    if tensor.ndim != len(shape) or any(tensor.shape[mode] != shape[mode] for mode in fixed):
        raise ValueError(
            f"{name} has shape {tensor.shape}, but must have {len(shape)} modes and match "
            f"{shape} in modes {fixed}."
        )
    if labels and free_mode is not None:
        columns, size = list(labels.values), tensor.shape[free_mode]
        columns[free_mode] = own[labels.names[free_mode]] if own else np.arange(size)
        labels = Labels(labels.names, columns, labels.library)
    return Aligned(tensor, labels)


def _relabelled(
    x: Array | EntryTensor, name: str, own: Labels, labels: Labels, free_mode: int | None
) -> EntryTensor:
    if set(own.names) != set(labels.names):
        raise ValueError(f"{name} has modes {own.names}, but the model has {labels.names}.")
    listed = ObservedTensor.from_dense(x) if isinstance(x, np.ndarray) else x
    indices = listed.indices.take([own.mode(mode) for mode in labels.names], axis=1)
    sizes = [len(own[mode]) for mode in labels.names]
    for mode in set(range(len(sizes))) - {free_mode}:
        used, codes = np.unique(indices[:, mode], return_inverse=True)
        indices[:, mode] = labels.positions(mode, own[labels.names[mode]][used])[codes]
        sizes[mode] = labels.shape[mode]
    return type(listed)(indices, listed.values, sizes)  # type: ignore[call-arg]
