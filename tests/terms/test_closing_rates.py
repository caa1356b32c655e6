"""How many random compositions of all the parts are solved to a proven 1e-6."""

import numpy as np
import pytest

from certmetric import fast, reference
from certmetric import terms as t
from certmetric._verification.attainment import has_minimiser
from certmetric._verification.cases import random_cases
from certmetric._verification.compositions import COMPOSITION_PARAMETERS
from certmetric.problems import compose
from certmetric.testing import check_bounds


def test_auto_closes_98_in_100_and_the_reference_95():
    cases = list(random_cases("custom", 200, seed=0))
    for name, values in COMPOSITION_PARAMETERS.items():
        assert {case.params[name] for case in cases} == set(values)
    left_open = {fast: [], reference: []}
    for case in cases:
        found = {package: package.solve(case.problem) for package in left_open}
        check_bounds(*found.values())
        for package, solution in found.items():
            left_open[package] += [case.params] * (not solution.converged)
    assert len(left_open[fast]) <= 4, left_open[fast]
    assert len(left_open[reference]) <= 10, left_open[reference]


X = np.array([[0.0, 0.0], [0.1, 1.0], [2.0, 0.3], [2.2, 1.1]])
Y = [0, 0, 1, 1]
NEAR, FAR = t.distance(t.same_class(Y)), t.distance(t.other_class(Y))


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ([t.hinge(1 - FAR)], True),
        ([t.logistic(1 - FAR)], False),
        ([t.logistic(1 - FAR), t.trace(0.01)], True),
        ([t.softmax(Y)], False),
        ([t.softmax(Y), t.squared(FAR - 1)], True),
        ([t.negative_root(FAR)], False),
        ([t.negative_root(FAR), t.linear(NEAR)], True),
        ([t.hinge(NEAR), t.inner(-3 * np.eye(2))], False),
        ([t.hinge(NEAR), t.inner(-3 * np.eye(2)), t.logdet(4.0)], True),
    ],
)
def test_only_draws_without_a_minimiser_are_dropped(terms, expected):
    assert has_minimiser(compose(X, terms)) == expected


@pytest.mark.parametrize("domain", [t.psd(), t.diagonal()], ids=["psd", "diagonal"])
@pytest.mark.parametrize("loss", [t.squared, t.huber])
@pytest.mark.parametrize("rows", [[[0], [1]], [[2, -1], [0, 3]], [[0, 0, 1], [3, 0, 0], [0, 2, 0]]])
def test_a_smooth_loss_reaches_an_optimum_of_zero(rows, loss, domain):
    far = t.distance(t.other_class(range(len(rows))))
    found = fast.solve(compose(rows, [loss(1.5 - far)], domain=domain))
    assert (found.status, found.lower_bound) == ("optimal", 0.0)
    assert found.objective < 1e-26


@pytest.mark.parametrize("cone", ["psd", "free"])
def test_a_further_matrix_beside_signed_bases_has_a_bound(cone):
    """The first block's dual has an equality, so only a margin keeps the second's feasible."""
    rng, labels, other = np.random.default_rng(1), np.arange(11) % 3, t.metric("other")
    near, far = t.distance(t.same_class(labels)), t.distance(t.other_class(labels))
    both = far + t.distance(t.other_class(labels), metric=other)
    terms = [t.absolute(near - 0.5), t.exponential(1.5 - far), t.hinge(1.5 - both)]
    terms += [t.frobenius(0.01), t.trace(0.01, metric=other)]
    rows, bases = rng.standard_normal((11, 4)), rng.standard_normal((8, 4))
    found = fast.solve(compose(rows, terms, domain=t.bases(bases, cone, 0.75)))
    assert found.status == "optimal"
    check_bounds(found, reference.solve(found.problem))
