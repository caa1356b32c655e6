"""Objectives and bounds against plain loops in 120 digits, written from the definitions."""

from itertools import combinations

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from certmetric import fast, reference
from certmetric._distances.points import Multipliers
from certmetric._proofs.multipliers import listed_alpha
from certmetric._proofs.rounding import allowance
from certmetric.testing import cases

FEWER = settings(max_examples=settings().max_examples // 2)
mp = mpmath.mp.clone()
mp.dps = 120
exact = np.vectorize(lambda value: mp.mpf(float(value)), otypes=[object])
NOISE = mp.mpf(10) ** -90


def eigenvalues(matrix):
    return sorted(mp.eigsy(mp.matrix(matrix.tolist()), eigvals_only=True))


def log_det(matrix):
    return mp.fsum(mp.log(value) for value in eigenvalues(matrix))


def outer(X, i, j):
    return np.outer(X[i] - X[j], X[i] - X[j])


def identity(X):
    return exact(np.eye(X.shape[1]))


def mean(terms, X):
    return sum(terms, 0 * identity(X)) / max(len(terms), 1)


def hinges_of(case):
    """Each hinge as (w, a, G). Only the choices of triplets and mined pairs are the problem's."""
    X, y, problem = exact(case.X), case.y, case.problem
    if case.method in ("lmnn", "localrlmm"):
        weights = np.full(
            problem.loss.size, case.params.get("push_weight", problem.loss.listed.weight)
        )
        return [
            (float(w), 1, outer(X, i, j) - outer(X, i, k))
            for w, (i, j, k) in zip(weights, problem.loss.listed.index, strict=True)
        ]
    pairs = list(combinations(np.flatnonzero(y >= 0), 2))
    total = {"cdml": 1, "scdml": 1, "rdml": case.params.get("loss_weight")}.get(case.method)
    weight = 1 if total is None else total / len(pairs)
    signed = [(weight, 1 if y[i] == y[j] else -1, i, j) for i, j in pairs]
    if case.method == "scdml":
        mined = problem.mined
        weights = problem.params["unlabeled_weight"] * mined.weights
        signed += zip(weights, mined.labels.tolist(), *mined.pairs.T, strict=True)
    margin = problem.params["margin"]
    return [(float(w), margin - s, s * outer(X, i, j)) for w, s, i, j in signed] + [
        (problem.params["triplet_weight"], 1, outer(X, i, j) - outer(X, i, k))
        for i, j, k in problem.triplets
    ]


def pull_of(case):
    X, weight = exact(case.X), 1 - case.params["push_weight"]
    return sum((weight * outer(X, i, j) for i, j in case.problem.target_pairs), 0 * identity(X))


def cost_of(case):
    """C of RCA and SSmetric, or C_w of DCA."""
    X, y, problem = exact(case.X), case.y, case.problem
    if case.method == "ssmetric":
        pairs = list(combinations(np.flatnonzero(y >= 0), 2))
        cost = mean([outer(X, i, j) for i, j in problem.edges], X)
        cost += mean([outer(X, i, j) for i, j in pairs if y[i] == y[j]], X)
        apart = mean([outer(X, i, j) for i, j in pairs if y[i] != y[j]], X)
        cost -= problem.params["dissimilar_weight"] * apart
    else:
        groups = [X[problem.chunks == chunk] for chunk in np.unique(problem.chunks)]
        scatters = [(g - g.sum(0) / len(g)).T @ (g - g.sum(0) / len(g)) for g in groups]
        cost = sum(scatters) / len(X)
        if case.method == "dca":
            cost = mean([s / len(g) for s, g in zip(scatters, groups, strict=True)], X)
    return cost + problem.shift * identity(X)


def between_of(case):
    X = exact(case.X)
    means = np.array([X[case.y == c].sum(0) / int(np.sum(case.y == c)) for c in np.unique(case.y)])
    return mean([outer(means, a, b) for a, b in combinations(range(len(means)), 2)], X)


def objective(case, A, coef):
    X, problem = exact(case.X), case.problem
    if case.method in ("rca", "ssmetric", "dca"):
        return np.sum(A * (-between_of(case) if case.method == "dca" else cost_of(case)))
    if case.method == "itml":
        total = np.trace(A) - log_det(A) - len(A)
        for (i, j), sign, target in zip(
            problem.pairs, problem.pair_labels, problem.targets, strict=True
        ):
            slack = (max if sign > 0 else min)(np.sum(A * outer(X, i, j)) / target, 1)
            total += case.params["slack_weight"] * (slack - mp.log(slack) - 1)
        return total
    total = mp.fsum(w * max(a + np.sum(G * A), 0) for w, a, G in hinges_of(case))
    if case.method == "srlmm":
        for i, j in combinations(range(len(X)), 2):
            if min(case.y[i], case.y[j]) < 0:
                closeness = problem.params["margin"] - abs(1 - np.sum(A * outer(X, i, j)))
                total += case.params["unlabeled_weight"] * max(closeness, 0)
    if case.method == "lmnn":
        return total + np.sum(pull_of(case) * A)
    if case.method == "localrlmm":
        shift = A - exact(problem.prior)
        return total + problem.reg * np.sum(shift * shift) + np.sum(exact(problem.linear) * A)
    size = np.sum(A * A) if coef is None else np.sum(np.abs(exact(coef)))
    return total + case.params.get("reg", 0.5) * size


def objective_at(case, point):
    vectors = exact(point.vectors).reshape(-1, case.X.shape[1])
    weighted = vectors.T if point.coef is None else vectors.T * exact(point.coef)
    return objective(case, weighted @ vectors + 0 * identity(case.X), point.coef)


def dual_value(case, multipliers):
    """The dual function at `multipliers`, or the optimum where that has a closed form."""
    X, problem = exact(case.X), case.problem
    d = X.shape[1]
    if case.method in ("rca", "ssmetric"):
        return d * mp.exp(log_det(cost_of(case)) / d)
    if case.method == "dca":
        whitener = np.array((mp.cholesky(mp.matrix(cost_of(case).tolist()), tol=0) ** -1).tolist())
        values = eigenvalues(whitener @ between_of(case) @ whitener.T)
        return -mp.fsum(values[d - problem.n_components :])
    if case.method == "itml":
        alpha = exact(np.maximum(multipliers.alpha, 0) * problem.pair_labels)
        terms = (a * outer(X, i, j) for a, (i, j) in zip(alpha, problem.pairs, strict=True))
        pulled, gamma = sum(terms, identity(X)), case.params["slack_weight"]
        rests = 1 - alpha * exact(problem.targets) / gamma
        if min([*eigenvalues(pulled), *rests]) <= 0:
            return 0
        return max(log_det(pulled) + gamma * mp.fsum(map(mp.log, rests)), 0)
    alpha = exact(listed_alpha(getattr(problem, "supervised", problem), multipliers))
    hinges = list(zip(alpha, hinges_of(case), strict=True))
    offset = mp.fsum(share * a for share, (_, a, _) in hinges)
    scatter = sum((share * G for share, (_, _, G) in hinges), 0 * identity(X))
    reg = problem.reg if case.method == "localrlmm" else case.params.get("reg", 0.5)
    if case.method == "localrlmm":
        prior = exact(problem.prior)
        offset += reg * np.sum(prior * prior)
        scatter += exact(problem.linear) - 2 * reg * prior
    if case.method in ("cdml", "scdml"):
        if multipliers.cone is not None and len(multipliers.cone):
            scatter = scatter - exact(multipliers.cone).T @ exact(multipliers.cone)
        v = [u @ scatter @ u for u in exact(problem.bases)]
        spread = 0 if problem.cone == "simplex" else (max(v) - min(v)) / (2 * reg)
        return reg + max(offset + min(v), 0) / max(spread, 1)
    values, cap = eigenvalues(-scatter)[::-1], case.params.get("max_trace")
    levels = (
        [0]
        if cap is None
        else [0, *((mp.fsum(values[:k]) - 2 * reg * cap) / k for k in range(1, d + 1))]
    )
    nu = max(levels)
    return offset - nu * (cap or 0) - mp.fsum(max(e - nu, 0) ** 2 for e in values) / (4 * reg)


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
@FEWER
@given(data=st.data())
def test_the_reference_states_the_plain_objective(method, fixed, data):
    case = data.draw(cases(method, **fixed))
    truth = reference.solve(case.problem, "CLARABEL")
    plain = float(objective_at(case, truth.point))
    assert truth.objective == pytest.approx(plain, abs=allowance(case.problem, plain))
    if method != "srlmm" and truth.status == "optimal":
        program, _ = reference.formulate(case.problem)
        # Weights of 1e4 would magnify the default tolerances into the comparison.
        tolerances = dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), 1e-10)
        value = program.solve(solver="CLARABEL", accept_unknown=True, **tolerances)
        assert value == pytest.approx(plain, rel=1e-4, abs=1e-5 * (1 + case.problem.natural_size))


