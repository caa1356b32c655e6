"""A loss applied to distances, with weights: one sum of an objective."""

from dataclasses import dataclass
from typing import NoReturn

import numpy as np
from numpy.typing import ArrayLike

from certmetric._numerics import Array, checks
from certmetric._operators import ClassPairs, Entries
from certmetric._parts import losses, robust, roots, worst_case
from certmetric._parts.distances import Distances
from certmetric._parts.losses import Loss


@dataclass(frozen=True, eq=False, repr=False)
class Term:
    """Σ w·f(z), for the `loss` f and a `weight` that is one number or one for each entry."""

    loss: Loss
    z: Distances
    weight: Array

    def __repr__(self) -> str:
        return f"<{self.loss.name} term of {len(self.z):,} entries>"

    def __neg__(self) -> NoReturn:
        raise ValueError(f"minus {self.loss.name}() is not convex; move the sign inside it")

    def __add__(self, other: object) -> NoReturn:
        raise ValueError(f"put {self.loss.name}() in a list with the other terms; they are added")

    def __mul__(self, other: object) -> NoReturn:
        raise ValueError(f"give {self.loss.name}() its factor as weight=")

    __radd__ = __sub__ = __rsub__ = __add__
    __rmul__ = __mul__


def term(loss: Loss, z: Distances, weight: ArrayLike = 1.0) -> Term:
    """Return Σ w·f(z) for any `Loss` f, such as one of your own.

    Parameters
    ----------
    loss : Loss
    z : distances
        From `distance`, with any numbers added.
    weight : float or array of shape (n_entries,)
        At least 0.
    """
    if not isinstance(loss, Loss):
        raise TypeError(f"loss must be an instance of a subclass of Loss, not {loss!r}")
    _require_distances(loss.name, z)
    numbers = (z.offset, *(s for _, s in z.parts), *(m.matrix.data for m in z.mapped))
    if not all(np.isfinite(x).all() for x in numbers):
        raise ValueError(f"the numbers in {loss.name}()'s distances overflow; rescale them")
    weights = z.per_entry(f"{loss.name}()'s weight", weight)
    if np.any(weights < 0):
        raise ValueError(
            f"{loss.name}() has the weight {weights.min():g}; "
            "weights must be at least 0, or the objective would not be convex"
        )
    return Term(loss, z, weights)


def _require_distances(name: str, z: object) -> None:
    if not isinstance(z, Distances):
        given = "a bare rule" if isinstance(z, ClassPairs) else f"{z!r:.80}"
        raise TypeError(f"{name}() takes distance(pairs), with numbers added, not {given}")


def hinge(z: Distances, weight: ArrayLike = 1.0) -> Term:
    """Return Σ w[z]₊. The `weight` w is a number, or one for each entry."""
    return term(losses.Hinge(), z, weight)


def squared_hinge(z: Distances, weight: ArrayLike = 1.0) -> Term:
    """Return Σ w[z]₊²."""
    return term(losses.SquaredHinge(), z, weight)


def logistic(z: Distances, weight: ArrayLike = 1.0) -> Term:
    """Return Σ w·log(1 + eᶻ)."""
    return term(losses.Logistic(), z, weight)


def squared(z: Distances, weight: ArrayLike = 1.0) -> Term:
    """Return Σ w·z²."""
    return term(losses.Squared(), z, weight)


def linear(z: Distances, weight: ArrayLike = 1.0) -> Term:
    """Return Σ w·z."""
    return term(losses.Linear(), z, weight)


def exponential(z: Distances, weight: ArrayLike = 1.0) -> Term:
    """Return Σ w·eᶻ."""
    return term(robust.Exponential(), z, weight)


def absolute(z: Distances, weight: ArrayLike = 1.0) -> Term:
    """Return Σ w|z|."""
    return term(robust.Absolute(), z, weight)


def huber(z: Distances, weight: ArrayLike = 1.0) -> Term:
    """Return Σ w·h(z), where h is z²/2 within ±1, and else |z| − ½."""
    return term(robust.Huber(), z, weight)


