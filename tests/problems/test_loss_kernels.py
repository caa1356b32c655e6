"""The compiled sweeps of the built-in losses, against exact arithmetic and against NumPy's."""

from dataclasses import replace

import mpmath as mp
import numpy as np
import pytest

from certmetric._model import SweptSum
from certmetric._numerics import running_on
from certmetric._operators import (
    KERNEL_ACCURACY,
    KERNEL_LOSSES,
    ClassPairs,
    Metric,
    Rows,
    Slopes,
    enclose_block,
    tangent_block,
)
from certmetric._parts import losses, robust, roots


def _divergence(bound):
    def value(z):
        t = z / bound if z > bound else mp.mpf(1)
        return t - 1 - mp.log(t) if t > 0 else mp.inf

    loss = losses.SlackDivergence(np.array(bound))
    return loss, value, lambda z: 1 / mp.mpf(bound) - 1 / z if z > bound else 0


# Each loss, with its exact value and slope.
LOSSES = [
    (losses.Logistic(), lambda z: mp.log1p(mp.exp(z)), lambda z: 1 / (1 + mp.exp(-z))),
    (robust.Exponential(), mp.exp, mp.exp),
    (losses.SquaredHinge(), lambda z: max(z, 0) ** 2, lambda z: 2 * max(z, 0)),
    (losses.Squared(), lambda z: z**2, lambda z: 2 * z),
    (
        robust.Huber(),
        lambda z: z**2 / 2 if abs(z) < 1 else abs(z) - 0.5,
        lambda z: max(min(z, 1), -1),
    ),
    (robust.Absolute(), abs, mp.sign),
    (losses.Hinge(), lambda z: max(z, 0), lambda z: int(z > 0)),
    (losses.Linear(), lambda z: z, lambda z: 1),
    (roots.NegativeRoot(), lambda z: -mp.sqrt(z) if z >= 0 else mp.inf, lambda z: -0.5 / z**0.5),
    (robust.Nonpositive(), lambda z: mp.inf if z > 0 else 0, lambda z: 0),
    _divergence(0.7),
    _divergence(-0.7),
]
every_loss = pytest.mark.parametrize(
    ("loss", "value", "slope"), LOSSES, ids=[loss.name for loss, _, _ in LOSSES]
)


def _one_pair_each(loss, z):
    """Arrange that row i has one partner, the last row, at a distance of exactly zᵢ."""
    n, kernel = len(z), (KERNEL_LOSSES.index(loss.name), float(getattr(loss, "bound", 0.0)))
    left, ones = np.append(z, np.zeros(9))[:, None], np.ones((n + 9, 1))
    return kernel, left, ones, (np.full(n, n), np.full(n, n + 1), 0)


def _arguments():
    rng = np.random.default_rng(0)
    sizes = [10 ** rng.uniform(-20, 2.84, 150), rng.uniform(0, 3, 150), [1e-170, 1.0, 700, 705]]
    near_bound = 0.7 * (1 + np.outer([-1, 1], 10.0 ** -np.arange(1, 17)).ravel())
    return np.outer([-1, 1], np.concatenate([*sizes, near_bound])).ravel()


def test_every_kernel_is_tested():
    assert {loss.name for loss, _, _ in LOSSES} == set(KERNEL_LOSSES)


@every_loss
@pytest.mark.parametrize("error", [0.0, 4e-4, 0.3])
def test_each_term_is_enclosed(loss, value, slope, error):
    z = _arguments()
    kernel, left, ones, runs = _one_pair_each(loss, z)
    least, most = enclose_block(
        *kernel, 1.0, 0.0, -np.inf, left, ones, error * ones.ravel(), *runs
    )[:, 0]
    with mp.workdps(60):
        for middle, low, high in zip(map(mp.mpf, z), least, most, strict=True):
            for there in (middle - 2 * error, middle, middle + 2 * error):
                assert low <= value(there) <= high
            if not error and value(middle) < mp.inf:
                room = 3e-14 * (abs(value(middle)) + abs(middle * slope(middle)))
                assert high - low <= room + 1e-29


