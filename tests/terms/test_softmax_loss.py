"""The softmax loss as a part: its formula, its proximal point, its bound and its solvers."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from certmetric import _parts as t
from certmetric import fast, problems, reference
from certmetric._formats.check import check_proof
from certmetric._formats.proof import read_proof
from certmetric._operators import Metric, Multipliers, Slopes
from certmetric._verification.cases import Case
from certmetric._verification.precise import broken_link
from certmetric.fast._lbfgs import solver as lbfgs
from certmetric.problems._compose import compose


def blobs(n, d):
    rng, y = np.random.default_rng(0), np.arange(n) % 3
    return (rng.normal(size=(n, d)) + rng.normal(size=(3, d))[y]) / np.sqrt(d), y


X, Y = blobs(12, 3)
PAIRS = np.array([[0, 6], [0, 9], [1, 7], [2, 8], [6, 9], [2, 8], [3, 11]])
WEIGHTS = np.array([1.0, 0.5, 2.0, 1.0, 0.1, 1.0, 3.0])
BY_PAIR = {"pairs": PAIRS, "pair_labels": [1] * 6 + [0], "pair_weights": WEIGHTS}


def test_the_objective_is_the_formula():
    L, prior = np.random.default_rng(1).normal(size=(3, 3)), np.diag([1.0, 2.0, 0.0])
    d = cdist(X @ L.T, X @ L.T, "sqeuclidean") + np.diag(np.full(12, np.inf))
    labelled = sum(d[i, (Y[i] == Y) & (d[i] < np.inf)].mean() + logsumexp(-d[i]) for i in range(12))
    terms = zip(PAIRS[:6], WEIGHTS, strict=False)
    paired = sum(w * (d[i, j] + logsumexp(-d[i, [6, 7, 8, 9, 11]])) for (i, j), w in terms)
    expected = labelled + paired + 0.3 * np.sum((L.T @ L - prior) ** 2)
    problem = problems.mcml(X, Y, reg=0.3, prior=prior, **BY_PAIR)
    assert problem.objective(L.T @ L) == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("size", [1e-4, 1.0, 1e4])
@pytest.mark.parametrize("term", [t.softmax(Y), t.softmax(pairs=PAIRS, weight=WEIGHTS)])
def test_the_proximal_point_meets_fenchel_young(term, size):
    rng, loss = np.random.default_rng(0), term.loss
    z, step = 5 * rng.normal(size=len(term.z)), size * rng.uniform(0.5, 2, len(term.z))
    point = loss.prox(z, step)
    slope = (z - point) / step
    np.testing.assert_allclose(loss.subgradient(point), slope, atol=1e-7)
    np.testing.assert_allclose(loss.admit(slope), slope, atol=1e-9)
    assert np.sum(loss.value(point) + loss.conjugate(slope)) == pytest.approx(slope @ point)


@pytest.mark.parametrize("scale", [1e-6, 1.0, 1e5])
def test_any_multipliers_give_a_true_bound_in_high_precision(scale):
    case, rng = Case("mcml", X * scale, Y, BY_PAIR), np.random.default_rng(0)
    solution = fast.solve(case.problem, tol=1e-13, max_iter=60)
    assert not broken_link(case, solution)
    near = [
        term.loss.subgradient(term.entries.at(term.rows, solution.point))
        for term in case.problem.sums
    ]
    for others in (
        near,
        [1e3 * rng.normal(size=len(slope)) for slope in near],
        [Slopes(Metric(rng.normal(size=(5, 3)), rng.normal(size=5))), None],
    ):
        multipliers = Multipliers(tuple(others))
        bound = case.problem.lower_bound(multipliers)
        assert not broken_link(case, replace(solution, multipliers=multipliers, lower_bound=bound))


@pytest.mark.parametrize(
    ("others", "domain"),
    [
        ([t.frobenius(0.1)], t.psd()),
        ([t.logdet(0.5)], t.diagonal()),
        ([t.trace(0.3), t.hinge(t.distance(PAIRS) - 1)], t.psd()),
        ([], t.bases(np.eye(3), total=4.0)),
    ],
)
def test_it_composes_and_every_solver_agrees_with_the_twin(others, domain, tmp_path):
    losses = [t.softmax(Y, weight=0.5), t.softmax(pairs=PAIRS, weight=WEIGHTS, candidates=[4])]
    problem = compose(X, losses + others, domain=domain)
    truth = reference.solve(problem)
    for solver, tol in (("auto", 1e-6), ("admm", 1e-4), ("subgradient", 3e-2)):
        found = fast.solve(problem, solver, tol=tol)
        assert found.status == "optimal"
        assert found.lower_bound <= truth.objective
        assert found.objective == pytest.approx(truth.objective, rel=2 * tol)
        found.save(tmp_path / "proof")
        checked = check_proof(read_proof(tmp_path / "proof"))
        assert checked.lower_bound == pytest.approx(found.lower_bound, rel=1e-9)


@pytest.mark.parametrize("solver", ["newton", "admm"])
def test_a_general_solver_samples_a_softmax_that_is_too_large_to_list(solver, monkeypatch):
    monkeypatch.setattr("certmetric._model.softmax_sum._LISTED_ROWS", 25)
    monkeypatch.setattr("certmetric._model.softmax_sum.LIST_LIMIT", 25**2)
    problem = problems.mcml(*blobs(70, 3))
    found = fast.solve(problem, solver, tol=1e-5)
    assert "counted" not in vars(problem.sums[0].choices)
    assert found.status == "optimal"
    assert found.objective == pytest.approx(fast.solve(problem).objective, rel=1e-5)


@pytest.mark.parametrize("tol", [1e-4, 1e-10])
def test_single_precision_hands_over_to_double(tol, monkeypatch):
    monkeypatch.setattr(lbfgs, "_SMALL_SWEEP", 0)
    assert fast.solve(problems.mcml(*blobs(90, 12), reg=0.05), tol=tol).status == "optimal"


@pytest.mark.parametrize("rank", [0, 1])
def test_a_start_of_low_rank_is_left(rank):
    start = np.diag(np.arange(3) < rank).astype(float)
    assert fast.solve(problems.mcml(X, Y), warm_start=start).status == "optimal"


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "either y, or pairs"),
        ({"y": Y, "candidates": [1]}, "either y, or pairs"),
        ({"pairs": [[1, 1]]}, "row 1 to itself"),
        ({"pairs": PAIRS, "weight": [1, 2]}, "one number, or 7"),
        ({"pairs": PAIRS, "weight": 0}, "above 0"),
        ({"pairs": PAIRS, "candidates": [12]}, "names row 12"),
        ({"y": Y[1:]}, "11 labels"),
    ],
)
def test_a_mistake_is_named(given, message):
    with pytest.raises(ValueError, match=message):
        compose(X, [t.softmax(**given)])


@pytest.mark.parametrize("scale", [2.0, 4.0, 7.0, 30.0])
def test_a_loss_near_zero_is_proven_too(scale):
    rows = scale * np.array([[0, 0], [0.3, 0.1], [1, 0], [1.2, -0.2]])
    case = Case("mcml", rows, np.array([0, 0, 1, 1]), {"reg": 1e-4})
    solution = fast.solve(case.problem)
    assert solution.status == "optimal"
    assert not broken_link(case, solution)


def test_the_tuned_solver_takes_its_structure_under_any_name_and_in_the_span():
    problem = compose(blobs(12, 20)[0], [t.softmax(Y), t.frobenius(0.1)])
    found = fast.solve(problem)
    assert (found.solver, found.status, problem.rows.dim) == ("lbfgs", "optimal", 12)
    assert found.objective == pytest.approx(fast.solve(problem, "newton").objective, rel=2e-6)
