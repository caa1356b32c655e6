import json

import pytest

from certmetric._catalog import CATALOG
from certmetric._verification.cases import random_cases
from certmetric.cli import main


@pytest.fixture(params=CATALOG)
def problem(request):
    """A small problem of each method."""
    one = {"n_components": 1}
    fixed = {"itml": {"n_pairs": None}, "dca": one, "lfda": one}.get(request.param, {})
    if "reg" in CATALOG[request.param].parameters:
        fixed = {"reg": 0.1, "bases": 8} if "cdml" in request.param else {"reg": 0.1}
    return next(random_cases(request.param, 1, 5, fixed)).problem


@pytest.fixture
def run(capsys):
    """Run a command. Return its exit code, its output (parsed, with --json) and its errors."""

    def run(*args):
        code = main([str(arg) for arg in args])
        out, err = capsys.readouterr()
        return code, json.loads(out) if "--json" in args and out else out, err

    return run
