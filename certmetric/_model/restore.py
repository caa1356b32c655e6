"""Restores dual feasibility, at little cost to the bound.

Nearly optimal multipliers α⁰ leave a small gradient. That makes them infeasible, or costs the bound
far more than it costs the objective. One proximal step on the dual removes it:

    maximise  dual(α) − Σ (α − α⁰)²/2ρ.

Newton's method solves that step's own dual, an augmented Lagrangian in a change s of the point.
Only multipliers leave this module, and never a point.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.optimize import brentq

from certmetric._model import proximal
from certmetric._model.bound import Bound
from certmetric._model.summand import Listing, Summand
from certmetric._numerics import Array, Indices, positive_factor
from certmetric._operators import (
    Dual,
    Frame,
    Metric,
    Minorant,
    Multipliers,
    Slopes,
    n_entries,
    pack,
    unpack,
)
from certmetric._parts import Bases, Regulariser

# The most unknowns that a step changes, and the order of a matrix that has so many.
_MOST_UNKNOWNS, _HIGHEST_ORDER = 600, 34
# The most entries of one term that move: those nearest to a kink, or the most curved.
_MOST_KINKED, _MOST_SMOOTH = 100_000, 4000
# The largest table of a term that needs the whole of it.
_LARGEST_TABLE = 500_000
# 1/ρ is a width about the kinks that holds so many entries for each unknown.
_NEAR_PER_UNKNOWN = 3
_MAX_TRIES = 2


def restored(bound: Bound, multipliers: Multipliers, point: Metric) -> Iterator[Multipliers]:
    """Yield feasible multipliers near the given ones, the cheapest first.

    A proximal step that fails is tried again, shorter.
    """
    if mixed := _mixed_into_domain(bound, multipliers):
        yield mixed
    for shortening in range(_MAX_TRIES):
        step = _Step(bound, multipliers, point, shortening)
        if not step.is_worthwhile:
            return
        found, is_solved = step.take()
        yield _mixed_into_domain(bound, found) or found
        if is_solved:
            return


def _mixed_into_domain(bound: Bound, given: Multipliers) -> Multipliers | None:
    """Move listed multipliers towards strictly feasible ones, until they are feasible themselves.

    `Bound` mixes only with the default's value. That proves nothing if the default is on the edge
    of the dual's domain, as for group_l1(), or has a huge conjugate, as for −√z.
    """
    if given.cone is not None or not bound.can_be_infeasible or bound.has_equality:
        return None
    if bound.floor > -np.inf and bound.has_interior_default:
        return None
    has_rule = any(isinstance(dual, Slopes) for dual in given.terms)
    if has_rule and not any(term.is_constraint for term in bound.summands):
        return None
    inner = tuple(map(_raised_dual if has_rule else _inner_dual, bound.summands, given.terms))
    near, far = bound.minorant(Multipliers(inner)), bound.minorant(given)

    def violation(share: float) -> float:
        parts = [near.times(1 - share), far.times(share)]
        return bound.minimum(Minorant.total(parts)).violation

    if not violation(0.0) < 0 < violation(1.0):
        return None
    share = brentq(violation, 0.0, 1.0, xtol=1e-300, rtol=1e-10, disp=False) * (1 - 1e-9)
    moved = {
        k: a + share * (b - a)
        for k, (a, b) in enumerate(zip(inner, given.terms, strict=True))
        if isinstance(a, np.ndarray) and isinstance(b, np.ndarray)
    }
    return given.replaced(moved)


def _inner_dual(term: Summand, dual: Dual | None) -> Dual | None:
    """Return multipliers whose slope in A is PSD: the given ones, a norm's at I, or else 0."""
    if not (isinstance(dual, np.ndarray) and term.has_dual):
        return dual
    if term.dualised is not None:
        return term.dualised.subgradient(np.eye(len(dual)))
    return dual if _has_psd_slope(term, dual) else 0 * dual


