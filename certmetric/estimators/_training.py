"""What an estimator learns from: rows, and supervision that refers to them by number."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from certmetric._numerics import UNLABELED, Array, Indices, Mask


@dataclass(frozen=True, eq=False)
class Training:
    """Checked rows, shape (n, d), with each kind of supervision or None.

    `y` holds class codes, with `UNLABELED` for none, and `pair_labels` holds ±1. The last
    `n_appended` rows are not from the user's X: they are points of constraints, or `X_unlabeled`.
    """

    X: Array
    y: Indices | None = None
    pairs: Indices | None = None
    pair_labels: Array | None = None
    pair_weights: Array | None = None
    triplets: Indices | None = None
    quadruplets: Indices | None = None
    quadruplet_weights: Array | None = None
    chunks: Indices | None = None
    n_appended: int = 0

    def supervision(self) -> dict[str, Any]:
        """Return the supervision that is present, by the names that problem builders use."""
        present = {name: value for name, value in vars(self).items() if value is not None}
        return {name: value for name, value in present.items() if name not in ("X", "n_appended")}

    @property
    def labeled(self) -> Indices:
        """The numbers of the rows that have a class."""
        return np.empty(0, np.int64) if self.y is None else np.flatnonzero(self.y != UNLABELED)

    def with_pairs(self, chosen: Indices) -> "Training":
        """Keep only the `chosen` pairs."""
        assert self.pairs is not None
        assert self.pair_labels is not None
        return replace(
            self,
            pairs=self.pairs[chosen],
            pair_labels=self.pair_labels[chosen],
            pair_weights=None if self.pair_weights is None else self.pair_weights[chosen],
        )

    def with_quadruplets(self, chosen: Indices) -> "Training":
        """Keep only the `chosen` quadruplets."""
        assert self.quadruplets is not None
        assert self.quadruplet_weights is not None
        weights = self.quadruplet_weights[chosen]
        return replace(self, quadruplets=self.quadruplets[chosen], quadruplet_weights=weights)

    def with_rows(self, kept: Mask) -> "Training":
        """Keep only the rows marked in `kept`, and the constraints within them."""
        renumbered = np.cumsum(kept) - 1
        part = self
        if self.pairs is not None:
            part = self.with_pairs(np.flatnonzero(kept[self.pairs].all(axis=1)))
        if self.quadruplets is not None:
            part = part.with_quadruplets(np.flatnonzero(kept[self.quadruplets].all(axis=1)))
        triplets = self.triplets
        return replace(
            part,
            X=self.X[kept],
            n_appended=int(kept[len(kept) - self.n_appended :].sum()),
            y=None if self.y is None else self.y[kept],
            chunks=None if self.chunks is None else self.chunks[kept],
            pairs=None if part.pairs is None else renumbered[part.pairs],
            quadruplets=None if part.quadruplets is None else renumbered[part.quadruplets],
            triplets=None if triplets is None else renumbered[triplets[kept[triplets].all(axis=1)]],
        )
