"""The form of DCA: leading generalised eigenvectors, as a convex problem."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from certmetric._model.base import Problem
from certmetric._model.formula import Formula, Line
from certmetric._numerics import EPS, Array, Enclosure, Indices, frozen, positive_factor, symmetric
from certmetric._operators import (
    Metric,
    Multipliers,
    Scatter,
    Spectrum,
    require_square_memory,
)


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

    def enclose(self, point: Metric) -> Enclosure:
        """The upper end holds for a feasible point within rounding of `point`, too.

        No float meets ⟨C_w, A⟩ = r exactly. Scaled down by (1 + η)³, a repaired point meets both
        constraints with ≤. What it then lacks is PSD, so adding it costs only as much as rounding
        has left C_b indefinite.
        """
        gain, distortion = self.between.inner(point), self.within.spectrum.distortion
        values, error = self._contrasts
        filling = 8 * distortion * self.n_components * max(error - values[0], 0.0)
        least = gain.lower / (1 + distortion) ** 3 if gain.lower > 0 else gain.lower
        return Enclosure.between(-gain.upper, filling - least)

    @cached_property
    def contrast(self) -> Array:
        """C_b in the coordinates where C_w = I, shape (d, d)."""
        whitener = self.within.spectrum.whitener
        return frozen(symmetric(whitener @ self.between.matrix @ whitener.T))

    def repair(self, point: Metric) -> Metric:
        point = super().repair(point)
        spectrum = self._spectrum_for(point)
        whitened = point.vectors @ spectrum.root
        values, vectors = np.linalg.eigh(whitened.T @ whitened)
        # The allowances at both ends cover a point that is this far out.
        slack = spectrum.distortion
        if values[-1] <= 1 + slack and abs(values.sum() / self.n_components - 1) <= slack:
            return point
        values = _project_on_capped_simplex(values, self.n_components)
        return Metric((np.sqrt(values) * vectors).T[values > 0][::-1] @ spectrum.whitener)

    def _spectrum_for(self, point: Metric) -> Spectrum:
        """Return C_w's eigendecomposition on a subspace that holds `point`."""
        return self.within.spectrum

    def _formula(self) -> Formula:
        limits = f"0 ⪯ A ⪯ inv(C_w), ⟨C_w, A⟩ = {self.n_components}"
        return Formula([Line("−⟨C_b, A⟩")], Line(limits))

    def initial_point(self) -> Metric:
        whitener = self.within.spectrum.whitener
        return Metric(np.sqrt(self.n_components / len(whitener)) * whitener)

    def lower_bound(self, multipliers: Multipliers | None = None) -> float:
        """Return −rν − Σ [e − ν]₊ at its best ν, which is minus the sum of the r largest e.

        It needs no multipliers. The generalised eigenvalues e are first raised by their rounding
        error.
        """
        values, error = self._contrasts
        largest = np.maximum(values[-self.n_components :] + error, 0.0)
        return -float(largest.sum()) / (1 - 3 * self.within.spectrum.distortion)

    @cached_property
    def _contrasts(self) -> tuple[Array, float]:
        """Return the eigenvalues of `contrast` in rising order, and their error."""
        spectrum = self.within.spectrum
        values = np.asarray(np.linalg.eigvalsh(self.contrast), dtype=np.float64)
        error = float(np.sum(self.between.noise / spectrum.scale**2) / spectrum.values[0])
        return values, error + 4 * EPS * (self.n_features + 2) * float(np.abs(values).max())

    @property
    def _has_offset(self) -> bool:
        return True

    @property
    def natural_size(self) -> float:
        """tr(C_w⁻¹C_w): the objective is in units of the spread within chunklets."""
        return float(self.n_features)


