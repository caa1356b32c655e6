"""An affine function of the metric that lies below a term, with a bound on its own rounding."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from certmetric._numerics import EPS, Array


class Minorant(NamedTuple):
    """term(A) ≥ offset + ⟨G, A⟩, with `offset` rounded down.

    `scatter`, shape (k, k), is G in the rows' coordinates, but for two errors: one of spectral
    norm `error`, and one whose entry (i, j) is at most √(noiseᵢ·noiseⱼ). Each also covers the
    rounding of adding this minorant to a few others. `further` holds the linear parts in a
    problem's further unknowns, each with its block's number.
    """

    offset: float
    scatter: Array
    error: float
    noise: Array | float = 0.0
    further: tuple[tuple[int, "Minorant"], ...] = ()

    @classmethod
    def of_matrix(cls, matrix: Array, offset: float = 0.0) -> "Minorant":
        """Take a symmetric matrix whose entries are exact but for their last bits."""
        return cls(offset, matrix, 0.0, 8 * EPS * np.abs(matrix).sum(axis=1))

    @classmethod
    def total(cls, parts: Sequence["Minorant"]) -> "Minorant":
        if len(parts) == 1:
            return parts[0]
        offsets, growth = [part.offset for part in parts], max(1.0, len(parts) / 8)
        offset = math.fsum(offsets) if all(map(math.isfinite, offsets)) else -math.inf
        return cls(
            offset - EPS * abs(offset),
            sum((part.scatter for part in parts[1:]), parts[0].scatter),
            growth * sum(part.error for part in parts),
            growth * sum((part.noise for part in parts[1:]), parts[0].noise),
            tuple(pair for part in parts for pair in part.further),
        )

    def times(self, factor: float) -> "Minorant":
        """Scale by a factor ≥ 0, for a search. The product's own rounding is not covered."""
        further = tuple((block, own.times(factor)) for block, own in self.further)
        sizes = factor * self.error, factor * self.noise
        return Minorant(factor * self.offset, factor * self.scatter, *sizes, further)

    def on_block(self, block: int) -> "Minorant":
        """Read this minorant of one matrix as that of a block. Number 0 is the problem's own A."""
        if not block:
            return self
        return Minorant(
            self.offset, np.zeros((1, 1)), 0.0, further=((block, self._replace(offset=0.0)),)
        )

    def part(self, block: int, order: int) -> "Minorant":
        """Return the linear part in a further block, whose rows have `order` coordinates."""
        zero = Minorant(0.0, np.zeros((order, order)), 0.0)
        return Minorant.total([zero, *(own for number, own in self.further if number == block)])

    @property
    def spectral_error(self) -> float:
        """A bound on the spectral norm of both errors together."""
        return self.error + float(np.sum(self.noise))
