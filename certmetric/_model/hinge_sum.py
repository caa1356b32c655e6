"""A sum of hinges, Σ wₖ[aₖ + ⟨Gₖ, A⟩]₊, and the linear minorant that multipliers give it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from certmetric._model import formula
from certmetric._model.summand import Listing
from certmetric._model.sums import Affine, Sum
from certmetric._numerics import EPS, Array, Enclosure, Indices, frozen, require_memory
from certmetric._operators import (
    LIST_LIMIT,
    TIGHT_ENOUGH,
    Dual,
    Embedding,
    Entries,
    Family,
    Hinges,
    Listed,
    MergedFamilies,
    Metric,
    Minorant,
    Request,
    Sampling,
    Slopes,
    Sweep,
    enclose_sum,
    explicit,
    with_explicit,
)
from certmetric._parts import Distances, Hinge, Loss, Term

# A problem's sum of hinges is the first of its summands, so this numbers its multipliers.
HINGES = 0

_BYTES_PER_LISTED_HINGE = 160

_MOST_KEPT = 1 << 19

# An active set has at most so many hinges. A smaller share of all than the second number cannot
# cancel the gradient at a rough point.
_MOST_ACTIVE, _LEAST_ACTIVE_SHARE = 100_000, 0.01


@dataclass(frozen=True, eq=False)
class HingeSum(Sum):
    """The hinges of pairs and triplets, fused so that one compiled sweep visits them all.

    Codes run through the `families` one after another. The natural size is Σ w|a|.
    """

    loss: Loss = field(default=Hinge(), kw_only=True)
    families: tuple[Family, ...]

    @property
    def size(self) -> int:
        return sum(family.size for family in self.families)

    @cached_property
    def natural_size(self) -> float:
        return sum(family.natural_size for family in self.families)

    @property
    def term(self) -> Term:
        return Term(self.loss, Distances.of(Entries.of_hinges(self.listed)), self.listed.weight)

    def affine(self) -> Affine:
        hinges = self.listed
        return Affine([(0, None, hinges)], hinges.offset, hinges.weight, hinges.weight)

    def lines(self) -> list[formula.Line]:
        return [line for family in self.families for line in formula.of_family(family)]

    @cached_property
    def first_codes(self) -> Indices:
        """Where each family's codes begin, and where the last one's end."""
        return np.cumsum([0, *(family.n_codes for family in self.families)])

    @cached_property
    def listed(self) -> Hinges:
        """Every hinge, in the order of their codes."""
        require_memory(
            _BYTES_PER_LISTED_HINGE * self.size,
            f"listing {self.size:,} hinges",
            'use solver="auto", which needs no list',
        )
        return Hinges.join(
            [
                family.hinges
                if isinstance(family, Listed)
                else family.take(self.rows, family.all_codes())
                for family in self.families
            ]
        )

    def take(self, codes: Indices) -> Hinges:
        """List the hinges that have these codes, which must be valid and in rising order."""
        return Hinges.join([family.take(self.rows, own) for family, own in self._split(codes)])

    def scales(self, point: Metric, codes: Indices) -> Array:
        """Return `Family.scales` for such codes."""
        return np.concatenate([f.scales(self.rows, point, own) for f, own in self._split(codes)])

    def _split(self, codes: Indices) -> Iterator[tuple[Family, Indices]]:
        runs = np.split(codes, np.searchsorted(codes, self.first_codes[1:-1]))
        for family, run, first in zip(self.families, runs, self.first_codes, strict=False):
            yield family, run - first

    def draw(self, count: int, rng: np.random.Generator) -> "HingeSum":
        """Return a uniform sample whose expected value is this sum."""
        codes, multiplicity = self.uniform_sample(count, rng)
        hinges = self.take(codes)
        return HingeSum(self.rows, (Listed(replace(hinges, weight=hinges.weight * multiplicity)),))

    def uniform_sample(self, size: int, seed: Any = 0) -> tuple[Indices, Array]:
        """Draw the codes of about `size` hinges from each family, and how many each stands for."""
        rng = np.random.default_rng(seed)
        codes, multiplicities = [], []
        for family, first in zip(self.families, self.first_codes, strict=False):
            n_drawn = min(family.n_codes, size * family.n_codes // max(family.size, 1))
            drawn = np.sort(rng.choice(family.n_codes, n_drawn, replace=False))
            codes.append(first + drawn[family.names_hinge(drawn)])
            multiplicities.append(np.full(len(codes[-1]), family.size / max(len(codes[-1]), 1)))
        return np.concatenate(codes), np.concatenate(multiplicities)

    @cached_property
    def duplicates(self) -> MergedFamilies:
        return MergedFamilies.of(self.rows, self.families, self.first_codes)

    @cached_property
    def merged(self) -> Hinges:
        """The distinct hinges, each with the weight of all its duplicates. They must be few."""
        assert self.duplicates.distinct is not None
        return self._take_merged(self.duplicates.distinct)

    def _take_merged(self, codes: Indices) -> Hinges:
        hinges = self.take(codes)
        return replace(hinges, weight=hinges.weight * self.duplicates.count(codes))

    def explicit(self, dual: Dual | None) -> Array:
        """Return one α per hinge, each between 0 and the hinge's weight."""
        hinges = self.listed
        if dual is None:
            return np.zeros(len(hinges))
        alpha = explicit(dual)
        if isinstance(rule := dual, Slopes):
            runs = zip(self.families, self.first_codes, strict=False)
            codes = np.concatenate([family.all_codes() + first for family, first in runs])
            alpha = np.zeros(len(hinges))
            alpha[np.searchsorted(codes, rule.codes)] = rule.alpha
            if rule.is_merged:
                firsts = np.searchsorted(codes, self.duplicates.first(codes))
                alpha = alpha[firsts] / self.duplicates.count(codes)[firsts]
            with np.errstate(all="ignore"):
                excess = hinges.residuals(self.rows, rule.anchor) - rule.threshold
                ramp = hinges.weight * np.minimum(excess / rule.width, 1.0)
            alpha = np.where(excess > 0, ramp, alpha)
        return np.asarray(np.clip(alpha, 0.0, hinges.weight))

    def sweep(self, request: Request) -> Sweep:
        """Visit every hinge, in blocks."""
        parts, sampling = [], request.sampling
        for number, family in enumerate(self.families):
            own = sampling._replace(seed=sampling.seed * len(self.families) + number)
            part = family.sweep(self.rows, request._replace(sampling=own))
            parts.append(part._replace(codes=np.sort(part.codes) + self.first_codes[number]))
        sweep = Sweep.total(parts, sampling.capacity)
        self._latest[:] = [(request, sweep._replace(scatter=frozen(sweep.scatter)))]
        return sweep

    @cached_property
    def _latest(self) -> list[tuple[Request, Sweep]]:
        """The last sweep. A solver often proposes the very point that it had swept."""
        return []

    def _recall(self, wanted: Request) -> Sweep:
        for asked, sweep in self._latest:
            same_sums = asked.with_scatter and asked[1:3] == wanted[1:3]
            if asked.point is wanted.point and (same_sums or not wanted.with_scatter):
                return sweep
        return self.sweep(wanted)

    def __getstate__(self) -> dict[str, object]:
        """Leave out what is cached, which can be far larger than the rows."""
        return {"rows": self.rows, "loss": self.loss, "families": self.families}

    def value(self, point: Metric) -> float:
        """Return an upper bound on the loss at `point`."""
        return self.enclose(point).upper

    def enclose(self, point: Metric, beside: float = 0.0) -> Enclosure:
        """Enclose the loss at `point`. `beside` is the size of the objective's other terms."""
        if self.size <= LIST_LIMIT or all(isinstance(f, Listed) for f in self.families):
            return self._sum([self.listed], point, beside)
        if self.duplicates.distinct is not None:
            return self._sum([self.merged], point, beside)
        rules = [family for family in self.families if not isinstance(family, Listed)]
        lists = [family.hinges for family in self.families if isinstance(family, Listed)]
        sweep = self._recall(Request(point, with_scatter=False))
        listed = self._sum(lists, point, beside + max(sweep.ruled - sweep.doubt, 0.0))
        rough = Enclosure.between(max(sweep.ruled - sweep.doubt, 0.0), sweep.ruled + sweep.doubt)
        if not sweep.doubt <= TIGHT_ENOUGH * (rough.lower + listed.lower + beside) < np.inf:
            # The sweep's ‖u‖² + ‖v‖² − 2u·v has rounded away too much.
            near = (run for family in rules for run in self._maybe_on(family, point))
            rough = rough.narrowed(self._sum(near, point, beside))
        return rough + listed

    def _maybe_on(self, family: Family, point: Metric) -> Iterator[Hinges]:
        """List, in runs, every hinge that a sweep cannot prove to be off; or else all of them."""
        worst = 4 * float(Embedding.of(self.rows, point).errors.max())
        runs: Iterable[Indices] = family.code_runs()
        if worst < 1e-3:
            keep = Sampling(2 * worst + 1e-9, ceiling=0.0, unit_weight=np.inf, capacity=_MOST_KEPT)
            codes = family.sweep(self.rows, Request(point, sampling=keep, with_scatter=False)).codes
            runs = [codes] if len(codes) < _MOST_KEPT else runs
        return (family.take(self.rows, codes) for codes in runs)

    def _sum(self, parts: Iterable[Hinges], point: Metric, beside: float) -> Enclosure:
        sums = (enclose_sum(hinges, self.rows, point, self.loss.range, beside) for hinges in parts)
        return sum(sums, next(sums, Enclosure.around(0.0)))

    def minorant(self, dual: Dual | None, *, by_feature: bool = False) -> Minorant:
        """Clip the multipliers to 0 ≤ α ≤ w, and form the minorant that they give."""
        rows = self.rows
        if dual is None:
            return Minorant(0.0, np.zeros((rows.dim, rows.dim)), 0.0)
        rule, given = dual if isinstance(dual, Slopes) else None, explicit(dual)
        expected = self.size if rule is None else len(rule.codes)
        if given.shape != (expected,):
            raise ValueError(f"multipliers must have {expected} entries, not shape {given.shape}")
        hinges, ceiling = self.named_by(dual)
        alpha = np.fmin(np.fmax(given, 0.0), ceiling)
        terms = alpha * hinges.offset
        offset, magnitude = float(terms.sum()), float(np.abs(terms).sum())
        scatter, mass = hinges.adjoint(rows.coords, alpha), hinges.mass(rows, alpha)
        if rule is not None and rule.threshold < np.inf:
            on = self._recall(Request(rule.anchor, rule.threshold, rule.width))
            offset, scatter, mass = offset + on.offset, scatter + on.scatter, mass + on.mass
            magnitude += self.natural_size * len(rows.X) / 32
        return Minorant(offset - 32 * EPS * magnitude, scatter, rows.rounding * mass)

    def listing(self, dual: Dual | None, point: Metric | None = None) -> Listing | None:
        if point is not None and isinstance(dual, Slopes) and not len(dual.codes):
            dual = self._with_active_set(point) or dual
        if not len(explicit(dual)):
            return None
        (hinges, ceiling), given = self.named_by(dual), explicit(dual)
        chosen = np.flatnonzero(ceiling[: len(hinges.index)])

        def with_alpha(alpha: Array) -> Dual:
            whole = given.copy()
            whole[chosen] = alpha
            return with_explicit(dual, whole)

        entries, weight = Entries.of_hinges(hinges.subset(chosen)), ceiling[chosen]
        slopes = self.loss.admit(np.nan_to_num(given[chosen]) / weight)
        return Listing(self.loss, entries, weight, slopes, with_alpha)

    def _with_active_set(self, point: Metric) -> Slopes | None:
        """Return the slopes at `point`, with the hinges near their kink named."""
        if not 0 < self.size <= _MOST_ACTIVE / _LEAST_ACTIVE_SHARE:
            return None
        codes, multiplicity = self.uniform_sample(10_000)
        depths = np.abs(self.take(codes).residuals(self.rows, point))
        share = min(_MOST_ACTIVE / self.size, 0.1)
        width = np.quantile(depths, share, weights=multiplicity, method="inverted_cdf") + 1e-9
        keep = Sampling(float(width), unit_weight=np.inf, capacity=4 * _MOST_ACTIVE)
        codes = self.sweep(Request(point, float(width), sampling=keep)).codes
        hinges = self.take(codes)
        residuals = hinges.residuals(self.rows, point)
        inside = np.abs(residuals) <= width
        alpha = (hinges.weight * (residuals > 0))[inside]
        return Slopes(point, threshold=float(width), codes=codes[inside], alpha=alpha)

    def named_by(self, dual: Dual | None) -> tuple[Hinges, Array]:
        """List the hinges that `dual` gives a number each, with the most that each may take."""
        return self._free(dual) if isinstance(dual, Slopes) else (self.listed, self.listed.weight)

    def _free(self, rule: Slopes) -> tuple[Hinges, Array]:
        """List the hinges that `rule` names, with the largest multiplier that each may take.

        That is 0 for a hinge that the sweep, with its own rounding, might count as on as well.
        """
        if not self._are_codes(rule.codes):
            raise ValueError("multipliers must name hinges of this problem, in rising order")
        if rule.is_merged and rule.threshold == np.inf:
            hinges = self._take_merged(rule.codes)
            return hinges, hinges.weight
        hinges = self.take(rule.codes)
        embedding = Embedding.of(self.rows, rule.anchor)
        left, right = embedding.left, embedding.right
        of_left, of_right = (np.linalg.norm(side, axis=1) for side in (left, right))
        lengths = of_left.take(hinges.index.T).max(0) * of_right.take(hinges.index.T).max(0)
        slack = 16 * EPS * (left.shape[1] + 4) * (lengths + np.abs(hinges.offset) + 1)
        off = hinges.residuals_in(embedding) < rule.threshold - slack
        return hinges, np.where(off, hinges.weight, 0.0)

    def _are_codes(self, codes: Indices) -> bool:
        if np.any(np.diff(codes, prepend=-1, append=self.first_codes[-1]) <= 0):
            return False
        return all(family.names_hinge(own).all() for family, own in self._split(codes))
