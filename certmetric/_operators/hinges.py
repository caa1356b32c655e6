"""A list of hinges wₖ[aₖ + ⟨Gₖ, A⟩]₊, and the linear map from A to their arguments."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from certmetric._numerics import EPS, Array, Indices, Mask, compiled, frozen, product, symmetric
from certmetric._operators.embedding import Embedding
from certmetric._operators.points import Metric
from certmetric._operators.rows import Rows

_ANCHOR, _NEAR, _FAR = range(3)
# With fewer coordinates, the rows' differences cost little more than their inner products.
_MANY_COORDINATES = 24


@dataclass(frozen=True, eq=False)
class Hinges:
    """Hinges with ⟨G, A⟩ = d_A(anchor, near) − d_A(anchor, far).

    `index` holds (anchor, near, far), shape (N, 3). A similar pair (i, j) is (i, j, i), a
    dissimilar pair is (i, i, j), and a triplet is itself.

    Solvers append hinges whose G is any matrix in the rows' coordinates: `dense`, shape (q, k, k).
    `offset` and `weight` hold a and w, shape (N + q,).
    """

    index: Indices
    offset: Array
    weight: Array
    dense: Array = field(default_factory=lambda: np.empty((0, 0, 0)))

    def __post_init__(self) -> None:
        for name in ("index", "offset", "weight", "dense"):
            object.__setattr__(self, name, frozen(getattr(self, name)))

    @classmethod
    def of_pairs(cls, pairs: Indices, signs: Array, margin: float, weight: ArrayLike) -> "Hinges":
        """Build w[b − y(1 − d)]₊ for `pairs`, shape (N, 2), with `signs` y = ±1."""
        first, second = pairs.T
        similar = signs > 0
        index = np.column_stack(
            [first, np.where(similar, second, first), np.where(similar, first, second)]
        )
        return cls(index, margin - signs, np.full(len(pairs), weight, dtype=np.float64))

    @classmethod
    def of_triplets(cls, triplets: Indices, weight: ArrayLike) -> "Hinges":
        """Build w[1 + d(i, j) − d(i, l)]₊ for `triplets` (i, j, l), shape (N, 3)."""
        count = len(triplets)
        return cls(triplets, np.ones(count), np.full(count, weight, dtype=np.float64))

    @classmethod
    def join(cls, parts: Sequence["Hinges"]) -> "Hinges":
        """Concatenate lists, with the dense hinges of all at the end."""
        if len(parts) <= 1:
            return parts[0] if parts else cls.of_triplets(np.empty((0, 3), dtype=np.int64), 0.0)

        def joined(name: str) -> Array:
            runs = [(getattr(part, name), len(part.index)) for part in parts]
            return np.concatenate([x[:n] for x, n in runs] + [x[n:] for x, n in runs])

        dense = [part.dense for part in parts if len(part.dense)] or [parts[0].dense]
        index = np.concatenate([part.index for part in parts])
        return cls(index, joined("offset"), joined("weight"), np.concatenate(dense))

    def __len__(self) -> int:
        return len(self.offset)

    @property
    def is_pair(self) -> Mask:
        """Which of the N indexed hinges are pairs."""
        anchor, near, far = self.index.T
        return np.asarray((near == anchor) | (far == anchor))

    def subset(self, chosen: Indices) -> "Hinges":
        """Keep the hinges at the positions `chosen`; the dense ones among them must come last."""
        if not len(self.dense):
            return Hinges(self.index.take(chosen, axis=0), self.offset[chosen], self.weight[chosen])
        listed = chosen < len(self.index)
        return Hinges(
            self.index[chosen[listed]],
            self.offset[chosen],
            self.weight[chosen],
            self.dense[chosen[~listed] - len(self.index)],
        )

    def with_dense(self, matrix: Array, offset: float, weight: float) -> "Hinges":
        """Append the hinge weight·[offset + ⟨matrix, A⟩]₊."""
        dense = np.concatenate([self.dense, matrix[None]]) if len(self.dense) else matrix[None]
        return Hinges(
            self.index, np.append(self.offset, offset), np.append(self.weight, weight), dense
        )

    def transformed(self, basis: Array) -> "Hinges":
        """Return the same hinges for the coordinates coords·basis."""
        return replace(self, dense=basis.T @ self.dense @ basis) if len(self.dense) else self

    def residuals(self, rows: Rows, point: Metric) -> Array:
        """Return aₖ + ⟨Gₖ, A⟩ at `point`."""
        return self.residuals_in(Embedding.of(rows, point))

    def residuals_in(self, embedding: Embedding) -> Array:
        values = _from_differences(self.index, embedding.left, embedding.right)
        if len(self.dense):
            matrix = embedding.rows.restrict(embedding.point)
            values = np.append(values, np.tensordot(self.dense, matrix))
        return values + self.offset

    def apply(self, coords: Array, matrix: Array) -> Array:
        """Return ⟨Gₖ, A⟩ for a symmetric A, shape (k, k), and `coords`, shape (n, k)."""
        images = product(coords, matrix)
        if len(coords) ** 2 <= 8 * len(self.index):
            inner, values = product(images, coords.T), np.empty(len(self.index))
            _from_gram(self.index, inner, inner.diagonal().copy(), values)
        else:
            values = _from_differences(self.index, images, coords.copy())
        if len(self.dense):
            values = np.append(values, self.dense.reshape(len(self.dense), -1) @ matrix.ravel())
        return values

    def adjoint(self, coords: Array, alpha: Array) -> Array:
        """Return Σ αₖGₖ = XᵀLX, shape (k, k), with L the Laplacian of the signed weights."""
        image = np.zeros(coords.shape)
        _laplacian_times(self.index, alpha.copy(), coords.copy(), image)
        return self._with_dense_sum(product(coords.T, image), alpha)

    def quick_adjoint(self, coords: Array, alpha: Array) -> Array:
        """Return the same for a solver. `mass` does not cover its rounding, so no bound may."""
        n, dim = coords.shape
        if dim < _MANY_COORDINATES or n**2 > 16 * np.count_nonzero(alpha):
            return self.adjoint(coords, alpha)
        weights = np.zeros((n, n))
        _onto_gram(self.index, alpha.copy(), weights)
        return self._with_dense_sum(product(coords.T, product(weights, coords)), alpha)

    def _with_dense_sum(self, total: Array, alpha: Array) -> Array:
        for share, matrix in zip(alpha[len(self.index) :], self.dense, strict=True):
            total += share * matrix
        return symmetric(total)

    def mass(self, rows: Rows, alpha: Array) -> float:
        """Return Σ αₖ‖xᵢ − xⱼ‖(‖xᵢ‖ + ‖xⱼ‖) over all distances: `adjoint`'s rounding scale.

        It is raised if a row is in more hinges than `rows.rounding` covers. A list may repeat a
        pair any number of times, and N like terms sum with an error of N·eps/4.
        """
        lengths, uses = np.sqrt(rows.squared_norms), np.zeros(len(rows.coords), np.int64)
        mass = _mass(self.index, alpha.copy(), rows.coords.copy(), lengths, rows.rounding, uses)
        for share, matrix in zip(alpha[len(self.index) :], self.dense, strict=True):
            mass += share * float(np.linalg.norm(matrix))
        return mass * max(1.0, EPS * int(uses.max(initial=0)) / 4 / rows.rounding)

    def differences(self, coords: Array) -> tuple[Array, Array]:
        """Return U and V, each of shape (N, k), with Gₖ the symmetric part of uₖvₖᵀ."""
        anchor = coords.take(self.index[:, _ANCHOR], axis=0)
        to_near, to_far = (anchor - coords.take(end, axis=0) for end in self.index.T[_NEAR:])
        return to_near + to_far, to_near - to_far

    def along(self, coords: Array, directions: Array) -> Array:
        """Return uᵢᵀGₖuᵢ, shape (N + q, B), for `directions` uᵢ, shape (B, k). It is CDML's yH."""
        table = np.empty((len(self), len(directions)))
        _along(self.index, coords @ directions.T, table)
        for row, matrix in enumerate(self.dense, start=len(self.index)):
            table[row] = np.einsum("ij,ij->i", directions @ matrix, directions)
        return table


