"""A composition with listed entries as ½ Σ qx² + cᵀx + Σ g(Mx + a)."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import count, pairwise
from typing import NamedTuple

import numpy as np

from certmetric._model import Block, Composition, Sum
from certmetric._numerics import Array, positive_factor, symmetric
from certmetric._operators import Metric, Multipliers, pack, unpack
from certmetric._parts import L1, LogDet, Regulariser
from certmetric._proximal import (
    Combination,
    ConePiece,
    Dense,
    Identity,
    KinkPiece,
    Map,
    Outer,
    Piece,
    RegulariserPiece,
    Restricted,
    loss_piece,
)
from certmetric.fast._driver import Proposal, Start
from certmetric.fast._general.space import MatrixSpace, Space, VectorSpace

# A slightly lower price leaves the multipliers room for the bound's rounding allowance.
_PRICE_SHARE = 1 - 1e-8

# Reads a term's multipliers from those of all pieces.
_Reader = Callable[[Sequence[Array]], Array]


class State(NamedTuple):
    """The coordinates, and in them the multipliers of all pieces but the losses."""

    spaces: list[Space]
    ys: Sequence[Array]


class Splitting:
    """`curvature` q, `slope` c, and the `pieces`, of which the first `n_losses` are the losses'.

    x joins the unknowns of the blocks' `spaces`, each in one of the `parts`. For each block, the
    piece whose number is in `owns` keeps that part in its cone, so its proximal point is a
    candidate solution.
    """

    def __init__(
        self, problem: Composition, state: State | None = None, *, whiten: bool = True
    ) -> None:
        self.problem, blocks = problem, problem.blocks
        if state is None:
            state = State([Space.of(problem, block, whiten=whiten) for block in blocks], ())
        self.state, self.spaces = state, state.spaces
        ends = np.cumsum([0, *(space.size for space in self.spaces)]).tolist()
        self.parts, self.size = [slice(*span) for span in pairwise(ends)], ends[-1]
        each = list(zip(blocks, self.spaces, problem.slopes, strict=True))
        self.curvature = np.concatenate([2 * b.absorbed.quadratic * s.squares for b, s, _ in each])
        self.slope = np.concatenate([space.gradient(slope) for _, space, slope in each])
        self.constant = sum(part.offset for part in problem.bound.fixed)
        self.pieces: list[Piece] = []
        self.owns: dict[int, int] = {}
        self._cone: Callable[[Sequence[Array]], Array | None] = lambda ys: None
        self._readers = {
            number: self._add(self._loss_piece(term))
            for number, term in enumerate(problem.sums)
            if term.has_dual and term.size
        }
        self.n_losses, numbers = len(self.pieces), count(len(problem.sums))
        for block in blocks:
            for term, number in zip(block.summands, numbers, strict=False):
                if term.split.dualised is not None:
                    self._readers[number] = self._add_regulariser(block, term.split.dualised)
            if block.absorbed.logdet is not None:
                self._add_logdet(block, block.absorbed.logdet)
            self._add_domain(block)

    def _add(self, piece: Piece, block: Block | None = None) -> _Reader:
        """With a `block`, the piece's map is one of that block's part of x."""
        number = len(self.pieces)
        piece.map = piece.map if block is None else self._of_part(piece.map, block.number)
        self.pieces.append(piece)
        return lambda ys: ys[number]

    def _of_part(self, own: Map, block: int) -> Map:
        return Restricted(own, self.parts[block], self.size) if self.problem.further else own

    def _loss_piece(self, term: Sum) -> Piece:
        parts, offset, weight, share = term.affine()
        maps = [(W, self._of_part(self.spaces[k].of_hinges(own), k)) for k, W, own in parts]
        mixed = [(W, inner) for W, inner in maps if W is not None]
        to_entries = Combination(mixed).fastest() if mixed else maps[0][1]
        if term.is_constraint:
            # Its multipliers are on the scale of the objective.
            share = share * (self.problem.natural_size or 1.0)
        return loss_piece(term.loss, to_entries, offset, share, weight)

    def _add_regulariser(self, block: Block, regulariser: Regulariser) -> _Reader:
        if isinstance(regulariser, LogDet):
            return self._add_logdet(block, regulariser)
        space, order = self.spaces[block.number], block.rows.dim
        to_matrix = space.to_matrix.fastest()
        if isinstance(regulariser, L1) and isinstance(space, MatrixSpace):
            sizes = np.sum(space.T**2, axis=1)
            relative_rho, prices = pack(1 / np.outer(sizes, sizes)), pack(regulariser.prices(order))
            read = self._add(
                KinkPiece(to_matrix, 0 * prices, relative_rho, prices, -1.0, 1.0), block
            )
            return lambda ys: unpack(read(ys), order)
        piece = RegulariserPiece(to_matrix, regulariser)
        read = self._add(piece, block)
        return lambda ys: piece.matrix(read(ys))

    def _add_logdet(self, block: Block, logdet: LogDet) -> _Reader:
        """Its trace joins the slope, and its barrier acts on WAWᵀ, which is near I."""
        space, order = self.spaces[block.number], block.rows.dim
        to_matrix: Map
        if isinstance(space, MatrixSpace):
            W, to_matrix = space.inverse, Identity(space.size)
            self.owns[block.number] = len(self.pieces)
        else:
            assert isinstance(space, VectorSpace)
            W = np.linalg.inv(np.linalg.cholesky(block.repair(block.centre()).matrix))
            to_matrix = Outer(space.directions @ W.T).fastest()
        linear, read = (
            logdet.linear_slope(order),
            self._add(ConePiece(to_matrix, logdet.weight), block),
        )
        self.slope[self.parts[block.number]] += space.gradient(linear)
        self.constant += logdet.weight * (2 * np.linalg.slogdet(W @ logdet.root(order))[1] - order)
        return lambda ys: linear + symmetric(W.T @ unpack(read(ys), order) @ W)

    def _add_domain(self, block: Block) -> None:
        space, domain = self.spaces[block.number], block.domain
        if domain.limits is not None:
            signs = np.array([-1.0, 1.0])
            self._add(_signs(Dense(signs[:, None]), 0.0, np.inf, -signs * domain.limits), block)
        elif domain.has_coefficients or domain.is_diagonal:
            self._add_coefficients(block)
        elif not block.logdets:
            self.owns[block.number] = len(self.pieces)
            self._add(ConePiece(Identity(space.size)), block)
        if trace := domain.trace or domain.max_trace:
            share = space.of_matrix(np.eye(block.rows.dim) / trace)
            self._add(_signs(share, -np.inf if domain.trace else 0.0, np.inf, -1.0), block)

    def _add_coefficients(self, block: Block) -> None:
        """λ‖c‖₁ = λΣc + 2λΣ[−c]₊, of which the first part is constant if there is a total."""
        domain, size = block.domain, self.spaces[block.number].size
        price, self.owns[block.number] = _PRICE_SHARE * block.absorbed.price, len(self.pieces)
        self._add(_signs(Identity(size), -2 * price if domain.is_signed else -np.inf, 0.0), block)
        if domain.total is None:
            self.slope[self.parts[block.number]] += price
        else:
            self._add(_signs(Dense(np.ones((1, size))), -np.inf, np.inf, -domain.total), block)
        if (cone := domain.cone_constraint) is not None:
            whitener = cone.whitener
            read = self._add(ConePiece(Outer(cone.bases @ whitener).fastest()), block)
            order = whitener.shape[1]
            self._cone = lambda ys: positive_factor(-unpack(read(ys), order)) @ whitener.T

    @cached_property
    def normals(self) -> Array:
        """Unit vectors, as rows, along which the domains' equalities fix x. They are orthogonal."""
        rows = np.vstack(
            [np.empty((0, self.size)), *(p.map.table for p in self.pieces if p.is_equality)]
        )
        return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True))

    def first_point(self, start: Start) -> Array:
        point = start.point or self.problem.initial_point()
        return np.concatenate([space.locate(point.part(k)) for k, space in enumerate(self.spaces)])

    def point(self, x: Array) -> Metric:
        return Metric.joined(
            [s.point(x[part]) for s, part in zip(self.spaces, self.parts, strict=True)]
        )

    def project(self, x: Array) -> Array:
        return np.concatenate(
            [s.project(x[part]) for s, part in zip(self.spaces, self.parts, strict=True)]
        )

    def inside(self, x: Array, proximal_point: Callable[[int], Array]) -> Array:
        """Replace each block's part of x by the proximal point of the piece that it owns."""
        x = x.copy()
        for block, number in self.owns.items():
            x[self.parts[block]] = proximal_point(number)
        return x

    def entry_sizes(self, x: Array) -> list[float]:
        """Return the typical size of each loss's entries, before their terms cancel.

        Only the hinges near their kink matter, where the distances equal the margin, if any.
        """
        sizes = []
        for piece in self.pieces[: self.n_losses]:
            shares = piece.relative_rho / piece.relative_rho.sum()
            margin = float(shares @ np.abs(piece.offset))
            size = margin + float(shares @ np.abs(piece.map.apply(x))) or 1.0
            is_hinge = isinstance(piece, KinkPiece) and not piece.is_constraint
            sizes.append(min(size, 2 * margin) if is_hinge and margin > size / 100 else size)
        return sizes

    def linear_curvature(self, x: Array) -> float:
        """Return the slope of the linear terms and the regularisers over ‖x‖."""
        slopes = [(p, p.subgradient(p.at(x))) for p in self.pieces[self.n_losses :]]
        gradients = [self.slope, *(p.map.adjoint(y) for p, y in slopes if y is not None)]
        return float(sum(map(np.linalg.norm, gradients)) / (np.linalg.norm(x) or 1.0))

    def least_slope(self) -> float:
        """Return the least that cᵀx can be at a PSD x of trace 1, or 0 if x is no such matrix."""
        if self.problem.further or not (
            isinstance(self.spaces[0], MatrixSpace) and self.slope.any()
        ):
            return 0.0
        return float(np.linalg.eigvalsh(unpack(self.slope, self.problem.rows.dim))[0])

    def first_rho(self, x: Array) -> Array:
        """Return each piece's ρ: for a loss, one over the size of its entries.

        The other pieces get about the curvature that the losses and q have together.
        """
        probe = np.random.default_rng(0).choice([-1.0, 1.0], size=(3, len(x)))
        bends = np.array(
            [sum(p.relative_rho @ p.map.apply(v) ** 2 for v in probe) for p in self.pieces]
        )
        rho, bends, losses = np.ones(len(self.pieces)), bends / probe.size, slice(self.n_losses)
        rho[losses] /= self.entry_sizes(x)
        typical = rho[losses] @ bends[losses] + self.curvature.mean() + self.linear_curvature(x)
        rho[self.n_losses :] = (typical or 1.0) / np.where(bends > 0, bends, 1.0)[self.n_losses :]
        return rho

    def warm_multipliers(self, start: Start) -> list[Array | None]:
        """Return each piece's multipliers from the warm start, where that has some that fit."""
        ys: list[Array | None] = [None] * (len(self.pieces) - len(self.state.ys))
        ys += self.state.ys
        for k, number in zip(range(self.n_losses), self._readers, strict=False):
            dual = (start.multipliers or Multipliers()).of(number)
            if isinstance(dual, np.ndarray) and dual.shape == self.pieces[k].offset.shape:
                ys[k] = np.nan_to_num(dual)
        return ys

    def proposal(self, candidates: Iterable[Array | Metric], ys: Sequence[Array]) -> Proposal:
        """Offer the best of the `candidates` once they are feasible, with the multipliers."""
        problem = self.problem
        finite = (x for x in candidates if isinstance(x, Metric) or np.isfinite(x).all())
        points = [x if isinstance(x, Metric) else self.point(x) for x in finite]
        points = list(map(problem.repair, points))
        point = min(points, key=problem.value) if len(points) > 1 else next(iter(points), None)
        if not all(np.isfinite(y).all() for y in ys):
            return Proposal(point)
        duals = {number: np.array(read(ys)) for number, read in self._readers.items()}
        state = self.state._replace(ys=ys[self.n_losses :])
        return Proposal(point, Multipliers(cone=self._cone(ys)).replaced(duals), state=state)


def _signs(to_entries: Map, low: float, high: float, offset: Array | float = 0.0) -> Piece:
    ones = np.ones(to_entries.shape[0])
    return KinkPiece(to_entries, offset * ones, ones, ones, low, high)
