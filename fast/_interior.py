"""A primal-dual interior-point method for sums of hinges over a PSD cone.

It minimises ½ Σ qᵢxᵢ² + cᵀx + Σ wₖ[aₖ + gₖᵀx]₊, optionally with Σx = 1 and F(x) ⪰ 0, by Mehrotra's
predictor and corrector with Nesterov–Todd scaling. Each residual is split as a + Gx = t − s with
t, s > 0, and has multipliers α, β > 0 with α + β = w. The central path is sα = tβ = μ, F(x)Y = μI.
A step costs N·p² for N hinges and p variables, and the number of steps hardly depends on scaling.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from scipy.linalg import cho_solve

from certmetric.fast._linear import gram, positive_solver
from certmetric.fast._symmetric import pack
from certmetric.problems._arrays import Array, symmetric

_MAX_STEPS = 150
_TO_BOUNDARY = 0.99
_REFINEMENTS = 2
_LEAST_GAP = 1e-15


class Cone(Protocol):
    """A linear map F from x, shape (p,), to symmetric matrices of order k."""

    def matrix(self, x: Array) -> Array: ...

    def adjoint(self, Y: Array) -> Array: ...

    def hessian(self, W: Array) -> Array:
        """Return the matrix of x ↦ F*(W·F(x)·W), shape (p, p)."""


@dataclass(frozen=True)
class Program:
    """G (`table`, shape (N, p)), a, w, q, c, and a start with F(start) ≻ 0.

    A `careful` solve is several times slower, and copes with worse conditioning.
    """

    table: Array
    offset: Array
    weight: Array
    curvature: Array
    slope: Array
    start: Array
    cone: Cone | None
    sums_to_one: bool = False
    careful: bool = False


class Iterate(NamedTuple):
    """x, α, and R with Y = RᵀR."""

    x: Array
    alpha: Array
    cone_factor: Array


class _Direction(NamedTuple):
    x: Array
    nu: float
    alpha: Array
    s: Array
    t: Array
    S: Array  # the changes of F(x) and Y, in the scaling where both equal Λ
    Y: Array


class _NoCone:
    def matrix(self, x: Array) -> Array:
        return np.empty((0, 0))

    def adjoint(self, Y: Array) -> Array:
        return np.zeros(1)

    def hessian(self, W: Array) -> Array:
        return np.zeros((1, 1))


def iterate(program: Program) -> Iterator[Iterate]:
    """Yield the iterates, until rounding error leaves no further progress."""
    path = _Path(program)
    least_size = 1e-7 * float(program.weight @ np.abs(program.offset))
    short_steps = 0
    for _ in range(_MAX_STEPS):
        length = path.advance()
        yield Iterate(path.x, path.alpha, np.sqrt(path.spectrum)[:, None] * path.scaling)
        short_steps = short_steps + 1 if length < 1e-3 else 0
        size = program.weight @ path.t + abs((program.curvature * path.x + program.slope) @ path.x)
        if short_steps >= 5 or not path.mu * len(path.t) > _LEAST_GAP * max(size, least_size):
            return


class _Path:
    """The iterate. `scaling` is T with T·F(x)·Tᵀ = Λ and Y = TᵀΛT, for Λ = diag(`spectrum`)."""

    def __init__(self, program: Program) -> None:
        self.program, self.cone = program, program.cone or _NoCone()
        self.x, self.nu = program.start, 0.0
        values, vectors = np.linalg.eigh(self.cone.matrix(self.x))
        residual, w = program.offset + program.table @ self.x, program.weight
        size = (
            w @ np.abs(residual)
            + np.abs(program.slope * self.x).sum()
            + program.curvature @ self.x**2
        )
        mu = max(float(size), float(w @ np.abs(program.offset)), 1e-100) / (len(w) + len(values))
        # Each hinge starts on its own central path: the root of α(w − α)r = μ(2α − w).
        pull = w * np.abs(residual) / (2 * mu)
        lesser = w / (1 + pull + np.hypot(1, pull))
        self.alpha = np.where(residual > 0, w - lesser, lesser)
        self.beta = np.where(residual > 0, lesser, w - lesser)
        self.s, self.t = mu / self.alpha, mu / self.beta
        self.spectrum = np.full(len(values), np.sqrt(mu))
        self.scaling = mu**0.25 * (vectors / np.sqrt(values)).T

    @property
    def mu(self) -> float:
        products = self.s @ self.alpha + self.t @ self.beta + self.spectrum @ self.spectrum
        return float(products) / (2 * len(self.s) + len(self.spectrum))

    def advance(self) -> float:
        """Take one predictor-corrector step, and return its length."""
        solve, mu, spectrum = self._factorise(), self.mu, self.spectrum
        lower, upper, square = self.s * self.alpha, self.t * self.beta, np.diag(spectrum**2)
        affine = solve(-lower, -upper, -square, 0)
        primal, dual = self._lengths(affine, 1.0)
        predicted = (
            (self.s + primal * affine.s) @ (self.alpha + dual * affine.alpha)
            + (self.t + primal * affine.t) @ (self.beta - dual * affine.alpha)
            + np.vdot(np.diag(spectrum) + primal * affine.S, np.diag(spectrum) + dual * affine.Y)
        ) / (2 * len(lower) + len(spectrum))
        target = mu * min(1.0, max(float(predicted) / mu, 0.0)) ** 2
        # A short affine step overstates the second-order term.
        trust = min(1.0, 2 * min(primal, dual))
        step = solve(
            target - lower - trust * affine.s * affine.alpha,
            target - upper + trust * affine.t * affine.alpha,
            target * np.eye(len(spectrum)) - square - trust * symmetric(affine.S @ affine.Y),
            _REFINEMENTS,
        )
        primal, dual = self._lengths(step, _TO_BOUNDARY)
        self._move(step, primal, dual)
        return min(primal, dual)

    def _factorise(self) -> Callable[[Array, Array, Array, int], _Direction]:
        """Return the solver of Newton's equations, given the changes wanted in sα, tβ and Λ²."""
        program, cone, T, G = self.program, self.cone, self.scaling, self.program.table
        D = 1 / (self.s / self.alpha + self.t / self.beta)
        invert = self._invert_carefully(D) if program.careful else self._invert(D)
        normal = invert(np.ones(len(self.x))) if program.sums_to_one else None
        mismatch = program.offset + G @ self.x - self.t + self.s
        gradient = program.curvature * self.x + program.slope + self.nu
        mean_spectrum = 0.5 * np.add.outer(self.spectrum, self.spectrum)

        def solve(lower: Array, upper: Array, square: Array, refinements: int) -> _Direction:
            alpha = D * (mismatch - upper / self.beta + lower / self.alpha)
            Y = square / mean_spectrum
            x, nu, S = np.zeros_like(self.x), 0.0, np.zeros_like(Y)
            last_size = np.inf
            for _ in range(1 + refinements):
                # The stationarity error of the full step; dα and dY are corrected in place, so
                # that it is theirs that falls, and not that of an ill-conditioned formula.
                error = gradient + program.curvature * x + nu + (self.alpha + alpha) @ G
                error -= cone.adjoint(T.T @ (np.diag(self.spectrum) + Y) @ T)
                size = np.abs(error).max()
                if size < 1e-12 * last_size < np.inf:
                    break
                last_size = size
                change = -invert(error)
                if normal is not None:
                    shift = (change.sum() + x.sum() + self.x.sum() - 1) / normal.sum()
                    change, nu = change - shift * normal, nu + shift
                scaled = symmetric(T @ cone.matrix(change) @ T.T)
                x, alpha, S, Y = x + change, alpha + D * (G @ change), S + scaled, Y - scaled
            s, t = (lower - self.s * alpha) / self.alpha, (upper + self.t * alpha) / self.beta
            return _Direction(x, nu, alpha, s, t, S, Y)

        return solve

    def _invert(self, D: Array) -> Callable[[Array], Array]:
        """Factorise diag(q) + GᵀDG + the cone's Hessian."""
        hessian = gram(self.program.table, D) + self.cone.hessian(self.scaling.T @ self.scaling)
        hessian[np.diag_indices_from(hessian)] += self.program.curvature
        return positive_solver(hessian)

    def _invert_carefully(self, D: Array) -> Callable[[Array], Array]:
        """Factorise the same matrix by QR of its square root, which loses half as many digits."""
        program, T = self.program, self.scaling
        images = [pack(T @ self.cone.matrix(unit) @ T.T) for unit in np.eye(len(self.x))]
        root = [
            np.sqrt(D)[:, None] * program.table,
            np.transpose(images),
            np.diag(np.sqrt(program.curvature)),
        ]
        upper = np.linalg.qr(np.vstack(root), mode="r")
        return lambda right: cho_solve((upper, False), right, check_finite=False)

    def _lengths(self, step: _Direction, share: float) -> tuple[float, float]:
        """Return the primal and dual lengths, at most 1, that go `share` of the way to the edge."""
        primal = max((-step.s / self.s).max(initial=0), (-step.t / self.t).max(initial=0))
        dual = max(
            (-step.alpha / self.alpha).max(initial=0), (step.alpha / self.beta).max(initial=0)
        )
        if len(self.spectrum):
            root = np.sqrt(self.spectrum)
            lowest = np.linalg.eigvalsh(np.stack([step.S, step.Y]) / np.outer(root, root))[:, 0]
            primal, dual = max(primal, -lowest[0]), max(dual, -lowest[1])
        if self.program.curvature.any():
            primal = dual = max(primal, dual)
        return share / max(float(primal), share), share / max(float(dual), share)

    def _move(self, step: _Direction, primal: float, dual: float) -> None:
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
