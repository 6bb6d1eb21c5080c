"""The layout of a .mat file of format 5 to 7, checked before SciPy reads it.

SciPy trusts each element's type and each cell array's size, so one damaged byte can crash the
process or fill the memory. The names are those of MathWorks' "MAT-File Format".
"""

import math
import struct
import zlib
from io import BytesIO
from typing import IO

_MATRIX, _COMPRESSED = 14, 15
_PLAIN_TYPES = frozenset([*range(1, 8), 9, 12, 13, 16, 17, 18])
_CELL, _STRUCT, _OBJECT, _CHAR, _SPARSE, _FUNCTION, _OPAQUE = 1, 2, 3, 4, 5, 16, 17
_COMPLEX = 1 << 11


def checked(file: IO[bytes]) -> IO[bytes]:
    """The same variables, uncompressed, so that nothing is inflated twice."""
    header, copy = file.read(128), BytesIO()
    order = "<" if header[126:] == b"IM" else ">"
    copy.write(header)
    while tag := file.read(8):
        kind, length = struct.unpack(f"{order}II", tag)
        body = memoryview(file.read(length))
        if kind == _COMPRESSED:
            body = memoryview(zlib.decompressobj().decompress(body))[8:]
        _Walk(body, order).matrix()
        copy.writelines([struct.pack(f"{order}II", _MATRIX, len(body)), body])
    copy.seek(0)
    return copy


class _Walk:
    """Steps through one variable as SciPy will."""

    def __init__(self, data: memoryview, order: str) -> None:
        self._data, self._order, self._at = data, order, 0

    def matrix(self) -> None:
        flags = self._integers(self._take(16))[2]
        kind, size = flags & 0xFF, 1
        if kind != _OPAQUE:
            size = math.prod(shape := self._integers(self._element()))
            if kind <= _CHAR and size > max(len(self._data), 1 << 16):
                raise ValueError(f"a variable is too short for its shape, {shape}")
            if kind == _CHAR and not shape:
                raise ValueError("a text has no shape")
        self._element()  # The name.
        if kind in (_STRUCT, _OBJECT):
            *_, width, names = [self._element() for _ in range(2 + (kind == _OBJECT))]
            n_inner = size * (len(names) // self._integers(width)[0])
        else:
            n_parts = 1 + bool(flags & _COMPLEX) + 2 * (kind == _SPARSE)
            for _ in range({_CELL: 0, _CHAR: 1, _FUNCTION: 0, _OPAQUE: 2}.get(kind, n_parts)):
                self._element()
            n_inner = {_CELL: size, _FUNCTION: 1, _OPAQUE: 1}.get(kind, 0)
        for _ in range(n_inner):
            if self._integers(self._take(8))[1]:
                self.matrix()

    def _element(self) -> memoryview:
        (word,) = self._integers(self._take(4))
        if word & 0xFFFF not in _PLAIN_TYPES:
            raise ValueError(f"an element has the unknown type {word & 0xFFFF}")
        if length := word >> 16:  # Up to four bytes are stored within the tag.
            return self._take(4)[:length]
        (length,) = self._integers(self._take(4))
        data = self._take(length)
        self._at += -length % 8
        return data

    def _take(self, length: int) -> memoryview:
        self._at += length
        if self._at > len(self._data):
            raise ValueError("a variable ends too early")
        return self._data[self._at - length : self._at]

    def _integers(self, data: memoryview) -> tuple[int, ...]:
        return struct.unpack(f"{self._order}{len(data) // 4}I", data)
