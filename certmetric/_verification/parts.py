"""Tests that a loss's or a regulariser's methods all describe one convex function."""

import cvxpy as cp
import numpy as np

from certmetric._numerics import Array, checks, symmetric
from certmetric._parts import Loss, Regulariser
from certmetric._verification.checks import require
from certmetric.reference._twins import loss_twin, regulariser_twin

_TOL = 1e-7
_TWIN_TOL = 1e-5
_TWIN_EXAMPLES = 5

Piece = Loss | Regulariser


def check_term(
    piece: Loss | Regulariser, *, size: int = 6, n_examples: int = 200, seed: int = 0
) -> None:
    """Check a loss's or a regulariser's subgradient, prox, conjugate and twin against its value.

    A wrong conjugate would give false bounds, so run this on every piece of your own.

    Parameters
    ----------
    piece : Loss or Regulariser
        An instance. A term such as ``terms.hinge(z)`` has its loss in ``.loss``.
    size : int
        The number of entries that a loss gets, or the order of a regulariser's matrix.
    n_examples : int
        How many random arguments to try, over four orders of scale.
    seed : int

    Raises
    ------
    AssertionError
        Saying which method is wrong, and at which argument.
    """
    if not isinstance(piece, Loss | Regulariser):
        raise TypeError(f"piece must be an instance of a Loss or a Regulariser, not {piece!r}")
    size, rng = checks.count("size", size), checks.generator(seed)
    with np.errstate(all="ignore"):
        for number in range(checks.count("n_examples", n_examples)):
            x, step = _draw(piece, size, rng), _scale(rng)
            # A proximal point lies inside the function's domain, wherever x does.
            if isinstance(piece, Loss):
                inside = piece.prox(x, np.full(size, step))
            else:
                inside = piece.prox(x, step)
            for point in (x, inside) if np.isfinite(_value(piece, x)) else (inside,):
                _check_value(piece, point, slope=piece.admit(_draw(piece, size, rng)))
            _check_pair(piece, inside, (x - inside) / step, f"prox, with step {step:.3g},", x)
            if number < _TWIN_EXAMPLES:
                _check_twin(piece, inside)


def _check_value(piece: Piece, x: Array, slope: Array) -> None:
    value, at = _value(piece, x), f"at\n{x!r}"
    require(bool(np.isfinite(value)), f"{piece.name}'s prox gives a point of value {value}, {at}")
    # A regulariser's claim is for feasible matrices.
    is_claimed = isinstance(piece, Loss) or np.linalg.eigvalsh(x)[0] >= 0
    require(
        value >= 0 or not (piece.nonnegative and is_claimed),
        f"{piece.name} is not nonnegative {at}",
    )
    _check_pair(piece, x, piece.subgradient(x), "subgradient", x)
    cost, gain = float(np.sum(piece.conjugate(slope))), float(np.vdot(slope, x))
    require(
        bool(np.isfinite(cost)), f"{piece.name}'s conjugate is {cost} at the admitted\n{slope!r}"
    )
    require(
        gain - cost <= value + _TOL * (abs(gain) + abs(cost) + 1e-6),
        f"{piece.name}'s conjugate is too low, or admit lets too much in, which would give false "
        f"bounds: the line of slope\n{slope!r}\nlies above the value {at}",
    )
    if isinstance(piece, Loss):
        reach = 1e-3 * np.abs(x)
        least, most = (float(end.sum()) for end in piece.range(x - reach, x + reach))
        require(least <= value <= most, f"{piece.name}'s range does not hold its value {at}")


def _check_pair(piece: Piece, x: Array, slope: Array, source: str, given: Array) -> None:
    """Fenchel and Young: f(x) + f*(u) = ⟨u, x⟩ exactly when u is a slope of f at x."""
    admitted = piece.admit(slope)
    terms = _value(piece, x), np.sum(piece.conjugate(admitted)), -float(np.vdot(admitted, x))
    size = sum(map(abs, terms)) + float(np.linalg.norm(slope) * np.linalg.norm(given)) + 1e-6
    is_kept = np.abs(admitted - slope).max() <= _TOL * (1 + np.abs(slope).max())
    other = "value and conjugate" if is_kept else "admit"
    require(
        bool(is_kept and abs(sum(terms)) <= _TOL * size),
        f"{piece.name}'s {source} disagrees with its {other} at\n{given!r}",
    )


def _check_twin(piece: Piece, x: Array) -> None:
    if isinstance(piece, Loss):
        variable = cp.Variable(x.shape)
        values, constraints = loss_twin(piece, variable)
        # As in the reference, a twin of one number counts once for each entry.
        values = values + np.zeros(x.shape)
    else:
        variable = cp.Variable(x.shape, symmetric=piece._is_symmetric)
        values, constraints = regulariser_twin(piece, variable), []
    variable.value = x
    if constraints:
        program = cp.Problem(cp.Minimize(cp.sum(values)), [*constraints, variable == x])
        program.solve(solver="CLARABEL")
    found, value = float(np.sum(values.value)), _value(piece, x)
    require(
        abs(found - value) <= _TWIN_TOL * (1 + abs(value)),
        f"{piece.name}'s twin gives {found:.9g}, and its value {value:.9g}, at\n{x!r}",
    )


def _value(piece: Piece, x: Array) -> float:
    return float(np.sum(piece.value(x)))


def _scale(rng: np.random.Generator) -> float:
    return float(10 ** rng.uniform(-2, 2))


def _draw(piece: Piece, size: int, rng: np.random.Generator) -> Array:
    """Return a random argument: a vector for a loss, and for a regulariser a matrix."""
    if isinstance(piece, Loss):
        return _scale(rng) * rng.standard_normal(size)
    root = rng.standard_normal((piece._order or size,) * 2)
    matrix = _scale(rng) * (root @ root.T if rng.random() < 0.5 else root)
    return symmetric(matrix) if piece._is_symmetric else matrix
