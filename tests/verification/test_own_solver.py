"""The testing kit on a user's own objective, with planted faults."""

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import find
from hypothesis import strategies as st

from certmetric import certify, fast, problems, reference, testing
from certmetric import terms as t
from certmetric.testing import cases, check_answer, check_solver

RNG = np.random.default_rng(0)
Y = np.arange(12) % 2
X = (RNG.standard_normal((12, 4)) + np.outer(Y, [6, 0, 0, 0])) / 4


def mine(X, y, reg=1.0):
    near, far = t.distance(t.same_class(y)), t.distance(t.other_class(y))
    terms = [t.squared_hinge(near), t.squared_hinge(0.7 - far), t.frobenius(reg)]
    return problems.compose(X, terms)


def project(A):
    values, vectors = np.linalg.eigh(A)
    return (vectors * np.maximum(values, 0)) @ vectors.T


def descend(problem, factors=(1, 1, 1), in_loop=project, steps=600, kept=lambda count: count):
    """Accelerated projected gradient, from `problem.terms` alone."""
    *losses, penalty = problem.terms
    G, a = [], []
    for term, factor in zip(losses, factors, strict=False):
        delta = problem.X[term.pairs[:, 0]] - problem.X[term.pairs[:, 1]]
        outer = np.einsum("ki,kj->kij", delta, delta).reshape(len(delta), problem.n_features**2)
        G.append(np.sqrt(factor) * (term.coefficients @ outer))
        a.append(np.sqrt(factor) * term.offset)
    count = kept(sum(map(len, a)))
    G, a, reg = np.vstack(G)[:count], np.concatenate(a)[:count], factors[2] * penalty.weight
    lipschitz = 2 * (np.linalg.norm(G, 2) ** 2 + reg)
    momentum = 1 - 2 / (1 + np.sqrt(lipschitz / (2 * reg)))
    A = ahead = np.zeros((problem.n_features,) * 2)
    for _ in range(steps):
        slope = (2 * np.maximum(a + G @ ahead.ravel(), 0) @ G).reshape(A.shape) + 2 * reg * ahead
        new = in_loop(ahead - slope / lipschitz)
        A, ahead = new, new + momentum * (new - A)
    return project(A)


def report(solver, **settings):
    with pytest.raises(AssertionError) as failure:
        check_solver(solver, mine, shrink=False, **settings)
    return str(failure.value)


def test_a_correct_solver_passes_with_values_and_strategies():
    seen = set()

    def solver(problem):
        seen.add((problem.terms[-1].weight, len(problem.X) > 10))
        return descend(problem)

    check_solver(solver, mine, reg=st.sampled_from([0.5, 2.0]), max_examples=30)
    assert {reg for reg, _ in seen} == {0.5, 2.0}
    assert {is_large for _, is_large in seen} == {False, True}


@pytest.mark.parametrize(
    ("fault", "named"),
    [
        ({"factors": (0, 1, 1)}, "seems to leave out term 0 (squared_hinge):"),
        (
            {"factors": (1, 0.5, 1)},
            "seems to weigh term 1 (squared_hinge) by 0.5 times its weight:",
        ),
        ({"factors": (1, 1, 2)}, "seems to weigh term 2 (frobenius) by 2 times its weight:"),
        ({"in_loop": lambda A: A}, "seems to project on A ⪰ 0 only at the end"),
        ({"steps": 2}, "may not have converged"),
    ],
    ids=["left out", "halved", "doubled", "late projection", "unconverged"],
)
def test_a_planted_fault_is_named(fault, named):
    assert named in report(lambda problem: descend(problem, **fault))


