"""A problem is called unbounded or infeasible when a certificate shows it, and only then."""

import math
import pickle
from contextlib import nullcontext
from fractions import Fraction

import numpy as np
import pytest
import scipy.linalg

from certmetric import fast, reference
from certmetric import terms as t
from certmetric._model import unbounded
from certmetric._model.conflicts import require_feasible
from certmetric._model.unbounded import require_bounded
from certmetric._numerics import Exact, onto_null_space
from certmetric.problems import InfeasibleError, compose


def under(metric, *pairs):
    return t.distance(np.reshape(pairs, (-1, 2)).astype(int), metric=metric)


def d(*pairs):
    return under(None, *pairs)


def rows(seed):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(8, 3 + seed % 3)) * 10.0 ** rng.uniform(-1, 1, size=3 + seed % 3)


def apart(X):
    """Rows 0 and 1 agree in the last feature."""
    X[1, -1] = X[0, -1]
    return X


def bases(X, cone, total):
    return t.bases(np.random.default_rng(1).normal(size=(7, X.shape[1])), cone, total)


FALL = t.linear(-d(0, 2))
UNBOUNDED = {
    "square": lambda X: compose(X, [t.squared(d(0, 1) - 1), FALL]),
    "squares": lambda X: compose(X, [t.squared(d(0, 1, 3, 4) - 1), t.logistic(1 - d(5, 6)), FALL]),
    "squared hinge": lambda X: compose(X, [t.squared_hinge(d(0, 1) - d(3, 4)), FALL]),
    "equal distances": lambda X: compose(X, [t.squared(d(0, 1) - d(3, 4)), FALL]),
    "hinge": lambda X: compose(X, [t.hinge(d(0, 1) - 1, 5.0), FALL]),
    "root": lambda X: compose(X, [t.linear(d(0, 1)), t.negative_root(d(0, 2))]),
    "root hinge": lambda X: compose(X, [t.root_hinge(d(0, 1), d(3, 4)), FALL]),
    "slack": lambda X: compose(X, [t.slack_divergence(d(0, 1), 1.0, 9.0), FALL]),
    "softmax": lambda X: compose(X, [t.softmax(pairs=[[0, 1]], candidates=[3]), FALL]),
    "trace": lambda X: compose(X, [t.squared(d(0, 1) - 1), FALL, t.trace(1e-4)]),
    "logdet": lambda X: compose(X, [t.squared(d(0, 1) - 1), FALL, t.logdet(1e-4)]),
    "l1": lambda X: compose(X, [t.hinge(d(0, 1)), FALL, t.l1(1e-4)]),
    "inner": lambda X: compose(X, [t.squared(d(0, 1) - 1), t.inner(-np.eye(X.shape[1]))]),
    "diagonal": lambda X: compose(apart(X), [t.squared(d(0, 1)), FALL], domain=t.diagonal()),
    "simplex": lambda X: compose(X, [FALL, t.l1(1e-3)], domain=bases(X, "simplex", None)),
    "free": lambda X: compose(X, [t.squared(d(0, 1) - 1), FALL], domain=bases(X, "free", 1.0)),
}
INFEASIBLE = {
    "equal rows": lambda X: compose(X, [t.slack_divergence(-d(1, 1), -1.0), t.trace(1.0)]),
    "negative": lambda X: compose(X, [t.negative_root(-1 - d(0, 1)), t.trace(1.0)]),
    "interval": lambda X: compose(
        X, [t.negative_root(d(0, 1, 2, 3) - 5), t.negative_root(2 - d(0, 1)), t.frobenius(1.0)]
    ),
    "triangle": lambda X: compose(
        X, [t.negative_root(1 - d(0, 1, 1, 2)), t.root_hinge(d(3, 4), d(0, 2) - 4.5)]
    ),
    "cycle": lambda X: compose(
        X, [t.negative_root(d(0, 1, 2, 3) - d(2, 3, 0, 1) - 1), t.frobenius(1.0)]
    ),
    "cap": lambda X: compose(X, [t.negative_root(d(0, 1) - 5)], domain=t.psd(1e-3)),
    "total": lambda X: compose(X, [t.negative_root(d(0, 1) - 1e5)], domain=bases(X, "simplex", 1)),
    "free": lambda X: compose(
        X,
        [t.negative_root(d(0, 1) - 5), t.negative_root(2 - d(0, 1))],
        domain=bases(X, "free", 1),
    ),
}


