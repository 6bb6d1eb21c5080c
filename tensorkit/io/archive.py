"""tensorkit's own file format: an .npz archive with a JSON header. See docs/file-format.md."""

import dataclasses
import json
import os
import zipfile
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tensorkit._entries.rows import Prior
from tensorkit._types import Array
from tensorkit.constraints import KINDS
from tensorkit.fit import Decomposition, History, Status
from tensorkit.io.atomic import replacing
from tensorkit.losses import BY_NAME
from tensorkit.models import (
    BlendModel,
    CPModel,
    FactorModel,
    GaussianModel,
    GridModel,
    NeighbourModel,
    SampledModel,
    SquaredModel,
    TuckerModel,
)
from tensorkit.tensors import Labels, ObservedTensor, SparseTensor

FORMAT_VERSION = 1
_HEADER = "tensorkit"

# For each type: what makes it, and the attributes that are that function's arguments.
_TYPES: dict[str, tuple[Callable[..., Any], tuple[str, ...]]] = {
    "CPModel": (CPModel, ("weights", "factors")),
    "TuckerModel": (TuckerModel, ("core", "factors")),
    "History": (History, ("relative_error", "seconds")),
    "Status": (Status, ("value",)),
    **{
        kind.__name__: (kind, tuple(field.name for field in dataclasses.fields(kind)))
        for kind in (
            Decomposition,
            FactorModel,
            GaussianModel,
            SampledModel,
            NeighbourModel,
            BlendModel,
            GridModel,
            SquaredModel,
            *KINDS,
            *BY_NAME.values(),
        )
    },
    "Prior": (Prior, Prior._fields),
    "Labels": (Labels, ("names", "values", "library")),
    "SparseTensor": (SparseTensor, ("indices", "values", "shape", "labels")),
    "ObservedTensor": (ObservedTensor, ("indices", "values", "shape", "labels")),
}


def save(path: str | os.PathLike[str], obj: Any) -> None:
    """Store a result, a model, a tensor or an array, under exactly the name given.

    The file holds no pickle. If saving fails, any older file of that name stays as it was.

    Examples
    --------
    >>> import tempfile, tensorkit as tk
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     tk.save(f"{folder}/model.npz", tk.hosvd([[1.0, 2.0], [2.0, 4.0]], 1))
    ...     tk.load(f"{folder}/model.npz").model
    TuckerModel(shape=(2, 2), ranks=(1, 1), dtype=float64)
    """
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"save takes the path first, but was given a {type(path).__name__}.")
    arrays: dict[str, Any] = {}
    header = json.dumps({"format_version": FORMAT_VERSION, "content": _encode(obj, arrays)})
    arrays[_HEADER] = np.array(header)
    with replacing(Path(path)) as draft, draft.open("wb") as file:
        np.savez(file, **arrays)


def load(path: str | os.PathLike[str]) -> Any:
    """Read what `save` stored."""
    with Path(path).open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                header = json.loads(archive[_HEADER].item()) if _HEADER in archive else None
                if header is not None and header["format_version"] <= FORMAT_VERSION:
                    return _decode(header["content"], archive)
        except (
            zipfile.BadZipFile,
            zlib.error,
            EOFError,
            LookupError,
            TypeError,
            ValueError,
        ) as error:
            raise ValueError(f"{path} is cut off, damaged or not an .npz file: {error}") from error
    if header is None:
        raise ValueError(f"{path} is an .npz file that tensorkit did not save. Use numpy.load.")
    raise ValueError(
        f"{path} has format version {header['format_version']}, which is newer than the "
        f"{FORMAT_VERSION} that this tensorkit reads. Upgrade tensorkit."
    )


def _encode(value: Any, arrays: dict[str, Any]) -> Any:
    """`value` as JSON, with its arrays moved into `arrays`."""
    name = type(value).__name__
    if name in _TYPES and type(value) is _TYPES[name][0]:
        return {name: {key: _encode(getattr(value, key), arrays) for key in _TYPES[name][1]}}
    if isinstance(value, np.ma.MaskedArray):
        raise TypeError("A masked array would lose its mask. Save x.filled(numpy.nan) instead.")
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        key = f"array_{len(arrays)}"
        arrays[key] = value
        return {"array": key}
    if isinstance(value, np.ndarray) and value.ndim == 1 and set(map(type, value)) == {str}:
        return {"text": value.tolist()}
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {"dict": {key: _encode(item, arrays) for key, item in value.items()}}
    if isinstance(value, dict) and all(type(key) is int for key in value):
        return {"numbered": [[key, _encode(item, arrays)] for key, item in value.items()]}
    if isinstance(value, list | tuple):
        items = [_encode(item, arrays) for item in value]
        return items if isinstance(value, list) else {"tuple": items}
    if isinstance(value, np.number | np.bool_):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    raise TypeError(f"Cannot save a {name}: save takes results, models, tensors and arrays.")


def _decode(node: Any, arrays: Mapping[str, Array]) -> Any:
    if isinstance(node, list):
        return [_decode(item, arrays) for item in node]
    if not isinstance(node, dict):
        return node
    ((name, content),) = node.items()
    if name == "array":
        return arrays[content]
    if name == "text":
        return np.array(content, object)
    if name == "numbered":
        return dict(_decode(content, arrays))
    if name == "tuple":
        return tuple(_decode(content, arrays))
    fields = {key: _decode(item, arrays) for key, item in content.items()}
    if name == "dict":
        return fields
    make, keys = _TYPES[name]
    return make(**{key: fields[key] for key in keys})
