"""Puts raw columns on the scale that the methods' margins and defaults assume."""

from dataclasses import dataclass

import numpy as np

from certmetric._numerics import EPS, Array

SCALES = ("minmax", "standard", "global", None)


@dataclass(frozen=True, eq=False)
class Scaling:
    """The map x ↦ (x − offset) · factor. Both have shape (d,)."""

    offset: Array
    factor: Array

    @classmethod
    def fit(cls, X: Array, scale: str | None) -> "Scaling":
        """Scale each feature, then all by the factor that makes the mean squared distance 1.

        Per-feature scaling gives a constant column the factor 0: nothing tells its unit.
        """
        if not (scale is None or (isinstance(scale, str) and scale in SCALES)):
            raise ValueError(f"scale must be one of {', '.join(map(repr, SCALES))}, not {scale!r}")
        if scale is None:
            return cls(np.zeros(X.shape[1]), np.ones(X.shape[1]))
        lowest = X.min(axis=0)
        width = X.max(axis=0) - lowest
        # Entries that differ only in their last bits, as 0.1 + 0.2 and 0.3 do, are constant too.
        varies = width > np.maximum(4 * EPS * np.abs(lowest), np.finfo(np.float64).tiny)
        if not varies.any():
            return cls(lowest, np.ones(X.shape[1]))
        if scale == "global":
            factor = np.full(X.shape[1], 1 / width.max())
        else:
            factor = np.divide(1.0, width, out=np.zeros(X.shape[1]), where=varies)
        spread = ((X - lowest) * factor).std(axis=0, ddof=1)
        if scale == "standard":
            factor[varies] /= spread[varies]
            spread = varies.astype(np.float64)
        return cls(lowest, factor / np.sqrt(2 * np.sum(spread**2)))

    def apply(self, X: Array) -> Array:
        """Return the scaled rows."""
        return (X - self.offset) * self.factor
