import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import StratifiedKFold, cross_val_score

from certmetric import RCA, RLMM, SRLMM, fast
from certmetric.estimators._training import Training


def test_each_method_chooses_from_its_own_grid(learner, data):
    X, y = data[0][:15], data[1][:15]
    model = learner(**{learner.strength: "cv"}, cv=2).fit(X, y)
    chosen, results = getattr(model, f"{learner.strength}_"), model.cv_results_
    assert results["mean_score"][list(results["values"]).index(chosen)] == pytest.approx(
        results["mean_score"].max()
    )
    assert results["worst_gap"].max() <= 1e-4
    refit = learner(**{learner.strength: chosen}).fit(X, y)
    assert model.objective_ == pytest.approx(refit.objective_, rel=1e-5)


def test_scores_are_those_of_separate_fits(data):
    X, y = data[0] / data[0].std(axis=0) * [1, 1, 9, 9], data[1]
    folds = StratifiedKFold(3, shuffle=True, random_state=0)
    for cv in (folds, list(folds.split(X, y))):
        model = RCA(ridge=[1e-3, 1e3], cv=cv, scale=None).fit(X, y)
        expected = [cross_val_score(RCA(ridge=r, scale=None), X, y, cv=folds) for r in (1e3, 1e-3)]
        np.testing.assert_allclose(model.cv_results_["scores"], expected)
        assert model.ridge_ == 1e-3


def test_the_path_runs_from_strong_to_weak_and_is_warm(data, monkeypatch):
    calls, solve = [], fast.solve

    def spy(problem, *args, **options):
        start = options["warm_start"]
        calls.append((problem.params["reg"], start and start.problem.params["reg"]))
        return solve(problem, *args, **options)

    monkeypatch.setattr(fast, "solve", spy)
    RLMM(reg=[1.0, 100.0, 10.0], cv=2).fit(*data)
    assert calls[:6] == [(100, None), (10, 100), (1, 10)] * 2


def test_small_classes_and_unlabelled_rows_stay_in_every_fold(data):
    y = np.array([0, 0, 1, 2, 2, 2] + [-1] * 6)
    model = SRLMM(reg=[1.0, 10.0]).fit(data[0][:12], y)
    assert model.cv_results_["scores"].shape == (2, 5)


def test_a_fold_drops_the_constraints_on_its_held_out_rows():
    whole = Training(
        np.arange(4.0)[:, None],
        pairs=np.array([[0, 1], [2, 3]]),
        pair_labels=np.array([1.0, -1.0]),
        triplets=np.array([[0, 1, 2], [3, 2, 0]]),
    )
    part = whole.with_rows(np.array([True, False, True, True]))
    assert part.X[part.pairs, 0].tolist() == [[2, 3]]
    assert part.pair_labels.tolist() == [-1]
    assert part.X[part.triplets, 0].tolist() == [[3, 2, 0]]


def test_the_time_limit_cuts_the_folds_short(data):
    with pytest.warns(ConvergenceWarning):
        model = RLMM(reg=[1e-3, 1e-2], time_limit=0).fit(*data)
    assert model.cv_results_["scores"].shape == (2, 1)


def test_impossible_cross_validation_is_refused(data):
    with pytest.raises(ValueError, match="cv must be an integer of at least 2"):
        RLMM(reg="cv", cv=1).fit(*data)
    with pytest.raises(ValueError, match="nothing to test on"):
        RLMM(reg="cv").fit(data[0][:3], data[1][:3])
    with pytest.raises(ValueError, match="needs class labels, pairs or triplets"):
        RCA(ridge="cv").fit(data[0], chunks=data[1])
