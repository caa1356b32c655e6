from collections import Counter

import numpy as np
import pytest
from sklearn.utils import Bunch

from certmetric.comparisons import load_dataset
from certmetric.files.reader import read_table


def serve(monkeypatch, X, y):
    asked = []

    def fetch(*, data_id, **_):
        asked.append(data_id)
        return Bunch(data=X, target=y, feature_names=[f"f{i}" for i in range(X.shape[1])])

    monkeypatch.setattr("sklearn.datasets.fetch_openml", fetch)
    return asked


@pytest.mark.parametrize(
    ("name", "shape", "n_classes"),
    [("wine", (178, 13), 3), ("iris", (150, 4), 3), ("digits", (1797, 64), 10)],
)
def test_bundled_sets_load_offline(name, shape, n_classes):
    X, y = load_dataset(name)
    assert (X.shape, len(set(y))) == (shape, n_classes)


def test_balance_scale_follows_its_rule():
    X, y = load_dataset("balance-scale")
    assert Counter(y) == {"L": 288, "R": 288, "B": 49}
    assert y[(X == [5, 1, 2, 2]).all(axis=1)] == "L"


def test_balance_scale_equals_the_published_file(data_folder):
    table = read_table(data_folder / "balance-scale.csv")
    X, y = load_dataset("balance-scale")
    assert np.array_equal(X, table.features)
    assert list(y) == list(table.labels)


@pytest.mark.parametrize(
    ("name", "shape"), [("breast-cancer", (683, 9)), ("glass", (214, 9)), ("isolet4", (1558, 617))]
)
def test_public_sets_load_from_the_folder(data_folder, name, shape):
    assert load_dataset(name)[0].shape == shape


def test_the_folder_wins_over_openml(tmp_path, monkeypatch):
    (tmp_path / "glass.csv").write_text("a,b,type\n1.5,2,x\n3.5,1,y\n0.5,7,x\n2.5,3,y\n")
    monkeypatch.setenv("CERTMETRIC_DATA", str(tmp_path))
    X, y = load_dataset("glass")
    assert (X[0].tolist(), list(y)) == ([1.5, 2], ["x", "y", "x", "y"])


def test_openml_rows_with_missing_cells_are_dropped(monkeypatch):
    asked = serve(monkeypatch, np.array([[1, 2], [np.nan, 1], [3, 4]]), np.array(["a", "b", "c"]))
    assert list(load_dataset("breast-cancer")[1]) == ["a", "c"]
    assert asked == [15]


def isolet_labels():
    groups = [np.tile(np.arange(1, 27), 60).tolist() for _ in range(5)]
    for group, letter in ((3, 6), (3, 6), (4, 13)):
        groups[group].remove(letter)
    return np.concatenate(groups).astype(str)


def test_isolet_is_cut_into_speaker_groups(monkeypatch):
    serve(monkeypatch, np.arange(7797.0)[:, None], isolet_labels())
    X, _ = load_dataset("isolet5")
    assert (X[0, 0], len(X)) == (6238, 1559)


def test_isolet_in_another_order_warns(monkeypatch):
    serve(monkeypatch, np.zeros((7797, 1)), np.sort(isolet_labels()))
    with pytest.warns(UserWarning, match="may mix speaker groups"):
        load_dataset("isolet2")


@pytest.mark.parametrize("file", ["glass.csv", "isolet3.npz"])
def test_offline_the_error_says_which_file_to_put_where(file, tmp_path, monkeypatch):
    with pytest.raises(OSError, match=f"Put {file} .* set CERTMETRIC_DATA"):
        load_dataset(file[:-4])
    monkeypatch.setenv("CERTMETRIC_DATA", str(tmp_path))
    with pytest.raises(OSError, match=f"Put {file}") as error:
        load_dataset(file[:-4])
    assert str(tmp_path) in str(error.value)


def test_an_unknown_name_lists_the_known():
    with pytest.raises(ValueError, match=r"wine, iris.*not 'vine'"):
        load_dataset("vine")
