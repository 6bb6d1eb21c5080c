"""Matching new data to the positions of a fitted model."""

from typing import Any, NamedTuple

import numpy as np

from tensorkit._types import Array, Shape
from tensorkit.tensors.convert import as_tensor, labels_of, refuse_ambiguous
from tensorkit.tensors.entries import ObservedTensor, SparseTensor
from tensorkit.tensors.labels import Labels


class Aligned(NamedTuple):
    indices: Array
    values: Array
    shape: Shape
    labels: Labels | None


def aligned_entries(
    x: Any, name: str, shape: Shape, labels: Labels | None, free_mode: int | None = None
) -> Aligned:
    """The known entries of x, at a model's positions in all modes but the free one.

    Where both have labels, modes are matched by name and positions by label.
    """
    if free_mode is not None:
        refuse_ambiguous(x, name, "fold_in")
    tensor, own = as_tensor(x, name), labels_of(x)
    is_sparse = isinstance(tensor, SparseTensor)
    listed = ObservedTensor.from_dense(tensor) if isinstance(tensor, np.ndarray) else tensor
    indices, values, sizes = listed.indices, listed.values, list(listed.shape)
    if own and not labels and not isinstance(tensor, np.ndarray):
        raise ValueError(
            f"{name} has labels, but the data that was fitted had none to match them to. If the "
            "positions agree, pass ObservedTensor(x.indices, x.values, x.shape)."
        )
    if own and labels:
        if set(own.names) != set(labels.names):
            raise ValueError(f"{name} has modes {own.names}, but the model has {labels.names}.")
        order = [own.mode(mode) for mode in labels.names]
        indices, sizes = indices.take(order, axis=1), [sizes[mode] for mode in order]
        own = Labels(labels.names, [own.values[mode] for mode in order], labels.library)
        for mode in set(range(len(shape))) - {free_mode}:
            used, codes = np.unique(indices[:, mode], return_inverse=True)
            indices[:, mode] = labels.positions(mode, own.values[mode][used])[codes]
            sizes[mode] = shape[mode]
    fixed = [mode for mode in range(len(shape)) if mode != free_mode]
    if len(sizes) != len(shape) or any(sizes[mode] != shape[mode] for mode in fixed):
        raise ValueError(
            f"{name} has shape {tuple(sizes)}, but must have {len(shape)} modes and match "
            f"{shape} in modes {fixed}."
        )
    if labels and free_mode is not None:
        columns = list(labels.values)
        columns[free_mode] = own.values[free_mode] if own else np.arange(sizes[free_mode])
        labels = Labels(labels.names, columns, labels.library)
    if is_sparse and free_mode is not None:
        whole = ObservedTensor.from_dense(SparseTensor(indices, values, sizes).to_dense())
        indices, values = whole.indices, whole.values
    if not len(values):
        raise ValueError(f"{name} has no known entries.")
    return Aligned(indices, values, tuple(sizes), labels)
