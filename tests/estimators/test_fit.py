import pickle
import tracemalloc

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from sklearn.exceptions import ConvergenceWarning

from certmetric import (
    CDML,
    DCA,
    LFDA,
    LMNN,
    RCA,
    RDML,
    RLMM,
    SRLMM,
    LocalRLMM,
    certify,
    fast,
    problems,
)
from certmetric.estimators._scaling import Scaling


def test_defaults_learn_from_raw_columns(learner, data, fresh):
    model = learner().fit(*data)
    assert model.gap_ <= 1e-6
    assert model.status_ == "optimal"
    assert model.lower_bound_ <= model.objective_
    assert model.score(*fresh) > 0.9


def test_units_do_not_matter(learner, data):
    X, y = data
    other = X * [1e9, 1e-9, 1.0, 3.0] + [5e6, 0.0, 1e4, 0.0]
    expected = pdist(learner().fit(X, y).transform(X))
    found = pdist(learner().fit(other, y).transform(other))
    np.testing.assert_allclose(found, expected, atol=1e-3 * expected.max())


def test_every_view_of_the_metric_agrees_with_the_solution(learner, data):
    X, y = data
    model = (learner(embedding="plain") if learner is LFDA else learner()).fit(X, y)
    expected = pdist(model.problem_.X @ model.solution_.factor.T)
    index = np.column_stack(np.triu_indices(len(X), 1))
    differences = X[index[:, 0]] - X[index[:, 1]]
    matrix = model.get_mahalanobis_matrix()
    views = [
        pdist(model.transform(X)),
        pdist(X @ model.components_.T),
        np.sqrt(np.einsum("ij,jk,ik->i", differences, matrix, differences)),
        pdist(X, pickle.loads(pickle.dumps(model.get_metric()))),
        np.sqrt(pdist(X, model.get_metric(), squared=True)),
        model.pair_distance(X[index]),
        -model.pair_score(index, X=X),
    ]
    for view in views:
        np.testing.assert_allclose(view, expected, atol=1e-7 * expected.max())


@pytest.mark.parametrize("scale", ["minmax", "standard", "global"])
def test_scaling_makes_the_mean_squared_distance_one(scale, data):
    scaled = Scaling.fit(data[0], scale).apply(data[0])
    assert pdist(scaled, "sqeuclidean").mean() == pytest.approx(1.0)
    equal = {
        "minmax": np.ptp(scaled, axis=0),
        "standard": scaled.std(axis=0),
        "global": scaled.std(axis=0) / data[0].std(axis=0),
    }[scale]
    np.testing.assert_allclose(equal, equal[0])


def test_scaling_ignores_a_column_that_is_constant_up_to_rounding():
    X = np.array([[0.1 + 0.2, 1.0], [0.3, 2.0], [0.3, 4.0]])
    assert Scaling.fit(X, "minmax").factor[0] == 0


def test_without_scaling_it_is_the_plain_problem(data):
    X, y = Scaling.fit(data[0], "standard").apply(data[0]) * 2, data[1]
    expected = fast.solve(problems.rlmm(X, y, reg=0.3)).matrix
    found = RLMM(reg=0.3, scale=None).fit(X, y).get_mahalanobis_matrix()
    np.testing.assert_allclose(found, expected, atol=1e-12)


def test_n_components_reports_the_share_that_it_keeps(data):
    X, y = data
    whole = pdist(RCA().fit(X, y).transform(X), "sqeuclidean").mean()
    models = [RCA(n_components=k).fit(X, y) for k in (1, 2, 4)]
    for model in models:
        assert model.transform(X).shape == (30, model.n_components)
        kept = pdist(model.transform(X), "sqeuclidean").mean()
        assert model.kept_share_ == pytest.approx(kept / whole)
    assert 1 / 4 < models[0].kept_share_ < models[1].kept_share_ < models[2].kept_share_


def test_dca_has_one_component_fewer_than_classes(data):
    assert DCA().fit(*data).components_.shape == (2, 4)


def test_cdml_transforms_with_the_psd_part_and_reports_the_rest(data):
    model = CDML(reg=1e-5).fit(*data)
    values, vectors = np.linalg.eigh(model.solution_.matrix)
    assert values[0] < -1e-3
    assert model.clipped_share_ == pytest.approx(-values[values < 0].sum() / np.abs(values).sum())
    scaled = model.get_mahalanobis_matrix() / np.outer(model.scale_factor_, model.scale_factor_)
    np.testing.assert_allclose(scaled, vectors * values.clip(0) @ vectors.T, atol=1e-9)
    assert CDML(cone="simplex").fit(*data).clipped_share_ < 1e-12


def test_the_reference_is_a_solver(learner, data):
    X, y = data[0][:12], data[1][:12]
    truth = learner(solver="reference", tol=1e-5).fit(X, y)
    assert truth.solution_.solver in ("SCS", "CLARABEL")
    assert fast.solve(truth.problem_).objective == pytest.approx(truth.objective_, rel=1e-4)


@pytest.mark.parametrize("limit", [{"max_iter": 1}, {"time_limit": 0}])
def test_stopping_short_warns_with_the_gap(limit, data):
    with pytest.warns(ConvergenceWarning, match="above tol=1e-06") as caught:
        model = RLMM(reg=1e-3, **limit).fit(*data)
    assert f"gap of {model.gap_:.2e}" in str(caught[0].message)
    assert caught[0].filename == __file__
    assert model.status_ == next(iter(limit))
    assert model.lower_bound_ <= RLMM(reg=1e-3).fit(*data).objective_ <= model.objective_


