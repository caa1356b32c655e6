"""The LogDet divergence from a prior."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from certmetric._numerics import EPS, Array, Enclosure, symmetric
from certmetric._operators import Metric, Minorant, Scatter, Spectrum, enclose_logdet_divergence
from certmetric._parts.losses import barrier_root
from certmetric._parts.regularisers import Regulariser, checked_weight, placed, symmetric_matrix

if TYPE_CHECKING:
    from certmetric._parts.unknowns import Unknown


@dataclass(frozen=True, eq=False)
class LogDet(Regulariser):
    """λ(tr(A₀⁻¹A) − logdet(A₀⁻¹A) − d), with A₀ = I if `prior` is None."""

    weight: float
    prior: Array | None = None

    name, formula, nonnegative = "logdet", "LogDet(A, A₀)", True

    @cached_property
    def spectrum(self) -> Spectrum | None:
        """The prior's. Its root R has (1 − η)RRᵀ ⪯ A₀ ⪯ (1 + η)RRᵀ, with η its distortion."""
        if self.prior is None:
            return None
        return Scatter(self.prior, EPS * np.abs(self.prior.diagonal())).spectrum

    def root(self, order: int) -> Array:
        return np.eye(order) if self.spectrum is None else self.spectrum.root

    def whitener(self, order: int) -> Array:
        """Return R⁻¹."""
        return np.eye(order) if self.spectrum is None else self.spectrum.whitener

    def linear_slope(self, order: int) -> Array:
        """Return λA₀⁻¹, the slope of the part that is linear."""
        return symmetric(self.weight * self.whitener(order).T @ self.whitener(order))

    def value(self, A: Array) -> float:
        values = np.linalg.eigvalsh(self.whitener(len(A)) @ A @ self.whitener(len(A)).T)
        return self.weight * float(np.sum(values - 1 - np.log(values))) if values[0] > 0 else np.inf

    def subgradient(self, A: Array) -> Array:
        """Where A is not positive definite, it is the slope at a nearby matrix that is."""
        whitener = self.whitener(len(A))
        values, vectors = np.linalg.eigh(whitener @ A @ whitener.T)
        axes = whitener.T @ vectors
        return symmetric(self.weight * (axes * (1 - 1 / np.maximum(values, 1e-12))) @ axes.T)

    def prox(self, A: Array, step: float) -> Array:
        values, vectors = np.linalg.eigh(A - step * self.linear_slope(len(A)))
        return symmetric((vectors * barrier_root(values, step * self.weight)) @ vectors.T)

    def admit(self, slope: Array) -> Array:
        """Scale S until S ≺ λA₀⁻¹."""
        root = self.root(len(slope))
        share = float(np.linalg.eigvalsh(root.T @ slope @ root)[-1]) / self.weight
        return slope if share < 1 else slope * (0.99 / share)

    def conjugate(self, slope: Array) -> float:
        return -self.minimum_with(Minorant.of_matrix(-slope))

    def _conjugate_near(self, slope: Array, radius: float) -> float:
        return -self.minimum_with(Minorant.of_matrix(-slope)._replace(error=radius))

    def minimum_with(self, linear: Minorant) -> float:
        """Bound min R(A) + ⟨G, A⟩ = λ·logdet(I + RᵀGR/λ) from below. It is −∞ if that is.

        Each eigenvalue is first lowered by its rounding error.
        """
        order, distortion = len(linear.scatter), 0.0
        G, noise = linear.scatter / self.weight, (linear.error + linear.noise) / self.weight
        if not np.isfinite(G).all():
            return -math.inf
        noise = noise + np.zeros(order)
        if self.spectrum is not None:
            root, distortion = self.spectrum.root, self.spectrum.distortion
            # The products' own rounding is at most 1 + d/8 times the noise.
            noise = (2 + order / 8) * (np.sqrt(noise) @ np.abs(root)) ** 2
            G = root.T @ G @ root
        # Scaled to a diagonal near 1, a feature of huge entries blurs no other. It is exact.
        scale = 2.0 ** np.floor(np.log2(np.maximum(G.diagonal(), 1.0)) / 2)
        # Exactly, RᵀA₀⁻¹R ⪰ (1 − η)I and logdet A₀ ≥ logdet RRᵀ + d·log(1 − η).
        scaled = G / np.outer(scale, scale) + np.diag((scale**-2 - 1) - distortion * scale**-2)
        values = np.linalg.eigvalsh(scaled)
        size = max(np.abs(values).max(), float(np.max(1 - scale**-2)))
        lowered = values - (noise @ scale**-2 + EPS * (4 * order + 16) * size)
        if not lowered[0] * (1 + 2 * EPS) > -1:
            return -math.inf
        logs = np.log1p(lowered - 2 * EPS * np.abs(lowered)) + math.log1p(-distortion)
        terms = np.append(logs, 2 * np.log(scale))
        return self.weight * float(terms.sum() - 32 * EPS * np.abs(terms).sum())

    def minimum_on_diagonal(self, slopes: Array, errors: Array | float) -> float:
        """Do the same for a diagonal A and A₀ = I: λ Σ log(1 + g/λ), each g less its own error."""
        lowered = (slopes - errors) / self.weight
        lowered -= 4 * EPS * (np.abs(slopes) + errors) / self.weight
        if not (np.isfinite(lowered).all() and lowered.min() > -1):
            return -math.inf
        logs = np.log1p(lowered)
        return self.weight * float(math.fsum(logs) - 32 * EPS * np.abs(logs).sum())

    def _enclose(self, point: Metric) -> Enclosure:
        factor, distortion = _factored(point)
        if not distortion < 0.25:
            return Enclosure.between(0.0, math.inf)
        spectrum = self.spectrum
        if spectrum is None and not distortion:
            return enclose_logdet_divergence(factor) * self.weight
        distortion += 0.0 if spectrum is None else spectrum.distortion
        whitener = self.whitener(factor.shape[1])
        return enclose_logdet_divergence(factor, whitener, distortion) * self.weight


def _factored(point: Metric) -> tuple[Array, float]:
    """Return F and η with (1 − η)FᵀF ⪯ A ⪯ (1 + η)FᵀF; η is ∞ unless A ≻ 0 beyond doubt.

    Forming A rounds its small eigenvalues away, so only signed coefficients go through it.
    """
    if point.coef is None:
        return point.vectors, 0.0
    if point.coef.min() >= 0:
        return np.sqrt(point.coef)[:, None] * point.vectors, 0.0
    spectrum = Scatter.of(point.vectors, point.coef).spectrum
    if not spectrum.is_definite:
        return point.vectors, math.inf
    return spectrum.root.T, spectrum.distortion


def logdet(
    weight: float, prior: ArrayLike | None = None, *, metric: "Unknown | None" = None
) -> LogDet:
    """Return λ(tr(A₀⁻¹A) − logdet(A₀⁻¹A) − dim), which keeps A positive definite.

    The `prior` A₀ is positive definite, and by default the identity.
    """
    centre = None if prior is None else symmetric_matrix("logdet()'s prior", prior)
    divergence = LogDet(checked_weight("logdet", weight), centre)
    if divergence.spectrum is not None and not divergence.spectrum.is_definite:
        raise ValueError(
            "logdet()'s prior must be positive definite, but is singular or indefinite"
        )
    return placed(divergence, metric)
