"""What an estimator's gap says about its metric and its predictions."""

import pickle

import numpy as np
import pytest
from sklearn.datasets import load_wine

import certmetric
from certmetric import certify, fast, problems
from certmetric import terms as t
from certmetric.estimators._settled import settled_votes
from certmetric.estimators._voting import vote

X, Y = load_wine(return_X_y=True)
ROWS, LABELS = X[::4], Y[::4]
CONSTANT = np.column_stack([ROWS, np.full(len(ROWS), 7.0)])


@pytest.mark.parametrize("name", ["LMNN", "RLMM", "ITML", "MCML", "LocalRLMM", "RCA"])
@pytest.mark.parametrize("rows", [ROWS, CONSTANT, ROWS[::4]], ids=["plain", "constant", "wide"])
def test_an_estimator_is_certified_in_the_users_units(name, rows):
    model = getattr(certmetric, name)().fit(rows, LABELS[:: 4 if len(rows) < 20 else 1])
    A = model.get_mahalanobis_matrix()
    assert certify(model).status == "optimal"
    for found in (certify(model, A, tol=1e-5), certify(model, factor=model.components_, tol=1e-5)):
        assert found.status == "optimal"
    assert certify(model, A / 3).status != "optimal"


def test_a_cut_map_and_coefficients_are_certified_as_they_are():
    assert certify(certmetric.RLMM(n_components=1).fit(ROWS, LABELS)).status == "suboptimal"
    assert certify(certmetric.CDML().fit(ROWS, LABELS)).status == "optimal"


def test_the_radius_holds_the_optimum_and_is_infinite_without_strong_convexity():
    rows = (ROWS - ROWS.mean(0)) / ROWS.std(0) / 5
    problem = problems.rlmm(rows, LABELS, reg=0.3)
    best = fast.solve(problem, tol=1e-11)
    for limit in (1, 3, 10, 100):
        found = fast.solve(problem, "admm", max_iter=limit)
        assert found.radius == pytest.approx(np.sqrt(found.absolute_gap / 0.3))
        assert np.linalg.norm(found.matrix - best.matrix) <= found.radius + best.radius
    for build in (problems.lmnn, problems.rca, problems.cdml):
        assert fast.solve(build(rows, LABELS)).radius == np.inf
    assert fast.solve(problems.srlmm(rows, np.where(LABELS == 2, -1, LABELS))).radius == np.inf


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", ["RLMM", "MCML"])
@pytest.mark.parametrize("voters", [1, 2, 3, 6])
def test_a_settled_prediction_is_that_of_a_far_tighter_solve(name, voters):
    rng = np.random.default_rng(voters)
    queries = X[rng.integers(len(X), size=600)] + X.std(0) * rng.standard_normal((600, 13))
    tight = getattr(certmetric, name)(tol=1e-10).fit(ROWS, LABELS)
    exact, shares, changed = tight.predict(queries, n_neighbors=voters), [], False
    for settings in ({"max_iter": 1}, {"tol": 1e-2}, {"tol": 1e-4}, {"tol": 1e-7}):
        model = getattr(certmetric, name)(**settings).fit(ROWS, LABELS)
        settled = model.settled(queries, n_neighbors=voters)
        agrees = model.predict(queries, n_neighbors=voters) == exact
        assert agrees[settled].all()
        shares.append(settled.mean())
        changed |= not agrees.all()
    assert changed
    assert shares[0] < shares[-1]
    assert shares[-1] > 0.9


@pytest.mark.parametrize("voters", [1, 2, 3, 4, 5])
def test_no_metric_in_the_ball_changes_a_settled_vote(voters):
    rng = np.random.default_rng(voters)
    known, queries, codes = rng.normal(size=(12, 2)), rng.normal(size=(500, 2)), np.arange(12) % 4
    ball = type("Ball", (), {"factor": np.eye(2), "radius": 0.3})
    proven = settled_votes(ball, known, codes, queries, voters)
    moved = np.zeros(len(queries), dtype=bool)
    for _ in range(60):
        step = rng.normal(size=(2, 2))
        L = np.linalg.cholesky(np.eye(2) + 0.3 * (step + step.T) / np.linalg.norm(step + step.T))
        votes = vote(known @ L, codes, queries @ L, voters)
        assert np.array_equal(votes[proven >= 0], proven[proven >= 0])
        moved |= votes != vote(known, codes, queries, voters)
    assert 0 < moved.mean() <= np.mean(proven < 0) < 0.9


def test_nothing_is_settled_without_a_radius_or_with_a_cut_map():
    for model in (certmetric.LMNN(), certmetric.RLMM(n_components=2)):
        assert not model.fit(ROWS, LABELS).settled(X).any()


def test_nothing_is_settled_by_a_solution_of_rank_0():
    with pytest.warns(UserWarning, match="maps all rows to one point"):
        model = certmetric.RLMM().fit([[0.0], [1.0], [0.0], [1.0]], [0, 0, 1, 1])
    assert model.solution_.radius < np.inf
    assert model.solution_.factor.shape == (0, 1)
    assert not model.settled([[0.2]]).any()


def test_a_pickle_settles_what_the_model_did_and_a_model_file_says_why_not(tmp_path):
    model = certmetric.MCML().fit(ROWS, LABELS)
    assert np.array_equal(pickle.loads(pickle.dumps(model)).settled(X), model.settled(X))
    model.save(tmp_path / "model")
    with pytest.raises(ValueError, match="fit the model again"):
        certmetric.load(tmp_path / "model").settled(X)


def test_an_objective_on_other_rows_is_refused():
    def reversed_rows(X, y):
        far = t.distance(t.other_class(y[::-1]))
        return problems.compose(X[::-1], [t.hinge(1 - far), t.frobenius(1.0)])

    with pytest.raises(ValueError, match="in their order"):
        certmetric.CustomMetric(reversed_rows).fit(ROWS, LABELS).settled(X)
