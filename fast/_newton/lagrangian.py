"""Semismooth Newton steps on the augmented Lagrangian of a `Splitting`:

    ½ Σ qx² + cᵀx + Σ (the Moreau envelope of g)(Mx + a + y/ρ) + ε/2·‖x − centre‖².

The last term keeps the steps finite where q is 0.
"""

from typing import NamedTuple

import numpy as np

from certmetric._numerics import Array, Mask
from certmetric._operators import Metric, pack, unpack
from certmetric._proximal import ConePiece, Envelope, Piece, descend_along, envelope_of
from certmetric.fast._general import MatrixSpace, Splitting
from certmetric.fast._newton.equations import Equations

# Chosen for the fewest Newton steps over the papers' data sets; none is critical.
_CONE_PENALTY = 5.0
_PROXIMAL_SHARE = 1e-3
_OVERSHOOT = 0.3


class _Reach(NamedTuple):
    """The unknowns that a piece has `seen`, its mean curvature there at ρ = 1, and the median q."""

    seen: Mask
    unit: float
    q: float

    @classmethod
    def of(cls, piece: Piece, q: Array) -> "_Reach":
        diagonal = piece.map.diagonal(piece.relative_rho, 2000)
        seen = (diagonal > 0) | (not diagonal.any())
        return cls(seen, float(diagonal[seen].mean()) or 1.0, _median(q[seen]))


class Lagrangian:
    """x, with the envelopes of the `losses`, and the `others`: of regularisers and the domain."""

    def __init__(self, form: Splitting, x: Array) -> None:
        self.form, self.x, self.centre, self.proximal = form, x, x, 0.0
        pieces = form.pieces[form.n_losses :]
        self.losses: list[Envelope] = []
        ys = form.state.ys or [0 * piece.offset for piece in pieces]
        self.others = [envelope_of(p, p.at(x), y) for p, y in zip(pieces, ys, strict=True)]
        self._owns = {number: self.others[number - form.n_losses] for number in form.owns.values()}
        self._own = self._owns[form.owns[0]]
        self._reaches = [_Reach.of(piece, form.curvature) for piece in pieces]
        self.is_strongly_convex = bool(form.curvature.all())
        self._equations, self.linear_curvature = Equations(form.curvature), form.linear_curvature(x)

    @property
    def envelopes(self) -> list[Envelope]:
        return self.losses + self.others

    def guess_multiplier(self, gradient: Array) -> None:
        """Take the cone's multiplier from the part of the losses' gradient in A's null space."""
        piece = self._own.piece
        if isinstance(piece, ConePiece) and not (piece.barrier or self.form.problem.further):
            values, vectors = np.linalg.eigh(unpack(self.x, piece.order))
            null = vectors[:, values <= 1e-9 * values[-1]]
            G = unpack(self.form.slope + gradient, piece.order)
            values, vectors = np.linalg.eigh(null.T @ G @ null)
            self._own.trial = -pack((null @ vectors * np.maximum(values, 0)) @ (null @ vectors).T)

    def begin_round(self, curvature: Array, sigma: float) -> None:
        """Give the other pieces a little more than the losses' typical `curvature`, shape (p,)."""
        floor = _PROXIMAL_SHARE * self.linear_curvature
        if not self.is_strongly_convex:
            self.proximal = (floor or 1e-6 * curvature.mean() or 1.0) / sigma
        for envelope, (seen, unit, q) in zip(self.others, self._reaches, strict=True):
            typical = max(_median(curvature[seen]) + q * max(1.0, sigma), floor * sigma)
            envelope.centre_on(envelope.trial, (_CONE_PENALTY * typical + self.proximal) / unit)
        self.centre = self.x

    def candidates(self) -> list[Metric | Array]:
        """Return the proximal point in the cone, which is complementary to the next multiplier."""
        own, (space, *further) = self._own, self.form.spaces
        if isinstance(own.piece, ConePiece) and isinstance(space, MatrixSpace) and not further:
            return [space.lift(own.piece.factor(own.state, own.rho))]
        points = {number: own.piece.prox(own.state, own.rho) for number, own in self._owns.items()}
        return [self.form.inside(self.x, points.__getitem__), self.x]

    @property
    def value(self) -> float:
        """About the objective: each piece counts at its proximal point."""
        smooth = float((self.form.curvature * self.x / 2 + self.form.slope) @ self.x)
        return smooth + self.form.constant + sum(envelope.value for envelope in self.envelopes)

    def gradient(self) -> Array:
        total = self.form.curvature * self.x + self.form.slope
        if self.proximal:
            total += self.proximal * (self.x - self.centre)
        for envelope in self.envelopes:
            total += envelope.gradient
        return np.asarray(total)

    def step(self, gradient: Array, *, is_strict: bool = False) -> float:
        """Take Newton's step, and return its decrement. If that is not positive, nothing moved."""
        diagonal, envelopes = self.form.curvature + self.proximal, self.envelopes
        direction = self._equations.solve([e.hessian() for e in envelopes], diagonal, -gradient)
        decrement = -float(gradient @ direction)
        if decrement > 0:
            rise, overshoot = float(diagonal @ direction**2), 1e-3 if is_strict else _OVERSHOOT
            length = descend_along(envelopes, direction, -decrement, rise, overshoot)
            self.x = self.x + length * direction
        return decrement


def _median(values: Array) -> float:
    """It is several times faster than NumPy's on a short array."""
    return float(np.partition(values, len(values) // 2)[len(values) // 2])
