"""The softmax loss over a problem's rows. Any rows of probabilities are its multipliers."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import entr, logsumexp, xlog1py

from certmetric._model.summand import Listing, Room
from certmetric._model.sums import Affine, ListedSum, Sum
from certmetric._numerics import EPS, Array, Enclosure, symmetric
from certmetric._operators import (
    LIST_LIMIT,
    UNDERFLOW,
    Choices,
    Dual,
    Entries,
    Floats,
    Metric,
    Minorant,
    PairChoices,
    Slopes,
    Softmax,
    softmax_odds,
    softmax_rounding,
)
from certmetric._parts import CrossEntropy, Term, softmax_of

# A small sum is listed where a sweep leaves it less exact than this, or so little entropy.
_TIGHT = 1e-10
_NEARLY_SURE = 0.01
# Solvers list a softmax of up to this many anchors and candidates.
_LISTED_ROWS = 200


@dataclass(frozen=True, eq=False)
class SoftmaxSum(Sum):
    """Σ t·d + Σ w·log Σ exp(−d), which for any probabilities q is at least Σ (t − wq)d + Σ w·H(q).

    The multipliers are `Slopes`, which stand for the softmax at their anchor, or else t − wq.
    """

    loss: CrossEntropy

    has_single_precision = True

    @property
    def choices(self) -> Choices:
        return self.loss.choices

    @property
    def size(self) -> int:
        return len(self.choices)

    @property
    def natural_size(self) -> float:
        return float(self.choices.weights.sum())

    @property
    def term(self) -> Term:
        return softmax_of(self.choices)

    @cached_property
    def entries(self) -> Entries:
        return self.term.z.listed()

    @property
    def is_swept(self) -> bool:
        return self.size > _LISTED_ROWS**2

    def affine(self) -> Affine:
        """An anchor's entries share its weight."""
        counts = self.choices.counted.sum(axis=1)
        share = np.repeat(self.choices.weights / counts, counts)
        parts = [(0, *self.entries.factored())]
        return Affine(parts, self.entries.offset, np.ones(self.size), share)

    @cached_property
    def linear_term(self) -> Array:
        """Σ t·δδᵀ in the rows' coordinates, shape (k, k)."""
        return symmetric(self.rows.coords.T @ self.choices.laplacian_times(self.rows.coords))

    def value_and_gradient(self, point: Metric, matrix: Floats) -> tuple[float, Floats]:
        swept = Softmax.at(self.choices, self.rows, point, single=matrix.dtype == np.float32)
        to_targets = self.linear_term.astype(matrix.dtype, copy=False)
        value = (
            np.sum(to_targets * matrix, dtype=np.float64) + self.choices.weights @ swept.log_sums
        )
        return float(value), to_targets - swept.scatter

    def at(self, point: Metric) -> Softmax:
        """Sweep in double precision. A point's value and its multipliers share one sweep."""
        if not self._latest or self._latest[0].point is not point:
            self._latest[:] = [Softmax.at(self.choices, self.rows, point)]
        return self._latest[0]

    @cached_property
    def _latest(self) -> list[Softmax]:
        return []

    def __getstate__(self) -> dict[str, object]:
        """Leave out what is cached."""
        return {"rows": self.rows, "loss": CrossEntropy(self.choices)}

    def enclose(self, point: Metric, beside: float = 0.0) -> Enclosure:
        found = self.at(point).enclose().narrowed(Enclosure.between(0.0, np.inf))
        is_tight = found.upper - found.lower <= _TIGHT * (found.lower + beside)
        return found if is_tight or self.size > LIST_LIMIT else found.narrowed(self._listed(point))

    def _listed(self, point: Metric) -> Enclosure:
        """Measure each distance from its anchor's least, so that a loss near 0 keeps its digits."""
        choices, rounding = self.choices, softmax_rounding(self.choices, self.rows)
        low, high = (self.loss.table(end, np.inf) for end in self.entries.enclose(self.rows, point))
        least = np.arange(len(low)), high.argmin(axis=1)
        rest = choices.counted.copy()
        rest[least] = False
        low, high = low - high[least][:, None], high - low[least][:, None]

        def end(to_targets: Array, to_others: Array, side: int) -> float:
            weighted = self.loss.targets[rest] * to_targets[rest]
            logits = np.where(rest, -to_others * (1 - side * EPS * np.sign(to_others)), -np.inf)
            logs = float(choices.weights @ np.logaddexp(0.0, logsumexp(logits, axis=1)))
            # Short of underflow a logit is above −1024, and its rounding is relative to that.
            error = (
                (1024 * EPS + 2 * rounding) * logs
                + rounding * float(np.abs(weighted).sum())
                + UNDERFLOW * (1 + self.natural_size)
            )
            return math.fsum(weighted) + logs + side * error

        if not np.isfinite(high[rest] - low[rest]).all():
            return Enclosure.between(0.0, np.inf)
        return Enclosure.between(end(low, high, -1), end(high, low, 1))

    def listing(self, dual: Dual | None, point: Metric | None = None) -> Listing | None:
        if dual is None or self.size > LIST_LIMIT:
            return None
        listed = ListedSum(self.rows, self.loss, self.entries, np.ones(self.size))
        return listed.listing(dual)

    def explicit(self, dual: Dual | None) -> Array:
        if isinstance(dual, Slopes):
            return self.loss.subgradient(self.entries.at(self.rows, dual.anchor))
        return self.loss.admit(np.zeros(self.size) if dual is None else dual)

    def room(self, dual: Dual | None) -> Room | None:
        """Probability can pass between each entry and its anchor's likeliest, for all entropy."""
        if dual is None or isinstance(dual, Slopes):
            return None
        q, counted = self.loss.probabilities(np.nan_to_num(dual)), self.choices.counted
        shares = np.minimum(q, q.max(axis=1, keepdims=True) / q.shape[1]) / 2
        places = (np.cumsum(counted).reshape(q.shape) - 1)[np.arange(len(q)), q.argmax(axis=1)]
        pairs = self.entries.pairs[0]
        both = np.stack([pairs, pairs[places[np.nonzero(counted)[0]]]])
        entries = Entries(both, np.outer([1.0, -1.0], np.ones(self.size)), np.zeros(self.size))
        widths = (self.choices.weights[:, None] * shares)[counted]
        return Room(entries, widths, self.minorant(dual).offset)

    def minorant(self, dual: Dual | None, *, by_feature: bool = False) -> Minorant:
        rows, choices = self.rows, self.choices
        if dual is None:
            return Minorant(0.0, np.zeros((rows.dim, rows.dim)), 0.0)
        if not isinstance(dual, Slopes):
            if dual.shape != (self.size,):
                raise ValueError(f"multipliers must have {self.size} entries, not {dual.shape}")
            return self._of_odds(self.loss.probabilities(np.nan_to_num(dual)))
        swept, rounding = self.at(dual.anchor), softmax_rounding(choices, rows)
        gain = float(choices.weights @ swept.entropies)
        if gain < _NEARLY_SURE * self.natural_size and self.size <= LIST_LIMIT:
            return self._of_odds(softmax_odds(choices, rows, dual.anchor))
        errors = 4 * rounding * (swept.degrees + choices.target_degrees(len(rows.X)))
        offset = gain - 2 * rounding * (gain + self.natural_size)
        if by_feature and rows.basis is None:
            # By Cauchy–Schwarz, each entry's products are within the root of two of these sums.
            return Minorant(offset, self.linear_term - swept.scatter, 0.0, errors @ rows.coords**2)
        return Minorant(
            offset, self.linear_term - swept.scatter, float(errors @ rows.squared_norms)
        )

    def _of_odds(self, odds: Array) -> Minorant:
        """An anchor's slopes sum to 0. That gives its likeliest entry's, where t − wq cancels."""
        rows, choices, weights = self.rows, self.choices, self.choices.weights[:, None]
        likeliest = np.arange(len(odds)), odds.argmax(axis=1)
        q, targets = odds / odds.sum(axis=1, keepdims=True), self.loss.targets.copy()
        q[likeliest] = targets[likeliest] = 0.0
        slopes, sizes, doubt = targets - weights * q, targets + weights * q, q.sum(axis=1)
        slopes[likeliest], sizes[likeliest] = -slopes.sum(axis=1), sizes.sum(axis=1)
        gain = float(choices.weights @ (entr(q).sum(axis=1) - xlog1py(1 - doubt, -doubt)))
        mass = sizes.sum(axis=1) @ rows.squared_norms[choices.anchors]
        mass += sizes.sum(axis=0) @ rows.squared_norms[choices.candidates]
        linear = self.entries.adjoint(rows, slopes[choices.counted])
        rounding = softmax_rounding(choices, rows)
        return Minorant(
            gain * (1 - 8 * rounding), linear.scatter, linear.error + 4 * rounding * mass
        )

    def draw(self, count: int, rng: np.random.Generator) -> "SoftmaxSum":
        """Take as many rows as are listed. Targets only add a linear term, so any will do."""
        choices = self.choices
        kept, among = (
            np.sort(rng.permutation(len(rows))[:_LISTED_ROWS])
            for rows in (choices.anchors, choices.candidates)
        )
        anchors, candidates = choices.anchors[kept], choices.candidates[among]
        pairs = np.column_stack([anchors, np.where(anchors == candidates[0], *candidates[[-1, 0]])])
        weights = choices.weights[kept] * (self.natural_size / choices.weights[kept].sum())
        return SoftmaxSum(self.rows, CrossEntropy(PairChoices(candidates, pairs, weights)))
