import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import FunctionTransformer

from certmetric import RCA
from certmetric.cli import main
from certmetric.comparisons import Method, compare


def test_methods_are_tuned_within_the_training_rows_and_refitted_on_all(iris):
    X, y = iris
    seen = []

    class Spy(FunctionTransformer):
        def fit(self, rows, codes):
            seen.append({tuple(row) for row in rows})
            return self

    X = np.c_[X, np.arange(150) * 1e-6]
    methods = [Method("spy", Spy()), Method("rca", RCA(scale=None))]
    result = compare(X[::2], y[::2], test=(X[1::2], y[1::2]), methods=methods, scale=None, k=3)
    assert seen[0] < seen[-1] == {tuple(row) for row in X[::2]}
    expected = RCA(scale=None).fit(X[::2], y[::2]).score(X[1::2], y[1::2])
    assert result.runs["accuracy"][1] == expected
    assert "given split of 75 training and 75 test rows" in repr(result)


def test_the_command_matches_the_test_files_columns(iris, tmp_path, monkeypatch, without_report):
    monkeypatch.chdir(tmp_path)
    X, y = iris
    frame = pd.DataFrame(X, columns=list("abcd")).assign(label=y)
    frame[::2].to_csv("train.csv", index=False)
    frame[1::2].iloc[:, ::-1].to_csv("test.csv", index=False)
    line = "compare train.csv --test test.csv --methods lda --scores MAP@R,recall@5 --out results"
    assert main(line.split()) == 0
    scores = ["map@r", "recall@5"]
    expected = compare(X[::2], y[::2], test=(X[1::2], y[1::2]), methods="lda", scores=scores)
    np.testing.assert_allclose(pd.read_csv("results/runs.csv")[scores], expected.runs[scores])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (lambda X, y: {"test": (X, y), "folds": 3}, "test sets the split"),
        (lambda X, y: {"test": X}, "must be a pair"),
        (lambda X, y: {"test": (X[:, :2], y)}, "have 2 features"),
        (lambda X, y: {"test": (X, y[1:])}, r"must have shape \(150,\)"),
        (lambda X, y: {"test": (X, [None, *y[1:]])}, "test row 1 has no label"),
        (lambda X, y: {"test": (X, np.arange(150) % 3)}, "share no class"),
        (lambda X, y: {"scores": ["recall@0"]}, "scores must be one of"),
    ],
)
def test_a_mistake_is_named(iris, settings, message):
    with pytest.raises(ValueError, match=message):
        compare(*iris, **settings(*iris))
