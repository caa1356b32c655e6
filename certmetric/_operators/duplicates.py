"""Hinges that are equal, because their rows are.

Where rows repeat, millions of pairs can sit at one kink and need one multiplier between them. The
one with the lowest code stands for them all.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from certmetric._numerics import Indices
from certmetric._operators.families import Family, Listed
from certmetric._operators.rows import Rows
from certmetric._operators.rules import LabeledPairs, UnlabeledPairs

# Merging must leave at most this share of the hinges, and at most this many.
_WORTH_IT = 1 / 8
_MOST_DISTINCT = 1_300_000


@dataclass(frozen=True, eq=False)
class Duplicates:
    """A family's hinges, none of which has a duplicate."""

    family: Family
    rows: Rows

    @property
    def size(self) -> float:
        """About how many distinct hinges there are, or ∞ if they should not be listed."""
        return self.family.size if isinstance(self.family, Listed) else np.inf

    def distinct(self) -> Indices:
        """Return the codes that stand for their duplicates, in rising order."""
        return self.family.all_codes()

    def first(self, codes: Indices) -> Indices:
        """Return the code that stands for each of these."""
        return codes

    def count(self, codes: Indices) -> Indices:
        """Return how many hinges each code stands for: 0 if another stands for it."""
        return np.ones(len(codes), dtype=np.int64)


@dataclass(frozen=True, eq=False)
class PairDuplicates(Duplicates):
    """Members are of one kind if their rows and their labels agree."""

    family: LabeledPairs | UnlabeledPairs

    @cached_property
    def _kinds(self) -> tuple[Indices, Indices, Indices, Indices]:
        """Each member's kind; and each kind's first position, its second, and its size."""
        family, members = self.family, self.family.members
        is_anchor = np.arange(len(members)) < family.n_anchors
        labels = family.labels[members] if isinstance(family, LabeledPairs) else is_anchor
        keys = np.column_stack([self.rows.X[members], labels])
        _, kinds, sizes = np.unique(keys, axis=0, return_inverse=True, return_counts=True)
        order, starts = np.argsort(kinds.ravel(), kind="stable"), np.cumsum(sizes) - sizes
        return kinds.ravel(), order[starts], order[starts + (sizes > 1)], sizes

    @property
    def size(self) -> float:
        # Many values of one projection rule it out, for far less than sorting the rows costs.
        X, members = self.rows.X, self.family.members
        least = len(np.unique(sum(X[members, a] * (1 + a) ** 0.5 for a in range(X.shape[1])[:32])))
        if least**2 > 2 * _MOST_DISTINCT or least**2 > _WORTH_IT * len(members) ** 2:
            return np.inf
        firsts = self._kinds[1]
        n_anchors = np.count_nonzero(firsts < self.family.n_anchors)
        return float(n_anchors * (2 * len(firsts) - n_anchors + 1) // 2)

    def distinct(self) -> Indices:
        _, firsts, seconds, sizes = self._kinds
        rising, m = np.sort(firsts), len(self.family.members)
        one, other = rising[np.array(np.triu_indices(len(rising), 1))]
        codes = np.concatenate([one * m + other, (firsts * m + seconds)[sizes > 1]])
        codes = np.sort(codes[codes < self.family.n_codes])
        return np.asarray(codes[self.family.names_hinge(codes)])

    def first(self, codes: Indices) -> Indices:
        kinds, firsts, seconds, _ = self._kinds
        one, other = (kinds[end] for end in np.divmod(codes, len(kinds)))
        ends = firsts[one], np.where(one == other, seconds[other], firsts[other])
        return np.asarray(np.minimum(*ends) * len(kinds) + np.maximum(*ends))

    def count(self, codes: Indices) -> Indices:
        kinds, _, _, sizes = self._kinds
        one, other = (kinds[end] for end in np.divmod(codes, len(kinds)))
        within = sizes[one] * (sizes[one] - 1) // 2
        counts = np.where(one == other, within, sizes[one] * sizes[other])
        return np.asarray(counts * (self.first(codes) == codes))


@dataclass(frozen=True, eq=False)
class MergedFamilies:
    """The duplicates in several families, whose codes begin at `first_codes`."""

    parts: tuple[Duplicates, ...]
    first_codes: Indices

    @classmethod
    def of(cls, rows: Rows, families: tuple[Family, ...], first_codes: Indices) -> "MergedFamilies":
        parts = (
            PairDuplicates(f, rows)
            if isinstance(f, LabeledPairs | UnlabeledPairs)
            else Duplicates(f, rows)
            for f in families
        )
        return cls(tuple(parts), first_codes)

    @cached_property
    def distinct(self) -> Indices | None:
        """The codes that stand for their duplicates, if those are few enough to pay."""
        total = sum(part.family.size for part in self.parts)
        if not 0 < sum(part.size for part in self.parts) <= min(_WORTH_IT * total, _MOST_DISTINCT):
            return None
        starts = zip(self.parts, self.first_codes, strict=False)
        return np.concatenate([part.distinct() + start for part, start in starts])

    def first(self, codes: Indices) -> Indices:
        return np.concatenate([part.first(run) + start for part, run, start in self._runs(codes)])

    def count(self, codes: Indices) -> Indices:
        return np.concatenate([part.count(run) for part, run, _ in self._runs(codes)])

    def _runs(self, codes: Indices) -> list[tuple[Duplicates, Indices, int]]:
        """Deal rising codes out to the families."""
        runs = np.split(codes, np.searchsorted(codes, self.first_codes[1:-1]))
        dealt = zip(self.parts, runs, self.first_codes.tolist(), strict=False)
        return [(part, run - start, start) for part, run, start in dealt]
