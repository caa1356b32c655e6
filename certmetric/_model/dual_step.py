"""One proximal step on the dual, which removes the gradient that the multipliers α⁰ leave:

    maximise  dual(α) − Σ (α − α⁰)²/2ρ.

Newton's method solves that step's own dual, an augmented Lagrangian in a change s of the point.
Each term g(z + Ms) adds Mᵀ(y − α⁰) to its gradient, where y is the slope of g's Moreau envelope.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from certmetric._model.block import Regularisation
from certmetric._model.bound import Bound
from certmetric._model.summand import Listing
from certmetric._numerics import Array, Indices, positive_factor, positive_solver
from certmetric._operators import (
    Dual,
    Hinges,
    Metric,
    Multipliers,
    n_entries,
    pack,
    triangle,
    unpack,
)
from certmetric._parts import Bases
from certmetric._proximal import (
    Combination,
    ConePiece,
    Congruence,
    Envelope,
    HingeMap,
    Identity,
    KinkPiece,
    Map,
    Outer,
    Piece,
    RegulariserPiece,
    descend_along,
    envelope_of,
    loss_piece,
)

# The most unknowns that a step changes, and the order of a matrix that has so many.
_MOST_UNKNOWNS, _HIGHEST_ORDER = 600, 34
# The most entries of one term that move: those nearest to a kink, or the most curved.
_MOST_KINKED, _MOST_SMOOTH = 100_000, 4000
# The largest table of a term that needs the whole of it.
_LARGEST_TABLE = 500_000
# 1/ρ is a width about the kinks that holds so many entries for each unknown.
_NEAR_PER_UNKNOWN = 3
_MAX_STEPS = 40


class DualStep:
    """Each `shortening` lowers ρ, which makes Newton's work easier.

    The Lagrangian is gradientᵀs + Σ curvature·s²/2 + the `envelopes`, on the plane normalᵀs = 0 if
    there is one. `to_matrix` maps s, shape (p,), to the change in A.
    """

    def __init__(self, bound: Bound, given: Multipliers, point: Metric, shortening: int) -> None:
        self.bound, self.given, self.point, self.shortening = bound, given, point, shortening
        self.rows, self.domain = bound.block.rows, bound.block.domain
        self.quadratic = 2 * bound.block.absorbed.quadratic
        self.envelopes: list[Envelope] = []
        self.normal: Array | None = None

    @cached_property
    def listings(self) -> dict[int, Listing]:
        terms = ((k, term) for k, term in enumerate(self.bound.summands) if term.has_dual)
        found = ((k, term.listing(self.given.of(k), self.point)) for k, term in terms)
        return {k: listing for k, listing in found if listing and len(listing.entries)}

    @property
    def is_worthwhile(self) -> bool:
        """A feasible dual has a small gradient already, unless a loss has kinks."""
        bound, unknowns = self.bound, self.bound.block.n_unknowns
        if any(term.is_opaque for term in bound.summands):
            return False
        if unknowns > _MOST_UNKNOWNS:
            is_linear = bound.can_be_infeasible
            return is_linear and bound.minimum(bound.minorant(self.given), self.given).violation > 0
        if not unknowns or bound.block.absorbed.logdet is not None:
            return False
        has_kinks = any(not listing.loss.smooth for listing in self.listings.values())
        return has_kinks or bound.can_be_infeasible

    def take(self) -> tuple[Multipliers, bool]:
        """Return the new multipliers, and whether Newton's method reached them."""
        start = self.given.replaced(
            {k: own.dual(own.weight * own.slopes) for k, own in self.listings.items()}
        )
        self.minorant, self.A = self.bound.minorant(start), self.rows.restrict(self.point)
        self.z = {k: own.entries.at(self.rows, self.point) for k, own in self.listings.items()}
        self._choose_penalties()
        # The step aims inside the dual's limits by more than its rounding.
        self.error = self.minorant.spectral_error + 1e-15 * np.linalg.norm(self.minorant.scatter)
        is_matrix = not (self.domain.has_coefficients or self.domain.is_diagonal)
        squares, ridge = self._on_matrix() if is_matrix else self._on_coefficients()
        cone = self._add_cone()
        duals = {k: self._add_loss(k) for k in self.listings}
        for term in self.bound.block.summands:
            k = self.bound.summands.index(term)
            duals[k] = self._add_regulariser(k, term)
        is_solved = self._minimise(squares, 1e-9 * ridge)
        found = start.replaced({k: read() for k, read in duals.items() if read})
        return replace(found, cone=cone()) if cone else found, is_solved

    def _choose_penalties(self) -> None:
        """Set the losses' `width`, and as the `penalty` of all else, ρ summed near the kinks."""
        kinked = [k for k, listing in self.listings.items() if not listing.loss.smooth]
        width, weight = 1.0, sum(term.natural_size for term in self.bound.summands) or 1.0
        if kinked:
            depths = np.abs(np.concatenate([self.z[k] for k in kinked]))
            count = _NEAR_PER_UNKNOWN * min(self.bound.block.n_unknowns, _MOST_UNKNOWNS)
            near = np.argpartition(depths, min(count, len(depths) - 1))[:count]
            # Below this, the prox's rounding would show in the multipliers.
            width = max(depths[near].max(), 1e-5 * depths.mean()) + 1e-9
            weight = np.concatenate([self.listings[k].weight for k in kinked])[near].sum()
        self.width = width * 100.0**self.shortening
        self.penalty = weight / self.width

    def _whitened(self, axes: Array) -> tuple[Array, Array]:
        """Return W and its left inverse, for orthogonal columns that span `axes`.

        In them the rows' differences are about white, and q‖A‖² curves no more than the penalty.
        """
        coords = (self.rows.coords - self.rows.coords.mean(axis=0)) @ axes
        values, vectors = np.linalg.eigh(2 * coords.T @ coords / len(coords))
        values = np.maximum(values, 1e-12 * values[-1] or 1.0)
        roots = np.sqrt(values + np.sqrt(self.quadratic / self.penalty))
        return axes @ vectors / roots, (axes @ vectors * roots).T

    def _on_matrix(self) -> tuple[Array, Array | float]:
        """A changes by WSWᵀ. If it is large, W spans G's lowest eigenvectors.

        Return the squared norm of each unknown's matrix, and the domain's penalty.
        """
        identity = np.eye(self.rows.dim)
        G = self.minorant.scatter + self.quadratic * self.A - 8 * self.error * identity
        axes = identity
        if len(G) > _HIGHEST_ORDER:
            values, vectors = np.linalg.eigh(G)
            axes = vectors[:, : min(2 + np.sum(values < -2 * values[0]), _HIGHEST_ORDER)]
        W, inverse = self._whitened(axes)
        self.to_matrix: Map = Congruence(W)
        self.of_hinges: Callable[[Hinges], Map] = lambda own: HingeMap(own, self.rows.coords @ W)
        if self.domain.trace or self.A.trace() > 0.999 * (self.domain.max_trace or np.inf):
            # The trace's multiplier is the one that makes Z complementary to A.
            level = np.vdot(G, self.A) / self.A.trace()
            G = G - (level if self.domain.trace else min(level, 0.0)) * identity
            self.normal = pack(W.T @ W)
        self.gradient = np.zeros(self.to_matrix.shape[1])
        cone = ConePiece(Identity(len(self.gradient)))
        self._add(cone, pack(inverse @ self.A @ inverse.T), -pack(W.T @ G @ W), self.penalty)
        (i, j, _), lengths = triangle(W.shape[1]), np.sum(W**2, axis=0)
        return lengths[i] * lengths[j], self.penalty

    def _on_coefficients(self) -> tuple[Array, Array | float]:
        """If there are many, those change whose reduced costs v are nearest to their limits."""
        domain, price = self.domain, self.bound.block.absorbed.price
        if isinstance(domain, Bases):
            assert self.point.coef is not None
            axes, c = domain.directions(self.rows), self.point.coef
            v, error = domain.prices(self.rows, self.minorant, self.given.cone)
        else:
            axes, c = np.eye(self.rows.dim), self.A.diagonal()
            v = self.minorant.scatter.diagonal() + self.quadratic * c
            error = self.error * (self.rows.extents > 0)
        has_sum = bool(domain.total or domain.trace)
        if has_sum:
            v = v - np.average(v + price * np.sign(c), weights=np.abs(c))
        high = price - (np.minimum(8 * error, price / 2) if domain.is_signed else 8 * error)
        low = -high if domain.is_signed else np.full(len(c), -np.inf)
        kept = np.argsort(np.minimum(high + v, -v - low))[:_MOST_UNKNOWNS]
        axes, c, v, low, high = (each[kept] for each in (axes, c, v, low, high))
        self.axes, self.to_matrix = axes, Outer(axes)
        self.of_hinges = lambda own: HingeMap(own, self.rows.coords, axes)
        self.normal = np.ones(len(c)) if has_sum else None
        spreads = 2 * np.var(self.rows.coords @ axes.T, axis=0)
        relative = np.maximum(spreads, 1e-12 * spreads.max() or 1.0) ** 2
        slopes = np.clip(-v, low, high)
        self.gradient = v + slopes
        # The slopes of λ‖c‖₁ lie within ±high. With c ≥ 0 they are high, plus any slope below 0.
        weight, limits = (high, (-1.0, 1.0)) if domain.is_signed else (relative, (-np.inf, 0.0))
        signs = KinkPiece(Identity(len(c)), 0 * c, relative, weight, *limits)
        self._add(signs, c, slopes if domain.is_signed else slopes - high, self.penalty)
        return np.sum(axes**2, axis=1) ** 2, self.penalty * relative

    def _add(self, piece: Piece, z: Array, given: Array, rho: float) -> Envelope:
        envelope = envelope_of(piece, z, given)
        envelope.centre_on(given, rho)
        self.gradient = self.gradient - piece.map.adjoint(given)
        self.envelopes.append(envelope)
        return envelope

    def _add_cone(self) -> Callable[[], Array] | None:
        """On bases, A ⪰ 0 is a term of its own. Return what reads its multiplier's factor."""
        order, R = self.rows.dim, self.given.cone
        if not (isinstance(self.domain, Bases) and self.domain.cone == "psd"):
            return None
        if self.rows.basis is not None or not self._fits(n_entries(order)):
            return None
        W, inverse = self._whitened(np.eye(order))
        given = -pack(np.zeros((order, order)) if R is None else W.T @ R.T @ R @ W)
        piece = ConePiece(Outer(self.axes @ inverse.T).fastest())
        envelope = self._add(piece, pack(inverse @ self.A @ inverse.T), given, self.penalty)
        margin = np.empty((0, order))
        if self.bound.has_equality:
            # Z ⪰ margin·I can take the residual.
            errors = self.domain.prices(self.rows, self.minorant, R)[1]
            sigma = self.domain.independence
            radius = np.linalg.norm(errors) / sigma if sigma else 10 * order * self.error
            margin = np.sqrt(4 * radius) * np.eye(order)
            self.gradient = self.gradient - self.to_matrix.adjoint(pack(margin**2))
        return lambda: np.vstack(
            [positive_factor(unpack(-envelope.trial, order)) @ inverse, margin]
        )

    def _add_loss(self, k: int) -> Callable[[], Dual] | None:
        listing, z = self.listings[k], self.z[k]
        loss, alpha = listing.loss, listing.weight * listing.slopes
        moved: Indices = np.arange(len(z))
        if not (loss.elementwise or self._fits(len(z))):
            return None
        if loss._is_uniform and len(z) > (most := _MOST_SMOOTH if loss.smooth else _MOST_KINKED):
            trial, width = z + self.width * listing.slopes, np.full(len(z), self.width)
            costs = -loss.bend(trial, width) if loss.smooth else np.abs(z)
            moved = np.sort(np.argpartition(costs, most)[:most])
        entries = listing.entries.subset(moved) if len(moved) < len(z) else listing.entries
        (mix, hinges), weight = entries.factored(), listing.weight[moved]
        to_entries = self.of_hinges(hinges)
        to_entries = to_entries if mix is None else Combination([(mix, to_entries)]).fastest()
        piece = loss_piece(loss, to_entries, z[moved], weight, weight)
        envelope = self._add(piece, z[moved], alpha[moved], 1 / self.width)

        def read() -> Dual:
            alpha[moved] = envelope.trial
            return listing.dual(alpha)

        return read

    def _add_regulariser(self, k: int, term: Regularisation) -> Callable[[], Dual] | None:
        order, regulariser = self.rows.dim, term.dualised
        if regulariser is None or not self._fits(n_entries(order)):
            return None
        penalty = self.penalty * (self.rows.mean_squared_distance / order or 1.0) ** 2
        piece = RegulariserPiece(self.to_matrix.fastest(), regulariser)
        given = piece.entries(term.admitted(self.given.of(k)))
        envelope = self._add(piece, piece.entries(self.A), given, penalty)
        return lambda: piece.matrix(envelope.trial)

    def _fits(self, height: int) -> bool:
        return height * len(self.gradient) <= _LARGEST_TABLE

    def _minimise(self, squares: Array, ridge: Array | float) -> bool:
        """Descend until Newton's decrement is a tiny share of the gain. Tell if it came near."""
        curvature, rounding = self.quadratic * squares, self.error * np.sqrt(squares / len(squares))
        tol, gained, decrement = 1e-24 if self.bound.can_be_infeasible else 1e-9, 0.0, np.inf
        for _ in range(_MAX_STEPS):
            gradient = self.gradient + sum(envelope.gradient for envelope in self.envelopes)
            if (normal := self.normal) is not None:
                gradient -= normal * (normal @ gradient) / (normal @ normal)
            if np.all(np.abs(gradient) <= rounding):
                return True
            step = self._newton_step(gradient, curvature + ridge)
            last, decrement = decrement, -float(gradient @ step)
            if not tol * gained < decrement < np.inf or last / 2 < decrement < 1e-12 * gained:
                return True
            rise = float(curvature @ step**2)
            length = descend_along(self.envelopes, step, -decrement, rise, overshoot=1e-3)
            self.gradient = self.gradient + length * curvature * step
            gained += length * decrement
        return decrement < 1e-9 * gained

    def _newton_step(self, gradient: Array, diagonal: Array) -> Array:
        hessians = (envelope.hessian() for envelope in self.envelopes)
        solve = positive_solver(sum((h.matrix() for h in hessians if h.n_rows), np.diag(diagonal)))
        step = -solve(gradient)
        if self.normal is not None:
            across = solve(self.normal)
            step -= across * (self.normal @ step) / (self.normal @ across)
        return step
