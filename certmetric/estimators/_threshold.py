"""Chooses the distance below which a pair counts as a match."""

import numpy as np

from certmetric._numerics import Array, checks

STRATEGIES = ("accuracy", "f_beta", "max_tpr", "max_tnr")


def best_threshold(
    distances: Array,
    signs: Array,
    weights: Array | None = None,
    *,
    strategy: str = "accuracy",
    min_rate: float | None = None,
    beta: float = 1.0,
) -> float:
    """Try every cut of the sorted `distances`, and return the middle of the best one's interval."""
    checks.one_of("strategy", strategy, STRATEGIES)
    if len(np.unique(signs)) < 2:
        raise ValueError("a threshold needs both similar and dissimilar pairs")
    levels, level = np.unique(distances, return_inverse=True)
    weights = np.ones(len(signs)) if weights is None else weights
    # Entry c is the weight accepted by a cut after the c smallest distances.
    true, false = (
        np.append(0.0, np.cumsum(np.bincount(level, weights * kind, len(levels))))
        for kind in (signs > 0, signs < 0)
    )
    merit = _merit(true, false, strategy, min_rate, beta)
    below_all = levels[0] / 2 if levels[0] > 0 else -np.finfo(np.float64).tiny
    middles = np.minimum((levels[:-1] + levels[1:]) / 2, np.nextafter(levels[1:], 0))
    above_all = levels[-1] * (1 + 1e-9)  # so that rounding cannot reject the farthest pair
    return float(np.concatenate([[below_all], middles, [above_all]])[np.argmax(merit)])


def _merit(true: Array, false: Array, strategy: str, min_rate: float | None, beta: float) -> Array:
    if strategy == "accuracy":
        return true - false
    if strategy == "f_beta":
        return np.asarray(true / (true + false + checks.positive("beta", beta) ** 2 * true[-1]))
    floor = checks.nonnegative("min_rate", min_rate)
    if floor > 1:
        raise ValueError(f"min_rate must lie between 0 and 1, not {min_rate!r}")
    tpr, tnr = true / true[-1], (false[-1] - false) / false[-1]
    wanted, limited = (tpr, tnr) if strategy == "max_tpr" else (tnr, tpr)
    best = wanted[limited >= floor].max()
    # Among the cuts that tie on the wanted rate, the other rate decides.
    return np.where((wanted == best) & (limited >= floor), limited, -1.0)
