"""Perturbs a problem so that a solver's multipliers end strictly inside the dual's constraints.

At an optimum those constraints are tight, so the least error in the gradient violates them, and
the repair costs the bound a share of the whole objective. Taking a small PSD linear term off the
objective leaves the multipliers that much room, and costs only that term's value.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from certmetric._model import Block, Composition, Sum
from certmetric._numerics import Array, Enclosure, positive_factor
from certmetric._operators import Metric, Minorant, Multipliers, Rows
from certmetric._parts import Domain, Inner, Split


class Perturbed:
    """`problem` with other `sums`, plus `offset` + ⟨`slope`, A⟩, less the margin's linear terms.

    Those are multiples of each block's mean distance, and add up to at most `margin` at `point`.
    """

    def __init__(
        self,
        problem: Composition,
        sums: Iterable[Sum],
        point: Metric,
        margin: float,
        slope: Array | float = 0.0,
        offset: float = 0.0,
    ) -> None:
        share = margin / len(problem.blocks)
        self._room, *further = (_room(b, point.part(b.number), share) for b in problem.blocks)
        added = [_Affine(slope - self._room, problem.rows, offset)]
        added += (
            _Affine(-room, b.rows, 0.0) for room, b in zip(further, problem.further, strict=True)
        )
        self.problem = problem.with_terms(sums, *added if margin or np.ndim(slope) else ())

    def undone(self, multipliers: Multipliers | None) -> Multipliers | None:
        """Return the original problem's multipliers. That of a cone on bases takes the room."""
        if multipliers is None:
            return None
        pairs, cone = zip(multipliers.terms, self.problem.summands, strict=False), multipliers.cone
        if cone is not None and self._room.any():
            cone = np.vstack([cone, self.problem.rows.lift(positive_factor(self._room)).vectors])
        return Multipliers(tuple(y for y, term in pairs if term.name != _Affine.name), cone)


def _room(block: Block, point: Metric, cost: float) -> Array:
    """Where distances may be negative, the dual has no one-sided constraint to leave room in."""
    rows, size = block.rows, max(block.rows.mean_distance(point), 1.0) * len(block.rows.X) / 2
    return cost * block.domain.is_psd / size * rows.second_moment


@dataclass(frozen=True, eq=False)
class _Affine(Inner):
    """`offset` + ⟨`matrix`, A⟩ in the coordinates of `rows`. It proves nothing."""

    rows: Rows
    offset: float
    name = "a model's linear term"

    def _split(self, domain: Domain, rows: Rows) -> Split:
        return Split(linear=Minorant(self.offset, self.matrix, 0.0))

    def _enclose(self, point: Metric) -> Enclosure:
        return Enclosure.around(self.offset + np.vdot(self.matrix, self.rows.restrict(point)))
