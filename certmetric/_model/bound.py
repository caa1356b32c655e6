"""Turns any multipliers of any composition into a true lower bound.

Each term lies above the affine function that its multipliers give it. Their sum, offset + ⟨G, A⟩,
is minimised over the domain, together with the regularisers R that the domain absorbs:

    bound = Σ (aᵀα − f*(α)) − (R + domain)*(−Σ Kᵀα).

Where that conjugate is infinite, the multipliers are mixed with the default ones until it is not.
Where it is finite only on a subspace, a term takes the residual.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from certmetric._model.block import Block
from certmetric._model.residual import despite_residual
from certmetric._model.summand import Summand
from certmetric._numerics import EPS, Enclosure, positive_factor
from certmetric._operators import UNDERFLOW, Minorant, Multipliers, overlooks_a_feature
from certmetric._parts import Bases, Minimum


@dataclass(frozen=True, eq=False)
class Bound:
    """The dual function. `floor` holds whatever the multipliers, and leaves out `constant`."""

    summands: tuple[Summand, ...]
    block: Block
    floor: float
    further: tuple[Block, ...] = ()

    @cached_property
    def constant(self) -> float:
        constants = [block.constant for block in (self.block, *self.further) if block.constant]
        return math.fsum(constants) * (1 - EPS * (len(constants) > 1))

    def __call__(self, multipliers: Multipliers | None) -> float:
        default = self._at_default
        gain = max(self.floor, default.value if default.violation <= 0 else -math.inf)
        if multipliers is not None:
            gain = max(gain, self._at(multipliers))
        return (Enclosure.around(self.constant) + Enclosure.around(gain)).lower

    def _at(self, multipliers: Multipliers) -> float:
        rows, domain, minorant = self.block.rows, self.block.domain, self.minorant(multipliers)
        if not self.has_equality:
            return self._mixed(self.minimum(minorant, multipliers))
        assert isinstance(domain, Bases)
        with np.errstate(all="ignore"):
            own = Minimum(despite_residual(self.summands, rows, domain, minorant, multipliers))
            value, violation = self._with_further(own, minorant)
        return value if violation <= 0 and value < math.inf else -math.inf

    @property
    def has_equality(self) -> bool:
        """Whether the dual's domain has no interior: nothing prices coefficients of either sign."""
        return self.block.domain.is_signed and not self.block.absorbed.price

    def minimum(self, minorant: Minorant, multipliers: Multipliers | None = None) -> Minimum:
        """Return the dual's value, less the constant, and how far it is from being finite."""
        block = self.block
        is_finite = np.isfinite(minorant.scatter).all() and math.isfinite(minorant.spectral_error)
        if not is_finite or self._overlooks_a_feature:
            return Minimum(-math.inf)
        cone = None if multipliers is None else multipliers.cone
        own = block.domain.minimum(block.rows, minorant, block.absorbed, cone)
        value, violation = self._with_further(own, minorant)
        value = minorant.offset + value - 2 * EPS * (abs(minorant.offset) + abs(value))
        is_number = value < math.inf and violation < math.inf
        return Minimum(value, violation) if is_number else Minimum(-math.inf)

    def _with_further(self, first: Minimum, minorant: Minorant) -> Minimum:
        """Add each further block's minimum to the first one's."""
        value, violation = first
        for other in self.further:
            linear = minorant.part(other.number, other.rows.dim)
            if not (np.isfinite(linear.scatter).all() and math.isfinite(linear.spectral_error)):
                return Minimum(-math.inf)
            linear = linear._replace(error=linear.error + UNDERFLOW)
            own = other.domain.minimum(other.rows, linear, other.absorbed, None)
            value += own.value - 2 * EPS * (abs(value) + abs(own.value))
            violation = max(violation, own.violation) if own.violation < math.inf else math.inf
        return Minimum(value, violation)

    @property
    def can_be_infeasible(self) -> bool:
        """Whether the dual's domain has linear constraints."""
        return self._at_default.violation > -math.inf

    @property
    def has_interior_default(self) -> bool:
        """Whether the default multipliers meet those constraints strictly."""
        return self._at_default.violation < 0

    def _mixed(self, found: Minimum) -> float:
        """The violation is convex, so it is at most 0 at the share t = v₀/(v₀ − v) of the way."""
        if found.violation <= 0:
            return found.value
        default = self._at_default
        if not -math.inf < default.violation < 0:
            return -math.inf
        share = default.violation / (default.violation - found.violation) * (1 - 8 * EPS)
        near, far = (1 - share) * default.value, share * found.value
        return near + far - 4 * EPS * (abs(near) + abs(far))

    def minorant(self, multipliers: Multipliers | None) -> Minorant:
        """Add up every term's minorant, but for the absorbed regularisers."""
        multipliers, order = multipliers or Multipliers(), self.block.rows.dim
        if len(multipliers.terms) > len(self.summands):
            raise ValueError(f"multipliers must be for at most {len(self.summands)} terms")
        parts = list(self.fixed)
        for number, term in enumerate(self.summands):
            if term.has_dual:
                parts.append(term.minorant(multipliers.of(number), by_feature=self._by_feature))
        if self.further or not parts:
            parts.append(Minorant(0.0, np.zeros((order, order)), 0.0))
        total = Minorant.total(parts)
        if self.block.absorbed.quadratic > 0:
            return total
        # Without q‖A‖² the dual has constraints. A G that underflows to 0 would take its relative
        # error with it, and pass for feasible.
        return total._replace(error=total.error + UNDERFLOW)

    @cached_property
    def fixed(self) -> tuple[Minorant, ...]:
        """The linear parts of all terms."""
        parts = (term.linear_part(by_feature=self._by_feature) for term in self.summands)
        return tuple(part for part in parts if part is not None)

    @cached_property
    def default(self) -> Multipliers:
        """The projection of 0 on each dom f*. A cone's multiplier cancels any PSD linear term."""
        rows, domain, G = self.block.rows, self.block.domain, self._default_minorant.scatter
        if domain.cone_constraint is not None and G.any():
            return Multipliers(cone=rows.lift(positive_factor(G)).vectors)
        return Multipliers()

    @cached_property
    def _default_minorant(self) -> Minorant:
        return self.minorant(None)

    @cached_property
    def _at_default(self) -> Minimum:
        with np.errstate(all="ignore"):
            return self.minimum(self._default_minorant, self.default)

    @property
    def _by_feature(self) -> bool:
        """A determinant needs small features to keep their digits beside large ones."""
        return self.block.absorbed.logdet is not None

    @cached_property
    def _overlooks_a_feature(self) -> bool:
        return bool(self.block.rows.skew) and overlooks_a_feature(self.block.rows)
