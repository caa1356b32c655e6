"""The form of LMNN: hinges and a linear pull, with no regulariser."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from certmetric._core.hinge_form import LossProblem
from certmetric._distances import (
    Family,
    Hinges,
    Impostors,
    Listed,
    Loss,
    Metric,
    Multipliers,
    enclose_sum,
    hinge_range,
    linear_range,
    overlooks_a_feature,
)
from certmetric._numerics import EPS, Array, Enclosure, Indices, frozen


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

    def penalty(self, point: Metric) -> Enclosure:
        terms = hinge_range if point.coef is None else linear_range
        return enclose_sum(self.pull, self.rows, point, terms)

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
