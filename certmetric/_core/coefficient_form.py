"""The form of CDML: the metric as a combination of fixed rank-one bases."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from certmetric._core.hinge_form import LossProblem
from certmetric._distances import BasesCone, Metric, Multipliers, enclose_l1, summing_to
from certmetric._numerics import EPS, Array, Enclosure, checks, frozen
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
    def psd_cone(self) -> BasesCone:
        return BasesCone(self.bases)

    @property
    def whitener(self) -> Array:
        return self.psd_cone.whitener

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
        coef = summing_to(values, nonnegative=self.cone == "simplex")
        return Metric(self.bases, self.psd_cone.repair(coef) if self.cone == "psd" else coef)

    def penalty(self, point: Metric) -> Enclosure:
        """The sum with the loss rounds up, so a λ that swamps the loss cannot close the gap."""
        assert point.coef is not None
        return enclose_l1(point.coef, self.reg)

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
