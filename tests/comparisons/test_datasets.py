import socket
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pytest
from sklearn.datasets import _openml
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


@pytest.mark.parametrize(
    ("name", "X", "y"),
    [
        ("breast-cancer", [[1.5, 0, 2], [3, 0, 4], [0.5, 0, 1]], ["a", "b", "a"]),
        ("ionosphere", [[1.5, 2], [3, 4], [0.5, 1]], ["a", "b", "a"]),
    ],
)
@pytest.mark.filterwarnings("ignore:1 class with a single row")
def test_a_copy_in_the_folder_is_cleaned_as_the_download_is(name, X, y, tmp_path, monkeypatch):
    raw = np.array([[1.5, 0, 2], [np.nan, 0, 1], [3, 0, 4], [0.5, 0, 1]])
    serve(monkeypatch, raw, np.array(["a", "b", "b", "a"]))
    assert [part.tolist() for part in load_dataset(name)] == [X, y]
    (tmp_path / f"{name}.csv").write_text("p,q,r,kind\n1.5,0,2,a\n?,0,1,b\n3,0,4,b\n.5,0,1,a\n")
    monkeypatch.setenv("CERTMETRIC_DATA", str(tmp_path))
    monkeypatch.delattr("sklearn.datasets.fetch_openml")
    assert [part.tolist() for part in load_dataset(name)] == [X, y]


@pytest.fixture
def stand_in(monkeypatch, tmp_path):
    """Send scikit-learn's requests to a local server, which gives its `reply` or stays silent."""
    over = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.server.reply is None:
                over.wait(60)
            else:
                self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + self.server.reply)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        address, opener = f"http://127.0.0.1:{server.server_port}", build_opener(ProxyHandler({}))
        monkeypatch.setattr(_openml, "urlopen", lambda request: opener.open(address))
        monkeypatch.setattr("sklearn.datasets.fetch_openml", _openml.fetch_openml)
        monkeypatch.setenv("SCIKIT_LEARN_DATA", str(tmp_path))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        over.set()
        server.shutdown()


def test_a_silent_server_is_given_up(stand_in, monkeypatch):
    stand_in.reply = None
    monkeypatch.setattr("certmetric.comparisons._datasets._TIMEOUT_SECONDS", 0.05)
    with pytest.raises(OSError, match=r"timed out.*Put glass\.csv"):
        load_dataset("glass")
    assert socket.getdefaulttimeout() is None


@pytest.mark.parametrize("reply", [b"{}", b"[]", b'{"data_set_description": {}}', b"<html>"])
def test_an_unexpected_reply_is_named_with_the_cache_that_holds_it(stand_in, reply, tmp_path):
    stand_in.reply = reply
    with pytest.raises(OSError, match=r"an unexpected reply.*Put glass\.csv") as error:
        load_dataset("glass")
    assert str(tmp_path) in str(error.value)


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
