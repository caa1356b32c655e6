"""The pieces g(Mx + a) that a composition is split into, each with a cheap proximal point."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from certmetric._numerics import Array, Indices, eigh
from certmetric._operators import pack, triangle, unpack
from certmetric._parts import Huber, Loss, Regulariser, barrier_root
from certmetric._proximal.hessians import ConeHessian, Hessian, OperatorHessian, RowHessian
from certmetric._proximal.maps import Combination, Map


class Piece(ABC):
    """g(z) at z = `map`·x + `offset`. Its entries have the penalty ρ·`relative_rho`."""

    map: Map
    offset: Array
    relative_rho: Array

    @property
    def is_constraint(self) -> bool:
        return False

    @property
    def is_equality(self) -> bool:
        return False

    @property
    def groups(self) -> Indices | None:
        """Each entry's group, if the slopes within a group have a fixed sum."""
        return None

    def at(self, x: Array) -> Array:
        return self.map.apply(x) + self.offset

    @abstractmethod
    def prox(self, state: Array, rho: float) -> Array:
        """Minimise g(z) + ρ/2·Σ relative_rho·(z − state)²."""

    @abstractmethod
    def value(self, state: Array, rho: float) -> float:
        """Return g at the proximal point."""

    def subgradient(self, z: Array) -> Array | None:
        """Return a slope of g, or None if g is a constraint or a barrier."""
        return None

    def multiplier(self, state: Array, rho: float) -> Array:
        """Return g's slope at the proximal point, which is that of its Moreau envelope."""
        return rho * self.relative_rho * (state - self.prox(state, rho))

    def hessian(self, state: Array, rho: float) -> Hessian:
        """Return the derivative of Mᵀ·multiplier(state + Mx) in x."""
        return OperatorHessian.by_differences(self.map, lambda at: self.multiplier(at, rho), state)


@dataclass(eq=False)
class KinkPiece(Piece):
    """Σ weight·max(low·z, high·z). An infinite slope makes it a constraint on the sign of z."""

    map: Map
    offset: Array
    relative_rho: Array
    weight: Array
    low: float
    high: float

    @property
    def is_constraint(self) -> bool:
        return bool(np.isinf(self.high - self.low))

    @property
    def is_equality(self) -> bool:
        return -self.low == self.high == np.inf

    @property
    def slope_limits(self) -> tuple[Array, Array]:
        return self.low * self.weight, self.high * self.weight

    def multiplier(self, state: Array, rho: float) -> Array:
        return np.asarray(np.clip(rho * self.relative_rho * state, *self.slope_limits))

    def prox(self, state: Array, rho: float) -> Array:
        step = self.weight / (rho * self.relative_rho)
        return state - np.clip(state, self.low * step, self.high * step)

    def value(self, state: Array, rho: float) -> float:
        return float(self.multiplier(state, rho) @ self.prox(state, rho))

    def subgradient(self, z: Array) -> Array | None:
        if self.is_constraint:
            return None
        return np.asarray(self.weight * np.where(z > 0, self.high, np.where(z < 0, self.low, 0.0)))


@dataclass(eq=False)
class LossPiece(Piece):
    """Σ weight·f(z)."""

    map: Map
    offset: Array
    relative_rho: Array
    weight: Array
    loss: Loss
    _last: tuple[Array, float, Array] | None = None

    def _step(self, rho: float) -> Array:
        return self.weight / (rho * self.relative_rho)

    def prox(self, state: Array, rho: float) -> Array:
        # A Newton step asks for the slope and the value at one state.
        if self._last is None or self._last[0] is not state or self._last[1] != rho:
            self._last = state, rho, self.loss.prox(state, self._step(rho))
        return self._last[2]

    def value(self, state: Array, rho: float) -> float:
        return float(self.weight @ self.loss.value(self.prox(state, rho)))

    def subgradient(self, z: Array) -> Array:
        return self.weight * self.loss.subgradient(z)

    @cached_property
    def groups(self) -> Indices | None:
        return self.loss._groups(len(self.offset))

    def hessian(self, state: Array, rho: float) -> Hessian:
        if (factor := self.loss._bend_factor(state, self._step(rho))) is not None:
            mix = sparse.block_array([list(map(sparse.diags_array, row)) for row in factor])
            active = np.flatnonzero(factor.any(axis=1))
            weights = rho * self.relative_rho[active]
            return RowHessian(Combination([(mix.tocsr(), self.map)]), active, weights)
        if self.groups is None and not self.loss.elementwise:
            return super().hessian(state, rho)
        weights = rho * self.relative_rho * self.loss.bend(state, self._step(rho))
        active = np.flatnonzero(weights > 0)
        groups = None if self.groups is None else self.groups[active]
        return RowHessian(self.map, active, weights[active], groups)


@dataclass(frozen=True, eq=False)
class Ramp(Huber):
    """The function with f(0) = 0 and f′(z) = clip(z, low, high), for each entry's own limits."""

    low: Array
    high: Array
    _is_uniform = False

    def subgradient(self, z: Array) -> Array:
        return np.minimum(np.maximum(z, self.low), self.high)

    def admit(self, slope: Array) -> Array:
        return self.subgradient(slope)

    def curvature(self, z: Array) -> Array:
        return ((self.low < z) & (z < self.high)).astype(np.float64)

    def bend(self, z: Array, step: Array) -> Array:
        return self.curvature(z / (1 + step)) * step / (1 + step)


