"""Anderson's extrapolation of a fixed-point iteration."""

import numpy as np
from scipy.linalg import lapack

from certmetric._numerics import Array

_MEMORY = 20

# An extrapolated point is given up if its residual is this many times that of its origin.
_LARGEST_RISE = 2.0


class Anderson:
    """Speeds up s ← s + r(s), by the mix of recent steps whose residual is least.

    Residuals are compared after multiplication by `scale`, shape (p,).
    """

    def __init__(self, scale: Array) -> None:
        self._scale = scale
        self._moves, self._changes = np.zeros((2, _MEMORY, len(scale)))
        self._gram = np.zeros((_MEMORY, _MEMORY))
        self._count = 0
        self._last: tuple[Array, Array, float] | None = None

    def advance(self, state: Array, residual: Array) -> Array:
        """Return the next state."""
        plain, scaled = state + residual, self._scale * residual
        size = float(scaled @ scaled)
        last, self._last = self._last, (plain, scaled, size)
        if last is None:
            return plain
        if self._count and not size <= _LARGEST_RISE**2 * last[2]:
            self._count, self._last = 0, None
            return last[0]
        slot, self._count = self._count % _MEMORY, self._count + 1
        used = min(self._count, _MEMORY)
        self._moves[slot], self._changes[slot] = plain - last[0], scaled - last[1]
        changes = self._changes[:used]
        self._gram[slot, :used] = self._gram[:used, slot] = changes @ changes[slot]
        gram = self._gram[:used, :used].copy()
        gram.flat[:: used + 1] += 1e-10 * gram.trace() + 1e-8 * size
        _, shares, failed = lapack.dposv(gram, changes @ scaled)
        return plain if failed else np.asarray(plain - shares @ self._moves[:used])
