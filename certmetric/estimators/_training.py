"""What an estimator learns from: rows, and supervision that refers to them by number."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from certmetric._numerics import UNLABELED, Array, Indices, Mask

# For each kind of constraint, the fields that have one entry for each of them.
_FIELDS = {
    "pairs": ("pairs", "pair_labels", "pair_weights"),
    "triplets": ("triplets",),
    "quadruplets": ("quadruplets", "quadruplet_weights"),
}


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

    def with_unlabeled(self, rows: Array) -> "Training":
        """Append `rows`, which have no class and no chunklet."""
        none = np.full(len(rows), UNLABELED)
        return replace(
            self,
            X=np.vstack([self.X, rows]),
            n_appended=self.n_appended + len(rows),
            y=None if self.y is None else np.append(self.y, none),
            chunks=None if self.chunks is None else np.append(self.chunks, none),
        )

    def with_only(self, kind: str, chosen: Indices | Mask) -> "Training":
        """Keep only the `chosen` ones of the "pairs", "triplets" or "quadruplets"."""
        present = self.supervision()
        return replace(self, **{k: present[k][chosen] for k in _FIELDS[kind] if k in present})

    def with_rows(self, kept: Mask) -> "Training":
        """Keep only the rows marked in `kept`, and the constraints within them."""
        part = replace(
            self,
            X=self.X[kept],
            n_appended=int(kept[len(kept) - self.n_appended :].sum()),
            y=None if self.y is None else self.y[kept],
            chunks=None if self.chunks is None else self.chunks[kept],
        )
        renumbered = np.cumsum(kept) - 1
        for kind, index in self.supervision().items():
            if kind in _FIELDS:
                part = replace(part, **{kind: renumbered[index]})
                part = part.with_only(kind, kept[index].all(axis=1))
        return part
