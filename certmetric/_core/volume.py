"""The form that RCA and SSmetric share: a linear cost at a fixed volume."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from certmetric._core.base import Problem
from certmetric._distances import (
    Metric,
    Multipliers,
    Scatter,
)
from certmetric._numerics import EPS, Array, Indices

# A factor's column that lies this close to the span of the others counts as dependent.
_DEPENDENT = 1e-9


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class VolumeProblem(Problem):
    """Minimise ⟨C, A⟩ over A ≻ 0 with logdet A ≥ 0. C ≻ 0 is `cost`, which includes shift·I."""

    cost: Scatter
    shift: float

    def value(self, point: Metric) -> float:
        return self.cost.inner(point)

    def repair(self, point: Metric) -> Metric:
        point = super().repair(point)
        factor, log_det = full_rank(point.vectors)
        if factor is point.vectors and log_det >= 0:
            return point
        mean = log_det / self.n_features
        return Metric(factor * (math.exp(-mean / 2) * (1 + 16 * EPS * (1 + abs(mean)))))

    def initial_point(self) -> Metric:
        return Metric(np.eye(self.n_features))

    def lower_bound(self, multipliers: Multipliers | None = None) -> float:
        """Return ν(d + logdet C − d·log ν) at its best ν = det(C)^(1/d), which is d·ν.

        It needs no multipliers. Each eigenvalue is first lowered by its rounding error.
        """
        return self._least_cost

    @cached_property
    def _least_cost(self) -> float:
        spectrum = self.cost.spectrum
        logs = np.append(np.log(spectrum.values - spectrum.error), 2 * np.log(spectrum.scale))
        log_det = math.fsum(logs) - 4 * EPS * float(np.sum(1 + np.abs(logs)))
        return self.n_features * math.exp(log_det / self.n_features)

    @property
    def natural_size(self) -> float:
        return self._least_cost


def triangular(factor: Array) -> Array:
    """Return the upper triangular R with RᵀR = FᵀF."""
    return np.asarray(np.linalg.qr(factor, mode="r"))


def full_rank(factor: Array) -> tuple[Array, float]:
    """Return `factor`, shape (r, d), with a thin diagonal added if FᵀF is singular; logdet FᵀF."""
    dim = factor.shape[1]
    lengths = np.linalg.norm(factor, axis=0)
    if len(factor) >= dim:
        pivots = np.abs(triangular(factor).diagonal())
        if np.all(pivots > _DEPENDENT * lengths) and np.all(lengths > 0):
            return factor, 2 * math.fsum(np.log(pivots))
    lengths = np.where(lengths > 0, lengths, lengths.max() or 1e6)
    upper = triangular(np.vstack([factor, np.diag(1e-6 * lengths)]))
    return upper, 2 * math.fsum(np.log(np.abs(upper.diagonal())))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ChunkletProblem(VolumeProblem):
    """RCA. `chunks`, shape (n_rows,), numbers each row's chunklet from 0, with -1 for none."""

    chunks: Indices


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GraphProblem(VolumeProblem):
    """SSmetric. `edges`, shape (n_edges, 2), is its neighbour graph.

    `codes` numbers the classes, with -1 for an unlabelled row, and `given` holds the caller's
    pairs, signs and weights.
    """

    edges: Indices
    codes: Indices
    given: tuple[Indices, Array, Array]
