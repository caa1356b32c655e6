"""Families of hinges: a list, or a rule that stands for more hinges than could be listed."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from certmetric._numerics import EPS, TINY, Array, Indices, Mask, map_blocks, symmetric
from certmetric._operators.hinges import Hinges
from certmetric._operators.lanes import LANES
from certmetric._operators.points import Metric
from certmetric._operators.rows import Rows
from certmetric._operators.sweep_kernels import SALT_RANGE, BlockSums, Salts

# Up to this many entries, a term is evaluated from a list.
LIST_LIMIT = 50_000

# A tile of distances and one of weights fit in a core's cache together.
BLOCK_ROWS = 96
TILE_COLUMNS = 384

BlockSweeper = Callable[[int, int, int, Array], BlockSums]


class Sampling(NamedTuple):
    """Keep a hinge with probability min(1, max(1, w/unit_weight) · s²·reach² / max(r², core²)).

    s is 1, or with `is_scaled` from `Family.scales`. Without a core, that keeps every hinge with
    |r| ≤ reach. Residuals above `ceiling` count as `ceiling`, so 0 keeps every hinge that is on.
    The sample stops growing at about `capacity`.
    """

    reach: float = 0.0
    core: float = 0.0
    ceiling: float = np.inf
    unit_weight: float = 1.0
    capacity: int = 0
    seed: int = 0
    is_scaled: bool = False

    def probability(self, residuals: Array, weights: Array, scales: Array | float = 1.0) -> Array:
        numerator = np.maximum(weights / self.unit_weight, 1.0) * (scales * self.reach) ** 2
        distance = np.maximum(np.minimum(residuals, self.ceiling) ** 2, self.core**2)
        return np.asarray(numerator / np.maximum(distance, numerator))


class Request(NamedTuple):
    """What to gather in a sweep over all hinges at `point`, with α as in `Slopes`."""

    point: Metric
    threshold: float = 0.0
    width: float = 0.0
    sampling: Sampling = Sampling()
    with_scatter: bool = True

    @property
    def slope(self) -> float:
        return 1 / max(self.width, 1e-200)

    def for_kernel(self, weight: float) -> tuple[float, float, float, float, float, int, bool]:
        """Return the kernels' last arguments, for hinges of this weight."""
        reach, core, ceiling, unit_weight, capacity, _, _ = self.sampling
        keys = (ceiling, core**2, max(weight / unit_weight, 1.0) * reach**2)
        return float(self.threshold), self.slope, *keys, capacity, self.with_scatter


class Sweep(NamedTuple):
    """The loss Σ w[r]₊; Σ αa, Σ αG and its mass; Σ α/w; and the sample's codes.

    `ruled` is the part of the loss that comes from rules, and is within `doubt` of exact.
    """

    loss: float
    offset: float
    scatter: Array
    mass: float
    n_on: float
    codes: Indices
    ruled: float = 0.0
    doubt: float = 0.0

    @classmethod
    def total(cls, parts: Iterable[BlockSums], capacity: int, weight: float = 1.0) -> "Sweep":
        """Add up the sweeps of disjoint sets of hinges, in order."""
        loss, offset, mass, n_on, found = 0.0, 0.0, 0.0, 0.0, 0
        ruled, doubt = 0.0, 0.0
        scatter, samples = np.zeros((1, 1)), [np.empty(0, dtype=np.int64)]
        for part in parts:
            part_loss, part_offset, part_scatter, part_mass, part_on, codes = part[:6]
            loss, offset, mass = loss + part_loss, offset + part_offset, mass + part_mass
            scatter, n_on = scatter + part_scatter, n_on + part_on
            ruled, doubt = ruled + part[6], doubt + part[7] + EPS * (ruled + part[6])
            if found < capacity:
                samples.append(codes)
                found += len(codes)
        sums = weight * loss, weight * offset, weight * symmetric(scatter), weight * mass
        return cls(*sums, n_on, np.concatenate(samples), weight * ruled, weight * doubt)


