"""Coordinates in which a composition has the same optimum, and is smaller or better scaled."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from certmetric._numerics import TINY, Array, Indices
from certmetric._operators import (
    ClassPairs,
    Family,
    Hinges,
    Impostors,
    LabeledPairs,
    Listed,
    Metric,
    Rows,
    Subspace,
    split_span,
)
from certmetric._parts import Domain, Linear, Regulariser, Term


def lives_in_span(regularisers: Sequence[Regulariser], domain: Domain) -> bool:
    """Tell whether only A's part in the span of the rows matters. On a diagonal, more does."""
    is_free = not domain.is_diagonal and domain.trace is None
    return is_free and all(piece._lives_in_span(domain) for piece in regularisers)


def whitened_by_all(
    rows: Rows, families: Sequence[Family], terms: Sequence[Term]
) -> tuple[Rows, Subspace | None]:
    """With losses alone any linear map of the rows is free, so whiten the pairs that they see.

    In a direction that no pair sees, the dual has no room for its own rounding.
    """
    indices = [family.hinges.index for family in families if isinstance(family, Listed)]
    pairs = [index[:, columns] for index in indices for columns in ([0, 1], [0, 2])]
    for family in families:
        if isinstance(family, LabeledPairs):
            pairs += [rule.links() for rule, _, _ in family.kinds]
        elif not isinstance(family, Listed):
            pairs.append(ClassPairs(np.zeros(len(rows.X), dtype=np.int64), same=True).links())
    for term in terms:
        own = [p for p, _ in term.z.parts] + [m.pairs for m in term.z.mapped if m.unknown is None]
        pairs += [p if isinstance(p, np.ndarray) else p.links() for p in own]
    if not sum(map(len, pairs)):
        return rows, None
    seen = np.unique(np.concatenate(pairs), axis=0)
    whitened = split_span(rows, seen, 1 / len(seen))[0]
    is_whole = whitened.dim == rows.dim or whitened.dim >= _rank_of_differences(rows.X[seen])
    return (whitened, Subspace.of(whitened, seen)) if is_whole else (rows, None)


def _rank_of_differences(ends: Array) -> int:
    """Count the directions in which pairs, shape (N, 2, d), differ beyond their own rounding.

    Whitening judges by whole columns, beside which a pair of small rows can vanish.
    """
    sizes = np.abs(ends).sum(axis=1)
    units = np.maximum(sizes.max(axis=0), TINY)
    own = np.maximum((sizes / units).max(axis=1, keepdims=True), TINY)
    differences = (ends[:, 0] - ends[:, 1]) / units / own
    return int(np.linalg.matrix_rank(differences, tol=1e-12 * np.sqrt(differences.size)))


def pulled_pairs(families: Sequence[Family], terms: Sequence[Term]) -> tuple[Indices, float] | None:
    """Return the pairs and the weight of LMNN's pull, if the terms have LMNN's structure.

    That is w·Σ d over some pairs, and hinges [1 + d(i, j) − d(i, l)]₊ whose (i, j) are among them.
    """
    if len(terms) != 1 or not isinstance(terms[0].loss, Linear) or not families:
        return None
    if terms[0].z.mapped:
        return None
    ((pairs, scale), *others), weight = terms[0].z.parts, terms[0].weight
    if others or not isinstance(pairs, np.ndarray) or np.any(scale != 1) or terms[0].z.offset.any():
        return None
    if weight.size and (weight.min() <= 0 or np.ptp(weight)):
        return None
    for family in families:
        if isinstance(family, Impostors):
            links = np.nonzero(family.targets >= 0)[0], family.targets[family.targets >= 0]
        elif isinstance(family, Listed) and np.all(family.hinges.offset == 1):
            links = family.hinges.index[:, 0], family.hinges.index[:, 1]
        else:
            return None
        if not np.isin((links[0] << 32) + links[1], (pairs[:, 0] << 32) + pairs[:, 1]).all():
            return None
    return pairs, float(weight.max(initial=0.0)) or 1.0


@dataclass(frozen=True, eq=False)
class Whitening:
    """The reduction of ⟨C, A⟩ + Σ wₖ[1 + ⟨Gₖ, A⟩]₊, with C = `weight`·Σ δδᵀ over `pairs`.

    The rows' coordinates span C's range, and C is the identity in them up to rounding.

    Where C is singular, stretching its null space costs nothing, and clears every impostor that
    differs from its row there. `groups` numbers the rows that agree in that null space, and
    `escape`, shape (s, d), is a stretch that puts different groups at distance 1 or more. So only
    the hinges within a group matter to the optimum.
    """

    pairs: Indices
    weight: float
    groups: Indices
    escape: Array

    @property
    def links(self) -> Indices:
        """Each row with the first of its group."""
        firsts = np.unique(self.groups, return_index=True)[1]
        return np.column_stack([firsts[self.groups], np.arange(len(self.groups))])

    def with_slack(
        self, bound: float, rows: Rows, subspace: Subspace, families: Sequence[Family]
    ) -> float:
        """Turn a bound b on the span into one for the subspace with its slack.

        That moves a plain distance within a group by at most e, so for any θ > 0 a distance d lies
        within θd + 2e²/θ. If a pair's hinges weigh at most K times its pull, the best θ leaves at
        least b − 3e·√((1 + K)·b·(3b + Σ pulls)).
        """
        e = 2 * subspace.reach(rows, self.links)
        heaviest = sum(
            f.weight * f.n_codes / f.n_anchors if isinstance(f, Impostors) else f.natural_size
            for f in families
        )
        size = (1 + heaviest / self.weight) * (3 * bound + self.weight * len(self.pairs))
        return max(bound - 3 * e * float(np.sqrt(size * bound)), 0.0) if bound > 0 else bound

    def within_groups(self, family: Family) -> Family:
        if isinstance(family, Impostors):
            return replace(family, groups=self.groups)
        assert isinstance(family, Listed)
        anchor, _, far = family.hinges.index.T
        return Listed(family.hinges.subset(np.flatnonzero(self.groups[anchor] == self.groups[far])))

    def complete(self, rows: Rows, point: Metric) -> Metric:
        """Add as much of the stretch as clears every hinge across groups."""
        if len(self.escape) == 0:
            return point
        pulls = Hinges.of_pairs(self.pairs, np.ones(len(self.pairs)), margin=1.0, weight=1.0)
        widest = float(pulls.residuals(rows, point).max(initial=0.0))
        return Metric(np.vstack([point.vectors, np.sqrt(2 + 2 * widest) * self.escape]))

    def centre(self, rows: Rows) -> Metric:
        """Return the multiple of C⁻¹ that puts the pairs at a mean distance of 1."""
        scale = np.sqrt(self.weight * len(self.pairs) / max(rows.dim, 1))
        return rows.lift(scale * np.eye(rows.dim))
