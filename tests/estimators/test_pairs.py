import numpy as np
import pytest
from scipy.spatial.distance import pdist
from sklearn.exceptions import DataConversionWarning
from sklearn.metrics import fbeta_score
from sklearn.model_selection import GridSearchCV

from certmetric import CDML, DCA, ITML, LMNN, RCA, RDML, RLMM, SCDML, SRLMM, LocalRLMM, SSMetric
from certmetric.estimators._threshold import best_threshold

pytestmark = pytest.mark.filterwarnings("ignore:S-CDML has no pairs to mine")

WEIGHTED = [RLMM, SRLMM, CDML, SCDML, RDML, ITML, SSMetric]


def pairs_of(y):
    """Every row with two later rows of its class and two of others."""
    rows = np.arange(len(y))
    index = np.vstack([np.column_stack([rows, (rows + step) % len(y)]) for step in (1, 2, 3, 6)])
    return index, y[index[:, 0]] == y[index[:, 1]]


def triplets_of(y):
    rows = np.arange(len(y))[:, None]
    return np.vstack([rows + steps for steps in np.array([[0, 3, 1], [0, 6, 2]])]) % len(y)


def assert_same_metric(first, second, X):
    expected = pdist(first.transform(X))
    np.testing.assert_allclose(pdist(second.transform(X)), expected, atol=5e-3 * expected.max())


@pytest.mark.parametrize("cls", [*WEIGHTED, RCA, DCA])
def test_pairs_as_indices_or_points_teach_the_same_and_predict_new_pairs(cls, data, fresh):
    X, (index, same) = data[0], pairs_of(data[1])
    model = cls().fit(X, pairs=index, pair_labels=same)
    assert_same_metric(model, cls().fit(X[index], same), X)
    assert_same_metric(model, cls().fit(X, pairs=X[index], pair_labels=same), X)
    new, truth = pairs_of(fresh[1])
    assert np.mean(model.predict_pairs(new, X=fresh[0]) == truth) > 0.8
    assert model.score(fresh[0][new], truth) > 0.9


@pytest.mark.parametrize("names", [[-1, 1], [0, 1], [False, True], [-1.0, 1.0]], ids=str)
def test_pairs_are_answered_in_the_users_labels(names, data):
    X, (index, same) = data[0], pairs_of(data[1])
    labels = np.array(names)[same.astype(int)]
    model = RLMM().fit(X[index], labels.tolist())
    predicted = model.predict(X[index])
    assert predicted.dtype == labels.dtype
    assert np.mean(predicted == labels) > 0.9
    assert np.array_equal(model.decision_function(X[index]) >= 0, predicted == 1)


@pytest.mark.parametrize("cls", WEIGHTED)
def test_a_weight_of_two_is_the_pair_twice(cls, data):
    X, (index, same) = data[0], pairs_of(data[1])
    params = {"bounds": (0.2, 1.5)} if cls is ITML else {}
    weights = np.random.default_rng(0).integers(1, 3, len(index))
    weighted = cls(**params).fit(X, pairs=index, pair_labels=same, pair_weights=weights)
    repeated = cls(**params).fit(
        X, pairs=index.repeat(weights, 0), pair_labels=same.repeat(weights)
    )
    assert weighted.objective_ == pytest.approx(repeated.objective_, rel=1e-5)


@pytest.mark.parametrize("cls", WEIGHTED)
def test_labels_go_together_with_pairs_of_other_points(cls, data, fresh):
    X, y = data[0][:9], data[1][:9]
    index, same = pairs_of(fresh[1][:12])
    model = cls(scale="global").fit(X, y, pairs=fresh[0][index], pair_labels=same)
    flipped = cls(scale="global").fit(X, y, pairs=fresh[0][index], pair_labels=~same)
    assert model.objective_ != pytest.approx(flipped.objective_, rel=1e-5)
    assert (len(model.problem_.X), len(model.neighbors_)) == (21, 9)
    assert set(model.predict(X)) <= set(y)


@pytest.mark.parametrize("cls", [RLMM, SRLMM, LMNN, LocalRLMM])
def test_triplets_as_indices_or_points(cls, data, fresh):
    X, index = data[0], triplets_of(data[1])
    model = cls().fit(X, triplets=index)
    assert_same_metric(model, cls().fit(X[index]), X)
    new = fresh[0][triplets_of(fresh[1])]
    assert model.score(new) > 0.9
    assert np.array_equal(model.predict(new), -model.predict(new[:, [0, 2, 1]]))
    with_labels = cls().fit(*data, triplets=index[:, [0, 2, 1]])
    assert with_labels.objective_ > cls().fit(*data).objective_


def test_pairs_can_be_searched_over(data):
    index, same = pairs_of(data[1])
    search = GridSearchCV(ITML(), {"slack_weight": [0.1, 1]}, cv=2, scoring="roc_auc")
    assert search.fit(data[0][index], same).best_score_ > 0.9