@every_loss
def test_each_tangent_lies_below_the_loss(loss, value, slope):
    z = np.array([x for x in _arguments() if value(mp.mpf(x)) < 1e300])
    kernel, left, ones, runs = _one_pair_each(loss, z)
    lines, slopes, _, _ = tangent_block(
        *kernel, 1.0, 0.0, 0.0, left, ones, ones, ones.ravel(), *runs
    )
    with mp.workdps(60):
        for at, line, found in zip(map(mp.mpf, z), lines[0], slopes, strict=False):
            exact = slope(at)
            if loss.name == "slack_divergence" or (exact and not found):
                # There the tangent is at another point, so its own slope is judged.
                assert found == pytest.approx(float(exact), rel=1e-9, abs=1e-12) or abs(at) < 1e-99
                assert line <= mp.log1p(-mp.mpf(found) * kernel[1]) or abs(found) > 1e14
                continue
            assert abs(found - exact) <= KERNEL_ACCURACY * abs(exact) / 2
            assert line <= value(at) - exact * at + 1e-50 * abs(value(at))


def _sum(loss, same):
    rng = np.random.default_rng(1)
    rows, codes = Rows.of(rng.normal(size=(1203, 3))), rng.choice(4, 1203, p=[0.6, 0.3, 0.05, 0.05])
    is_below_zero = loss.name == "constraint" or getattr(loss, "bound", 0) < 0
    line = (-0.5, -0.1) if is_below_zero else (0.5, 0.1 if loss.name == "negative_root" else -1.0)
    point = Metric(rng.normal(size=(2, 3)) / 2)
    return SweptSum(rows, loss, ClassPairs(codes - (codes == 3) * 4, same), *line, 0.3), point


@every_loss
@pytest.mark.parametrize("same", [True, False])
def test_a_sweep_agrees_with_that_of_a_users_own_loss(loss, value, slope, same):
    term, point = _sum(loss, same)
    own = replace(term, loss=type("Own", (type(loss),), {})(**vars(loss)))
    assert term.enclose(point).lower == pytest.approx(own.enclose(point).lower, rel=1e-11)
    assert term.enclose(point).upper == pytest.approx(own.enclose(point).upper, rel=1e-11)
    for slopes in (Slopes(point), Slopes(point, 0.2)):
        found, expected = term.minorant(slopes), own.minorant(slopes)
        assert found.offset == pytest.approx(expected.offset, rel=1e-11, abs=1e-200)
        assert found.error == pytest.approx(expected.error, rel=1e-9)
        np.testing.assert_allclose(found.scatter, expected.scatter, atol=expected.error)


@pytest.mark.skipif(np.finfo(np.longdouble).eps > 1e-18, reason="needs extended precision")
def test_the_allowances_cover_a_whole_sweep_on_any_number_of_threads():
    term, point = _sum(losses.Logistic(), False)
    first, second = term.rows.X.astype(np.longdouble)[term.rule.listed().T]
    deltas = first - second
    z = term.offset + term.scale * np.sum((deltas @ point.vectors.T) ** 2, axis=1)
    exact, u = term.weight * np.logaddexp(0, z).sum(), term.weight / (1 + np.exp(-z))
    with running_on(threads=1):
        enclosure, tangent = term.enclose(point), term.minorant(Slopes(point))
    assert exact * (1 - 1e-12) < enclosure.lower <= exact <= enclosure.upper < exact * (1 + 1e-12)
    assert tangent.offset <= exact + u @ (term.offset - z)
    missed = tangent.scatter - term.scale * (deltas.T * u) @ deltas
    assert np.linalg.norm(missed.astype(float), 2) <= tangent.error
    with running_on(threads=3):
        assert replace(term).enclose(point) == enclosure
        assert np.array_equal(replace(term).minorant(Slopes(point)).scatter, tangent.scatter)
