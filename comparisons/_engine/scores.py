"""How good a metric is for classifying, clustering and retrieving."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from certmetric.estimators._voting import vote

if TYPE_CHECKING:
    from certmetric.comparisons._engine.protocol import Part

_QUERIES_PER_BLOCK = 256


def _accuracy(known: "Part", held_out: "Part", k: int, seed: int) -> float:
    """The share of held-out rows that their k nearest known rows label correctly."""
    return float(np.mean(vote(known.X, known.codes, held_out.X, k) == held_out.codes))


def _adjusted_rand_index(known: "Part", held_out: "Part", k: int, seed: int) -> float:
    """How well k-means, with one cluster per class, recovers the held-out rows' classes."""
    from sklearn.cluster import KMeans
    from sklearn.metrics import adjusted_rand_score

    means = KMeans(len(np.unique(held_out.codes)), n_init=10, random_state=seed)
    return float(adjusted_rand_score(held_out.codes, means.fit_predict(held_out.X)))


def _mean_average_precision(known: "Part", held_out: "Part", k: int, seed: int) -> float:
    """Each held-out row ranks the others by distance; those of its class are relevant."""
    from scipy.spatial.distance import cdist
    from sklearn.metrics import label_ranking_average_precision_score

    X, codes = held_out
    queries = np.flatnonzero(np.bincount(codes)[codes] > 1)
    if not len(queries):
        raise ValueError("retrieval needs two held-out rows of one class")
    total = 0.0
    for start in range(0, len(queries), _QUERIES_PER_BLOCK):
        block = queries[start : start + _QUERIES_PER_BLOCK]
        others = block[:, None] != np.arange(len(X))
        relevant = (codes[block, None] == codes)[others].reshape(len(block), -1)
        nearness = -cdist(X[block], X, "sqeuclidean")[others].reshape(len(block), -1)
        total += len(block) * label_ranking_average_precision_score(relevant, nearness)
    return total / len(queries)


class Score(NamedTuple):
    """A score, of which more is better, up to 1, computed from rows in the learned space."""

    title: str
    compute: Callable[["Part", "Part", int, int], float]
    least: float = 0.0


SCORES = {
    "accuracy": Score("accuracy", _accuracy),
    "ari": Score("adjusted Rand index", _adjusted_rand_index, least=-0.5),
    "map": Score("mean average precision", _mean_average_precision),
}
