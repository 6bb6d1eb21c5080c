"""Extrapolation for alternating updates (Ang, Cohen, Gillis and Hien, 2021)."""

from tensorkit._types import Array


class Momentum:
    """How far to carry on past each update. The first sweep, and one after a rise, are plain."""

    def __init__(self, enabled: bool) -> None:
        self.step = 0.0
        self._next, self._ceiling = (0.5, 1.0) if enabled else (0.0, 0.0)

    def push(self, factor: Array, previous: Array) -> Array:
        return factor + self.step * (factor - previous) if self.step else factor

    def speed_up(self) -> None:
        self.step = self._next
        self._next = min(1.05 * self._next, self._ceiling)
        self._ceiling = min(1.01 * self._ceiling, 1.0)

    def back_off(self) -> None:
        self.step, self._next, self._ceiling = 0.0, self.step / 1.5, self.step