@pytest.mark.parametrize("solve", [fast.solve, reference.solve], ids=["fast", "reference"])
@pytest.mark.parametrize("kind", UNBOUNDED)
def test_an_unbounded_problem_is_called_so(kind, solve):
    name = {"root": "negative_root", "inner": "inner"}.get(kind, "linear")
    with pytest.raises(ValueError, match=rf"is unbounded: {name}\(\)"):
        solve(UNBOUNDED[kind](rows(0)))


@pytest.mark.parametrize("solve", [fast.solve, reference.solve], ids=["fast", "reference"])
@pytest.mark.parametrize("kind", INFEASIBLE)
def test_an_infeasible_problem_is_called_so(kind, solve):
    with pytest.raises(ValueError, match=r"is infeasible: .*\(\) is infinite.* the pairs \(\d"):
        solve(INFEASIBLE[kind](rows(0)), max_iter=20)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("excess", [1e-2, 1e-6, 0.0])
def test_a_problem_that_is_only_just_bounded_or_feasible_is_not_accused(seed, excess):
    X = rows(seed)
    X[3], X[4] = 0.0, 2 * X[5]
    length = math.fsum(np.square(X[0] - X[2])) * (1 + 1e-14 + excess)
    bounded = [
        [t.hinge(d(0, 2) - 1, 1 + excess), FALL],
        [t.linear(d(3, 4), 0.25 + excess), t.linear(-d(3, 5))],
        [t.squared(d(3, 4) - 1e9, 1e-12), t.linear(-d(3, 5))],
        [FALL, t.trace(length)],
        [FALL, t.logdet(length)],
        [FALL, t.frobenius(1e-60)],
        [t.negative_root(d(0, 1)), t.trace(1e-200)],
    ]
    feasible = [
        compose(X, [t.negative_root(d(0, 1) - 2), t.negative_root(2 + excess - d(0, 1))]),
        compose(X, [t.negative_root(d(3, 4) - 4), t.negative_root(1 + excess - d(3, 5))]),
        compose(X, [t.negative_root(d(0, 2) - length)], domain=t.psd(1 + 2 * excess + 1e-13)),
        compose(X, [t.negative_root(d(1, 1)), t.negative_root(d(0, 1) - 1e30)]),
    ]
    with np.errstate(all="ignore"):
        assert [require_bounded(compose(X, terms)) for terms in bounded] == [None] * 7
        assert [require_feasible(problem) for problem in feasible] == [None] * 4


B, M = t.scalar("b", -1, 3), t.metric("M")
ALL = t.distance(np.transpose(np.triu_indices(8, 1)))


# Constraints that can just be met with s = 0, and conflict with s above 0; and their domain.
CONFLICTS = {
    "a pair": lambda s: ([d(0, 1) <= 1, d(1, 0) >= 1 + s], None),
    "a sum": lambda s: ([d(0, 1, 2, 3).sum() <= 1, d(0, 1) >= 1 + s], None),
    "a mean": lambda s: ([4 * d(4, 7, 5, 7).mean() <= 2, d(5, 7) >= 1 + s], t.diagonal()),
    "a matrix": lambda s: ([np.triu(np.ones((2, 2))) @ d(0, 1, 2, 3) <= 1, d(0, 1) >= 1 + s], None),
    "a threshold": lambda s: ([d(0, 1) <= B, d(1, 0) >= B + s], None),
    "a box": lambda s: ([d(0, 1) <= B, d(1, 0) >= 3 + s], None),
    "two metrics": lambda s: ([d(0, 1) + under(M, 0, 1) <= 1, under(M, 1, 0) >= 1 + s], None),
    "a further trace": lambda s: (
        [under(t.metric("M", t.psd(2.0)), 6, 7) >= d(0, 1) + 1, d(0, 1) >= 127 + 128 * s],
        None,
    ),
    "a fixed trace": lambda s: ([d(6, 7) <= 1, d(5, 7, 4, 7) <= 1 - s], t.psd(trace=2 + 1 / 64)),
    "fixed weights": lambda s: (
        [d(6, 7) >= 64 * (1 + s) * d(5, 7), d(5, 7) >= 0.5],
        t.diagonal(1.0),
    ),
}


