"""`solver="subgradient"` for any composition: projected steps, restarted from their mean.

Within an epoch the step is R/√(Σ‖g‖²), which needs no Lipschitz constant, and the iterates and the
pieces' slopes are averaged. The mean slopes are the multipliers. The next epoch is longer, starts
from the mean, and takes its R from how far that has moved. In a narrow valley R would then vanish
before the end is reached, so every few epochs it returns to the size of x. With few unknowns,
steps with space dilation come first, and follow such a valley to its end.

A cone whose matrix is x itself is projected on, and a barrier there takes its proximal step. On
bases, the same step is a gradient step on the cone's Moreau envelope. A constraint enters by its
augmented Lagrangian term, with the last epoch's mean slopes as multipliers.
"""

from collections.abc import Callable, Iterator
from itertools import count

import numpy as np

from certmetric._model import Composition
from certmetric._numerics import Array
from certmetric._proximal import ConePiece, Piece
from certmetric.fast._driver import Algorithm, Proposal, Start, Step
from certmetric.fast._general.dilation import dilated
from certmetric.fast._general.splitting import Splitting

_FIRST_EPOCH = 20
_LENGTHENING = 1.25
_CYCLE = 5
_PENALTY = 10.0
_MOST_DILATED = 100


def subgradient(problem: Composition, start: Start) -> Iterator[Step]:
    form = Splitting(problem, start.state)
    x, length = form.first_point(start), float(_FIRST_EPOCH)
    reach = (float(np.linalg.norm(x)) or 1.0) * (1.0 if start.point is None else start.stride)
    norms = [_squared_norm(b) if isinstance(b, ConePiece) else 0.0 for b in form.pieces]
    limits = zip(form.pieces[: form.n_losses], form.first_rho(x), strict=False)
    prices = {
        k: (_PENALTY * rho, 0 * p.offset) for k, (p, rho) in enumerate(limits) if p.is_constraint
    }
    for number in count(1):
        if not np.isfinite(x).all():
            return
        epoch = _Epoch(form, x, reach, norms, prices)
        offer: Callable[[], Proposal] = epoch.proposal
        for _ in range(int(length) - 1):
            epoch.step()
            yield offer
        epoch.step()
        yield offer()
        prices = {k: (rho, epoch.ys[k]) for k, (rho, _) in prices.items()}
        moved = float(np.linalg.norm(epoch.mean - x))
        x, length = epoch.mean, _LENGTHENING * length
        reach = float(np.clip(2 * moved, reach / 4, 4 * reach))
        if number % _CYCLE == 0:
            if len(x) <= _MOST_DILATED:
                x = yield from dilated(form, x)
            reach = max(reach, float(np.linalg.norm(x)))


def _squared_norm(piece: Piece) -> float:
    """Estimate ‖M‖² by the power method."""
    vector, size = np.random.default_rng(0).standard_normal(piece.map.shape[1]), 1.0
    for _ in range(10):
        vector = piece.map.adjoint(piece.map.apply(vector / np.linalg.norm(vector)))
        size = float(np.linalg.norm(vector))
    return size


class _Epoch:
    """The iterate, and the means of iterates and slopes, in which later steps weigh more."""

    def __init__(
        self,
        form: Splitting,
        x: Array,
        reach: float,
        norms: list[float],
        prices: dict[int, tuple[float, Array]],
    ) -> None:
        self.prices = prices
        self.form, self.x, self.mean, self.reach, self.norms = form, x, x, reach, norms
        self.ys = [np.zeros(len(piece.offset)) for piece in form.pieces]
        self.count, self.squares = 0, 0.0

    def step(self) -> None:
        form, x = self.form, self.x
        self.count += 1
        share, gradient = 2 / (self.count + 1), form.curvature * x + form.slope
        each = list(zip(form.pieces, self.ys, self.norms, strict=True))
        for number, (piece, mean, norm) in enumerate(each):
            if number in self.prices:
                rho, centre = self.prices[number]
                y: Array | None = piece.multiplier(
                    piece.at(x) + centre / (rho * piece.relative_rho), rho
                )
            else:
                y = None if norm else piece.subgradient(piece.at(x))
            if y is not None:
                gradient += piece.map.adjoint(y)
                mean += share * (y - mean)
        gradient -= form.normals @ gradient @ form.normals
        self.squares += float(gradient @ gradient)
        step = self.reach / (np.sqrt(self.squares) or 1.0)
        x = x - step * gradient
        for piece, mean, norm in each:
            if norm:
                y = piece.multiplier(piece.at(x), 1 / (step * norm))
                x = x - step * piece.map.adjoint(y)
                mean += share * (y - mean)
        self.x = form.project(x)
        self.mean = self.mean + share * (self.x - self.mean)

    def proposal(self) -> Proposal:
        return self.form.proposal([self.mean, self.x], self.ys)


GENERAL_SUBGRADIENT = Algorithm(subgradient, max_iter=10_000, is_rough=True)
