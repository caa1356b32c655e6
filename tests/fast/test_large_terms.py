"""Any mix of terms that are too large to list, through the one wrapper."""

from importlib import import_module

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from certmetric import fast, problems, reference
from certmetric import terms as t
from certmetric._model import HingeSum, SweptSum, fusion, swept_sum
from certmetric._operators import ClassPairs, Rows
from certmetric._parts import Absolute, Hinge, Squared
from certmetric.fast._large import rounds
from certmetric.fast._large.sizes import Sizes
from certmetric.fast._large.surveys import CurvatureSurveyor, KinkSurveyor
from certmetric.testing import check_bounds


class OwnHinge(Hinge):
    """To a solver, any function with a kink."""

    _kink = None


LOSSES = {
    "hinges": lambda near, far: [t.hinge(near - 0.5), t.hinge(1.5 - far)],
    "scaled hinges": lambda near, far: [t.hinge(3 * near - 1), t.hinge(0.4 - 0.3 * far)],
    "hinge, logistic": lambda near, far: [t.hinge(near - 0.5), t.logistic(1.5 - far)],
    "absolute, huber": lambda near, far: [t.absolute(near - 0.3), t.huber(far - 2)],
    "smooth": lambda near, far: [t.squared_hinge(near - 0.5), t.exponential(-far)],
    "linear, root": lambda near, far: [t.linear(near), t.negative_root(far)],
}
PAIRS = np.arange(20).reshape(10, 2)


def _further():
    M, b = t.metric("M"), t.scalar("b", 0, 3)
    margins = b + 1 - t.distance(PAIRS) - t.distance(PAIRS, metric=M)
    return {"terms": [t.l1(1.0), t.hinge(margins), t.l1(0.1, metric=M)]}


RESTS = {
    "frobenius, l1": lambda: {"terms": [t.frobenius(0.1), t.l1(0.1)]},
    "trace": lambda: {"terms": [t.trace(1.0)]},
    "logdet, diagonal": lambda: {"terms": [t.logdet(1.0)], "domain": t.diagonal()},
    "constraint": lambda: {"terms": [t.frobenius(1.0)], "constraints": [t.distance(PAIRS) <= 2]},
    "bases": lambda: {"terms": [], "domain": t.bases(np.tri(3) + 0.1, "simplex", None)},
    "further unknowns": _further,
}


def classes(n):
    rng = np.random.default_rng(1)
    y = np.arange(n) % 3
    return 0.35 * (rng.standard_normal((n, 3)) + 1.2 * np.eye(3)[y]), y


def posed(n, losses, rest):
    X, y = classes(n)
    near, far, others = t.distance(t.same_class(y)), t.distance(t.other_class(y)), RESTS[rest]()
    return problems.compose(X, LOSSES[losses](near, far) + others.pop("terms"), **others)


@pytest.mark.parametrize("rest", RESTS)
@pytest.mark.parametrize("losses", LOSSES)
def test_newton_closes_any_mix_in_few_rounds_without_a_list(losses, rest, longest_list):
    problem = posed(900, losses, rest)
    found = fast.solve(problem, "newton")
    assert found.status == "optimal"
    assert found.n_iter <= 15
    assert longest_list() < len(ClassPairs(classes(900)[1], same=True))


@pytest.fixture
def everything_is_large(monkeypatch):
    for module in ("certmetric._model.assemble", fusion.__name__, rounds.__name__):
        monkeypatch.setattr(import_module(module), "LIST_LIMIT", 0)
    sizes = Sizes(whole=0, sample=60, model=120, sparse=-1, largest=10**6)
    monkeypatch.setattr(Sizes, "of", lambda problem: sizes)


@pytest.mark.parametrize(("solver", "tol"), [("newton", 1e-6), ("admm", 1e-3)])
@pytest.mark.parametrize(("losses", "rest"), list(zip(LOSSES, RESTS, strict=True)))
def test_the_interval_holds_the_references_optimum(losses, rest, solver, tol, request):
    truth = reference.solve(posed(45, losses, rest))
    request.getfixturevalue("everything_is_large")
    problem = posed(45, losses, rest)
    assert rounds.large_terms(problem)
    found = fast.solve(problem, solver, tol=tol)
    assert found.status == "optimal"
    check_bounds(found, truth)


def test_a_users_own_loss_with_a_kink_has_the_built_in_ones_optimum():
    X, y = classes(600)
    near, far = t.distance(t.same_class(y)), t.distance(t.other_class(y))
    own, built_in = (
        fast.solve(problems.compose(X, [t.linear(near), loss, t.frobenius(1.0)]), tol=1e-5)
        for loss in (t.term(OwnHinge(), 1.5 - far), t.hinge(1.5 - far))
    )
    assert own.status == "optimal"
    assert own.objective == pytest.approx(built_in.objective, rel=2e-5)


