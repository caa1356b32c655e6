"""Listed numbers z = a + Σ sₘ·d(pairₘ), which any loss can take."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from certmetric._numerics import EPS, Array, Indices, frozen
from certmetric._operators.hinges import Hinges
from certmetric._operators.minorant import Minorant
from certmetric._operators.packing import Frame
from certmetric._operators.points import Metric
from certmetric._operators.residuals import enclose
from certmetric._operators.rows import Rows
from certmetric._operators.scatter import Scatter


@dataclass(frozen=True, eq=False)
class Entries:
    """N entries of M distances each: `pairs` (M, N, 2), `scale` (M, N) and `offset` (N,)."""

    pairs: Indices
    scale: Array
    offset: Array

    def __post_init__(self) -> None:
        for name in ("pairs", "scale", "offset"):
            object.__setattr__(self, name, frozen(getattr(self, name)))

    @classmethod
    def of_hinges(cls, hinges: Hinges) -> "Entries":
        """Undo `as_hinges`."""
        pairs = np.stack([hinges.index[:, :2], hinges.index[:, ::2]])
        return cls(pairs, np.outer([1.0, -1.0], np.ones(len(hinges))), hinges.offset)

    @classmethod
    def join(cls, *lists: "Entries") -> "Entries":
        """Concatenate lists. Those with fewer distances get more, of scale 0."""
        most = max(len(entries.scale) for entries in lists)
        pads = [(e, (0, most - len(e.scale))) for e in lists]
        pairs = np.concatenate([np.pad(e.pairs, (pad, (0, 0), (0, 0))) for e, pad in pads], axis=1)
        scale = np.concatenate([np.pad(e.scale, (pad, (0, 0))) for e, pad in pads], axis=1)
        return cls(pairs, scale, np.concatenate([entries.offset for entries in lists]))

    def __len__(self) -> int:
        return len(self.offset)

    def subset(self, chosen: Indices) -> "Entries":
        return Entries(self.pairs.take(chosen, 1), self.scale.take(chosen, 1), self.offset[chosen])

    @cached_property
    def distances(self) -> Hinges:
        """The M·N distances, part by part."""
        pairs = self.pairs.reshape(-1, 2)
        return Hinges.of_pairs(pairs, np.ones(len(pairs)), margin=1.0, weight=1.0)

    def as_hinges(self, weight: Array) -> Hinges | None:
        """Write the entries as a + d(i, j) − d(i, l), if they have that form."""
        if len(self.scale) == 1 and np.all(np.abs(self.scale) == 1):
            index = Hinges.of_pairs(self.pairs[0], self.scale[0], 0.0, weight).index
            return Hinges(index, self.offset, weight)
        if len(self.scale) == 2 and np.array_equal(*self.pairs[:, :, 0]):
            for near, far in ((0, 1), (1, 0)):
                if np.all(self.scale[near] == 1) and np.all(self.scale[far] == -1):
                    index = np.column_stack([self.pairs[near], self.pairs[far, :, 1]])
                    return Hinges(index, self.offset, weight)
        return None

    def factored(self) -> tuple[sparse.csr_array | None, Hinges]:
        """Return W and hinges with z − a = W·(their ⟨G, A⟩). None stands for the identity."""
        if (hinges := self.as_hinges(np.ones(len(self)))) is not None:
            return None, hinges
        scales = [sparse.diags_array(scale) for scale in self.scale]
        return sparse.hstack(scales, format="csr"), self.distances

    def at(self, rows: Rows, point: Metric) -> Array:
        """Return z, shape (N,)."""
        distances = self.distances.residuals(rows, point).reshape(self.scale.shape)
        return np.asarray(self.offset + np.sum(self.scale * distances, axis=0))

    def table(self, coords: Array, frame: Frame) -> Array:
        """Return z − a for each of the frame's matrices, shape (N, p)."""
        table = np.zeros((len(self), len(frame.left)))
        for (first, second), scale in zip(self.pairs.transpose(0, 2, 1), self.scale, strict=True):
            delta = coords[first] - coords[second]
            table += ((scale[:, None] * delta) @ frame.left.T) * (delta @ frame.right.T)
        return table

    def enclose(self, rows: Rows, point: Metric) -> tuple[Array, Array]:
        """Return the least and the most that z can be, given rounding."""
        distances, error = (
            x.reshape(self.scale.shape) for x in enclose(self.distances, rows, point)
        )
        terms = self.scale * distances
        z, mass = self.offset + terms.sum(axis=0), np.abs(self.offset) + np.abs(terms).sum(axis=0)
        error = np.sum(np.abs(self.scale) * error, axis=0) + (len(terms) + 2) * EPS * mass
        return z - error, z + error

    def adjoint(
        self, rows: Rows, alpha: Array, *, by_feature: bool = False, doubt: Array | float = 0.0
    ) -> Minorant:
        """Return Σ αₖ(zₖ − aₖ) as a linear function of A, for α of either sign.

        `by_feature` bounds each feature's rounding apart, at d times the cost. The error also
        covers any multipliers within `doubt` of α.
        """
        signed = (self.scale * alpha).ravel()
        error = 0.0
        if np.any(doubt):
            error = 2 * self.distances.mass(rows, (np.abs(self.scale) * doubt).ravel())
        if by_feature:
            first, second = self.pairs.reshape(-1, 2)[signed != 0].T
            scatter = Scatter.of(rows.X[first] - rows.X[second], signed[signed != 0])
            return Minorant(0.0, scatter.matrix, error, scatter.noise)
        mass = self.distances.mass(rows, np.abs(signed))
        return Minorant(
            0.0, self.distances.adjoint(rows.coords, signed), rows.rounding * mass + error
        )
