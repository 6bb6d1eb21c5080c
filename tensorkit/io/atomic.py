"""Writing a file so that a failure leaves the old one whole."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def check_destination(path: Path) -> None:
    if not path.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: its folder does not exist.")
    if path.exists() and not path.is_file():
        raise IsADirectoryError(f"Cannot write {path}: it is not a regular file.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft to write, which takes the place of `path` once it is completely on disk."""
    check_destination(path := path.resolve())
    draft = path.with_name(f".{uuid.uuid4().hex}{path.suffix[:8].lower()}")
    try:
        draft.touch(0o600 if path.exists() else 0o666, exist_ok=False)
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