@FEWER
@given(data=st.data())
def test_rounding_never_lifts_a_bound_above_its_true_value(method, fixed, data):
    case = data.draw(cases(method, scaling="any", **fixed))
    solution = fast.solve(case.problem, tol=1e-12, max_iter=data.draw(st.sampled_from([60, 3])))
    multipliers, bound = solution.multipliers, solution.lower_bound
    if multipliers is None and method == "localrlmm":
        multipliers = Multipliers(np.zeros(case.problem.loss.size))
    if multipliers is None and method not in ("rca", "ssmetric", "dca"):
        assert bound <= case.problem.constant
    elif method == "lmnn":
        assert_lmnn_bound(case, multipliers, bound)
    else:
        true = dual_value(case, multipliers)
        assert bound <= true + NOISE * (1 + abs(true))


def assert_lmnn_bound(case, multipliers, bound):
    """With α scaled to sum to the bound, C + Σ αG must be PSD."""
    X, core = exact(case.X), case.problem.core
    alpha = exact(listed_alpha(core, multipliers))
    assert bound <= alpha.sum()
    pull = pull_of(case)
    push = sum(
        share * (outer(X, i, j) - outer(X, i, k))
        for share, (i, j, k) in zip(alpha, core.loss.listed.index, strict=True)
    )
    # LMNN leaves out the directions in which the rows differ only by rounding.
    kept = exact(core.rows.basis)
    if kept.size:
        assert eigenvalues(kept.T @ (pull + push * (bound / alpha.sum())) @ kept)[0] >= -NOISE


@pytest.mark.parametrize("name", ["rlmm", "rdml", "cdml", "itml"])
@FEWER
@given(data=st.data(), seed=st.integers(0, 1000))
def test_any_multipliers_give_a_true_bound(name, data, seed):
    case = data.draw(cases(name, scaling="any"))
    weights = case.problem.weights if name == "itml" else case.problem.loss.listed.weight
    multipliers = Multipliers(weights * np.random.default_rng(seed).normal(size=len(weights)))
    true = dual_value(case, multipliers)
    assert case.problem.lower_bound(multipliers) <= true + NOISE * (1 + abs(true))


@FEWER
@given(data=st.data())
def test_optimal_means_that_the_true_gap_is_closed(method, fixed, data):
    case = data.draw(cases(method, scaling="any", **fixed))
    solution = fast.solve(case.problem)
    if solution.status == "optimal":
        true = float(objective_at(case, solution.point))
        assert case.problem.gap(true - allowance(case.problem, true), solution.lower_bound) <= 1e-6
