"""`search`, and `transform` into the files that an index reads."""

import io

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import certmetric

CODES = np.repeat([0, 1, 2], 6)
ROWS = np.random.default_rng(0).normal(size=(18, 3)) + 6 * np.eye(3)[CODES]
FRAME = pd.DataFrame(ROWS, columns=["a", "b", "c"]).assign(kind=np.array(["x", "y", "z"])[CODES])
IDS = ["007", "=1+1", "1.0", "NA", *(str(2**62 + i) for i in range(14))]


@pytest.fixture
def run(run):
    """Run a command in a folder that holds train.csv and its model, and return what it printed."""
    FRAME.to_csv("train.csv", index=False)
    run("fit train.csv --method rca --out m.npz")
    return run


def table(printed):
    return pd.read_csv(io.StringIO(printed.out), dtype={"id": str}, keep_default_na=False)


def mapped(rows):
    return rows @ certmetric.load("m.npz").components_.T


def test_a_corpus_is_searched_and_its_ids_keep_their_spelling(run):
    FRAME.assign(key=IDS).to_csv("corpus.csv", index=False)
    (FRAME[["c", "a", "b"]][:4] + 0.3).to_csv("queries.csv", index=False)
    found = table(run("search m.npz queries.csv --in corpus.csv --k 6 --id key"))
    exact = cdist(mapped(ROWS[:4] + 0.3), mapped(ROWS))
    rows = exact.argsort(axis=1)[:, :6].ravel()
    assert list(found) == ["query_row", "rank", "row", "id", "label", "distance"]
    assert list(found["row"]) == list(rows + 1)
    assert list(found["id"]) == [IDS[row].replace("=", "'=") for row in rows]
    np.testing.assert_allclose(found["distance"], np.sort(exact, axis=1)[:, :6].ravel())


def test_training_rows_are_numbered_as_in_their_file(run):
    holed = FRAME.copy()
    holed.loc[0, "a"], holed.loc[1, "kind"] = np.nan, None
    holed.to_csv("holed.csv", index=False)
    for method, rows in (("rca", range(3, 19)), ("ssmetric", range(2, 19))):
        run(f"fit holed.csv --method {method} --missing drop --out m.npz")
        found = table(run("search m.npz train.csv --k 1"))[rows.start - 1 :]
        assert list(found["row"]) == list(rows)
        assert list(found["label"][-16:]) == list(FRAME["kind"][2:])


def test_arrays_without_names_may_have_ids(run):
    certmetric.RCA().fit(ROWS, CODES).save("m.npz")
    np.savez("corpus.npz", X=ROWS, y=CODES, key=2**62 + np.arange(18))
    FRAME[["a", "b", "c"]].assign(key=range(100, 118))[:2].to_csv("queries.csv", index=False)
    said = run("search m.npz queries.csv --in corpus.npz --id key --k 99")
    first = table(said).query("rank == 1")
    assert list(first["query_id"]) == [100, 101]
    assert list(first["id"]) == [str(2**62), str(2**62 + 1)]
    assert "only 18 rows" in said.err


def test_mistakes_are_named(run):
    assert "no column 'key' in train.csv" in run("search m.npz train.csv --id key", 2).err
    assert "also an input" in run("search m.npz iris --in train.csv --out train.csv", 2).err
    assert "which rows" in run("transform m.npz train.csv --missing drop --out z.npy", 2).err
    certmetric.RLMM().fit(ROWS[[[0, 1], [0, 9]]], [1, 0]).save("m.npz")
    assert "give some with --in" in run("search m.npz train.csv --label kind", 2).err


def test_every_format_holds_the_same_rows(run):
    for name in ("z.npy", "z.parquet"):
        run(f"transform m.npz train.csv --out {name}")
    np.testing.assert_allclose(np.load("z.npy"), mapped(ROWS))
    expected = table(run("transform m.npz train.csv"))
    pd.testing.assert_frame_equal(pd.read_parquet("z.parquet"), expected)
