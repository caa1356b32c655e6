"""The rules that the methods' hinges follow: labelled pairs, unlabelled pairs and impostors."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from certmetric._numerics import EPS, Array, Indices, Mask, frozen
from certmetric._operators.class_pairs import ClassPairs
from certmetric._operators.embedding import Embedding
from certmetric._operators.families import BlockSweeper, Request, Rule, draw_salts
from certmetric._operators.hinges import Hinges
from certmetric._operators.lanes import LANES, padded
from certmetric._operators.points import Metric
from certmetric._operators.rows import Rows
from certmetric._operators.sweep_kernels import BlockSums, impostor_block, pair_block

# The offset of a hinge that is never on.
ABSENT = -np.inf

# A pair at distance 1 counts as similar. The slack keeps rounding from deciding such a tie.
_SIMILAR_UP_TO = 1.0 + 1e-9


@dataclass(frozen=True, eq=False, kw_only=True)
class PairRule(Rule):
    """Hinges of the pairs i < j of the rows `members`, with i among the first `n_anchors`.

    With the `offsets` (a, a′), a similar pair has w[a + sign·d]₊ and any other w[a′ − sign·d]₊. A
    `margin` b stands for the offsets (b − 1, b + 1), which gives w[b − y(1 − d)]₊.

    With m members, the pair at positions (i, j) has the code i·m + j.
    """

    members: Indices
    margin: float | None = None
    offsets: tuple[float, float] = (ABSENT, ABSENT)
    sign: float = 1.0

    def __post_init__(self) -> None:
        if self.margin is not None:
            object.__setattr__(self, "offsets", (self.margin - 1.0, self.margin + 1.0))

    @property
    def size(self) -> int:
        return self.n_anchors * (2 * len(self.members) - self.n_anchors - 1) // 2

    @property
    def n_codes(self) -> int:
        return self.n_anchors * len(self.members)

    def names_hinge(self, codes: Indices) -> Mask:
        first, second = np.divmod(codes, len(self.members))
        return np.asarray(first < second)

    def take(self, rows: Rows, codes: Indices) -> Hinges:
        pairs = self.members[np.column_stack(np.divmod(codes, len(self.members)))]
        similar = self._similar(rows, pairs)
        hinges = Hinges.of_pairs(pairs, np.where(similar, self.sign, -self.sign), 0.0, self.weight)
        return replace(hinges, offset=np.where(similar, *self.offsets))

    def block_sweeper(self, rows: Rows, request: Request) -> BlockSweeper:
        embedding = Embedding.of(rows, request.point)
        rising, falling = self.offsets[:: int(self.sign)]
        largest = max(abs(offset) for offset in self.offsets if offset != ABSENT)
        data = (
            *embedding.gram_form(self.members),
            embedding.errors[self.members] + EPS * largest,
            *self._sign_source(rows, request.point),
            _SIMILAR_UP_TO,
            self.sign,
            rising,
            falling,
            padded(rows.coords[self.members]),
            padded(rows.squared_norms[self.members]),
            draw_salts(request.sampling.seed, len(self.members) + LANES),
        )
        asked = request.for_kernel(self.weight)

        def sweep(first: int, last: int, tile: int, scratch: Array) -> BlockSums:
            begin, end = self._partners(first, last)
            return pair_block(*data, begin, end, first, last, tile, scratch, *asked)

        return sweep

    def _partners(self, first: int, last: int) -> tuple[int, int]:
        """Return a range of positions that holds every partner of those from `first` to `last`."""
        return first, len(self.members)

    @abstractmethod
    def _similar(self, rows: Rows, pairs: Indices) -> Mask: ...

    @abstractmethod
    def _sign_source(self, rows: Rows, swept: Metric) -> tuple[Array, Array, Array]:
        """Return the kernel's `sign_left`, `sign_right` and `labels`."""


@dataclass(frozen=True, eq=False, kw_only=True)
class LabeledPairs(PairRule):
    """All pairs of the labelled rows, similar when their classes agree. `labels` has shape (n,).

    If one offset is `ABSENT`, only the other kind of pair counts, and `members` is in class order.
    """

    labels: Indices

    @classmethod
    def of(
        cls, labels: Indices, offsets: tuple[float, float], sign: float, weight: float
    ) -> "LabeledPairs":
        members = np.flatnonzero(labels >= 0)
        if ABSENT in offsets:
            members = members[np.argsort(labels[members], kind="stable")]
        return cls(
            members=frozen(members), labels=labels, offsets=offsets, sign=sign, weight=weight
        )

    @classmethod
    def of_rule(cls, rule: ClassPairs, offset: float, sign: float, weight: float) -> "LabeledPairs":
        """Return w[offset + sign·d]₊ over the pairs of one rule."""
        if rule.same:
            return cls.of(rule.codes, (offset, ABSENT), sign, weight)
        return cls.of(rule.codes, (ABSENT, offset), -sign, weight)

    @property
    def is_dense(self) -> bool:
        """Whether its hinges can be found among the codes of all pairs."""
        return self.size > self.n_codes / 200

    @cached_property
    def kinds(self) -> list[tuple[ClassPairs, float, float]]:
        """The pairs of each kind that counts, with their offset and the sign of their distance."""
        kinds = zip((True, False), self.offsets, (self.sign, -self.sign), strict=True)
        return [(ClassPairs(self.labels, same), a, sign) for same, a, sign in kinds if a != ABSENT]

    @property
    def n_anchors(self) -> int:
        return len(self.members)

    @cached_property
    def size(self) -> int:
        if ABSENT not in self.offsets:
            return super().size
        return sum(len(pairs) for pairs, _, _ in self.kinds)

    @cached_property
    def natural_size(self) -> float:
        counts = np.bincount(self.labels[self.members])
        similar = int(counts @ (counts - 1)) // 2
        kinds = zip((similar, super().size - similar), self.offsets, strict=True)
        return self.weight * sum(count * abs(a) for count, a in kinds if a != ABSENT)

    def names_hinge(self, codes: Indices) -> Mask:
        if ABSENT not in self.offsets:
            return super().names_hinge(codes)
        first, second = self.labels[self.members][np.array(np.divmod(codes, len(self.members)))]
        return np.asarray(super().names_hinge(codes) & ((first == second) == self.kinds[0][0].same))

    def _partners(self, first: int, last: int) -> tuple[int, int]:
        if ABSENT not in self.offsets:
            return super()._partners(first, last)
        ends = self._class_ends
        if self.kinds[0][0].same:
            return first, int(ends[last - 1])
        return int(ends[first]), len(ends)

    @cached_property
    def _class_ends(self) -> Indices:
        labels = self.labels[self.members]
        return np.searchsorted(labels, labels, side="right")

    def _similar(self, rows: Rows, pairs: Indices) -> Mask:
        return np.asarray(self.labels[pairs[:, 0]] == self.labels[pairs[:, 1]])

    def _sign_source(self, rows: Rows, swept: Metric) -> tuple[Array, Array, Array]:
        return np.empty((0, 0)), np.empty((0, 0)), padded(self.labels[self.members])