class Family(ABC):
    """Hinges that are each named by a code in range(n_codes); not every code names a hinge."""

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of hinges."""

    @property
    @abstractmethod
    def n_codes(self) -> int: ...

    @property
    @abstractmethod
    def natural_size(self) -> float:
        """Σ w|a|."""

    def names_hinge(self, codes: Indices) -> Mask:
        """Tell which of the codes, all in range, name a hinge."""
        return np.ones(len(codes), dtype=bool)

    def scales(self, rows: Rows, point: Metric, codes: Indices) -> Array:
        """Return s ≥ 1: how much further than most a step from `point` moves these hinges."""
        return np.ones(len(codes))

    def all_codes(self) -> Indices:
        """Return every hinge's code, in rising order."""
        return np.concatenate([np.empty(0, np.int64), *self.code_runs()])

    def code_runs(self) -> Iterator[Indices]:
        """Yield the same codes, in runs that are short enough to list."""
        step = 1 << 18
        for first in range(0, self.n_codes, step):
            run = np.arange(first, min(first + step, self.n_codes))
            yield run[self.names_hinge(run)]

    @abstractmethod
    def take(self, rows: Rows, codes: Indices) -> Hinges:
        """List the hinges with these codes."""

    @abstractmethod
    def sweep(self, rows: Rows, request: Request) -> Sweep:
        """Visit every hinge."""


@dataclass(frozen=True, eq=False)
class Listed(Family):
    """Hinges given one by one. A hinge's code is its position."""

    hinges: Hinges

    @property
    def size(self) -> int:
        return len(self.hinges)

    @property
    def n_codes(self) -> int:
        return len(self.hinges)

    @cached_property
    def natural_size(self) -> float:
        return float(self.hinges.weight @ np.abs(self.hinges.offset))

    def take(self, rows: Rows, codes: Indices) -> Hinges:
        return self.hinges.subset(codes)

    def sweep(self, rows: Rows, request: Request) -> Sweep:
        hinges, sampling = self.hinges, request.sampling
        residuals = hinges.residuals(rows, request.point)
        alpha = hinges.weight * np.clip((residuals - request.threshold) * request.slope, 0.0, 1.0)
        codes = np.empty(0, dtype=np.int64)
        if sampling.reach:
            chance = np.random.default_rng(sampling.seed).random(len(hinges))
            codes = np.flatnonzero(chance < sampling.probability(residuals, hinges.weight))
        return Sweep(
            float(hinges.weight @ np.maximum(residuals, 0.0)),
            float(alpha @ hinges.offset),
            hinges.adjoint(rows.coords, alpha),
            hinges.mass(rows, alpha),
            float(np.sum(alpha / hinges.weight)),
            codes,
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class Rule(Family):
    """Hinges of one weight that follow from a rule, and are swept in blocks of rows."""

    weight: float

    @property
    @abstractmethod
    def n_anchors(self) -> int:
        """The number of rows that the blocks divide."""

    @abstractmethod
    def block_sweeper(self, rows: Rows, request: Request) -> BlockSweeper:
        """Return a function that sweeps the block (first row, last row, tile width, scratch)."""

    def sweep(self, rows: Rows, request: Request) -> Sweep:
        # Each block ends with a product of n·k² steps, which taller blocks share.
        height = max(BLOCK_ROWS, BLOCK_ROWS * rows.dim // 32)
        starts = range(0, self.n_anchors, height)
        tile = -(-TILE_COLUMNS // LANES) * LANES
        blocks = map_blocks(_prepare, (self, rows), (request, height, tile), starts)
        sweep = Sweep.total(blocks, request.sampling.capacity, self.weight)
        # A block adds up its tiles' rows one by one.
        per_anchor = self.n_codes // max(self.n_anchors, 1)
        length = tile + height * (2 * per_anchor // min(len(rows.X), tile) + 1)
        return sweep._replace(
            doubt=sweep.doubt + length * EPS * (sweep.loss + 2 * sweep.doubt) + TINY
        )


def _prepare(
    rule: Rule, rows: Rows, request: Request, height: int, tile: int
) -> Callable[[int], BlockSums]:
    sweep_block, local = rule.block_sweeper(rows, request), threading.local()

    def sweep(first: int) -> BlockSums:
        # Memory allocated afresh for each block would cost a fifth of the time in page faults.
        if not hasattr(local, "scratch"):
            memory = np.empty(3 * height * tile + len(rows.X) + 2 * LANES)
            # From a cache line's start on, no load of lanes straddles two lines.
            local.scratch = memory[-memory.ctypes.data // 8 % LANES :]
        return sweep_block(first, min(first + height, rule.n_anchors), tile, local.scratch)

    return sweep


def draw_salts(seed: int, count: int) -> Salts:
    return np.random.default_rng(seed).integers(SALT_RANGE, size=count, dtype=np.int32)
