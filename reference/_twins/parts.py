"""The twins of the built-in losses and regularisers, keyed by class."""

from collections.abc import Callable
from typing import Any

import cvxpy as cp
import numpy as np

from certmetric import _parts as t
from certmetric._numerics import Array, Indices
from certmetric._operators import Choices, ClassChoices, PairChoices

# An expression, with the constraints on any variables of its own.
Twin = tuple[cp.Expression, list[cp.Constraint]]


def _slack_divergence(loss: t.SlackDivergence, z: cp.Expression) -> Twin:
    """The slack ξ = b·t is at least z, and costs t − log t − 1."""
    ratio = cp.Variable(z.shape)
    return ratio - cp.log(ratio) - 1, [z <= cp.multiply(loss.bound, ratio)]


def _root_hinge(loss: t.RootHinge, z: cp.Expression) -> Twin:
    """It is the least p + u − 2√(pu) over p above the first half of z and u below the second."""
    count = z.shape[0] // 2
    p, u, mean = cp.Variable(count), cp.Variable(count), cp.Variable(count)
    half = (p + u) / 2 - mean
    is_geometric = cp.SOC(p + u, cp.vstack([2 * mean, p - u]))
    return cp.hstack([half, half]), [p >= z[:count], u <= z[count:], is_geometric]


def _targets(choices: Choices) -> tuple[Array, Indices]:
    """Return t for all pairs of rows, shape (n, n), and the candidates."""
    if isinstance(choices, PairChoices):
        targets = np.zeros((max(choices.pairs.max(), choices.candidates.max()) + 1,) * 2)
        np.add.at(targets, tuple(choices.pairs.T), choices.targets)
        return targets, choices.candidates
    assert isinstance(choices, ClassChoices)
    codes = choices.codes
    mates = (codes[:, None] == codes) & (codes >= 0) & ~np.eye(len(codes), dtype=bool)
    shares = mates / np.maximum(mates.sum(axis=1, keepdims=True), 1)
    return choices.weight * shares, np.flatnonzero(codes >= 0)


def softmax_pairs(choices: Choices) -> Indices:
    """List each row that has a target with every other candidate."""
    targets, candidates = _targets(choices)
    anchors = np.flatnonzero(targets.any(axis=1))
    return np.array([(i, k) for i in anchors for k in candidates if k != i])


def _softmax(loss: t.CrossEntropy, z: cp.Expression) -> Twin:
    """Return each anchor's Σ t·d + w·log Σ exp(−d), for the distances z of `softmax_pairs`."""
    anchor, other = softmax_pairs(loss.choices).T
    targets = _targets(loss.choices)[0][anchor, other]
    groups = [slice(*np.searchsorted(anchor, [i, i + 1])) for i in np.unique(anchor)]
    costs = [targets[g] @ z[g] + targets[g].sum() * cp.log_sum_exp(-z[g]) for g in groups]
    return cp.hstack(costs), []


def _logdet(regulariser: t.LogDet, A: cp.Expression) -> cp.Expression:
    prior = np.eye(A.shape[0]) if regulariser.prior is None else regulariser.prior
    linear = cp.sum(cp.multiply(np.linalg.inv(prior), A))
    return regulariser.weight * (linear - cp.log_det(A) + np.linalg.slogdet(prior)[1] - len(prior))


def _l1(regulariser: t.L1, A: cp.Expression) -> cp.Expression:
    counted = A if regulariser.diagonal else A - cp.diag(cp.diag(A))
    return regulariser.weight * cp.sum(cp.abs(counted))


_LOSSES: dict[type, Callable[[Any, cp.Expression], Twin]] = {
    t.Hinge: lambda loss, z: (cp.pos(z), []),
    t.SquaredHinge: lambda loss, z: (cp.square(cp.pos(z)), []),
    t.Logistic: lambda loss, z: (cp.logistic(z), []),
    t.Squared: lambda loss, z: (cp.square(z), []),
    t.Linear: lambda loss, z: (z, []),
    t.SlackDivergence: _slack_divergence,
    t.CrossEntropy: _softmax,
    t.NegativeRoot: lambda loss, z: (-cp.sqrt(z), []),
    t.RootHinge: _root_hinge,
    t.Exponential: lambda loss, z: (cp.exp(z), []),
    t.Absolute: lambda loss, z: (cp.abs(z), []),
    t.Huber: lambda loss, z: (cp.huber(z) / 2, []),
    # A function of all entries gives each an equal share.
    t.Maximum: lambda loss, z: (cp.max(z) / z.size, []),
    t.TopK: lambda loss, z: (cp.sum_largest(z, loss.k) / (loss.k * z.size), []),
    t.LogSumExp: lambda loss, z: (cp.log_sum_exp(z) / z.size, []),
}

_REGULARISERS: dict[type, Callable[[Any, cp.Expression], cp.Expression]] = {
    t.Frobenius: lambda r, A: r.weight * cp.sum_squares(A if r.prior is None else A - r.prior),
    t.Trace: lambda r, A: r.weight * cp.trace(A),
    t.Inner: lambda r, A: cp.sum(cp.multiply(r.matrix, A)),
    t.L1: _l1,
    t.GroupL1: lambda r, A: r.weight * cp.sum(cp.norm(A, 2, axis=1)),
    t.LogDet: _logdet,
}


def loss_twin(loss: t.Loss, z: cp.Expression) -> Twin:
    """Return f(z), entry by entry."""
    if type(loss) in _LOSSES:
        return _LOSSES[type(loss)](loss, z)
    return _convex(loss.name, loss.twin, z), []


def regulariser_twin(regulariser: t.Regulariser, A: cp.Expression) -> cp.Expression:
    if type(regulariser) in _REGULARISERS:
        return _REGULARISERS[type(regulariser)](regulariser, A)
    return _convex(regulariser.name, regulariser.twin, A)


def _convex(
    name: str, twin: Callable[[cp.Expression], cp.Expression], x: cp.Expression
) -> cp.Expression:
    try:
        expression = twin(x)
    except NotImplementedError as error:
        raise ValueError(str(error)) from None
    if not expression.is_convex():
        raise ValueError(f"{name}'s twin is not convex by CVXPY's rules")
    return expression
