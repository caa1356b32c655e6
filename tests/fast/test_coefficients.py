"""The interior-point method takes hinges on any coefficients."""

import numpy as np
import pytest
from sklearn.datasets import load_wine

from certmetric import fast, problems
from certmetric import terms as t
from certmetric.fast._newton import COEFFICIENT_NEWTON, bases_table
from certmetric.fast._table import choose

RAW, Y = load_wine(return_X_y=True)
X = RAW / RAW.std(axis=0) / 5
RNG = np.random.default_rng(0)
NEAR, FAR = map(t.distance, RNG.permutation(len(X))[:160].reshape(2, 40, 2))
HINGES, U = [t.hinge(NEAR - 0.5), t.hinge(1.5 - FAR)], RNG.normal(size=(16, 13))


def solved(terms, domain):
    problem = problems.compose(X, HINGES + terms, domain=domain)
    assert choose(problem, "auto")[1].needs is COEFFICIENT_NEWTON.needs
    return fast.solve(problem, max_iter=40)


@pytest.mark.parametrize("total", [None, 1.0, 4.0])
@pytest.mark.parametrize("cone", ["simplex", "free", "psd"])
@pytest.mark.parametrize("linear", [[], [t.trace(0.01), t.linear(NEAR, 0.1)]], ids=["", "linear"])
def test_any_cone_and_total_close_with_l1(linear, cone, total):
    assert solved([t.l1(0.5), *linear], t.bases(U, cone, total)).status == "optimal"


@pytest.mark.parametrize("domain", [t.bases(U, total=None), t.bases(U, total=4.0), t.diagonal()])
@pytest.mark.parametrize("linear", [[], [t.trace(0.1)]], ids=["", "linear"])
def test_nonnegative_coefficients_close_without_l1(linear, domain):
    assert solved(linear, domain).status == "optimal"


def test_signed_coefficients_without_l1_reach_the_optimum():
    found, faint = (solved(terms, t.bases(U, "free", None)) for terms in ([], [t.l1(1e-7)]))
    assert found.objective == pytest.approx(faint.lower_bound, rel=1e-5)


def test_a_sparse_solution_needs_only_a_small_sample(monkeypatch):
    sizes, draw = [], bases_table.draw_by_importance
    monkeypatch.setattr(
        bases_table, "draw_by_importance", lambda x, size: sizes.append(size) or draw(x, size)
    )
    assert fast.solve(problems.scml(X, Y), max_iter=30).status == "optimal"
    assert np.median(sizes) < sizes[0] / 2
