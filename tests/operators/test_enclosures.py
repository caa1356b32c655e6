"""Each enclosure against 120 digits, at points that no solver would propose."""

import math

import numpy as np
import pytest

from certmetric import _operators as distances
from certmetric import problems
from certmetric._operators import LIST_LIMIT, BasesCone, Hinges, Metric, Rows, summing_to
from certmetric._parts import Hinge
from certmetric._verification.precise import digits
from certmetric._verification.precise.digits import matrix_of, mp, precise

seeds = pytest.mark.parametrize("seed", range(24))


def draw(seed):
    """Rows with an outlier, and a factor or few or many signed vectors that nearly cancel."""
    rng = np.random.default_rng(seed)
    scales = 10.0 ** rng.uniform(-6, 6, 3)
    X = rng.standard_normal((7, 3)) * scales + rng.choice([0, 1e6])
    X[0] *= 10.0 ** rng.uniform(0, 8)
    vectors = rng.standard_normal(((3, 2, 8)[seed % 3], 3)) / rng.choice([scales, np.ones(3)])
    if seed % 3 == 0:
        return rng, X, Metric(vectors)
    vectors[1::2] = vectors[::2] * (1 + 10.0 ** rng.uniform(-15, 0))
    return rng, X, Metric(vectors, np.resize([0.7, -0.7], len(vectors)))


def assert_holds(enclosure, exact):
    assert enclosure.rough_lower <= enclosure.lower <= exact <= enclosure.upper < math.inf


@seeds
def test_hinge_arguments(seed):
    rng, X, point = draw(seed)
    hinges = Hinges.of_triplets(rng.integers(7, size=(30, 3)), 1.0)
    d, (i, j, k) = digits.distances(precise(X), matrix_of(point)), hinges.index.T
    exact = 1 + (d[i, j] - d[i, k])
    residuals, error = distances.enclose(hinges, Rows.of(X), point)
    assert np.all(np.abs(exact - residuals) <= error)
    total = distances.enclose_sum(hinges, Rows.of(X), point, Hinge().range)
    assert_holds(total, np.maximum(exact, 0).sum())
    assert total.upper - total.lower <= 1e-8 * total.upper


@seeds
def test_penalties(seed):
    rng, _, point = draw(seed)
    A, C = matrix_of(point), np.cov(rng.standard_normal((3, 5))) - np.eye(3)
    assert_holds(distances.enclose_frobenius(point, 0.1), np.sum(A**2) * 0.1)
    near = point.matrix
    assert_holds(distances.enclose_frobenius(point, 0.1, near), np.sum((A - near) ** 2) * 0.1)
    assert_holds(distances.enclose_inner(C, point), np.sum(A * C))
    assert_holds(distances.enclose_trace(point), np.trace(A))


@seeds
def test_the_logdet_divergence(seed):
    rng = np.random.default_rng(seed)
    scales, root = 10.0 ** rng.uniform(-6, 6, (2, 3)), rng.standard_normal((3, 3)) + 3 * np.eye(3)
    prior = Metric(root * scales[0]).matrix
    spectrum = distances.Scatter(prior, np.finfo(float).eps * prior.diagonal()).spectrum
    factor = spectrum.root.T if seed % 2 else rng.standard_normal((4, 3)) * scales[1]
    B = digits.whitened(matrix_of(Metric(factor)), precise(prior))
    found = distances.enclose_logdet_divergence(factor, spectrum.whitener, spectrum.distortion)
    assert_holds(found, np.trace(B) - digits.log_det(B) - 3)
    assert found.upper - found.lower <= 1e-8 * found.upper + 1e-20


@seeds
def test_repaired_coefficients_are_exactly_feasible_and_stay(seed):
    rng = np.random.default_rng(seed)
    bases = rng.standard_normal((9, 3)) * 10.0 ** rng.uniform(-9, 9, 3)
    cone, total = BasesCone(bases), (1.0, 0.1, 3.0)[seed % 3]
    size = 10.0 ** rng.uniform(-3, 9 if total != 0.1 else -1)
    coef = cone.repair(summing_to(size * rng.standard_normal(9), total), total)
    assert mp.fsum(precise(coef)) == total
    assert digits.log_det(matrix_of(Metric(bases, coef))) > -mp.inf
    assert cone.repair(summing_to(coef, total), total) is coef


@pytest.mark.parametrize("build", [problems.rdml, problems.lmnn])
@pytest.mark.parametrize("shift", [0.0, 1e2, 1e4, 1e8])
@pytest.mark.parametrize("spread", [1.0, 0.02])
def test_a_sweep_encloses_what_the_list_gives(build, shift, spread):
    y = np.arange(340) % 4
    X = spread * np.random.default_rng(0).standard_normal((340, 2))
    X += np.array([[0, 0], [1.2, 0], [0, 1.2], [shift, shift + 3]])[y]
    loss, point = build(X, y).hinges, Metric(np.eye(2))
    assert loss.size > LIST_LIMIT
    hinges = loss.listed
    near, far = (
        np.sum((X[hinges.index[:, 0]].astype(np.longdouble) - X[end]) ** 2, axis=1)
        for end in hinges.index.T[1:]
    )
    found = loss.enclose(point)
    assert_holds(found, hinges.weight @ np.maximum(hinges.offset + near - far, 0))
    assert found.upper - found.lower <= 1e-7 * found.upper + 1e-300
