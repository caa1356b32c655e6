"""The softmax over distances, swept in blocks of anchors, so that no n × n array is formed."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from certmetric._distances.choices import Choices
from certmetric._distances.embedding import Embedding
from certmetric._distances.points import Metric
from certmetric._distances.rows import Rows
from certmetric._numerics import Array, Enclosure, map_blocks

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
        blocks = map_blocks(_prepare, (choices, rows), (point, single), starts)
        for first, found in zip(starts, blocks, strict=True):
            block = slice(first, first + starts.step)
            log_sums[block], entropies[block], means[block], masses = found
            chosen += masses
        degrees = choices.row_weights.copy()
        degrees[choices.candidates] += chosen
        return cls(choices, rows, point, log_sums, entropies, means, degrees)

    @cached_property
    def scatter(self) -> Floats:
        """Σ wᵢpᵢₖ δᵢₖδᵢₖᵀ, shape (k, k): minus the gradient of Σ wᵢ·log_sumsᵢ."""
        half = self._coords.T @ self._half_push()
        return np.asarray(half + half.T)

    @property
    def scatter_diagonal(self) -> Floats:
        """The diagonal of `scatter`, shape (k,), without forming the rest."""
        return np.asarray(2 * np.einsum("ij,ij->j", self._coords, self._half_push()))

    @property
    def _coords(self) -> Floats:
        return self.rows.single_coords if self.means.dtype == np.float32 else self.rows.coords

    def _half_push(self) -> Floats:
        """Return (D/2 − WP)X. With its transpose it makes the Laplacian, at one product's cost."""
        kind = self.means.dtype
        push = (self.degrees / 2).astype(kind)[:, None] * self._coords
        anchors = self.choices.anchors if len(self.means) < len(push) else slice(None)
        push[anchors] -= self.choices.weights.astype(kind)[:, None] * self.means
        return np.asarray(push)

    def enclose(self) -> Enclosure:
        """Enclose the loss, from a sweep in double precision."""
        choices, embedding = self.choices, Embedding.of(self.rows, self.point)
        left, right, degrees = embedding.left, embedding.right, choices.target_degrees
        pulled = float(np.einsum("ij,ij->i", left, choices.pull(right)).sum())
        # Cauchy–Schwarz bounds the products that cancel in it.
        sizes = [math.sqrt(degrees @ np.einsum("ij,ij->i", side, side)) for side in (left, right)]
        error = 4 * choices.rounding * sizes[0] * sizes[1] + 2 * float(degrees @ embedding.errors)
        magnitudes = np.abs(self.log_sums) + math.log(len(choices.candidates)) + 1
        error += 2 * choices.rounding * float(choices.weights @ magnitudes)
        value = pulled + float(choices.weights @ self.log_sums)
        # The log-sum-exp lies above its tangent, so the lowered distances added at most this.
        raised = 4 * float(self.degrees @ embedding.errors)
        return Enclosure.between(value - error - raised, value + error)


def _block_height(choices: Choices, rows: Rows) -> int:
    """Wide rows want tall blocks for BLAS, and narrow ones a block that stays in the cache."""
    tallest = min(max(64, rows.dim), 256, max(8, _BLOCK_ENTRIES // len(choices.candidates)))
    n_anchors = max(len(choices.anchors), 1)
    return math.ceil(n_anchors / math.ceil(n_anchors / tallest))


def _prepare(
    choices: Choices, rows: Rows, point: Metric, single: bool
) -> Callable[[int], tuple[Floats, Floats | float, Floats, Floats]]:
    coords: Floats
    left: Floats
    if single:
        coords = rows.single_coords
        factor = point.vectors if rows.basis is None else point.vectors @ rows.basis
        left = right = coords @ factor.astype(np.float32).T
        lengths = np.einsum("ij,ij->i", left, right)
    else:
        coords, embedding = rows.coords, Embedding.of(rows, point)
        left, right = embedding.left, embedding.right
        lengths = np.einsum("ij,ij->i", left, right) - 2 * embedding.errors
    among = choices.candidates if len(choices.candidates) < len(left) else slice(None)
    right, coords, right_lengths = right[among], coords[among], lengths[among]
    height, lowest = _block_height(choices, rows), _LOWEST_LOGIT[left.dtype.type]

    def block(first: int) -> tuple[Floats, Floats | float, Floats, Floats]:
        span = slice(first, first + height)
        anchors, places = choices.anchors[span], choices.own_places[span]
        own = np.flatnonzero(places >= 0), places[places >= 0]
        with np.errstate(all="ignore"):
            logits = (2 * left[anchors]) @ right.T
            logits -= right_lengths
            logits[own] = -np.inf
            top = logits.max(axis=1)
            logits -= top[:, None]
            np.maximum(logits, lowest, out=logits)
            odds = np.exp(logits, out=logits if single else None)
            odds[own] = 0
            totals = odds.sum(axis=1)
            logs = np.log(totals)
            entropies = 0.0 if single else logs - np.einsum("ij,ij->i", odds, logits) / totals
            masses = (choices.weights[span] / totals).astype(odds.dtype) @ odds
            return top - lengths[anchors] + logs, entropies, odds @ coords / totals[:, None], masses

    return block
