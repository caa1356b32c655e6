"""`solver="admm"` for any composition.

Each piece gets a copy z = Mx + a with multipliers y. With s = z + y/ρ, one iteration is

    z = the pieces' proximal points at s,   x = the best fit to 2z − s,   s ← s + Mx + a − z.

The fit is a least-squares problem whose matrix changes only with ρ, so one factorisation serves
many iterations. Anderson's method extrapolates s. Whenever ρ changes, each hinge's own penalty is
chosen afresh, so that those near their kink weigh most in the fit.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from certmetric._model import Composition
from certmetric._numerics import Array, positive_solver
from certmetric._proximal import KinkPiece
from certmetric.fast._driver import Algorithm, Proposal, Start, Step
from certmetric.fast._general.operator_splitting import alternate_directions
from certmetric.fast._general.schedule import spacing, thinned
from certmetric.fast._general.space import MOST_FACTORED
from certmetric.fast._general.splitting import Splitting

_LARGEST_DRIFT = 1e4

# The hinges with a high penalty number at least this many for each unknown.
_ACTIVE_PER_UNKNOWN = 4


def admm(problem: Composition, start: Start) -> Iterator[Step]:
    split = _Split(Splitting(problem, start.state), start)
    return thinned(alternate_directions(split, split.first_state), spacing(problem))


class _Split:
    """The steps for the present ρ, on vectors that hold the pieces' entries in turn."""

    def __init__(self, form: Splitting, start: Start) -> None:
        self.form, self.pieces, self.x = form, form.pieces, form.first_point(start)
        ends = np.cumsum([0, *(len(piece.offset) for piece in form.pieces)])
        self.parts = [slice(*span) for span in pairwise(ends)]
        self._grams = None
        if form.size <= MOST_FACTORED:
            self._grams = np.array([piece.map.gram(piece.relative_rho) for piece in self.pieces])
        self._first_rho = form.first_rho(self.x)
        self._set_rho(self._first_rho)
        given = zip(form.warm_multipliers(start), self.pieces, strict=True)
        warm = np.concatenate([0 * piece.offset if y is None else y for y, piece in given])
        self.first_state = self.copies(self.x) + warm / self.penalties

    def _set_rho(self, rho: Array) -> None:
        self.rho, form = rho, self.form
        self.penalties = np.concatenate(
            [r * b.relative_rho for r, b in zip(rho, self.pieces, strict=True)]
        )
        if self._grams is None:
            self._solve = self._iterative_solver()
        else:
            matrix = np.tensordot(rho, self._grams, 1)
            matrix.flat[:: form.size + 1] += form.curvature
            self._solve = positive_solver(matrix)

    def _iterative_solver(self) -> Callable[[Array], Array]:
        """Conjugate gradients. Random signs estimate the diagonal, exactly if that is all."""
        size = self.form.size

        def product(x: Array) -> Array:
            images = np.concatenate([piece.map.apply(x) for piece in self.pieces])
            return self.form.curvature * x + self._adjoint(self.penalties * images)

        probes = np.random.default_rng(0).choice([-1.0, 1.0], size=(4, size))
        diagonal = np.sqrt(np.mean([product(probe) ** 2 for probe in probes], axis=0))
        matrix = LinearOperator((size, size), product, dtype=np.float64)
        jacobi = LinearOperator((size, size), lambda r: r / diagonal, dtype=np.float64)
        return lambda right: cg(matrix, right, rtol=1e-3, maxiter=100, M=jacobi)[0]

    def _adjoint(self, y: Array) -> Array:
        pairs = zip(self.pieces, self.parts, strict=True)
        return np.asarray(sum(piece.map.adjoint(y[part]) for piece, part in pairs))

    def copies(self, x: Array) -> Array:
        self._images = np.concatenate([piece.at(x) for piece in self.pieces])
        return self._images

    def proximal_points(self, state: Array) -> Array:
        each = zip(self.pieces, self.parts, self.rho, strict=True)
        return np.concatenate([piece.prox(state[part], rho) for piece, part, rho in each])

    def fit(self, target: Array) -> Array:
        """Solve for the change in x, so that an inexact solve has an error that shrinks with it."""
        form = self.form
        right = self._adjoint(self.penalties * (target - self._images))
        self.x = self.x + self._solve(right - form.curvature * self.x - form.slope)
        return self.x

    def set_rho(self, rho: Array) -> None:
        """Keep each piece's ρ, relative to the others', near where it began."""
        drift = rho / self._first_rho
        centre = np.exp(np.mean(np.log(drift)))
        self._set_rho(
            self._first_rho * np.clip(drift, centre / _LARGEST_DRIFT, centre * _LARGEST_DRIFT)
        )

    def reweight(self, z: Array, z_change: Array) -> None:
        """Give a hinge the penalty wδ/(|z| + δ)², for a width δ that covers its recent moves."""
        count, piece = _ACTIVE_PER_UNKNOWN * self.form.size, self.pieces[0]
        if self.form.problem.hinges.size <= count:
            return
        assert isinstance(piece, KinkPiece)
        depth, typical = np.abs(z[self.parts[0]]), 1 / self._first_rho[0]
        moves = np.sqrt(np.average(z_change[self.parts[0]] ** 2, weights=piece.relative_rho))
        width = min(max(np.partition(depth, count)[count], 0.3 * moves, 1e-6 * typical), typical)
        piece.relative_rho = piece.weight * (typical * width / (depth + width) ** 2)
        if self._grams is not None:
            self._grams[0] = piece.map.gram(piece.relative_rho)

    def proposal(self, state: Array, z: Array, x: Array) -> Proposal:
        y = self.penalties * (state - z)
        return self.form.proposal(
            [self.form.inside(x, lambda k: z[self.parts[k]]), x], [y[p] for p in self.parts]
        )


GENERAL_ADMM = Algorithm(admm, max_iter=20_000, is_rough=True)
