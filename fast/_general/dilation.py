"""Subgradient steps with space dilation: Shor's r-algorithm, for p unknowns and a p × p matrix B.

It steps along −BBᵀg until the slope turns, and then shrinks B along Bᵀ times the change in g. That
widens a narrow valley, which plain steps only cross. A violated constraint adds its normal to g, at
a price that rises until the steps return to the domain: an exact penalty.

The multipliers are a mean of the latest slopes, with weights under which their g cancel.
"""

from collections import deque
from collections.abc import Generator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import null_space

from certmetric._numerics import Array
from certmetric._operators import pack, unpack
from certmetric._proximal import ConePiece, Piece
from certmetric.fast._driver import Proposal, Step
from certmetric.fast._general.splitting import Splitting

_SHRINK = 0.5
_STRETCH = 1.2
# The first price, as a multiple of ‖g‖ at the start.
_PRICE = 100.0
_MOST_REWEIGHINGS = 20
# B can shrink a direction too early and jam, so it is given up after this many windows.
_WINDOWS = 6


class _Visit(NamedTuple):
    x: Array
    g: Array
    price: float
    is_inside: bool


def dilated(form: Splitting, x: Array) -> Generator[Step, None, Array]:
    """Descend from x for a while, or until the steps are lost in rounding. Return the end."""
    plane = null_space(form.normals) if len(form.normals) else np.eye(len(x))
    B = 0.1 * (np.linalg.norm(x) or 1.0) * plane
    price = _PRICE * float(np.linalg.norm(_visit(form, x, 0.0)[0].g) or 1.0)
    window = 8 * len(x) + 30
    visits: deque[_Visit] = deque(maxlen=window)
    heading, turned_at, run, outside = np.zeros(B.shape[1]), np.zeros(len(x)), 0, 0

    def offer() -> Proposal:
        return _proposal(form, visits, B)

    for number in range(1, _WINDOWS * window + 1):
        _, g, _, is_inside = visit = _visit(form, x, price)[0]
        if not 1e-13 * np.linalg.norm(g) * np.linalg.norm(x) < np.linalg.norm(g @ B) < 1e150:
            break
        visits.append(visit)
        outside = 0 if is_inside else outside + 1
        if outside > window // 4:
            price, outside = 10 * price, 0
        if g @ B @ heading > 0:
            B, run = _STRETCH * B if run else B, run + 1
        else:
            change = _unit((g - turned_at) @ B)
            B = B - (1 - _SHRINK) * np.outer(B @ change, change)
            heading, turned_at, run = _unit(g @ B), g, 0
        x = x - B @ heading
        yield offer if number % window else offer()
    if visits:
        yield offer()
    return next((visit.x for visit in reversed(visits) if visit.is_inside), x)


def _unit(vector: Array) -> Array:
    return np.asarray(vector / (np.linalg.norm(vector) or 1.0))


def _visit(form: Splitting, x: Array, price: float) -> tuple[_Visit, list[Array]]:
    """Return a subgradient g = qx + c + Σ Mᵀy at x, and each piece's y."""
    g, ys, is_inside = form.curvature * x + form.slope, [], True
    for piece in form.pieces:
        y, holds = _slope(piece, piece.at(x))
        normal = piece.map.adjoint(y)
        size = 1.0 if holds else price / float(np.linalg.norm(normal) or 1.0)
        g, is_inside = g + size * normal, is_inside and holds
        ys.append(size * y)
    return _Visit(x, g - form.normals @ g @ form.normals, price, is_inside), ys


def _slope(piece: Piece, z: Array) -> tuple[Array, bool]:
    """Return a slope at z and True; or outside the piece's domain, a normal and False."""
    if isinstance(piece, ConePiece):
        values, vectors = np.linalg.eigh(unpack(z, piece.order))
        if values[0] <= 0:
            return -pack(np.outer(vectors[:, 0], vectors[:, 0])), False
        return pack((vectors * (-piece.barrier / values)) @ vectors.T), True
    if (y := piece.subgradient(z)) is not None:
        return y, True
    y = 0 * z if piece.is_equality else piece.multiplier(z, 1.0)
    return y, not y.any()


def _proposal(form: Splitting, visits: Sequence[_Visit], B: Array) -> Proposal:
    """Average points and slopes with weights w > 0 that have Σ w·g ≈ 0.

    With u the unit vectors along Bᵀg, each round takes the least relative change of w that
    makes Σ w·u vanish, as far as w stays positive.
    """
    seen = np.array([visit.g for visit in visits]) @ B
    lengths = np.linalg.norm(seen, axis=1)
    units, weights = seen / lengths[:, None], np.ones(len(visits))
    for _ in range(_MOST_REWEIGHINGS):
        root = np.sqrt(weights)
        factors = 1 - units @ np.linalg.lstsq(units * root[:, None], root)[0]
        weights *= np.maximum(factors, 0.1)
        if factors.min() >= 0.1:
            break
    weights /= lengths * np.sum(weights / lengths)
    means = [np.zeros(len(piece.offset)) for piece in form.pieces]
    for visit, weight in zip(visits, weights, strict=True):
        # Keeping the slopes would take the window's length times the entries.
        for mean, y in zip(means, _visit(form, visit.x, visit.price)[1], strict=True):
            mean += weight * y
    inside = [visit.x for visit in visits if visit.is_inside]
    return form.proposal([weights @ [visit.x for visit in visits], *inside[-1:]], means)
