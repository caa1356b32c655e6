"""CDML: the metric as a combination of fixed rank-one bases."""

import math
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from certmetric.problems import _checks
from certmetric.problems._arrays import EPS, Array, Indices, frozen, project_on_simplex
from certmetric.problems._base import Params
from certmetric.problems._families import Family
from certmetric.problems._hinge_form import LossProblem
from certmetric.problems._loss import Loss
from certmetric.problems._points import Metric, Multipliers
from certmetric.problems._rows import Rows
from certmetric.problems._supervision import given_pairs, pair_families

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
        coef = _checks.finite_array("coef", values, ndim=1)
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


def cdml(
    X: ArrayLike,
    y: ArrayLike | None = None,
    *,
    bases: ArrayLike | int | None = None,
    reg: float = 1e-3,
    margin: float = 0.5,
    cone: str = "free",
    random_state: int | None = 0,
    pairs: ArrayLike | None = None,
    pair_labels: ArrayLike | None = None,
    pair_weights: ArrayLike | None = None,
) -> CoefficientProblem:
    """Build coefficient-based distance metric learning (Wang, Li and Tian, 2017).

    Minimise the mean over pairs of [b − y(1 − d)]₊, plus λ‖c‖₁, with A = Σ cᵢuᵢuᵢᵀ and Σc = 1.

    Parameters
    ----------
    X, y, pairs, pair_labels, pair_weights
        As for `rlmm`.
    bases : array of shape (n_bases, n_features) or int, optional
        The uᵢ, or how many to draw from N(0, I). By default 10 per feature, from 50 to 500.
    reg, margin : float
        λ and b.
    cone : {"free", "simplex", "psd"}
        No further constraint (as published; A may be indefinite), c ≥ 0, or A ⪰ 0.
    random_state : int or None
        The seed for drawing the bases.
    """
    data = _checks.data_matrix(X)
    return build_cdml(
        data,
        None if y is None else _checks.class_codes(y, len(data)),
        given_pairs(pairs, pair_labels, pair_weights, len(data)),
        bases=bases,
        reg=reg,
        margin=margin,
        cone=cone,
        random_state=random_state,
    )


def build_cdml(
    X: Array,
    codes: Indices | None,
    given: tuple[Indices, Array, Array],
    *,
    bases: ArrayLike | int | None,
    reg: float,
    margin: float,
    cone: str,
    random_state: int | None,
) -> CoefficientProblem:
    """Build CDML from checked rows and class codes, of which some may be unlabelled."""
    vectors = _base_vectors(bases, X.shape[1], random_state)
    params = Params(
        n_bases=len(vectors),
        reg=_checks.positive("reg", reg),
        margin=_checks.nonnegative("margin", margin),
        cone=_checks.one_of("cone", cone, CONES),
    )
    families: list[Family] = pair_families(codes, given, params["margin"], total_weight=1.0)
    if not families:
        raise ValueError("y is None, and no pairs of positive weight were given")
    rows = Rows.of(X).in_span()
    return CoefficientProblem(
        method="cdml",
        params=params,
        rows=rows,
        loss=Loss(rows, tuple(families)),
        bases=frozen(vectors),
        reg=params["reg"],
        cone=cone,
    )


def _base_vectors(bases: ArrayLike | int | None, n_features: int, seed: int | None) -> Array:
    if bases is None:
        bases = min(max(10 * n_features, 50), 500)
    if isinstance(bases, Integral):
        shape = (_checks.count("bases", bases), n_features)
        return _checks.generator(seed).standard_normal(shape)
    vectors = _checks.data_matrix(bases, "bases", min_rows=1)
    if vectors.shape[1] != n_features:
        raise ValueError(f"bases has {vectors.shape[1]} columns, but X has {n_features}")
    if not vectors.any():
        raise ValueError("bases holds only zeros")
    return vectors