def conflicting(kind, s):
    """Rows 4 to 6 lie along the axes from row 7. The first constraints have no part in it."""
    X, (limits, domain) = rows(0), CONFLICTS[kind](s)
    X[4:] = [[0, 0, 1], [0, 1, 0], [8, 0, 0], [0, 0, 0]]
    innocent = [d() <= 1, ALL <= 1e5]
    return compose(X, [t.frobenius(1.0)], constraints=innocent + limits, domain=domain)


@pytest.mark.parametrize("kind", CONFLICTS)
def test_a_conflict_names_only_its_own_constraints_and_needs_to_be_one(kind):
    with pytest.raises(InfeasibleError, match=r"\[2\] fails or constraints\[3\] fails") as caught:
        require_feasible(conflicting(kind, 0.01))
    assert caught.value.constraints == (2, 3)
    assert len(caught.value.pairs) <= 3
    assert require_feasible(conflicting(kind, 0.0)) is None


@pytest.mark.parametrize("solve", [fast.solve, reference.solve], ids=["fast", "reference"])
def test_a_solve_raises_the_conflict_and_it_survives_a_pickle(solve):
    with pytest.raises(InfeasibleError, match=r"pairs \(0, 1\), \(1, 0\)\.") as caught:
        solve(conflicting("a threshold", 1.0))
    error = pickle.loads(pickle.dumps(caught.value))
    assert (str(error), error.entries) == (str(caught.value), ((2, 0), (3, 0)))
    assert error.pairs.tolist() == [[0, 1], [1, 0]]


def test_random_comparisons_conflict_in_an_irreducible_set_whose_certificate_holds():
    X, rng = np.random.default_rng(0).normal(size=(20, 3)), np.random.default_rng(1)
    triplets = np.array([rng.permutation(20)[:3] for _ in range(200)])

    def posed(chosen):
        limit = d(chosen[:, :2]) + 1 <= d(chosen[:, ::2])
        return compose(X, [t.trace(1.0)], constraints=[limit])

    with pytest.raises(InfeasibleError) as caught:
        fast.solve(posed(triplets))
    chosen, weights = triplets[[k for _, k in caught.value.entries]], caught.value.certificate
    x = np.vectorize(Fraction, otypes=[object])(X)
    G = sum(
        u * (np.outer(x[i] - x[j], x[i] - x[j]) - np.outer(x[i] - x[k], x[i] - x[k]))
        for u, (i, j, k) in zip(weights, chosen, strict=True)
    )
    assert min(weights) > 0
    assert Exact.of(G).is_psd()
    assert len(chosen) <= 7
    for k in range(len(chosen)):
        assert fast.solve(posed(np.delete(chosen, k, axis=0)), max_iter=1).objective < math.inf


@pytest.mark.parametrize(
    ("name", "build"),
    [
        ("linear", lambda s: [t.hinge(d(0, 1, 2, 3).sum() - B, 1 - s), t.linear(-d(0, 1))]),
        ("linear", lambda s: [t.frobenius(1), t.trace(1 - s, metric=M), t.linear(-under(M, 5, 7))]),
        ("maximum", lambda s: [t.maximum(-d(4, 7, 5, 7)), t.trace(0.5 - s)]),
        ("log_sum_exp", lambda s: [t.log_sum_exp(-d(4, 7, 5, 7), 2), t.trace(1 - s)]),
    ],
)
def test_sums_further_matrices_and_maxima_are_unbounded_only_when_they_are(name, build):
    X = conflicting("a pair", 0.0).X
    with np.errstate(all="ignore"):
        assert require_bounded(compose(X, build(-1e-9))) is None
        with pytest.raises(ValueError, match=rf"is unbounded: {name}\(\)"):
            require_bounded(compose(X, build(0.01)))


