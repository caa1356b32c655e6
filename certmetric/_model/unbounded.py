"""Proves that a composition is unbounded. Without a certificate it says nothing.

A direction is sought by minimising a distance from the domain's cone, and is then checked in
rational arithmetic.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import accumulate
from typing import Any

import numpy as np

from certmetric._model.block import Block
from certmetric._model.composition import Composition
from certmetric._model.cones import MOST_FEATURES, MOST_WORK, Cone, descend, work
from certmetric._numerics import Array, Exact, Indices, onto_null_space
from certmetric._operators import Metric
from certmetric._parts import Bases, Loss

# A function's growth is read at this argument and at its square.
_FAR = 1e50

# These keep a direction inside the cone.
_BARRIERS = (0.0, 1e-4, 1e-7, 1e-10)
# The search sees at most so many entries of a term. The check sees them all.
_MOST_SEARCHED = 3000


class UnboundedError(ValueError):
    """It is proven that the objective falls without limit."""


def require_bounded(problem: Composition) -> None:
    """Raise UnboundedError if a feasible problem provably falls without limit as a matrix grows.

    Along a direction, a convex f rises by at most its slope at infinity times the change in z.
    """
    size = sum(work(part, [problem.block]) for part in problem.sums)
    if problem.is_opaque or problem.n_features > MOST_FEATURES or size > MOST_WORK:
        return
    weights = _each(problem, lambda term: np.broadcast_to(term.weight, (2, len(term.z))))
    slopes = weights * _each(problem, lambda term: term.loss._slope_limits(len(term.z)))
    sinks = _each(problem, lambda term: _sinks(term.loss, len(term.z))) * (slopes == 0)
    for block in problem.blocks:
        if (cone := _directions(problem, block)) is None:
            continue
        name = _falling_term(problem, block, cone, slopes)
        if name is None and sinks.any() and not block.regularisers:
            # A root falls more slowly than any line, so no other term may rise at all.
            sides = np.array([[-1.0], [1.0]])
            walls = np.where(sides * slopes > 0, sides * np.inf, slopes)
            name = _falling_term(problem, block, cone, walls - sides * sinks)
        if name is not None:
            raise UnboundedError(
                f"the problem is unbounded: {name}() falls without limit as "
                f"{block.name if block.number else 'the metric'} grows, and nothing outgrows it. "
                "Lower its weight, add frobenius(), or use psd(max_trace=...)"
            )


def _each(problem: Composition, read: Callable[[Any], Any]) -> Array:
    """Join what `read` gives for the lower and the upper side of each term's entries: (2, N)."""
    return np.hstack([np.empty((2, 0)), *(read(part.term) for part in problem.sums)])


def _names(problem: Composition) -> Any:
    return np.repeat([part.name for part in problem.sums], [part.size for part in problem.sums])


def _maxima(problem: Composition, counts: list[int]) -> list[tuple[slice, float]]:
    """Return the entries and the weight of each loss that rises at most as its largest entry."""
    return [
        (slice(end - count, end), float(np.max(part.term.weight)))
        for part, count, end in zip(problem.sums, counts, accumulate(counts), strict=True)
        if part.loss._is_maximum
    ]


def _sample(problem: Composition) -> tuple[Indices, Array, list[int]]:
    """Space entries evenly through each term. Return them, what each stands for, and the counts."""
    sizes = np.array([part.size for part in problem.sums], dtype=np.int64)
    counts = np.minimum(sizes, _MOST_SEARCHED)
    steps = np.repeat(sizes / np.maximum(counts, 1), counts)
    is_summed = np.repeat([not part.loss._is_maximum for part in problem.sums], counts)
    chosen = (np.cumsum(steps) - steps / 2).astype(np.int64)
    return chosen, np.where(is_summed, steps, 1.0), counts.tolist()


def _sinks(loss: Loss, size: int) -> list[Any]:
    """Tell on which sides one entry alone takes a loss down without limit."""
    values = ([loss.value(np.full(size, side * z)) for z in (_FAR, _FAR**2)] for side in (-1, 1))
    return [(far < 1.5 * near) & (near < 0) & loss.elementwise for near, far in values]


def _directions(problem: Composition, block: Block) -> Cone | None:
    """Return a cone of directions that stay in the block's domain, if there are any."""
    rows, domain = block.rows, block.domain
    if domain.limits or domain.max_trace or domain.trace:
        return None
    cone = Cone.of(block, [part.term.z for part in problem.sums])
    if isinstance(domain, Bases):
        cone = replace(cone, frame=Exact.of(domain.vectors), is_full=False)
    elif rows.skew and rows.basis is not None:
        cone = replace(cone, frame=Exact.of(rows.basis.T))
    return None if domain.total and not cone.is_signed else cone