def test_srlmm_is_judged_by_its_step_gap(data):
    X, y = data[0], np.where(np.arange(30) < 9, data[1], -1)
    model = SRLMM(unlabeled_weight=0.1).fit(X, y)
    assert model.status_ == "stationary"
    assert model.step_gap_ <= 1e-6 < model.gap_
    with pytest.warns(ConvergenceWarning, match="step gap"):
        SRLMM(unlabeled_weight=0.1, max_iter=1).fit(X, y)


def test_warm_start_begins_at_the_last_solution(data):
    model = RLMM(warm_start=True).fit(*data)
    optimum = model.objective_
    with pytest.warns(ConvergenceWarning):
        cold = RLMM(tol=0, max_iter=1).fit(*data)
    with pytest.warns(ConvergenceWarning):
        model.set_params(tol=0, max_iter=1).fit(*data)
    assert model.objective_ <= optimum * (1 + 1e-12) < cold.objective_


def test_a_warm_start_of_another_shape_is_dropped(data):
    X, y = data
    model = CDML(warm_start=True, bases=20).fit(X, y)
    assert len(model.set_params(bases=30).fit(X, y).solution_.coef) == 30
    assert model.fit(X[:20, :3], y[:20]).status_ == "optimal"


def test_verbose_reports_the_gap_on_standard_error(data, capsys):
    RLMM().fit(*data)
    assert capsys.readouterr() == ("", "")
    RLMM(verbose=True).fit(*data)
    out, err = capsys.readouterr()
    assert out == ""
    assert "iteration" in err.splitlines()[0]
    assert all("gap" in line for line in err.splitlines())


def test_the_client_reaches_the_solver(data, monkeypatch):
    seen, solve = [], fast.solve

    def spy(*args, client, **options):
        seen.append(client)
        return solve(*args, **options)

    monkeypatch.setattr(fast, "solve", spy)
    RLMM().fit(*data, client="cluster")
    assert seen == ["cluster"]


def test_a_failed_fit_leaves_the_last_one_and_a_new_fit_replaces_it(data):
    X, y = data
    model = RLMM().fit(X, y).set_threshold(1.0)
    before = model.predict(X)
    with pytest.raises(ValueError, match="one class"):
        model.fit(X[:, :2], np.zeros(30))
    assert np.array_equal(model.predict(X), before)
    assert not hasattr(model.fit(X, y), "threshold_")


@pytest.mark.parametrize("cls", [RLMM, SRLMM, RDML, CDML, LMNN, LocalRLMM])
def test_wide_rows_never_give_a_square_matrix(cls):
    X, y = np.random.default_rng(0).normal(size=(12, 6000)), np.arange(12) % 2
    model = cls(**({"bases": 20} if cls is CDML else {}))
    model.fit(X[:, :20], y)  # loads the compiled code
    tracemalloc.start()
    shape = model.fit(X, y).transform(X).shape
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert shape[1] <= 20
    assert peak < 6000**2


def test_the_callback_sees_every_evaluation(data):
    seen = []
    model = RLMM().fit(*data, callback=seen.append)
    assert tuple(seen) == model.solution_.history


@pytest.mark.parametrize("n_components", [None, 2, 25])
def test_lfda_in_the_span_has_the_optimum_of_all_features(n_components):
    X, y = np.random.default_rng(0).normal(size=(15, 40)), np.arange(15) % 3
    model = LFDA(n_components=n_components, scale=None).fit(X, y)
    whole = fast.solve(problems.lfda(X, y, n_components=n_components))
    assert model.objective_ == pytest.approx(whole.objective, rel=1e-8)
    weighted = whole.matrix @ whole.problem.between.matrix @ whole.matrix
    np.testing.assert_allclose(model.get_mahalanobis_matrix(), weighted, atol=1e-8 * weighted.max())


@pytest.mark.parametrize("n_components", [None, 1])
def test_dca_in_the_span_has_the_optimum_of_all_features(n_components):
    X, y = np.random.default_rng(0).normal(size=(15, 40)), np.arange(15) % 3
    model = DCA(n_components=n_components, scale=None).fit(X, y)
    whole = fast.solve(problems.dca(X, y, n_components=n_components))
    assert model.objective_ == pytest.approx(whole.objective, rel=1e-8)
    np.testing.assert_allclose(model.get_mahalanobis_matrix(), whole.matrix, atol=1e-8)


@pytest.mark.parametrize(("learner", "rank"), [(LFDA, 56), (DCA, 2)])
def test_discriminants_take_very_wide_rows(learner, rank):
    X, y = np.random.default_rng(0).normal(size=(60, 35_000)), np.arange(60) % 3
    X[:, :2000] += y[:, None]
    model = learner().fit(X[:57], y[:57])
    assert model.status_ == "optimal"
    assert model.components_.shape == (rank, 35_000)
    assert np.array_equal(model.predict(X[57:]), y[57:])


@pytest.mark.parametrize("embedding", ["weighted", "plain", "orthonormalized"])
def test_lfda_of_low_rank_is_certified_by_its_directions(data, embedding):
    model = LFDA(n_components=2, embedding=embedding).fit(*data)
    assert certify(model).status == "optimal"
    assert not model.settled(data[0]).any()
