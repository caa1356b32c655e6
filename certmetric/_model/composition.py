"""An objective made of parts: a sum of terms, over a domain."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from certmetric._model import formula
from certmetric._model.base import DIVISOR_FLOOR, Params, Problem
from certmetric._model.block import Block, sum_down
from certmetric._model.bound import Bound
from certmetric._model.hinge_sum import HINGES, HingeSum
from certmetric._model.reductions import Whitening
from certmetric._model.restore import restored
from certmetric._model.statement import Duals, Statement, TermData
from certmetric._model.summand import Summand
from certmetric._model.sums import EntrySum, Sum
from certmetric._numerics import EPS, Array, Enclosure, Indices, frozen
from certmetric._operators import (
    Family,
    Hinges,
    Listed,
    Metric,
    Minorant,
    Multipliers,
    PairRule,
)
from certmetric._parts import Absorbed, Bases, Domain, Frobenius, LogDet, Psd, Regulariser, Term

_MOST_MIXES = 40


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Composition(Problem):
    """Minimise Σ `sums` + Σ `regularisers` over the `domain`.

    A constraint is a sum whose loss is an indicator. `further` has a block for each further
    unknown, and `given` the parts before they were fused and bound to rows. `facts` holds what a
    method's builder drew or derived, such as ITML's `bounds`, and is read as attributes. With
    `keeps_rank`, `lbfgs` descends at the rank of its warm start.

    Attributes
    ----------
    terms, constraints : tuple of TermData
        All that a solver needs of each, in the order of ``solution.duals``.
    pairs : ndarray of shape (n_pairs, 2)
        The rows of every pair that the method learns from, or in a composition of your own, that
        has a hinge. Formed on request, as are the next two.
    pair_labels : ndarray of shape (n_pairs,)
        +1 for a similar pair and −1 for a dissimilar one.
    triplets : ndarray of shape (n_triplets, 3)
        Rows (i, j, l) that have a hinge: i should be nearer to j than to l.
    quadruplets : ndarray of shape (n_quadruplets, 4)
        For LSML, rows (a, b, c, e): a should be nearer to b than c is to e.
    """

    sums: tuple[Sum, ...]
    regularisers: tuple[Regulariser, ...]
    domain: Domain
    whitening: Whitening | None = None
    facts: Params = field(default_factory=Params)
    keeps_rank: bool = False
    further: tuple[Block, ...] = ()
    given: tuple[Term | Family | Regulariser, ...] = ()

    # Hidden from type checkers, which would accept any misspelt attribute.
    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name not in vars(self).get("facts", ()):
                raise AttributeError(f"this {vars(self).get('method')} problem has no {name}")
            return self.facts[name]

    @cached_property
    def block(self) -> Block:
        return Block(self.rows, self.regularisers, self.domain)

    @property
    def absorbed(self) -> Absorbed:
        return self.block.absorbed

    @cached_property
    def summands(self) -> tuple[Summand, ...]:
        """Every term, in the order of the multipliers."""
        return (*self.sums, *(term for block in self.blocks for term in block.summands))

    @property
    def blocks(self) -> tuple[Block, ...]:
        return (self.block, *self.further)

    @cached_property
    def limits(self) -> tuple[EntrySum, ...]:
        """The sums that are constraints."""
        return tuple(s for s in self.sums if isinstance(s, EntrySum) and s.is_constraint)

    @cached_property
    def hinges(self) -> HingeSum:
        """The sum of the hinges of pairs and triplets, which may be empty."""
        first = self.sums[HINGES] if self.sums else None
        return first if isinstance(first, HingeSum) else HingeSum(self.rows, ())

    def with_terms(self, sums: Iterable[Sum], *added: Regulariser) -> Self:
        """Return a solver's model of this problem. The `sums` must keep its constraints.

        The blocks get one of the `added` regularisers each.
        """
        own, *further = (
            replace(block, regularisers=(*block.regularisers, *added[block.number :][:1]))
            for block in self.blocks
        )
        model = replace(
            self, sums=tuple(sums), regularisers=own.regularisers, further=tuple(further)
        )
        model.interior.extend(self.interior)
        return model

    def with_families(self, *families: Family) -> Self:
        """Return this problem with other hinges."""
        others = (term for term in self.sums if term is not self.hinges)
        return self.with_terms([HingeSum(self.rows, families), *others])

    def with_hinges(self, hinges: Hinges) -> Self:
        return self.with_families(Listed(hinges))

    @cached_property
    def bound(self) -> Bound:
        is_nonnegative = all(term.is_nonnegative(self.domain) for term in self.summands)
        return Bound(
            self.core.summands, self.block, 0.0 if is_nonnegative else -math.inf, self.further
        )

    @cached_property
    def core(self) -> Self:
        """The problem that solvers work on, and that multipliers belong to."""
        whitening = self.whitening
        if whitening is None or len(whitening.escape) == 0:
            return self
        kept = self.with_families(*map(whitening.within_groups, self.hinges.families))
        span = self.domain.subspace and replace(self.domain.subspace, slack=0.0)
        closed = replace(whitening, escape=whitening.escape[:0])
        return replace(kept, whitening=closed, domain=Psd(subspace=span))

    def complete(self, point: Metric) -> Metric:
        """Turn a point of `core` into one of this problem with the same objective."""
        return point if self.whitening is None else self.whitening.complete(self.rows, point)

    def enclose(self, point: Metric, *, without: Sequence[Summand] = ()) -> Enclosure:
        """The hinges come last, so that their rounding is judged beside all else."""
        terms = [term for term in self.summands if term not in without]
        total = terms.pop().enclose(point) if terms else Enclosure.around(0.0)
        for term in reversed(terms):
            total += term.enclose(point, self._beside(total))
        return total

    def penalty(self, point: Metric) -> Enclosure:
        """Enclose the objective without its `hinges`."""
        return self.enclose(point, without=[self.hinges])

    def _beside(self, others: Enclosure) -> float:
        """Return the size beside which a further term's rounding is judged."""
        floor = DIVISOR_FLOOR * self.natural_size if self._has_offset else 0.0
        return max(others.lower - self.constant, floor)

    def lower_bound(self, multipliers: Multipliers | Sequence[Any] | None = None) -> float:
        if not isinstance(multipliers, Multipliers | None):
            multipliers = self.multipliers_of(multipliers)
        bound, subspace = self.bound(multipliers), self.domain.subspace
        if subspace is None or not subspace.slack:
            return bound
        assert self.whitening is not None
        return self.whitening.with_slack(bound, self.rows, subspace, self.hinges.families)

    def _restored(self, multipliers: Multipliers, point: Metric) -> Iterator[Multipliers]:
        return restored(self.bound, multipliers, point)

    def checked(self, values: ArrayLike) -> Array:
        return self.block.checked(values)

    def objective(
        self, point: ArrayLike | Metric, values: Mapping[str, ArrayLike] | None = None
    ) -> float:
        at = point if isinstance(point, Metric) else self.with_values(self.as_point(point), values)
        return self.enclose(at, without=self.limits).upper

    def as_point(self, values: ArrayLike) -> Metric:
        return self.domain.as_point(self.checked(values))

    def with_values(self, point: Metric, values: Mapping[str, ArrayLike] | None) -> Metric:
        names = [block.name for block in self.further]
        if not isinstance(values or {}, Mapping) or sorted(values or {}) != sorted(names):
            raise ValueError(f"values must be a dict of exactly the further unknowns {names}")
        given = (b.domain.as_point(b.checked((values or {})[b.name])) for b in self.further)
        return Metric.joined([point, *given])

    def values_at(self, point: Metric) -> dict[str, Any]:
        return {b.name: b.domain.value_of(point.part(b.number)) for b in self.further}

    def feasible(self, values: Array, further: Mapping[str, ArrayLike] | None = None) -> Metric:
        given = (b.domain.near(b.checked(further[b.name])) for b in self.further if further)
        return self.adopt(Metric.joined([self.domain.near(values), *given]))

    def adopt(self, point: Metric) -> Metric:
        """Further unknowns that the point lacks start at their centres."""
        parts = [self.domain.adopt(point, self.n_features), *(b.centre() for b in self.further)]
        if len(point.further) == len(self.further):
            parts[1:] = (
                b.domain.adopt(point.part(b.number), b.rows.X.shape[1]) for b in self.further
            )
        return self.repair(Metric.joined(parts))

    def in_domains(self, point: Metric) -> Metric:
        """Repair each block's value, without a look at the constraints."""
        return Metric.joined([block.repair(point.part(block.number)) for block in self.blocks])

    def excess(self, point: Metric) -> Array:
        """Bound the constraints' entries from above. The point meets them if none exceeds 0."""
        return np.concatenate([term.entries.enclose(self.rows, point)[1] for term in self.limits])

    def repair(self, point: Metric) -> Metric:
        """Under constraints, move towards the `interior` point until all of them hold."""
        point = mixed = self.in_domains(point)
        share = 0.0
        for attempt in range(_MOST_MIXES if self.interior else 0):
            if (is_over := ~((excess := self.excess(mixed)) <= 0)).any():
                over, inside = excess[is_over], self._interior_excess[is_over]
                share += 1.001 * 3**attempt * float(np.max(over / (over - inside))) + EPS
            if not is_over.any() or not share < 1:
                return self.interior[0] if is_over.any() else mixed
            mixed = self.in_domains(point.toward(self.interior[0], share))
        return mixed

    @cached_property
    def interior(self) -> list[Metric]:
        """A strictly feasible point, once a solver has found one."""
        return []

    @cached_property
    def _interior_excess(self) -> Array:
        return self.excess(self.interior[0])

    def initial_point(self) -> Metric:
        if self.whitening is not None:
            return self.complete(self.whitening.centre(self.rows))
        centre = Metric.joined([block.centre() for block in self.blocks])
        if centre.coef is not None and self.domain.total is None and self.regularisers:
            # Distances near 1 can take a matrix that the regularisers hold far too large.
            unit = replace(centre, coef=centre.coef * self.n_features / centre.matrix.trace())
            centre = min(centre, unit, key=self.objective)
        return self.repair(centre)

    @property
    def logdets(self) -> list[LogDet]:
        return self.block.logdets

    @cached_property
    def slopes(self) -> list[Array]:
        """For each block, the gradient at 0 of the linear terms and the priors, shape (k, k)."""
        zero = Minorant(0.0, np.zeros((self.rows.dim,) * 2), 0.0)
        total = Minorant.total([zero, *self.bound.fixed])
        further = (total.part(block.number, block.rows.dim) for block in self.further)
        return [frozen(part.scatter) for part in (total, *further)]

    @property
    def slope(self) -> Array:
        return self.slopes[0]

    @cached_property
    def stated(self) -> Statement:
        """The terms and constraints as they were given, and their multipliers in that form."""
        return Statement(self)

    @property
    def terms(self) -> tuple[TermData, ...]:
        return self.stated.terms

    @property
    def constraints(self) -> tuple[TermData, ...]:
        return self.stated.constraints

    def duals_of(self, multipliers: Multipliers | None) -> Duals:
        return self.stated.duals(multipliers or Multipliers())

    def multipliers_of(self, duals: Sequence[Any]) -> Multipliers:
        return self.stated.multipliers(duals)

    @property
    def strong_convexity(self) -> float:
        return sum_down(piece.weight for piece in self.block.of_kind(Frobenius))

    @property
    def _has_offset(self) -> bool:
        return any(block.logdets for block in self.blocks)

    @cached_property
    def _is_signed(self) -> bool:
        return not all(term.is_nonnegative(self.domain, exactly=False) for term in self.summands)

    @property
    def constant(self) -> float:
        return self.bound.constant

    @cached_property
    def natural_size(self) -> float:
        """The sum of the terms' natural sizes.

        With a LogDet divergence it is at most λ·d: the size of whichever term gives way first.
        """
        if self.whitening is not None:
            return self.hinges.natural_size or 1.0
        size = sum(term.natural_size for term in self.summands)
        most = sum(piece.weight for b in self.blocks for piece in b.logdets) * self.n_features
        return min(size or 1.0, most) if most else size

    def _formula(self) -> formula.Formula:
        lines = [line for term in self.summands if term not in self.limits for line in term.lines()]
        further = [formula.of_domain(block.domain, block.name) for block in self.further]
        further += (line for term in self.limits for line in term.lines())
        return formula.Formula(lines, formula.of_domain(self.domain), tuple(further))

    @property
    def on_bases(self) -> Bases:
        """The domain, where points are coefficients."""
        if not isinstance(self.domain, Bases):
            raise AttributeError(f"this {self.method} problem has no bases")
        return self.domain

    @property
    def bases(self) -> Array:
        """The uᵢ, shape (n_bases, n_features), where points are coefficients."""
        return self.on_bases.vectors

    @property
    def cone(self) -> str:
        return self.on_bases.cone

    @property
    def prior(self) -> Array | None:
        """The first regulariser's A₀. It is None if that is 0, or if no regulariser has one."""
        pieces = (piece for piece in self.regularisers if isinstance(piece, Frobenius | LogDet))
        first = next(pieces, None)
        if isinstance(first, LogDet) and first.prior is None:
            return frozen(np.eye(self.n_features))
        return None if first is None else first.prior

    @property
    def pairs(self) -> Indices:
        if "pairs" in self.facts:
            return np.asarray(self.facts["pairs"])
        anchor, near, far = self.hinges.listed.index[self.hinges.listed.is_pair].T
        return frozen(np.column_stack([anchor, near + far - anchor]))

    @property
    def pair_labels(self) -> Indices:
        if "pair_labels" in self.facts:
            return np.asarray(self.facts["pair_labels"])
        hinges = self.hinges.listed
        anchor, near, far = hinges.index.T
        # For a row paired with itself, only the offset b − y tells the kind.
        similar = np.where(near == far, hinges.offset < self.params.get("margin", 0), far == anchor)
        return frozen(np.where(similar, 1, -1)[hinges.is_pair])

    @cached_property
    def triplets(self) -> Indices:
        families = [f for f in self.hinges.families if not isinstance(f, PairRule)]
        hinges = HingeSum(self.rows, tuple(families)).listed
        return frozen(hinges.index[~hinges.is_pair])


def bases_of(problem: Problem) -> Bases | None:
    """Return the problem's domain if its points are coefficients."""
    domain = problem.domain if isinstance(problem, Composition) else None
    return domain if isinstance(domain, Bases) else None
