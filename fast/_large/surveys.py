"""Sweeps a large loss for its value and gradient, and samples the entries where it is curved."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from certmetric._model import HingeSum, ListedSum, Sum, SweptSum, slopes_at
from certmetric._numerics import Array
from certmetric._operators import Hinges, Metric, Minorant, Request, Slopes
from certmetric.fast._large.sampling import Sampler, draw_by_importance

# A sample is chosen among so many times more entries, of which there are at most so many.
_CANDIDATES, _MOST_CANDIDATES = 10, 1_500_000
# Of a sample, this share is spread evenly, and the rest goes where the loss is curved.
_EVEN_SHARE = 0.1
# A smaller relative change of a slope may be its rounding.
_ROUNDING = 1e-9


class Survey(NamedTuple):
    """A term's `value` at the anchor, and the `tangent` that its smoothed slopes there give it.

    Near the anchor the term bends as Σ w·c·Δ²/2 does, over the `sample`'s weights w, the
    `curvature` c, and the changes Δ of its entries `z`. Each stands for `multiplicity` entries.
    `excess` estimates how far smoothing over a given width raises the value.
    """

    value: float
    tangent: Minorant
    sample: Hinges
    z: Array
    multiplicity: Array
    curvature: Array | float
    excess: Callable[[float], float]


class KinkSurveyor:
    """For a loss max(low·z, high·z), whose slope is smoothed to a ramp centred on the kink.

    The compiled sweep of hinges draws the sample. The ramp's width is in the units of distances.
    """

    def __init__(self, term: Sum, rng: np.random.Generator) -> None:
        assert term.loss._kink is not None
        self.term, (low, high) = term, term.loss._kink
        self.rise, self.centre = high - low, (high + low) / 2
        hinges = term.as_hinges(_MOST_CANDIDATES, rng) if isinstance(term, SweptSum) else term
        assert isinstance(hinges, HingeSum)
        self.sampler = Sampler(hinges)

    def replace_hinges(self, hinges: HingeSum) -> None:
        """Go on with other hinges of the same pairs."""
        self.term = self.sampler.loss = hinges

    def slopes(self, point: Metric, width: float) -> Slopes:
        """Only the rule of fused hinges has a threshold. For another, the anchor is scaled.

        At k·A the entry is kz + (1 − k)a, which moves the kink by as much.
        """
        term, step = self.term, width / self.rise
        if not isinstance(term, SweptSum):
            return Slopes(point, step, -self.centre * step)
        step *= abs(term.scale)
        k = term.offset / (term.offset + self.centre * step or np.inf)
        return Slopes(point.times(k), k * step) if k > 0 else Slopes(point, step)

    def survey(self, anchor: Metric, width: float, size: float, stride: float) -> Survey:
        term, dual, sampler = self.term, self.slopes(anchor, width), self.sampler
        is_fused, sampling = term is sampler.loss, sampler.plan(anchor, size, core=width / 2)
        request = Request(anchor, dual.threshold, dual.width, sampling, with_scatter=is_fused)
        sweep, hinges, z, multiplicity = sampler.draw(request)
        value, tangent = sweep.loss, Minorant(sweep.offset, sweep.scatter, 0.0)
        if not is_fused:
            value, tangent = term.enclose(anchor).upper, term.minorant(dual)
        sample = replace(hinges, weight=hinges.weight * multiplicity)

        def excess(width: float) -> float:
            depths = np.maximum(width / 2 - np.abs(z), 0.0)
            return self.rise * float(sample.weight @ depths**2) / (2 * width)

        return Survey(value, tangent, sample, z, multiplicity, self.rise / width, excess)


class CurvatureSurveyor:
    """For any other loss. It draws many pairs uniformly, and samples among those in each round."""

    def __init__(self, term: SweptSum, rng: np.random.Generator) -> None:
        self.term, self._rng, self._count = term, rng, 0

    def slopes(self, point: Metric, width: float) -> Slopes:
        return Slopes(point, 0.0 if self.term.loss.smooth else width)

    def survey(self, anchor: Metric, width: float, size: float, stride: float) -> Survey:
        """Keep each pair by its share of the Hessian: its curvature times its whitened ‖δ‖⁴.

        The curvature is the mean over an expected step, which changes z by the share `stride`.
        """
        term, rows, dual = self.term, self.term.rows, self.slopes(anchor, width)
        count = min(size * max(_CANDIDATES, 3 / (dual.width or np.inf)), _MOST_CANDIDATES)
        if (count := int(min(count, term.size))) > self._count:
            self._drawn, self._count = term.draw(count, self._rng), count
            self._sizes = self._drawn.entries.distances.residuals(rows, rows.whitening) ** 2
        distances = self._drawn.entries.distances
        z = term.offset + term.scale * (d := distances.residuals(rows, anchor))
        reach = np.clip(stride, 1e-5, 1.0) * (min(float(np.abs(z).mean()), 1.0) or 1.0)
        low, high = np.clip([z - reach, z + reach], *(z + term.loss._domain(1)) / 2)
        below, above = (slopes_at(term.loss, end, dual.width) for end in (low, high))
        rise = np.where(above - below > _ROUNDING * np.abs(above), above - below, 0.0)
        curvature = term.scale**2 * np.nan_to_num(rise / (high - low), posinf=0.0)
        importance = curvature * self._sizes
        importance += _EVEN_SHARE * importance.mean() * (importance > 0)
        kept, chance = draw_by_importance(importance, size, self._rng.random())
        multiplicity = term.size / self._count / chance
        sample = replace(distances.subset(kept), weight=term.weight * multiplicity)
        value, tangent = term.enclose(anchor).upper, term.minorant(dual)
        excess = partial(_envelope_excess, self._drawn, z)
        return Survey(value, tangent, sample, d[kept], multiplicity, curvature[kept], excess)


def _envelope_excess(term: ListedSum, z: Array, width: float) -> float:
    """Return the sum's Moreau envelope less the sum itself, at the entries z."""
    if not width:
        return 0.0
    loss, inner = term.loss, term.loss.prox(z, np.full_like(z, width))
    return float(term.weight @ (loss.value(inner) + (z - inner) ** 2 / (2 * width) - loss.value(z)))


Surveyor = KinkSurveyor | CurvatureSurveyor
