"""A loss summed over more pairs than can be listed, with no state for any pair."""

import math
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from certmetric._model.hinge_sum import HingeSum
from certmetric._model.sums import Affine, ListedSum, Sum, intercept, slopes_at
from certmetric._numerics import EPS, Array, Enclosure, symmetric
from certmetric._operators import (
    KERNEL_ACCURACY,
    KERNEL_LOSSES,
    ClassPairs,
    Dual,
    Entries,
    Family,
    Hinges,
    LabeledPairs,
    Listed,
    Metric,
    Minorant,
    PairBlock,
    Slopes,
    enclose_block,
    tangent_block,
    weighted_sum,
)
from certmetric._parts import Distances, Loss, Term

_Line = tuple[Loss, float, float]
_MOST_LISTED = 1_300_000


@dataclass(frozen=True, eq=False)
class SweptSum(Sum):
    """weight · Σ f(offset + scale·d) over the pairs of a `rule`. Its multipliers are `Slopes`."""

    rule: ClassPairs
    scale: float
    offset: float
    weight: float

    @property
    def size(self) -> int:
        return len(self.rule)

    @property
    def natural_size(self) -> float:
        return self.weight * self.size * max(abs(self.offset), 1.0)

    @property
    def term(self) -> Term:
        z = Distances(((self.rule, np.array(self.scale)),), np.array(self.offset))
        return Term(self.loss, z, np.array(self.weight))

    @property
    def is_swept(self) -> bool:
        """No sample can keep all entries in a loss's domain, so those are listed if possible."""
        return self.size > _MOST_LISTED or self.is_finite_inside

    def affine(self) -> Affine:
        return self._listed().affine()

    def draw(self, count: int, rng: np.random.Generator) -> ListedSum:
        """Return a uniform sample whose expected value is this sum."""
        count = min(count, self.size)
        # One from each of so many equal runs, so that no pair is drawn twice.
        ends = np.linspace(0, self.size, count + 1).round()
        pairs = self.rule.take((ends[:-1] + rng.random(count) * np.diff(ends)).astype(np.int64))
        entries = Entries(pairs[None], np.full((1, count), self.scale), np.full(count, self.offset))
        return ListedSum(
            self.rows, self.loss, entries, np.full(count, self.weight * self.size / count)
        )

    def as_hinges(self, most: int, rng: np.random.Generator) -> HingeSum:
        """Return hinges with the same kinks, but for rounding. A sparse rule lists up to `most`."""
        size, sign = abs(self.scale) or 1.0, math.copysign(1.0, self.scale)
        rule = LabeledPairs.of_rule(self.rule, self.offset / size, sign, self.weight * size)
        family: Family = rule
        if not rule.is_dense:
            drawn = self.draw(most, rng)
            hinges = Hinges.of_pairs(drawn.entries.pairs[0], sign + 0 * drawn.weight, 0.0, 1.0)
            family = Listed(Hinges(hinges.index, drawn.entries.offset / size, drawn.weight * size))
        return HingeSum(self.rows, (family,))

    def enclose(self, point: Metric, beside: float = 0.0) -> Enclosure:
        # A solver proposes the very point that it has just evaluated.
        if point not in self._enclosed:
            # A loss may be infinite below 0, where rounding must not take a distance.
            floor = 0.0 if point.is_psd and min(self.scale, self.offset) >= 0 else -np.inf
            blocks = self.rule.sweep(self.rows, point, partial(_enclose, self._line, floor))
            self._enclosed.clear()
            self._enclosed[point] = sum(blocks, Enclosure.around(0.0)) * self.weight
        return self._enclosed[point]

    def _listed(self) -> ListedSum:
        return ListedSum(
            self.rows, self.loss, self.term.z.listed(), np.full(self.size, self.weight)
        )

    def explicit(self, dual: Dual | None) -> Array:
        return self._listed().explicit(dual)

    def minorant(self, dual: Dual | None, *, by_feature: bool = False) -> Minorant:
        if dual is not None and not isinstance(dual, Slopes):
            return self._listed().minorant(dual, by_feature=by_feature)
        if (key := None if dual is None else (dual.anchor, dual.width)) not in self._swept:
            if len(self._swept) > 2:
                self._swept.clear()
            self._swept[key] = self._sweep(dual)
        return self._swept[key]

    def _sweep(self, dual: Slopes | None) -> Minorant:
        rows, order = self.rows, self.rows.dim
        if dual is None and not self.loss.admit(np.zeros(1)).any():
            offset = intercept(self.loss, np.zeros(1), 0.0, self.weight * self.size)
            return Minorant(offset, np.zeros((order, order)), 0.0)
        point = rows.lift(np.zeros((1, order))) if dual is None else dual.anchor
        # Between equal rows a root's slope would be so steep that its rounding swamps the bound.
        least = rows.rounding * abs(self.scale * rows.mean_distance(point)) or 1e-24
        visit = partial(_minorant, self._line, None if dual is None else dual.width, least)
        offsets, scatter, mass = [], np.zeros((order, order)), 0.0
        for block in self.rule.sweep(rows, point, visit):
            offsets.append(block.offset)
            scatter, mass = scatter + block.scatter, mass + block.error
        offset, factor = self.weight * _sum_down(np.array(offsets)), self.weight * self.scale
        error = 2 * (rows.rounding + KERNEL_ACCURACY) * abs(factor) * mass
        return Minorant(offset - 4 * EPS * abs(offset), factor * symmetric(scatter), error)

    @property
    def _line(self) -> _Line:
        return self.loss, self.scale, self.offset

    @cached_property
    def _enclosed(self) -> dict[Metric, Enclosure]:
        return {}

    @cached_property
    def _swept(self) -> dict[tuple[Metric, float] | None, Minorant]:
        return {}


