"""The progress bar."""

import sys
import time
from typing import Any, Self

_PATIENCE_SECONDS = 2.0


class ProgressBar:
    """Shown at once for True, never for False, and for None once a run in a terminal gets long."""

    def __init__(self, method: str, max_iter: int, progress: bool | None) -> None:
        self._method, self._max_iter = method, max_iter
        self._automatic = progress is None
        wait = _PATIENCE_SECONDS if progress is None else 0.0 if progress else float("inf")
        self._due = time.perf_counter() + wait
        self._bar: Any = None

    def __enter__(self) -> Self:
        return self

    def update(self, n_iter: int, relative_error: float) -> None:
        if time.perf_counter() < self._due:
            return
        if self._bar is None:
            from tqdm import tqdm

            in_notebook = "ipykernel" in sys.modules
            self._bar = tqdm(
                desc=self._method,
                total=self._max_iter,
                initial=n_iter - 1,
                leave=not self._automatic,
                # None tells tqdm to stay silent unless it writes to a terminal.
                disable=None if self._automatic and not in_notebook else False,
            )
        self._bar.set_postfix_str(f"error {relative_error:.4g}", refresh=False)
        self._bar.update()

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()
