"""The form of DCA: leading generalised eigenvectors, as a convex problem."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from certmetric._core.base import Problem
from certmetric._distances import (
    Metric,
    Multipliers,
    Scatter,
)
from certmetric._numerics import EPS, Array, Indices, frozen, symmetric


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DiscriminantProblem(Problem):
    """Minimise −⟨C_b, A⟩ with 0 ⪯ A ⪯ C_w⁻¹ and ⟨C_w, A⟩ = r.

    C_b is `between`, and C_w is `within`, which includes shift·I. `chunks`, shape (n_rows,),
    numbers each row's chunklet from 0, with -1 for none.
    """

    between: Scatter
    within: Scatter
    shift: float
    n_components: int
    chunks: Indices

    def value(self, point: Metric) -> float:
        return -self.between.inner(point)

    @cached_property
    def contrast(self) -> Array:
        """C_b in the coordinates where C_w = I, shape (d, d)."""
        whitener = self.within.spectrum.whitener
        return frozen(symmetric(whitener @ self.between.matrix @ whitener.T))

    def repair(self, point: Metric) -> Metric:
        point, spectrum = super().repair(point), self.within.spectrum
        whitened = point.vectors @ spectrum.root
        values, vectors = np.linalg.eigh(whitened.T @ whitened)
        # The bound's allowance covers a point that is this far out.
        slack = spectrum.distortion
        if values[-1] <= 1 + slack and abs(values.sum() / self.n_components - 1) <= slack:
            return point
        values = _project_on_capped_simplex(values, self.n_components)
        return Metric((np.sqrt(values) * vectors).T[values > 0][::-1] @ spectrum.whitener)

    def initial_point(self) -> Metric:
        return Metric(np.sqrt(self.n_components / self.n_features) * self.within.spectrum.whitener)

    def lower_bound(self, multipliers: Multipliers | None = None) -> float:
        """Return −rν − Σ [e − ν]₊ at its best ν, which is minus the sum of the r largest e.

        It needs no multipliers. The generalised eigenvalues e are first raised by their rounding
        error.
        """
        return self._least_value

    @cached_property
    def _least_value(self) -> float:
        spectrum, dim = self.within.spectrum, self.n_features
        values = np.linalg.eigvalsh(self.contrast)
        error = float(np.sum(self.between.noise / spectrum.scale**2) / spectrum.values[0])
        error += 4 * EPS * (dim + 2) * abs(values[-1])
        largest = np.maximum(values[dim - self.n_components :] + error, 0.0)
        return -float(largest.sum()) / (1 - 3 * spectrum.distortion)

    @property
    def natural_size(self) -> float:
        """tr(C_w⁻¹C_w): the objective is in units of the spread within chunklets."""
        return float(self.n_features)


def _project_on_capped_simplex(values: Array, total: int) -> Array:
    """Return the nearest point with entries in [0, 1] that sum to `total`."""
    # The level lies within 1 of the total-th largest value, so only that neighbourhood matters.
    values = np.clip(values - np.sort(values)[-total], -1.0, 1.0)
    levels = np.unique(np.concatenate([values, values - 1]))
    sums = np.array([np.clip(values - level, 0, 1).sum() for level in levels])
    return np.asarray(np.clip(values - np.interp(-total, -sums, levels), 0, 1))
