"""Draws a few similar and dissimilar pairs from the labels, without listing them all."""

import numpy as np
from numpy.typing import ArrayLike

from certmetric._numerics import Array, Indices, Mask, checks, require_memory

_PAIRS_PER_SQUARED_CLASS = 20


def with_drawn_pairs(
    X: Array,
    y: ArrayLike | None,
    given: tuple[Indices, Array, Array],
    count: int | None,
    rng: np.random.Generator,
) -> tuple[Indices, Array, Array]:
    """Put the pairs drawn from `y`, with weight 1, before the `given` rows, signs and weights."""
    index, signs, weights = given
    if y is None:
        if len(index) == 0:
            raise ValueError("y is None, and no pairs of positive weight were given")
        return given
    similar, dissimilar = draw_pairs(X, y, count, rng)
    own = np.repeat([1.0, -1.0], [len(similar), len(dissimilar)])
    return (
        np.vstack([similar, dissimilar, index]),
        np.append(own, signs),
        np.append(abs(own), weights),
    )


def draw_pairs(
    X: Array, y: ArrayLike, count: int | None, rng: np.random.Generator
) -> tuple[Indices, Indices]:
    """Draw `count` similar and as many dissimilar pairs, without replacement and in random order.

    The default count is 20·classes². Of a kind that has fewer pairs, all are drawn.
    """
    labels = checks.class_codes(y, len(X))
    members = np.flatnonzero(labels != checks.UNLABELED)
    order = members[np.argsort(labels[members], kind="stable")]
    codes, n = labels[order], len(order)
    count = count or _PAIRS_PER_SQUARED_CLASS * (int(codes.max()) + 1) ** 2
    size = min(2 * count, n * (n - 1) // 2)
    require_memory(64 * size * (X.shape[1] + 2), f"drawing {size:,} pairs", "lower n_pairs")
    # In class order, a row's later partners of each kind are one run.
    class_end = np.searchsorted(codes, codes, side="right")
    drawn = []
    for start, stop in ((np.arange(n) + 1, class_end), (class_end, np.full(n, n))):
        ends = np.cumsum(stop - start)
        numbers = rng.choice(ends[-1], size=min(count, ends[-1]), replace=False)
        first = np.searchsorted(ends, numbers, side="right")
        second = stop[first] - (ends[first] - numbers)
        drawn.append(np.sort(order[np.column_stack([first, second])], axis=1))
    return drawn[0], drawn[1]


def are_apart(X: Array, pairs: Indices) -> Mask:
    """Tell which pairs join rows that differ, by enough for the square not to underflow."""
    return np.asarray(np.abs(X[pairs[:, 0]] - X[pairs[:, 1]]).max(axis=1) > 1e-100)
