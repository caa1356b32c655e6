import json

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.random_projection import GaussianRandomProjection

from certmetric import RLMM
from certmetric.cli import main
from certmetric.comparisons import Method, compare, load_dataset
from certmetric.comparisons._engine.protocol import Case, Protocol, prepare
from certmetric.comparisons._methods import METHODS
from certmetric.comparisons._papers.experiments import EXPERIMENTS


def test_the_main_job(capsys):
    assert main(["compare", "wine"]) == 0
    rows = {line.split()[0]: line.split() for line in capsys.readouterr().out.splitlines()[3:6]}
    assert list(rows) == ["Euclidean", "RLMM", "CDML"]
    assert all(float(row[1]) > 88 and row[2] == "±" for row in rows.values())
    assert float(rows["RLMM"][4]) <= 1e-6
    assert float(rows["CDML"][4]) <= 1e-6


def test_a_row_can_be_refitted_from_its_parameters(iris):
    run = compare(*iris, methods="rlmm", splits=1).runs.iloc[0]
    case = Case.of("iris", *iris, Protocol())
    rows = prepare(case, 0)
    model = RLMM(scale=None, **json.loads(run.params)).fit(*rows.train)
    assert (model.objective_, model.lower_bound_) == pytest.approx((run.objective, run.lower_bound))
    assert np.mean(model.predict(rows.test.X, n_neighbors=1) == rows.test.codes) == run.accuracy


def test_a_researchers_method_is_tuned(iris):
    X = np.column_stack([np.random.default_rng(0).normal(size=(150, 2)), iris[0][:, 3]])
    pick = FunctionTransformer(lambda X, column: X[:, [column]])
    mine = Method("mine", pick, {"kw_args": [{"column": column} for column in range(3)]})
    result = compare(X, iris[1], methods=["euclidean", mine], splits=2)
    accuracy = result.runs.groupby("method").accuracy.mean()
    assert accuracy["mine"] > accuracy["euclidean"]
    assert all("'column': 2" in params for params in result.runs.params[2:])
    assert result.complete
    assert "mine" in repr(result)


def test_a_random_pipeline_is_seeded_and_its_edge_is_flagged(iris, untimed):
    pipeline = make_pipeline(GaussianRandomProjection(4), PCA())
    mine = Method("mine", pipeline, {"pca__n_components": np.array([3, 2])})
    first, second = (compare(*iris, methods=[mine], splits=3) for _ in range(2))
    pd.testing.assert_frame_equal(untimed(first.runs), untimed(second.runs))
    assert set(first.runs.at_edge) == {"pca__n_components"}
    assert "mine chose an edge of its grid" in repr(first)


def test_a_method_that_writes_to_its_input_harms_no_other(iris):
    vandal = Method("vandal", FunctionTransformer(lambda X: np.multiply(X, 0, out=X)))
    after = compare(*iris, methods=[vandal, "euclidean"], splits=1).runs.accuracy
    assert after[1] == compare(*iris, methods=["euclidean"], splits=1).runs.accuracy[0]


def test_a_failing_method_leaves_the_others(iris):
    broken = Method("broken", FunctionTransformer(lambda X: X * np.nan))
    with pytest.warns(UserWarning, match="broken failed: .*NaN"):
        result = compare(*iris, methods=[broken, "euclidean"], splits=2)
    assert list(result.runs.status) == ["failed", "failed", "uncertified", "uncertified"]
    assert not result.complete
    assert "broken failed in 2 of 2 splits" in repr(result)


