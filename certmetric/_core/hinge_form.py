"""Problems whose data term is a sum of hinges, and the hinge form in A."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from certmetric._core.base import Problem
from certmetric._distances import (
    Hinges,
    Loss,
    Metric,
    Multipliers,
    PairRule,
    enclose_frobenius,
    enclose_inner,
    within_trace,
)
from certmetric._numerics import EPS, Array, Enclosure, Indices, frozen, project_on_simplex


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LossProblem(Problem):
    """Minimise penalty(A) + Σ wₖ[aₖ + ⟨Gₖ, A⟩]₊.

    Attributes
    ----------
    pairs : ndarray of shape (n_pairs, 2)
        Every pair's rows. Formed on request, as are the next two.
    pair_labels : ndarray of shape (n_pairs,)
        +1 for a similar pair and −1 for a dissimilar one.
    triplets : ndarray of shape (n_triplets, 3)
        Rows (i, j, l): i should be nearer to j than to l.
    """

    loss: Loss

    @abstractmethod
    def penalty(self, point: Metric) -> Enclosure:
        """Enclose the objective without its hinges."""

    def enclose(self, point: Metric) -> Enclosure:
        penalty = self.penalty(point)
        return penalty + self.loss.enclose(point, max(penalty.lower - self.constant, 0.0))

    @property
    def natural_size(self) -> float:
        return self.loss.natural_size

    def with_hinges(self, hinges: Hinges) -> Self:
        """Return this problem with other hinges."""
        return replace(self, loss=Loss.of_list(self.rows, hinges))

    @property
    def pairs(self) -> Indices:
        anchor, near, far = self.loss.listed.index[self.loss.listed.is_pair].T
        return frozen(np.column_stack([anchor, near + far - anchor]))

    @property
    def pair_labels(self) -> Indices:
        hinges = self.loss.listed
        anchor, near, far = hinges.index.T
        # For a row paired with itself, only the offset b − y tells the kind.
        similar = np.where(near == far, hinges.offset < self.params.get("margin", 0), far == anchor)
        return frozen(np.where(similar, 1, -1)[hinges.is_pair])

    @cached_property
    def triplets(self) -> Indices:
        families = [f for f in self.loss.families if not isinstance(f, PairRule)]
        if not families:
            return frozen(np.empty((0, 3), dtype=np.int64))
        hinges = Loss(self.rows, tuple(families)).listed
        return frozen(hinges.index[~hinges.is_pair])


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class HingeProblem(LossProblem):
    """Minimise λ‖A − A₀‖²_F + ⟨C, A⟩ + Σ wₖ[aₖ + ⟨Gₖ, A⟩]₊ over A ⪰ 0 with tr A ≤ η.

    λ is `reg` and η is `max_trace`. A₀ (`prior`) and C (`linear`) are symmetric, of shape (d, d),
    and 0 if None; with either of them, the rows' coordinates must be the features themselves.
    """

    reg: float
    prior: Array | None = None
    linear: Array | None = None
    max_trace: float | None = None

    def penalty(self, point: Metric) -> Enclosure:
        square = enclose_frobenius(point, self.reg, self.prior)
        return square if self.linear is None else square + enclose_inner(self.linear, point)

    @property
    def natural_size(self) -> float:
        return self.loss.natural_size + self._prior_cost

    @cached_property
    def _prior_cost(self) -> float:
        return 0.0 if self.prior is None else self.reg * float(np.sum(self.prior**2))

    @cached_property
    def slope(self) -> Array:
        """C − 2λA₀, the penalty's gradient at A = 0, shape (k, k)."""
        slope = np.zeros((self.rows.dim, self.rows.dim))
        if self.linear is not None:
            slope += self.linear
        if self.prior is not None:
            slope -= 2 * self.reg * self.prior
        return frozen(slope)

    def repair(self, point: Metric) -> Metric:
        point = super().repair(point)
        return point if self.max_trace is None else within_trace(point, self.max_trace)

    def lower_bound(self, multipliers: Multipliers | None = None) -> float:
        """Return aᵀα + λ‖A₀‖² − νη − ‖Π(S − νI)‖²/4λ, with S = 2λA₀ − C − Σ αₖGₖ and the best ν.

        Each eigenvalue of S is first raised by the most that rounding can have lowered it.
        """
        minorant = self.loss.minorant(multipliers)
        S = -(self.slope + minorant.scatter)
        size = sum(float(np.linalg.norm(M)) for M in (S, self.slope, self.linear) if M is not None)
        eigenvalues = np.linalg.eigvalsh(S) + (minorant.error + 4 * EPS * (len(S) + 2) * size)
        nu, cap_cost = 0.0, 0.0
        if self.max_trace is not None:
            budget = 2 * self.reg * self.max_trace
            nu = max(0.0, float(eigenvalues[-1] - project_on_simplex(eigenvalues, budget)[-1]))
            cap_cost = nu * self.max_trace
        # Dividing first keeps the squares from underflowing when λ and the weights are tiny.
        excess = np.maximum(eigenvalues - nu, 0.0) / (2 * np.sqrt(self.reg))
        cost = cap_cost + float(excess @ excess)
        gain = self._prior_cost
        return minorant.offset + gain - cost - EPS * (len(S) + 16) * (gain + cost)
