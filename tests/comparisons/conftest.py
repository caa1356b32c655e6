import os
from pathlib import Path
from urllib.error import URLError

import pytest

from certmetric.comparisons import load_dataset

_DATA_FOLDER = os.environ.get("CERTMETRIC_DATA")


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    """No test sees the user's data folder or the network unless it asks for the folder."""

    def refuse(**_):
        raise URLError("no network")

    monkeypatch.delenv("CERTMETRIC_DATA", raising=False)
    monkeypatch.setattr("sklearn.datasets.fetch_openml", refuse)


@pytest.fixture
def data_folder(monkeypatch):
    if not _DATA_FOLDER or not Path(_DATA_FOLDER, "isolet1.npz").exists():
        pytest.skip("CERTMETRIC_DATA does not name a folder with the public data sets")
    monkeypatch.setenv("CERTMETRIC_DATA", _DATA_FOLDER)
    return Path(_DATA_FOLDER)


@pytest.fixture
def iris():
    return load_dataset("iris")


@pytest.fixture
def without_report(monkeypatch):
    """Skip the drawing, in tests that are not about it."""
    for figure in ("intervals", "convergence", "before_and_after"):
        monkeypatch.setattr(f"certmetric.comparisons._reports.plots.{figure}", lambda cells: None)
    monkeypatch.setattr("certmetric.comparisons._engine.illustrate.traces", lambda model: {})


@pytest.fixture
def untimed():
    """Return a function that drops from a table of runs all that depends on the clock."""
    return lambda runs: runs.drop(columns=[name for name in runs if name.endswith("seconds")])
