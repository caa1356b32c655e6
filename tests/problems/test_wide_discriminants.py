"""DCA and LFDA in the span of wide rows."""

import pickle
from types import SimpleNamespace

import numpy as np
import pytest

from certmetric import certify, fast, problems, reference
from certmetric._model import WideDiscriminantProblem
from certmetric._verification.precise.chain import broken_link
from certmetric.cli import main
from certmetric.problems._methods import dca

pytestmark = pytest.mark.parametrize("build", [problems.dca, problems.lfda])


def rows(n, d, seed=0):
    X, y = np.random.default_rng(seed).normal(size=(n, d)), np.arange(n) % 3
    X[:, : d // 10] += y[:, None]
    X[3], X[:, 1] = X[0], 1.0
    return X, y


@pytest.fixture
def in_span(build, monkeypatch):
    def built(X, y, **params):
        with monkeypatch.context() as patch:
            patch.setattr(dca, "_MOST_FEATURES", 0)
            problem = build(X, y, **params)
        assert isinstance(problem, WideDiscriminantProblem)
        return problem

    return built


@pytest.mark.parametrize("rank", [1, 2])
def test_the_span_gives_the_direct_answer(build, in_span, rank):
    X, y = rows(30, 200)
    found, direct = (fast.solve(way(X, y, n_components=rank)) for way in (in_span, build))
    assert found.status == direct.status == "optimal"
    assert found.lower_bound <= direct.objective
    assert direct.lower_bound <= found.objective
    assert found.objective == pytest.approx(direct.objective, rel=1e-7)
    np.testing.assert_allclose(found.matrix, direct.matrix, atol=1e-9 * direct.matrix.max())
    for name in ("between", "within"):
        ours, theirs = (getattr(s.problem, name).matrix for s in (found, direct))
        np.testing.assert_allclose(ours, theirs, atol=1e-12)


def test_the_reference_solves_it_or_refuses_it_for_its_size(build, in_span):
    problem = in_span(*rows(6, 8), n_components=1)
    expected = fast.solve(problem).objective
    assert reference.solve(problem).objective == pytest.approx(expected, rel=1e-4)
    with pytest.raises(ValueError, match="too large for the reference"):
        reference.solve(build(*rows(12, 1001), n_components=1))


def test_a_point_outside_the_span_is_judged_as_it_is_directly(build, in_span):
    X, y = rows(12, 40)
    wide, direct = in_span(X, y, n_components=2), build(X, y, n_components=2)
    feasible = direct.initial_point()
    assert wide.repair(feasible) is feasible
    other = np.random.default_rng(1).normal(size=(40, 40))
    assert wide.objective(other) == pytest.approx(direct.objective(other), rel=1e-8)
    repaired = [problem.feasible(other @ other.T).matrix for problem in (wide, direct)]
    np.testing.assert_allclose(*repaired, atol=1e-9)


@pytest.mark.parametrize("seed", range(8))
def test_both_ends_hold_in_120_digits(in_span, seed):
    rng, (X, y) = np.random.default_rng(seed), rows(8, 12, seed)
    X[4] = X[1] + 10.0 ** -rng.integers(5) * X[4]
    X = (X + 10.0 ** rng.integers(3) * y[:, None] + 1e4) * 10.0 ** rng.integers(-4, 5, size=12)
    params = {"n_components": int(rng.integers(1, 9)), "ridge": 10.0 ** -rng.integers(4)}
    problem = in_span(X, y, **params)
    case = SimpleNamespace(X=X, y=y, method=problem.method, params=problem.params, problem=problem)
    assert broken_link(case, fast.solve(problem)) == ""


def test_a_proof_from_the_span_is_valid(in_span, tmp_path):
    found = fast.solve(in_span(*rows(12, 40)))
    assert certify(found.problem, found.matrix).gap <= 1e-6
    found.save(path := tmp_path / "proof.npz")
    assert main(["check", str(path)]) == 0
    assert pickle.loads(pickle.dumps(found)).objective == found.objective


def test_very_wide_rows_are_solved(build):
    # At this width, LFDA's allowance for rounding is just over the default tolerance.
    found = fast.solve(build(*rows(60, 35_000)), tol=2e-6)
    assert found.status == "optimal"
    assert found.factor.shape == (found.problem.n_components, 35_000)
