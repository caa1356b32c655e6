"""Each built-in loss from its formula: its values, and its conjugate's."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from certmetric._verification.precise.digits import NOISE, Number, Numbers, mp


class Function(NamedTuple):
    """Each takes all entries, and then the loss's own `arguments`, one for each entry.

    The conjugate is infinite for a slope that the loss must not admit. If each entry stands alone,
    `slopes` gives the ends of the interval that it admits, from that entry's arguments. Floats
    cannot sum to exactly 1, so where slopes must, `admitted` gives nearby ones that do.
    """

    value: Callable[..., Numbers]
    conjugate: Callable[..., Numbers]
    is_nonnegative: bool = True
    arguments: tuple[str, ...] = ()
    slopes: Callable[..., tuple[Number, Number]] | None = None
    admitted: Callable[..., Numbers] = lambda u, *arguments: u


def _each(function: Callable[..., Number]) -> Callable[..., Numbers]:
    return lambda *arrays: np.array([function(*x) for x in zip(*arrays, strict=True)], object)


def _of_halves(function: Callable[[Number, Number], Number]) -> Callable[..., Numbers]:
    """Give both entries of a group half of its value."""
    return lambda z: np.tile(_each(function)(*np.split(z, 2)), 2) / 2


def _root(z: Number) -> Number:
    """A distance that these digits leave just below 0 is 0."""
    return mp.sqrt(max(z, 0))


def _slack(z: Number, bound: Number) -> Number:
    ratio = z / bound if z > bound else mp.one
    return ratio - 1 - mp.log(ratio) if ratio > 0 else mp.inf


def x_log_x(u: Number) -> Any:
    return u * mp.log(u) if u else mp.zero


def _entrywise(
    value: Callable[[Number], Number], conjugate: Callable[[Number], Number], ends: tuple[Any, Any]
) -> Function:
    """A loss that is never negative, and admits the slopes between two `ends`."""
    low, high = map(mp.mpf, ends)
    limited = _each(lambda u: conjugate(u) if low <= u <= high else mp.inf)
    return Function(_each(value), limited, slopes=lambda: (low, high))


def _jointly(function: Callable[..., Number]) -> Callable[..., Numbers]:
    """Share the value of all entries equally among them."""
    return lambda z, *arguments: np.full(len(z), function(z, *(a[0] for a in arguments)) / len(z))


def _top_k(z: Numbers, k: Number = 1) -> Number:
    return mp.fsum(sorted(z)[-int(k) :]) / k


def _log_sum_exp(z: Numbers) -> Number:
    return max(z) + mp.log(mp.fsum(mp.exp(max(x - max(z), -400)) for x in z))


def _on_simplex(u: Numbers, k: Any = (1,)) -> Numbers:
    """Return slopes from 0 to 1/k with the sum 1: scaled down, or moved towards all being 1/k."""
    cap = mp.one / k[0]
    u = np.clip(u, mp.zero, cap)
    total = mp.fsum(u)
    share = (1 - total) / (mp.fsum(cap - u) or 1)
    return np.asarray(u / total if total >= 1 else u + (cap - u) * share)


LOSSES = {
    "hinge": _entrywise(lambda z: max(z, 0), lambda u: 0, (0, 1)),
    "squared_hinge": _entrywise(lambda z: max(z, 0) ** 2, lambda u: u * u / 4, (0, mp.inf)),
    "squared": _entrywise(lambda z: z * z, lambda u: u * u / 4, (-mp.inf, mp.inf)),
    "logistic": _entrywise(
        lambda z: max(z, 0) + mp.log1p(mp.exp(-abs(z))),
        lambda u: x_log_x(u) + x_log_x(1 - u),
        (0, 1),
    ),
    "exponential": _entrywise(mp.exp, lambda u: x_log_x(u) - u, (0, mp.inf)),
    "absolute": _entrywise(abs, lambda u: 0, (-1, 1)),
    "huber": _entrywise(
        lambda z: z * z / 2 if abs(z) <= 1 else abs(z) - 0.5, lambda u: u * u / 2, (-1, 1)
    ),
    "constraint": _entrywise(lambda z: 0 if z <= NOISE else mp.inf, lambda u: 0, (0, mp.inf)),
    "linear": Function(_each(lambda z: z), _each(lambda u: 0 if u == 1 else mp.inf), False),
    "maximum": Function(_jointly(_top_k), lambda u: 0 * u, False, admitted=_on_simplex),
    "top_k": Function(_jointly(_top_k), lambda u, k: 0 * u, False, ("k",), admitted=_on_simplex),
    "log_sum_exp": Function(
        _jointly(_log_sum_exp), _each(x_log_x), False, admitted=lambda u: u / mp.fsum(u)
    ),
    "negative_root": Function(
        _each(lambda z: -_root(z) if z > -NOISE else mp.inf),
        _each(lambda u: -1 / (4 * u) if u < 0 else mp.inf),
        is_nonnegative=False,
        slopes=lambda: (-mp.inf, mp.zero),
    ),
    "root_hinge": Function(
        _of_halves(lambda p, u: max(_root(p) - _root(u), 0) ** 2 if u > -NOISE else mp.inf),
        _of_halves(lambda a, b: mp.zero if 0 <= a < 1 and a + b <= a * b else mp.inf),
    ),
    "slack_divergence": Function(
        _each(_slack),
        _each(lambda u, b: -mp.log(1 - u * b) if u >= 0 and u * b < 1 else mp.inf),
        arguments=("bound",),
        slopes=lambda b: (0, 1 / b if b > 0 else mp.inf),
    ),
}