@pytest.mark.parametrize(("loss", "low"), [(Hinge(), 0.0), (Absolute(), -1.0)])
@pytest.mark.parametrize(("scale", "offset"), [(3.0, -1.0), (-0.3, 0.4)])
def test_a_swept_ramp_is_centred_on_its_kink(loss, low, scale, offset):
    """Off centre, every change of the width would move the smoothed optimum."""
    X, y = classes(30)
    rows = Rows.of(X)
    term, point = SweptSum(rows, loss, ClassPairs(y, False), scale, offset, 1.0), rows.euclidean()
    z = term.term.z.listed().at(rows, point) / abs(scale)
    slopes = KinkSurveyor(term, np.random.default_rng(0)).slopes(point, 0.2)
    np.testing.assert_allclose(
        term.explicit(slopes), np.interp(z, [-0.1, 0.1], [low, 1]), atol=1e-12
    )


def test_a_sample_keeps_the_curvature_of_a_far_row():
    X, y = classes(2000)
    X[0] *= 100
    rows = Rows.of(X)
    term = SweptSum(rows, Squared(), ClassPairs(y, False), 1.0, 0.0, 1.0)
    surveyor = CurvatureSurveyor(term, np.random.default_rng(0))
    found = surveyor.survey(rows.euclidean(), 0.0, 3000, 0.1)
    first, second = X[found.sample.index[:, :2].T]
    estimate = found.sample.weight * found.curvature @ np.sum((first - second) ** 2, axis=1) ** 2
    exact = 2 * np.sum(pdist(X, "sqeuclidean")[pdist(y[:, None]) > 0] ** 2)
    assert estimate == pytest.approx(exact, rel=0.1)


def test_hinges_of_a_sparse_rule_are_listed_for_the_sampler():
    X, y = classes(900)[0], np.arange(900) // 3
    term = SweptSum(Rows.of(X), Hinge(), ClassPairs(y, True), 2.0, -1.0, 1.5)
    hinges, point = term.as_hinges(10**6, np.random.default_rng(0)), term.rows.euclidean()
    assert isinstance(hinges, HingeSum)
    assert hinges.size == term.size == 900
    assert hinges.enclose(point).upper == pytest.approx(term.enclose(point).upper, rel=1e-12)


def test_a_root_is_finite_between_equal_rows_of_two_classes():
    X, y = classes(600)
    X = np.round(3 * X) / 3
    near, far = t.distance(t.same_class(y)), t.distance(t.other_class(y))
    found = fast.solve(problems.compose(X, [t.linear(near), t.negative_root(far), t.trace(1.0)]))
    d, is_far = pdist(X @ found.factor.T, "sqeuclidean"), pdist(y[:, None]) > 0
    assert np.any(d[is_far] == 0)
    assert found.status == "optimal"
    exact = d[~is_far].sum() - np.sqrt(d[is_far]).sum() + found.matrix.trace()
    assert found.lower_bound <= exact <= found.objective


def _walled(n):
    X, y = classes(n)
    near, far = t.distance(t.same_class(y)), t.distance(t.other_class(y))
    return problems.compose(X, [t.hinge(1 - far), t.negative_root(20 - near, 0.1), t.frobenius(1)])


def test_a_loss_whose_domain_holds_the_metric_back_is_listed():
    assert fast.solve(_walled(560), tol=1e-4).status == "optimal"


def test_a_start_outside_the_domain_of_a_swept_loss_is_left(monkeypatch):
    monkeypatch.setattr(swept_sum, "_MOST_LISTED", 0)
    problem = _walled(640)
    assert fast.solve(problem, max_iter=3).objective < 0 < problem.value(problem.initial_point())


@pytest.mark.parametrize("tol", [1e-9, 0.0])
def test_a_tolerance_out_of_reach_proves_no_less_than_the_default(tol):
    X, y = classes(640)
    near, far = t.distance(t.same_class(y)), t.distance(t.other_class(y))
    problem = problems.compose(X, [t.hinge(2 * near - 1), t.logistic(1 - far), t.trace(1.0)])
    assert fast.solve(problem, tol=tol).gap <= 1e-6


def test_hinges_alone_on_free_bases_need_no_l1():
    X, y = classes(640)
    near, far = t.distance(t.same_class(y)), t.distance(t.other_class(y))
    terms, domain = [t.hinge(near - 0.5), t.hinge(1.5 - far)], t.bases(np.tri(3) + 0.1, "free", 1.0)
    problem = problems.compose(X, terms, domain=domain)
    assert fast.solve(problem, max_iter=5).objective < problem.value(problem.initial_point())
