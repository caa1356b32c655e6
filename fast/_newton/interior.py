"""A primal-dual interior-point method for sums of hinges over a PSD cone.

It minimises ½‖Rx‖² + cᵀx + Σ wₖ[aₖ + gₖᵀx]₊, optionally with Σx fixed and F(x) ⪰ 0, by
Mehrotra's predictor and corrector with Nesterov–Todd scaling and Gondzio's further correctors. Each
residual is split as a + Gx = t − s with t, s > 0, and has multipliers α, β > 0 with α + β = w. The
central path is sₖαₖ = tₖβₖ = eₖμ, F(x)Y = ωμI, with the weights e of `_emphasis`. A step costs N·p²
for N hinges and p variables, and the number of steps hardly depends on scaling.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve

from certmetric._numerics import Array, Table, positive_solver, symmetric
from certmetric._operators import pack, unpack
from certmetric._proximal import Map

_MAX_STEPS = 150
_TO_BOUNDARY = 0.99
_LEAST_GAP = 1e-15
_MAX_CORRECTORS = 3
_LEAST_EMPHASIS = 0.03


@dataclass(frozen=True)
class Program:
    """G (`table`, shape (N, p)), a, w, R, c, a start with F(start) ≻ 0, and Σx if it is fixed.

    `cone` is F, to packed matrices, which may have order 0. A `careful` solve is several times
    slower, and copes with worse conditioning.
    """

    table: Table
    offset: Array
    weight: Array
    root: Array
    slope: Array
    start: Array
    cone: Map
    careful: bool
    total: float | None = None

    def matrix(self, x: Array) -> Array:
        return unpack(self.cone.apply(x), math.isqrt(2 * self.cone.shape[0]))

    def gradient(self, x: Array) -> Array:
        return self.root @ x @ self.root + self.slope

    @cached_property
    def curvature(self) -> Array:
        return self.root.T @ self.root


class Iterate(NamedTuple):
    """x, α, a factor of Y, and the relative gap that complementarity predicts."""

    x: Array
    alpha: Array
    cone_factor: Array
    gap: float


class _Step(NamedTuple):
    x: Array
    nu: float
    alpha: Array
    s: Array
    t: Array
    S: Array  # the changes of F(x) and Y, in the scaling where both equal Λ
    Y: Array


def iterate(program: Program) -> Iterator[Iterate]:
    """Yield the iterates, until rounding error leaves no further progress."""
    path = _Path(program)
    least_size = 1e-7 * float(program.weight @ np.abs(program.offset))
    short_steps = 0
    for _ in range(_MAX_STEPS):
        short_steps = short_steps + 1 if path.advance() < 1e-3 else 0
        size = program.weight @ path.t + abs(program.gradient(path.x) @ path.x)
        gap = path.mu * path.count / max(float(size), least_size, 1e-300)
        yield Iterate(path.x, path.alpha, np.sqrt(path.spectrum)[:, None] * path.scaling, gap)
        if short_steps >= 5 or not path.mu * len(path.t) > _LEAST_GAP * max(
            float(size), least_size
        ):
            return


class _Path:
    """The iterate. `scaling` is T with T·F(x)·Tᵀ = Λ and Y = TᵀΛT, for Λ = diag(`spectrum`)."""

    def __init__(self, program: Program) -> None:
        self.program, self.x, self.nu = program, program.start, 0.0
        values, vectors = np.linalg.eigh(program.matrix(self.x))
        residual, w = program.offset + program.table.apply(self.x), program.weight
        size = (
            w @ np.abs(residual)
            + np.abs(program.slope * self.x).sum()
            + np.sum((program.root @ self.x) ** 2)
        )
        mu = max(float(size), float(w @ np.abs(program.offset)), 1e-100) / (len(w) + len(values))
        # Each hinge starts on its own central path: the root of α(w − α)r = μ(2α − w).
        ratio = w * np.abs(residual) / (2 * mu)
        lesser = w / (1 + ratio + np.hypot(1, ratio))
        self.alpha = np.where(residual > 0, w - lesser, lesser)
        self.beta = np.where(residual > 0, lesser, w - lesser)
        self.s, self.t = mu / self.alpha, mu / self.beta
        # ω. Outnumbered by the hinges, the cone would be pressed to its edge, where steps jam.
        self.cone_weight = max(1.0, 0.5 * len(w) / max(len(values), 1))
        self.count = 2 * len(w) + self.cone_weight * len(values)
        self.spectrum = np.full(len(values), np.sqrt(self.cone_weight * mu))
        self.scaling = (self.cone_weight * mu) ** 0.25 * (vectors / np.sqrt(values)).T

    @property
    def mu(self) -> float:
        products = self.s @ self.alpha + self.t @ self.beta + self.spectrum @ self.spectrum
        return float(products) / self.count

    def advance(self) -> float:
        """Take one predictor-corrector step, and return its length."""
        system, mu, centre = _Equations(self), self.mu, np.diag(self.spectrum)
        lower, upper = self.s * self.alpha, self.t * self.beta
        affine = system.solve(-lower, -upper, -(centre**2), None)
        primal, dual = self._lengths(affine, 1.0)
        predicted = sum(products.sum() for products in self._products(affine, primal, dual))
        predicted += np.vdot(centre + primal * affine.S, centre + dual * affine.Y)
        next_mu = mu * float(np.clip(predicted / (mu * self.count), 0, 1)) ** 3
        target = next_mu * self._emphasis()
        # A short affine step overstates the second-order term.
        trust = min(1.0, 2 * min(primal, dual))
        lower = target - lower - trust * affine.s * affine.alpha
        upper = target - upper + trust * affine.t * affine.alpha
        square = (
            self.cone_weight * next_mu * np.eye(len(centre))
            - centre**2
            - trust * symmetric(affine.S @ affine.Y)
        )
        step = self._centred(system, affine, lower, upper, square, target)
        primal, dual = self._lengths(step, _TO_BOUNDARY)
        self._move(step, primal, dual)
        return min(primal, dual)

    def _emphasis(self) -> Array:
        """Return e, shape (N,), with mean 1. It falls with a hinge's distance s + t from its kink.

        About p hinges end at their kink. With equal weights, the barriers of all the others bend
        the path, and it takes twice the steps.
        """
        distance = self.s + self.t
        rank = min(len(self.x), len(distance) - 1)
        relative_rho = np.clip(np.partition(distance, rank)[rank] / distance, _LEAST_EMPHASIS, 1.0)
        return np.asarray(relative_rho / relative_rho.mean())

    def _centred(
        self,
        system: "_Equations",
        affine: _Step,
        lower: Array,
        upper: Array,
        square: Array,
        target: Array,
    ) -> _Step:
        """Solve, and lengthen the step by centring the products that would block a longer one."""
        step = system.solve(lower, upper, square, affine)
        lengths = self._lengths(step, 1.0)
        for _ in range(_MAX_CORRECTORS if self.program.table.is_large else 0):
            if min(lengths) > 0.9:
                break
            products = self._products(step, *(min(1.0, 1.3 * length + 0.2) for length in lengths))
            shifts = [
                np.maximum(np.clip(p, 0.1 * target, 10 * target) - p, -10 * target)
                for p in products
            ]
            trial = system.solve(lower + shifts[0], upper + shifts[1], square, step)
            longer = self._lengths(trial, 1.0)
            if sum(longer) < sum(lengths) + 0.02:
                break
            step, lengths, lower, upper = trial, longer, lower + shifts[0], upper + shifts[1]
        return system.refine(step, lower, upper)

    def _products(self, step: _Step, primal: float, dual: float) -> tuple[Array, Array]:
        """Return sα and tβ after a step of these lengths."""
        return (
            (self.s + primal * step.s) * (self.alpha + dual * step.alpha),
            (self.t + primal * step.t) * (self.beta - dual * step.alpha),
        )

    def _lengths(self, step: _Step, share: float) -> tuple[float, float]:
        """Return the primal and dual lengths, at most 1, that go `share` of the way to the edge."""
        primal = -min((step.s / self.s).min(), (step.t / self.t).min())
        dual = max(-(step.alpha / self.alpha).min(), (step.alpha / self.beta).max())
        if len(self.spectrum):
            root = np.sqrt(self.spectrum)
            lowest = np.linalg.eigvalsh(np.stack([step.S, step.Y]) / np.outer(root, root))[:, 0]
            primal, dual = max(primal, -lowest[0]), max(dual, -lowest[1])
        if len(self.program.root):
            primal = dual = max(primal, dual)
        return share / max(float(primal), share), share / max(float(dual), share)

    def _move(self, step: _Step, primal: float, dual: float) -> None:
        self.x, self.nu = self.x + primal * step.x, self.nu + dual * step.nu
        self.s, self.t = self.s + primal * step.s, self.t + primal * step.t
        self.alpha, self.beta = self.alpha + dual * step.alpha, self.beta - dual * step.alpha
        if len(self.spectrum):
            centre = np.diag(self.spectrum)
            of_S, of_Y = np.linalg.cholesky(
                np.stack([centre + primal * step.S, centre + dual * step.Y])
            )
            left, self.spectrum, _ = np.linalg.svd(of_Y.T @ of_S)
            self.scaling = (of_Y @ left / np.sqrt(self.spectrum)).T @ self.scaling


class _Equations:
    """Newton's equations at one iterate, reduced to (RᵀR + GᵀDG + the cone's Hessian)·dx."""

    def __init__(self, path: _Path) -> None:
        program = path.program
        self.path, self.program = path, program
        self.D = 1 / (path.s / path.alpha + path.t / path.beta)
        self.invert = self._factorise_root() if program.careful else self._factorise()
        self.normal = self.invert(np.ones(len(path.x))) if program.total else None
        self.mismatch = program.offset + program.table.apply(path.x) - path.t + path.s

    def _factorise(self) -> Callable[[Array], Array]:
        program, T = self.program, self.path.scaling
        hessian = program.table.gram(self.D)
        hessian += program.cone.congruence_gram(T.T @ T) if len(T) else 0.0
        return positive_solver(hessian + program.curvature if len(program.root) else hessian)

    def _factorise_root(self) -> Callable[[Array], Array]:
        """Take the QR factors of the matrix's square root, which loses half as many digits."""
        program, T = self.program, self.path.scaling
        images = [pack(T @ program.matrix(unit) @ T.T) for unit in np.eye(len(self.path.x))]
        root = [
            np.sqrt(self.D)[:, None] * program.table.rows,
            np.transpose(images),
            program.root,
        ]
        upper = np.linalg.qr(np.vstack(root), mode="r")
        return lambda right: cho_solve((upper, False), right, check_finite=False)

    def solve(self, lower: Array, upper: Array, square: Array, near: _Step | None) -> _Step:
        """Return the step that changes sα, tβ and Λ² by so much, to first order.

        It is found as a correction to `near`, which refines what an estimated Gram matrix left.
        """
        path = self.path
        alpha = self.D * (self.mismatch - upper / path.beta + lower / path.alpha)
        Y = square / (0.5 * np.add.outer(path.spectrum, path.spectrum))
        x, nu, S = np.zeros_like(path.x), 0.0, np.zeros_like(Y)
        if near is not None and not self.program.table.is_exact:
            x, nu, S = near.x, near.nu, near.S
            alpha += self.D * self.program.table.apply(x)
        guess = _Step(x, nu, alpha, lower, upper, S, Y - S)
        return self._corrected(guess, self._error(guess), lower, upper)

    def refine(self, step: _Step, lower: Array, upper: Array) -> _Step:
        """Correct the step while its own stationarity error could still matter to the gap."""
        harmless = 1e-3 * self.path.mu / np.abs(self.path.x).max()
        for _ in range(2):
            error = self._error(step)
            if np.abs(error).max() <= harmless:
                break
            step = self._corrected(step, error, lower, upper)
        return step

    def _error(self, step: _Step) -> Array:
        """Return the gradient of the Lagrangian after the full step."""
        path, program, T = self.path, self.program, self.path.scaling
        error = program.gradient(path.x + step.x) + (path.nu + step.nu)
        error += program.table.adjoint(path.alpha + step.alpha)
        if len(T):
            error -= program.cone.adjoint(pack(T.T @ (np.diag(path.spectrum) + step.Y) @ T))
        return error

    def _corrected(self, step: _Step, error: Array, lower: Array, upper: Array) -> _Step:
        path, program, T = self.path, self.program, self.path.scaling
        change, shift = -self.invert(error), 0.0
        if self.normal is not None:
            surplus = change.sum() + step.x.sum() + path.x.sum() - program.total
            shift = surplus / self.normal.sum()
            change -= shift * self.normal
        scaled = symmetric(T @ program.matrix(change) @ T.T) if len(T) else T
        alpha = step.alpha + self.D * program.table.apply(change)
        s, t = (lower - path.s * alpha) / path.alpha, (upper + path.t * alpha) / path.beta
        return _Step(
            step.x + change, step.nu + shift, alpha, s, t, step.S + scaled, step.Y - scaled
        )
