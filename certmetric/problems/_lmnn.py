"""LMNN, as the convex problem in A with every impostor."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from certmetric.problems import _checks
from certmetric.problems._arrays import EPS, Array, Indices, frozen
from certmetric.problems._base import Params
from certmetric.problems._families import Family, Listed
from certmetric.problems._hinge_form import LossProblem
from certmetric.problems._hinges import Hinges
from certmetric.problems._loss import Loss
from certmetric.problems._neighbors import NONE, class_neighbors
from certmetric.problems._points import Metric, Multipliers
from certmetric.problems._residuals import careful_residuals
from certmetric.problems._rows import Rows
from certmetric.problems._rules import Impostors
from certmetric.problems._whitening import overlooks_a_feature, split_span


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NeighborProblem(LossProblem):
    """Minimise ⟨C, A⟩ + Σ wₖ[1 + ⟨Gₖ, A⟩]₊ over A ⪰ 0, with C = Σ w·M over the pairs in `pull`.

    The rows' coordinates span C's range, and C is the identity in them up to rounding.

    Where C is singular, stretching its null space costs nothing, and clears every impostor that
    differs from its row there. `groups` numbers the rows that agree in that null space, and
    `escape`, shape (s, d), is a stretch that puts different groups at distance 1 or more. The
    optimum is that of `core`, which has only the hinges within a group.
    """

    pull: Hinges
    groups: Indices
    escape: Array

    @property
    def target_pairs(self) -> Indices:
        """Each row with each of its target neighbours, shape (n_targets, 2)."""
        return self.pull.index[:, :2]

    @cached_property
    def slope(self) -> Array:
        """C in the rows' coordinates, shape (k, k)."""
        return frozen(self.pull.adjoint(self.rows.coords, self.pull.weight))

    @cached_property
    def core(self) -> "NeighborProblem":
        """The problem that solvers work on, and that multipliers belong to."""
        if len(self.escape) == 0:
            return self
        families = tuple(self._within_groups(family) for family in self.loss.families)
        return replace(self, loss=Loss(self.rows, families), escape=self.escape[:0])

    def _within_groups(self, family: Family) -> Family:
        if isinstance(family, Impostors):
            return replace(family, groups=self.groups)
        assert isinstance(family, Listed)
        anchor, _, far = family.hinges.index.T
        return Listed(family.hinges.subset(np.flatnonzero(self.groups[anchor] == self.groups[far])))

    def complete(self, point: Metric) -> Metric:
        """Turn a point of `core` into one of this problem with the same objective."""
        if len(self.escape) == 0:
            return point
        widest = float(self.pull.residuals(self.rows, point).max(initial=0.0))
        return Metric(np.vstack([point.vectors, np.sqrt(2 + 2 * widest) * self.escape]))

    def initial_point(self) -> Metric:
        """Return the multiple of C⁻¹ that puts a row's targets at a mean distance of 1."""
        scale = np.sqrt(self.pull.weight.sum() / max(self.rows.dim, 1))
        return self.complete(self.rows.lift(scale * np.eye(self.rows.dim)))

    def penalty(self, point: Metric) -> float:
        return float(self.pull.weight @ careful_residuals(self.pull, self.rows, point))

    @property
    def natural_size(self) -> float:
        return self.loss.natural_size or 1.0

    def lower_bound(self, multipliers: Multipliers | None = None) -> float:
        """Return Σα / max(1, λ_max(−Q, C)), with Q = Σ αₖGₖ; that scaling makes C + Q ⪰ 0."""
        minorant = self.core.loss.minorant(multipliers)
        if self._overlooks_a_feature:
            return 0.0
        if self.rows.dim == 0:
            return max(minorant.offset, 0.0)
        push = np.linalg.eigvalsh(-minorant.scatter)[-1] + minorant.error
        if self._least_pull <= 0:
            return 0.0
        return max(minorant.offset / max(1.0, push / self._least_pull) * (1 - 4 * EPS), 0.0)

    @cached_property
    def _overlooks_a_feature(self) -> bool:
        return overlooks_a_feature(self.rows)

    @cached_property
    def _least_pull(self) -> float:
        """A lower bound on C's smallest eigenvalue in the coordinates, where it is near 1."""
        mass = self.pull.mass(self.rows, self.pull.weight)
        return float(np.linalg.eigvalsh(self.slope)[0]) - self.rows.rounding * mass


def lmnn(
    X: ArrayLike,
    y: ArrayLike | None = None,
    *,
    n_neighbors: int = 3,
    push_weight: float = 0.5,
    triplets: ArrayLike | None = None,
) -> NeighborProblem:
    """Build large-margin nearest neighbours (Weinberger and Saul, 2009).

    Minimise (1 − μ) Σ d_ij + μ Σ [1 + d_ij − d_il]₊ over A ⪰ 0, where j runs over row i's target
    neighbours and l over every row of another class.

    Parameters
    ----------
    X : array of shape (n_rows, n_features)
        The rows, used as given.
    y : array of shape (n_rows,), optional
        Class labels.
    n_neighbors : int
        A row's targets are this many nearest rows of its class, or all if there are fewer.
    push_weight : float
        μ, strictly between 0 and 1.
    triplets : array of shape (n_triplets, 3), optional
        Row numbers (i, j, l) of further hinges. Each makes j a target of i.
    """
    data = _checks.data_matrix(X)
    n = len(data)
    params = Params(
        n_neighbors=_checks.count("n_neighbors", n_neighbors),
        push_weight=_checks.positive("push_weight", push_weight),
    )
    mu = params["push_weight"]
    if mu >= 1:
        raise ValueError(f"push_weight must be below 1, not {push_weight!r}")
    families: list[Family] = []
    links = []
    if y is not None:
        codes = _checks.class_codes(y, n)
        n_same = min(params["n_neighbors"], int(np.bincount(codes).max()))
        targets = frozen(class_neighbors(data, codes, n_same=n_same, n_other=0).same)
        families.append(
            Impostors(labels=frozen(codes), groups=np.zeros_like(codes), targets=targets, weight=mu)
        )
        links.append(np.column_stack([np.nonzero(targets != NONE)[0], targets[targets != NONE]]))
    if triplets is not None and np.size(triplets):
        index = _checks.row_indices("triplets", triplets, width=3, n_rows=n)
        families.append(Listed(Hinges.of_triplets(index, mu)))
        links.append(index[:, :2])
    if not families:
        raise ValueError("y is None, and no triplets were given")
    pulled = np.unique(np.concatenate(links), axis=0)
    rows, groups, escape = split_span(Rows.of(data), pulled, 1 - mu)
    return NeighborProblem(
        method="lmnn",
        params=params,
        rows=rows,
        loss=Loss(rows, tuple(families)),
        pull=Hinges.of_pairs(pulled, np.ones(len(pulled)), margin=1.0, weight=1 - mu),
        groups=frozen(groups),
        escape=frozen(escape),
    )
