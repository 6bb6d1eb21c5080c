"""Files that may be compressed."""

import gzip
import zlib
from pathlib import Path
from typing import Any

DAMAGE = gzip.BadGzipFile, zlib.error, EOFError


def open_bytes(path: Path, mode: str = "rb") -> Any:
    return gzip.open(path, mode, 1) if path.suffix.lower() == ".gz" else path.open(mode)