@pytest.mark.parametrize("seed", range(5))
def test_each_strategy_finds_the_best_cut(seed):
    rng = np.random.default_rng(seed)
    same = np.append(rng.random(18) < 0.5, [True, False])
    distances = rng.integers(0, 6, 20) + 2.0 * ~same

    def rates(cut):
        return np.mean(distances[same] <= cut), np.mean(distances[~same] > cut)

    merits = {
        "accuracy": lambda cut: np.mean((distances <= cut) == same),
        "f_beta": lambda cut: fbeta_score(same, distances <= cut, beta=2, zero_division=0),
        "max_tpr": lambda cut: rates(cut)[0] if rates(cut)[1] >= 0.7 else -1,
        "max_tnr": lambda cut: rates(cut)[1] if rates(cut)[0] >= 0.7 else -1,
    }
    for strategy, merit in merits.items():
        cut = best_threshold(distances, 2.0 * same - 1, strategy=strategy, min_rate=0.7, beta=2)
        assert merit(cut) == pytest.approx(max(map(merit, np.arange(-1, 9))))


def test_a_model_fitted_on_labels_can_be_calibrated(data, fresh):
    model = RLMM().fit(*data)
    index, same = pairs_of(fresh[1])
    with pytest.raises(ValueError, match="calibrate_threshold"):
        model.predict_pairs(index, X=fresh[0])
    model.calibrate_threshold(index, same, X=fresh[0], strategy="max_tpr", min_rate=1.0)
    predicted = model.predict_pairs(fresh[0][index])
    assert not predicted[~same].any()
    assert predicted[same].any()
    assert model.set_threshold(1e9).predict_pairs(fresh[0][index]).all()


@pytest.mark.parametrize(
    ("supervision", "message"),
    [
        ({"pairs": [[0, 30]], "pair_labels": [1]}, "pairs must hold row numbers from 0 to 29"),
        ({"pairs": [[0, 1]]}, "pairs need pair_labels"),
        ({"pairs": [[0, 1]], "pair_labels": [2]}, "pair_labels must be"),
        ({"pairs": [[0, 1]], "pair_labels": [1, 0]}, "differ in length"),
        ({"pairs": [[0, 1], [2]], "pair_labels": [1, 0]}, "pairs must be"),
        ({"pairs": [[0, 1]], "pair_labels": [1], "pair_weights": [-1]}, "pair_weights must be"),
        ({"pairs": np.ones((1, 2, 3)), "pair_labels": [1]}, r"shape \(count, 2, 4\)"),
        ({"triplets": np.full((1, 3, 4), np.nan)}, "triplets contains NaN"),
        ({"pair_labels": [1]}, "need pairs"),
    ],
)
def test_bad_supervision_is_named(supervision, message, data):
    with pytest.raises(ValueError, match=message):
        RLMM().fit(data[0], **supervision)


def test_without_labels_there_are_no_classes_to_predict(data):
    model = RLMM().fit(data[0], triplets=triplets_of(data[1]))
    with pytest.raises(ValueError, match="without class labels"):
        model.predict(data[0])


@pytest.mark.parametrize("kind", ["pairs", "triplets"])
def test_cross_validation_holds_out_constraints(kind, data):
    X, y = data
    index, same = pairs_of(y)
    given = (X[index], same) if kind == "pairs" else (X[triplets_of(y)],)
    scores = RLMM(reg=[1.0, 10.0], cv=3).fit(*given).cv_results_["scores"]
    assert scores.shape == (2, 3)
    assert scores.min() > 0.8


def test_points_as_x_take_their_labels_by_either_name_and_ignore_nothing(data):
    X, (index, same) = data[0], pairs_of(data[1])
    assert_same_metric(RLMM().fit(X[index], same), RLMM().fit(X[index], pair_labels=same), X)
    with pytest.raises(ValueError, match="y has no place"):
        RLMM().fit(X[triplets_of(data[1])], -np.ones(60))


def test_pair_labels_in_a_column_are_flattened_with_one_warning(data):
    X, y = data
    pairs, same = pairs_of(y)
    flat = RLMM().fit(X[pairs], same)
    with pytest.warns(DataConversionWarning, match="pair_labels is a column") as warned:
        model = RLMM().fit(X[pairs], same[:, None])
    assert len(warned) == 1
    np.testing.assert_array_equal(model.components_, flat.components_)
    np.testing.assert_array_equal(model.predict(X[pairs]), flat.predict(X[pairs]), strict=True)
    with pytest.warns(DataConversionWarning):
        assert model.score(X[pairs], same[:, None].tolist()) == flat.score(X[pairs], same)
    with pytest.warns(DataConversionWarning):
        assert model.calibrate_threshold(X[pairs], same[:, None]).threshold_ > 0


def test_dca_speaks_of_pairs_when_they_make_one_chunklet(data):
    given = {"pairs": [[0, 3], [3, 6], [0, 1]], "pair_labels": [1, 1, -1]}
    with pytest.raises(ValueError, match="similar pairs join their rows into one group"):
        DCA().fit(data[0], **given)
    assert RCA().fit(data[0], **given).status_ == "optimal"
