import json
import shutil
import signal
import subprocess
import sys
import time
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.preprocessing import FunctionTransformer

from certmetric.cli import main
from certmetric.comparisons import Method, compare
from certmetric.comparisons._engine import executors, store
from certmetric.comparisons._engine import fingerprint as _fingerprint
from certmetric.comparisons._engine.fingerprint import fingerprint

pytestmark = pytest.mark.usefixtures("without_report")


@pytest.fixture
def performed(monkeypatch):
    tasks, perform = [], executors.perform
    monkeypatch.setattr(executors, "perform", lambda task: tasks.append(task) or perform(task))
    return tasks


@pytest.fixture
def study(iris, tmp_path, performed):
    """Return a function that runs a study into one folder, and counts the runs that it did."""

    def run(**changes):
        performed.clear()
        mine = Method("mine", PCA(), {"n_components": [1, 2]})
        settings = {"X": iris[0], "y": iris[1], "methods": [mine], "splits": 2, "out": tmp_path}
        compare(**{**settings, **changes})
        return len(performed)

    return run


def test_only_missing_runs_are_done(study, tmp_path):
    assert study() == 2
    before = (tmp_path / "runs.csv").read_bytes()
    assert study() == 0
    assert (tmp_path / "runs.csv").read_bytes() == before
    assert study(splits=3) == 1


def test_no_change_of_data_or_settings_reuses_a_run(study, iris):
    X, y = iris
    nudged = X.copy()
    nudged[7, 1] = np.nextafter(nudged[7, 1], 9)
    changes = {
        "X": nudged,
        "y": np.roll(y, 1),
        "train_fraction": 0.2,
        "k": 3,
        "scale": None,
        "pca": 3,
        "seed": 1,
        "search": "full",
        "scores": ["map"],
        "transductive": True,
    }
    assert study() == 2
    assert {name: study(**{name: value}) for name, value in changes.items()} == dict.fromkeys(
        changes, 2
    )
    assert study(splits=None, folds=2) == 2
    assert study(methods=[Method("mine", PCA(), {"n_components": [1, 3]})]) == 2
    assert study(methods=[Method("mine", PCA(whiten=True), {"n_components": [1, 2]})]) == 2
    assert study() == 0


@pytest.mark.parametrize(
    ("target", "value"),
    [
        ("certmetric.__version__", "99"),
        ("certmetric.comparisons._engine.fingerprint._library_version", lambda name: "99"),
    ],
)
def test_other_code_reuses_no_run(study, monkeypatch, target, value):
    study()
    monkeypatch.setattr(target, value)
    assert study() == 2


@pytest.fixture
def checkout(tmp_path_factory, monkeypatch):
    """Return a copy of the source without symlinks, as Git makes it on Windows, to be hashed."""
    root = tmp_path_factory.mktemp("checkout")
    for folder in ("certmetric", "comparisons", "fast", "reference"):
        left_out = shutil.ignore_patterns("__pycache__", "comparisons", "fast", "reference")
        shutil.copytree(Path(__file__).parents[2] / folder, root / folder, ignore=left_out)
        package = import_module(folder if folder == "certmetric" else f"certmetric.{folder}")
        monkeypatch.setattr(package.__spec__, "origin", str(root / folder / "__init__.py"))
    monkeypatch.setattr(_fingerprint, "_source_digest", _fingerprint._source_digest.__wrapped__)
    return root


