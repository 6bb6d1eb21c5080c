"""tensorkit's own file format: an .npz archive with a JSON header. See docs/file-format.md."""

import dataclasses
import json
import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.format import read_array_header_1_0, read_array_header_2_0

from tensorkit._checks import unwrapped
from tensorkit._entries.rows import Prior
from tensorkit._memory import require_memory
from tensorkit._types import Array, Shape
from tensorkit.constraints import KINDS
from tensorkit.fit import Decomposition, History, Status
from tensorkit.io.errors import reading
from tensorkit.io.options import Options
from tensorkit.io.soundness import is_sound
from tensorkit.io.variables import choose, listing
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
from tensorkit.tensors.convert import is_data_array

FORMAT_VERSION = 1
_HEADER = "tensorkit"

# For each type: what makes it, and the attributes that are that function's arguments.
_TYPES: dict[str, tuple[Callable[..., Any], tuple[str, ...]]] = {
    "CPModel": (CPModel, ("weights", "factors")),
    "TuckerModel": (TuckerModel, ("core", "factors")),
    "History": (History, ("relative_error", "seconds")),
    "Status": (Status, ("value",)),
    **{
        kind.__name__: (
            kind,
            tuple(field.name for field in dataclasses.fields(kind) if field.name != "home"),
        )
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


def write(draft: Path, content: Any) -> None:
    arrays: dict[str, Any] = {}
    header = json.dumps({"format_version": FORMAT_VERSION, "content": _encode(content, arrays)})
    arrays[_HEADER] = np.array(header)
    with draft.open("wb") as file:
        np.savez(file, **arrays)


def read(path: Path, options: Options) -> Any:
    what = "an .npz file (for another format, give format)"
    with path.open("rb") as file:
        with reading(path, what):
            archive = np.lib.npyio.NpzFile(file, allow_pickle=False)
            shapes = _shapes(archive.zip)
            header = json.loads(archive[_HEADER].item()) if _HEADER in archive else None
            is_newer = header and header["format_version"] > FORMAT_VERSION
        if header and is_newer:
            raise ValueError(
                f"{path} has format version {header['format_version']}, which is newer than the "
                f"{FORMAT_VERSION} that this tensorkit reads. Upgrade tensorkit."
            )
        if not header and options.variable is None:
            raise ValueError(
                f"{path} is an .npz file that tensorkit did not save. Give one of its arrays as "
                f"variable: {listing(shapes)}."
            )
        name = "" if header else choose(shapes, options.variable, path)
        with reading(path, what):
            return _decode(header["content"], archive) if header else archive[name]


def _shapes(archive: Any) -> dict[str, Shape]:
    """From the members' headers, which must not claim more than is there."""
    shapes = {}
    for member in archive.infolist():
        with archive.open(member) as file:
            is_short = np.lib.format.read_magic(file) == (1, 0)
            shape, _, dtype = (read_array_header_1_0 if is_short else read_array_header_2_0)(file)
        if not dtype.hasobject and math.prod(shape) * dtype.itemsize > member.file_size:
            raise ValueError(f"{member.filename} is too short for its shape, {shape}.")
        require_memory(shape, dtype, f"Reading {member.filename}", "Save it as .npy.")
        shapes[member.filename.removesuffix(".npy")] = shape
    return shapes


def _encode(value: Any, arrays: dict[str, Any]) -> Any:
    """`value` as JSON, with its arrays moved into `arrays`."""
    value = unwrapped(value)
    name = type(value).__name__
    if name in _TYPES and type(value) is _TYPES[name][0]:
        return {name: {key: _encode(getattr(value, key), arrays) for key in _TYPES[name][1]}}
    if is_data_array(value):
        raise TypeError("An .npz file would lose a DataArray's coordinates. Save it as .nc.")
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
    if not is_sound(made := make(**{key: fields[key] for key in keys})):
        raise ValueError(f"the parts of its {name} do not fit together.")
    return made
