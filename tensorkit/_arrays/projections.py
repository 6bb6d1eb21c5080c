"""Projections of a tensor on all modes but one, sharing work from one mode to the next."""

from collections.abc import Sequence

from tensorkit._arrays.products import MEMORY_BOUND_COLUMNS, contract_mode
from tensorkit._types import Array

# A first product may take this part of the tensor's size, unless every choice takes more.
_SHARE = 0.35


class ProjectionChain:
    """Keeps each partial product for as long as the factors in it stand.

    Contracting the factor that was updated last comes first, as that product lives longest.
    A factor must be replaced, never changed in place, between calls.
    """

    def __init__(self, x: Array) -> None:
        self._x = x
        self._chain: list[tuple[int, Array, Array]] = []

    def project(self, factors: Sequence[Array], mode: int) -> Array:
        """x times the conjugate transpose of every factor but that of `mode`."""
        stale = (
            depth
            for depth, (done, factor, _) in enumerate(self._chain)
            if done == mode or factor is not factors[done]
        )
        del self._chain[next(stale, len(self._chain)) :]
        pending = set(range(len(factors))) - {mode} - {link[0] for link in self._chain}
        product = self._chain[-1][2] if self._chain else self._x
        for other in sorted(pending, key=lambda other: _rate(factors, other, mode)):
            product = contract_mode(product, factors[other].conj(), other)
            self._chain.append((other, factors[other], product))
        return product


def _rate(factors: Sequence[Array], other: int, mode: int) -> tuple[float, float]:
    size, rank = factors[other].shape
    kept, lifetime = rank / size, (other - mode) % len(factors)
    return max(kept, _SHARE), max(rank, MEMORY_BOUND_COLUMNS) / lifetime * (1 + 4 * kept * lifetime)
