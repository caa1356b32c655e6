"""How good a metric is for predicting, clustering and retrieving."""

import math
import re
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, label_ranking_average_precision_score, r2_score
from sklearn.utils import gen_batches

from certmetric._numerics import Mask, checks
from certmetric.estimators import nearest, vote

_QUERIES_PER_BLOCK = 256
_RANKS_PER_BLOCK = 2**21
# Prefixes of a score for queries of held-out classes: among those classes, and among all.
UNSEEN, AMONG_ALL = "unseen ", "unseen-among-all "


class Part(NamedTuple):
    """Prepared rows, shape (m, d), and their classes or numeric targets."""

    X: Any
    codes: NDArray[Any]

    def rows(self, chosen: slice | Mask) -> "Part":
        return Part(self.X[chosen], self.codes[chosen])


def _accuracy(known: Part, held_out: Part, k: int, seed: int) -> float:
    """The share of held-out rows that their k nearest known rows label correctly."""
    return float(np.mean(vote(known.X, known.codes, held_out.X, k) == held_out.codes))


def _r2(known: Part, held_out: Part, k: int, seed: int) -> float:
    """R² of the mean target of each held-out row's k nearest known rows."""
    predicted = known.codes[nearest(known.X, held_out.X, k)[1]].mean(axis=1)
    return float(r2_score(held_out.codes, predicted))


def _adjusted_rand_index(known: Part, held_out: Part, k: int, seed: int) -> float:
    """How well k-means, with one cluster per class, recovers the held-out rows' classes."""
    means = KMeans(len(np.unique(held_out.codes)), n_init=10, random_state=seed)
    return float(adjusted_rand_score(held_out.codes, means.fit_predict(held_out.X)))


def _mean_average_precision(known: Part, held_out: Part, k: int, seed: int) -> float:
    """Each held-out row ranks the others by distance; those of its class are relevant."""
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


def _hits(known: Part, queries: Part, depth: int) -> Mask:
    """Tell which of each query's nearest known rows are of its class."""
    return np.asarray(known.codes[nearest(known.X, queries.X, depth)[1]] == queries.codes[:, None])


def _answerable(known: Part, held_out: Part) -> Part:
    """Leave out the queries whose class has no known row: no metric could find them one."""
    kept = np.isin(held_out.codes, known.codes)
    if not kept.any():
        raise ValueError("retrieval needs a held-out row of a class that the training rows have")
    return held_out.rows(kept)


def _map_at_r(known: Part, held_out: Part, k: int, seed: int) -> float:
    """The mean of Σ_{r ≤ R} precision(r)·hit(r) / R, with R the known rows of a query's class."""
    queries = _answerable(known, held_out)
    sizes = np.bincount(known.codes)[queries.codes]
    total = 0.0
    for block in gen_batches(len(sizes), max(1, _RANKS_PER_BLOCK // int(sizes.max()))):
        size = sizes[block]
        ranks = np.arange(1, size.max() + 1)
        hits = _hits(known, queries.rows(block), len(ranks))
        hits &= ranks <= size[:, None]
        total += float(np.sum((hits * hits.cumsum(axis=1) / ranks).sum(axis=1) / size))
    return total / len(sizes)


def _recall(depth: int | None, known: Part, held_out: Part, k: int, seed: int) -> float:
    """The share of queries with a row of their class among their nearest known rows."""
    return float(_hits(known, _answerable(known, held_out), depth or k).any(axis=1).mean())


class Score(NamedTuple):
    """A score, of which more is better, up to 1, computed from rows in the learned space."""

    title: str
    heading: str
    compute: Callable[[Part, Part, int, int], float]
    least: float = 0.0


SCORES = {
    "accuracy": Score("accuracy", "accuracy %", _accuracy),
    "r2": Score("R²", "R² × 100", _r2, least=-math.inf),
    "ari": Score("adjusted Rand index", "ARI × 100", _adjusted_rand_index, least=-0.5),
    "map": Score("mean average precision", "mAP %", _mean_average_precision),
    "map@r": Score("MAP@R", "MAP@R %", _map_at_r),
    "recall@k": Score("recall@k", "recall@k %", partial(_recall, None)),
}


def is_search(name: str) -> bool:
    """Tell whether the score is one of queries that search a corpus."""
    return "@" in name


def score_named(name: str) -> Score:
    """Return one of `SCORES`, or recall at a given number of rows, such as "recall@10"."""
    for group in (UNSEEN, AMONG_ALL):
        if isinstance(name, str) and name.startswith(group):
            score = score_named(name.removeprefix(group))
            return score._replace(title=group + score.title, heading=group + score.heading)
    if isinstance(name, str) and (found := re.fullmatch(r"recall@([1-9][0-9]{0,8})", name)):
        return Score(name, f"{name} %", partial(_recall, int(found[1])))
    return SCORES[checks.one_of("scores", name, SCORES)]
