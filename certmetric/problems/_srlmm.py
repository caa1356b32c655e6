"""S-RLMM: RLMM with a loss on unlabelled pairs that is not convex."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from certmetric.problems import _checks
from certmetric.problems._arrays import Indices, frozen
from certmetric.problems._base import Params, Problem
from certmetric.problems._hinge_form import HingeProblem
from certmetric.problems._loss import Loss
from certmetric.problems._points import Metric, Multipliers
from certmetric.problems._rlmm import build_rlmm
from certmetric.problems._rules import UnlabeledPairs
from certmetric.problems._supervision import given_pairs


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SemiSupervisedProblem(Problem):
    """Minimise RLMM + β Σ [b − |1 − d|]₊ over the pairs with an unlabelled end.

    Each such term is the smaller of [b − s(1 − d)]₊ for s = ±1, so fixing the signs gives a convex
    majorant. The term is never negative, so RLMM's bound is a global one.
    """

    supervised: HingeProblem
    unlabeled: Indices

    @property
    def is_convex(self) -> bool:
        """Whether the unlabelled term is absent."""
        return len(self.unlabeled) == 0 or self.params["unlabeled_weight"] == 0

    @property
    def triplets(self) -> Indices:
        return self.supervised.triplets

    def convex_step(self, point: Metric) -> HingeProblem:
        """Return the majorant that touches the objective at `point`: s = sign(1 − d) there."""
        if self.is_convex:
            return self.supervised
        labeled = np.setdiff1d(np.arange(len(self.X)), self.unlabeled)
        signed = UnlabeledPairs(
            members=np.concatenate([self.unlabeled, labeled]),
            n_unlabeled=len(self.unlabeled),
            signs_from=point,
            margin=self.params["margin"],
            weight=self.params["unlabeled_weight"],
        )
        return replace(
            self.supervised, loss=Loss(self.rows, (*self.supervised.loss.families, signed))
        )

    def value(self, point: Metric) -> float:
        return self.convex_step(point).value(point)

    def lower_bound(self, multipliers: Multipliers | None = None) -> float:
        """Return RLMM's bound, for multipliers of `supervised`."""
        return self.supervised.lower_bound(multipliers)

    @cached_property
    def natural_size(self) -> float:
        """That of every convex step."""
        return self.convex_step(self.initial_point()).natural_size


def srlmm(
    X: ArrayLike,
    y: ArrayLike | None = None,
    *,
    reg: float = 1.0,
    triplet_weight: float = 1.0,
    unlabeled_weight: float = 0.01,
    margin: float = 0.5,
    n_neighbors: int | None = None,
    pairs: ArrayLike | None = None,
    pair_labels: ArrayLike | None = None,
    pair_weights: ArrayLike | None = None,
    triplets: ArrayLike | None = None,
) -> SemiSupervisedProblem:
    """Build semi-supervised RLMM (Li, Tian and Tao, 2016). It is not convex.

    Minimise RLMM's objective + β Σ [b − |1 − d|]₊ over the pairs with an unlabelled end.

    Parameters
    ----------
    y : array of shape (n_rows,), optional
        Class labels, with -1, None or NaN for an unlabelled row. Without `y`, the unlabelled
        rows are those in no pair or triplet.
    unlabeled_weight : float
        β.
    X, reg, triplet_weight, margin, n_neighbors, pairs, pair_labels, pair_weights, triplets
        As for `rlmm`.
    """
    data = _checks.data_matrix(X)
    beta = _checks.nonnegative("unlabeled_weight", unlabeled_weight)
    codes = None if y is None else _checks.class_codes(y, len(data), allow_unlabeled=True)
    supervised = build_rlmm(
        data,
        codes,
        given_pairs(pairs, pair_labels, pair_weights, len(data)),
        triplets,
        reg=reg,
        triplet_weight=triplet_weight,
        margin=margin,
        n_neighbors=n_neighbors,
    )
    if codes is None:
        unlabeled = np.setdiff1d(np.arange(len(data)), supervised.loss.listed.index)
    else:
        unlabeled = np.flatnonzero(codes == _checks.UNLABELED)
    return SemiSupervisedProblem(
        method="srlmm",
        params=Params(**supervised.params, unlabeled_weight=beta),
        rows=supervised.rows,
        supervised=supervised,
        unlabeled=frozen(unlabeled),
    )
