"""Tables and numeric targets on the command line and in comparisons."""

import io
import json

import numpy as np
import pandas as pd
import pytest

from certmetric import TableMetric, TableMetricRegressor
from certmetric.comparisons import compare
from certmetric.comparisons._engine import encoded
from certmetric.files.reader import read_table


@pytest.fixture
def run(run, houses, new_houses):
    for name, (X, kind, price) in {"old": houses, "new": new_houses}.items():
        X.assign(kind=kind).to_csv(f"{name}.csv", index=False)
        X.assign(price=price).to_csv(f"{name}-prices.csv", index=False)
    return run


def table(printed):
    return pd.read_csv(io.StringIO(printed.out))


@pytest.mark.filterwarnings("default:took column")
def test_a_table_needs_no_flags_and_gives_the_model_of_python(run, houses, new_houses):
    said = run("fit old.csv --method tablemetric --out m.npz").out
    assert "stationary, step gap" in said
    assert "plateau" not in said
    X, new = (rows[0].astype({"grade": float}) for rows in (houses, new_houses))
    model = TableMetric().fit(X, houses[1])
    assert list(table(run("predict m.npz new.csv"))["predicted"]) == list(model.predict(new))
    mapped = table(run("transform m.npz new.csv")).iloc[:, :-1]
    np.testing.assert_allclose(mapped, model.transform(new), atol=1e-9)
    found = table(run("search m.npz new.csv --k 1"))
    np.testing.assert_array_equal(found["row"] - 1, model.kneighbors(new, 1)[1].ravel())
    weights = json.loads(run("inspect m.npz --json").out)["feature_weights"]
    assert weights == pytest.approx(dict(zip(X, model.feature_importances_, strict=True)))
    assert "share of the squared distance" in run("inspect m.npz").out


def test_a_target_asks_for_regression(run, houses):
    run("fit old-prices.csv --method tablemetric --target price --out m.npz")
    said = run("predict m.npz new-prices.csv")
    found = table(said)
    r2 = 1 - np.mean((found["predicted"] - found["actual"]) ** 2) / found["actual"].var(ddof=0)
    assert r2 > 0.92
    assert f"R² {r2:.3f}" in said.err
    nearest = table(run("search m.npz new-prices.csv --k 1"))
    np.testing.assert_allclose(nearest["label"], houses[2][nearest["row"] - 1])


def test_a_model_from_python_reads_its_columns_from_a_file(run, houses, new_houses):
    model = TableMetricRegressor().fit(houses[0], houses[2])
    model.save("m.npz")
    predicted = table(run("predict m.npz new.csv"))["predicted"]
    np.testing.assert_allclose(predicted, model.predict(new_houses[0]))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit old.csv --label kind --method rlmm", "--method tablemetric` takes text"),
        ("fit old-prices.csv --target price --method rlmm", "with --target, leave out --method"),
        ("fit old.csv --method tablemetric --target kind", "holds text; for classes, give --label"),
        ("fit old.csv --method tablemetric --target size --label kind", "give one"),
        ("fit old.csv --method tablemetric --scale none", "tablemetric has no --scale"),
        ("fit old.csv --method tablemetric --cv 3", "tablemetric has no --cv"),
        ("compare old-prices.csv --target price --methods lda", "lda needs classes"),
        ("compare old.csv --methods forest --scores ari", "forest learns no distance"),
    ],
)
def test_mistakes_are_named(run, line, message):
    assert message in run(f"{line} --out m.npz", code=2).err


def test_the_reader_tells_categories_from_slips(tmp_path):
    path = tmp_path / "t.csv"
    rows = [
        f"{['0', '1', '2', '3+'][i % 4]},{['none', 'NA', ' a'][i % 3]},{i / 7}" for i in range(60)
    ]
    path.write_text("\n".join(["children,extras,x", *rows]))
    found = read_table(path, label="none", as_is=True)
    assert [list(cells[:4]) for cells in found.values[:2]] == [
        ["0", "1", "2", "3+"],
        ["none", "NA", "a", "none"],
    ]
    dropped = read_table(path, label="none", as_is=True, missing="drop", missing_value=["NA"])
    assert len(dropped.cells) == 40
    path.write_text("\n".join(["children,extras,x", *rows, "1,a,O.5"]))
    with pytest.warns(UserWarning, match=r"'O\.5' is not a number; took 1 cell as missing"):
        assert np.isnan(read_table(path, label="none", as_is=True).values[2][-1])


def test_compare_scores_a_table_beside_the_yardsticks(houses, new_houses):
    (X, kind, _), (new, new_kind, _) = houses, new_houses
    methods = ["euclidean", "tablemetric", "forest", "boosting", "linear"]
    runs = compare(X, kind, methods=methods, test=(new, new_kind)).runs.set_index("method")
    assert runs.loc["tablemetric", "accuracy"] == TableMetric().fit(X, kind).score(new, new_kind)
    assert runs.loc["tablemetric", "step_gap"] <= 1e-6
    assert runs["accuracy"][methods[2:]].min() > max(0.8, runs["accuracy"]["euclidean"])


def test_compare_takes_fractions_as_a_numeric_target(houses, new_houses):
    (X, _, price), (new, _, new_price) = houses, new_houses
    runs = compare(X, price, test=(new, new_price)).runs.set_index("method")
    assert list(runs.index) == ["euclidean", "tablemetric", "forest", "boosting", "linear"]
    alone = TableMetricRegressor().fit(X, price).score(new, new_price)
    assert runs.loc["tablemetric", "r2"] == pytest.approx(alone)


def test_compare_reports_on_a_numeric_target(run, tmp_path):
    said = run(
        "compare old-prices.csv --target price --methods linear,tablemetric --folds 2 --out r"
    )
    assert "a numeric target" in said.out
    assert pd.read_csv("r/runs.csv")["r2"].min() > 0.7
    assert "R² against Linear model" in (tmp_path / "r/report.html").read_text(encoding="utf-8")


def test_test_rows_have_no_say_in_the_encoding(houses, new_houses):
    X, seen = houses[0], np.arange(100)
    changed = pd.concat([X[:100], new_houses[0].assign(town="Zell", noise=9.0)])
    np.testing.assert_array_equal(encoded(changed, seen)[:100], encoded(X, seen)[:100])
