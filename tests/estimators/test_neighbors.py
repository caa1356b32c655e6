import re
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors

import certmetric
from certmetric import RCA, RLMM, LocalRLMM, SSMetric
from certmetric.comparisons import compare
from certmetric.estimators import _voting

ROOT = Path(__file__).parents[2]
PAIRS = np.array([[0, 3], [1, 4], [0, 1], [2, 4]])
SAME = [1, 1, 0, 0]


def assert_finds(model, X, queries):
    expected = NearestNeighbors().fit(model.transform(X)).kneighbors(model.transform(queries), 4)
    distances, rows = model.kneighbors(queries, n_neighbors=4)
    np.testing.assert_allclose(distances, expected[0], rtol=1e-6)
    np.testing.assert_array_equal(rows, expected[1])


def test_neighbours_and_shares_are_scikit_learns(learner, data, fresh, monkeypatch):
    monkeypatch.setattr(_voting, "_BLOCK_ENTRIES", 100)
    model = learner(tol=1e-2).fit(*data)
    assert_finds(model, data[0], fresh[0])
    theirs = KNeighborsClassifier(3).fit(model.transform(data[0]), data[1])
    shares = theirs.predict_proba(model.transform(fresh[0]))
    np.testing.assert_allclose(model.predict_proba(fresh[0]), shares, atol=1e-6)
    np.testing.assert_array_equal(model.kneighbors(return_distance=False), theirs.kneighbors()[1])


@pytest.mark.parametrize("voters", [1, 2, 4, 6, 99])
def test_the_largest_share_is_the_prediction_even_in_a_tie(voters):
    rng = np.random.default_rng(0)
    X, y, queries = rng.normal(size=(40, 2)), np.array(list("edcba") * 8), rng.normal(size=(99, 2))
    model = RCA().fit(X, y)
    shares = model.predict_proba(queries, n_neighbors=voters)
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    predicted = model.predict(queries, n_neighbors=voters)
    assert list(model.classes_[shares.argmax(axis=1)]) == list(predicted)


def test_roc_auc_can_be_cross_validated(fresh):
    assert cross_val_score(LocalRLMM(), fresh[0], fresh[1] == 0, scoring="roc_auc").min() > 0.9


@pytest.mark.parametrize(
    "fit",
    [
        lambda X, y: SSMetric().fit(X, np.where(np.arange(30) % 4, y, -1), X_unlabeled=X + 1e-9),
        lambda X, y: RLMM().fit(X, pairs=PAIRS, pair_labels=SAME),
        lambda X, y: RLMM().fit(X, y, pairs=X[PAIRS] + 1e-9, pair_labels=SAME),
    ],
    ids=["unlabelled rows", "pairs", "points beside labels"],
)
def test_rows_are_numbered_as_in_x_also_after_loading(fit, data, fresh, tmp_path):
    model = fit(*data)
    model.save(tmp_path / "model")
    for fitted in (model, certmetric.load(tmp_path / "model")):
        assert_finds(fitted, data[0], fresh[0])


def test_far_from_the_origin_a_row_is_at_no_distance_from_itself(data):
    X = data[0] + 1e6
    model = RCA().fit(X, data[1])
    distances, rows = model.kneighbors(X)
    assert list(rows[:, 0]) == list(range(30))
    exact = np.sort(cdist(model.transform(X), model.transform(X)), axis=1)[:, :3]
    np.testing.assert_allclose(distances, exact, rtol=1e-12, atol=0)


def test_copies_of_a_row_are_its_neighbours_but_it_is_not(data):
    distances, rows = RCA().fit(np.tile(data[0], (5, 1)), np.tile(data[1], 5)).kneighbors(None, 2)
    assert (rows != np.arange(150)[:, None]).all()
    assert distances.max() < 1e-9


def test_what_cannot_be_answered_is_refused(data):
    X, y = data
    with pytest.raises(ValueError, match="only 30 rows"):
        RCA().fit(X, y).kneighbors(X, 31)
    from_points = RLMM().fit(X[PAIRS], SAME)
    assert not hasattr(from_points, "predict_proba")
    with pytest.raises(ValueError, match="no numbered training rows"):
        from_points.kneighbors(X)


def test_a_released_model_is_searched_only_where_its_numbers_are_known():
    folder = ROOT / "tests" / "frozen" / "0.1.0" / "models"
    model = certmetric.load(folder / "rca.npz")
    assert len(model.kneighbors()[1]) == len(model.neighbors_)
    with pytest.raises(ValueError, match="Fit it again"):
        certmetric.load(folder / "ssmetric.npz").kneighbors()


@pytest.mark.parametrize(
    "form", [np.asarray, sparse.csr_array, lambda Y: [set(np.flatnonzero(row)) for row in Y]]
)
@pytest.mark.parametrize("call", [RCA().fit, compare], ids=["fit", "compare"])
def test_many_labels_get_advice_that_runs(call, form, data):
    X, Y = data[0], np.eye(4, dtype=int)[data[1]] | (np.arange(4) == 3) & (data[1] > 0)[:, None]
    with pytest.raises(ValueError, match="one label a row") as caught:
        call(X, form(Y))
    *steps, last = re.search("`(.*)`", str(caught.value))[1].split("; ")
    names = {**{name: getattr(certmetric, name) for name in certmetric.__all__}, "np": np}
    exec("\n".join([*steps, f"model = {last}"]), names := {**names, "X": X, "Y": Y})
    assert names["model"].status_ == "optimal"


def test_the_manuals_faiss_index_finds_what_kneighbors_does():
    pytest.importorskip("faiss")
    page = (ROOT / "docs" / "search.md").read_text(encoding="utf-8")
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    assert np.mean(names["found"] == names["rows"]) > 0.99
    np.testing.assert_allclose(np.sqrt(names["squared"]), names["distances"], rtol=1e-3)
