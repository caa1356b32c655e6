"""The barrier method takes any listed losses with a second derivative."""

import sys

import numpy as np
import pytest
from sklearn.datasets import load_digits, load_wine

from certmetric import fast, problems
from certmetric import terms as t
from certmetric._model import Ledger
from certmetric.estimators import Scaling
from certmetric.fast._driver import Start, drive
from certmetric.fast._newton import BARRIER, barrier_equations

RAW, Y = load_wine(return_X_y=True)
X = RAW / RAW.std(axis=0) / 5
ENDS = np.random.default_rng(0).permutation(len(X))[:160].reshape(4, 20, 2)
A, B, C, D = map(t.distance, ENDS)

LOSSES = {
    "one": [t.huber(A - 1)],
    "roots": [t.root_hinge(A, B), t.negative_root(C), t.linear(D)],
    "triplets": [t.squared_hinge(1 + A - B)],
    "mixed": [
        t.squared(A + B - 2 * C),
        t.logistic(1 - D),
        t.exponential(C - D),
        t.slack_divergence(-A, -2.0),
    ],
}
REGULARISERS = {
    "logdet": [t.logdet(0.1)],
    "frobenius": [t.frobenius(0.1, np.eye(13)), t.trace(1.0)],
    "faint frobenius": [t.logdet(0.1, np.cov(X.T)), t.frobenius(1e-12), t.logdet(0.01)],
}


def closes(problem, steps):
    """Run the barrier method with no other to finish for it."""
    assert BARRIER.missing(problem) is None
    ledger = Ledger(problem, tol=1e-6)
    return drive(ledger, BARRIER.iterate(problem, Start()), steps, np.inf)[0] == "optimal"


@pytest.mark.parametrize("regularisers", REGULARISERS)
@pytest.mark.parametrize("losses", LOSSES)
def test_any_losses_close_in_few_steps(losses, regularisers):
    assert closes(problems.compose(X, LOSSES[losses] + REGULARISERS[regularisers]), 30)


def test_a_linear_term_is_enough_to_hold_the_metric_down():
    assert closes(problems.compose(X, [*LOSSES["roots"], t.trace(0.1)]), 30)


def test_a_faint_frobenius_costs_lsml_no_further_steps():
    terms = [t.root_hinge(A, B, 1 / 20), t.logdet(1e-4)]
    plain = fast.solve(problems.compose(X, terms))
    assert closes(problems.compose(X, [*terms, t.frobenius(1e-6)]), plain.n_iter + 2)


@pytest.mark.parametrize("largest", [0, 4000], ids=["iterated", "factorised"])
@pytest.mark.parametrize(("rank", "count"), [(1, 4), (3, 4), (1, 30), (3, 30)])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_each_way_solves_the_equations(largest, rank, count, is_weighted, monkeypatch):
    monkeypatch.setattr(barrier_equations, "_LARGEST_FACTORED", largest)
    rng = np.random.default_rng(0)
    (U, V), scales = rng.normal(size=(2, rank, count, 4)), rng.random(4)
    weights, gradient = 1 + 9 * np.outer(scales, scales), 1e-12 * np.cov(rng.normal(size=(4, 9)))
    step = barrier_equations.BarrierEquations().solve(
        U, V, weights if is_weighted else None, gradient
    )
    G = np.einsum("rni,rnj->nij", U, V)
    G = (G + G.mT) / 2
    found = (weights if is_weighted else 1) * step + np.einsum("nij,nkl,kl->ij", G, G, step)
    assert np.linalg.norm(found + gradient) <= 1e-4 * np.linalg.norm(gradient)


def test_a_loss_that_can_be_infinite_is_left_to_another_method():
    problem = problems.compose(X, [t.negative_root(A - 0.1), t.frobenius(1.0)])
    assert "finite" in BARRIER.missing(problem)


@pytest.mark.parametrize("seed", [0, 5, 16, 19, 21, 27])
def test_mmc_with_a_small_ridge_closes_in_few_steps(seed):
    """These need a centred path, and a margin in the dual that covers its rounding."""
    rows, y = (part[:150] for part in load_digits(return_X_y=True))
    rows = Scaling.fit(rows, "minmax").apply(rows)
    problem = problems.mmc(rows, y, ridge=1e-4, n_pairs=80, random_state=seed)
    assert fast.solve(problem, max_iter=25).status == "optimal"


def test_a_distant_warm_start_is_soon_given_up():
    weak = fast.solve(problems.itml(X, Y, slack_weight=1e-3))
    problem = problems.itml(X, Y, slack_weight=1e3)
    warm, cold = fast.solve(problem, warm_start=weak), fast.solve(problem)
    assert warm.status == "optimal"
    assert warm.n_iter <= cold.n_iter + 3


def steep(seed):
    """The start errs on the large side by the far pairs' weight, where exp(near) is huge."""
    X, y = np.random.default_rng(seed).standard_normal((12, 3)), np.arange(12) % 2
    near, far = t.distance(t.same_class(y)), t.distance(t.other_class(y))
    terms = [t.exponential(near - 0.5), t.logistic(1.5 - far, weight=1000.0), t.logdet(0.01)]
    return problems.compose(X, terms)


@pytest.mark.parametrize("seed", range(4))
def test_an_exponential_loss_does_not_start_far_up_its_slope(seed):
    found = fast.solve(steep(seed))
    assert found.status == "optimal"
    assert found.n_iter <= 40


def test_the_augmented_lagrangian_method_goes_on_where_the_barrier_method_stalls(monkeypatch):
    best = fast.solve(steep(0))
    monkeypatch.setattr(sys.modules["certmetric.fast._newton.barrier"], "_MOST_STEPS", 1)
    found = fast.solve(steep(0))
    assert (found.status, found.objective) == ("optimal", pytest.approx(best.objective, rel=2e-6))