def test_the_source_has_one_digest_in_any_checkout(request):
    here = _fingerprint.versions()["source"]
    for path in request.getfixturevalue("checkout").rglob("*.py"):
        path.write_bytes(path.read_bytes().replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"))
    assert _fingerprint.versions()["source"] == here


def test_an_edit_in_any_folder_but_those_that_present_results_changes_the_digest(checkout):
    (checkout / "fast/_new/_deeper").mkdir(parents=True)
    (checkout / "fast/_new/_deeper/solver.py").touch()
    one_of_each = {path.parent: path for path in sorted(checkout.rglob("*.py"))}
    unnoticed = set()
    for folder, path in one_of_each.items():
        before = _fingerprint.versions()["source"]
        path.write_bytes(path.read_bytes() + b"EDITED = True\n")
        if _fingerprint.versions()["source"] == before:
            unnoticed.add(folder.name)
    assert unnoticed == {"cli", "_bench", "_reports"}


def test_an_edited_solver_reuses_no_run(study, checkout):
    study()
    assert study() == 0
    with open(checkout / "fast/_driver.py", "a") as source:
        source.write("EDITED = True\n")
    assert study() == 2


def test_a_users_code_is_part_of_the_key(tmp_path):
    def defined_in(filename, factor):
        source = f"FACTOR = {factor}\ndef scaled(X): return X * FACTOR"
        (tmp_path / "mine.py").write_text(source)
        namespace = {"__name__": "mine"}
        exec(compile(source, filename, "exec"), namespace)
        return fingerprint(FunctionTransformer(namespace["scaled"]))

    file = str(tmp_path / "mine.py")
    assert defined_in(file, 2) == defined_in(file, 2) != defined_in(file, 3)
    assert defined_in("<stdin>", 2) != defined_in("<stdin>", 2)


def test_a_closures_values_are_part_of_the_key():
    def scaling(factor):
        return fingerprint(FunctionTransformer(lambda X: X * factor))

    assert scaling(2) == scaling(2) != scaling(3)


@pytest.mark.parametrize("damage", ["", '{"version": 1', "[]", '{"version": 1, "run": {}}'])
def test_a_damaged_run_is_done_again(study, tmp_path, damage):
    study()
    next((tmp_path / "runs").iterdir()).write_text(damage)
    assert study() == 1


def test_a_later_release_reuses_the_runs_of_an_earlier_format(study, monkeypatch):
    study()
    monkeypatch.setattr(store, "VERSION", store.VERSION + 1)
    assert study() == 0


def test_a_failed_run_is_tried_again(study, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(PCA, "fit", lambda *_: 1 / 0)
        with pytest.warns(UserWarning, match="failed"):
            study()
    assert study() == 2


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("runs.csv", "mine", "not a certmetric results folder"),
        ("manifest.json", '{"name": "my app"}', "not a certmetric results folder"),
        ("manifest.json", json.dumps({"format": "certmetric-results", "version": 2}), "version 2"),
    ],
)
def test_a_foreign_folder_is_left_alone(study, tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(ValueError, match=message):
        study()
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, text)]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_after_ctrl_c_and_kill_9_the_same_command_ends_with_the_same_runs(
    tmp_path, performed, untimed
):
    command = ["compare", "iris", "--methods", "euclidean,lda", "--splits", "20", "--out"]

    def stored():
        return len(list(tmp_path.glob("stopped/runs/*.json")))

    for sign, code in ((signal.SIGINT, 130), (signal.SIGKILL, -9)):
        wanted = stored() + 3
        with subprocess.Popen(
            [sys.executable, "-m", "certmetric", *command, tmp_path / "stopped"],
            stderr=subprocess.PIPE,
            text=True,
            # A shell starts its background jobs with Ctrl-C ignored.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process:
            while stored() < wanted and process.poll() is None:
                time.sleep(0.005)
            process.send_signal(sign)
            message = process.communicate()[1]
        assert process.returncode == code
        assert ("the same command resumes" in message) == (sign == signal.SIGINT)
    kept = stored()
    assert main([*command, str(tmp_path / "stopped")]) == 0
    assert 0 < len(performed) == 40 - kept
    assert main([*command, str(tmp_path / "whole")]) == 0
    resumed, whole = (pd.read_csv(tmp_path / name / "runs.csv") for name in ("stopped", "whole"))
    pd.testing.assert_frame_equal(untimed(resumed), untimed(whole), check_exact=True)
