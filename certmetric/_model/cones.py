"""The cone that one unknown's domain spans, with the linear map from its points to entries.

Floating point searches it. What is found is then evaluated in rational arithmetic.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.linalg
from scipy import sparse
from scipy.optimize import Bounds, OptimizeResult, minimize

from certmetric._model.block import Block
from certmetric._model.mapped import MappedSum
from certmetric._model.sums import Sum
from certmetric._numerics import Array, Exact, Indices, independent, onto_null_space
from certmetric._operators import Metric
from certmetric._parts import Distances, barrier_root, listed

# No certificate is sought beyond so many features, or distances × features².
MOST_FEATURES, MOST_WORK = 100, 2e7


@dataclass(frozen=True, eq=False)
class Cone:
    """A = Fᵀx F for the `frame` F, shape (k, d), and the entries Kx = `outer`·`inner`·d(`pairs`).

    x is a PSD matrix if `is_full`. Otherwise it is a diagonal, of any sign if `is_signed`.
    `inner` forms the totals. Its product with `outer` would round, and could be dense.
    """

    X: Array
    pairs: Indices
    inner: sparse.csr_array
    outer: sparse.csr_array
    frame: Exact
    is_full: bool
    is_signed: bool

    @classmethod
    def of(cls, block: Block, entries: Sequence[Distances]) -> "Cone":
        """Stack what the `entries` take from the block. The frame spans at least its domain."""
        domain, ends = block.domain, np.cumsum([0, *map(len, entries)])
        pairs = [np.empty((0, 2), dtype=np.int64)]
        inner, outer = [sparse.csr_array((0, 0))], [sparse.csr_array((ends[-1], 0))]
        for z, first in zip(entries, ends, strict=False):
            for unknown, source, matrix, weights in z.all_mapped():
                if (unknown.name if unknown else "A") == block.name:
                    pairs.append(listed(source))
                    total = None if weights is None else np.broadcast_to(weights, (1, len(source)))
                    inner.append(sparse.eye_array(len(source)) if total is None else total)
                    outer.append(sparse.eye_array(ends[-1], len(z), k=-first) @ matrix)
        is_full = "psd" in (domain.name, getattr(domain, "cone", None))
        frame = np.diag(0.5 ** np.frexp(block.rows.extents)[1].clip(-100, 100))
        if domain.has_coefficients and not is_full:
            frame = getattr(domain, "vectors", np.ones((1, 1)))
        maps = sparse.block_diag(inner, format="csr"), sparse.hstack(outer, format="csr")
        is_signed = domain.limits is not None or not domain.is_psd
        return cls(block.rows.X, np.vstack(pairs), *maps, Exact.of(frame), is_full, is_signed)

    def subset(self, chosen: Indices) -> "Cone":
        """Keep the chosen entries, and only the pairs that they take."""
        operands = np.unique(self.outer[chosen].nonzero()[1])
        used = np.unique(self.inner[operands].nonzero()[1])
        inner, outer = self.inner[operands][:, used], self.outer[chosen][:, operands]
        return replace(self, pairs=self.pairs[used], inner=inner, outer=outer)

    @property
    def shape(self) -> tuple[int, ...]:
        """That of x."""
        return (len(self.frame.integers),) * (1 + self.is_full)

    @cached_property
    def _differences(self) -> Array:
        """Fδ for each pair, shape (P, k), with 0 for what is only rounding."""
        delta, F = self.X[self.pairs[:, 0]] - self.X[self.pairs[:, 1]], self.frame.rounded()
        images = delta @ F.T
        return np.where(np.abs(images) > 1e-14 * np.abs(delta) @ np.abs(F).T, images, 0.0)

    def _products(self, delta: Any) -> Any:
        products = delta[:, :, None] * delta[:, None] if self.is_full else delta * delta
        return products.reshape(len(self.pairs), int(np.prod(self.shape)))

    def table(self, margin: float = 0.0) -> Array:
        """Return K, with x flat. A `margin` lowers each distance's coefficient by that share."""
        products = self._products(self._differences)
        K = self.outer @ (self.inner @ products)
        if margin and not self.is_signed:
            K -= margin * (abs(self.outer) @ (abs(self.inner) @ products))
        return np.asarray(K)

    @cached_property
    def traces(self) -> tuple[Array, Array]:
        """Σ s·‖Fδ‖² and Σ |s|·‖Fδ‖², over each entry's coefficients s."""
        lengths = np.sum(self._differences**2, axis=1)
        return self.outer @ (self.inner @ lengths), abs(self.outer) @ (abs(self.inner) @ lengths)

    def project(self, y: Array, barrier: float = 0.0) -> tuple[float, Array]:
        """Maximise ⟨y, x⟩ − ‖x‖²/2 + barrier·logdet x over the cone. Return the value, and x."""
        if self.is_signed:
            return float(y @ y) / 2, y
        values, vectors = np.linalg.eigh(y.reshape(self.shape)) if self.is_full else (y, y)
        x = barrier_root(values, barrier) if barrier else np.maximum(values, 0.0)
        value = (values - x / 2) @ x + (barrier * np.log(x).sum() if barrier else 0.0)
        return float(value), (vectors * x) @ vectors.T if self.is_full else x

    def face(self, vanishing: Indices) -> "Cone":
        """Return the part of the cone on which every distance of these entries is 0."""
        held = self.subset(vanishing)
        rough = held._differences
        rough = rough / np.maximum(np.linalg.norm(rough, axis=1, keepdims=True), 1e-300)
        if self.is_signed or not rough.any():
            return self
        if not self.is_full:
            return replace(self, frame=self.frame[np.all(np.abs(rough) < 1e-12, axis=0)])
        chosen = independent(rough)
        null = scipy.linalg.null_space(rough[chosen]).T
        # A constant feature then gives an exact axis, which needs no elimination.
        null[np.abs(null) < 1e-14] = 0.0
        exact = self._exact_differences(held.pairs[chosen])
        return replace(self, frame=onto_null_space(exact, null) @ self.frame)

    def _exact_differences(self, pairs: Indices) -> Exact:
        rows, places = np.unique(pairs, return_inverse=True)
        images, places = Exact.of(self.X[rows]) @ self.frame.T, places.reshape(pairs.shape)
        return images[places[:, 0]] - images[places[:, 1]]

    def exact_apply(self, x: Exact) -> Exact:
        delta = self._exact_differences(self.pairs)
        distances = ((delta @ x if self.is_full else delta * x) * delta).sum(1)
        return _times(self.outer, _times(self.inner, distances[:, None]))[:, 0]

    def exact_table(self) -> Exact:
        products = self._products(self._exact_differences(self.pairs))
        return _times(self.outer, _times(self.inner, products))

    def holds(self, x: Exact) -> bool:
        if self.is_full:
            return x.reshape(*self.shape).is_psd()
        return self.is_signed or bool(np.all(x.integers >= 0))

    def point(self, x: Array) -> Metric:
        """Return A as a factor, or as the frame's coefficients."""
        if not self.is_full:
            return Metric(self.frame.rounded(), x)
        values, vectors = np.linalg.eigh(x)
        return Metric((vectors * np.sqrt(np.maximum(values, 0.0))).T @ self.frame.rounded())


def _times(matrix: sparse.csr_array, values: Exact) -> Exact:
    listing = matrix.tocoo()
    terms = Exact.of(listing.data[:, None]) * values[listing.col]
    sums = np.zeros((matrix.shape[0], values.integers.shape[1]), dtype=object)
    np.add.at(sums, listing.row, terms.integers)
    return Exact(sums, terms.unit)


def work(term: Sum, blocks: Sequence[Block]) -> int:
    """Count the numbers in the term's rows of K, or in its pairs' products if those are more."""
    parts = term.entries.stated if isinstance(term, MappedSum) else ()
    count = max([term.size, *(len(part.pairs) for part in parts)])
    return count * sum(block.domain.n_unknowns(block.rows.X.shape[1]) for block in blocks) * 2


def descend(
    function: Callable[[Array], tuple[float, Array]], start: Array, box: Array
) -> OptimizeResult:
    options = {"ftol": 0.0, "gtol": 1e-13, "maxiter": 500, "maxcor": 30}
    return minimize(function, start, jac=True, bounds=Bounds(*box), options=options)
