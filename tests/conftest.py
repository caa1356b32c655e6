"""Hypothesis profiles: "ci" draws the same examples every time, and `make fuzz` fresh ones."""

import gc
import importlib
import os
import pkgutil
import shlex

import pytest
from hypothesis import HealthCheck, settings

import certmetric
from certmetric.cli import main

_COMMON = {"deadline": None, "suppress_health_check": [HealthCheck.too_slow], "print_blob": True}

settings.register_profile("ci", max_examples=25, derandomize=True, database=None, **_COMMON)
_FRESH = int(os.environ.get("FUZZ_EXAMPLES", "0"))
settings.register_profile("fuzz", max_examples=_FRESH or 1, derandomize=False, **_COMMON)
settings.load_profile("fuzz" if _FRESH else "ci")
# For properties that solve problems for every method.
settings.register_profile("slow", settings(), max_examples=-(-settings().max_examples // 2))


def pytest_collection_finish():
    # Hypothesis also draws constants from the modules that are loaded. With all of them loaded,
    # its examples do not depend on the order in which tests run.
    for module in pkgutil.walk_packages(certmetric.__path__, "certmetric."):
        importlib.import_module(module.name)
    # The libraries and the tests stay to the end, so the collector need not visit them again.
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command line in a new folder, check its exit code, and return what it printed."""
    monkeypatch.chdir(tmp_path)

    def run_command(line, code=0):
        actual = main(shlex.split(line))
        printed = capsys.readouterr()
        assert actual == code, printed.err
        return printed

    return run_command


@pytest.fixture
def longest_list(monkeypatch):
    """Return a function that tells the most hinges that any list has held since the test began."""
    Hinges = importlib.import_module("certmetric._operators").Hinges
    lengths, check = [0], Hinges.__post_init__
    monkeypatch.setattr(
        Hinges, "__post_init__", lambda self: lengths.append(len(self)) or check(self)
    )
    return lambda: max(lengths)
