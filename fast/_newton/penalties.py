"""Chooses each loss's penalty ρ in the augmented Lagrangian, from one common factor σ."""

import numpy as np

from certmetric._numerics import Array
from certmetric._proximal import Envelope, ExactRamps, KinkPiece, Ramps, RowHessian, spread

# Chosen for the fewest Newton steps over the papers' data sets; none is critical.
GROWTH = 2.5
_HEADROOM = 10.0
_KINK_FLOOR = 8.0
# With weights this many times their multipliers, the rounding at a kink can hold the gap open.
_HEAVY = 1e4


class Penalty:
    """σ/`unit` times the loss's weight, or times a few of its likely multipliers if that is less.

    `level` is the size of a typical multiplier. With a small λ, it can lie far below the weights.
    """

    def __init__(
        self, envelope: Envelope, unit: float, multiplicity: Array | None, most: float
    ) -> None:
        self.envelope, self.unit, piece = envelope, unit, envelope.piece
        self.multiplicity = 1.0 if multiplicity is None else multiplicity
        self.weight = float(np.mean(piece.relative_rho / self.multiplicity))
        # With few rows active, the cone's penalty must not vanish with theirs. So this diagonal,
        # shape (p,), which a few typical rows give at ρ = 1, is a floor under the curvature.
        count, size = piece.map.shape
        self._least = piece.map.diagonal(np.full(count, np.sqrt(size / 2) / count), 200)
        rows = np.sum(self._least) / np.sqrt(size / 2)
        self.level = min(self.weight, most / rows if rows else np.inf)

    @staticmethod
    def of(envelope: Envelope, unit: float, multiplicity: Array | None, most: float) -> "Penalty":
        kinds: dict[type, type[Penalty]] = {Ramps: _KinkPenalty, ExactRamps: _NoPenalty}
        return kinds.get(type(envelope), Penalty)(envelope, unit, multiplicity, most)

    def begin_round(self, sigma: float) -> Array:
        """Centre the envelope on its last slopes. Return its curvature's diagonal, shape (p,)."""
        envelope, scale = self.envelope, sigma / self.unit
        # Where the optimum is 0 the multipliers vanish, and must not take the penalty along.
        self._follow_multipliers(least=self.level / GROWTH)
        # A group's slopes have a fixed sum, which about one entry for each unknown shares.
        count, size = envelope.piece.map.shape
        cap = 1.0 if envelope.piece.groups is None else max(2 * count / size, 1.0)
        envelope.centre_on(envelope.trial, scale * min(cap, _HEADROOM * self.level / self.weight))
        return self._curvature(scale * self.level)

    def leave_room(self, allowed: float, tol: float) -> None:
        """Give up at most `allowed` of the objective, for a point that is safe from rounding."""

    def _follow_multipliers(self, least: float) -> None:
        each = np.abs(self.envelope.trial) / self.multiplicity
        hinges = self.envelope.piece.map.as_hinges
        each = each if hinges is None else each[: len(hinges[0].index)]
        if each.any():
            self.level = max(float(each @ each / each.sum()), least)

    def _curvature(self, floor: float, most_rows: int = 500) -> Array:
        to_entries, hessian = self.envelope.piece.map, self.envelope.hessian()
        if not isinstance(hessian, RowHessian):
            return floor * self._least
        weights = spread(hessian.weights, hessian.active, to_entries.shape[0])
        return to_entries.diagonal(weights, most_rows) + floor * self._least


class _KinkPenalty(Penalty):
    """Each entry has a penalty of its own."""

    envelope: Ramps
    _room, _most = 0.0, None

    def begin_round(self, sigma: float) -> Array:
        envelope, piece, scale = self.envelope, self.envelope.piece, sigma / self.unit
        self._follow_multipliers(least=0.0)
        likely = _HEADROOM * np.maximum(np.abs(envelope.trial), self.level * self.multiplicity)
        most, share = piece.relative_rho, 1.0
        if piece.is_constraint:
            # Multipliers and penalties that follow each other freely both explode.
            last = _HEADROOM * most if self._most is None else self._most
            most = self._most = np.maximum(most, np.minimum(likely, GROWTH * last))
            # The cone's penalty follows what is returned. Were it as high as that of a few
            # constraints, it would hold x still in all the directions that they leave free.
            rank = min(1.0, len(most) / len(self._least))
            share = rank * float(np.min(piece.relative_rho / most))
        envelope.centre_on(envelope.trial, scale * np.minimum(most, likely))
        return share * self._curvature(_KINK_FLOOR * scale * self.level)

    def leave_room(self, allowed: float, tol: float) -> None:
        """Widen every margin by ε, so that heavy hinges end strictly off. That costs only ε·Σα."""
        ramps, piece, room = self.envelope, self.envelope.piece, 0.0
        assert isinstance(piece, KinkPiece)
        total = float(ramps.trial.sum()) if piece.low == 0 else 0.0
        if total and _HEAVY * total < piece.high * (piece.weight @ (ramps.trial > 0)):
            room = min(allowed / total, tol)
        ramps.z += room - self._room
        self._room = room


class _NoPenalty(Penalty):
    """The loss's curvature is fixed, but the other pieces' penalties should still grow with σ."""

    _first = 0.0

    def begin_round(self, sigma: float) -> Array:
        envelope, self._first = self.envelope, self._first or sigma
        envelope.centre_on(envelope.trial, 1.0)
        floor = float(envelope.piece.relative_rho.min())
        return min(sigma / self._first, 1e4) * self._curvature(floor, 2000)
