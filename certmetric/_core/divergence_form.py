"""The form of ITML: LogDet divergences of the metric and of its slacks."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from certmetric._core.base import DIVISOR_FLOOR, Problem
from certmetric._distances import (
    Hinges,
    Metric,
    Multipliers,
    Scatter,
    enclose_logdet_divergence,
    enclose_sum,
    full_rank,
    slack_range,
)
from certmetric._numerics import EPS, Array, Enclosure, Indices, frozen


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DivergenceProblem(Problem):
    """Minimise Σ φ(eig A₀⁻¹A) + Σ γₖφ(ξₖ/ξ⁰ₖ) with yₖ(dₖ − ξₖ) ≤ 0, for φ(t) = t − log t − 1.

    The best slack is ξ = max(d, u) for a similar pair and min(d, l) for a dissimilar one, so the
    objective is a function of A alone. With A₀ = RRᵀ, solvers work on B in A = RBRᵀ.

    Attributes
    ----------
    pairs : ndarray of shape (n_pairs, 2)
        The pairs' rows.
    pair_labels, weights : ndarrays of shape (n_pairs,)
        y, which is +1 for a similar pair and −1 for a dissimilar one, and γₖ.
    bounds : tuple of float
        (u, l), the ξ⁰ of similar and of dissimilar pairs.
    prior : ndarray of shape (n_features, n_features)
        A₀. R is `root`, and (1 − η)RRᵀ ⪯ A₀ ⪯ (1 + η)RRᵀ for η = `distortion`.
    """

    pairs: Indices
    pair_labels: Indices
    weights: Array
    bounds: tuple[float, float]
    prior: Array
    root: Array
    distortion: float

    @cached_property
    def targets(self) -> Array:
        """ξ⁰, shape (N,)."""
        return frozen(np.where(self.pair_labels > 0, *self.bounds))

    @cached_property
    def differences(self) -> Array:
        """The pairs' δ, shape (N, d)."""
        return frozen(self.X[self.pairs[:, 0]] - self.X[self.pairs[:, 1]])

    @cached_property
    def whitened(self) -> Array:
        """zₖ = Rᵀδₖ, shape (N, d), so that dₖ = zₖᵀBzₖ."""
        return frozen(self.differences @ self.root)

    @cached_property
    def _sizes(self) -> Array:
        return np.asarray(np.abs(self.differences) @ np.abs(self.root))

    @cached_property
    def _inverse_root(self) -> Array:
        scale = np.linalg.norm(self.root, axis=1)
        return np.asarray(np.linalg.inv(self.root / scale[:, None]) / scale)

    def lift(self, factor: Array) -> Metric:
        """Turn a factor of B into a point."""
        return Metric(factor @ self.root.T)

    def restrict(self, point: Metric) -> Array:
        """Turn a point into a factor of B."""
        return np.asarray(point.factor @ self._inverse_root.T)

    @cached_property
    def _distances(self) -> Hinges:
        """The pairs as terms γₖf(dₖ)."""
        return Hinges.of_pairs(self.pairs, np.ones(len(self.pairs)), 1.0, self.weights)

    @cached_property
    def _whitener(self) -> Array | None:
        return None if np.array_equal(self.prior, np.eye(self.n_features)) else self._inverse_root

    def enclose(self, point: Metric) -> Enclosure:
        point = Metric(point.factor) if point.coef is not None else point
        own = enclose_logdet_divergence(point.vectors, self._whitener, self.distortion)
        terms = partial(slack_range, targets=self.targets, signs=self.pair_labels)
        beside = max(own.lower, DIVISOR_FLOOR * self.natural_size)
        return own + enclose_sum(self._distances, self.rows, point, terms, beside)

    def repair(self, point: Metric) -> Metric:
        point = super().repair(point)
        factor = full_rank(point.vectors)
        return point if factor is point.vectors else Metric(factor)

    def initial_point(self) -> Metric:
        return Metric(self.root.T)

    def lower_bound(self, multipliers: Multipliers | None = None) -> float:
        """Return logdet(I + Σ αₖyₖzₖzₖᵀ) + Σ γₖ log(1 − αₖyₖξ⁰ₖ/γₖ), or 0 if that is more.

        Each eigenvalue and each logarithm's argument is first lowered by its rounding error.
        """
        if multipliers is None:
            return 0.0
        if multipliers.alpha.shape != self.weights.shape:
            raise ValueError(
                f"multipliers must have {len(self.weights)} entries, "
                f"not shape {multipliers.alpha.shape}"
            )
        signed = self.pair_labels * np.fmax(multipliers.alpha, 0.0)
        with np.errstate(all="ignore"):
            used = signed != 0
            pull = Scatter.of(self.whitened[used], signed[used], self._sizes[used])
            if not np.isfinite(pull.matrix).all():
                return 0.0
            # Scaled to a diagonal near 1, a feature of huge entries blurs no other. It is exact.
            scale = 2.0 ** np.floor(np.log2(np.maximum(pull.matrix.diagonal(), 1.0)) / 2)
            # Exactly, RᵀA₀⁻¹R ⪰ (1 − η)I and logdet A₀ ≥ logdet RRᵀ + d·log(1 − η).
            shift = (scale**-2 - 1) - self.distortion * scale**-2
            noise = pull.noise @ scale**-2 + EPS * (4 * len(scale) + 16) * np.abs(shift).max()
            scaled = pull.matrix / np.outer(scale, scale) + np.diag(shift)
            lowered = np.linalg.eigvalsh(scaled) - noise
            spent = signed * self.targets / self.weights
            terms = np.concatenate(
                [
                    np.log1p(lowered - 2 * EPS * np.abs(lowered)) + np.log1p(-self.distortion),
                    2 * np.log(scale),
                    self.weights * np.log1p(-spent - 4 * EPS * np.abs(spent)),
                ]
            )
        if not np.isfinite(terms).all():
            return 0.0
        return max(float(terms.sum() - 32 * EPS * np.abs(terms).sum()), 0.0)

    @property
    def natural_size(self) -> float:
        """Σ γₖ, but at most d: the size of whichever term gives way first."""
        return min(float(self.weights.sum()) or 1.0, float(self.n_features))

    @property
    def _has_offset(self) -> bool:
        return True
