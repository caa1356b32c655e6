"""A domain as a space of unknowns x, scaled so that a fair guess at the optimum is near 1."""

from abc import ABC, abstractmethod

import numpy as np

from certmetric._model import Block, Composition
from certmetric._numerics import Array, positive_factor, symmetric
from certmetric._operators import (
    Hinges,
    Metric,
    n_entries,
    pack,
    triangle,
    unpack,
)
from certmetric._parts import L1, Diagonal
from certmetric._proximal import Congruence, HingeMap, Identity, Map, Outer

# Up to this many unknowns, their normal equations are factorised.
MOST_FACTORED = 3000


class Space(ABC):
    """`to_matrix` maps x, shape (`size`,), to A in the rows' coordinates, packed.

    ‖A‖²_F = Σ `squares`·x², except on bases.
    """

    size: int
    squares: Array
    to_matrix: Map

    def __init__(self, block: Block) -> None:
        self.rows, self.domain = block.rows, block.domain

    @staticmethod
    def of(problem: Composition, block: Block, *, whiten: bool = True) -> "Space":
        if block.domain.has_coefficients or block.domain.is_diagonal:
            return VectorSpace(problem, block)
        return MatrixSpace(problem, block, whiten=whiten)

    @abstractmethod
    def locate(self, point: Metric) -> Array: ...

    @abstractmethod
    def point(self, x: Array) -> Metric:
        """Return a point near x, for the problem to repair."""

    @abstractmethod
    def project(self, x: Array) -> Array:
        """Project on the signs, the sum and the cap, as far as the domain has those."""

    @abstractmethod
    def of_hinges(self, hinges: Hinges) -> Map:
        """Return the map from x to each hinge's ⟨G, A⟩."""

    def gradient(self, G: Array) -> Array:
        """Return the gradient of ⟨G, A⟩ in x."""
        return self.to_matrix.adjoint(pack(G))

    def of_matrix(self, G: Array) -> Map:
        """Return the map from x to the one number ⟨G, A⟩."""
        return self.of_hinges(Hinges.join([]).with_dense(G, 0.0, 1.0))


class MatrixSpace(Space):
    """x packs B, with A = TBTᵀ. T's columns are orthogonal, and `inverse` is T⁻¹.

    Unless it is to `whiten`, T = I, which keeps ‖A‖² diagonal in every basis.
    """

    def __init__(self, problem: Composition, block: Block, *, whiten: bool) -> None:
        super().__init__(block)
        self.size, self.is_plain = n_entries(self.rows.dim), not whiten
        self.T = self.inverse = np.eye(self.rows.dim)
        self.squares, self.to_matrix = np.ones(self.size), Identity(self.size)
        self.coords = self.rows.coords
        if whiten:
            guess = _inverse_guess(problem, block)
            values, axes = guess.diagonal(), self.T
            if self.domain.max_trace or self.domain.trace:
                # Only a multiple of a rotation keeps the cap's projection simple.
                values = np.full_like(values, values.mean())
            elif self.size <= MOST_FACTORED or not block.of_kind(L1):
                values, axes = np.linalg.eigh(guess)
            values = np.maximum(values, 1e-14 * values.max())
            self.T, self.inverse = axes / np.sqrt(values), (axes * np.sqrt(values)).T
            i, j, _ = triangle(self.rows.dim)
            self.squares, self.to_matrix = 1 / (values[i] * values[j]), Congruence(self.T)
            self.coords = self.coords @ self.T

    def locate(self, point: Metric) -> Array:
        A = self.rows.restrict(point)
        return pack(A if self.is_plain else self.inverse @ A @ self.inverse.T)

    def lift(self, factor: Array) -> Metric:
        """Turn a factor of B into a point."""
        return self.rows.lift(factor if self.is_plain else factor @ self.T.T)

    def point(self, x: Array) -> Metric:
        return self.lift(positive_factor(unpack(x, self.rows.dim)))

    def project(self, x: Array) -> Array:
        if not (self.domain.max_trace or self.domain.trace):
            return x
        values, vectors = np.linalg.eigh(unpack(x, self.rows.dim))
        unit = self.T[0, 0] ** 2
        return pack((vectors * (self.domain.project(values * unit) / unit)) @ vectors.T)

    def of_hinges(self, hinges: Hinges) -> Map:
        return HingeMap(hinges if self.is_plain else hinges.transformed(self.T), self.coords)


class VectorSpace(Space):
    """A = Σ xᵢuᵢuᵢᵀ, for `directions` uᵢ: the bases, or the scaled axes of a diagonal metric."""

    def __init__(self, problem: Composition, block: Block) -> None:
        super().__init__(block)
        if self.domain.has_coefficients:
            self.directions = self.domain.directions(self.rows)
            self.units = np.ones(len(self.directions))
        else:
            guess = _inverse_guess(problem, block).diagonal()
            # Only equal units keep the projection on a fixed sum simple.
            guess = np.full_like(guess, guess.mean()) if self.domain.trace else guess
            self.units = 1 / np.where(guess > 0, guess, 1.0)
            self.directions = np.diag(np.sqrt(self.units))
        self.size, self.squares = len(self.units), self.units**2
        self.to_matrix = Outer(self.directions)

    def locate(self, point: Metric) -> Array:
        return np.sum(point.vectors**2, axis=0) / self.units if point.coef is None else point.coef

    def point(self, x: Array) -> Metric:
        if self.domain.has_coefficients:
            # Division keeps the coefficients' signs and zeros, which projection does not.
            total = self.domain.total
            return self.domain.as_point(x * (total / x.sum()) if total and x.sum() > 0 else x)
        return Diagonal.of_weights(x * self.units)

    def project(self, x: Array) -> Array:
        return self.domain.project(x * self.units) / self.units

    def of_hinges(self, hinges: Hinges) -> Map:
        return HingeMap(hinges, self.rows.coords, self.directions).fastest()


def _inverse_guess(problem: Composition, block: Block) -> Array:
    """Return the inverse of a guess at the optimal A, from the sizes of the terms.

    The losses keep distances near 1, or near the prior's, and the regularisers keep A small.
    """
    rows, order, slope = block.rows, block.rows.dim, problem.slopes[block.number]
    spread = 2 * np.atleast_2d(np.cov(rows.coords.T))
    size = sum(term.natural_size for term in problem.sums) or float(bool(problem.limits))
    held, at_stake = size * spread, size / order
    if block.logdets:
        held /= float(np.vdot(spread, rows.restrict(block.repair(block.centre())))) or 1.0
        held += sum(piece.linear_slope(order) for piece in block.logdets)
        at_stake += sum(piece.weight for piece in block.logdets)
    at_stake = at_stake or 1.0
    even = max(float(np.trace(slope)) / order, 0.0) if block.regularisers else 0.0
    prior_size = float(np.sum(slope**2)) / order / (block.absorbed.quadratic or np.inf)
    by_square = np.sqrt(block.absorbed.quadratic / (at_stake + prior_size))
    cap = block.domain.max_trace or block.domain.trace or np.inf
    guess = held / at_stake + (even / at_stake + by_square + order / cap) * np.eye(order)
    return symmetric(guess) if guess.any() else np.eye(order)
