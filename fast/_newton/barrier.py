"""`solver="newton"` for listed losses with a second derivative: a primal-dual barrier method.

It follows the minimisers of the objective − μ·logdet A as μ falls to 0. A LogDet divergence is its
own barrier: μ then falls to its weight, and the excess weighs a divergence from the first point.

Steps are taken in the Nesterov–Todd coordinates of A and of the dual estimate Y ≈ μA⁻¹, where
A = FᵀΛF and Y = F⁻¹ΛF⁻ᵀ for a diagonal Λ. There the barrier's Hessian is the identity, whatever the
scales of the features, and that of q‖A‖² is Δ ↦ 2q·SΔS, which is diagonal on the axes of S = FFᵀ.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial
from itertools import islice

import numpy as np
from numpy.linalg import inv
from scipy.linalg import eigvalsh
from scipy.optimize import brentq

from certmetric._model import Composition, ListedSum, Sum
from certmetric._numerics import Array, positive_factor, symmetric
from certmetric._operators import Metric, triangular
from certmetric.fast._driver import Algorithm, Proposal, Start, Step
from certmetric.fast._needs import MATRIX, need
from certmetric.fast._newton.barrier_equations import BarrierEquations
from certmetric.fast._smooth import smooth_terms, with_logdets

_WARM_STEPS = 15
# After two such short steps from a warm start, a cold one is quicker.
_SHORT_STEP = 0.15
_MOST_STEPS = 200
_BARRIER_FALL = 0.1
_LEAST_BARRIER = 1e-15
_TO_BOUNDARY = 0.9


def barrier(problem: Composition, start: Start) -> Iterator[Step]:
    if start.point is not None and problem.logdets:
        with suppress(np.linalg.LinAlgError):
            warm = _Path(problem, start.point).follow(start.tol, _SHORT_STEP)
            yield from islice(warm, _WARM_STEPS)
    step: Step = Proposal(None)
    with suppress(np.linalg.LinAlgError):
        for step in islice(_Path(problem, None).follow(start.tol), _MOST_STEPS):
            yield step
    if not isinstance(step, Proposal):
        yield step()


class _Loss:
    """A listed sum, with its pairs' `images` under F, shape (M·N, k), and its entries z at A."""

    def __init__(self, term: ListedSum) -> None:
        self.term, self.f, self.weight = term, term.loss, term.weight
        ends = term.rows.X if term.rows.basis is None else term.rows.coords
        first, second = term.entries.pairs.reshape(-1, 2).T
        self.differences, self.scale = ends[first] - ends[second], term.entries.scale

    @cached_property
    def slope_limits(self) -> Array:
        return self.f._slope_limits(len(self.weight))

    def move_to(self, factor: Array, spectrum: Array) -> None:
        self.images = self.differences @ factor.T
        self.z = self.term.entries.offset + self._entries(self.images**2 @ spectrum)

    def _entries(self, distances: Array) -> Array:
        return np.asarray(np.einsum("mn,mn->n", self.scale, distances.reshape(self.scale.shape)))

    def apply(self, change: Array) -> Array:
        """Return the change in z."""
        return self._entries(np.einsum("ij,ij->i", self.images @ change, self.images))

    def adjoint(self, vectors: Array, slopes: Array) -> Array:
        """Return Σ w·slope·∇z, in the coordinates of `vectors`: the images or the differences."""
        signed = (self.scale * (self.weight * slopes)).ravel()
        used = vectors[signed != 0]
        return np.asarray((used.T * signed[signed != 0]) @ used)

    def rising(self) -> Array:
        """Return a factor of the gradient's positive part at a large A. An infinite slope is 1."""
        limits = np.nan_to_num(self.slope_limits, posinf=1.0, neginf=-1.0)
        shares = (self.weight * np.max(limits[:, None] * self.scale, axis=0)).ravel()
        return np.asarray(np.sqrt(shares[shares > 0])[:, None] * self.differences[shares > 0])

    def hessian(self) -> tuple[Array, Array]:
        """Return U and V of `BarrierEquations`, for the groups of entries in which f is curved."""
        signs = np.array(self.f._signs)[:, None]
        self.roots = signs * np.sqrt(self.f.curvature(self.z)).reshape(len(signs), -1)
        shape = len(self.scale) * len(signs), self.roots.shape[1]
        shares = (self.scale * np.sqrt(self.weight) * self.roots.ravel()).reshape(shape)
        curved = shares.any(axis=0)
        shares, images = shares[:, curved], self.images.reshape(*shape, self.images.shape[1])
        U = images[:, curved] * np.sqrt(np.abs(shares))[..., None]
        if len(U) == 2 and np.all(shares[0] * shares[1] <= 0):
            # aaᵀ − bbᵀ = sym((a + b)(a − b)ᵀ), which halves the work.
            return U[:1] + U[1:], U[:1] - U[1:]
        return U, U if len(U) == 1 else U * np.sign(shares)[..., None]

    def predicted(self, slopes: Array, rates: Array, length: float) -> Array:
        """Return the slopes that the full step predicts. They leave a gap of only about ‖Δ‖²/2."""
        response = np.sum(self.roots * rates.reshape(self.roots.shape), axis=0)
        slopes = np.asarray(slopes + (self.roots * response).ravel())
        if self.f.nonnegative:
            return slopes
        # Without a floor under f, its conjugate is huge at the edge of its domain.
        is_inside = self.f.admit(slopes) == slopes
        return np.where(is_inside, slopes, self.f.subgradient(self.z + length * rates))


