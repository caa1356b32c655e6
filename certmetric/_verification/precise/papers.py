"""The papers' objectives from the labels, to hold each preset's terms against.

Each takes the case, A, the coefficients and the distances. It takes from the builder only what
was drawn, mined or chosen.
"""

from collections.abc import Callable
from itertools import combinations
from typing import Any

import numpy as np

from certmetric._verification.precise.digits import Number, Numbers, log_det, mp, precise, whitened


def _hinge(case: Any, sign: int, distance: Number) -> Number:
    return max(case.problem.params["margin"] - sign * (1 - distance), 0)


def _pairs(case: Any, d: Numbers) -> list[Number]:
    y, pairs = case.y, combinations(np.flatnonzero(case.y >= 0), 2)
    return [_hinge(case, 1 if y[i] == y[j] else -1, d[i, j]) for i, j in pairs]


def _mean(values: list[Number]) -> Number:
    return mp.fsum(values) / len(values)


def rlmm(case: Any, A: Numbers, coef: Any, d: Numbers) -> Number:
    p, triplets = case.problem.params, case.problem.triplets
    total = p["reg"] * np.sum(A * A) + mp.fsum(_pairs(case, d))
    total += p["triplet_weight"] * mp.fsum(max(1 + d[i, j] - d[i, k], 0) for i, j, k in triplets)
    unlabeled = (pair for pair in combinations(range(len(d)), 2) if case.y[list(pair)].min() < 0)
    tents = mp.fsum(max(p["margin"] - abs(1 - d[pair]), 0) for pair in unlabeled)
    return total + p.get("unlabeled_weight", 0) * tents


def rdml(case: Any, A: Numbers, coef: Any, d: Numbers) -> Number:
    return np.sum(A * A) / 2 + case.problem.params["loss_weight"] * _mean(_pairs(case, d))


def cdml(case: Any, A: Numbers, coef: Any, d: Numbers) -> Number:
    total = case.problem.params["reg"] * mp.fsum(precise(np.abs(coef))) + _mean(_pairs(case, d))
    if beta := case.problem.params.get("unlabeled_weight"):
        mined = case.problem.mined
        terms = zip(precise(mined.weights), mined.labels.tolist(), mined.pairs, strict=True)
        total += beta * mp.fsum(w * _hinge(case, sign, d[i, j]) for w, sign, (i, j) in terms)
    return total


def lmnn(case: Any, A: Numbers, coef: Any, d: Numbers) -> Number:
    mu, y = mp.mpf(case.problem.params["push_weight"]), case.y
    targets = case.problem.whitening.pairs
    pushes = (max(1 + d[i, j] - far, 0) for i, j in targets for far in d[i, y != y[i]])
    return (1 - mu) * mp.fsum(d[i, j] for i, j in targets) + mu * mp.fsum(pushes)


def itml(case: Any, A: Numbers, coef: Any, d: Numbers) -> Number:
    problem = case.problem
    B, (near, far) = whitened(A, precise(problem.prior)), problem.bounds
    terms = zip(problem.pairs, problem.pair_labels, strict=True)
    slacks = [max(d[i, j] / near, 1) if y > 0 else min(d[i, j] / far, 1) for (i, j), y in terms]
    spent = mp.fsum(slacks) - mp.log(mp.fprod(slacks)) - len(slacks)
    return np.trace(B) - log_det(B) - len(B) + problem.params["slack_weight"] * spent


PAPERS: dict[str, Callable[..., Number]] = {
    "rlmm": rlmm,
    "srlmm": rlmm,
    "rdml": rdml,
    "cdml": cdml,
    "scdml": cdml,
    "lmnn": lmnn,
    "itml": itml,
}