def _from_differences(index: Indices, left: Array, right: Array) -> Array:
    values = np.empty(len(index))
    _distance_differences(index, left, right, values)
    return values


@compiled(reorder=True)
def _distance_differences(index: Indices, left: Array, right: Array, values: Array) -> None:
    """Set valuesₖ = d(anchor, near) − d(anchor, far), for d(i, j) = (Lᵢ − Lⱼ)·(Rᵢ − Rⱼ)."""
    for k in range(len(index)):
        anchor, value = index[k, _ANCHOR], 0.0
        for column in range(_NEAR, _FAR + 1):
            end, distance = index[k, column], 0.0
            for a in range(left.shape[1] if end != anchor else 0):
                distance += (left[anchor, a] - left[end, a]) * (right[anchor, a] - right[end, a])
            value += distance if column == _NEAR else -distance
        values[k] = value


@compiled()
def _from_gram(index: Indices, gram: Array, lengths: Array, values: Array) -> None:
    """Set the same values from `gram` = XAXᵀ and its diagonal, `lengths`."""
    for k in range(len(index)):
        anchor, near, far = index[k, _ANCHOR], index[k, _NEAR], index[k, _FAR]
        values[k] = lengths[near] - lengths[far] - 2 * (gram[anchor, near] - gram[anchor, far])