def _compiled(loss: Loss) -> tuple[int, float] | None:
    """Return the kernels' number and parameter for a built-in loss. A user's own has none."""
    if not (type(loss).__module__.startswith("certmetric._parts.") and loss.name in KERNEL_LOSSES):
        return None
    return KERNEL_LOSSES.index(loss.name), float(getattr(loss, "bound", 0.0))


def _enclose(line: _Line, floor: float, block: PairBlock) -> Enclosure:
    loss, scale, offset = line
    left, right, errors, _, _, starts, stops, first = block
    with np.errstate(all="ignore"):
        if kernel := _compiled(loss):
            data = left, right, errors, starts, stops, first
            least, most = enclose_block(kernel[0], kernel[1], scale, offset, floor, *data)
            return weighted_sum(np.ones(least.size), least.ravel(), most.ravel())
        total = Enclosure.around(0.0)
        for columns, counted, distances in block.tiles():
            z = offset + scale * distances
            error = abs(scale) * np.add.outer(errors[block.own], errors[columns])[counted]
            error += 2 * EPS * abs(offset)
            total += weighted_sum(
                np.ones(len(z)), *loss.range(np.maximum(z - error, floor), z + error)
            )
    return total


def _minorant(line: _Line, width: float | None, least: float, block: PairBlock) -> Minorant:
    """Return Σ u·a − f*(u), Σ u·δδᵀ but for symmetry, and in place of its error, its mass."""
    loss, scale, offset = line
    kernel, data = _compiled(loss), (block.left, block.right, *block[3:])
    with np.errstate(all="ignore"):
        # The kernel smooths only the losses that have a kink.
        if kernel and (loss._is_linear or (width is not None and not (width and loss.smooth))):
            sums = tangent_block(
                kernel[0], kernel[1] or least, scale, offset, float(width or 0), *data
            )
        else:
            sums = _tangents(line, width, block)
        intercepts, degree, pulled, mass = sums
        return Minorant(_sum_down(intercepts.ravel()), block.scatter(degree, pulled), mass)


def _tangents(
    line: _Line, width: float | None, block: PairBlock
) -> tuple[Array, Array, Array, float]:
    """Do as `tangent_block` for any loss. With no `width`, the slopes are those nearest to 0."""
    loss, scale, offset = line
    own, norms, intercepts = block.own, block.squared_norms, []
    degree, pulled, mass = np.zeros(len(norms)), np.zeros_like(block.coords[own]), 0.0
    for columns, counted, distances in block.tiles():
        z, table = offset + scale * distances, np.zeros(counted.shape)
        slope = loss.admit(np.zeros_like(z) if width is None else slopes_at(loss, z, width))
        intercepts.append(intercept(loss, slope, offset, 1.0))
        table[counted] = slope
        degree[own] += table.sum(axis=1)
        degree[columns] += table.sum(axis=0)
        pulled += table @ block.coords[columns]
        sizes = np.abs(table)
        mass += norms[own] @ sizes.sum(axis=1) + norms[columns] @ sizes.sum(axis=0)
    return np.array(intercepts), degree, pulled, mass


def _sum_down(terms: Array) -> float:
    """Add with one rounding, downward. What overflows proves nothing."""
    with np.errstate(over="ignore"):
        if not np.isfinite(np.abs(terms).sum()):
            return -math.inf
    total = math.fsum(terms.tolist())
    return total - EPS * abs(total)