def _raised_dual(term: Summand, dual: Dual | None) -> Dual | None:
    """A rule's multipliers cannot shrink, so double those of a constraint whose slope is PSD."""
    if isinstance(dual, np.ndarray) and term.is_constraint and _has_psd_slope(term, dual):
        return 2 * dual
    return dual


def _has_psd_slope(term: Summand, dual: Array) -> bool:
    values = np.linalg.eigvalsh(term.minorant(dual).scatter)
    return bool(values[0] >= -1e-10 * values[-1])


class _Step:
    """One proximal step. Each `shortening` lowers ρ, which makes Newton's work easier."""

    def __init__(self, bound: Bound, given: Multipliers, point: Metric, shortening: int) -> None:
        self.bound, self.given, self.point, self.shortening = bound, given, point, shortening
        self.rows, self.domain = bound.block.rows, bound.block.domain
        self.quadratic = 2 * bound.block.absorbed.quadratic

    @cached_property
    def listings(self) -> dict[int, Listing]:
        terms = ((k, term) for k, term in enumerate(self.bound.summands) if term.has_dual)
        found = ((k, term.listing(self.given.of(k), self.point)) for k, term in terms)
        return {k: listing for k, listing in found if listing and len(listing.entries)}

    @property
    def is_worthwhile(self) -> bool:
        """A feasible dual has a small gradient already, unless a loss has kinks."""
        bound, unknowns = self.bound, self.bound.block.n_unknowns
        if bound.further or self.domain.trace or any(term.is_opaque for term in bound.summands):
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
        lagrangian = self._on_matrix() if is_matrix else self._on_coefficients()
        cone = self._add_cone(lagrangian)
        duals = {k: self._add_loss(lagrangian, k) for k in self.listings}
        for k, term in enumerate(self.bound.summands):
            if term.dualised is not None and term.dualised._is_symmetric:
                duals[k] = self._add_regulariser(lagrangian, k, term.dualised)
        is_solved = lagrangian.minimise(1e-24 if self.bound.can_be_infeasible else 1e-9)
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

    def _on_matrix(self) -> proximal.Lagrangian:
        """A changes by WSWᵀ. If it is large, W spans G's lowest eigenvectors."""
        identity = np.eye(self.rows.dim)
        G = self.minorant.scatter + self.quadratic * self.A - 8 * self.error * identity
        axes = identity
        if len(G) > _HIGHEST_ORDER:
            values, vectors = np.linalg.eigh(G)
            axes = vectors[:, : min(2 + np.sum(values < -2 * values[0]), _HIGHEST_ORDER)]
        W, inverse = self._whitened(axes)
        self.frame, normal = Frame.of_congruence(W), None
        if self.A.trace() > 0.999 * (self.domain.max_trace or np.inf):
            # The cap's multiplier is the one that makes Z complementary to A.
            G = G - min(np.vdot(G, self.A) / self.A.trace(), 0.0) * identity
            normal = self.frame.along(identity)
        gradient, own = self.frame.along(G), Frame.of_congruence(np.eye(len(inverse)))
        trial = pack(inverse @ self.A @ inverse.T) - gradient / self.penalty
        cone = proximal.OfCone(trial, 0 * trial, own, self.penalty)
        return self._lagrangian(gradient, normal, cone, np.full(len(trial), self.penalty))

    def _on_coefficients(self) -> proximal.Lagrangian:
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
        if domain.total is not None:
            v = v - np.average(v + price * np.sign(c), weights=np.abs(c))
        high = price - (np.minimum(8 * error, price / 2) if domain.is_signed else 8 * error)
        low = -high if domain.is_signed else np.full(len(c), -np.inf)
        kept = np.argsort(np.minimum(high + v, -v - low))[:_MOST_UNKNOWNS]
        axes, c, v, limits = axes[kept], c[kept], v[kept], (low[kept], high[kept])
        self.frame, spreads = Frame(axes, axes), 2 * np.var(self.rows.coords @ axes.T, axis=0)
        penalty = self.penalty * np.maximum(spreads, 1e-12 * spreads.max() or 1.0) ** 2
        trial = c + np.clip(-v, *limits) / penalty
        signs = proximal.OfSigns(trial, 0 * trial, self.frame, limits, penalty)
        return self._lagrangian(v, np.ones(len(v)) if domain.total else None, signs, penalty)

    def _lagrangian(
        self, gradient: Array, normal: Array | None, domain: proximal.Envelope, penalty: Array
    ) -> proximal.Lagrangian:
        (left, right), sizes = self.frame, self.frame.sizes
        curvature = self.quadratic * (sizes**2 + np.sum(left * right, axis=1) ** 2) / 2
        rounding = self.error * sizes / np.sqrt(len(sizes))
        return proximal.Lagrangian(gradient, curvature, normal, [domain], 1e-9 * penalty, rounding)

    def _add_cone(self, lagrangian: proximal.Lagrangian) -> Callable[[], Array] | None:
        """On bases, A ⪰ 0 is a term of its own. Return what reads its multiplier's factor."""
        order, R = self.rows.dim, self.given.cone
        if not (isinstance(self.domain, Bases) and self.domain.cone == "psd"):
            return None
        if self.rows.basis is not None or not self._fits(n_entries(order)):
            return None
        W, inverse = self._whitened(np.eye(order))
        given = -pack(np.zeros((order, order)) if R is None else W.T @ R.T @ R @ W)
        trial = pack(inverse @ self.A @ inverse.T) + given / self.penalty
        term = proximal.OfCone(trial, given, self.frame.times(inverse.T), self.penalty)
        lagrangian.terms.append(term)
        margin = np.empty((0, order))
        if self.bound.has_equality:
            # Z ⪰ margin·I can take the residual.
            errors = self.domain.prices(self.rows, self.minorant, R)[1]
            sigma = self.domain.independence
            radius = np.linalg.norm(errors) / sigma if sigma else 10 * order * self.error
            margin = np.sqrt(4 * radius) * np.eye(order)
            lagrangian.gradient = lagrangian.gradient - self.frame.along(margin**2)

        def read() -> Array:
            Z = unpack(-term.multipliers(term.trial), order)
            return np.vstack([positive_factor(Z) @ inverse, margin])

        return read

    def _add_loss(self, lagrangian: proximal.Lagrangian, k: int) -> Callable[[], Dual] | None:
        listing, z = self.listings[k], self.z[k]
        loss, trial = listing.loss, z + self.width * listing.slopes
        moved: Indices = np.arange(len(z))
        if not (loss.elementwise or self._fits(len(z))):
            return None
        if loss._is_uniform and len(z) > (most := _MOST_SMOOTH if loss.smooth else _MOST_KINKED):
            costs = -loss.bend(trial, np.full(len(z), self.width)) if loss.smooth else np.abs(z)
            moved = np.sort(np.argpartition(costs, most)[:most])
        alpha, entries = listing.weight * listing.slopes, listing.entries.subset(moved)
        data = (self.rows, entries, loss, listing.weight[moved], np.full(len(moved), self.width))
        term = proximal.OfLoss(trial[moved], alpha[moved], self.frame, *data)
        lagrangian.terms.append(term)

        def read() -> Dual:
            alpha[moved] = term.multipliers(term.trial)
            return listing.dual(alpha)

        return read

    def _add_regulariser(
        self, lagrangian: proximal.Lagrangian, k: int, regulariser: Regulariser
    ) -> Callable[[], Dual] | None:
        order = self.rows.dim
        if not self._fits(n_entries(order)):
            return None
        penalty = self.penalty * (self.rows.mean_squared_distance / order or 1.0) ** 2
        given = pack(self.bound.summands[k].minorant(self.given.of(k)).scatter)
        trial = pack(self.A) + given / penalty
        term = proximal.OfRegulariser(trial, given, self.frame, regulariser, penalty)
        lagrangian.terms.append(term)
        return lambda: unpack(term.multipliers(term.trial), order)

    def _fits(self, height: int) -> bool:
        return height * len(self.frame.left) <= _LARGEST_TABLE
