"""Tensors that users build: lists of entries, and labels."""

from tensorkit.tensors.entries import EntryTensor, ObservedTensor, SparseTensor
from tensorkit.tensors.labels import Labels

__all__ = ["EntryTensor", "Labels", "ObservedTensor", "SparseTensor"]
