"""The map from coefficients to hinges, whose Gram matrix is formed from a sample of its rows."""

import numpy as np

from certmetric._numerics import Array, Table, gram, positive_solver
from certmetric._operators import Hinges
from certmetric.fast._large import draw_by_importance

# With so many rows a direction, the interior-point method takes hardly more steps than with all.
SAMPLE_PER_BASE = 10
_PROBES = 8
# The next estimate allows for so many more directions than this one has.
_GROWTH, _LEAST_RANK = 1.5, 20
# Refinement diverges along a direction whose curvature is understated by half.
_CAUTION = 1.4


class BasesTable(Table):
    """The hinges' `rows`, shape (N, B), followed by −I. Products go through A(c)."""

    is_exact = False

    def __init__(self, rows: Array, hinges: Hinges, coords: Array, directions: Array) -> None:
        super().__init__(rows)
        self._hinges, self._coords, self._U = hinges, coords, directions
        self._rng = np.random.default_rng(0)
        self._probes: Array | None = None
        self._rank = len(directions)

    def apply(self, x: Array) -> Array:
        return np.append(self._hinges.apply(self._coords, (self._U.T * x) @ self._U), -x)

    def adjoint(self, alpha: Array) -> Array:
        own, signs = alpha[: len(self.rows)], alpha[len(self.rows) :]
        scatter = self._hinges.quick_adjoint(self._coords, own)
        return np.asarray(np.einsum("ij,ij->i", self._U @ scatter, self._U) - signs)

    def gram(self, weight: Array) -> Array:
        """Estimate H = Gᵀ·diag(weight)·G from rows drawn by their leverage wₖ·gₖᵀH⁻¹gₖ.

        For probes z ~ N(0, H⁻¹), the mean of (gₖᵀz)² is gₖᵀH⁻¹gₖ. They come from the last estimate.
        """
        own = weight[: len(self.rows)]
        if self._probes is None:
            self._estimate(weight, own)
        assert self._probes is not None
        reach = sum(self.apply(probe)[: len(own)] ** 2 for probe in self._probes)
        return self._estimate(weight, own * reach)

    def _estimate(self, weight: Array, importance: Array) -> Array:
        n_hinges, n_bases = self.rows.shape
        chosen, chance = draw_by_importance(importance, SAMPLE_PER_BASE * self._rank)
        rows, kept = self.rows[chosen], weight[chosen] * np.where(chance < 1, _CAUTION / chance, 1)
        estimate = gram(rows, kept)
        estimate.flat[:: n_bases + 1] += weight[n_hinges:]
        # N(0, H), and from that N(0, H⁻¹).
        noise = (self._rng.standard_normal((_PROBES, len(rows))) * np.sqrt(kept)) @ rows
        noise += self._rng.standard_normal(noise.shape) * np.sqrt(weight[n_hinges:])
        self._probes = positive_solver(estimate)(noise.T).T
        # The leverages add up to the number of directions in which the hinges outweigh c ≥ 0.
        rank = kept @ np.mean((rows @ self._probes.T) ** 2, axis=1)
        self._rank = int(np.fmin(_GROWTH * rank + _LEAST_RANK, n_bases))
        return estimate
