"""The softmax over distances, swept in blocks of anchors, so that no n × n array is formed."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from certmetric._numerics import EPS, Array, Enclosure, map_blocks
from certmetric._operators.choices import Choices
from certmetric._operators.embedding import Embedding
from certmetric._operators.points import Metric
from certmetric._operators.rows import Rows

# In single or in double precision.
Floats = NDArray[Any]

_BLOCK_ENTRIES = 1 << 22
# Logits this far below their row's largest are raised to it, since subnormal numbers are slow.
_LOWEST_LOGIT = {np.float32: -50.0, np.float64: -300.0}


@dataclass(frozen=True, eq=False)
class Softmax:
    """The probabilities p of `choices` at `point`, reduced to what losses and gradients need.

    In double precision, each distance was first lowered by its rounding error, so that
    `log_sums` errs upwards. Single precision serves only to propose points.

    Attributes
    ----------
    log_sums : ndarray of shape (n_anchors,)
        log Σₖ exp(−d(i, k)).
    entropies : ndarray of shape (n_anchors,)
        −Σₖ pᵢₖ log pᵢₖ; 0 in single precision.
    means : ndarray of shape (n_anchors, k)
        Σₖ pᵢₖxₖ, in the rows' coordinates.
    degrees : ndarray of shape (n,)
        Σₖ wᵢpᵢₖ + wₖpₖᵢ.
    """

    choices: Choices
    rows: Rows
    point: Metric
    log_sums: Array
    entropies: Array
    means: Floats
    degrees: Array

    @classmethod
    def at(cls, choices: Choices, rows: Rows, point: Metric, *, single: bool = False) -> "Softmax":
        """Sweep on threads or a cluster. `single` needs a point without `coef`."""
        starts = range(0, len(choices.anchors), _block_height(choices, rows))
        log_sums, entropies = np.empty((2, len(choices.anchors)))
        means = np.empty((len(log_sums), rows.dim), np.float32 if single else np.float64)
        chosen = np.zeros(len(choices.candidates))
        blocks = map_blocks(_Blocks, (choices, rows), (point, single), starts)
        for first, found in zip(starts, blocks, strict=True):
            block = slice(first, first + starts.step)
            log_sums[block], entropies[block], means[block], masses = found
            chosen += masses
        degrees = np.zeros(len(rows.X))
        degrees[choices.anchors] = choices.weights
        degrees[choices.candidates] += chosen
        return cls(choices, rows, point, log_sums, entropies, means, degrees)

    @cached_property
    def scatter(self) -> Floats:
        """Σ wᵢpᵢₖ δᵢₖδᵢₖᵀ, shape (k, k): minus the gradient of Σ wᵢ·log_sumsᵢ."""
        kind = self.means.dtype
        coords: Floats = self.rows.single_coords if kind == np.float32 else self.rows.coords
        # (D/2 − WP)X. With its transpose it makes the Laplacian, at one product's cost.
        push = (self.degrees / 2).astype(kind)[:, None] * coords
        anchors = self.choices.anchors if len(self.means) < len(push) else slice(None)
        push[anchors] -= self.choices.weights.astype(kind)[:, None] * self.means
        half = coords.T @ push
        return np.asarray(half + half.T)

    def enclose(self) -> Enclosure:
        """Enclose the loss, from a sweep in double precision."""
        choices, embedding = self.choices, Embedding.of(self.rows, self.point)
        left, right = embedding.left, embedding.right
        rounding = softmax_rounding(choices, self.rows)
        degrees = choices.target_degrees(len(left))
        linear = float(np.einsum("ij,ij->i", left, choices.laplacian_times(right)).sum())
        # Cauchy–Schwarz bounds the products that cancel in it.
        sizes = [math.sqrt(degrees @ np.einsum("ij,ij->i", side, side)) for side in (left, right)]
        error = 4 * rounding * sizes[0] * sizes[1] + 2 * float(degrees @ embedding.errors)
        magnitudes = np.abs(self.log_sums) + math.log(len(choices.candidates)) + 1
        error += 2 * rounding * float(choices.weights @ magnitudes)
        value = linear + float(choices.weights @ self.log_sums)
        # The log-sum-exp lies above its tangent, so the lowered distances added at most this.
        raised = 4 * float(self.degrees @ embedding.errors)
        return Enclosure.between(value - error - raised, value + error)


def _block_height(choices: Choices, rows: Rows) -> int:
    """Wide rows want tall blocks for BLAS, and narrow ones a block that stays in the cache."""
    tallest = min(max(64, rows.dim), 256, max(8, _BLOCK_ENTRIES // len(choices.candidates)))
    n_anchors = max(len(choices.anchors), 1)
    return math.ceil(n_anchors / math.ceil(n_anchors / tallest))


class _Blocks:
    """The rows' images, and what is found for the block of anchors at a position."""

    def __init__(self, choices: Choices, rows: Rows, point: Metric, single: bool) -> None:
        self.choices, self.single, self.height = choices, single, _block_height(choices, rows)
        coords: Floats = rows.single_coords if single else rows.coords
        self.left: Floats
        right: Floats
        if single:
            factor = point.vectors if rows.basis is None else point.vectors @ rows.basis
            self.left = right = coords @ factor.astype(np.float32).T
            self.lengths = np.einsum("ij,ij->i", right, right)
        else:
            embedding = Embedding.of(rows, point)
            self.left, right = embedding.left, embedding.right
            self.lengths = np.einsum("ij,ij->i", self.left, right) - 2 * embedding.errors
        among = choices.candidates if len(choices.candidates) < len(right) else slice(None)
        self.right, self.right_lengths = right[among], self.lengths[among]
        self.coords = coords[among]

    def odds(self, span: slice) -> tuple[Floats, Floats, Floats]:
        """Return each anchor's largest −d, its logits less that, and their exponentials."""
        anchors, places = self.choices.anchors[span], self.choices.own_places[span]
        own = np.flatnonzero(places >= 0), places[places >= 0]
        logits = (2 * self.left[anchors]) @ self.right.T
        logits -= self.right_lengths
        logits[own] = -np.inf
        top = logits.max(axis=1)
        logits -= top[:, None]
        np.maximum(logits, _LOWEST_LOGIT[logits.dtype.type], out=logits)
        odds = np.exp(logits, out=logits if self.single else None)
        odds[own] = 0
        return top - self.lengths[anchors], logits, odds

    def __call__(self, first: int) -> tuple[Floats, Floats | float, Floats, Floats]:
        span = slice(first, first + self.height)
        with np.errstate(all="ignore"):
            top, logits, odds = self.odds(span)
            totals = odds.sum(axis=1)
            logs = np.log(totals)
            entropies = 0.0 if self.single else logs - np.einsum("ij,ij->i", odds, logits) / totals
            masses = (self.choices.weights[span] / totals).astype(odds.dtype) @ odds
            return top + logs, entropies, odds @ self.coords / totals[:, None], masses


def softmax_odds(choices: Choices, rows: Rows, point: Metric) -> Array:
    """Return the numbers that a sweep takes p in proportion to, shape (n_anchors, n_candidates)."""
    blocks = _Blocks(choices, rows, point, single=False)
    starts = range(0, len(choices.anchors), blocks.height)
    return np.vstack([blocks.odds(slice(first, first + blocks.height))[2] for first in starts])


def softmax_rounding(choices: Choices, rows: Rows) -> float:
    """Return the relative error allowed for a sum over the candidates, and then over the rows."""
    return rows.rounding + EPS * (max(choices.longest_sum - len(rows.X), 0) + 8)
