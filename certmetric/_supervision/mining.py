"""S-CDML's pairs, mined from unlabelled rows in memory that grows with the rows."""

from dataclasses import dataclass

import numpy as np

from certmetric._numerics import Array, Indices, Mask, frozen
from certmetric._supervision.neighbors import nearest_rows, pair_lengths

NEGATIVES_PER_POSITIVE = 10

_BLOCK_ROWS = 64

# A pair at the threshold is not beyond it, whatever rounding says.
_BEYOND = 1 + 1e-9


@dataclass(frozen=True, eq=False)
class MinedPairs:
    """The pairs that S-CDML took from the unlabelled rows.

    Attributes
    ----------
    pairs : ndarray of shape (n_pairs, 2)
        Row numbers in the caller's X. The positive pairs come first.
    labels : ndarray of shape (n_pairs,)
        +1 for mutual nearest neighbours, and −1 for a pair farther apart than `threshold`.
    weights : ndarray of shape (n_pairs,)
        Proportional to 1 / distance, with sum 1.
    maxdist, threshold : float
        The largest distance within a labelled class, and maxdist + ε.
    """

    pairs: Indices
    labels: Indices
    weights: Array
    maxdist: float
    threshold: float


def mine(
    X: Array, unlabeled: Indices, similar: Indices, negative_margin: float, rng: np.random.Generator
) -> MinedPairs:
    """Mine the rows `unlabeled`. The longest of the pairs `similar`, shape (N, 2), sets maxdist.

    Without any such pair, the longest mined positive does.
    """
    # The shuffle is what breaks ties between neighbours by the seed.
    pool = rng.permutation(unlabeled[np.unique(X[unlabeled], axis=0, return_index=True)[1]])
    positives = pool[_mutual_neighbors(X[pool])]
    positives = positives[pair_lengths(X, positives) > 0]
    maxdist = float(pair_lengths(X, similar if len(similar) else positives).max(initial=0.0))
    threshold = maxdist * (1 + negative_margin)
    negatives = pool[_far_pairs(X[pool], threshold, NEGATIVES_PER_POSITIVE * len(positives), rng)]
    negatives = negatives[pair_lengths(X, negatives) > threshold]
    pairs = np.vstack([np.unique(np.sort(kind, axis=1), axis=0) for kind in (positives, negatives)])
    closeness = 1 / pair_lengths(X, pairs)
    return MinedPairs(
        pairs=frozen(pairs),
        labels=frozen(np.repeat([1, -1], [len(positives), len(negatives)])),
        weights=frozen(closeness / closeness.sum()),
        maxdist=maxdist,
        threshold=threshold,
    )


def _mutual_neighbors(points: Array) -> Indices:
    if len(points) < 2:
        return np.empty((0, 2), dtype=np.int64)
    own, nearest = np.arange(len(points)), nearest_rows(points, 1)[:, 0]
    first = np.flatnonzero((nearest[nearest] == own) & (own < nearest))
    return np.column_stack([first, nearest[first]])


def _far_pairs(points: Array, threshold: float, wanted: int, rng: np.random.Generator) -> Indices:
    """Draw min(wanted, all there are) of the pairs beyond `threshold`, uniformly.

    One pass counts them block by block, and a second finds those whose numbers were drawn.
    """
    found = [np.empty((0, 2), dtype=np.int64)]
    if wanted == 0:
        return found[0]
    centred = points - np.median(points, axis=0)
    squares, ones = np.sum(centred**2, axis=1), np.ones(len(points))
    left = np.column_stack([-2 * centred, squares, ones])
    right = np.column_stack([centred, ones, squares])

    def beyond(first: int) -> Mask:
        far = left[first : first + _BLOCK_ROWS] @ right[first:].T > _BEYOND * threshold**2
        far[:, : len(far)] = np.triu(far[:, : len(far)], 1)
        return far

    starts = range(0, len(points), _BLOCK_ROWS)
    ends = np.cumsum([0, *(np.count_nonzero(beyond(first)) for first in starts)])
    drawn = np.sort(rng.choice(ends[-1], size=min(wanted, ends[-1]), replace=False))
    runs = np.split(drawn, np.searchsorted(drawn, ends[1:-1]))
    for first, before, numbers in zip(starts, ends, runs, strict=False):
        if len(numbers):
            cells = np.flatnonzero(beyond(first))[numbers - before]
            found.append(first + np.column_stack(np.divmod(cells, len(points) - first)))
    return np.vstack(found)
