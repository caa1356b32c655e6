"""The smoothed and screened paths against CVXPY, forced onto small problems."""

from contextlib import contextmanager

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from certmetric import fast, problems, reference
from certmetric._model import HingeSum, hinge_sum
from certmetric._operators import families
from certmetric.fast._large import wrapper
from certmetric.fast._large.sizes import Sizes
from certmetric.testing import cases, check_answer, check_bounds

# With no hinges allowed on, sampled models are used; with any number, a working set.
PATHS = {"models": -1, "working set": 10**6}
METHODS = ["rlmm", "srlmm", "rdml", "lmnn", "cdml", "scdml", "localrlmm"]


@contextmanager
def tiny_blocks(sparse, sample=8, model=4, largest=10**6):
    sizes = Sizes(whole=0, sample=sample, model=model, sparse=sparse, largest=largest)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Sizes, "of", lambda problem: sizes)
        patch.setattr(hinge_sum, "LIST_LIMIT", 0)
        patch.setattr(families, "BLOCK_ROWS", 3)
        patch.setattr(families, "TILE_COLUMNS", 4)
        yield


@pytest.mark.parametrize("method", METHODS)
@settings.get_profile("slow")
@given(data=st.data(), path=st.sampled_from(list(PATHS)), stop=st.integers(1, 6))
def test_screening_changes_no_answer(method, data, path, stop):
    problem = data.draw(cases(method, max_rows=10)).problem
    with tiny_blocks(PATHS[path]):
        found, stopped = fast.solve(problem), fast.solve(problem, max_iter=stop)
    truth = reference.solve(problem)
    assert found.converged, found
    check_answer(problem, found, tol=1e-6, truth=truth)
    check_answer(problem, stopped, tol=None, truth=truth)


@pytest.fixture(scope="module")
def overlapping():
    rng = np.random.default_rng(1)
    y = np.arange(70) % 3
    return 0.35 * (rng.standard_normal((70, 3)) + 1.2 * np.eye(3)[y]), y


def test_models_take_over_from_a_working_set_that_outgrows_its_room(overlapping, monkeypatch):
    endings, working_set = [], wrapper.working_set

    def watched(*arguments):
        endings.append((yield from working_set(*arguments)))
        return endings[-1]

    monkeypatch.setattr(wrapper, "working_set", watched)
    with tiny_blocks(sparse=10**6, sample=50, model=400, largest=600):
        found = fast.solve(problems.rlmm(*overlapping))
    assert endings == [False]
    assert found.status == "optimal"


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize(
    ("build", "params"),
    [
        (problems.rlmm, {}),
        (problems.rdml, {"max_trace": 1.0}),
        (problems.lmnn, {"n_neighbors": 1}),
        *((problems.cdml, {"bases": 8, "cone": cone}) for cone in ("free", "simplex", "psd")),
    ],
)
def test_a_rule_proves_the_gap_for_hinges_that_were_never_listed(overlapping, path, build, params):
    problem = build(*overlapping, **params)
    with tiny_blocks(PATHS[path], sample=200, model=400):
        found = fast.solve(problem)
    assert found.status == "optimal"
    assert len(found.multipliers.of(0).codes) < problem.hinges.size / (2 if path == "models" else 1)
    assert HingeSum.listed.attrname not in vars(problem.hinges)
    truth = reference.solve(problem, "CLARABEL")
    check_answer(problem, found, tol=1e-6, truth=truth)
    # A problem built afresh remembers no sweep, and uses other blocks.
    assert build(*overlapping, **params).lower_bound(found.multipliers) == pytest.approx(
        found.lower_bound, rel=1e-10
    )


def test_smoothing_alone_closes_a_loose_gap(overlapping):
    problem = problems.rlmm(*overlapping)
    with tiny_blocks(-1, sample=300, model=0):
        found = fast.solve(problem, tol=1e-4)
    assert found.status == "optimal"
    assert found.multipliers.of(0).width > 0
    check_bounds(found, reference.solve(problem, "CLARABEL"))


@pytest.mark.parametrize("path", PATHS)
def test_admm_works_on_a_part_and_bounds_the_whole(overlapping, path):
    problem = problems.cdml(*overlapping, bases=8)
    with tiny_blocks(PATHS[path], sample=200, model=400):
        found = fast.solve(problem, "admm", tol=1e-3)
    assert found.status == "optimal"
    assert found.multipliers.of(0).anchor
    check_answer(problem, found, tol=1e-3)
