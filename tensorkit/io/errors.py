"""What a library raises on a damaged file, as one error that names the file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tensorkit._memory import TooLargeError


@contextmanager
def reading(path: Path, what: str) -> Iterator[None]:
    try:
        yield
    except ImportError, FileNotFoundError, PermissionError, TooLargeError:
        raise
    except MemoryError as error:
        raise TooLargeError(f"{path} claims more data than fits in memory.") from error
    except Exception as error:  # Each reader has exceptions of its own, and none lists them.
        cause = str(error).strip().partition("\n")[0][:300] or type(error).__name__
        raise ValueError(f"{path} is cut off, damaged or not {what}: {cause}") from error