def maximum(z: Distances, weight: ArrayLike = 1.0) -> Term:
    """Return w·max z, for one number w."""
    return _joint(worst_case.Maximum(), z, weight)


def top_k(z: Distances, k: int, weight: ArrayLike = 1.0) -> Term:
    """Return w times the mean of the `k` largest entries, for one number w.

    References
    ----------
    Fan, Lyu, Ying and Hu, "Learning with Average Top-k Loss", NIPS 2017.
    """
    count = checks.count("top_k()'s k", int(k) if isinstance(k, float) and k % 1 == 0 else k)
    return _joint(worst_case.TopK(count), z, weight, count)


def log_sum_exp(z: Distances, weight: ArrayLike = 1.0) -> Term:
    """Return w·log Σ eᶻ, a smooth maximum, for one number w."""
    return _joint(worst_case.LogSumExp(), z, weight)


def _joint(loss: Loss, z: Distances, weight: ArrayLike, least: int = 1) -> Term:
    joint = term(loss, z, weight)
    if len(z) < least:
        raise ValueError(f"{loss.name}() needs at least {least:,} entries, but has {len(z):,}")
    if np.ptp(joint.weight):
        raise ValueError(f"{loss.name}() takes one weight; put each entry's own factor into z")
    return joint


def constraint(z: Distances, weight: ArrayLike = 1.0) -> Term:
    """Return the indicator of z ≤ 0, which no weight changes."""
    return term(robust.Nonpositive(), z)


def slack_divergence(z: Distances, bound: ArrayLike, weight: ArrayLike = 1.0) -> Term:
    """Return Σ w·φ(z/b) over the entries above their `bound` b, for φ(t) = t − log t − 1."""
    _require_distances("slack_divergence", z)
    bounds = z.per_entry("slack_divergence()'s bound", bound)
    if not bounds.all():
        raise ValueError("slack_divergence()'s bound must not be 0")
    whole = term(losses.SlackDivergence(bounds), z, weight)
    if not bounds.ndim or whole.weight.all():
        return whole
    counts = np.broadcast_to(whole.weight > 0, len(z))
    return _weighed(whole, losses.SlackDivergence(bounds[counts]))


def negative_root(z: Distances, weight: ArrayLike = 1.0) -> Term:
    """Return −Σ w√z, which rewards plain distances. Leave out pairs of equal rows."""
    return term(roots.NegativeRoot(), z, weight)


def root_hinge(near: Distances, far: Distances, weight: ArrayLike = 1.0) -> Term:
    """Return Σ w[√[near]₊ − √far]₊², which compares plain distances.

    So a `near` below 0 counts as 0. A `far` below 0 is infeasible, and it must not be always 0.
    """
    weights = term(roots.RootHinge(), near, weight).weight
    if len(term(roots.RootHinge(), far).z) != len(near):
        raise ValueError(f"root_hinge() cannot compare {len(near):,} entries with {len(far):,}")
    both = Distances.of(Entries.join(near.listed(), far.listed()))
    return stacked_root_hinge(both, np.tile(weights, 2) if weights.ndim else weights)


def stacked_root_hinge(z: Distances, weight: ArrayLike) -> Term:
    """Return `root_hinge` of the two halves of `z`, which is how a term holds them."""
    stacked = term(roots.RootHinge(), z, weight)
    weights, half = np.broadcast_to(stacked.weight, len(z)), len(z) // 2
    if not np.array_equal(weights[:half], weights[half:]):
        raise ValueError("root_hinge() needs two halves of entries, with the same weights")
    return stacked if weights.all() else _weighed(stacked, stacked.loss)


def _weighed(whole: Term, loss: Loss) -> Term:
    """Keep the entries of positive weight, with the `loss` that is left for them."""
    weights = np.broadcast_to(whole.weight, len(whole.z))
    kept = np.flatnonzero(weights)
    return Term(loss, whole.z.subset(kept), weights[kept])
