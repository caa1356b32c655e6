"""Sums of outer products that carry a bound on their own rounding error."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from certmetric._numerics import EPS, Array, Enclosure, Indices, frozen, require_memory, symmetric
from certmetric._operators.penalties import enclose_inner
from certmetric._operators.points import Metric

_BLOCK_ROWS = 256


def require_square_memory(method: str, n_features: int) -> None:
    """Refuse a method whose metric has full rank if its d × d matrices cannot fit."""
    require_memory(
        96 * n_features**2,
        f"{method} with {n_features:,} features",
        "reduce the features first, or use rlmm, which works in the span of the rows",
    )


@dataclass(frozen=True, eq=False)
class Scatter:
    """A symmetric `matrix`, shape (d, d), whose entry (i, j) is within √(noiseᵢ·noiseⱼ) of exact.

    That form survives sums and any scaling of the features. `noise`, shape (d,), also covers the
    error of a later eigendecomposition.
    """

    matrix: Array
    noise: Array

    def __post_init__(self) -> None:
        object.__setattr__(self, "matrix", frozen(self.matrix))
        object.__setattr__(self, "noise", frozen(self.noise))

    @classmethod
    def of(cls, vectors: Array, weights: Array, sizes: Array | None = None) -> "Scatter":
        """Return Σ wₖvₖvₖᵀ for `vectors` of shape (N, d) and weights of either sign.

        Each entry of `vectors` may be off by a few eps times that of `sizes`, by default its own.
        """
        count, dim = vectors.shape
        # Summed in √N blocks, N terms have the error of 2√N.
        height = max(64, math.isqrt(count))
        total = np.zeros((dim, dim))
        for first in range(0, count, height):
            block = vectors[first : first + height]
            total += (block.T * weights[first : first + height]) @ block
        length = min(count, height) + count // height + 4 * dim + 16
        mass = np.abs(weights) @ (vectors if sizes is None else sizes) ** 2
        # Below the normal range, a product's error is absolute.
        underflow = (count + length) * math.ulp(0.0) * vectors.any(axis=0)
        return cls(symmetric(total), EPS * length * mass + underflow)

    @classmethod
    def within(cls, X: Array, groups: Indices, weights: Array) -> "Scatter":
        """Return Σ w_g (x − m_g)(x − m_g)ᵀ, for `groups` 0, 1, … with means m_g and weights w_g."""
        # Measured from a member, a row's error is relative to the group's own spread. The mean's
        # error enters only squared, as deviations sum to zero.
        shifted = X - X[np.unique(groups, return_index=True)[1]][groups]
        deviations = shifted - group_means(shifted, groups)[groups]
        sizes = np.sqrt(np.abs(deviations) ** 2 + shifted**2 / 4)
        return cls.of(deviations, weights[groups], sizes)

    @classmethod
    def between(cls, X: Array, groups: Indices, weights: Array) -> "Scatter":
        """Return Σ w_g (m_g − m)(m_g − m)ᵀ, where m is the weighted mean of the means m_g."""
        means = group_means(X - X[0], groups)
        deviations = means - np.average(means, axis=0, weights=weights)
        scatter = cls.of(deviations, weights)
        # A mean of m rows is off by at most m·eps times the mean of their sizes. That error enters
        # each product of two deviations twice, and once squared.
        error = EPS * (np.bincount(groups).max() + len(means) + 4)
        sizes = group_means(np.abs(X - X[0]), groups)
        reach = weights @ (sizes + np.average(sizes, axis=0, weights=weights)) ** 2
        share = np.sqrt(
            np.max((weights @ deviations**2)[reach > 0] / reach[reach > 0], initial=0.0)
        )
        return cls(scatter.matrix, scatter.noise + error * (2 * share + error) * reach)

    def __add__(self, other: "Scatter") -> "Scatter":
        return Scatter(self.matrix + other.matrix, self.noise + other.noise)

    def __mul__(self, factor: float) -> "Scatter":
        return Scatter(factor * self.matrix, abs(factor) * self.noise)

    def shifted(self, shift: float) -> "Scatter":
        """Add shift·I."""
        dim = len(self.noise)
        return self + Scatter(shift * np.eye(dim), np.full(dim, EPS * (4 * dim + 16) * shift / dim))

    def inner(self, point: Metric) -> Enclosure:
        """Enclose ⟨C, A⟩ for the exact C."""
        return enclose_inner(self.matrix, point, self.noise)

    @cached_property
    def spectrum(self) -> "Spectrum":
        """The eigendecomposition after scaling to a unit diagonal."""
        diagonal = self.matrix.diagonal()
        scale = np.sqrt(np.where(diagonal > 0, diagonal, 1.0))
        values, vectors = np.linalg.eigh(self.matrix / np.outer(scale, scale))
        error = float(np.sum(self.noise / scale**2)) + 4 * EPS * (len(scale) + 2) * abs(values[-1])
        return Spectrum(scale, values, vectors, float(error))


@dataclass(frozen=True, eq=False)
class Spectrum:
    """C = S·V·diag(values)·Vᵀ·S with S = diag(scale). Each value is within `error` of exact."""

    scale: Array
    values: Array
    vectors: Array
    error: float

    @property
    def is_definite(self) -> bool:
        """Whether C is positive definite beyond doubt."""
        return bool(self.values[0] > 4 * self.error)

    @property
    def whitener(self) -> Array:
        """W, shape (d, d), with WCWᵀ = I, so that WᵀW = C⁻¹."""
        return np.asarray((self.vectors / np.sqrt(self.values)).T / self.scale)

    @property
    def root(self) -> Array:
        """R = W⁻¹, shape (d, d), with RRᵀ = C."""
        return np.asarray(self.scale[:, None] * self.vectors * np.sqrt(self.values))

    @property
    def distortion(self) -> float:
        """η such that the exact C has (1 − η)I ⪯ WCWᵀ ⪯ (1 + η)I."""
        return self.error / float(self.values[0])


def group_means(X: Array, groups: Indices) -> Array:
    """Return the mean row of each of the `groups` 0, 1, …, shape (n_groups, d)."""
    sums = np.column_stack([np.bincount(groups, weights=column) for column in X.T])
    return np.asarray(sums / np.bincount(groups)[:, None])


def with_ridge(scatter: Scatter, ridge: float, X: Array, name: str) -> tuple[Scatter, float]:
    """Return C + sI, which is positive definite, and s = [−λ_min]₊ + ridge·mean |λ|.

    Where C is 0 but for rounding, the features' mean variance takes the place of mean |λ|.
    """
    values = np.linalg.eigvalsh(scatter.matrix)
    size, doubt = float(np.abs(values).mean()), float(scatter.noise.sum())
    if size <= 1e3 * doubt or size < 1e-200:
        size = float((X - X[0]).var(axis=0).mean())
        size = size if size > 1e-200 else 1.0
    shift = ridge * size + (-float(values[0]) if values[0] < -doubt else 0.0)
    shifted = scatter.shifted(shift)
    if not shifted.spectrum.is_definite:
        raise ValueError(
            f"ridge={ridge:g} is too small: {name} is singular, so there is no optimum"
        )
    return shifted, shift


def affinity_scatters(points: Array, n_neighbors: int) -> tuple[Scatter, Scatter]:
    """Return LFDA's Σ a·δδᵀ and Σ (1 − a)·δδᵀ over the pairs of a class's `points`, shape (n, d).

    The affinity is a = exp(−t) with t = ‖δ‖²/σᵢσⱼ, where σ is a row's distance from its k-th
    nearest. Memory grows with the rows.
    """
    (n, dim), k = points.shape, min(n_neighbors, len(points) - 1)
    blocks = [slice(first, first + _BLOCK_ROWS) for first in range(0, n, _BLOCK_ROWS)]
    reach = np.concatenate([np.partition(cdist(points[b], points), k)[:, k] for b in blocks])
    centred = points - np.sort(points, axis=0)[n // 2]
    sums, masses = np.zeros((2, dim, dim)), np.zeros((2, dim))
    for block in blocks:
        squares, own = cdist(points[block], points, "sqeuclidean"), centred[block]
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            t = np.fmin(squares / reach[block, None] / reach, 1e4)
        near, far = (squares > 0) * np.exp(-t), (squares > 0) * -np.expm1(-t)
        # A relative error in t moves a by t times as much, and 1 − a by no more than itself.
        for kind, (weights, sizes) in enumerate([(near, near * (1 + t)), (far, far)]):
            sums[kind] += own.T @ (weights.sum(axis=1)[:, None] * own - weights @ centred)
            masses[kind] += sizes.sum(axis=1) @ own**2
    error = 2 * EPS * (2 * n + 6 * dim + 32)
    of_near = Scatter(symmetric(sums[0]), error * masses[0])
    return of_near, Scatter(symmetric(sums[1]), error * masses[1])