@dataclass(frozen=True, eq=False)
class SpanScatter:
    """C = Q(S − sI)Qᵀ + sI, for the scatter S `inside` an orthonormal `basis` Q, shape (d, k).

    C − sI is a product BᵀB, and rounding the rows' coordinates moves B by at most `drift` in the
    2-norm. The weights of its pairs have the relative error `weight_error`.
    """

    inside: Scatter
    basis: Array
    shift: float
    drift: float
    weight_error: float

    @property
    def matrix(self) -> Array:
        """C, shape (d, d). Only files need it."""
        d, k = self.basis.shape
        require_square_memory("a scatter matrix", d)
        # From a factor, it stays PSD even in a constant column.
        factor = positive_factor(self.inside.matrix - self.shift * np.eye(k)) @ self.basis.T
        return symmetric(factor.T @ factor) + self.shift * np.eye(d)

    @cached_property
    def eigen(self) -> tuple[Array, Array]:
        """The eigenvalues and eigenvectors of S."""
        return np.linalg.eigh(self.inside.matrix)

    @cached_property
    def spectrum(self) -> Spectrum:
        """The k eigenvectors in the span. All others share the lowest eigenvalue, which is s."""
        (values, vectors), (d, k) = self.eigen, self.basis.shape
        error = self.inside.noise.sum() + 4 * EPS * (k + 2) * values[-1]
        # Whitened, B moves by drift/√s, and a product with the eigenvectors is off by as much.
        moved = 2 * self.drift / np.sqrt(self.shift)
        error += abs(values[0]) * (moved * (2 + moved) + 2 * self.weight_error)
        return Spectrum(np.ones(d), values, self.basis @ vectors, float(error))

    def inner(self, point: Metric) -> Enclosure:
        """Enclose ⟨C, A⟩ for the exact C, if s = 0."""
        coords = point.vectors @ self.basis
        sizes = np.ones(len(coords)) if point.coef is None else np.abs(point.coef)
        most = max(self.inside.inner(Metric(coords, sizes)).upper, 0.0)
        # The rows' coordinates and the point's are both rounded.
        moved = 2 * self.drift * np.sqrt(sizes @ np.sum(point.vectors**2, axis=1))
        error = (np.sqrt(most) + moved) ** 2 * self.weight_error
        error += moved * (2 * np.sqrt(most) + moved)
        return self.inside.inner(Metric(coords, point.coef)) + Enclosure.around(0.0, float(error))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class WideDiscriminantProblem(DiscriminantProblem):
    """The same problem with no d × d array. It relies on C_b being 0 outside the rows' span."""

    between: SpanScatter  # type: ignore[assignment]
    within: SpanScatter  # type: ignore[assignment]

    @cached_property
    def contrast(self) -> Array:
        """C_b in the span's coordinates where C_w = I, shape (k, k)."""
        values, vectors = self.within.eigen
        whitener = (vectors / np.sqrt(values)).T
        return frozen(symmetric(whitener @ self.between.inside.matrix @ whitener.T))

    @cached_property
    def _contrasts(self) -> tuple[Array, float]:
        values = np.asarray(np.linalg.eigvalsh(self.contrast), dtype=np.float64)
        largest, lowest = np.abs(values).max(), self.within.spectrum.values[0]
        between = self.between
        error = between.inside.noise.sum() / lowest + 4 * EPS * (len(values) + 2) * largest
        # The eigenvalues are squared singular values of the whitened B, which Weyl's bound covers.
        root, moved = np.sqrt(largest + error), between.drift / np.sqrt(lowest)
        error += moved * (2 * root + moved) + between.weight_error * (root + moved) ** 2
        return values, float(error)

    def _spectrum_for(self, point: Metric) -> Spectrum:
        own = self.within.spectrum
        outside = np.linalg.qr(np.hstack([own.vectors, point.vectors.T]))[0][:, len(own.values) :]
        values = np.append(np.full(outside.shape[1], own.values[0]), own.values)
        return replace(own, values=values, vectors=np.hstack([outside, own.vectors]))


def _project_on_capped_simplex(values: Array, total: int) -> Array:
    """Return the nearest point with entries in [0, 1] that sum to `total`."""
    # The level lies within 1 of the total-th largest value, so only that neighbourhood matters.
    values = np.clip(values - np.sort(values)[-total], -1.0, 1.0)
    levels = np.unique(np.concatenate([values, values - 1]))
    sums = np.array([np.clip(values - level, 0, 1).sum() for level in levels])
    return np.asarray(np.clip(values - np.interp(-total, -sums, levels), 0, 1))
