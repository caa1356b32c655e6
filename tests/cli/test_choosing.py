"""`fit` without a method, and `add`."""

import io

import numpy as np
import pandas as pd
import pytest

from certmetric import load

RNG = np.random.default_rng(0)
CODES = np.arange(60) % 3
AREA, IS_WEST = RNG.uniform(30, 120, 60).round(1), CODES == 0
HOUSES = pd.DataFrame(
    {
        "area": AREA,
        "district": np.where(IS_WEST, "west", "east"),
        "heating": RNG.choice(["gas", "oil"], 60),
        "price": (3000 * AREA + 50_000 * IS_WEST).round(-4).astype(int),
    }
)


@pytest.fixture
def run(run):
    HOUSES.to_csv("houses.csv", index=False)
    return run


def embeddings(width, *, unit):
    rows = RNG.normal(size=(3, width))[CODES] + RNG.normal(size=(60, width))
    rows /= np.linalg.norm(rows, axis=1, keepdims=True) if unit else 1
    rows[:, 0] *= unit  # real encoders have a few dead features
    return pd.DataFrame({"embedding": list(rows), "label": np.array(["a", "b", "c"])[CODES]})


@pytest.mark.parametrize(("width", "unit"), [(32, True), (128, False)])
def test_embeddings_go_from_fit_to_search_and_take_a_new_class(run, width, unit):
    frame = embeddings(width, unit=unit)
    frame[CODES < 2].to_parquet("old.parquet")
    frame[CODES == 2].to_parquet("new.parquet")
    assert "chose embeddingmetric, since" in run("fit old.parquet --out m.npz").err
    assert "embeddingmetric" in run("inspect m.npz").out
    assert "new classes: c" in run("add m.npz new.parquet --out more.npz").err
    found = pd.read_csv(io.StringIO(run("search more.npz new.parquet --k 3").out))
    assert set(found["label"]) == {"c"}
    assert "accuracy 100.0%" in run("predict more.npz new.parquet").err


def test_an_option_that_embeddingmetric_lacks_keeps_the_old_default(run):
    embeddings(32, unit=True).to_parquet("rows.parquet")
    assert "chose localrlmm" in run("fit rows.parquet --n-rounds 1 --tol 0.1 --out m.npz").err


@pytest.mark.parametrize("options", ["", "--target price", "--method tablemetric"])
def test_prices_are_a_regression(run, options):
    said = run(f"fit houses.csv {options} --out m.npz").err
    assert "chose tablemetricregressor, since" in said
    assert "method" in options or "warning" not in said
    predicted = pd.read_csv(io.StringIO(run("predict m.npz houses.csv").out))
    assert predicted["predicted"].corr(predicted["actual"]) > 0.95
    run("add m.npz houses.csv --out more.npz")
    before, after = load("m.npz"), load("more.npz")
    assert (len(after.neighbor_targets_), after.schema_) == (120, before.schema_)


def test_prices_that_are_not_taken_as_the_target_are_pointed_out(run):
    assert "--target price" in run("fit houses.csv --label price --out m.npz").err
    HOUSES.assign(price=AREA * 1000.5).drop(columns="heating").to_csv("one.csv", index=False)
    assert "--target price" in run("fit one.csv --out m.npz").err


def test_a_table_with_text_and_classes_gets_tablemetric(run):
    assert "chose tablemetric, since" in run("fit houses.csv --label district --out m.npz").err
    assert list(load("m.npz").classes_) == ["east", "west"]
