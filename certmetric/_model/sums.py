"""A loss summed over a problem's rows: its value, and the minorant that multipliers give it."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import sparse

from certmetric._model import formula
from certmetric._model.summand import Listing, Room, Summand
from certmetric._numerics import EPS, Array, Enclosure, Mask
from certmetric._operators import (
    Dual,
    Entries,
    Floats,
    Hinges,
    Metric,
    Minorant,
    Rows,
    Slopes,
    enclose_sum,
    weighted_sum,
)
from certmetric._parts import Distances, Domain, Loss, Nonpositive, Term

# Less room than this might be only the rounding of a slope.
_LEAST_ROOM = 1e-9


class Affine(NamedTuple):
    """A sum's entries z = `offset` + Σ W·⟨G, A⟩, over the `parts` (block, W, hinges with those G).

    Each entry has a `weight`, and a `share` of it that sets the scale of its multiplier.
    """

    parts: list[tuple[int, sparse.csr_array | None, Hinges]]
    offset: Array
    weight: Array
    share: Array


@dataclass(frozen=True, eq=False)
class Sum(Summand):
    """Σ wₖf(zₖ), for the `loss` f. Its multipliers are α = w·u, for slopes u of f.

    Its natural size is Σ w·max(|a|, 1), for the offsets a.
    """

    rows: Rows
    loss: Loss

    has_single_precision: ClassVar[bool] = False
    # Whether its entries are more than plain distances under A.
    is_mapped: ClassVar[bool] = False

    @property
    @abstractmethod
    def term(self) -> Term:
        """The term that this sum stands for."""

    @abstractmethod
    def affine(self) -> Affine:
        """List the entries, for a solver that keeps state for each."""

    @property
    def is_swept(self) -> bool:
        """Whether such a solver should get samples in its place."""
        return False

    def draw(self, count: int, rng: np.random.Generator) -> "Sum":
        """Return a sample that is curved like this sum, of about `count` entries if it can vary."""
        return self

    @abstractmethod
    def explicit(self, dual: Dual | None) -> Array:
        """Return the multipliers that `dual` stands for, one for each entry of `term`."""

    @property
    def name(self) -> str:
        return self.loss.name

    @property
    def has_dual(self) -> bool:
        return not self.loss._is_linear

    @property
    def is_constraint(self) -> bool:
        return type(self.loss) is Nonpositive

    @property
    def is_opaque(self) -> bool:
        return self.loss._is_opaque

    def linear_part(self, *, by_feature: bool = False) -> Minorant | None:
        return None if self.has_dual else self.minorant(None, by_feature=by_feature)

    def value_and_gradient(self, point: Metric, matrix: Floats) -> tuple[float, Floats]:
        """Return both for a solver, with no bound on their rounding.

        `matrix` is the point in the rows' coordinates, shape (k, k), as the gradient is. A sum that
        `has_single_precision` works in that matrix's precision.
        """
        tangent = self.minorant(Slopes(point))
        return tangent.offset + float(np.vdot(tangent.scatter, matrix)), tangent.scatter

    def room(self, dual: Dual | None) -> Room | None:
        """With u ± h in dom f*, f(z) ≥ uz + h|z| − max f*(u ± h)."""
        listing = self.listing(dual) if self.loss.elementwise else None
        if listing is None:
            return None
        loss, entries, weight, u, _ = listing
        reach = np.maximum(np.abs(u), 1.0)
        half = np.minimum(u - loss.admit(u - reach), loss.admit(u + reach) - u) / 2
        half = np.where(half > _LEAST_ROOM * reach, half, 0.0)
        low, high = u - half, u + half
        here, there = loss.conjugate(u), np.maximum(loss.conjugate(low), loss.conjugate(high))
        widths = weight * np.minimum(u - low, high - u) * (1 - 4 * EPS)
        rises = weight * (there - here + 48 * EPS * (np.abs(there) + np.abs(here)))
        cost = np.sum(widths * np.abs(entries.offset) + np.maximum(rises, 0.0), where=half > 0)
        return Room(entries, widths, float(cost) * (1 + EPS * (len(u) + 8)))

    def lines(self) -> list[formula.Line]:
        return [formula.of_term(self.term)]

    def is_nonnegative(self, domain: Domain, *, exactly: bool = True) -> bool:
        if self.has_dual or not domain.is_psd:
            return self.loss.nonnegative
        z = self.term.z
        return all(np.all(x >= 0) for x in (z.offset, *(scale for _, scale in z.parts)))

    @property
    def is_finite_inside(self) -> bool:
        """Whether the signs keep z in f's domain at every positive definite A."""
        z = self.term.z
        low, high = self.loss._domain(z.offset.size)
        numbers = (z.offset, *(scale for _, scale in z.parts))
        return all(np.all((low <= x) & (x <= high)) for x in numbers)


