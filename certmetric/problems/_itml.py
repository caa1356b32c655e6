"""ITML: the metric nearest to a prior, in the LogDet divergence, that nearly meets its pairs."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from certmetric.problems import _checks
from certmetric.problems._arrays import EPS, Array, Indices, frozen, symmetric
from certmetric.problems._base import Params, Problem
from certmetric.problems._memory import require_memory
from certmetric.problems._points import Metric, Multipliers
from certmetric.problems._rows import Rows
from certmetric.problems._scatter import Scatter, require_square_memory
from certmetric.problems._supervision import given_pairs
from certmetric.problems._volume import full_rank

_PAIRS_PER_SQUARED_CLASS = 20

# Below this share of the largest squared distance, a pair's rows differ only by rounding.
_NEGLIGIBLE = 1e-28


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

    def value(self, point: Metric) -> float:
        factor = self.restrict(point)
        if len(factor) < self.n_features:
            return math.inf
        eigenvalues = np.linalg.svd(factor, compute_uv=False) ** 2
        ratios = np.sum((self.differences @ point.factor.T) ** 2, axis=1) / self.targets
        slacks = np.where(self.pair_labels * (ratios - 1) > 0, ratios, 1.0)
        if eigenvalues[-1] == 0 or not slacks.all():
            return math.inf
        return float(_divergence(eigenvalues).sum() + self.weights @ _divergence(slacks))

    def repair(self, point: Metric) -> Metric:
        point = super().repair(point)
        factor = full_rank(point.vectors)[0]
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


def _divergence(ratios: Array) -> Array:
    return np.asarray(np.maximum(ratios - 1 - np.log(ratios), 0.0))


def itml(
    X: ArrayLike,
    y: ArrayLike | None = None,
    *,
    slack_weight: float = 1.0,
    n_pairs: int | None = None,
    bounds: ArrayLike | None = None,
    prior: ArrayLike | None = None,
    random_state: int | None = 0,
    pairs: ArrayLike | None = None,
    pair_labels: ArrayLike | None = None,
    pair_weights: ArrayLike | None = None,
) -> DivergenceProblem:
    """Build information-theoretic metric learning (Davis, Kulis, Jain, Sra and Dhillon, 2007).

    Minimise tr(A₀⁻¹A) − logdet(A₀⁻¹A) − dim + γ Σ (ξ/ξ⁰ − log(ξ/ξ⁰) − 1), with d ≤ ξ for similar
    pairs and d ≥ ξ for dissimilar ones. Pairs of identical rows are left out.

    Parameters
    ----------
    y : array of shape (n_rows,), optional
        Class labels, from which pairs are drawn.
    slack_weight : float
        γ.
    n_pairs : int, optional
        How many similar pairs to draw, and how many dissimilar ones; all, if there are fewer.
        By default 20·classes².
    bounds : (float, float), optional
        ξ⁰ for similar and for dissimilar pairs, as *squared* distances. By default, the 5th and
        95th percentiles over the pairs, under the prior.
    prior : array of shape (n_features, n_features), optional
        A₀, symmetric and positive definite. By default the identity.
    random_state : int or None
        The seed for drawing the pairs.
    X, pairs, pair_labels, pair_weights
        As for `rlmm`.
    """
    data = _checks.data_matrix(X)
    params = Params(
        slack_weight=_checks.positive("slack_weight", slack_weight),
        n_pairs=None if n_pairs is None else _checks.count("n_pairs", n_pairs),
    )
    require_square_memory("itml", data.shape[1])
    matrix, root, distortion = _checked_prior(prior, data.shape[1])
    index, signs, weights = given_pairs(pairs, pair_labels, pair_weights, len(data))
    rng = _checks.generator(random_state)
    if y is not None:
        codes = _checks.class_codes(y, len(data))
        members = np.flatnonzero(codes != _checks.UNLABELED)
        drawn = members[_draw_pairs(codes[members], params["n_pairs"], data.shape[1], rng)]
        index = np.vstack([drawn, index])
        signs = np.append(np.where(codes[drawn[:, 0]] == codes[drawn[:, 1]], 1, -1), signs)
        weights = np.append(np.ones(len(drawn)), weights)
    elif len(index) == 0:
        raise ValueError("y is None, and no pairs of positive weight were given")
    distances = np.sum(((data[index[:, 0]] - data[index[:, 1]]) @ root) ** 2, axis=1)
    apart = distances > max(_NEGLIGIBLE * distances.max(), 1e-200)
    return DivergenceProblem(
        method="itml",
        params=params,
        rows=Rows.of(data),
        pairs=frozen(index[apart]),
        pair_labels=frozen(signs[apart].astype(np.int64)),
        weights=frozen(params["slack_weight"] * weights[apart]),
        bounds=_checked_bounds(bounds, distances[apart]),
        prior=frozen(matrix),
        root=frozen(root),
        distortion=distortion,
    )


def _draw_pairs(codes: Indices, count: int | None, dim: int, rng: np.random.Generator) -> Indices:
    """Draw similar, then dissimilar pairs without replacement, and without listing them all."""
    count = count or _PAIRS_PER_SQUARED_CLASS * (int(codes.max()) + 1) ** 2
    n, order = len(codes), np.argsort(codes, kind="stable")
    size = min(2 * count, n * (n - 1) // 2)
    require_memory(64 * size * (dim + 2), f"itml with {size:,} pairs", "lower n_pairs")
    # In class order, a row's later partners of each kind are one run.
    class_end = np.searchsorted(codes[order], codes[order], side="right")
    drawn = []
    for start, stop in ((np.arange(n) + 1, class_end), (class_end, np.full(n, n))):
        ends = np.cumsum(stop - start)
        numbers = rng.choice(ends[-1], size=min(count, ends[-1]), replace=False)
        first = np.searchsorted(ends, numbers, side="right")
        drawn.append(np.column_stack([first, stop[first] - (ends[first] - numbers)]))
    return np.sort(order[np.vstack(drawn)], axis=1)


def _checked_bounds(bounds: ArrayLike | None, distances: Array) -> tuple[float, float]:
    if bounds is None:
        values = np.percentile(distances, [5, 95]) if len(distances) else np.ones(2)
    else:
        values = _checks.finite_array("bounds", bounds, ndim=1)
        if len(values) != 2 or values.min() <= 0:
            raise ValueError(f"bounds must be two positive numbers, not {values[:5].tolist()}")
    return float(values[0]), float(values[1])


def _checked_prior(prior: ArrayLike | None, dim: int) -> tuple[Array, Array, float]:
    if prior is None:
        return np.eye(dim), np.eye(dim), 0.0
    matrix = _checks.data_matrix(prior, "prior", min_rows=1)
    if matrix.shape != (dim, dim):
        raise ValueError(
            f"prior must have shape {(dim, dim)}, as X has {dim} features, not {matrix.shape}"
        )
    scale = np.sqrt(np.abs(matrix.diagonal()))
    if np.any(np.abs(matrix - matrix.T) > 1e-6 * np.outer(scale, scale)):
        raise ValueError("prior must be symmetric")
    matrix = symmetric(matrix)
    spectrum = Scatter(matrix, EPS * scale**2).spectrum
    if not spectrum.is_definite:
        raise ValueError("prior must be positive definite, but is singular or indefinite")
    return matrix, spectrum.root, spectrum.distortion