class _Path:
    """A = FᵀΛF, with F in `factor` and Λ's diagonal in `spectrum`, and the barrier's weight μ.

    The first point is A₁ = (RᵀR)⁻¹, for R in `anchor`.
    """

    def __init__(self, problem: Composition, warm: Metric | None) -> None:
        self.problem, self.quadratic = problem, problem.absorbed.quadratic
        listed = (term for term in problem.sums if isinstance(term, ListedSum))
        self.losses = [_Loss(term) for term in listed if term.has_dual]
        self.weight = self.mu = sum(logdet.weight for logdet in problem.logdets)
        self.equations, order = BarrierEquations(), problem.rows.dim
        root = self._first_root() if warm is None else inv(triangular(warm.factor)).T
        self.anchor = np.asarray(root, dtype=np.float64)
        self._move_to(np.asarray(inv(root).T, dtype=np.float64), np.ones(order))
        if warm is None:
            self._shrink()
            self.mu += self._size() / order or 1.0
        self._move_to(self.factor / self.mu**0.25, np.full(order, np.sqrt(self.mu)))

    def _first_root(self) -> Array:
        """Return R for a start that errs on the large side, which is the safer one.

        It minimises ⟨C, A⟩ − μ·logdet A, for a large μ and the gradient C of all that rises with A.
        """
        problem, order = self.problem, self.problem.rows.dim
        # A loss that only compares its entries gives A no scale.
        losses = [loss for loss in self.losses if loss.f.elementwise]
        terms = (*problem.block.summands, *(loss.term for loss in losses))
        mu = self.weight + sum(term.natural_size for term in terms) / order or 1.0
        roots = [positive_factor(problem.slope), (2 * self.quadratic * mu) ** 0.25 * np.eye(order)]
        roots += [np.sqrt(logdet.weight) * logdet.whitener(order) for logdet in problem.logdets]
        roots += [loss.rising() for loss in losses]
        return np.asarray(triangular(np.vstack(roots)) / np.sqrt(mu))

    def _shrink(self) -> None:
        """Quarter A while the objective falls faster than a cubic.

        Newton's method would go down an exponential by one unit of z in each step.
        """
        if not any(np.isinf(loss.slope_limits[1]).any() for loss in self.losses):
            return
        for _ in range(_MOST_STEPS):
            factor, before = self.factor, self._size()
            self._move_to(factor / 2, self.spectrum)
            if (size := self._size()) < np.inf and not before > 64 * size:
                self._move_to(factor, self.spectrum)
                return
            self.anchor = 2 * self.anchor

    def _move_to(self, factor: Array, spectrum: Array) -> None:
        self.factor, self.spectrum = factor, spectrum
        for loss in self.losses:
            loss.move_to(factor, spectrum)
        # The gradient of the linear terms and of q‖A‖², and their size.
        self.slope = factor @ self.problem.slope @ factor.T
        self._own_size = float(np.abs(self.slope.diagonal()) @ spectrum)
        if self.quadratic:
            S = factor @ factor.T
            half = self.quadratic * (S * spectrum) @ S
            self.slope += 2 * half
            self._own_size += float(half.diagonal() @ spectrum)

    def _size(self) -> float:
        """Return about the size of the objective without its divergences."""
        sizes = (abs(loss.weight @ loss.f.value(loss.z)) for loss in self.losses)
        return float(sum(sizes, self._own_size))

    def follow(self, tol: float, shortest: float = 0.0) -> Iterator[Step]:
        """Yield after each step. Give up after two in a row that are below `shortest`."""
        least, idle = self.weight or _LEAST_BARRIER * self.mu, 0
        order, n_short = len(self.spectrum), 0
        while idle < 3 and n_short < 2:
            length, moved, slopes = self._advance()
            n_short = n_short + 1 if length < shortest else 0
            factor = np.sqrt(self.spectrum)[:, None] * self.factor
            offer = partial(self._proposal, factor, slopes, tol)
            # An evaluation costs as much as a step, so it waits until it might close the gap.
            gap = (self.mu - self.weight) * order + self.mu * min(moved, 1.0) ** 2 / 10
            enough = max(tol, 1e-6) * (self._size() + self.weight * order)
            yield offer if gap > 10 * enough and not idle else offer()
            idle = 0 if moved > 1e-12 else idle + 1
            # Once μ is small enough, an infeasible dual estimate needs centring steps instead.
            is_centring = (self.mu - self.weight) * order < enough / 2 and not self.is_dual_feasible
            if self.mu > least and (idle or (length > 0.5 and not is_centring)):
                # μ follows the products that the step reached, which may lag behind their aim.
                aim = max(_BARRIER_FALL, 1 - length) * float(np.mean(self.spectrum**2))
                self.mu = max(least, _BARRIER_FALL * self.mu if idle else min(aim, self.mu))
                idle = 0

    def _advance(self) -> tuple[float, float, list[Array]]:
        """Take a step. Return its length, the relative move, and the slopes that it predicts."""
        mu, spectrum, slope = self.mu, self.spectrum, self.slope
        divergences = [(each.weight, each.whitener(len(slope))) for each in self.problem.logdets]
        for weight, root in divergences and [*divergences, (mu - self.weight, self.anchor)]:
            whitened = self.factor @ root.T
            slope = slope + weight * (whitened @ whitened.T)
        slopes = [loss.f.subgradient(loss.z) for loss in self.losses]
        parts = (loss.adjoint(loss.images, u) for loss, u in zip(self.losses, slopes, strict=True))
        change = self._direction(symmetric(sum(parts, slope - np.diag(mu / spectrum))))
        rates = [loss.apply(change) for loss in self.losses]
        values = np.asarray(np.linalg.eigvalsh(change / np.sqrt(np.outer(spectrum, spectrum))))
        length = self._length(change, rates, values, float(np.vdot(slope, change)))
        pieces = zip(self.losses, slopes, rates, strict=True)
        predicted = [loss.predicted(u, rate, length) for loss, u, rate in pieces]
        self._rescale(change, length)
        return length, length * float(np.abs(values).max()), predicted

    def _direction(self, gradient: Array) -> Array:
        U, V = _joined([loss.hessian() for loss in self.losses], len(gradient))
        unit = np.sqrt(self.mu)
        if not self.quadratic:
            return np.asarray(unit * self.equations.solve(U, V, None, gradient / unit))
        axes, singular, _ = np.linalg.svd(self.factor)
        D, turned = 1 + 2 * self.quadratic * np.outer(singular, singular) ** 2, U @ axes
        gradient = axes.T @ gradient @ axes / unit
        change = self.equations.solve(turned, turned if U is V else V @ axes, D, gradient)
        return symmetric(unit * axes @ change @ axes.T)

    def _length(self, change: Array, rates: list[Array], values: Array, first: float) -> float:
        """Minimise along the step, on which the entries and A's eigenvalues move linearly."""
        second = 0.0
        if self.quadratic:
            second = 2 * self.quadratic * np.sum((self.factor.T @ change @ self.factor) ** 2)
        lines = [(loss, r, loss.weight * r) for loss, r in zip(self.losses, rates, strict=True)]

        def slope(t: float) -> float:
            own = first + t * second - self.mu * (values / (1 + t * values)).sum()
            return float(sum((loss.f.subgradient(loss.z + t * r) @ w for loss, r, w in lines), own))

        if not slope(0.0) < 0:
            return 0.0
        high = min(1e3, _TO_BOUNDARY / max(-float(values[0]), 1e-300))
        if not slope(high) > 0:
            return high
        return float(brentq(slope, 0.0, high, xtol=1e-300, rtol=1e-4, disp=False))

    def _rescale(self, change: Array, length: float) -> None:
        """Move A and Y, and find the coordinates in which both are one diagonal matrix again."""
        spectrum = self.spectrum
        dual_change = np.diag(self.mu / spectrum - spectrum) - change
        lowest = np.linalg.eigvalsh(dual_change / np.sqrt(np.outer(spectrum, spectrum)))[0]
        self.is_dual_feasible = lowest > -1
        dual_length = _TO_BOUNDARY / max(-lowest, _TO_BOUNDARY)
        primal = np.linalg.cholesky(np.diag(spectrum) + length * change)
        dual = np.linalg.cholesky(np.diag(spectrum) + dual_length * dual_change)
        _, spectrum, right = np.linalg.svd(dual.T @ primal)
        self._move_to((right @ primal.T / np.sqrt(spectrum)[:, None]) @ self.factor, spectrum)

    def _proposal(self, factor: Array, slopes: list[Array], tol: float) -> Proposal:
        problem, point = self.problem, self.problem.rows.lift(factor)
        pairs, share = list(zip(self.losses, slopes, strict=True)), 1.0
        if not all(np.isfinite(u).all() for u in slopes):
            return Proposal(point)
        if pairs and not (self.weight or self.quadratic):
            # The dual then needs the linear terms to outweigh the losses' gradient everywhere.
            gradient = sum(loss.adjoint(loss.differences, loss.f.admit(u)) for loss, u in pairs)
            # The margin must also cover the bound's allowance for rounding.
            room = max(self.mu / float(np.vdot(factor @ problem.slope, factor)), tol / 4)
            share /= max(1.0, -eigvalsh(gradient, problem.slope)[0] * (1 + min(room, 1e-3)))
        duals: dict[Sum, Array] = {loss.term: share * loss.weight * u for loss, u in pairs}
        return Proposal(point, with_logdets(problem, point, map(duals.get, problem.sums)))