def slopes_at(loss: Loss, z: Array, width: float) -> Array:
    """Return the slopes of f at z; or with a `width`, those of its Moreau envelope."""
    return (z - loss.prox(z, np.full_like(z, width))) / width if width else loss.subgradient(z)


def intercept(loss: Loss, slope: Array, offset: Array | float, weight: Array | float) -> float:
    """Return Σ w(u·a − f*(u)), rounded down."""
    gains, costs = weight * slope * offset, weight * loss.conjugate(slope)
    total = float(np.sum(gains - costs) - 48 * EPS * np.sum(np.abs(gains) + np.abs(costs)))
    return total if math.isfinite(total) else -math.inf


@dataclass(frozen=True, eq=False)
class EntrySum(Sum):
    """A sum over `entries`, with a `weight` above 0 for each."""

    entries: Any
    weight: Array

    @property
    def size(self) -> int:
        return len(self.entries)

    @cached_property
    def natural_size(self) -> float:
        sizes = self.weight * np.maximum(np.abs(self.entries.offset), 1.0)
        # A loss whose slopes sum to 1 is of the size of one entry.
        is_joint = self.loss._groups(self.size) is not None
        return 0.0 if self.is_constraint else float(sizes.mean() if is_joint else sizes.sum())

    def affine(self) -> Affine:
        is_joint = self.is_constraint or self.loss._groups(self.size) is not None
        share = self.weight / self.size if is_joint else self.weight
        return Affine(self._parts(), self.entries.offset, np.array(self.weight), share)

    def _parts(self) -> list[tuple[int, sparse.csr_array | None, Hinges]]:
        W, hinges = self.entries.factored()
        return [(0, W, hinges)]

    def enclose(self, point: Metric, beside: float = 0.0) -> Enclosure:
        return weighted_sum(self.weight, *self.loss.range(*self.entries.enclose(self.rows, point)))

    def admitted(self, dual: Dual | None) -> Array:
        """Return the slopes u, shape (N,)."""
        if not self.has_dual:
            dual = None
        if isinstance(dual, Slopes):
            slope = slopes_at(self.loss, self.entries.at(self.rows, dual.anchor), dual.width)
        elif dual is not None and dual.shape != self.weight.shape:
            raise ValueError(f"multipliers must have {self.size} entries, not shape {dual.shape}")
        else:
            slope = np.zeros(self.size) if dual is None else dual / self.weight
        return self.loss.admit(np.nan_to_num(slope, posinf=0.0, neginf=0.0))

    def explicit(self, dual: Dual | None) -> Array:
        return self.weight * self.admitted(dual)

    def minorant(self, dual: Dual | None, *, by_feature: bool = False) -> Minorant:
        slope, offset = self.admitted(dual), self.entries.offset
        doubt = self.loss._slope_error(slope) * self.weight
        linear: Minorant = self.entries.adjoint(
            self.rows, self.weight * slope, by_feature=by_feature, doubt=doubt
        )
        lost = 2 * float(doubt @ np.abs(offset))
        return linear._replace(offset=intercept(self.loss, slope, offset, self.weight) - lost)


@dataclass(frozen=True, eq=False)
class ListedSum(EntrySum):
    """Its entries are distances under A, each of which belongs to one of them."""

    entries: Entries

    @property
    def term(self) -> Term:
        return Term(self.loss, Distances.of(self.entries), self.weight)

    def enclose(self, point: Metric, beside: float = 0.0) -> Enclosure:
        # A loss may be infinite below 0, where rounding must not take a sum of distances.
        floor = np.where(point.is_psd & self._only_adds, 0.0, -np.inf)

        def terms(low: Array, high: Array) -> tuple[Array, Array]:
            return self.loss.range(np.maximum(low, floor), high)

        if self._as_hinges is not None:
            return enclose_sum(self._as_hinges, self.rows, point, terms, beside)
        return weighted_sum(self.weight, *terms(*self.entries.enclose(self.rows, point)))

    @cached_property
    def _only_adds(self) -> Mask:
        return np.asarray((self.entries.offset >= 0) & np.all(self.entries.scale >= 0, axis=0))

    @cached_property
    def _as_hinges(self) -> Hinges | None:
        return self.entries.as_hinges(self.weight)

    def value_and_gradient(self, point: Metric, matrix: Floats) -> tuple[float, Floats]:
        z = self.entries.at(self.rows, point)
        shares = self.entries.scale * (self.weight * self.loss.subgradient(z))
        gradient = self.entries.distances.quick_adjoint(self.rows.coords, shares.ravel())
        return float(self.weight @ self.loss.value(z)), gradient

    def listing(self, dual: Dual | None, point: Metric | None = None) -> Listing | None:
        return Listing(self.loss, self.entries, self.weight, self.admitted(dual), np.asarray)