def test_a_failure_is_in_its_cell_and_in_the_exit_code(monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(RLMM, "fit", lambda *_: 1 / 0)
    assert main(["compare", "iris", "--methods", "rlmm,lda", "--out", str(tmp_path)]) == 1
    out, err = capsys.readouterr()
    assert out.splitlines()[3].split()[:2] == ["RLMM", "failed"]
    assert "±" in out.splitlines()[4]
    assert "RLMM failed on iris: ZeroDivisionError" in err
    assert "| RLMM | failed |" in (tmp_path / "tables.md").read_text()


def test_folds_and_the_other_scores(iris):
    runs = compare(*iris, methods=["euclidean", "lda"], folds=3, scores=["map", "ari"]).runs
    means = runs.groupby("method")[["accuracy", "ari", "map"]].mean()
    assert len(runs) == 6
    assert (means > 0.6).all(axis=None)
    assert means["map"]["lda"] > means["map"]["euclidean"]


def test_the_full_search_tries_the_whole_product(iris):
    staged, full = (
        compare(*iris, methods="dca", splits=1, search=how).runs.iloc[0]
        for how in ("staged", "full")
    )
    assert staged.tuning_fits < full.tuning_fits == 2 * len(METHODS["dca"].grid["ridge"])
    assert staged.validation_score <= full.validation_score


def test_labels_names_do_not_matter(iris, untimed):
    X, y = iris[0][50:], iris[1][50:]
    named, signed = (
        compare(X, labels, methods="ssmetric", splits=1).runs
        for labels in (y, np.where(y == y[0], 1, -1))
    )
    pd.testing.assert_frame_equal(untimed(named), untimed(signed))


def test_a_label_that_looks_like_a_marker_warns(iris):
    with pytest.warns(UserWarning, match="-1 is taken as a class"):
        compare(iris[0], np.arange(150) % 3 - 1, methods="euclidean", splits=1)


def test_a_transductive_run_is_marked(iris):
    result = compare(*iris, methods="euclidean", splits=1, transductive=True)
    assert result.runs.transductive.all()
    assert "TRANSDUCTIVE" in repr(result)


def test_a_file_gives_the_same_figures_as_the_named_set(tmp_path, capsys):
    X, y = load_dataset("iris")
    pd.DataFrame(X, columns=list("abcd")).assign(kind=y)[["kind", *"abcd"]].to_csv(
        tmp_path / "flowers.csv", index=False
    )
    options = ["--methods", "lda", "--splits", "2", "--train-fraction", "0.2", "--k", "3"]
    tables = []
    for data in (["iris"], [str(tmp_path / "flowers.csv"), "--label", "kind"]):
        assert main(["compare", *data, *options]) == 0
        tables.append(capsys.readouterr().out)
    assert len({tuple(table.splitlines()[3].split()[:4]) for table in tables}) == 1
    assert "2 splits of 30 training" in tables[1]
    assert "3-NN" in tables[1]


def test_offline_the_other_data_sets_still_run(capsys):
    assert main(["compare", "glass", "iris", "--methods", "euclidean"]) == 1
    out, err = capsys.readouterr()
    assert "Put glass.csv" in err
    assert out.startswith("iris: 150 rows")
    assert main(["compare", "glass"]) == 2


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"methods": ["rlm"]}, "methods must be one of 'euclidean'"),
        ({"methods": []}, "methods is empty"),
        ({"methods": [PCA()]}, r"write Method\("),
        ({"methods": ["pca", Method("pca", PCA())]}, "2 methods named 'pca'"),
        ({"splits": 0}, "splits must be"),
        ({"train_fraction": 1.0}, "train_fraction must be below 1"),
        ({"train_fraction": 0.99}, "too few to validate and test on"),
        ({"folds": 3, "splits": 2}, "folds sets the splits"),
        ({"folds": 200}, "lower folds"),
        ({"k": 16}, "k is 16, but there are 15 training rows"),
        ({"pca": 5}, "pca must be at most 4"),
        ({"scores": ["f1"]}, "scores must be one of"),
        ({"scale": "unit"}, "scale must be one of"),
        ({"jobs": 0}, "jobs must be"),
        ({"client": "tcp://127.0.0.1:8786"}, "client must be"),
    ],
)
def test_bad_settings_are_named(iris, settings, message):
    with pytest.raises(ValueError, match=message):
        compare(*iris, **settings)


def test_bad_data_are_named(iris):
    X, y = iris
    with pytest.raises(ValueError, match="column 0: 'inf' is not a finite number"):
        compare(X * np.inf, y)
    with pytest.raises(ValueError, match="differ in length"):
        compare(X, y[1:])
    with pytest.raises(ValueError, match="only one class"):
        compare(X[:50], y[:50])
    with pytest.raises(ValueError, match="check the label column"):
        compare(X, np.arange(len(X)))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("", PCA()), "name must be"),
        (("mine", PCA), "must be an instance"),
        (("mine", PCA(), [{"whiten": [True]}]), "grid must map"),
        (("mine", PCA(), {"size": [1]}), "grid names 'size'"),
        (("mine", PCA(), {"n_components": 2}), "must be a list"),
        (("mine", PCA(), {"n_components": []}), "must be a list"),
    ],
)
def test_a_bad_method_is_refused_at_once(arguments, message):
    with pytest.raises(ValueError, match=message):
        Method(*arguments)


@pytest.mark.parametrize(("command", "names"), [("compare", METHODS), ("reproduce", EXPERIMENTS)])
def test_the_help_names_every_choice(command, names, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "300")
    assert main([command, "--help"]) == 0
    text = capsys.readouterr().out
    assert [name for name in names if name not in text] == []