def _joined(hessians: list[tuple[Array, Array]], order: int) -> tuple[Array, Array]:
    """Concatenate the losses' U and V. Those with fewer products get more, of 0."""
    if len(hessians) == 1:
        return hessians[0]
    rank = max((len(U) for U, _ in hessians), default=1)

    def side(number: int) -> Array:
        arrays = (pair[number] for pair in hessians)
        padded = (np.concatenate([x, np.zeros((rank - len(x), *x.shape[1:]))]) for x in arrays)
        return np.concatenate([np.empty((rank, 0, order)), *padded], axis=1)

    joined = side(0)
    return joined, joined if all(U is V for U, V in hessians) else side(1)


def _is_held_down(problem: Composition) -> bool:
    if problem.logdets or problem.absorbed.quadratic:
        return True
    values = np.linalg.eigvalsh(problem.slope)
    return bool(len(values) and values[0] > 1e-14 * values[-1])


BARRIER = Algorithm(
    barrier,
    max_iter=1000,
    needs=(
        MATRIX,
        *smooth_terms(
            "listed losses with a curvature()",
            lambda term: isinstance(term, ListedSum) and term.loss._has_curvature,
        ),
        need("a loss or logdet()", lambda p: p.logdets or any(term.has_dual for term in p.sums)),
        need("logdet(), frobenius() or a positive definite linear term", _is_held_down),
    ),
)