@compiled()
def _onto_gram(index: Indices, alpha: Array, weights: Array) -> None:
    """The adjoint of `_from_gram`: add W, so that Σ αₖGₖ is the symmetric part of XᵀWX."""
    for k in range(len(index)):
        anchor, near, far = index[k, _ANCHOR], index[k, _NEAR], index[k, _FAR]
        weights[near, near] += alpha[k]
        weights[far, far] -= alpha[k]
        weights[anchor, near] -= 2 * alpha[k]
        weights[anchor, far] += 2 * alpha[k]


@compiled()
def _laplacian_times(index: Indices, alpha: Array, coords: Array, image: Array) -> None:
    """Add LX to `image`, shape (n, k): each distance adds ±α(xᵢ − xⱼ) to its two rows."""
    for k in range(len(index)):
        if alpha[k] == 0.0:
            continue
        anchor = index[k, _ANCHOR]
        for column in range(_NEAR, _FAR + 1):
            end, weight = index[k, column], alpha[k] if column == _NEAR else -alpha[k]
            if end != anchor:
                for a in range(coords.shape[1]):
                    image[anchor, a] += weight * (coords[anchor, a] - coords[end, a])
                for a in range(coords.shape[1]):
                    image[end, a] -= weight * (coords[anchor, a] - coords[end, a])


@compiled(reorder=True)
def _mass(
    index: Indices, alpha: Array, coords: Array, lengths: Array, rounding: float, uses: Indices
) -> float:
    """Return the sum of `Hinges.mass`, and count in `uses` how often each row is named."""
    total = 0.0
    for k in range(len(index)):
        if alpha[k] == 0.0:
            continue
        anchor = index[k, _ANCHOR]
        uses[anchor] += 1
        for column in range(_NEAR, _FAR + 1):
            end, square = index[k, column], 0.0
            uses[end] += 1
            if end != anchor:
                for a in range(coords.shape[1]):
                    difference = coords[anchor, a] - coords[end, a]
                    square += difference * difference
                # The difference itself is known only to within rounding.
                reach = lengths[anchor] + lengths[end]
                total += alpha[k] * (reach * (math.sqrt(square) + rounding * reach))
    return total


@compiled()
def _along(index: Indices, projected: Array, table: Array) -> None:
    for k in range(len(index)):
        anchor = projected[index[k, _ANCHOR]]
        near, far = projected[index[k, _NEAR]], projected[index[k, _FAR]]
        for b in range(projected.shape[1]):
            table[k, b] = (anchor[b] - near[b]) ** 2 - (anchor[b] - far[b]) ** 2
