"""Weighted triplets from each row's neighbourhood, for LocalRLMM."""

import numpy as np
from scipy.special import expit

from certmetric._numerics import Array, Indices
from certmetric._operators import Hinges
from certmetric._supervision.neighbor_search import NONE
from certmetric._supervision.neighbors import class_neighbors

# The neighbour distance is the mean squared distance to this many nearest rows of the class.
_NEAREST = 3
# Where most rows have duplicates it would be 0, so it is at least this share of the overall mean.
_LEAST_SHARE = 1e-4
_IMPOSTORS_PER_TARGET = 1.5
# In neighbour distances: how fast a neighbour's weight falls, and how far a row may be lost.
_FALLOFF = 0.8
_TOLERANCE = 0.5
# About this many triplets are kept for each row, or this many in all if that is more.
_PER_ROW = 10
_AT_LEAST = 6000


def neighbor_distance(Z: Array, distances: Array) -> float:
    """Return the mean of the finite squared `distances` between rows of Z, kept above 0."""
    finite = distances[np.isfinite(distances)]
    overall = 2.0 * float(Z.var(axis=0).sum())
    if not overall > 1e-100:
        return 1.0
    return max(float(finite.mean()), _LEAST_SHARE * overall) if len(finite) else overall


def nearest_in_class(Z: Array, codes: Indices) -> Array:
    """Return the squared distances from each row to the nearest few of its class, in no order."""
    found = class_neighbors(Z, codes, n_same=_NEAREST, n_other=0)
    return _distances(Z, found.same)[np.argsort(codes, kind="stable")]


def local_triplets(Z: Array, codes: Indices, n_targets: int, rng: np.random.Generator) -> Hinges:
    """Join each row i to its nearest rows j of the same class and l of others, in Z.

    The weight is rᵢ·pᵢⱼ·qᵢₗ. p and q sum to 1 and fall with distance. rᵢ falls from 1 to 0 as the
    nearest l comes closer than the nearest j: such a row is likely noise, and the cheapest way
    to lower its hinges would be to collapse the metric.
    """
    sizes = np.bincount(codes)
    found = class_neighbors(
        Z,
        codes,
        n_same=min(n_targets, int(sizes.max())),
        n_other=min(round(_IMPOSTORS_PER_TARGET * n_targets), len(Z) - int(sizes.min())),
    )
    near, far = _distances(Z, found.same), _distances(Z, found.other)
    unit = neighbor_distance(Z, near[:, :_NEAREST])
    # The only member of a class is its own target, and so just keeps the others away.
    alone = np.flatnonzero(found.same[:, 0] == NONE)
    found.same[alone, 0], near[alone, 0] = alone, 0.0
    trust = expit(1 + (far[:, 0] - near[:, 0]) / (_TOLERANCE * unit))
    targets, impostors = trust[:, None] * _shares(near / unit), _shares(far / unit)
    # A light triplet is kept with a chance in proportion to its weight, and made heavier for it.
    floor = float(trust.sum()) / max(_PER_ROW * len(Z), _AT_LEAST)
    parts = []
    for rank in range(targets.shape[1]):
        weights = targets[:, rank, None] * impostors
        anchor, column = np.nonzero(floor * rng.random(weights.shape) < weights)
        index = np.column_stack([anchor, found.same[anchor, rank], found.other[anchor, column]])
        parts.append(Hinges.of_triplets(index, np.maximum(weights[anchor, column], floor)))
    return Hinges.join(parts)


def _distances(Z: Array, neighbors: Indices) -> Array:
    """Return the squared distance to each of `neighbors`, shape (n, k), and ∞ to `NONE`."""
    squares = ((Z - Z.take(column, axis=0)) ** 2 for column in neighbors.T)
    distances = np.column_stack([square.sum(axis=1) for square in squares])
    return np.where(neighbors == NONE, np.inf, distances)


def _shares(distances: Array) -> Array:
    """Return weights that sum to 1 along each row, and fall exponentially from the first."""
    weights = np.exp((distances[:, :1] - distances) / _FALLOFF)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))