@dataclass(frozen=True, eq=False, kw_only=True)
class UnlabeledPairs(PairRule):
    """All pairs with an unlabelled end, similar when their distance at `signs_from` is at most 1.

    The `n_unlabeled` unlabelled rows come first in `members`.
    """

    n_unlabeled: int
    signs_from: Metric

    @property
    def n_anchors(self) -> int:
        return self.n_unlabeled

    @property
    def natural_size(self) -> float:
        """The least Σ w|a| that any signs give."""
        return self.weight * self.size * abs(self.offsets[0])

    def _similar(self, rows: Rows, pairs: Indices) -> Mask:
        distances = Hinges.of_pairs(pairs, np.ones(len(pairs)), margin=1.0, weight=1.0)
        return distances.residuals(rows, self.signs_from) <= _SIMILAR_UP_TO

    def _sign_source(self, rows: Rows, swept: Metric) -> tuple[Array, Array, Array]:
        # By value, since a cluster's workers hold copies.
        if _is_same(swept, self.signs_from):
            return np.empty((0, 0)), np.empty((0, 0)), np.empty(0)
        return *Embedding.of(rows, self.signs_from).gram_form(self.members), np.empty(0)


def _is_same(one: Metric, other: Metric) -> bool:
    return one.coef is None and other.coef is None and np.array_equal(one.vectors, other.vectors)


@dataclass(frozen=True, eq=False, kw_only=True)
class Impostors(Rule):
    """w[1 + d(i, t) − d(i, l)]₊ for each target t of row i and each row l of another class.

    `targets` has shape (n, k), with -1 for none. Only rows l in the same one of `groups` as i
    count. Target number s gives the code (i·k + s)·n + l.
    """

    labels: Indices
    groups: Indices
    targets: Indices

    @property
    def n_anchors(self) -> int:
        return len(self.labels)

    @cached_property
    def size(self) -> int:
        cells = np.unique(self.groups * len(self.labels) + self.labels, return_inverse=True)[1]
        rivals = np.bincount(self.groups)[self.groups] - np.bincount(cells)[cells]
        return int(np.count_nonzero(self.targets >= 0, axis=1) @ rivals)

    @property
    def n_codes(self) -> int:
        return self.targets.size * len(self.labels)

    @property
    def natural_size(self) -> float:
        return self.weight * self.size

    def names_hinge(self, codes: Indices) -> Mask:
        anchor, target, rival = self._triplets(codes).T
        return np.asarray(
            (target >= 0)
            & (self.labels[anchor] != self.labels[rival])
            & (self.groups[anchor] == self.groups[rival])
        )

    def take(self, rows: Rows, codes: Indices) -> Hinges:
        return Hinges.of_triplets(self._triplets(codes), self.weight)

    def scales(self, rows: Rows, point: Metric, codes: Indices) -> Array:
        """1 + d(i, t). A row with far targets has impostors that come on from far off."""
        anchors, targets = np.indices(self.targets.shape)[0].ravel(), self.targets.ravel()
        to_targets = Hinges.of_triplets(np.column_stack([anchors, targets.clip(0), anchors]), 1.0)
        radii = np.fmax(to_targets.residuals(rows, point), 1.0)
        return np.asarray(radii[codes // len(self.labels)])

    def _triplets(self, codes: Indices) -> Indices:
        slot, rival = np.divmod(codes, len(self.labels))
        return np.column_stack([slot // self.targets.shape[1], self.targets.ravel()[slot], rival])

    def block_sweeper(self, rows: Rows, request: Request) -> BlockSweeper:
        embedding = Embedding.of(rows, request.point)
        data = (
            *embedding.gram_form(slice(None)),
            embedding.errors + EPS * (embedding.left.shape[1] + 4) / 8,
            self.labels.astype(np.float64),
            self.groups.astype(np.float64),
            self.targets.copy(),
            request.sampling.is_scaled,
            rows.coords.copy(),
            rows.squared_norms.copy(),
            draw_salts(request.sampling.seed, 2 * len(self.labels) + LANES),
        )
        asked = request.for_kernel(self.weight)
        return lambda first, last, tile, scratch: impostor_block(
            *data, first, last, tile, scratch, *asked
        )
