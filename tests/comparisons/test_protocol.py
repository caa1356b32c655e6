from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

from certmetric.comparisons._engine import run, tuning
from certmetric.comparisons._engine.protocol import Case, Protocol, prepare
from certmetric.comparisons._methods import METHODS
from certmetric.comparisons._papers.reproduce import _coarse

class_sizes = st.lists(st.integers(1, 60), min_size=1, max_size=6).map(lambda sizes: [40, *sizes])


def case_of(sizes, **settings):
    y = np.repeat(np.arange(len(sizes)), sizes)
    return Case.of("data", np.zeros((len(y), 1)), y, Protocol(**settings))


@given(class_sizes, st.floats(0.01, 0.8), st.integers(0, 99))
def test_a_split_is_a_stratified_partition(sizes, fraction, index):
    case = case_of(sizes, train_fraction=fraction)
    split = case.split(index)
    assert sorted(np.concatenate(split)) == list(range(sum(sizes)))
    train, validation, test = (np.bincount(case.codes[r], minlength=len(sizes)) for r in split)
    assert train.min() >= 1
    assert np.abs(train - fraction * np.array(sizes)).max() <= 1
    assert np.abs(validation - test).max() <= 1
    assert abs(validation.sum() - test.sum()) <= 1


@given(class_sizes, st.integers(2, 10))
def test_folds_test_every_row_once(sizes, folds):
    case = case_of(sizes, folds=folds)
    splits = [case.split(index) for index in range(folds)]
    assert sorted(np.concatenate([split.test for split in splits])) == list(range(sum(sizes)))
    assert all(sorted(np.concatenate(split)) == list(range(sum(sizes))) for split in splits)
    counts = [np.bincount(case.codes[split.test], minlength=len(sizes)) for split in splits]
    assert np.ptp(counts, axis=0).max() <= 1


def test_splits_follow_the_seed_and_the_index():
    def train(seed, index):
        return set(case_of([50, 50], seed=seed).split(index).train)

    assert train(0, 0) == train(0, 0)
    assert train(0, 1) != train(0, 0) != train(1, 0) != train(0, 1)


@pytest.mark.parametrize("pca", [None, 2])
def test_the_mean_squared_distance_outside_the_test_rows_is_one(iris, pca):
    case = Case.of("iris", *iris, Protocol(pca=pca))
    rows = prepare(case, 0)
    assert rows.test.X.shape[1] == (pca or 4)
    seen = np.vstack([rows.train.X, rows.validation.X])
    assert pdist(seen, "sqeuclidean").mean() == pytest.approx(1)


def test_the_pool_is_the_validation_rows_and_the_unlabelled(iris):
    X, y = iris
    labels = [None if row % 10 == 0 else label for row, label in enumerate(y)]
    case = Case.of("iris", X, labels, Protocol(scale=None))
    split = case.split(0)
    expected = np.vstack([X[split.validation], X[::10]])
    assert np.array_equal(prepare(case, 0).pool - prepare(case, 0).pool[0], expected - expected[0])


def test_with_folds_the_final_fit_has_all_rows_but_the_fold(iris):
    case = Case.of("iris", *iris, Protocol(folds=5))
    rows = prepare(case, 0)
    assert [len(part.X) for part in rows[:4]] == [90, 30, 120, 30]


def fits_of(case, split, recipe, monkeypatch):
    """Return a run on the given split, and what each of its fitted models makes of a probe."""
    outputs, fit = [], tuning.fit
    probe = np.random.default_rng(0).normal(size=(30, case.protocol.pca or case.X.shape[1]))

    def recording(recipe, model, known, pool):
        fit(recipe, model, known, pool)
        outputs.append(model.transform(probe))

    run._remembered_choice.cache_clear()
    with monkeypatch.context() as patch:
        patch.setattr(tuning, "fit", recording)
        patch.setattr(Case, "split", lambda self, index: split)
        done = run.perform(run.Task.of(case, recipe, 0))
    assert done.status != "failed", done.message
    return done, np.concatenate([output.ravel() for output in outputs])


def with_and_without_other_test_rows(iris, recipe, monkeypatch, **settings):
    case = Case.of("iris", iris[0][::3], iris[1][::3], Protocol(train_fraction=0.3, **settings))
    split, X, codes = case.split(0), case.X.copy(), case.codes.copy()
    X[split.test] = np.random.default_rng(0).normal(scale=50, size=(len(split.test), 4))
    codes[split.test] = (codes[split.test] + 1) % 3
    changed = replace(case, X=X, codes=codes)
    return [fits_of(each, split, _coarse(recipe), monkeypatch) for each in (case, changed)]


@pytest.mark.parametrize(
    ("method", "settings"),
    [*((name, {}) for name in METHODS), ("ssmetric", {"pca": 3}), ("ssmetric", {"folds": 3})],
)
def test_the_test_rows_change_no_model_and_no_choice(iris, method, settings, monkeypatch):
    (run, models), (other, other_models) = with_and_without_other_test_rows(
        iris, METHODS[method], monkeypatch, **settings
    )
    assert np.array_equal(models, other_models)
    assert (run.params, run.validation_score) == (other.params, other.validation_score)
    assert run.objective == other.objective
    assert run.scores != other.scores


def test_in_a_transductive_run_they_do(iris, monkeypatch):
    (run, _), (other, _) = with_and_without_other_test_rows(
        iris, METHODS["ssmetric"], monkeypatch, transductive=True
    )
    assert run.objective != other.objective