class RampPiece(LossPiece):
    loss: Ramp

    @property
    def slope_limits(self) -> tuple[Array, Array]:
        return self.loss.low * self.weight, self.loss.high * self.weight


def loss_piece(loss: Loss, to_entries: Map, offset: Array, rho: Array, weight: Array) -> Piece:
    """Return Σ weight·f(z), whose entries have the relative penalties `rho`."""
    if loss._kink is not None:
        return KinkPiece(to_entries, offset, rho, weight, *loss._kink)
    return (RampPiece if isinstance(loss, Ramp) else LossPiece)(
        to_entries, offset, rho, weight, loss
    )


class _MatrixPiece(Piece):
    """A function of the symmetric matrix that z packs."""

    def __init__(self, to_matrix: Map) -> None:
        self.map, size = to_matrix, to_matrix.shape[0]
        self.offset, self.relative_rho = np.zeros(size), np.ones(size)
        self.order = int(np.sqrt(2 * size))


class ConePiece(_MatrixPiece):
    """−barrier·logdet Z; or with no `barrier`, the constraint Z ⪰ 0."""

    def __init__(self, to_matrix: Map, barrier: float = 0.0) -> None:
        super().__init__(to_matrix)
        self.barrier, self._decomposed = barrier, self.offset

    def _spectrum(self, state: Array) -> tuple[Array, Array]:
        """A Newton step asks several things of one state, which share its decomposition."""
        if state is not self._decomposed:
            self._eigh, self._decomposed = eigh(unpack(state, self.order)), state
        return self._eigh

    def _root(self, state: Array, rho: float, sign: float) -> Array:
        """Return F with FᵀF = P for `sign` 1, and P − state for −1, at the proximal point P."""
        values, vectors = self._spectrum(state)
        if self.barrier:
            return np.asarray(
                (vectors * np.sqrt(barrier_root(sign * values, self.barrier / rho))).T
            )
        first = values.searchsorted(0.0)
        kept = slice(first, None) if sign > 0 else slice(first)
        return np.asarray((vectors[:, kept] * np.sqrt(sign * values[kept])).T)

    def factor(self, state: Array, rho: float) -> Array:
        """Return a factor of the proximal point."""
        return self._root(state, rho, 1.0)

    def prox(self, state: Array, rho: float) -> Array:
        root = self.factor(state, rho)
        return pack(root.T @ root)

    def multiplier(self, state: Array, rho: float) -> Array:
        root = self._root(state, rho, -1.0)
        return -rho * pack(root.T @ root)

    def value(self, state: Array, rho: float) -> float:
        if not self.barrier:
            return 0.0
        values = barrier_root(self._spectrum(state)[0], self.barrier / rho)
        return -self.barrier * float(np.log(values).sum())

    def hessian(self, state: Array, rho: float) -> Hessian:
        """In the eigenbasis it is diagonal: ρ(nᵢ + nⱼ)/(sᵢ + sⱼ), for n = p − λ and s = p + n."""
        values, vectors = self._spectrum(state)
        step = self.barrier / rho
        below = barrier_root(-values, step) if step else np.maximum(-values, 0.0)
        sizes = np.sqrt(values**2 + 4 * step)
        shares = np.add.outer(below, below) / np.maximum(np.add.outer(sizes, sizes), 1e-300)
        return ConeHessian(self.map, vectors, rho * shares)


class RegulariserPiece(_MatrixPiece):
    """z packs the matrix; or for a regulariser of general matrices, it holds every entry."""

    def __init__(self, to_matrix: Map, regulariser: Regulariser) -> None:
        order, self.regulariser = int(np.sqrt(2 * to_matrix.shape[0])), regulariser
        if not regulariser._is_symmetric:
            places = (
                unpack(np.arange(to_matrix.shape[0]) * triangle(order)[2], order).round().ravel()
            )
            factors = unpack(np.ones(to_matrix.shape[0]), order).ravel()
            unpacking = sparse.csr_array((factors, (np.arange(order**2), places.astype(np.int64))))
            to_matrix = Combination([(unpacking, to_matrix)])
        super().__init__(to_matrix)
        self.order = order

    def matrix(self, z: Array) -> Array:
        if self.regulariser._is_symmetric:
            return unpack(z, self.order)
        return z.reshape(*z.shape[:-1], self.order, self.order)

    def entries(self, matrix: Array) -> Array:
        if self.regulariser._is_symmetric:
            return pack(matrix)
        return matrix.reshape(*matrix.shape[:-2], -1)

    def prox(self, state: Array, rho: float) -> Array:
        return self.entries(self.regulariser.prox(self.matrix(state), 1 / rho))

    def value(self, state: Array, rho: float) -> float:
        return self.regulariser.value(self.matrix(self.prox(state, rho)))

    def subgradient(self, z: Array) -> Array:
        return self.entries(self.regulariser.subgradient(self.matrix(z)))

    def hessian(self, state: Array, rho: float) -> Hessian:
        if (bend := self.regulariser._bend(self.matrix(state), 1 / rho)) is None:
            return super().hessian(state, rho)
        return OperatorHessian(self.map, lambda z: rho * self.entries(bend(self.matrix(z))))
