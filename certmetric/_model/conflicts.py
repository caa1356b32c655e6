"""Proves that no point meets a composition's constraints and keeps its losses finite.

For entries that must have z = a + Kx ≤ 0, the certificate is u ≥ 0 with Kᵀu in the dual cone and
aᵀu > 0. It is sought in floating point, and checked in rational arithmetic.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from certmetric._model.block import Block
from certmetric._model.composition import Composition
from certmetric._model.cones import MOST_FEATURES, MOST_WORK, Cone, descend, work
from certmetric._numerics import Array, Exact, Indices, Mask, onto_null_space
from certmetric._parts import Distances, Mapped, Nonpositive, Term, Unknown

# These keep Kᵀu inside the cone, clear of rounding. With 0, it is made exactly 0 instead.
_MARGINS = (1e-3, 1e-6, 0.0)
_MOST_PRUNINGS = 200


class InfeasibleError(ValueError):
    """It is proven that no point of the domain meets the constraints and keeps the losses finite.

    Attributes
    ----------
    entries : tuple of (int or str, int)
        Those that conflict: the number of a constraint, or the name of a loss, and a place in it.
    certificate : tuple of Fraction
        A weight u for each. With each constraint as z ≤ 0, Σ u·z > 0 on the whole domain.
    constraints : tuple of int
        The numbers of the constraints among them.
    pairs : ndarray of shape (n_pairs, 2)
        The rows of their distances.
    """

    def __init__(
        self,
        message: str,
        entries: Sequence[tuple[int | str, int]] = (),
        certificate: Sequence[Fraction] = (),
        pairs: ArrayLike = (),
    ) -> None:
        super().__init__(message)
        self.entries, self.certificate = tuple(entries), tuple(certificate)
        self.constraints = tuple(sorted({own for own, _ in entries if isinstance(own, int)}))
        self.pairs = np.reshape(pairs, (-1, 2))


def constraint_numbers(problem: Composition) -> list[int]:
    """Return the number that the user gave each of the `limits`, which leave out empty ones."""
    given = (p for p in problem.given if isinstance(p, Term) and type(p.loss) is Nonpositive)
    return [number for number, term in enumerate(given) if len(term.z)]


def require_feasible(problem: Composition) -> None:
    """Raise InfeasibleError if a certificate is found."""
    numbers = dict(zip(problem.limits, constraint_numbers(problem), strict=False))
    lists, is_open, names = [], list[bool](), list[tuple[int | str, int]]()
    room = MOST_WORK * (problem.n_features <= MOST_FEATURES)
    for part in problem.sums:
        if part is problem.hinges or work(part, problem.blocks) > room:
            continue
        # A loss's domain ends at 0 or nowhere, so the offsets do not round.
        side, place = np.nonzero(np.isfinite(part.loss._domain(part.size)))
        if len(place):
            room -= work(part, problem.blocks)
            lists.append(part.term.z.subset(place) * (2.0 * side - 1))
            is_open += np.isinf(part.loss.value(np.zeros(part.size)))[place].tolist()
            names += [(numbers.get(part, part.name), k) for k in place.tolist()]  # type: ignore[call-overload]
    if not names:
        return
    system = _System.of(problem.blocks, lists, np.array(is_open))
    if found := system.pruned():
        given = found.used[found.used < len(names)]
        both = zip(system.cones, problem.blocks, strict=True)
        pairs = [cone.subset(given).pairs for cone, b in both if not b.domain.limits]
        weights = found.u.integers[: len(given)] * found.u.unit
        raise _error([names[k] for k in given], weights, np.unique(np.vstack(pairs), axis=0))


def _error(
    entries: list[tuple[int | str, int]], weights: Sequence[Fraction], pairs: Indices
) -> InfeasibleError:
    owners = dict.fromkeys(own for own, _ in entries)
    faults = " or ".join(
        f"constraints[{own}] fails" if isinstance(own, int) else f"{own}() is infinite"
        for own in owners
    )
    listing = ", ".join(f"({i}, {j})" for i, j in pairs[:8])
    listing += f" and {len(pairs) - 8:,} more" * (len(pairs) > 8)
    cause = f", because of the pairs {listing}" * (len(pairs) > 0)
    return InfeasibleError(
        f"the problem is infeasible: {faults} at every point of the domain{cause}. Look for equal "
        "rows, widen a limit, or make it a loss such as hinge()",
        entries,
        weights,
        pairs,
    )


class _Conflict(NamedTuple):
    """The entries `used`, in order, and their weights `u`."""

    used: Indices
    u: Exact


@dataclass(frozen=True, eq=False)
class _System:
    """z = `offset` + Σ Kx over the `cones`, with z ≤ 0, or z < 0 where it `is_open`.

    The entries past those of `is_open` are the domains' own limits.
    """

    cones: list[Cone]
    offset: Array
    is_open: Mask

    @classmethod
    def of(cls, blocks: Sequence[Block], lists: list[Distances], is_open: Mask) -> "_System":
        lists = lists + [z for block in blocks for z in _limits(block)]
        cones = [_with_unit_rows(Cone.of(block, lists)) for block in blocks]
        return cls(
            cones, np.concatenate([np.broadcast_to(z.offset, len(z)) for z in lists]), is_open
        )

    def pruned(self) -> _Conflict | None:
        """Find a conflict. Then leave out ever fewer entries at a time, the lightest first."""
        count, needed = len(self.is_open), list[int]()
        limits, found = np.arange(count, len(self.offset)), self._alone()
        found, step = found or self._search(np.arange(len(self.offset))), count
        for _ in range(_MOST_PRUNINGS if found else 0):
            assert found is not None
            order = found.used[np.argsort(found.u.integers)]
            spare = order[(order < count) & ~np.isin(order, needed)]
            if not len(spare):
                break
            step = max(min(step, len(spare) // 2), 1)
            rest = np.setdiff1d(found.used, spare[:step])
            if rest.min(initial=count) < count and (
                fewer := self._search(np.union1d(rest, limits))
            ):
                found = fewer
            elif step == 1:
                needed.append(spare[0])
            else:
                step //= 2
        return found

    def _alone(self) -> _Conflict | None:
        """Try the first entry that is too large already and can only rise."""
        signed, mass = np.sum([cone.traces for cone in self.cones], axis=0)[:, : len(self.is_open)]
        offset = self.offset[: len(self.is_open)]
        is_over = (offset > 0) | (self.is_open & (offset == 0))
        first = np.flatnonzero(is_over & (signed == mass))[:1]
        return self._checked(first, np.ones(1), is_zero=False) if len(first) else None

    def _search(self, among: Indices) -> _Conflict | None:
        """Minimise the squared distance of Kᵀu from the cone, plus [1 − aᵀu]₊²."""
        cones = [cone.subset(among) for cone in self.cones]
        units = np.sum([cone.traces[1] for cone in cones], axis=0)
        units[units == 0] = 1.0
        reach = np.max(self.offset[among] / units)
        if not reach > 0:
            return None
        # No entry's offset may outweigh the rest, as that of a far limit would.
        units = np.maximum(units, -self.offset[among] / reach)
        gains = self.offset[among] / units / reach

        def distance(v: Array) -> tuple[float, Array]:
            short = max(1 - gains @ v, 0.0)
            value, slope = short**2 / 2, -short * gains
            for cone, K in zip(cones, tables, strict=True):
                part, x = cone.project(-v @ K)
                value, slope = value + part, slope - K @ x.ravel()
            return value, slope

        box = np.outer([0.0, 1e12], np.ones(len(among)))
        tables = [cone.table() / units[:, None] for cone in cones]
        plain = descend(distance, box[0], box)
        size = max(np.abs(plain.x @ K).max(initial=0.0) for K in tables)
        for margin in _MARGINS[: 2 + (size < 1e-6 * plain.x.max())] if plain.fun < 1e-4 else ():
            tables = [cone.table(margin) / units[:, None] for cone in cones]
            v = descend(distance, plain.x, box).x if margin else plain.x
            kept = v > 1e-7 * v.max()
            if found := self._checked(among[kept], (v / units)[kept], is_zero=not margin):
                return found
        return None

    def _checked(self, used: Indices, near: Array, *, is_zero: bool) -> _Conflict | None:
        """Correct u until Kᵀu is exactly 0 on signed cones, or on all. Then check it."""
        tables = [cone.subset(used).exact_table() for cone in self.cones]
        u, both = Exact.of(near), zip(self.cones, tables, strict=True)
        if zeros := [K.integers.T * K.unit for cone, K in both if is_zero or cone.is_signed]:
            u = onto_null_space(Exact.of(np.vstack(zeros)), near[None])[0]
        for cone, K in zip(self.cones, tables, strict=True):
            if (u @ K).integers.any() if cone.is_signed else not cone.holds(u @ K):
                return None
        gain, kept = (u * Exact.of(self.offset[used])).total(), u.integers != 0
        is_strict = np.isin(used[kept], np.flatnonzero(self.is_open)).any()
        is_proof = np.all(u.integers >= 0) and (gain > 0 or (gain == 0 and is_strict))
        return _Conflict(used[kept], u[kept]) if is_proof else None


def _with_unit_rows(cone: Cone) -> Cone:
    """Append the origin and the unit vectors to the rows, with a last feature that all bases have.

    From the origin, the others' distances add up to tr A, and the last one's is Σx.
    """
    F, (_, d) = cone.frame.rounded(), cone.X.shape
    X = np.vstack([np.pad(cone.X, ((0, 1), (0, 1))), np.eye(d + 1)])
    return replace(cone, X=X, frame=Exact.of(np.c_[F, np.ones(len(F))]))


def _limits(block: Block) -> list[Distances]:
    """State a domain's limits on its trace, or on its coefficients' sum, as entries ≤ 0."""
    domain, (n, d) = block.domain, block.rows.X.shape
    axes = np.array([d]) if domain.has_coefficients else np.arange(d)
    pairs = np.c_[np.full(len(axes), n), n + 1 + axes]
    total = Mapped(Unknown(block.name, domain), pairs, sparse.csr_array([[1.0]]), np.array(1.0))
    size = Distances((), np.array(0.0), (total,))
    if domain.limits:
        return [size - domain.limits[1], domain.limits[0] - size]
    fixed = None if domain.cone_constraint else domain.trace or domain.total
    if fixed:
        return [size - fixed, fixed - size]
    return [size - domain.max_trace] if domain.max_trace else []