def test_a_dropped_last_block_is_found_by_default_and_not_on_ten_rows():
    def solver(problem):
        return descend(problem, kept=lambda count: count // 64 * 64 or count)

    check_solver(solver, mine, max_rows=10, max_examples=10)
    assert "not optimal" in report(solver)


def test_the_counterexample_runs_with_public_names():
    with pytest.raises(AssertionError) as failure:
        check_solver(lambda problem: np.eye(problem.n_features), mine, reg=3.0)
    names = {"mine": mine}
    exec(str(failure.value).partition("\n\n")[2], names)
    assert len(names["problem"].X) == 2
    assert names["problem"].terms[-1].weight == 3.0
    case = find(cases("custom"), lambda case: True)
    exec(case.code, names)
    assert "certmetric._" not in case.code
    assert str(names["problem"]) == str(testing.random_composition(case.X, case.y, **case.params))


def test_a_failure_shows_both_points_each_term_and_a_condition():
    problem = mine(X, Y)
    best, near = fast.solve(problem), np.sum((X[:, None] - X) ** 2, axis=2)[Y[:, None] == Y]
    with pytest.raises(AssertionError) as failure:
        check_answer(problem, 3 * np.eye(4))
    text = str(failure.value)
    assert "answer     A = [[3. 0. 0. 0.]" in text
    assert "reference  A = " in text
    rows = [line.split()[-2:] for line in text.splitlines() if line.startswith("  term")]
    given, ours = np.array(rows, dtype=float).T
    assert given[[0, 2]] == pytest.approx([np.sum((3 * near) ** 2) / 2, 36])
    assert ours.sum() == pytest.approx(best.objective, rel=1e-5)
    assert "stationarity, as the slopes of term 0" in text


def test_a_step_off_the_cones_boundary_is_blamed_on_complementary_slackness():
    problem = mine(X, Y)
    values, vectors = np.linalg.eigh(best := fast.solve(problem, tol=1e-10).matrix)
    assert values[0] < 1e-8
    with pytest.raises(AssertionError, match="complementary slackness with the domain"):
        check_answer(problem, best + 0.01 * np.outer(vectors[:, 0], vectors[:, 0]), tol=1e-6)


@pytest.mark.parametrize(
    ("objective", "message"),
    [
        (lambda X, y: problems.compose(X, [t.frobenius(-1.0)]), "weight"),
        (lambda X, y, reg: mine(X, y, reg), "cannot be called"),
    ],
)
def test_an_objective_that_poses_nothing_does_not_pass(objective, message):
    with pytest.raises(ValueError, match=message):
        check_solver(descend, objective, max_examples=3)


def test_infeasible_and_unbounded_problems_are_passed_over():
    drawn, solved = set(), set()

    def objective(X, y):
        far = t.distance(t.other_class(y))
        drawn.add(len(X) % 3)
        if len(X) % 3 == 0:
            return problems.compose(X, [t.frobenius(1.0)], constraints=[far <= -1])
        if len(X) % 3 == 1:
            return problems.compose(X, [t.inner(-np.eye(X.shape[1]))])
        return mine(X, y)

    def solver(problem):
        solved.add(len(problem.X) % 3)
        return descend(problem)

    check_solver(solver, objective, max_rows=10, max_examples=20)
    assert (drawn, solved) == ({0, 1, 2}, {2})


def test_any_other_failure_of_the_reference_stops_the_check(monkeypatch):
    solve = reference.solve

    def fragile(problem):
        if len(problem.X) > 2:
            raise np.linalg.LinAlgError("Eigenvalues did not converge")
        return solve(problem)

    monkeypatch.setattr(reference, "solve", fragile)
    with pytest.raises(ValueError, match=r"(?s)reference failed.*did not converge.*problem = mine"):
        check_solver(descend, mine, max_rows=10, max_examples=20, shrink=False)


def test_feasibility_is_judged_by_precision_and_tolerance():
    problem = mine(X, Y)
    best = fast.solve(problem, tol=1e-10)
    single = (best.matrix - 2e-8 * np.eye(4)).astype(np.float32)
    assert certify(problem, single, tol=1e-5, feasibility_tol=1e-9).status == "infeasible"
    assert certify(problem, single, tol=1e-5).status == "optimal"
    check_answer(problem, single, tol=None)
    with pytest.raises(AssertionError, match="indefinite"):
        check_answer(problem, single.astype(np.float64), tol=None)
    program, A = reference.formulate(problem)
    program.solve(solver=cp.SCS)
    check_answer(problem, A.value, tol=1e-3)
    below = certify(problem, best.matrix - 1e-4 * np.eye(4), tol=1e-3)
    assert (below.status, below.given_objective < best.lower_bound) == ("optimal", True)
    assert below.objective >= best.lower_bound
    assert "As given it is indefinite" in below.message


def test_duals_prove_a_point_without_a_solve(monkeypatch):
    problem = mine(X, Y)
    best = fast.solve(problem, tol=1e-9)
    useless = [np.zeros_like(best.duals[0]), None, None]
    assert certify(problem, best.matrix, duals=useless).status == "optimal"
    monkeypatch.setattr(fast, "solve", None)
    proven = certify(problem, best.matrix, duals=best.duals)
    assert (proven.status, proven.lower_bound) == ("optimal", problem.lower_bound(best.duals))
