import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.preprocessing import FunctionTransformer, normalize

from certmetric.comparisons import Method, compare
from certmetric.comparisons._engine import Case, Part, Protocol, score_named

X, Y = make_blobs(240, n_features=8, centers=6, cluster_std=6.0, random_state=0)
SETTINGS = {"unseen_classes": 0.5, "train_fraction": 0.2, "scores": ("map@r",)}


def test_scores_are_those_of_the_three_searches(tmp_path):
    result = compare(X, Y, splits=1, out=tmp_path, **SETTINGS)
    runs = result.runs.set_index("method")
    assert list(runs.index) == ["cosine", "logistic", "embeddingmetric"]
    assert result.complete
    assert runs.gap["embeddingmetric"] <= 1e-6
    case = Case.of("data", X, Y, Protocol(**SETTINGS))
    _, corpus, queries = case.whole_split(0)
    seen = np.isin(Y, Y[case.split(0).train])
    assert len(set(Y[seen])) == 3
    for name, among, asking in (
        ("map@r", seen, seen),
        ("unseen map@r", ~seen, ~seen),
        ("unseen-among-all map@r", Y >= 0, ~seen),
    ):
        rows = corpus[among[corpus]], queries[asking[queries]]
        parts = (Part(normalize(X[chosen]), Y[chosen]) for chosen in rows)
        assert runs[name]["cosine"] == pytest.approx(score_named("map@r").compute(*parts, 1, 0))


FITTED = []


class Spy(FunctionTransformer):
    def fit(self, X, y):
        FITTED.append((len(X), len(set(y))))
        return self


def test_neither_the_corpus_nor_a_held_out_class_trains_with_a_given_test():
    X_known, y_known = X[:120], np.arange(120) % 6
    spy = Method("spy", Spy(), semi_supervised=True)
    compare(X_known, y_known, test=(X[120:], Y[120:]), methods=[spy], splits=2, **SETTINGS)
    assert set(FITTED) == {(12, 3)}


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ({"unseen_classes": 0.1}, "holds out 1 of 6"),
        ({"unseen_classes": 1}, "below 1"),
        ({"scores": ["accuracy"]}, "needs a score for search"),
        ({"transductive": True}, "transductive"),
    ],
)
def test_refuses_what_it_cannot_do(bad, cause):
    with pytest.raises(ValueError, match=cause):
        compare(X, Y, **SETTINGS | bad)


def test_the_command_runs_the_usual_default_methods_if_they_are_named(run):
    line = "compare iris --fresh-corpus --scores map@r --splits 1"
    assert "Cosine" in run(line).out
    named = run(f"{line} --methods euclidean,rlmm,cdml").out
    assert "CDML" in named
    assert "Cosine" not in named