@pytest.mark.parametrize("loss", [t.maximum, t.log_sum_exp])
def test_a_maximum_is_not_unbounded_because_one_entry_falls(loss):
    with np.errstate(all="ignore"):
        assert require_bounded(compose(rows(0), [loss(-d(0, 1, 2, 2))])) is None


@pytest.mark.parametrize("solver", ["newton", "admm", "subgradient"])
def test_a_stop_before_any_feasible_point_has_an_infinite_objective(solver):
    problem = compose(rows(0), [t.negative_root(d(0, 1, 2, 3) - 500), t.frobenius(1.0)])
    found = fast.solve(problem, solver, max_iter=1)
    assert (found.status, found.objective, found.gap) == ("max_iter", math.inf, math.inf)
    assert found.lower_bound <= problem.objective(1e4 * np.eye(3)) < math.inf
    assert "No point with a finite objective" in found.message


@pytest.mark.parametrize(
    ("matrix", "is_psd"),
    [
        ([[1, 1], [1, 1]], True),
        ([[1, 1], [1, 1 - 2.0**-53]], False),
        ([[0, 1e-300], [1e-300, 1]], False),
        ([[4, 2, 2], [2, 1, 1], [2, 1, 3]], True),
        ([[4, 2, 2], [2, 1, 1], [2, 1, 0.5]], False),
    ],
)
def test_definiteness_is_decided_exactly(matrix, is_psd):
    assert Exact.of(np.array(matrix, dtype=float)).is_psd() is is_psd


@pytest.mark.parametrize("unit", [1e-3, 1e3])
def test_a_diagonals_total_is_that_of_the_features_own_weights(unit):
    X, domain = unit * np.array([[0.0, 0.0], [1.0, 2.0]]), t.diagonal(total=1.0)
    require_feasible(compose(X, [t.negative_root(d(0, 1) - 3.9 * unit**2)], domain=domain))
    require_feasible(compose(X, [t.negative_root(1.1 * unit**2 - d(0, 1))], domain=domain))
    with pytest.raises(ValueError, match="is infeasible"):
        require_feasible(compose(X, [t.negative_root(d(0, 1) - 4.1 * unit**2)], domain=domain))


@pytest.mark.parametrize("n_equations", [1, 4, 9])
def test_a_point_is_moved_exactly_onto_a_null_space(n_equations):
    rng = np.random.default_rng(n_equations)
    T = rng.normal(size=(n_equations, 10))
    near = scipy.linalg.null_space(T).T
    moved = onto_null_space(Exact.of(np.vstack([T, 2 * T[:1]])), near)
    assert not (moved @ Exact.of(T).T).integers.any()
    assert moved.rounded() == pytest.approx(near, abs=1e-12)


@pytest.mark.parametrize(("weight", "is_bounded"), [(0.8, True), (1.25, False)])
def test_a_large_problem_is_searched_on_a_sample(weight, is_bounded, monkeypatch):
    """The far pairs pay for growth with `weight` times what the near ones lose by it."""
    lengths, descend = [], unbounded.descend
    monkeypatch.setattr(
        unbounded, "descend", lambda f, v, box: lengths.append(len(v)) or descend(f, v, box)
    )
    X, y = np.random.default_rng(0).normal(size=(260, 2)), np.arange(260) % 2
    near, far = t.distance(t.same_class(y)), t.distance(t.other_class(y))
    problem = compose(X, [t.hinge(near - 1), t.linear(-far, weight)])
    with nullcontext() if is_bounded else pytest.raises(ValueError, match="unbounded: linear"):
        require_bounded(problem)
    assert 0 < max(lengths) < len(near) / 2