def _falling_term(problem: Composition, block: Block, cone: Cone, slopes: Array) -> str | None:
    """Seek the steepest direction, the projection of −G on the cone where the slopes make it least.

    G = Kᵀu + S + ν·1, with u within `slopes`, S a slope of the regularisers, and ν for Σc = 0.
    The slopes of a maximum must also add up to its weight.
    """
    (signed, mass), d = cone.traces, problem.n_features
    is_held = (np.isinf(slopes[1]) & (signed == mass)) | (np.isinf(slopes[0]) & (signed == -mass))
    cone = cone.face(np.flatnonzero(is_held))
    F, price, limits = cone.frame.rounded(), block.absorbed.price, np.zeros((2, d, d))
    for piece in (part.regulariser for part in block.summands if not part.split.price):
        sides = [piece.subgradient(_FAR * (np.eye(d) + side / (2 * d))) for side in (-1, 1)]
        limits += np.sort(sides, axis=0)
    if not len(F) or np.abs(limits).max() > np.sqrt(_FAR):
        return None
    sizes = np.where(cone.traces[1] > 0, cone.traces[1], 1.0)
    chosen, multiplicity, counts = _sample(problem)
    whole, maxima = cone.table() / sizes[:, None], _maxima(problem, counts)
    K, sizes, sampled = whole[chosen], sizes[chosen], slopes[:, chosen] * multiplicity
    steepest = np.abs(np.nan_to_num(sampled, posinf=0.0, neginf=0.0)).max(axis=0)
    for own, _ in maxima:
        steepest[own] /= len(steepest[own])
    unit = steepest @ sizes + np.abs(F @ limits @ F.T).max() + price or 1.0
    free = np.inf if block.domain.total else 0.0
    box = np.hstack([sampled * sizes, limits.reshape(2, -1), [[-free], [free]]]) / unit

    def direction(v: Array, barrier: float) -> tuple[float, Array]:
        u, S, nu = np.split(v, [len(K), -1])
        G = F @ S.reshape(d, d) @ F.T
        y = -u @ K - ((G + G.T).ravel() / 2 if cone.is_full else G.diagonal() + nu)
        y -= np.clip(y, -price / unit, price / unit) if cone.is_signed else price / unit
        return cone.project(y, barrier)

    def distance(v: Array) -> tuple[float, Array]:
        value, x = direction(v, barrier)
        slope = -np.r_[K @ x.ravel(), cone.point(x).matrix.ravel(), x.sum()]
        for own, weight in maxima:
            shares = sizes[own].mean() / sizes[own]
            excess = shares @ v[own] - weight * sizes[own].mean() / unit
            value, slope[own] = value + excess**2 / 2, slope[own] + excess * shares
        return value, slope

    v = np.clip(0.0, *box)
    for barrier in _BARRIERS:
        v = descend(distance, v, box).x
        x = direction(v, barrier)[1]
        if not np.abs(x).max() > 1e-9:
            break
        x = (x + x.T) / (2 * np.abs(x).max())
        z = whole @ x.ravel()
        is_tight = (np.isinf(slopes) & (np.outer([-1, 1], z) > -1e-7)).any(axis=0)
        # Rational arithmetic on many entries takes seconds, so floats judge first.
        z = np.where(is_tight & (np.abs(z) < 1e-3), 0.0, z) * cone.traces[1]
        if len(z) > len(K) and not _fall(problem, block, slopes, z, cone.point(x)):
            continue
        exact = _flat_on(cone.subset(np.flatnonzero(is_tight)), block, x)
        if name := _checked_fall(problem, block, cone, slopes, exact):
            return name
    return None


def _flat_on(tight: Cone, block: Block, near: Array) -> Exact:
    """Make exactly 0 the entries that must not grow and nearly are 0, and any fixed sum."""
    equations = tight.exact_table()
    if block.domain.total:
        ones = np.full((1, near.size), equations.unit.denominator, dtype=object)
        equations = replace(equations, integers=np.vstack([equations.integers, ones]))
    x = onto_null_space(equations, near.reshape(1, -1)).reshape(*near.shape)
    return x + x.T


def _checked_fall(
    problem: Composition, block: Block, cone: Cone, slopes: Array, x: Exact
) -> str | None:
    """If the objective falls along x, name the term that falls most."""
    z = cone.exact_apply(x)
    is_barred = np.isinf(slopes) & np.array([z.integers < 0, z.integers > 0])
    if not cone.holds(x) or is_barred.any() or (block.domain.total and x.total()):
        return None
    return _fall(problem, block, slopes, z.rounded(), cone.point(x.rounded()))


def _fall(problem: Composition, block: Block, slopes: Array, z: Array, point: Metric) -> str | None:
    """Add up the slopes at infinity. The margin covers that sum's rounding many times over."""
    changes, names = np.select([z < 0, z > 0], list(slopes)) * z, _names(problem)
    for own, weight in _maxima(problem, [part.size for part in problem.sums]):
        changes[own] = weight * z[own].max() / len(changes[own])
    rises = {name: changes[names == name].sum() for name in np.unique(names[changes < 0])}
    total = changes.sum() + 1e-9 * np.abs(changes).sum()
    for part in block.summands:
        rise = _growth(replace(part, block=0).enclose, point)
        rises[part.name], total = rise, total + rise + 1e-9 * abs(rise)
    return str(min(rises, key=rises.__getitem__)) if total < 0 else None


def _growth(enclose: Callable[[Metric], Any], point: Metric) -> float:
    """Bound a regulariser's slope at infinity along `point` from above."""
    factor = point.vectors if point.coef is None else point.factor
    # A divergence is finite only at a definite matrix, and grows faster along a larger one.
    padded = np.vstack([factor, 1e-5 * np.abs(factor).max(initial=0.0) * np.eye(factor.shape[1])])
    for at in (point, Metric(padded))[: 1 + point.is_psd]:
        near, far = enclose(at.times(_FAR)), enclose(at.times(_FAR**2))
        rise = far.upper / _FAR**2
        if np.isfinite(rise) and rise <= near.upper / _FAR + 1e-9 * abs(rise):
            return float(rise + 1e3 * (far.upper - far.lower) / _FAR**2)
    return np.inf
