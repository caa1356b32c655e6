"""The form of CDML: the metric as a combination of fixed rank-one bases."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from certmetric._core.hinge_form import LossProblem
from certmetric._distances import Metric, Multipliers
from certmetric._numerics import EPS, Array, checks, frozen, project_on_simplex
from certmetric._supervision import (
    MinedPairs,
)

CONES = ("free", "simplex", "psd")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CoefficientProblem(LossProblem):
    """Minimise Σ wₖ[aₖ + ⟨Gₖ, A⟩]₊ + λ‖c‖₁ with A = Σ cᵢuᵢuᵢᵀ and Σc = 1.

    `bases` holds the uᵢ, shape (B, d). The `cone` adds c ≥ 0 ("simplex") or A ⪰ 0 ("psd").
    """

    bases: Array
    reg: float
    cone: str

    @property
    def constant(self) -> float:
        return self.reg

    @cached_property
    def directions(self) -> Array:
        """The bases in the rows' coordinates, shape (B, k)."""
        return self.bases if self.rows.basis is None else frozen(self.bases @ self.rows.basis)

    @cached_property
    def whitener(self) -> Array:
        """T, shape (d, s), such that Q = bases·T has orthonormal columns that span the bases'.

        A ⪰ 0 is the same as Qᵀdiag(c)Q ⪰ 0, and uniform c gives I/B there.
        """
        _, values, right = np.linalg.svd(self.bases, full_matrices=False)
        keep = values > max(self.bases.shape) * EPS * values[0]
        return frozen(np.asarray(right[keep].T / values[keep]))

    def checked(self, values: ArrayLike) -> Array:
        coef = checks.finite_array("coef", values, ndim=1)
        if len(coef) != len(self.bases):
            raise ValueError(
                f"coef must have one entry per base, {len(self.bases)}, not {len(coef)}"
            )
        return coef

    def as_point(self, values: ArrayLike) -> Metric:
        return Metric(self.bases, self.checked(values))

    def adopt(self, point: Metric) -> Metric:
        if point.coef is None:
            raise ValueError("it has no coefficients")
        return self.feasible(self.checked(point.coef))

    def initial_point(self) -> Metric:
        return self.feasible(np.full(len(self.bases), 1 / len(self.bases)))

    def repair(self, point: Metric) -> Metric:
        assert point.coef is not None
        return self.feasible(point.coef)

    def feasible(self, values: Array) -> Metric:
        n_bases = len(self.bases)
        coef = values.copy()
        excess = math.fsum(coef) - 1
        if self.cone == "simplex" and (coef.min() < 0 or abs(excess) > 1e-9):
            coef = project_on_simplex(coef)
        elif abs(excess) > 1e-9:
            coef -= excess / n_bases
        if self.cone == "psd" and coef.min() < 0:
            spanning = self.bases @ self.whitener
            lowest = np.linalg.eigvalsh((spanning.T * coef) @ spanning)[0]
            if lowest < 0:
                # Mix in the share of uniform c that lifts the lowest eigenvalue to 0.
                coef = (coef - lowest) / (1 - n_bases * lowest)
        # The largest entry takes what rounding left, so that no small one changes sign.
        coef[np.argmax(coef)] -= math.fsum(coef) - 1
        return Metric(self.bases, coef)

    def penalty(self, point: Metric) -> float:
        assert point.coef is not None
        total, negative = math.fsum(point.coef), -math.fsum(np.minimum(point.coef, 0.0))
        # A sum that is 1 to the last bit counts as 1, or a large λ would magnify that bit.
        if abs(total - 1) <= EPS * max(1.0, np.abs(point.coef).max()):
            total = 1.0
        return self.reg * (total + 2 * negative)

    def value(self, point: Metric) -> float:
        """Round the sum up, so that a λ which swamps the loss cannot close the gap."""
        penalty, loss = self.penalty(point), self.loss.value(point)
        total = penalty + loss
        return math.nextafter(total, math.inf) if total - penalty < loss else total

    def lower_bound(self, multipliers: Multipliers | None = None) -> float:
        """Return λ + t(aᵀα + min v), with vᵢ = uᵢᵀ(Σ αₖGₖ − Z)uᵢ.

        On the simplex t = 1. Otherwise t ≤ 1 scales α and Z until max v − min v ≤ 2λ.
        """
        offset, lowest, highest = self._dual_range(multipliers)
        gain = offset + lowest - 4 * EPS * (abs(offset) + abs(lowest))
        if self.cone != "simplex" and highest - lowest > 2 * self.reg * (1 - 4 * EPS):
            gain *= 2 * self.reg * (1 - 8 * EPS) / (highest - lowest)
        if not gain > 0:
            return self.reg
        return max(self.reg, math.nextafter(self.reg + gain, 0.0))

    def _dual_range(self, multipliers: Multipliers | None) -> tuple[float, float, float]:
        """Return aᵀα, min v and max v, each at the worse end of its rounding error."""
        minorant = self.loss.minorant(multipliers)
        v = np.einsum("ij,ij->i", self.directions @ minorant.scatter, self.directions)
        lengths = np.einsum("ij,ij->i", self.bases, self.bases)
        error = minorant.error * lengths
        if self.cone == "psd" and multipliers is not None and multipliers.cone is not None:
            R = np.nan_to_num(multipliers.cone, nan=0.0, posinf=0.0, neginf=0.0)
            images = self.bases @ R.T
            v -= np.einsum("ij,ij->i", images, images)
            reach = np.einsum("ij,ij->i", np.abs(images), np.abs(self.bases) @ np.abs(R).T)
            error += EPS * (self.n_features + len(R) + 2) * reach
        return minorant.offset, float(np.min(v - error)), float(np.max(v + error))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MinedProblem(CoefficientProblem):
    """CDML whose last hinges are the `mined` pairs, with their weights times β."""

    mined: MinedPairs
