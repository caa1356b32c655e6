from importlib import import_module

import pytest
from hypothesis import settings

from certmetric._catalog import TESTED


@pytest.fixture(autouse=True)
def brief_convex_steps(monkeypatch):
    """Stop ADMM sooner within each of S-RLMM's steps, which `max_iter` does not reach.

    On badly scaled rows it runs to its own limit in every step. `make fuzz` waits for that.
    """

    def brief(run):
        return lambda algorithm, *rest: run(
            algorithm._replace(max_iter=500) if algorithm.is_rough else algorithm, *rest
        )

    if settings().derandomize:
        alternating = import_module("certmetric.fast._general.alternating")
        for name in ("proposals", "solve_within"):
            monkeypatch.setattr(alternating, name, brief(getattr(alternating, name)))


def pytest_generate_tests(metafunc):
    """Run a test that takes `method` and `fixed` for every method, and for each of its cones."""
    if {"method", "fixed"} <= set(metafunc.fixturenames):
        forms = {
            f"{method}-{cone}" if cone else method: (method, {"cone": cone} if cone else {})
            for method, spec in TESTED.items()
            for cone in spec.parameters.get("cone", [None])
        }
        metafunc.parametrize(("method", "fixed"), forms.values(), ids=forms)
